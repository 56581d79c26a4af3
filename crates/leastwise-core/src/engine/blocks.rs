//! Deciding which rows can go through the block kernel together, and running them.

use num_traits::{One, Zero};

use super::learn::{Fades, Learner, Outputs};
use super::scratch::scratch_chunks;
use super::tally::fade_range;
use crate::factor::FactorMut;
use crate::kernel::{Block, Movement, Row, block};
use crate::storage::{Chunk, chunks_for, take_mut};
use crate::{Batch, Real, Scalar, Shape};

/// Fewer rows than this are faster one at a time.
const FEWEST_ROWS: usize = 5;
/// The number of independent chains in this file's scalar loops, which lets them be vectorised.
const CHAINS: usize = 8;

pub(super) struct BlockScratch<'a, T: Scalar> {
    /// How much each row outweighs the step before the block.
    growths: &'a mut [f64],
    /// Each row's own weight.
    weights: &'a mut [T::Real],
    /// Each row's stored weight.
    stored: &'a mut [T::Real],
    energies: &'a mut [T::Real],
    gradients: &'a mut [T],
    /// The factor as it was, in case the kernel declines the block.
    backup: FactorMut<'a, T>,
    work: &'a mut [Chunk],
}

impl<'a, T: Scalar> BlockScratch<'a, T> {
    pub const fn chunks(shape: Shape) -> usize {
        chunks_for::<f64>(block::capacity::<T>())
            + chunks_for::<T::Real>(2 * block::capacity::<T>())
            + chunks_for::<T::Real>(shape.terms())
            + chunks_for::<T>(shape.terms() * shape.outputs)
            + shape.factor_chunks::<T>()
            + block::work_chunks::<T>(shape)
    }

    fn new(shape: Shape, mut memory: &'a mut [Chunk]) -> Self {
        Self {
            growths: take_mut(&mut memory, block::capacity::<T>()),
            weights: take_mut(&mut memory, block::capacity::<T>()),
            stored: take_mut(&mut memory, block::capacity::<T>()),
            energies: take_mut(&mut memory, shape.terms()),
            gradients: take_mut(&mut memory, shape.terms() * shape.outputs),
            backup: FactorMut::take(shape, &mut memory),
            work: memory,
        }
    }
}

