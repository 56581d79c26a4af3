//! Deciding which rows can go through the block kernel together, and running them.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::learner::Learner;
use super::pace::Pace;
use super::predictions::Outputs;
use super::rank::RankChecks;
use super::solver::Solver;
use super::sums::{ScaledSums, fade_range};
use crate::kernel::{Block, CoefficientPath, Movement, Row, SURGE, block};
use crate::matrix::for_each_where;
use crate::storage::{Chunk, Vectors, chunks_for, take_mut};
use crate::{Batch, Growth, Real, Scalar, Shape};

/// The working memory, in chunks, for an engine of this shape. Without room for `blocks` it takes
/// rows one at a time, and needs only O(k).
#[inline]
pub const fn scratch_chunks<T: Scalar>(shape: Shape, blocks: bool) -> usize {
    let rows = Row::<T>::chunks(shape) + Solver::<T>::chunks(shape);
    if blocks { rows + BlockScratch::<T>::chunks(shape) } else { rows }
}

/// Fewer rows than this are faster one at a time.
#[inline(always)]
pub(crate) fn fewest_rows(shape: Shape) -> usize {
    (4 + shape.terms() / 2).min(14)
}

impl<T: Scalar> Learner<'_, T> {
    /// Whether the fit has had its first row, and a block of the next `rows` may determine its other columns.
    /// It must have double precision, no ridge and no drift, and no holds that need to see each row.
    pub fn can_start_in_block(&self, rows: usize) -> bool {
        self.updater.sums.rows == 1
            && T::Real::LONG_MEMORY.is_infinite()
            && rows.min(block::capacity::<T>()) > self.updater.factor.shape.terms()
            && !self.holds.heeds_surges
            && self.paces.list.is_empty()
            && self.ridge.is_zero()
    }

    /// Writes the coefficients as they stand to the first place of a path.
    #[inline(never)]
    pub fn write_coefficients(&mut self, mut path: CoefficientPath<'_>) {
        let (backend, factor) = (self.updater.backend, self.updater.factor.view());
        let (terms, outputs) = (factor.shape.terms(), factor.shape.outputs);
        let solver = &mut Solver::new(factor.shape, self.updater.scratch.rest);
        for output in 0..outputs {
            solver.solve(backend, &factor, terms + output);
            for term in 0..terms {
                let value: T = solver.solution.at(term);
                let parts = [value.re(), value.im()].into_iter().take(1 + usize::from(T::COMPLEX));
                for (part, value) in parts.enumerate() {
                    path.figure::<T>(term * outputs + output, part)[0] =
                        if factor.is_undetermined(term) { f64::NAN } else { value.widen() };
                }
            }
        }
    }
}

/// What is wanted of each row of a block.
pub(crate) struct Wanted<'a, T> {
    pub out: Option<Outputs<'a, T>>,
    /// It is empty unless they are wanted.
    pub leverages: &'a mut [f64],
    pub path: Option<CoefficientPath<'a>>,
}

pub(crate) struct BlockScratch<'a, T: Scalar> {
    /// A rise for each row of the block.
    pub(super) ramp: &'a mut [Rise],
    /// The ramp's growths, rounded.
    growths: &'a mut [T::Real],
    /// Each row's own weight.
    pub(super) weights: &'a mut [T::Real],
    /// Each row's weight times its growth.
    pub(super) faded: &'a mut [T::Real],
    /// If the intercept drifts, how much more each row outweighs the step before the block for that.
    level_growths: &'a mut [T::Real],
    pub(super) leverages: &'a mut [T::Real],
    /// For each term, the guard's sum of squares, or what a sliding window's pivot has lost.
    pub(super) energies: &'a mut [T::Real],
    gradients: &'a mut [T],
    pub(super) workspace: &'a mut [Chunk],
}

/// How much a row outweighs the step before its block, and the sums of that and its square so far.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rise {
    pub growth: f64,
    sum: f64,
    sum_of_squares: f64,
}

