//! The factor: XᴴWX = RᴴDR, with R unit upper triangular and the targets as further columns of R.
//!
//! The intercept, if any, is column 0. A column whose pivot in D is 0 is undetermined, and its row
//! of R is then that of the identity.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_traits::{Float, Zero};

use crate::storage::{Chunk, Line, Lines, chunks_for, take, take_mut};
use crate::{Real, Scalar};

/// The dimensions of a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Input columns, not counting the intercept.
    pub features: usize,
    /// Target columns.
    pub outputs: usize,
    /// Whether a constant comes before the features.
    pub intercept: bool,
}

impl Shape {
    /// The coefficients of each output: the intercept, if any, and the features.
    #[inline(always)]
    pub const fn terms(&self) -> usize {
        self.features + self.intercept as usize
    }

    /// The lines in a row of terms followed by targets.
    #[inline(always)]
    pub(crate) const fn lines<T: Scalar>(&self) -> usize {
        (self.terms() + self.outputs).div_ceil(Line::<T>::LANES)
    }

    /// Where row `i` of R is stored. Whole lines to the left of the diagonal are left out.
    #[inline(always)]
    pub(crate) const fn row<T: Scalar>(&self, i: usize) -> Range<usize> {
        let (lanes, lines) = (Line::<T>::LANES, self.lines::<T>());
        let (skipped, within) = (i / lanes, i % lanes);
        let above = lanes * (skipped * (2 * lines + 1 - skipped) / 2);
        let start = above + within * (lines - skipped);
        start..start + lines - skipped
    }

    #[inline(always)]
    const fn stored_lines<T: Scalar>(&self) -> usize {
        self.row::<T>(self.terms()).start
    }

    #[inline(always)]
    const fn carried_lines<T: Scalar>(&self) -> usize {
        if T::Real::LONG_MEMORY.is_finite() { self.stored_lines::<T>() } else { 0 }
    }

    /// The memory that a factor takes.
    pub(crate) const fn factor_chunks<T: Scalar>(&self) -> usize {
        chunks_for::<Line<T>>(self.stored_lines::<T>() + self.carried_lines::<T>())
            + chunks_for::<Pivot<T::Real>>(self.terms())
            + chunks_for::<Squares>(self.outputs)
    }
}

/// An element of D, with what is known about its rounding error.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Pivot<R> {
    pub value: R,
    /// What rounding has dropped from `value`; see [`Real::LONG_MEMORY`].
    pub carry: R,
    /// While `value` is 0: an innovation up to this size is known to be rounding noise.
    pub noise: R,
    /// The largest `value` from which a row has been removed.
    pub high: R,
}

/// The sums of squares of one output.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Squares {
    /// The least value of the objective, ridge term included.
    pub residual: f64,
    /// The targets' sum of squares, about their mean if there is an intercept.
    pub total: f64,
    /// The largest `residual` from which a row has been removed.
    pub high_residual: f64,
    /// The largest `total` from which a row has been removed.
    pub high_total: f64,
}

impl Squares {
    /// The residual and its high.
    #[inline(always)]
    pub fn residual_mut(&mut self) -> (&mut f64, &mut f64) {
        (&mut self.residual, &mut self.high_residual)
    }

    /// The total and its high.
    #[inline(always)]
    pub fn total_mut(&mut self) -> (&mut f64, &mut f64) {
        (&mut self.total, &mut self.high_total)
    }
}

/// A factor, borrowed for reading.
#[derive(Clone, Copy)]
pub struct Factor<'a, T: Scalar> {
    pub shape: Shape,
    pub lines: &'a [Line<T>],
    pub pivots: &'a [Pivot<T::Real>],
    pub squares: &'a [Squares],
}

impl<'a, T: Scalar> Factor<'a, T> {
    #[inline(always)]
    pub fn take(shape: Shape, memory: &mut &'a [Chunk]) -> Self {
        let lines = take(memory, shape.stored_lines::<T>());
        take::<Line<T>>(memory, shape.carried_lines::<T>());
        Self {
            shape,
            lines,
            pivots: take(memory, shape.terms()),
            squares: take(memory, shape.outputs),
        }
    }

