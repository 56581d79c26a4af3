//! A copy of a factor, for undoing a block that the kernel has to decline.

use crate::Scalar;
use crate::factor::FactorMut;
use crate::storage::Chunk;

/// The rows of R are copied just before they change, when they are about to be in the cache anyway.
pub(super) struct Backup<'a, T: Scalar> {
    copy: FactorMut<'a, T>,
    /// How many of R's vectors have been copied.
    vectors: usize,
}

impl<'a, T: Scalar> Backup<'a, T> {
    #[inline(always)]
    pub fn new(factor: &FactorMut<'_, T>, memory: &mut &'a mut [Chunk]) -> Self {
        let copy = FactorMut::from_memory(factor.shape, memory);
        copy.pivots.copy_from_slice(factor.pivots);
        copy.squares.0.copy_from_slice(&factor.squares.0);
        Self { copy, vectors: 0 }
    }

    /// Extends the copy to the first `rows` rows.
    #[inline(always)]
    pub fn keep_rows(&mut self, factor: &FactorMut<'_, T>, rows: usize) {
        let vectors = self.vectors..factor.shape.row::<T>(rows.min(factor.shape.terms())).start;
        self.vectors = vectors.end;
        copy_vectors(factor, &mut self.copy, vectors);
    }

    #[cold]
    pub fn restore(&self, factor: &mut FactorMut<'_, T>) {
        factor.pivots.copy_from_slice(self.copy.pivots);
        factor.squares.0.copy_from_slice(&self.copy.squares.0);
        copy_vectors(&self.copy, factor, 0..self.vectors);
    }
}

#[inline(always)]
fn copy_vectors<T: Scalar>(
    from: &FactorMut<'_, T>,
    to: &mut FactorMut<'_, T>,
    vectors: core::ops::Range<usize>,
) {
    to.vectors[vectors.clone()].copy_from_slice(&from.vectors[vectors.clone()]);
    if !from.corrections.is_empty() {
        to.corrections[vectors.clone()].copy_from_slice(&from.corrections[vectors]);
    }
}
