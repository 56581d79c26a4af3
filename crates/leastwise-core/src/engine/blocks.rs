//! Deciding which rows can go through the block kernel together, and running them.

use bytemuck::{Pod, Zeroable};
use num_traits::Zero;

use super::learn::{Growth, Learner, Outputs};
use super::tally::fade_range;
use super::traced::{Downdate, Traces};
use crate::kernel::{Block, Movement, Path, block};
use crate::matrix::for_each_where;
use crate::storage::{Chunk, chunks_for, take_mut};
use crate::{Batch, Matrix, Real, Scalar, Shape};

/// Fewer rows than this are faster one at a time.
#[inline(always)]
pub(super) fn fewest_rows(shape: Shape) -> usize {
    (4 + shape.terms() / 2).min(14)
}

/// What else there is to a block.
pub(super) struct Extras<'a, T: Scalar> {
    /// The features and targets of the rows that come next.
    pub ahead: [Matrix<'a, T>; 2],
    pub removal: Option<Downdate>,
    pub traces: Traces<'a, T>,
}

pub(super) struct BlockScratch<'a, T: Scalar> {
    ramp: &'a mut [Rise],
    /// The ramp's growths, rounded.
    growths: &'a mut [T::Real],
    /// Each row's own weight.
    weights: &'a mut [T::Real],
    /// Each row's weight times its growth.
    faded: &'a mut [T::Real],
    energies: &'a mut [T::Real],
    gradients: &'a mut [T],
    work: &'a mut [Chunk],
}

/// How much a row outweighs the step before its block, and the sums of that and its square so far.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rise {
    growth: f64,
    sum: f64,
    sum_of_squares: f64,
}

impl<'a, T: Scalar> BlockScratch<'a, T> {
    pub const fn chunks(shape: Shape) -> usize {
        chunks_for::<Rise>(block::capacity::<T>())
            + chunks_for::<T::Real>(3 * block::capacity::<T>())
            + chunks_for::<T::Real>(shape.terms())
            + chunks_for::<T>(shape.terms() * shape.outputs)
            + block::work_chunks::<T>(shape)
    }

    /// `None` if the memory has no room for blocks.
    pub fn new(shape: Shape, mut memory: &'a mut [Chunk]) -> Option<Self> {
        if memory.len() < Self::chunks(shape) {
            return None;
        }
        Some(Self {
            ramp: take_mut(&mut memory, block::capacity::<T>()),
            growths: take_mut(&mut memory, block::capacity::<T>()),
            weights: take_mut(&mut memory, block::capacity::<T>()),
            faded: take_mut(&mut memory, block::capacity::<T>()),
            energies: take_mut(&mut memory, shape.terms()),
            gradients: take_mut(&mut memory, shape.terms() * shape.outputs),
            work: memory,
        })
    }

    /// Works out the ramp for the `rows` rows from `first` on. A steady ramp serves every block.
    pub fn plan(&mut self, fades: Growth<'_>, first: usize, rows: usize) {
        let mut rise = Rise { growth: 1.0, sum: 0.0, sum_of_squares: 0.0 };
        for (row, (entry, rounded)) in
            self.ramp.iter_mut().zip(&mut *self.growths).take(rows).enumerate()
        {
            rise.growth *= fades.at(first + row);
            rise.sum += rise.growth;
            rise.sum_of_squares += rise.growth * rise.growth;
            (*entry, *rounded) = (rise, T::Real::narrow(rise.growth));
        }
    }
}

