//! A vector of real or complex numbers in registers. Kernels are written once, in these operations.

use core::ops::{Add, Sub};

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use num_traits::Zero;

use crate::registers::Registers;
use crate::storage::Vector;
use crate::{Matrix, Scalar};

/// The most lanes that any type has.
pub(super) const MAX_LANES: usize = 16;

pub(super) type Register<T, S> = <<T as Scalar>::Real as Registers>::Register<S>;

/// Runs the body for each index below a constant of at most 16, with no loop. An array stays in
/// registers only if every index into it is a constant, and the optimiser unrolls too late for
/// that.
macro_rules! unroll {
    ($index:ident in $count:expr => $body:expr) => {
        unroll!(@each $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@each $index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $(if const { $value < $count } {
            // The call hides the unused indices from the lint on indexing out of bounds.
            let $index = core::convert::identity::<usize>($value);
            $body;
        })*
    }};
}
pub(super) use unroll;

/// Builds a pack, and works out the imaginary part only if there is one.
macro_rules! parts {
    ($re:expr, $im:expr) => {{
        let re = $re;
        Pack { re, im: T::keep_imaginary(if T::COMPLEX { $im } else { re }) }
    }};
}

#[derive(Clone, Copy)]
pub(super) struct Pack<T: Scalar, S: Simd> {
    pub re: Register<T, S>,
    im: T::Imaginary<Register<T, S>>,
}

impl<T: Scalar, S: Simd> Pack<T, S> {
    const LANES: usize = Vector::<T>::LANES;

    /// Meaningless for a real type.
    #[inline(always)]
    fn im(self) -> Register<T, S> {
        T::imaginary_or(self.im, self.re)
    }

    #[inline(always)]
    pub fn real(re: Register<T, S>) -> Self {
        parts!(re, SimdBase::splat(re.token(), T::Real::zero()))
    }

    /// The real parts (0) or the imaginary parts (1).
    #[inline(always)]
    pub fn part(self, part: usize) -> Pack<T::Real, S> {
        Pack::real(if part == 0 { self.re } else { self.im() })
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        parts!(SimdBase::splat(simd, value.re()), SimdBase::splat(simd, value.im()))
    }