impl<'a, T: Scalar> BlockScratch<'a, T> {
    pub const fn chunks(shape: Shape) -> usize {
        chunks_for::<Rise>(block::capacity::<T>())
            + chunks_for::<T::Real>(5 * block::capacity::<T>())
            + chunks_for::<T::Real>(shape.terms())
            + chunks_for::<T>(shape.terms() * shape.outputs)
            + block::workspace_chunks::<T>(shape)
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
            level_growths: take_mut(&mut memory, block::capacity::<T>()),
            leverages: take_mut(&mut memory, block::capacity::<T>()),
            energies: take_mut(&mut memory, shape.terms()),
            gradients: take_mut(&mut memory, shape.terms() * shape.outputs),
            workspace: memory,
        })
    }

    /// Works out the ramp for as many of the `rows` as fit. A steady ramp serves every block.
    pub fn plan(&mut self, growth: Growth<'_>, rows: Range<usize>) {
        let mut rise = Rise { growth: 1.0, sum: 0.0, sum_of_squares: 0.0 };
        for (row, (entry, rounded)) in rows.zip(self.ramp.iter_mut().zip(&mut *self.growths)) {
            rise.growth *= growth.at(row);
            rise.sum += rise.growth;
            rise.sum_of_squares += rise.growth * rise.growth;
            (*entry, *rounded) = (rise, T::Real::narrow(rise.growth));
        }
    }

    /// How many of the `rows` can go in the next block, which may be one that `starts` a fit.
    pub fn next_length(
        &mut self,
        learner: &Learner<'_, T>,
        rows: Range<usize>,
        growth: Growth<'_>,
        starts: bool,
    ) -> usize {
        let Learner { updater, guard, holds, .. } = learner;
        // A rank check needs its row's innovations, so a block stops short of it, unless it is its own check.
        let before_check = if starts { u64::MAX } else { updater.rank_checks.rows_before() };
        let before_check = usize::try_from(before_check).unwrap_or(usize::MAX);
        let most = rows.len().min(before_check).min(block::capacity::<T>());
        let is_after_gap = updater.sums.pending > fade_range::<T::Real>();
        let goes_alone = guard.schedule.in_burst || holds.reviews.has_low;
        if most < fewest_rows(updater.factor.shape) || is_after_gap || goes_alone {
            return 0;
        }
        if matches!(growth, Growth::Each(_)) {
            self.plan(growth, rows.start..rows.start + most);
        }
        // It also stops before the next check or review, so its weights never grow far apart.
        let ramp = &self.ramp[..most];
        let before = |limit: f64| {
            if ramp[most - 1].growth < limit {
                most
            } else {
                ramp.partition_point(|rise| rise.growth < limit)
            }
        };
        let (due, rows_left) = guard.schedule.next();
        let review = holds.reviews.next::<T::Real>() / updater.sums.unit;
        before(review).min(before(due / updater.sums.unit).max(rows_left))
    }

    /// Works out the growths of a drifting intercept for as many of these rows as can go in a block,
    /// and returns how many that is.
    pub fn plan_level(&mut self, level: &mut Pace, rows: &Batch<'_, T>) -> usize {
        let (mut growth, mut length) = (level.pending, 0);
        for (row, to) in self.level_growths[..rows.len()].iter_mut().enumerate() {
            growth *= level.extra_growth(rows.elapsed(row));
            if growth > T::Real::LARGEST {
                break;
            }
            (*to, length) = (T::Real::narrow(growth), row + 1);
        }
        // It ends with a row that is learned, so that the pivot cannot fade away unseen.
        (1..=length).rfind(|&length| rows.is_learned(length - 1)).unwrap_or(0)
    }

    /// Learns a block of the length just planned, unless its rows must go one at a time. The rows
    /// `ahead` are fetched meanwhile.
    pub fn learn(
        &mut self,
        learner: &mut Learner<'_, T>,
        batch: &Batch<'_, T>,
        ahead: &Batch<'_, T>,
        Wanted { mut out, leverages, mut path }: Wanted<'_, T>,
        starts: bool,
    ) -> bool {
        let rows = batch.len();
        self.keep_in_range(learner, rows);
        let Learner { updater, guard, holds, constant, paces, .. } = learner;
        let is_plain = batch.is_plain();
        let is_measured = guard.schedule.watching || holds.reviews.watching;
        if !is_plain || is_measured {
            self.weigh(batch);
        }

        let weights = &self.weights[..rows];
        let movement =
            Movement { weights: self.weights, energies: self.energies, gradients: self.gradients };
        let mut block = Block {
            x: batch.x,
            y: batch.y,
            weights: if is_plain { self.growths } else { self.faded },
            unit: T::Real::narrow(updater.sums.unit),
            level_growths: paces.has_level.then_some(&self.level_growths[..]),
            compensated: updater.sums.needs_compensation::<T::Real>(),
            // A row that surges must go alone, for the guard and the holds to see.
            steepest: T::Real::narrow(if holds.heeds_surges { SURGE } else { f64::INFINITY }),
            starts,
            predictions: out.as_mut().map(|out| &mut *out.predictions),
            leverages: (!leverages.is_empty()).then_some(&mut self.leverages[..rows]),
            path: path.as_mut().map(|path| path.after(0)),
            movement: is_measured.then_some(movement),
            losses: None,
            ahead: [ahead.x, ahead.y],
        };
        let absorbed =
            updater.backend.absorb_block(&mut updater.factor, &mut block, self.workspace);
        let Some(total_weight) = absorbed else { return false };

        if *constant.is_possible {
            constant.observe(batch, &block.weights[..rows], updater.sums.unit);
        }
        if let Some(Movement { energies, gradients, .. }) = &block.movement {
            if guard.schedule.watching {
                guard.observe(energies, gradients);
            }
            holds.observe(batch, updater.order, weights, |i| energies[i].widen());
        }
        if let Some(out) = &mut out {
            out.determined.fill(true);
            if batch.missing_features {
                for_each_where(weights, is_zero, |row| {
                    if batch.lacks_feature(row) {
                        out.set_undetermined(row, batch.y.columns);
                    }
                });
            }
        }
        let (sums, ramp) = (&mut *updater.sums, &self.ramp[..rows]);
        // A row is predicted before the step that it opens has faded the fit.
        let growths = [1.0].into_iter().chain(ramp.iter().map(|rise| rise.growth));
        for ((leverage, stored), growth) in leverages.iter_mut().zip(&*self.leverages).zip(growths)
        {
            *leverage = stored.widen() * sums.unit * growth;
        }
        sums.weights += total_weight.widen();
        let learned = count_block(sums, ramp, (!is_plain).then_some(weights));
        guard.schedule.count(learned);
        paces.list.iter_mut().for_each(|level| level.pending = 1.0);
        if starts {
            let spare_rows = sums.rows.saturating_sub(updater.factor.shape.terms() as u64);
            *updater.rank_checks = RankChecks::passed(spare_rows);
        } else {
            updater.rank_checks.count(learned);
        }
        learner.widen_ranges(batch);
        true
    }

    /// Rescales the fit, if so many rows of the ramp would take its unit out of range.
    #[inline(always)]
    pub(super) fn keep_in_range(&self, learner: &mut Learner<'_, T>, rows: usize) {
        if learner.updater.sums.unit * self.ramp[rows - 1].growth > 2.0 {
            learner.rescale();
        }
    }

    /// Fills `weights` and `faded`.
    fn weigh(&mut self, batch: &Batch<'_, T>) {
        let weights = &mut self.weights[..batch.len()];
        batch.fill_weights(weights);
        for ((faded, &weight), &growth) in self.faded.iter_mut().zip(&*weights).zip(&*self.growths)
        {
            *faded = weight * growth;
        }
    }
}

