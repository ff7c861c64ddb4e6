//! Macros that declare what scalars, vectors, matrices and their views have in common.

/// The methods that all owners and views have. Each type supplies `part`.
macro_rules! common_methods {
    ($($name:ident $(<$life:lifetime>)?),*) => {$(
        impl<T: $crate::Stored> $name<$($life,)? T> {
            /// The device on which it lies.
            pub fn device(&self) -> &$crate::Device {
                &self.part().owner.device
            }

            /// Where its elements lie, for reading by your own code.
            pub fn raw(&self) -> $crate::RawArray<'_> {
                $crate::RawArray::of(self.part())
            }

            #[inline]
            pub(crate) fn handle(&self) -> $crate::handle::Handle {
                self.part().handle()
            }
        }

        impl<T: $crate::Stored> std::fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.part().debug(stringify!($name), f)
            }
        }
    )*};
}
pub(crate) use common_methods;

/// Declares a type that owns an [`Array`](crate::array::Array).
macro_rules! owner {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<T> {
            array: $crate::array::Array,
            element: std::marker::PhantomData<T>,
        }

        impl<T: $crate::Stored> $name<T> {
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
