//! Macros that declare what scalars, vectors, matrices, tensors and their views have in common.

/// The methods that all owners and views have. Each type supplies `part`, and names its owner.
macro_rules! common_methods {
    ($($name:ident $(<$life:lifetime>)? $(where $rank:ident)? => $owner:ident),*) => {$(
        impl<T: $crate::Stored $(, const $rank: usize)?> $name<$($life,)? T $(, $rank)?> {
            /// The device on which it lies.
            pub fn device(&self) -> &$crate::Device {
                &self.part().owner.device
            }

            /// A copy on a device, which may be its own. Between two devices it waits for both.
            pub fn to_device(&self, device: &$crate::Device) -> $crate::Result<$owner<T $(, $rank)?>> {
                self.part().to_device(device).map($owner::owning)
            }

            /// Whether `|own - expected| <= absolute + relative * |expected|` holds for each element, as
            /// for NumPy's `allclose`. [`assert_close!`](crate::assert_close) also says where it does not.
            pub fn all_close(
                &self,
                expected: &(impl $crate::Comparable<T> + ?Sized),
                relative: f64,
                absolute: f64,
            ) -> $crate::Result<bool>
            where
                T: $crate::Float,
            {
                $crate::compare::all_close(self, expected, [relative, absolute])
            }

            /// Where its elements lie, for reading by your own code.
            pub fn raw(&self) -> $crate::RawArray<'_> {
                $crate::RawArray::of(self.part())
            }
        }

        impl<T $(, const $rank: usize)?> $name<$($life,)? T $(, $rank)?> {
            #[inline]
            pub(crate) fn handle(&self) -> $crate::handle::Handle {
                self.part().handle()
            }
        }

        impl<T: $crate::Float $(, const $rank: usize)?> $crate::Comparable<T> for $name<$($life,)? T $(, $rank)?> {
            fn to_compare(&self) -> $crate::Result<$crate::compare::Listing<T>> {
                $crate::compare::Listing::of(self.part())
            }
        }

        // These take no bound, so that `derive` works on a user's generic type.
        impl<T $(, const $rank: usize)?> std::fmt::Display for $name<$($life,)? T $(, $rank)?> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.part().display(f)
            }
        }

        impl<T $(, const $rank: usize)?> std::fmt::Debug for $name<$($life,)? T $(, $rank)?> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.part().debug(stringify!($name), f)
            }
        }
    )*};
}
pub(crate) use common_methods;

/// The ways to read all the elements of vectors, matrices and tensors into memory that is at hand.
macro_rules! read_back {
    ($($array:ty $(where $rank:ident)?),*) => {$(
        impl<T: $crate::Stored $(, const $rank: usize)?> $array {
            /// Waits for the work that is enqueued, and reads it into as many `elements`, in row-major order.
            pub fn copy_to_slice(&self, elements: &mut [T]) -> $crate::Result<()> {
                self.part().copy_to_slice(elements)
            }

            /// Starts to read it into as many pinned elements, beside the statements that are enqueued
            /// later. It must be row-major, with no gaps.
            pub fn download<'t>(&'t self, to: &'t mut $crate::Pinned<T>) -> $crate::Result<$crate::Transfer<'t, T>> {
                $crate::Transfer::start(self.part(), vcl_runtime::Direction::ToHost, to)
            }
        }
    )*};
}
pub(crate) use read_back;

