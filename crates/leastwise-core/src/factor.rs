//! The factor: XᴴWX = RᴴDR, with R unit upper triangular and the targets as further columns of R.
//!
//! The intercept, if any, is column 0, unless terms [drift](crate::order). A column whose pivot in D is 0 is undetermined, and its row
//! of R is then that of the identity.

use core::ops::Range;

use bytemuck::{Pod, TransparentWrapper, Zeroable};
use num_traits::{Float, Zero};

use crate::squares::SquareLists;
use crate::storage::{Chunk, Vector, Vectors, chunks_for, take, take_mut};
use crate::{Real, Scalar};

/// The dimensions of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// The targets' places in a row of terms followed by targets.
    #[inline(always)]
    pub(crate) const fn targets(&self) -> Range<usize> {
        self.terms()..self.terms() + self.outputs
    }

    /// The vectors in a row of terms followed by targets.
    #[inline(always)]
    pub(crate) const fn vectors<T: Scalar>(&self) -> usize {
        (self.terms() + self.outputs).div_ceil(Vector::<T>::LANES)
    }

    /// Where row `i` of R is stored. Whole vectors to the left of the diagonal are left out.
    #[cfg_attr(not(one_lane), inline(always))]
    pub(crate) const fn row<T: Scalar>(&self, i: usize) -> Range<usize> {
        let (lanes, vectors) = (Vector::<T>::LANES, self.vectors::<T>());
        let (skipped, within) = (i / lanes, i % lanes);
        let above = lanes * (skipped * (2 * vectors + 1 - skipped) / 2);
        let start = above + within * (vectors - skipped);
        start..start + vectors - skipped
    }

    /// Where one vector of row `i` is stored, counting from the start of a whole row.
    #[inline(always)]
    pub(crate) const fn place<T: Scalar>(&self, i: usize, vector: usize) -> usize {
        self.row::<T>(i).end + vector - self.vectors::<T>()
    }

    #[inline(always)]
    const fn stored_vectors<T: Scalar>(&self) -> usize {
        self.row::<T>(self.terms()).start
    }

    #[inline(always)]
    const fn correction_vectors<T: Scalar>(&self) -> usize {
        if T::Real::LONG_MEMORY.is_finite() { self.stored_vectors::<T>() } else { 0 }
    }

    /// The memory that a factor takes.
    pub(crate) const fn factor_chunks<T: Scalar>(&self) -> usize {
        chunks_for::<Vector<T>>(self.stored_vectors::<T>())
            + chunks_for::<Vector<T>>(self.correction_vectors::<T>())
            + chunks_for::<Pivot<T::Real>>(self.terms())
            + chunks_for::<f64>(SquareLists::KINDS * self.outputs)
    }
}

/// An element of D, with what is known about its rounding error.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Pivot<R> {
    pub value: R,
    /// What rounding has dropped from `value`; see [`Real::LONG_MEMORY`].
    pub correction: R,
    /// An innovation up to this size is known to be rounding noise. It is kept only while `value`
    /// is 0 or is [held](crate::learning::hold).
    pub noise: R,
    /// The largest `value` from which a row has been removed.
    pub high: R,
}

/// A factor, borrowed for reading.
#[derive(Clone, Copy)]
pub struct Factor<'a, T: Scalar> {
    pub shape: Shape,
    pub vectors: &'a [Vector<T>],
    pub pivots: &'a [Pivot<T::Real>],
    pub squares: &'a SquareLists,
}

impl<'a, T: Scalar> Factor<'a, T> {
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn from_memory(shape: Shape, memory: &mut &'a [Chunk]) -> Self {
        let vectors = take(memory, shape.stored_vectors::<T>());
        take::<Vector<T>>(memory, shape.correction_vectors::<T>());
        Self {
            shape,
            vectors,
            pivots: take(memory, shape.terms()),
            squares: SquareLists::wrap_ref(take(memory, SquareLists::KINDS * shape.outputs)),
        }
    }

