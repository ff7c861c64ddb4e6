//! Tiles of values, and moving them to and from memory.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use vcl_generator::Elem;

use crate::Region;
use crate::lane::{with_bits, with_types};
use crate::memory::Place;

/// Rows and columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub height: usize,
    pub width: usize,
}

impl Extent {
    pub const ONE: Self = Self {
        height: 1,
        width: 1,
    };

    /// All of it, counted from its corner.
    pub const fn region(self) -> Region {
        Region {
            rows: 0..self.height,
            cols: 0..self.width,
        }
    }

    /// What it takes to hold values that vary only down the rows, or only across, or neither.
    pub const fn only(self, [down, across]: [bool; 2]) -> Self {
        Self {
            height: if down { self.height } else { 1 },
            width: if across { self.width } else { 1 },
        }
    }

    pub const fn area(self) -> usize {
        self.height * self.width
    }

    /// Whether its elements lie in row-major order, with no gaps, under these strides.
    pub fn is_dense(self, [pitch, step]: [usize; 2]) -> bool {
        (self.width == 1 || step == 1) && (self.height == 1 || pitch == self.width)
    }

    /// With neither side over `most`.
    pub fn clipped(self, most: usize) -> Self {
        Self {
            height: self.height.min(most),
            width: self.width.min(most),
        }
    }

    /// The same elements as one row, if each of these tiles can be walked that way.
    pub fn flattened(self, tiles: &[Tile]) -> Self {
        let flat = |tile: &Tile| tile.pitch == if tile.splat { 0 } else { self.width };
        if tiles.iter().all(flat) {
            Self {
                height: 1,
                width: self.area(),
            }
        } else {
            self
        }
    }
}

/// Borrowed elements of a compute type, whose extent is known from elsewhere.
#[derive(Clone, Copy)]
pub(crate) struct Tile {
    start: *const u8,
    /// Elements from one row to the next.
    pub pitch: usize,
    /// Whether each row is one element, repeated. Otherwise rows are contiguous.
    pub splat: bool,
}

impl Tile {
    pub const NONE: Self = Self {
        start: std::ptr::null(),
        pitch: 0,
        splat: true,
    };

    /// Zeros of any type.
    pub const ZERO: Self = Self {
        start: std::ptr::from_ref(&0u64).cast(),
        ..Self::NONE
    };

    /// The tile whose elements are dense over [`Extent::only`].
    pub const fn repeated(start: *mut u8, extent: Extent, varies: [bool; 2]) -> Self {
        Self {
            start,
            pitch: if varies[0] {
                extent.only(varies).width
            } else {
                0
            },
            splat: !varies[1],
        }
    }

    pub const fn dense(start: *mut u8, extent: Extent) -> Self {
        Self {
            start,
            pitch: extent.width,
            splat: false,
        }
    }

    /// Whether it may differ down its rows, and across them.
    pub const fn varies(self) -> [bool; 2] {
        [self.pitch > 0, !self.splat]
    }

    /// The start of a row.
    #[inline(always)]
    pub fn row<T>(self, i: usize) -> *const T {
        self.start.cast::<T>().wrapping_add(i * self.pitch)
    }

    /// The tile that starts at a later row.
    pub fn below<T>(self, i: usize) -> Self {
        let start = self.row::<T>(i).cast();
        Self { start, ..self }
    }

    /// Copies the elements to `out`, in row-major order.
    ///
    /// # Safety
    ///
    /// The tile has this type and extent, and `out` is separate room for as much.
    pub unsafe fn copy(self, elem: Elem, extent: Extent, out: *mut u8) {
        let from = (self.start, [self.pitch, usize::from(!self.splat)]);
        // SAFETY: passed on from the caller.
        unsafe { transfer(elem, extent, from, (out, [extent.width, 1])) }
    }

    /// The same values in contiguous rows, which are put in `spare` if need be.
    ///
    /// # Safety
    ///
    /// As for [`Tile::copy`].
    pub unsafe fn spread(self, elem: Elem, extent: Extent, spare: *mut u8) -> Self {
        if !self.splat {
            return self;
        }
        // SAFETY: passed on from the caller.
        unsafe { self.packed(elem, extent, spare) }
    }

    /// The same values with no gaps between rows, which are put in `spare` if need be.
    ///
    /// # Safety
    ///
    /// As for [`Tile::copy`].
    pub unsafe fn packed(self, elem: Elem, extent: Extent, spare: *mut u8) -> Self {
        if !self.splat && (extent.height == 1 || self.pitch == extent.width) {
            return self;
        }
        // SAFETY: passed on from the caller.
        unsafe { self.copy(elem, extent, spare) };
        Self::dense(spare, extent)
    }
}

