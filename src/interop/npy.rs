//! Vectors and matrices in `.npy` files.

use std::path::Path;

use half::bf16;
use vcl_files::Replacement;
use vcl_generator::Elem;

use super::npy_format::{self, Npy};
use crate::array::{Array, Part, whole};
use crate::element::bytes_of;
use crate::{Device, Error, Layout, Matrix, Result, Stored, Vector};

fn read<T: Stored>(device: &Device, path: &Path, rank: usize) -> Result<Array> {
    let name = path.display();
    let mut npy = npy_format::read(path)
        .map_err(|error| Error::File(format!("cannot read {name}: {error:#}")))?;
    if (npy.elem, T::ELEM) == (Elem::F32, Elem::Bf16) {
        let round = |&wide| bf16::from_f32(f32::from_le_bytes(wide)).to_le_bytes();
        npy.bytes = npy.bytes.as_chunks().0.iter().flat_map(round).collect();
        npy.elem = Elem::Bf16;
    }
    if (npy.elem, npy.shape.rank()) != (T::ELEM, rank) {
        let (wanted, Npy { elem, shape, .. }) = (["vector", "matrix"][rank - 1], npy);
        let message = format!("{name} holds {elem}:{shape}, not a {wanted} of {}", T::TYPE);
        return Err(Error::Type(message));
    }
    let array = Array::alloc(device, whole::<T>(npy.shape, npy.layout))?;
    array.buffer.write(0, &npy.bytes)?;
    Ok(array)
}

fn write<T: Stored>(part: Part<'_>, path: &Path) -> Result<()> {
    let elements = part.to_vec::<T>()?;
    let written = Replacement::begin(path).and_then(|mut out| {
        npy_format::write(
            &mut out,
            whole::<T>(part.view.shape, Layout::RowMajor),
            bytes_of(&elements),
        )?;
        out.commit()
    });
    written.map_err(|error| Error::File(format!("cannot write {}: {error}", path.display())))
}

macro_rules! npy_methods {
    ($($owner:ident: $rank:literal),*) => {$(
        impl<T: Stored> $owner<T> {
            /// Reads a `.npy` file of this rank and type, in either layout and byte order.
            /// NumPy has no `bf16`, so that is rounded from `float32`.
            pub fn read_npy(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
                read::<T>(device, path.as_ref(), $rank).map(Self::owning)
            }

            /// Waits for the work that is enqueued, and writes a row-major `.npy` file.
            /// `bf16` is widened to `float32`.
            pub fn write_npy(&self, path: impl AsRef<Path>) -> Result<()> {
                write::<T>(self.part(), path.as_ref())
            }
        }
    )*};
}

npy_methods!(Vector: 1, Matrix: 2);