impl<T: Scalar> Learner<'_, T> {
    /// Tries to learn a block of rows from `first` on. Returns how many rows it learned, and how
    /// many must now go one at a time.
    #[inline(always)]
    pub fn try_block(
        &mut self,
        batch: &Batch<'_, T>,
        first: usize,
        fades: Fades<'_>,
        out: &mut Option<Outputs<'_, T>>,
    ) -> (usize, usize) {
        // A review needs its row's innovations, so a block stops short of it.
        let before_review = usize::try_from(self.reviews.rows_before()).unwrap_or(usize::MAX);
        let most = (batch.len() - first).min(before_review).min(block::capacity::<T>());
        let room =
            scratch_chunks::<T>(self.config.shape, true) - Row::<T>::chunks(self.config.shape);
        if most < FEWEST_ROWS
            || self.scratch.rest.len() < room
            || self.tally.pending > fade_range::<T::Real>()
        {
            return (0, 1);
        }
        let memory = core::mem::take(&mut self.scratch.rest);
        let scratch = &mut BlockScratch::new(self.config.shape, memory);
        let rows = self.plan(fades, first, &mut scratch.growths[..most]);
        let (batch, outputs) = (batch.slice(first..first + rows), self.config.shape.outputs);
        let out = out.as_mut().map(|out| out.slice(first..first + rows, outputs));
        let learned = rows >= FEWEST_ROWS && self.learn_block(&batch, out, scratch);
        self.scratch.rest = memory;
        if learned { (rows, 0) } else { (0, rows.max(1)) }
    }

    /// Fills in `growths`, and returns how many rows come before the weights grow too far apart or
    /// the next upkeep could fall due.
    fn plan(&self, fades: Fades<'_>, first: usize, growths: &mut [f64]) -> usize {
        let chained = if matches!(fades, Fades::Steady(_)) {
            CHAINS.min(growths.len())
        } else {
            growths.len()
        };
        let (mut product, mut repeat) = (1.0, 1.0);
        for (row, growth) in growths[..chained].iter_mut().enumerate() {
            product *= fades.at(first + row);
            *growth = product;
        }
        let (head, tail) = growths.split_at_mut(chained);
        for group in tail.chunks_mut(CHAINS) {
            repeat *= product;
            group.iter_mut().zip(&*head).for_each(|(growth, start)| *growth = start * repeat);
        }
        let before = |limit: f64| match growths.last() {
            Some(&last) if last < limit => growths.len(),
            _ => growths.partition_point(|&growth| growth < limit),
        };
        let (due, rows_left) = self.schedule.next();
        before(fade_range::<T::Real>()).min(before(due / self.tally.unit).max(rows_left))
    }

    fn learn_block(
        &mut self,
        batch: &Batch<'_, T>,
        mut out: Option<Outputs<'_, T>>,
        scratch: &mut BlockScratch<'_, T>,
    ) -> bool {
        let rows = batch.len();
        let (growths, weights, stored) =
            (&scratch.growths[..rows], &mut scratch.weights[..rows], &mut scratch.stored[..rows]);
        let growth = growths[rows - 1];
        if self.tally.unit * growth > 2.0 {
            self.rescale();
        }
        if batch.is_plain() {
            weights.fill(T::Real::one());
        } else {
            weights.iter_mut().enumerate().for_each(|(row, weight)| *weight = batch.weight(row));
        }
        let unit = self.tally.unit;
        for ((stored, weight), growth) in stored.iter_mut().zip(&*weights).zip(growths) {
            *stored = T::Real::narrow(weight.widen() * (growth * unit));
        }

        let movement =
            Movement { weights, energies: scratch.energies, gradients: scratch.gradients };
        let mut block = Block {
            x: batch.x,
            y: batch.y,
            weights: stored,
            carried: self.tally.is_long::<T::Real>(),
            predictions: out.as_mut().map(|out| &mut *out.predictions),
            movement: self.schedule.watching.then_some(movement),
        };
        scratch.backup.copy_from(self.factor.view());
        if !self.config.backend.absorb_block(&mut self.factor, &mut block, scratch.work) {
            self.factor.copy_from(scratch.backup.view());
            return false;
        }

        if let Some(movement) = &block.movement {
            self.guard.observe(movement.energies, movement.gradients);
        }
        if let Some(out) = &mut out {
            out.determined.fill(true);
            if batch.missing_features {
                for row in
                    (0..rows).filter(|&row| weights[row].is_zero() && batch.lacks_feature(row))
                {
                    out.withhold(row, self.config.shape.outputs);
                }
            }
        }
        self.count_block(growths, weights);
        true
    }

    fn count_block(&mut self, growths: &[f64], weights: &[T::Real]) {
        let mut sums = [[0.0; CHAINS]; 4];
        let mut add = |chain: usize, growth: f64, weight: T::Real| {
            let counts = if weight.is_zero() { 0.0 } else { 1.0 };
            sums[0][chain] += counts;
            sums[1][chain] += counts * growth;
            sums[2][chain] += counts * growth * growth;
            sums[3][chain] += weight.widen() * growth;
        };
        let (whole, rest) = (growths.as_chunks::<CHAINS>(), weights.as_chunks::<CHAINS>());
        for (growths, weights) in whole.0.iter().zip(rest.0) {
            (0..CHAINS).for_each(|chain| add(chain, growths[chain], weights[chain]));
        }
        whole.1.iter().zip(rest.1).for_each(|(&growth, &weight)| add(0, growth, weight));
        let [learned, fades, squared_fades, total] = sums.map(|chains| chains.iter().sum::<f64>());

        let (tally, growth) = (&mut *self.tally, growths[growths.len() - 1]);
        tally.rows += learned as u64;
        tally.fades += fades * tally.unit;
        tally.squared_fades += squared_fades * tally.unit * tally.unit;
        tally.weights += total * tally.unit;
        tally.unit *= growth;
        tally.pending = match weights.iter().rposition(|weight| !weight.is_zero()) {
            Some(last) => growth / growths[last],
            None => growth * tally.pending,
        };
        self.schedule.count(learned as u64);
        self.reviews.count(learned as u64);
    }
}