impl<T: Scalar> Learner<'_, T> {
    /// How many of the `rows` from `first` on can go in the next block.
    pub fn block_length(
        &self,
        (first, rows): (usize, usize),
        fades: Growth<'_>,
        scratch: &mut BlockScratch<'_, T>,
    ) -> usize {
        // A review needs its row's innovations, so a block stops short of it.
        let before_review = usize::try_from(self.reviews.rows_before()).unwrap_or(usize::MAX);
        let most = rows.min(before_review).min(block::capacity::<T>());
        if most < fewest_rows(self.config.shape) || self.tally.pending > fade_range::<T::Real>() {
            return 0;
        }
        if matches!(fades, Growth::Each(_)) {
            scratch.plan(fades, first, most);
        }
        // It also stops before the weights grow too far apart, and before upkeep could fall due.
        let ramp = &scratch.ramp[..most];
        let before = |limit: f64| {
            if ramp[most - 1].growth < limit {
                most
            } else {
                ramp.partition_point(|rise| rise.growth < limit)
            }
        };
        let (due, rows_left) = self.schedule.next();
        before(fade_range::<T::Real>()).min(before(due / self.tally.unit).max(rows_left))
    }

    /// Learns a block of the length just planned, unless its rows must go one at a time.
    pub fn learn_block(
        &mut self,
        batch: &Batch<'_, T>,
        Extras { ahead, removal, traces: Traces { path, conversion_factors } }: Extras<'_, T>,
        mut out: Option<Outputs<'_, T>>,
        scratch: &mut BlockScratch<'_, T>,
    ) -> bool {
        let rows = batch.len();
        let steps = if removal.is_some() { rows / 2 } else { rows };
        let (ramp, growths) = (&scratch.ramp[..steps], &scratch.growths[..steps]);
        let (weights, faded) = (&mut scratch.weights[..rows], &mut scratch.faded[..rows]);
        if self.tally.unit * ramp[steps - 1].growth > 2.0 {
            self.rescale();
        }
        let is_plain = batch.is_plain() && removal.is_none();
        if let Some(Downdate { fade, .. }) = removal {
            batch.fill_weights(weights);
            for ((to, weights), &growth) in
                faded.chunks_exact_mut(2).zip(weights.chunks_exact(2)).zip(growths)
            {
                (to[0], to[1]) =
                    (weights[0] * growth, weights[1] * growth * T::Real::narrow(-fade));
            }
        } else if !is_plain || self.schedule.watching {
            batch.fill_weights(weights);
            faded
                .iter_mut()
                .zip(weights.iter().zip(growths))
                .for_each(|(to, (&weight, &growth))| *to = weight * growth);
        }

        let movement =
            Movement { weights, energies: scratch.energies, gradients: scratch.gradients };
        let mut block = Block {
            x: batch.x,
            y: batch.y,
            weights: if is_plain { growths } else { faded },
            unit: T::Real::narrow(self.tally.unit),
            carried: self.tally.is_long::<T::Real>(),
            predictions: out.as_mut().map(|out| &mut *out.predictions),
            movement: self.schedule.watching.then_some(movement),
            path: path.map(|path| Path {
                coefficients: &mut *path.coefficients,
                memory: &mut *path.memory,
            }),
            leftovers: conversion_factors,
            removal_limit: removal.map(|removal| removal.limit),
            ahead,
        };
        let Some(total_weight) =
            self.config.backend.absorb_block(&mut self.factor, &mut block, scratch.work)
        else {
            return false;
        };

        if let Some(movement) = &block.movement {
            self.guard.observe(movement.energies, movement.gradients);
        }
        if let Some(shares) = block.leftovers {
            for (share, &weight) in shares.iter_mut().zip(block.weights) {
                *share /= weight * block.unit;
            }
        }
        if let Some(out) = &mut out {
            out.determined.fill(true);
            if batch.missing_features {
                for_each_where(
                    weights,
                    |weight| weight.is_zero(),
                    |row| {
                        if batch.lacks_feature(row) {
                            out.withhold(row, self.config.shape.outputs);
                        }
                    },
                );
            }
        }
        self.tally.weights += total_weight.widen();
        if let Some(Downdate { fade, .. }) = removal {
            for (step, rise) in ramp.iter().enumerate() {
                if !weights[2 * step + 1].is_zero() {
                    self.tally.count(-1.0, rise.growth * self.tally.unit * fade, 0.0);
                }
                weights[step] = weights[2 * step];
            }
        }
        self.count_block(ramp, (!is_plain).then_some(&weights[..steps]));
        true
    }

    /// Counts a block's rows, apart from those whose `weights` are 0.
    fn count_block(&mut self, ramp: &[Rise], weights: Option<&[T::Real]>) {
        let (tally, end) = (&mut *self.tally, ramp[ramp.len() - 1]);
        let (mut rows, mut learned) = (ramp.len() as u64, end);
        if let Some(weights) = weights {
            let add = |learned: &mut Rise, row: usize, sign: f64| {
                let growth = ramp[row].growth;
                learned.sum += sign * growth;
                learned.sum_of_squares += sign * growth * growth;
            };
            for_each_where(
                weights,
                |weight| weight.is_zero(),
                |row| {
                    add(&mut learned, row, -1.0);
                    rows -= 1;
                },
            );
            let kept = || (0..weights.len()).filter(|&row| !weights[row].is_zero());
            // Taking the skipped rows out of the sums cancels digits if they were most of them.
            if 2.0 * learned.sum < end.sum || 2.0 * learned.sum_of_squares < end.sum_of_squares {
                (learned.sum, learned.sum_of_squares) = (0.0, 0.0);
                kept().for_each(|row| add(&mut learned, row, 1.0));
            }
            learned.growth =
                kept().next_back().map_or(tally.pending.recip(), |last| ramp[last].growth);
        }
        tally.rows += rows;
        tally.fades += learned.sum * tally.unit;
        tally.squared_fades += learned.sum_of_squares * tally.unit * tally.unit;
        tally.unit *= end.growth;
        tally.pending = end.growth / learned.growth;
        self.schedule.count(rows);
        self.reviews.count(rows);
    }
}
