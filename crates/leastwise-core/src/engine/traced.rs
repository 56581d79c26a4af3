//! Blocks for an owner that has work of its own at every step: taking a row out of
//! a window, or reading statistics.

use super::Engine;
use super::blocks::{BlockScratch, Extras, fewest_rows};
use super::learn::{Growth, Outputs};
use super::scratch::scratch_chunks;
use crate::kernel::block;
use crate::storage::Chunk;
use crate::{Batch, Path, Scalar};

/// How a block takes rows out.
#[derive(Clone, Copy, Debug)]
pub struct Downdate {
    /// What a row has faded to when it leaves.
    pub fade: f64,
    /// As in [`Engine::downdate`].
    pub limit: f64,
}

/// What a block is to tell of each row, besides its predictions.
pub struct Traces<'a, T: Scalar> {
    /// The coefficients after it.
    pub path: Option<Path<'a, T>>,
    /// Its conversion factor γ = 1/(1 + w·h), for its weight w and its leverage h against the rows
    /// before it. It is NaN for a row that is not learned.
    pub conversion_factors: Option<&'a mut [T::Real]>,
}

impl<T: Scalar> Traces<'_, T> {
    pub(super) const NONE: Self = Self { path: None, conversion_factors: None };
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// A bound on the rows of the next block, which costs nothing to work out.
    pub fn most_in_block(&self) -> usize {
        block::capacity::<T>()
            .min(usize::try_from(self.progress.reviews.rows_before()).unwrap_or(usize::MAX))
    }

    /// How many of the next `steps` rows can go in a block: 0 if the next must go alone. `removes`
    /// says whether each will take a row out too.
    pub fn block_room(
        &mut self,
        steps: usize,
        fades: Growth<'_>,
        removes: bool,
        scratch: &mut [Chunk],
    ) -> usize {
        let (config, (scratch, rest)) =
            (self.config, scratch.split_at_mut(scratch_chunks::<T>(self.config.shape, false)));
        let steps =
            steps.min(block::capacity::<T>() >> u8::from(removes)).min(self.most_in_block());
        let is_possible = steps >= fewest_rows(config.shape) && !config.tops_up_ridge();
        let Some(blocks) = &mut BlockScratch::new(config.shape, rest).filter(|_| is_possible)
        else {
            return 0;
        };
        if let Growth::Steady(_) = fades {
            blocks.plan(fades, 0, steps);
        }
        Some(self.learner(scratch).block_length((0, steps), fades, blocks))
            .filter(|&steps| steps >= fewest_rows(config.shape))
            .unwrap_or(0)
    }

    /// Learns at most as many steps as [`Engine::block_room`] has just allowed, with the same
    /// `scratch`. Returns `false`, with the fit as it was, if they must go one at a time after all.
    ///
    /// With `removal`, each step is two rows of `batch` and of `out`: one to learn, and one to take
    /// out.
    ///
    /// # Panics
    /// If there are no steps or too many, or `out` or a trace is not of their size.
    #[must_use]
    pub fn learn_block(
        &mut self,
        batch: &Batch<'_, T>,
        removal: Option<Downdate>,
        out: Outputs<'_, T>,
        traces: Traces<'_, T>,
        scratch: &mut [Chunk],
    ) -> bool {
        let (shape, none) = (self.config.shape, batch.slice(0..0));
        let (scratch, rest) = scratch.split_at_mut(scratch_chunks::<T>(shape, false));
        let extras = Extras { ahead: [none.x, none.y], removal, traces };
        BlockScratch::new(shape, rest).is_some_and(|mut blocks| {
            self.learner(scratch).learn_block(batch, extras, Some(out), &mut blocks)
        })
    }
}