/// The ways to overwrite all the elements of vectors, matrices and tensors.
macro_rules! overwriting {
    ($($array:ty $(where $rank:ident)?),*) => {$(
        impl<T: $crate::Stored $(, const $rank: usize)?> $array {
            /// Overwrites it with as many `elements`, after the work that is enqueued. They are in
            /// row-major order, whatever its layout.
            pub fn copy_from_slice(&mut self, elements: &[T]) -> $crate::Result<()> {
                self.part().copy_from_slice(elements)
            }

            /// Starts to overwrite it with as many pinned elements, beside the statements that are
            /// enqueued later. It must be row-major, with no gaps.
            pub fn upload<'t>(&'t mut self, from: &'t mut $crate::Pinned<T>) -> $crate::Result<$crate::Transfer<'t, T>> {
                $crate::Transfer::start(self.part(), vcl_runtime::Direction::ToDevice, from)
            }

            /// Where its elements lie, for writing by your own code.
            pub fn raw_mut(&mut self) -> $crate::RawArray<'_> {
                self.raw()
            }
        }
    )*};
}
pub(crate) use overwriting;

/// Implements `Clone` by `try_clone`.
macro_rules! cloning {
    ([$($generics:tt)*] $owner:ty) => {
        /// A copy, on the same device.
        ///
        /// # Panics
        /// If the device has no room for it, or is lost. `try_clone` returns the error instead.
        impl<$($generics)*> Clone for $owner {
            #[track_caller]
            fn clone(&self) -> Self {
                match self.try_clone() {
                    Ok(copy) => copy,
                    Err(error) => panic!("cannot clone an array: {error}"),
                }
            }
        }
    };
}
pub(crate) use cloning;

/// Declares a type that owns an [`Array`](crate::array::Array).
macro_rules! owner {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<T> {
            array: $crate::array::Array,
            element: std::marker::PhantomData<T>,
        }

        $crate::container::cloning!([T] $name<T>);

        impl<T> $name<T> {
            /// A copy, on the same device.
            pub fn try_clone(&self) -> $crate::Result<Self> {
                self.array.duplicate().map(Self::owning)
            }

            pub(crate) fn owning(array: $crate::array::Array) -> Self {
                Self { array, element: std::marker::PhantomData }
            }

            pub(crate) fn from_handle(handle: $crate::handle::Handle) -> Self {
                Self::owning(handle.into_array())
            }

            #[inline]
            pub(crate) fn part(&self) -> $crate::array::Part<'_> {
                self.array.part()
            }
        }
    };
}
pub(crate) use owner;

/// Declares the shared and the mutable view of an owner, and the conversions between them.
macro_rules! views {
    ($owner:ident; $(#[$shared_doc:meta])* $shared:ident; $(#[$mutable_doc:meta])* $mutable:ident;) => {
        $crate::container::views!(@one $owner, $(#[$shared_doc])* #[derive(Clone, Copy)] $shared, &'a T);
        $crate::container::views!(@one $owner, $(#[$mutable_doc])* $mutable, &'a mut T);
        $crate::container::views!(@from $shared: &'a $owner<T>, &'a mut $owner<T>, $mutable<'a, T>, &'a $mutable<'_, T>);
        $crate::container::views!(@from $mutable: &'a mut $owner<T>, &'a mut $mutable<'_, T>);
    };
    (@one $owner:ident, $(#[$meta:meta])* $name:ident, $borrow:ty) => {
        $(#[$meta])*
        pub struct $name<'a, T> {
            part: $crate::array::Part<'a>,
            borrow: std::marker::PhantomData<$borrow>,
        }

        impl<'a, T: $crate::Stored> $name<'a, T> {
            /// A copy of its elements, on the same device.
            pub fn try_clone(&self) -> $crate::Result<$owner<T>> {
                self.part.packed().map($owner::owning)
            }
        }

        impl<'a, T> $name<'a, T> {
            pub(crate) fn of(part: $crate::array::Part<'a>) -> Self {
                Self { part, borrow: std::marker::PhantomData }
            }

            #[inline]
            pub(crate) fn part(&self) -> $crate::array::Part<'a> {
                self.part
            }
        }
    };
    (@from $name:ident: $($source:ty),*) => {$(
        impl<'a, T: $crate::Stored> From<$source> for $name<'a, T> {
            fn from(source: $source) -> Self {
                Self::of(source.part())
            }
        }
    )*};
}
pub(crate) use views;