/// The tile of a place over a region, in its compute type: borrowed, or else put in `out`.
///
/// # Safety
///
/// The place covers the region, and `out` is separate room for the tile.
pub(crate) unsafe fn read(place: Place, at: &Region, out: *mut u8) -> Tile {
    let (start, extent, [pitch, step]) = (place.start(at), at.extent(), place.strides);
    if !place.elem.is_half() && (step <= 1 || extent.width == 1) {
        let splat = step == 0 && (pitch == 0 || extent.width > 1);
        return Tile {
            start,
            pitch,
            splat,
        };
    }
    // SAFETY: passed on from the caller.
    unsafe { gather(place, at, out) };
    Tile::dense(out, extent)
}

/// Copies a region of a place to `out`, in row-major order and in its compute type.
///
/// # Safety
///
/// As for [`read`].
pub(crate) unsafe fn gather(place: Place, at: &Region, out: *mut u8) {
    // SAFETY: passed on from the caller.
    unsafe { gather_to(place, at, out, at.cols.len()) }
}

/// [`gather`] for a tile that is zero outside a region, both counted from the place's `(0, 0)`.
///
/// # Safety
///
/// As for [`read`].
pub(crate) unsafe fn gather_inside(place: Place, inside: &Region, extent: Extent, out: *mut u8) {
    let (elem, Region { rows, cols }) = (place.elem.compute(), inside.clone());
    let at = |i: usize, j: usize| out.wrapping_add((i * extent.width + j) * elem.bytes());
    // SAFETY: each part lies within the tile.
    unsafe {
        let zero = |i: usize, j: usize, height: usize, width: usize| {
            let (part, to) = (Extent { height, width }, (at(i, j), [extent.width, 1]));
            if part.area() > 0 {
                transfer(elem, part, (Tile::ZERO.start, [0, 0]), to);
            }
        };
        if inside.extent().area() == 0 {
            return zero(0, 0, extent.height, extent.width);
        }
        zero(0, 0, rows.start, extent.width);
        zero(rows.start, 0, rows.len(), cols.start);
        gather_to(place, inside, at(rows.start, cols.start), extent.width);
        zero(rows.start, cols.end, rows.len(), extent.width - cols.end);
        zero(rows.end, 0, extent.height - rows.end, extent.width);
    }
}

/// [`gather`], to rows that are `pitch` elements apart.
unsafe fn gather_to(place: Place, at: &Region, out: *mut u8, pitch: usize) {
    let (start, extent) = (place.start(at).cast_const(), at.extent());
    // SAFETY: passed on from the caller.
    unsafe {
        if place.elem.is_half() {
            with_types!(place.elem, T => {
                widen::<T>(start.cast(), place.strides, extent, out.cast(), pitch)
            }; F16 = f16, Bf16 = bf16);
        } else {
            let to = (out, [pitch, 1]);
            transfer(place.elem, extent, (start, place.strides), to);
        }
    }
}

/// Stores a tile over a region of a place, rounding it if that holds halves.
///
/// # Safety
///
/// The place covers the region, and the tile has its compute type. They do not overlap, unless
/// the tile was computed right there.
/// `spare` is separate room for a tile.
pub(crate) unsafe fn write(place: Place, at: &Region, tile: Tile, spare: *mut u8) {
    let (start, extent) = (place.start(at), at.extent());
    // SAFETY: passed on from the caller.
    unsafe {
        if place.elem.is_half() {
            let tile = tile.spread(Elem::F32, extent, spare);
            with_types!(place.elem, T => {
                narrow::<T>(tile, extent, start.cast(), place.strides)
            }; F16 = f16, Bf16 = bf16);
        } else if tile.start != start {
            let from = (tile.start, [tile.pitch, usize::from(!tile.splat)]);
            transfer(place.elem, extent, from, (start, place.strides));
        }
    }
}

/// Halves are converted this many at a time, through a buffer on the stack.
const BATCH: usize = 128;

/// The row, first column and length of each batch of a tile.
fn batches(extent: Extent) -> impl Iterator<Item = (usize, usize, usize)> {
    let row = move |i| super::pieces(0..extent.width, BATCH).map(move |js| (i, js.start, js.len()));
    (0..extent.height).flat_map(row)
}