    /// A factor for [`Pack::times`].
    #[inline(always)]
    pub fn splat_real(simd: S, value: T::Real) -> Register<T, S> {
        SimdBase::splat(simd, value)
    }

    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::splat(simd, T::zero())
    }

    #[inline(always)]
    pub fn load(simd: S, vector: &Vector<T>) -> Self {
        parts!(T::Real::load(simd, vector.chunk(0)), T::Real::load(simd, vector.chunk(1)))
    }

    #[inline(always)]
    pub fn store(self, vector: &mut Vector<T>) {
        T::Real::store(self.re, vector.chunk_mut(0));
        if T::COMPLEX {
            T::Real::store(self.im(), vector.chunk_mut(1));
        }
    }

    /// Loads the first vector's worth of `values`.
    #[inline(always)]
    pub fn from_values(simd: S, values: &[T]) -> Self {
        let (front, back) = cast_slice::<T, T::Real>(&values[..Self::LANES]).split_at(Self::LANES);
        let front: Register<T, S> = SimdBase::from_slice(simd, front);
        let (re, im) = if T::COMPLEX {
            front.deinterleave(Register::<T, S>::from_slice(simd, back))
        } else {
            (front, front)
        };
        parts!(re, im)
    }

    /// Has each lane's value given by its number.
    #[inline(always)]
    pub fn from_fn(simd: S, value: impl Fn(usize) -> T) -> Self {
        parts!(
            SimdBase::from_fn(simd, |lane| value(lane).re()),
            SimdBase::from_fn(simd, |lane| value(lane).im())
        )
    }

    /// Stores into the first vector's worth of `values`.
    #[inline(always)]
    pub fn to_values(self, values: &mut [T]) {
        let parts = bytemuck::cast_slice_mut::<T, T::Real>(&mut values[..Self::LANES]);
        let (front, back) = parts.split_at_mut(Self::LANES);
        if T::COMPLEX {
            let (low, high) = self.re.interleave(self.im());
            low.store_slice(front);
            high.store_slice(back);
        } else {
            self.re.store_slice(front);
        }
    }

    /// Stores into as many of `values` as there are, up to a vector's worth.
    #[inline(always)]
    pub fn to_some_values(self, values: &mut [T]) {
        if values.len() >= Self::LANES {
            return self.to_values(values);
        }
        let mut all = [T::zero(); MAX_LANES];
        self.to_values(&mut all);
        values.copy_from_slice(&all[..values.len()]);
    }

    /// Loads a row of `matrix` from `column` on. Whatever lies outside the matrix is 0.
    #[inline(always)]
    pub fn from_row(simd: S, matrix: &Matrix<'_, T>, row: usize, column: usize) -> Self {
        if row >= matrix.rows || column >= matrix.columns {
            return Self::zero(simd);
        }
        let start = row * matrix.row_stride + column * matrix.column_stride;
        let count = matrix.columns - column;
        match matrix.data.get(start..start + Self::LANES) {
            Some(values) if matrix.column_stride == 1 => {
                let pack = Self::from_values(simd, values);
                if count < Self::LANES { pack.first(count) } else { pack }
            }
            _ => Self::load(simd, &gather(&matrix.data[start..], matrix.column_stride, count)),
        }
    }

    /// Zeroes the lanes from `count` on.
    #[inline(always)]
    pub fn first(self, count: usize) -> Self {
        self.only(SimdMask::from_bitmask(self.re.token(), (1 << count) - 1))
    }

    /// Zeroes the lanes up to and including `lane`.
    #[inline(always)]
    pub fn after(self, lane: usize) -> Self {
        self.only(SimdMask::from_bitmask(self.re.token(), !1 << lane))
    }

    /// Zeroes the lanes that hold a NaN.
    #[inline(always)]
    pub fn without_gaps(self) -> Self {
        let present = self.re.simd_eq(self.re);
        self.only(if T::COMPLEX { present & self.im().simd_eq(self.im()) } else { present })
    }

    #[inline(always)]
    fn only(self, mask: <Register<T, S> as SimdBase<S>>::Mask) -> Self {
        let zero = Self::zero(self.re.token()).re;
        parts!(mask.select(self.re, zero), mask.select(self.im(), zero))
    }

    #[inline(always)]
    pub fn conjugate(self) -> Self {
        parts!(self.re, -self.im())
    }

    #[inline(always)]
    pub fn times(self, factor: Register<T, S>) -> Self {
        parts!(self.re * factor, self.im() * factor)
    }

    /// `self + a·b`
    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        let re = a.re.mul_add(b.re, self.re);
        parts!(
            if T::COMPLEX { (-a.im()).mul_add(b.im(), re) } else { re },
            a.im().mul_add(b.re, a.re.mul_add(b.im(), self.im()))
        )
    }

    /// `self − a·b`
    #[inline(always)]
    pub fn minus_product(self, a: Self, b: Self) -> Self {
        self.plus_product(parts!(-a.re, -a.im()), b)
    }

    /// `sum + weight·|self|²`
    #[inline(always)]
    pub fn add_energy(self, weight: Register<T, S>, sum: Register<T, S>) -> Register<T, S> {
        Self::real(sum).plus_product(self.times(weight).conjugate(), self).re
    }

    /// An upper bound on the absolute value, exact for real numbers.
    #[inline(always)]
    pub fn size(self) -> Register<T, S> {
        if T::COMPLEX { self.re.abs() + self.im().abs() } else { self.re.abs() }
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        let re = self.re.reduce_sum();
        T::from_parts(re, if T::COMPLEX { self.im().reduce_sum() } else { re })
    }

    #[inline(always)]
    pub fn last(self) -> T {
        T::from_parts(self.re[Self::LANES - 1], self.im()[Self::LANES - 1])
    }

    #[inline(always)]
    pub fn sums_before(self) -> Self {
        let simd = self.re.token();
        parts!(T::Real::sums_before(simd, self.re), T::Real::sums_before(simd, self.im()))
    }

    /// Gives lane i the sum of pack i, for the first `LANES` packs.
    #[inline(always)]
    pub fn sum_each(packs: &mut [Self; MAX_LANES]) -> Self {
        let half = Self::LANES / 2;
        unroll!(round in Self::LANES.ilog2() => unroll!(i in MAX_LANES / 2 => if i < half >> round {
            let (a, b) = (packs[2 * i], packs[2 * i + 1]);
            let re = a.re.deinterleave(b.re);
            let im = if T::COMPLEX { a.im().deinterleave(b.im()) } else { re };
            packs[i] = parts!(re.0 + re.1, im.0 + im.1);
        }));
        packs[0]
    }

    /// Transposes the square matrix in the first `LANES` packs.
    #[inline(always)]
    pub fn transpose(square: &mut [Self; MAX_LANES]) {
        // Each perfect shuffle moves one bit of the row number into the lane number.
        let mut other = *square;
        Self::shuffle(square, &mut other);
        Self::shuffle(&other, square);
        Self::shuffle(square, &mut other);
        if const { Self::LANES == MAX_LANES } {
            Self::shuffle(&other, square);
        } else {
            unroll!(i in Self::LANES => square[i] = other[i]);
        }
    }

    #[inline(always)]
    fn shuffle(from: &[Self; MAX_LANES], to: &mut [Self; MAX_LANES]) {
        unroll!(i in Self::LANES / 2 => {
            let (a, b) = (from[i], from[i + Self::LANES / 2]);
            let re = a.re.interleave(b.re);
            let im = if T::COMPLEX { a.im().interleave(b.im()) } else { re };
            to[2 * i] = parts!(re.0, im.0);
            to[2 * i + 1] = parts!(re.1, im.1);
        });
    }
}

#[inline(never)]
fn gather<T: Scalar>(values: &[T], stride: usize, count: usize) -> Vector<T> {
    let mut vector: Vector<T> = bytemuck::Zeroable::zeroed();
    for lane in 0..count.min(Vector::<T>::LANES) {
        vector.set(lane, values[lane * stride]);
    }
    vector
}

impl<T: Scalar, S: Simd> Add for Pack<T, S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        parts!(self.re + other.re, self.im() + other.im())
    }
}

impl<T: Scalar, S: Simd> Sub for Pack<T, S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        parts!(self.re - other.re, self.im() - other.im())
    }
}

/// Whether the back end holds a whole vector in one register, and so has room for 32 vectors.
#[inline(always)]
pub(super) const fn is_roomy<S: Simd>() -> bool {
    <S::f64s as SimdBase<S>>::LEN == 8
}

/// Whether the back end is the portable one, which only old or small processors use.
#[inline(always)]
pub(super) const fn is_portable<S: Simd>() -> bool {
    <S::f64s as SimdBase<S>>::LEN == 2 && !cfg!(target_arch = "aarch64")
}
