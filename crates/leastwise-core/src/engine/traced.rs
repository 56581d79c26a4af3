//! Blocks for an owner that has work of its own at every step: taking a row out of
//! a window, or reading statistics.

use super::Engine;
use crate::kernel::block;
use crate::learning::blocks::{BlockOptions, BlockScratch, fewest_rows, scratch_chunks};
use crate::storage::Chunk;
use crate::{Batch, Downdate, Growth, Outputs, Scalar, Traces};

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// A bound on the rows of the next block, which costs nothing to work out.
    pub fn most_in_block(&self) -> usize {
        block::capacity::<T>()
            .min(usize::try_from(self.progress.rank_checks.rows_before()).unwrap_or(usize::MAX))
    }

    /// How many of the next `steps` rows can go in a block: 0 if the next must go alone. `removes`
    /// says whether each will take a row out too.
    pub fn block_room(
        &mut self,
        steps: usize,
        growth: Growth<'_>,
        removes: bool,
        scratch: &mut [Chunk],
    ) -> usize {
        let shape = self.config.shape;
        let steps =
            steps.min(block::capacity::<T>() >> u8::from(removes)).min(self.most_in_block());
        if steps < fewest_rows(shape) || self.config.tops_up_ridge() {
            return 0;
        }
        let (scratch, rest) = scratch.split_at_mut(scratch_chunks::<T>(shape, false));
        let Some(mut blocks) = BlockScratch::new(shape, rest) else { return 0 };
        if let Growth::Steady(_) = growth {
            blocks.plan(growth, 0..steps);
        }
        let steps = blocks.next_length(&self.learner(scratch), 0..steps, growth);
        if steps < fewest_rows(shape) { 0 } else { steps }
    }

    /// Learns at most as many steps as [`Engine::block_room`] has just allowed, with the same
    /// `scratch`. Returns `false`, with the fit as it was, if they must go one at a time after all.
    ///
    /// With `downdate`, each step is two rows of `batch` and of `out`: one to learn, and one to
    /// take out.
    ///
    /// # Panics
    /// If there are no steps or too many, or `out` or a trace is not of their size.
    #[must_use]
    pub fn learn_block(
        &mut self,
        batch: &Batch<'_, T>,
        downdate: Option<Downdate>,
        out: Outputs<'_, T>,
        traces: Traces<'_, T>,
        scratch: &mut [Chunk],
    ) -> bool {
        let shape = self.config.shape;
        let (scratch, rest) = scratch.split_at_mut(scratch_chunks::<T>(shape, false));
        let options = BlockOptions { ahead: batch.slice(0..0), downdate, out: Some(out), traces };
        let blocks = BlockScratch::new(shape, rest);
        blocks.is_some_and(|mut blocks| blocks.learn(&mut self.learner(scratch), batch, options))
    }
}
