//! A copy of a factor, for undoing a block that the kernel has to decline.

use crate::Scalar;
use crate::factor::FactorMut;
use crate::storage::Chunk;

/// The rows of R are copied just before they change, when they are about to be in the cache anyway.
pub(super) struct Backup<'a, T: Scalar> {
    copy: FactorMut<'a, T>,
    /// How many of R's lines have been copied.
    lines: usize,
}

impl<'a, T: Scalar> Backup<'a, T> {
    #[inline(always)]
    pub fn new(factor: &FactorMut<'_, T>, memory: &mut &'a mut [Chunk]) -> Self {
        let copy = FactorMut::take(factor.shape, memory);
        copy.pivots.copy_from_slice(factor.pivots);
        copy.squares.copy_from_slice(factor.squares);
        Self { copy, lines: 0 }
    }

    /// Extends the copy to the first `rows` rows.
    #[inline(always)]
    pub fn keep_rows(&mut self, factor: &FactorMut<'_, T>, rows: usize) {
        let lines = self.lines..factor.shape.row::<T>(rows.min(factor.shape.terms())).start;
        self.lines = lines.end;
        copy_lines(factor, &mut self.copy, lines);
    }

    #[cold]
    pub fn restore(&self, factor: &mut FactorMut<'_, T>) {
        factor.pivots.copy_from_slice(self.copy.pivots);
        factor.squares.copy_from_slice(self.copy.squares);
        copy_lines(&self.copy, factor, 0..self.lines);
    }
}

#[inline(always)]
fn copy_lines<T: Scalar>(
    from: &FactorMut<'_, T>,
    to: &mut FactorMut<'_, T>,
    lines: core::ops::Range<usize>,
) {
    to.lines[lines.clone()].copy_from_slice(&from.lines[lines.clone()]);
    if !from.carries.is_empty() {
        to.carries[lines.clone()].copy_from_slice(&from.carries[lines]);
    }
}
