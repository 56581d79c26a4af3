//! Raw memory, cut into typed slices. It lets one model live in a `Vec` or in a plain array.

use core::ops::Range;
use core::slice;

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, must_cast_slice, must_cast_slice_mut};

use crate::Scalar;
pub use crate::registers::Chunk;

/// The chunks that `count` values of `E` take.
pub(crate) const fn chunks_for<E>(count: usize) -> usize {
    (count * size_of::<E>()).div_ceil(size_of::<Chunk>())
}

/// The limits on a shape keep every count within 32 bits. Told so, the compiler drops the checks of each cast,
/// which would be much of a single row's time.
#[inline(always)]
const fn within_limits(count: usize) -> usize {
    count as u32 as usize
}

/// Cuts `count` values off the front of `memory`.
#[cfg_attr(not(one_lane), inline(always))]
pub(crate) fn take<'a, E: Pod>(memory: &mut &'a [Chunk], count: usize) -> &'a [E] {
    let count = within_limits(count);
    let (front, rest) = memory.split_at(chunks_for::<E>(count));
    *memory = rest;
    cast_slice(&cast_slice::<_, u8>(front)[..count * size_of::<E>()])
}

/// Cuts `count` values off the front of `memory`, for writing.
#[cfg_attr(not(one_lane), inline(always))]
pub(crate) fn take_mut<'a, E: Pod>(memory: &mut &'a mut [Chunk], count: usize) -> &'a mut [E] {
    let count = within_limits(count);
    let (front, rest) = core::mem::take(memory).split_at_mut(chunks_for::<E>(count));
    *memory = rest;
    cast_slice_mut(&mut cast_slice_mut::<_, u8>(front)[..count * size_of::<E>()])
}

/// The numbers that a kernel works on at once: a chunk of real parts, then for complex types a
/// chunk of imaginary parts. Every back end works on this same width, in one register or several.
#[cfg(not(one_lane))]
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Vector<T: Scalar>(T::Chunks);

/// On a small device, a kernel works on one number at a time.
#[cfg(one_lane)]
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Vector<T: Scalar>(T);

impl<T: Scalar> Vector<T> {
    /// How many numbers a vector holds: 8 in double precision, 16 in single, or just 1.
    pub const LANES: usize = size_of::<Self>() / size_of::<T>();

    /// The real parts (0) or the imaginary parts (1).
    #[inline(always)]
    pub(crate) fn chunk(&self, part: usize) -> &Chunk {
        &must_cast_slice(slice::from_ref(self))[part]
    }

    #[inline(always)]
    pub(crate) fn chunk_mut(&mut self, part: usize) -> &mut Chunk {
        &mut must_cast_slice_mut(slice::from_mut(self))[part]
    }

    #[inline(always)]
    pub(crate) fn parts(&self) -> &[T::Real] {
        must_cast_slice(slice::from_ref(self))
    }

    #[inline(always)]
    pub(crate) fn parts_mut(&mut self) -> &mut [T::Real] {
        must_cast_slice_mut(slice::from_mut(self))
    }

    #[inline(always)]
    pub(crate) fn get(&self, lane: usize) -> T {
        let (parts, lane) = (self.parts(), lane % Self::LANES);
        T::from_parts(parts[lane], parts[if T::COMPLEX { Self::LANES + lane } else { lane }])
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, lane: usize, value: T) {
        let (parts, lane) = (self.parts_mut(), lane % Self::LANES);
        parts[lane] = value.re();
        if T::COMPLEX {
            parts[Self::LANES + lane] = value.im();
        }
    }
}

/// A run of vectors, read as one list of numbers.
pub(crate) trait Vectors<T> {
    fn at(&self, index: usize) -> T;
    /// The numbers at some places. The compiler can vectorise a loop over real ones.
    fn list(&self, places: Range<usize>) -> impl Iterator<Item = T>;
    fn put(&mut self, index: usize, value: T);
    fn clear(&mut self);
}

impl<T: Scalar> Vectors<T> for [Vector<T>] {
    #[inline(always)]
    fn at(&self, index: usize) -> T {
        self[index / Vector::<T>::LANES].get(index)
    }

    #[inline(always)]
    fn list(&self, places: Range<usize>) -> impl Iterator<Item = T> {
        let (first, reals) = (places.start, &cast_slice::<_, T>(self)[places]);
        let value = move |(index, &real)| if T::COMPLEX { self.at(first + index) } else { real };
        reals.iter().enumerate().map(value)
    }

    #[inline(always)]
    fn put(&mut self, index: usize, value: T) {
        self[index / Vector::<T>::LANES].set(index, value);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.fill(Vector::zeroed());
    }
}