fn is_zero<R: Real>(weight: R) -> bool {
    weight.is_zero()
}

/// Adds a block's rows to the sums, apart from those whose `weights` are 0. Returns how many.
fn count_block<R: Real>(sums: &mut ScaledSums, ramp: &[Rise], weights: Option<&[R]>) -> u64 {
    let end = ramp[ramp.len() - 1];
    let (mut rows, mut learned) = (ramp.len() as u64, end);
    if let Some(weights) = weights {
        let add = |learned: &mut Rise, row: usize, sign: f64| {
            let growth = ramp[row].growth;
            learned.sum += sign * growth;
            learned.sum_of_squares += sign * growth * growth;
        };
        for_each_where(weights, is_zero, |row| {
            add(&mut learned, row, -1.0);
            rows -= 1;
        });
        let kept = || (0..weights.len()).filter(|&row| !weights[row].is_zero());
        // Taking the skipped rows out of the sums cancels digits if they were most of them.
        if 2.0 * learned.sum < end.sum || 2.0 * learned.sum_of_squares < end.sum_of_squares {
            (learned.sum, learned.sum_of_squares) = (0.0, 0.0);
            kept().for_each(|row| add(&mut learned, row, 1.0));
        }
        learned.growth = kept().next_back().map_or(sums.pending.recip(), |last| ramp[last].growth);
    }
    sums.rows += rows;
    sums.fades += learned.sum * sums.unit;
    sums.squared_fades += learned.sum_of_squares * sums.unit * sums.unit;
    sums.unit *= end.growth;
    sums.pending = end.growth / learned.growth;
    rows
}
