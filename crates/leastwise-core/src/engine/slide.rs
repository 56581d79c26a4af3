//! Learning and taking out a block of rows together, as a window slides.

use super::Engine;
use crate::kernel::block;
use crate::learning::blocks::{BlockScratch, scratch_chunks};
use crate::storage::Chunk;
use crate::{Batch, Growth, Outputs, Scalar};

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// The most rows that [`Engine::slide`] can take now. It is `None` unless the fit is a plain one, which
    /// has no ridge that fades, determines every term, holds no pivot and has no constant among its features.
    pub fn most_rows_to_slide(&self) -> Option<usize> {
        let is_plain = !self.has_window_with_fading_ridge()
            && !self.progress.reviews.has_low
            && !self.progress.reviews.has_bounds
            && !self.progress.may_have_constant
            && !self.undetermined().any(|is| is);
        let before_check =
            self.progress.rank_checks.rows_before().min(block::capacity::<T>() as u64);
        is_plain.then_some(before_check as usize)
    }

    /// Learns checked rows in order, fading before each, or takes them out. In `fades`, a row to learn has 1, and a
    /// row that has faded to f and is to be taken out has −f. `out` receives each row's predictions from the fit
    /// that it meets. Returns `false`, and leaves the engine spoilt, unless that has been as accurate as
    /// [`Engine::downdate`] would demand.
    ///
    /// # Panics
    /// If there are no rows, or more than [`Engine::most_rows_to_slide`].
    #[must_use]
    pub fn slide(
        &mut self,
        rows: &Batch<'_, T>,
        growth: Growth<'_>,
        fades: &[f64],
        out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> bool {
        assert!(
            (1..=self.most_rows_to_slide().unwrap_or(0)).contains(&rows.len())
                && fades.len() == rows.len()
        );
        let shape = self.config.shape;
        let (scratch, rest) = scratch.split_at_mut(scratch_chunks::<T>(shape, false));
        let learner = &mut self.learner(scratch);
        BlockScratch::new(shape, rest).is_some_and(|mut blocks| {
            blocks.plan(growth, 0..rows.len());
            blocks.slide(learner, rows, fades, out)
        })
    }
}
