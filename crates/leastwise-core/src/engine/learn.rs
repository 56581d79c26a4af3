//! Learning rows, and the bookkeeping around each one.

use num_traits::{Float, Zero};

use super::blocks::{BlockScratch, Extras, fewest_rows};
use super::guard::{Guard, Schedule};
use super::rank::Reviews;
use super::scratch::{Scratch, scratch_chunks};
use super::tally::{Tally, fade_range, power_of_two_below};
use super::traced::Traces;
use super::{Engine, Penalty};
use crate::factor::FactorMut;
use crate::kernel::{Row, block};
use crate::storage::{Chunk, Lines};
use crate::{Batch, Config, Error, Matrix, Real, Scalar};

/// How much to fade the past before each row, as the factor λ^−Δt by which new rows outweigh it.
#[derive(Clone, Copy, Debug)]
pub enum Growth<'a> {
    /// The same before every row. 1 keeps the rows in the current step.
    Steady(f64),
    /// One for each row.
    Each(&'a [f64]),
}

impl Growth<'_> {
    #[inline(always)]
    pub(super) fn at(&self, row: usize) -> f64 {
        match self {
            Self::Steady(growth) => *growth,
            Self::Each(growths) => growths[row],
        }
    }
}

/// Where predictions go.
#[derive(Debug)]
pub struct Outputs<'a, T> {
    /// For each row, a finite prediction for each output.
    pub predictions: &'a mut [T],
    /// For each row, whether the fit determines its predictions.
    pub determined: &'a mut [bool],
}

impl<T: Scalar> Outputs<'_, T> {
    /// The part for some of the rows.
    #[inline(always)]
    pub fn slice(&mut self, rows: core::ops::Range<usize>, outputs: usize) -> Outputs<'_, T> {
        let predictions = &mut self.predictions[rows.start * outputs..rows.end * outputs];
        Outputs { predictions, determined: &mut self.determined[rows] }
    }

    /// Sets the predictions of the rows that are not determined to NaN.
    #[inline]
    pub fn null_undetermined(&mut self) {
        if self.determined.iter().fold(true, |all, determined| all & determined) {
            return;
        }
        if self.predictions.len() == self.determined.len() {
            for (value, &determined) in self.predictions.iter_mut().zip(&*self.determined) {
                *value = if determined { *value } else { T::from_f64(f64::NAN) };
            }
        } else {
            let rows =
                self.predictions.chunks_exact_mut(self.predictions.len() / self.determined.len());
            rows.zip(&*self.determined)
                .filter(|row| !row.1)
                .for_each(|(row, _)| row.fill(T::from_f64(f64::NAN)));
        }
    }

    /// Records that row `index` has no prediction.
    pub(super) fn withhold(&mut self, index: usize, outputs: usize) {
        self.predictions[index * outputs..][..outputs].fill(T::zero());
        self.determined[index] = false;
    }

    /// Records the predictions that the row kernel made for row `index` of `batch`.
    #[inline(always)]
    pub(super) fn record(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        row: &Row<'_, T>,
        determined: bool,
    ) {
        let (terms, outputs) = (row.innovations.len(), row.outputs);
        let mut usable = !batch.lacks_feature(index);
        for (output, value) in self.predictions[index * outputs..][..outputs].iter_mut().enumerate()
        {
            *value = row.predictions.at(terms + output);
            usable &= value.is_number();
        }
        self.determined[index] = determined;
        if !usable {
            self.withhold(index, outputs);
        }
    }
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Learns the rows in order, fading before each. `out` receives each row's predictions from the
    /// fit of all the rows before it.
    ///
    /// # Panics
    /// If `fades` or `out` is too short for the batch, or the batch was checked for another shape.
    pub fn learn(
        &mut self,
        batch: &Batch<'_, T>,
        fades: Growth<'_>,
        out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) {
        let checked = self.learn_rows(batch, fades, out, scratch);
        debug_assert!(checked.is_ok());
    }

    /// As [`Engine::learn`], but checks each block as it comes to it, so that a long input is
    /// fetched from memory once and not twice.
    ///
    /// # Errors
    /// As [`Batch::new`]. The rows before the bad one's block have then been learned.
    pub fn check_and_learn(
        &mut self,
        x: Matrix<'_, T>,
        y: Matrix<'_, T>,
        weights: Option<&[T::Real]>,
        fades: Growth<'_>,
        out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        self.learn_rows(&Batch::unchecked(&self.config, x, y, weights)?, fades, out, scratch)
    }

    #[inline]
    fn learn_rows(
        &mut self,
        batch: &Batch<'_, T>,
        fades: Growth<'_>,
        mut out: Option<Outputs<'_, T>>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let (scratch, rest) = scratch.split_at_mut(scratch_chunks::<T>(self.config.shape, false));
        let mut learner = self.learner(scratch);
        // Each prediction needs the whole of a lasting ridge, so each step must top it up.
        let config = learner.config;
        let stepwise = out.is_some() && config.tops_up_ridge();
        let mut blocks = if stepwise || batch.len() < fewest_rows(config.shape) {
            None
        } else {
            BlockScratch::new(config.shape, rest)
        };
        if let (Some(blocks), Growth::Steady(_)) = (&mut blocks, fades) {
            blocks.plan(fades, 0, batch.len());
        }
        let mut first = 0;
        while first < batch.len() {
            let left = batch.len() - first;
            let length = blocks
                .as_mut()
                .map_or(left, |blocks| learner.block_length((first, left), fades, blocks).max(1));
            let end = first + length;
            let rows = batch
                .slice(first..end)
                .check(config.backend)
                .map_err(|error| error.after_rows(first))?;
            let mut out = out.as_mut().map(|out| out.slice(first..end, config.shape.outputs));
            let learned = blocks
                .as_mut()
                .filter(|_| length >= fewest_rows(config.shape))
                .is_some_and(|blocks| {
                    let ahead = batch.slice(end..batch.len().min(end + block::capacity::<T>()));
                    let out = out.as_mut().map(|out| out.slice(0..length, config.shape.outputs));
                    learner.learn_block(
                        &rows,
                        Extras { ahead: [ahead.x, ahead.y], removal: None, traces: Traces::NONE },
                        out,
                        blocks,
                    )
                });
            for index in if learned { 0..0 } else { 0..length } {
                learner.learn_row(&rows, index, fades.at(first + index), &mut out);
                if stepwise {
                    learner.top_up_ridge();
                }
            }
            first = end;
        }
        learner.top_up_ridge();
        Ok(())
    }

    /// Learns row `index` after fading by `growth`, and sets `residuals` to its recursive
    /// residuals: its errors against all the rows before it, scaled to the noise's variance.
    /// Returns whether it has any; it does not if it is not learned or determines a new column.
    pub fn learn_one(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        mut out: Option<Outputs<'_, T>>,
        residuals: &mut [T],
        scratch: &mut [Chunk],
    ) -> bool {
        let mut learner = self.learner(scratch);
        let learned = learner.absorb_row(batch, index, growth, &mut out);
        let (row, terms) = (&learner.scratch.row, learner.config.shape.terms());
        let scale = T::Real::narrow(Float::sqrt(row.weight().widen() / learner.tally.unit));
        for (output, residual) in residuals.iter_mut().enumerate() {
            *residual = row.values.at(terms + output).times(scale);
        }
        if learned {
            learner.review_if_due(batch, index);
        }
        learner.top_up_ridge();
        !scale.is_zero()
    }

    /// Opens a step: from now on, rows outweigh those so far by a further `growth`.
    pub fn fade(&mut self, growth: f64, scratch: &mut [Chunk]) {
        let mut learner = self.learner(scratch);
        learner.fade(growth);
        learner.top_up_ridge();
    }
}

