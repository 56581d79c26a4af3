//! Learning one row of data: fade, any check that is due, the update, and the rank check.

use num_traits::Float;

use super::constant::Constant;
use super::flush::flush;
use super::guard::Guard;
use super::hold::Holds;
use super::pace::Paces;
use super::predictions::Outputs;
use super::ridge::Ridge;
use super::sums::{ScaledSums, fade_range, power_of_two_below};
use super::update::Updater;
use crate::scalar::widen;
use crate::{Batch, Real, Scalar, TargetRange, Withholding};

/// What an engine has found out about a row on learning it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Learned {
    /// Whether it has recursive residuals. It has none if it is skipped or determines a new column.
    pub has_residuals: bool,
    /// Its x·A⁻¹·xᴴ, for the fit that predicted it.
    pub leverage: f64,
}

/// An engine, opened up for one call.
pub(crate) struct Learner<'a, T: Scalar> {
    pub updater: Updater<'a, T>,
    pub withholding: &'a mut [Withholding],
    pub ridge: Ridge<'a, T>,
    pub guard: Guard<'a>,
    pub holds: Holds<'a>,
    pub constant: Constant<'a>,
    pub paces: Paces<'a>,
    /// Whether every feature has a ridge, so that every row has a prediction.
    pub always_predicts: bool,
}