unsafe fn widen<T>(from: *const T, strides: [usize; 2], extent: Extent, out: *mut f32, pitch: usize)
where
    T: Copy + Default,
    [T]: HalfFloatSliceExt,
{
    let (mut halves, mut floats) = ([T::default(); BATCH], [0.0; BATCH]);
    for (i, j, len) in batches(extent) {
        // SAFETY: the batch lies within the extent, which the caller's pointers cover.
        unsafe {
            let from = from.add(i * strides[0] + j * strides[1]);
            copy_line(len, (from, strides[1]), (halves.as_mut_ptr(), 1));
            halves[..len].convert_to_f32_slice(&mut floats[..len]);
            let out = out.add(i * pitch + j);
            out.copy_from_nonoverlapping(floats.as_ptr(), len);
        }
    }
}

unsafe fn narrow<T>(tile: Tile, extent: Extent, to: *mut T, strides: [usize; 2])
where
    T: Copy + Default,
    [T]: HalfFloatSliceExt,
{
    let mut halves = [T::default(); BATCH];
    for (i, j, len) in batches(extent) {
        // SAFETY: the batch lies within the extent, which the caller's pointers cover.
        unsafe {
            let floats = std::slice::from_raw_parts(tile.row::<f32>(i).add(j), len);
            halves[..len].convert_from_f32_slice(floats);
            let to = to.add(i * strides[0] + j * strides[1]);
            copy_line(len, (halves.as_ptr(), 1), (to, strides[1]));
        }
    }
}

/// Copies between strided rectangles that do not overlap.
unsafe fn transfer(
    elem: Elem,
    extent: Extent,
    (from, from_strides): (*const u8, [usize; 2]),
    (to, to_strides): (*mut u8, [usize; 2]),
) {
    let dense = [extent.width, 1];
    let flat = to_strides == dense && (from_strides == dense || from_strides == [0, 0]);
    let walk = Walk {
        lens: if flat {
            [1, extent.area()]
        } else {
            [extent.height, extent.width]
        },
        from: from_strides,
        to: to_strides,
    };
    let transposed = |strides: [usize; 2]| strides[0] == 1 && strides[1] > 1;
    // SAFETY: each walk covers the extent, as do the caller's pointers.
    with_bits!(elem, T => unsafe {
        let (from, to) = (from.cast::<T>(), to.cast::<T>());
        if extent.width == 1 {
            copy_line(extent.height, (from, from_strides[0]), (to, to_strides[0]));
        } else if transposed(from_strides) || transposed(to_strides) {
            walk.by_strips(from, to);
        } else {
            walk.by_rows(from, to);
        }
    });
}

/// The extents of a copy, and the strides of its two sides.
#[derive(Clone, Copy)]
struct Walk {
    lens: [usize; 2],
    from: [usize; 2],
    to: [usize; 2],
}

impl Walk {
    unsafe fn by_rows<T: Copy>(self, from: *const T, to: *mut T) {
        for i in 0..self.lens[0] {
            // SAFETY: the caller's pointers cover the walk.
            unsafe {
                let (from, to) = (from.add(i * self.from[0]), to.add(i * self.to[0]));
                copy_line(self.lens[1], (from, self.from[1]), (to, self.to[1]));
            }
        }
    }

    /// Goes down a few columns at a time, so that transposed memory is fetched in a few long
    /// streams and each cache line once.
    unsafe fn by_strips<T: Copy>(self, from: *const T, to: *mut T) {
        const STRIP: usize = 8;
        let [height, width] = self.lens;
        for columns in super::pieces(0..width, STRIP) {
            let strip = Self {
                lens: [height, columns.len()],
                ..self
            };
            // SAFETY: the caller's pointers cover the walk.
            unsafe {
                let from = from.add(columns.start * self.from[1]);
                let to = to.add(columns.start * self.to[1]);
                if columns.len() < STRIP || self.to[1] != 1 {
                    strip.by_rows(from, to);
                    continue;
                }
                for i in 0..height {
                    let element = |j| from.add(i * self.from[0] + j * self.from[1]).read();
                    let row: [T; STRIP] = std::array::from_fn(element);
                    to.add(i * self.to[0]).cast::<[T; STRIP]>().write(row);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn copy_line<T: Copy>(len: usize, from: (*const T, usize), to: (*mut T, usize)) {
    // SAFETY: each side has `len` elements at its stride, and they do not overlap.
    unsafe {
        match (from, to) {
            ((from, 1), (to, 1)) => to.copy_from_nonoverlapping(from, len),
            ((from, 0), (to, 1)) => {
                let value = from.read();
                (0..len).for_each(|k| to.add(k).write(value));
            }
            ((from, step), (to, to_step)) => {
                (0..len).for_each(|k| to.add(k * to_step).write(from.add(k * step).read()));
            }
        }
    }
}