    /// Row `i` of R, from the vector that holds its diagonal.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn row(&self, i: usize) -> &'a [Vector<T>] {
        &self.vectors[self.shape.row::<T>(i)]
    }

    /// Element (i, j) of R, for j ≥ i.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn get(&self, i: usize, j: usize) -> T {
        self.row(i).at(j - vector_start::<T>(i))
    }

    /// Element `i` of D.
    #[inline(always)]
    pub fn pivot(&self, i: usize) -> f64 {
        { self.pivots[i].value }.widen()
    }

    #[inline(always)]
    pub fn is_undetermined(&self, i: usize) -> bool {
        { self.pivots[i].value }.is_zero()
    }

    #[inline(always)]
    pub fn has_noise_bound(&self, i: usize) -> bool {
        !{ self.pivots[i].noise }.is_zero()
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
    pub vectors: &'a mut [Vector<T>],
    /// What rounding has dropped from `vectors`; empty for types that need no correction.
    pub corrections: &'a mut [Vector<T>],
    pub pivots: &'a mut [Pivot<T::Real>],
    pub squares: &'a mut SquareLists,
}

impl<'a, T: Scalar> FactorMut<'a, T> {
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn from_memory(shape: Shape, memory: &mut &'a mut [Chunk]) -> Self {
        Self {
            shape,
            vectors: take_mut(memory, shape.stored_vectors::<T>()),
            corrections: take_mut(memory, shape.correction_vectors::<T>()),
            pivots: take_mut(memory, shape.terms()),
            squares: SquareLists::wrap_mut(take_mut(memory, SquareLists::KINDS * shape.outputs)),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> Factor<'_, T> {
        let Self { shape, vectors, pivots, squares, .. } = self;
        Factor { shape: *shape, vectors, pivots, squares }
    }

    /// Sets element (i, j) of R, for j ≥ i.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn set(&mut self, i: usize, j: usize, value: T) {
        let (row, j) = (self.shape.row::<T>(i), j - vector_start::<T>(i));
        self.vectors[row.clone()].put(j, value);
        if let Some(corrections) = self.corrections.get_mut(row) {
            corrections.put(j, T::zero());
        }
    }

    /// Sets a pivot, which leaves the coefficients as they are.
    pub fn set_pivot(&mut self, i: usize, value: T::Real) {
        self.pivots[i] = Pivot { value, ..Pivot::zeroed() };
    }

    /// Sets pivot `i` as near to `value` as keeps its row's weighted squares in range, and returns it.
    pub fn move_pivot(&mut self, i: usize, value: f64) -> f64 {
        let parts = self.view().row(i).iter().flat_map(|vector| vector.parts());
        let room = T::Real::LARGEST / parts.fold(1.0, |most, part| part.widen().abs().max(most));
        let value = value.min(self.view().pivot(i).max(room * room)).max(T::Real::FLOOR);
        self.set_pivot(i, T::Real::narrow(value));
        self.view().pivot(i)
    }

    /// Makes column `i` undetermined.
    pub fn clear_row(&mut self, i: usize) {
        let row = self.shape.row::<T>(i);
        self.vectors[row.clone()].clear();
        if let Some(corrections) = self.corrections.get_mut(row) {
            corrections.clear();
        }
        self.set(i, i, T::one());
        self.set_pivot(i, T::Real::zero());
    }

    /// Multiplies some pivots by `factor`, which leaves the coefficients as they are.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn scale_pivots(&mut self, places: Range<usize>, factor: f64) {
        let scaled = |value: T::Real| T::Real::narrow(value.widen() * factor);
        for pivot in self.pivots[places].iter_mut().filter(|pivot| !{ pivot.value }.is_zero()) {
            pivot.value = scaled(pivot.value).max(T::Real::narrow(T::Real::FLOOR));
            pivot.correction = scaled(pivot.correction);
            pivot.high = scaled(pivot.high);
        }
    }

    /// Multiplies the weight of everything in the factor by `factor`.
    pub fn scale(&mut self, factor: f64) {
        self.scale_pivots(0..self.pivots.len(), factor);
        for sum in &mut self.squares.0 {
            *sum *= factor;
        }
    }
}

/// The first column of the vector that holds column `i`.
#[inline(always)]
pub(crate) const fn vector_start<T: Scalar>(i: usize) -> usize {
    i - i % Vector::<T>::LANES
}