impl<T: Scalar> Learner<'_, T> {
    /// Opens a step whose rows outweigh those of the last by `growth`. Returns the growth applied.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn fade(&mut self, growth: f64) -> f64 {
        let sums = &mut *self.updater.sums;
        if !core::mem::replace(&mut sums.started, true) {
            return 1.0;
        }
        // Past this point old rows matter only where new ones say nothing, and fading them further
        // would change no result but would underflow.
        let most = fade_range::<T::Real>() * fade_range::<T::Real>();
        let growth = if growth * sums.pending > most { most / sums.pending } else { growth };
        sums.pending *= growth;
        sums.unit *= growth;
        if sums.unit > 2.0 {
            self.rescale();
        }
        growth
    }

    /// Brings `unit` to the bottom of its range.
    pub fn rescale(&mut self) {
        let Updater { factor, sums, .. } = &mut self.updater;
        let scale = (power_of_two_below(sums.unit) * fade_range::<T::Real>()).recip();
        factor.scale(scale);
        sums.scale(scale);
        self.guard.schedule.scale(scale);
        self.holds.scale(scale);
        self.paces.scale(scale);
        if self.constant.is_tracked() {
            self.constant.scale::<T>(scale);
        }
    }

    /// Whether the guard's check or a review of the held pivots comes before a row of this `unit`.
    #[inline(always)]
    fn is_check_due(&self, unit: f64) -> bool {
        self.guard.schedule.is_due(unit) || unit >= self.holds.reviews.next::<T::Real>()
    }

    #[cold]
    fn check(&mut self) {
        let Self { updater, ridge, guard, holds, paces, .. } = self;
        let unit = updater.sums.unit;
        // Only as far as the last row learned, since the next is predicted from the fit as it
        // stood.
        ridge.top_up(unit / updater.sums.pending, updater);
        // Noise bounds come first, since after a gap a raised pivot dwarfs the rows that they go by.
        updater.renew_noise();
        holds.review(updater, ridge, guard);
        if guard.schedule.is_due(unit) {
            guard.check(updater, ridge);
            holds.note_pivots(&updater.factor.view());
        }
        if holds.reviews.watching {
            guard.schedule.hasten();
        }
        flush(&mut updater.factor, guard.watches, holds.terms, paces.has_level, unit);
    }

    /// Holds a check now, if the next row to be learned would make it due by this `growth`.
    /// That row can then begin a block.
    #[inline(always)]
    pub fn check_ahead(&mut self, growth: f64, is_learned: impl FnOnce() -> bool) {
        let ScaledSums { unit, pending, started, .. } = *self.updater.sums;
        let is_usual = started && growth * pending <= 2.0;
        if is_usual && self.is_check_due(unit * growth) && is_learned() {
            self.updater.sums.unit = unit * growth;
            self.updater.sums.pending = pending * growth;
            self.check();
            self.updater.sums.unit = unit;
            self.updater.sums.pending = pending;
        }
    }

    /// Fades by `growth`, then predicts and learns row `index`. Sets `residuals`, which may be
    /// empty, to its recursive residuals.
    #[inline(always)]
    pub fn learn_row(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        out: &mut Option<Outputs<'_, T>>,
        residuals: &mut [T],
    ) -> Learned {
        let growth = self.fade(growth);
        let weight = batch.weight(index).widen();
        let is_learned = weight > 0.0;
        if is_learned {
            self.check_before_row(batch, index);
        }
        self.updater.scratch.row.drops_noise = self.holds.reviews.has_bounds;
        self.absorb_row(batch, index, weight, out);
        let (row, unit) = (&self.updater.scratch.row, self.updater.sums.unit);
        let has_residuals = is_learned && row.leverage.is_finite();
        for (output, residual) in residuals.iter_mut().enumerate() {
            *residual =
                row.error(output).times(T::Real::narrow(Float::sqrt(row.weight().widen() / unit)));
        }
        let leverage = row.leverage.widen() * unit / growth;
        if is_learned {
            self.observe_row(batch, index, weight);
            self.finish_row(batch, index);
        }
        Learned { has_residuals, leverage }
    }

    /// Has the guard and the holds do what is due before row `index` is learned.
    #[cfg_attr(not(one_lane), inline(always))]
    pub(super) fn check_before_row(&mut self, batch: &Batch<'_, T>, index: usize) {
        if self.is_check_due(self.updater.sums.unit) {
            self.check();
        }
        if self.holds.reviews.has_low {
            self.holds.screen(batch, index, &mut self.updater, &self.ridge, &mut self.guard);
        }
        self.guard.schedule.count(1);
    }

    /// Takes row `index` through the factor, and records its predictions. Its `weight` may be 0.
    #[cfg_attr(not(one_lane), inline(always))]
    pub(super) fn absorb_row(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        weight: f64,
        out: &mut Option<Outputs<'_, T>>,
    ) {
        let updater = &mut self.updater;
        let unit = updater.sums.unit;
        if weight > 0.0 {
            updater.sums.count(1.0, unit, weight);
            updater.sums.pending = 1.0;
            let (targets, outputs) = (batch.y.slice(index..index + 1), self.withholding.iter_mut());
            let include = |(output, target): (&mut Withholding, T)| output.range.include(target);
            match targets.as_slice() {
                Some(targets) => outputs.zip(targets.iter().copied()).for_each(include),
                None => outputs.zip(targets.row(0)).for_each(include),
            }
        }
        let in_span = updater.absorb_data(batch, index, T::Real::narrow(weight * unit));
        if let Some(out) = out {
            out.record(batch, index, &updater.scratch.row, in_span || self.always_predicts);
        }
    }

    /// Tells the guard and the holds of row `index`, which has just been learned.
    #[cfg_attr(not(one_lane), inline(always))]
    pub(super) fn observe_row(&mut self, batch: &Batch<'_, T>, index: usize, weight: f64) {
        let Self { updater, ridge, guard, holds, .. } = self;
        let (row, order) = (&updater.scratch.row, updater.order);
        if guard.schedule.watching {
            guard.observe_row(weight, row);
        }
        if holds.reviews.watching {
            let moved = |i: usize| widen(row.innovations[i]).energy(weight);
            holds.observe(&batch.slice(index..index + 1), order, &[batch.weight(index)], moved);
        }
        if row.surged && holds.heeds_surges {
            let value = |i| order.value(&batch.x, index, i, row.innovations.len());
            holds.follow_surge(value, weight, updater, ridge);
        }
        guard.follow_bursts(weight, updater);
    }

    #[cfg_attr(not(one_lane), inline(always))]
    pub(super) fn finish_row(&mut self, batch: &Batch<'_, T>, index: usize) {
        if self.constant.is_tracked() {
            let unit = self.updater.sums.unit;
            self.constant.observe(&batch.slice(index..index + 1), &[batch.weight(index)], unit);
        }
        self.updater.check_rank_if_due(batch, index);
    }

    /// Follows a fit in which all that is known has just been made to fade by `growth`.
    pub fn note_forgetting(&mut self, growth: f64) {
        self.guard.forget(growth);
        self.holds.forget(growth, &mut self.updater, &self.ridge, &mut self.guard);
    }

    /// Widens the targets' ranges by rows that have been learned together.
    #[inline]
    pub fn widen_ranges(&mut self, batch: &Batch<'_, T>) {
        let are_learned = batch.learns_every_target();
        TargetRange::of_columns(
            self.updater.backend,
            &batch.y,
            #[inline(always)]
            |output, of_batch| {
                let range = &mut self.withholding[output].range;
                match of_batch {
                    Some(of_batch) if are_learned => *range = range.joined(of_batch),
                    Some(of_batch) if range.contains(of_batch) => {}
                    _ => range.include_rows(batch, 0..batch.len(), output),
                }
            },
        );
    }

    /// Restores what a lasting ridge has lost by fading.
    #[inline(always)]
    pub fn top_up_ridge(&mut self) {
        self.ridge.top_up(self.updater.sums.unit, &mut self.updater);
    }
}
