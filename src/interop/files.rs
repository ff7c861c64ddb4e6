//! Vectors, matrices and tensors in files.

use std::path::Path;

use half::bf16;
use vcl_files::Replacement;
use vcl_files::arrays::{self, Elements, Format};
use vcl_generator::{Elem, Shape};

use crate::array::{Array, Part, whole};
use crate::element::bytes_of;
use crate::{Device, Error, Layout, Matrix, Result, Stored, Tensor, Vector};

/// Puts what was read from `path` on a device, as an array of this rank and type.
fn upload<T: Stored>(
    device: &Device,
    path: &Path,
    rank: usize,
    read: Result<arrays::Array, impl std::fmt::Display>,
) -> Result<Array> {
    let name = path.display();
    let arrays::Array {
        extents, elements, ..
    } = read.map_err(|error| Error::File(format!("cannot read {name}: {error:#}")))?;
    let mismatch = |elem: Option<Elem>| {
        let held = Vec::from_iter(extents.iter().map(usize::to_string)).join("x");
        let held = match elem {
            Some(elem) if extents.is_empty() => format!("one {elem}"),
            Some(elem) => format!("{elem}:{held}"),
            None => format!("{held} numbers"),
        };
        let wanted = match rank {
            1 => "vector",
            2 => "matrix",
            _ => &format!("rank-{rank} tensor"),
        };
        Error::Type(format!(
            "{name} holds {held}, not a {wanted} of {}",
            T::TYPE
        ))
    };
    let unfit = |error| Error::Type(format!("{name}: {error:#}"));
    let (shape, layout, bytes) = match elements {
        Elements::Stored(stored) => {
            if extents.len() != rank {
                return Err(mismatch(Some(stored.elem)));
            }
            let no_room = |error| Error::OutOfMemory(format!("{name}: {error}"));
            let (shape, stored) = (
                Shape::of(&extents),
                stored.row_major_if_tensor(&extents).map_err(no_room)?,
            );
            let layout = match stored.column_major {
                true => Layout::ColMajor,
                false => Layout::RowMajor,
            };
            let bytes = match stored.elem {
                own if own == T::ELEM => stored.bytes,
                _ if stored.widened => stored.convert(T::ELEM).map_err(unfit)?.bytes,
                Elem::F32 if T::ELEM == Elem::Bf16 => round_to_bf16(&stored.bytes),
                own => return Err(mismatch(Some(own))),
            };
            (shape, layout, bytes)
        }
        Elements::Entries(entries) => {
            let (shape, cols) = match (&extents[..], rank) {
                (&[rows, cols], 2) => (Shape::Matrix(rows, cols), cols),
                (&[rows, cols], 1) if rows == 1 || cols == 1 => (Shape::Vector(rows * cols), cols),
                _ => return Err(mismatch(None)),
            };
            let mut bytes = arrays::zeroed(shape.count(), T::ELEM)
                .map_err(|error| Error::OutOfMemory(format!("{name}: {error}")))?;
            (entries.add_to(&mut bytes, T::ELEM, [cols, 1])).map_err(unfit)?;
            (shape, Layout::RowMajor, bytes)
        }
    };
    let array = Array::alloc(device, whole::<T>(shape, layout))?;
    array.buffer.write(0, &bytes)?;
    Ok(array)
}

fn round_to_bf16(floats: &[u8]) -> Vec<u8> {
    let round = |&wide| bf16::from_f32(f32::from_le_bytes(wide)).to_le_bytes();
    floats.as_chunks().0.iter().flat_map(round).collect()
}

fn write<T: Stored>(part: Part<'_>, path: &Path) -> Result<()> {
    let (shape, elements) = (part.view.shape, part.to_vec::<T>()?);
    let extents = &shape.extents()[..shape.rank()];
    let written = Replacement::begin(path).and_then(|mut out| {
        arrays::write_npy(&mut out, T::ELEM, extents, false, bytes_of(&elements))?;
        out.commit()
    });
    written.map_err(|error| Error::File(format!("cannot write {}: {error}", path.display())))
}

macro_rules! file_methods {
    ($($owner:ty $(where $generic:ident)? => $rank:expr),*) => {$(
        impl<T: Stored $(, const $generic: usize)?> $owner {
            /// Reads a `.npy`, Matrix Market, CSV, TSV or `numpy.savetxt` file, or an `.npz` or
            /// safetensors file that holds one array. Any may be compressed with gzip.
            ///
            /// A binary file must have this rank and type. The exceptions are integers of 8 or 16
            /// bits, which become any type that holds them exactly, and `bf16`, which may be
            /// rounded from `float32`. Text is read as this type, and one row or column of it can
            /// be a vector.
            pub fn read(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
                let path = path.as_ref();
                upload::<T>(device, path, $rank, arrays::read(path, None)).map(Self::owning)
            }

            /// Like [`read`](Self::read), for the array called `name` in an `.npz` or safetensors
            /// file.
            pub fn read_named(device: &Device, path: impl AsRef<Path>, name: &str) -> Result<Self> {
                let path = path.as_ref();
                upload::<T>(device, path, $rank, arrays::read(path, Some(name))).map(Self::owning)
            }

            /// Like [`read`](Self::read), for a `.npy` file whatever its extension.
            pub fn read_npy(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
                let path = path.as_ref();
                let read = arrays::read_as(path, Some(Format::Npy), None);
                upload::<T>(device, path, $rank, read).map(Self::owning)
            }

            /// Waits for the work that is enqueued, and writes a row-major `.npy` file. `bf16` is
            /// widened to `float32`. A file that is at `path` stays until the new one is whole.
            pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
                write::<T>(self.part(), path.as_ref())
            }
        }
    )*};
}

file_methods!(Vector<T> => 1, Matrix<T> => 2, Tensor<T, N> where N => N);