/// An engine opened up for one call.
pub(super) struct Learner<'a, T: Scalar> {
    pub config: &'a Config,
    pub always_predicts: bool,
    pub tally: &'a mut Tally,
    pub schedule: &'a mut Schedule,
    pub reviews: &'a mut Reviews,
    pub factor: FactorMut<'a, T>,
    pub penalty: Penalty<'a, T>,
    pub guard: Guard<'a>,
    pub scratch: Scratch<'a, T>,
}

impl<T: Scalar> Learner<'_, T> {
    #[inline(always)]
    pub fn fade(&mut self, growth: f64) {
        if !core::mem::replace(&mut self.tally.started, true) {
            return;
        }
        // Past this point old rows matter only where new ones say nothing, and fading them further
        // would change no result but would underflow.
        let most = fade_range::<T::Real>() * fade_range::<T::Real>();
        let growth =
            if growth * self.tally.pending > most { most / self.tally.pending } else { growth };
        self.tally.pending *= growth;
        self.tally.unit *= growth;
        if self.tally.unit > 2.0 {
            self.rescale();
        }
    }

    /// Brings `unit` to the bottom of its range.
    pub fn rescale(&mut self) {
        let factor = (power_of_two_below(self.tally.unit) * fade_range::<T::Real>()).recip();
        self.factor.scale(factor);
        self.tally.scale(factor);
        self.tally.unit *= factor;
        self.schedule.scale(factor);
    }

    #[inline(always)]
    fn learn_row(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        out: &mut Option<Outputs<'_, T>>,
    ) {
        if self.absorb_row(batch, index, growth, out) {
            self.review_if_due(batch, index);
        }
    }

    /// Takes a row through the row kernel. Returns whether it was learned.
    #[inline(always)]
    fn absorb_row(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        out: &mut Option<Outputs<'_, T>>,
    ) -> bool {
        self.fade(growth);
        let (shape, weight) = (self.config.shape, batch.weight(index).widen());
        let learned = weight > 0.0;
        if learned {
            if self.schedule.is_due(self.tally.unit) {
                self.upkeep();
            }
            self.schedule.count(1);
            self.tally.count(1.0, self.tally.unit, weight);
            self.tally.pending = 1.0;
        }
        let stored = T::Real::narrow(weight * self.tally.unit);
        self.config.backend.load_row(shape, (&batch.x, &batch.y), index, self.scratch.row.values);
        if learned {
            self.add_totals(batch, index, stored);
        }
        let in_span = self.absorb(0, stored);
        if let Some(out) = out {
            out.record(batch, index, &self.scratch.row, in_span || self.always_predicts);
        }
        if learned && self.schedule.watching {
            self.guard.observe_row(weight, &self.scratch.row);
        }
        learned
    }

    /// Adds to the targets' total sums of squares what a row is about to add. The intercept's row
    /// of R holds their means.
    #[inline(always)]
    pub fn add_totals(&mut self, batch: &Batch<'_, T>, index: usize, mut weight: T::Real) {
        let shape = self.config.shape;
        if shape.intercept {
            let count = self.factor.pivots[0].value;
            weight = if count.is_zero() { count } else { weight * (count / (count + weight)) };
        }
        for (output, target) in batch.y.row(index).enumerate() {
            let mean = if shape.intercept {
                self.factor.lines.at(shape.terms() + output)
            } else {
                T::zero()
            };
            self.factor.squares[output].total += (target - mean).energy(weight).widen();
        }
    }

    /// Absorbs the row in the scratch space, from pivot `first` on. Returns whether it lay in the
    /// span of the rows before it.
    #[inline(always)]
    pub fn absorb(&mut self, first: usize, weight: T::Real) -> bool {
        let (terms, mut in_span) = (self.config.shape.terms(), true);
        self.scratch.row.start(first, weight);
        self.scratch.row.carried = self.tally.is_long::<T::Real>();
        self.config.backend.absorb_row(&mut self.factor, &mut self.scratch.row);
        while self.scratch.row.next < terms {
            in_span &= self.meet_undetermined();
            self.config.backend.absorb_row(&mut self.factor, &mut self.scratch.row);
        }
        let (row, left) = (&self.scratch.row, self.scratch.row.weight());
        if !left.is_zero() {
            for (output, squares) in self.factor.squares.iter_mut().enumerate() {
                squares.residual += row.values.at(terms + output).energy(left).widen();
            }
        }
        in_span
    }

    /// Absorbs a row that stands for many, such as a row of a factor. It is first scaled to the
    /// size of a row of data, which is what the rank rule expects.
    pub fn absorb_summary(&mut self, first: usize, weight: f64) -> bool {
        let typical = if self.tally.weights > 0.0 { self.tally.weights } else { self.tally.unit };
        let scale = power_of_two_below(Float::sqrt(weight.abs()) / Float::sqrt(typical));
        for part in self.scratch.row.values.iter_mut().flat_map(|line| line.parts_mut()) {
            *part = T::Real::narrow(part.widen() * scale);
        }
        self.absorb(first, T::Real::narrow(weight / scale / scale))
    }

    /// Adds `share` of the ridge term, or takes it away if that is negative.
    pub fn absorb_ridge(&mut self, share: f64) {
        let shape = self.config.shape;
        // Last first: the rows then meet no pivot that a later one has yet to reach.
        for feature in (0..shape.features).rev() {
            let (i, weight) =
                (feature + usize::from(shape.intercept), self.penalty.ridge[feature] * share);
            if weight.abs() < T::Real::FLOOR {
                continue;
            }
            let values = &mut *self.scratch.row.values;
            values.clear();
            values.put(i, T::one());
            for (output, &prior) in
                self.penalty.prior[feature * shape.outputs..][..shape.outputs].iter().enumerate()
            {
                values.put(shape.terms() + output, prior);
            }
            self.absorb_summary(i, weight);
        }
        self.tally.ridge += share;
    }

    /// Restores what a lasting ridge has lost by fading.
    #[inline(always)]
    pub fn top_up_ridge(&mut self) {
        self.top_up_ridge_to(self.tally.unit);
    }

    #[inline(always)]
    pub fn top_up_ridge_to(&mut self, share: f64) {
        if self.config.lasting_ridge && self.tally.ridge < share {
            self.absorb_ridge(share - self.tally.ridge);
            self.tally.ridge = share;
        }
    }
}