    /// Row `i` of R, from the line that holds its diagonal.
    #[inline(always)]
    pub fn row(&self, i: usize) -> &'a [Line<T>] {
        &self.lines[self.shape.row::<T>(i)]
    }

    /// Element (i, j) of R, for j ≥ i.
    #[inline(always)]
    pub fn get(&self, i: usize, j: usize) -> T {
        self.row(i).at(j - line_start::<T>(i))
    }

    #[inline(always)]
    pub fn is_undetermined(&self, i: usize) -> bool {
        { self.pivots[i].value }.is_zero()
    }

    /// The part of column j's weighted sum of squares that the columns before it explain.
    pub fn explained(&self, j: usize) -> f64 {
        let above = self.pivots.iter().take(j).enumerate();
        above.map(|(i, pivot)| self.get(i, j).energy(pivot.value).widen()).sum()
    }
}

/// A factor, borrowed for writing.
pub struct FactorMut<'a, T: Scalar> {
    pub shape: Shape,
    pub lines: &'a mut [Line<T>],
    /// What rounding has dropped from `lines`; empty for types that need no carry.
    pub carries: &'a mut [Line<T>],
    pub pivots: &'a mut [Pivot<T::Real>],
    pub squares: &'a mut [Squares],
}

impl<'a, T: Scalar> FactorMut<'a, T> {
    #[inline(always)]
    pub fn take(shape: Shape, memory: &mut &'a mut [Chunk]) -> Self {
        Self {
            shape,
            lines: take_mut(memory, shape.stored_lines::<T>()),
            carries: take_mut(memory, shape.carried_lines::<T>()),
            pivots: take_mut(memory, shape.terms()),
            squares: take_mut(memory, shape.outputs),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> Factor<'_, T> {
        let Self { shape, lines, pivots, squares, .. } = self;
        Factor { shape: *shape, lines, pivots, squares }
    }

    /// Sets element (i, j) of R, for j ≥ i.
    #[inline(always)]
    pub fn set(&mut self, i: usize, j: usize, value: T) {
        let (row, j) = (self.shape.row::<T>(i), j - line_start::<T>(i));
        self.lines[row.clone()].put(j, value);
        if let Some(carries) = self.carries.get_mut(row) {
            carries.put(j, T::zero());
        }
    }

    /// Sets a pivot, which leaves the coefficients as they are.
    pub fn set_pivot(&mut self, i: usize, value: T::Real) {
        self.pivots[i] = Pivot { value, ..Pivot::zeroed() };
    }

    /// Makes column `i` undetermined.
    pub fn clear_row(&mut self, i: usize) {
        let row = self.shape.row::<T>(i);
        self.lines[row.clone()].clear();
        if let Some(carries) = self.carries.get_mut(row) {
            carries.clear();
        }
        self.set(i, i, T::one());
        self.set_pivot(i, T::Real::zero());
    }

    /// Multiplies the weight of everything in the factor by `factor`.
    pub fn scale(&mut self, factor: f64) {
        let scaled = |value: T::Real| T::Real::narrow(value.widen() * factor);
        for pivot in self.pivots.iter_mut().filter(|pivot| !{ pivot.value }.is_zero()) {
            pivot.value = scaled(pivot.value).max(T::Real::narrow(T::Real::FLOOR));
            pivot.carry = scaled(pivot.carry);
            pivot.high = scaled(pivot.high);
        }
        for sum in bytemuck::cast_slice_mut::<_, f64>(self.squares) {
            *sum *= factor;
        }
    }
}

/// The first column of the line that holds column `i`.
#[inline(always)]
pub(crate) const fn line_start<T: Scalar>(i: usize) -> usize {
    i - i % Line::<T>::LANES
}
