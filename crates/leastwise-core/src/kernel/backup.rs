//! A copy of a factor, for undoing a block that the kernel has to decline.

use core::ops::Range;

use super::workspace::TargetCut;
use crate::Scalar;
use crate::factor::FactorMut;
use crate::storage::Chunk;

/// The rows of R are copied just before they change, when they are about to be in the cache anyway.
pub(super) struct Backup<'a, T: Scalar> {
    copy: FactorMut<'a, T>,
    /// How many have been copied.
    rows: usize,
    /// The vectors at the end of each that have not, since they hold [strips of targets](super::targets).
    strips: usize,
}

impl<'a, T: Scalar> Backup<'a, T> {
    #[inline(always)]
    pub fn new(factor: &FactorMut<'_, T>, memory: &mut &'a mut [Chunk]) -> Self {
        let copy = FactorMut::from_memory(factor.shape, memory);
        copy.pivots.copy_from_slice(factor.pivots);
        copy.squares.0.copy_from_slice(&factor.squares.0);
        Self { copy, rows: 0, strips: TargetCut::new::<T>(factor.shape).strips }
    }

    /// Extends the copy to the first `rows` rows.
    #[inline(always)]
    pub fn keep_rows(&mut self, factor: &FactorMut<'_, T>, rows: usize) {
        let rows = self.rows..rows.min(factor.shape.terms());
        self.rows = rows.end;
        copy_rows(factor, &mut self.copy, rows, self.strips);
    }

    /// Extends the copy of those rows to their strips.
    #[inline(never)]
    pub fn keep_strips(&mut self, factor: &FactorMut<'_, T>) {
        let strips = core::mem::take(&mut self.strips);
        for row in (0..self.rows).map(|i| factor.shape.row::<T>(i)) {
            copy_vectors(factor, &mut self.copy, row.end - strips..row.end);
        }
    }

    #[cold]
    pub fn restore(&self, factor: &mut FactorMut<'_, T>) {
        factor.pivots.copy_from_slice(self.copy.pivots);
        factor.squares.0.copy_from_slice(&self.copy.squares.0);
        copy_rows(&self.copy, factor, 0..self.rows, self.strips);
    }
}

/// Copies some rows of R, less so many vectors at the end of each.
#[inline(always)]
fn copy_rows<T: Scalar>(
    from: &FactorMut<'_, T>,
    to: &mut FactorMut<'_, T>,
    rows: Range<usize>,
    less: usize,
) {
    let row = |i: usize| from.shape.row::<T>(i);
    if less == 0 {
        return copy_vectors(from, to, row(rows.start).start..row(rows.end).start);
    }
    for place in rows.map(row) {
        copy_vectors(from, to, place.start..place.end - less);
    }
}

#[inline(always)]
fn copy_vectors<T: Scalar>(
    from: &FactorMut<'_, T>,
    to: &mut FactorMut<'_, T>,
    vectors: Range<usize>,
) {
    to.vectors[vectors.clone()].copy_from_slice(&from.vectors[vectors.clone()]);
    if !from.corrections.is_empty() {
        to.corrections[vectors.clone()].copy_from_slice(&from.corrections[vectors]);
    }
}
