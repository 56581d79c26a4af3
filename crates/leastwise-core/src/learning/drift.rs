//! Learning a row when some terms [drift](crate::Drift): the learner's own stages, once for the terms
//! that do not and once for each [pace](super::pace).
//!
//! Multiplying pivot i by λᵢ keeps the coefficients, and fades what is known of term i given the later
//! ones. What is known of those, whatever the earlier ones are, is in the later pivots, and stays.
//!
//! The extra fade waits for a row that is learned, whose leverage is taken before it. So a leverage is the
//! same whether its row is learned or only predicted, a row without a target is as good as absent, and
//! the sum of squares that is made with the leverages has the scale of the errors.

use core::ops::Range;

use super::learner::{Learned, Learner};
use super::predictions::Outputs;
use super::sums::fade_range;
use crate::scalar::widen;
use crate::{Batch, Real, Scalar};

/// What is left of a ridge counts as nothing from here on, well before it is a denormal number.
const LEAST_RIDGE_SHARE: f64 = 1e-200;
/// Up to this extra growth, what it adds to a leverage can be taken off again with little loss.
const MILD_GROWTH: f64 = 32.0;

impl<T: Scalar> Learner<'_, T> {
    /// As [`Learner::learn_row`], for a fit with or without drift.
    #[inline(always)]
    pub fn learn_any_row(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        out: &mut Option<Outputs<'_, T>>,
        residuals: &mut [T],
    ) -> Learned {
        if const { T::COMPLEX } || self.paces.list.is_empty() {
            self.learn_row(batch, index, growth, out, residuals)
        } else {
            self.learn_drifting_row(batch, index, growth, out)
        }
    }

    #[inline(never)]
    fn learn_drifting_row(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        growth: f64,
        out: &mut Option<Outputs<'_, T>>,
    ) -> Learned {
        let elapsed = if self.updater.sums.started { batch.elapsed(index) } else { 0.0 };
        let growth = self.fade(growth);
        let (weight, unit) = (batch.weight(index).widen(), self.updater.sums.unit);
        let fastest = &mut self.paces.list[0];
        let is_steep = fastest.pending * fastest.extra_growth(elapsed) > MILD_GROWTH;
        let unfaded = (self.paces.needs_leverages && is_steep).then(|| {
            self.updater.pass_data(batch, index);
            self.updater.scratch.row.leverage.widen()
        });
        self.fade_paces(elapsed, weight > 0.0);
        if weight > 0.0 {
            self.check_before_row(batch, index);
        }
        let mut has_bounds = self.holds.reviews.has_bounds;
        if weight == 0.0 || !self.paces.count_plain_row::<T::Real>(unit) {
            self.for_each_pace(|learner| {
                if weight > 0.0 {
                    learner.check_before_row(batch, index);
                }
                has_bounds |= learner.holds.reviews.has_bounds;
            });
        }
        for (pace, pivot) in self.paces.list.iter_mut().zip(&*self.updater.factor.pivots) {
            pace.added_leverage /= { pivot.value }.widen().max(T::Real::FLOOR);
        }
        self.updater.scratch.row.drops_noise = has_bounds;
        self.absorb_row(batch, index, weight, out);

        let row = &self.updater.scratch.row;
        let (has_residuals, weight_left) = (row.leverage.is_number(), row.weight());
        let added = self.paces.list.iter().zip(&*row.innovations);
        let added: f64 = added.map(|(pace, &p)| widen(p).energy(pace.added_leverage)).sum();
        let leverage = unit * unfaded.unwrap_or((row.leverage.widen() - added).max(0.0));
        if weight == 0.0 {
            return Learned { has_residuals: false, leverage: leverage / growth };
        }

        if self.paces.needs_leverages {
            // The error has been counted with the weight that the faded fit left it.
            let lacking = weight * unit / (1.0 + weight * leverage) - weight_left.widen();
            let sums = self
                .updater
                .factor
                .squares
                .lists_mut()
                .residual
                .iter_mut()
                .zip(&mut *self.paces.moments);
            for (output, (residual, moments)) in sums.enumerate() {
                if has_residuals {
                    *residual += widen(row.error(output)).energy(lacking.max(0.0));
                }
                moments.add(core::iter::once((widen(batch.y.get(index, output)), weight * unit)));
            }
        }
        self.paces.count_weight(weight * unit);
        self.observe_row(batch, index, weight);
        if self.updater.scratch.row.surged || !self.paces.are_calm() {
            self.for_each_pace(|learner| learner.observe_row(batch, index, weight));
        }
        self.finish_row(batch, index);
        let leverage = if has_residuals { leverage / growth } else { f64::INFINITY };
        Learned { has_residuals, leverage }
    }

    /// Fades each pace's pivots by as much more than the others as it should in so much time.
    /// That is put off unless a row `is_learned`.
    #[inline(always)]
    fn fade_paces(&mut self, elapsed: f64, is_learned: bool) {
        let mut next = 0;
        while let Some(places) = self.paces.places_from(next) {
            next = places.end;
            let pace = &mut self.paces.list[places.start];
            // Past this point old rows matter only where new ones say nothing.
            let growth = (pace.pending * pace.extra_growth(elapsed)).min(fade_range::<T::Real>());
            (pace.applied, pace.pending) = if is_learned { (growth, 1.0) } else { (1.0, growth) };
            let fade = pace.applied.recip();
            pace.ridge_share = (pace.ridge_share * fade).max(LEAST_RIDGE_SHARE);
            if places.start > 0 || !self.paces.has_level {
                pace.scale(fade);
                self.holds.terms[places.clone()].iter_mut().for_each(|hold| hold.scale(fade));
            }
            for pace in &mut self.paces.list[places.clone()] {
                pace.added_leverage = 1.0 - fade;
                pace.weights *= fade;
            }
            self.updater.factor.scale_pivots(places, fade);
        }
    }

    /// Runs `stage` for each pace whose terms may lie idle, with the guard and the holds turned to
    /// those terms and their schedules.
    #[inline(never)]
    pub fn for_each_pace(&mut self, mut stage: impl FnMut(&mut Self)) {
        let mut next = usize::from(self.paces.has_level);
        let Some(&(mut model)) = self.paces.list.get(next) else { return };
        model.keep_schedules(self.guard.schedule, self.holds.reviews);
        let (others, pending) = (self.guard.places.clone(), self.updater.sums.pending);
        let forgets = (self.guard.forgets, self.holds.heeds_surges);
        (self.guard.forgets, self.holds.heeds_surges) = (true, true);
        while let Some(places) = self.paces.places_from(next) {
            next = places.end;
            let pace = &self.paces.list[places.start];
            pace.lend_schedules(self.guard.schedule, self.holds.reviews);
            self.guard.ridge_share = pace.ridge_share;
            self.updater.sums.pending = pending * pace.applied;
            self.turn_to(places.clone());
            stage(self);
            self.paces.list[places.start].keep_schedules(self.guard.schedule, self.holds.reviews);
        }
        model.lend_schedules(self.guard.schedule, self.holds.reviews);
        (self.guard.forgets, self.holds.heeds_surges) = forgets;
        (self.guard.ridge_share, self.updater.sums.pending) = (1.0, pending);
        self.turn_to(others);
    }

    #[inline(always)]
    fn turn_to(&mut self, places: Range<usize>) {
        self.guard.places = places.clone();
        self.holds.places = places;
    }
}
