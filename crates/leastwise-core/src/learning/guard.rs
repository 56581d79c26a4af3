//! The windup guard, and the schedule of the checks that forgetting calls for.
//!
//! Under forgetting, the pivot of an input that stops moving decays, until noise sets its
//! coefficient. The guard tops such a pivot up, which leaves the coefficients as they are. It lets
//! go when period after period of new data pulls the same way, since noise does not do that.
//!
//! An outlier must not pass for an input's usual scale, or its ordinary rows would look idle. So a
//! row that makes a pivot [surge](crate::kernel::SURGE) begins a *burst*, whose rows set no peak. An input that
//! has really woken, or has stepped to a new level, goes on bringing information after it.
//!
//! Checks fall due by rows learned and by fade, never by calls. While every pivot is near its peak
//! they are several half-lives apart and the kernels do no extra work.

use core::ops::Range;

use bytemuck::Zeroable;
use num_complex::Complex;
use num_traits::{Float, Zero};

use super::ridge::Ridge;
use super::solver::Solver;
use super::sums::ScaledSums;
use super::update::Updater;
use super::watch::{IDLE, KEEP, Objection, Objections, Watch};
use crate::factor::Factor;
use crate::kernel::Row;
use crate::scalar::widen;
use crate::storage::{Chunk, chunks_for, take_mut};
use crate::{Config, Real, Scalar, Shape};

/// The fewest and the most rows in a burst, which otherwise lasts about a half-life.
const BURST_ROWS: [f64; 2] = [8.0, 128.0];
/// The fewest rows in a period.
const FEWEST_ROWS: u64 = 16;
/// The most that a period fades, unless it needs longer to gather its rows.
const LONGEST: f64 = 32.0;
/// A period of exactly n half-lives must not end a row sooner or later because of rounding.
const NEARLY: f64 = 1.0 - 1e-9;

/// When the next check is due.
#[derive(Clone, Copy)]
pub(crate) struct GuardSchedule {
    /// The stored weight of a new row at the last check.
    pub last_unit: f64,
    /// How much it must grow before the next.
    pub growth: f64,
    /// The rows to learn before the next.
    pub rows_left: u64,
    /// Whether some input may be idle, so that this period's movement is being measured.
    pub watching: bool,
    /// Whether some term is in a burst, so that rows must go one at a time.
    pub in_burst: bool,
    /// How often the guard has changed a pivot.
    pub actions: u64,
}

impl GuardSchedule {
    pub const START: Self = Self {
        last_unit: 1.0,
        growth: 2.0,
        rows_left: FEWEST_ROWS,
        watching: false,
        in_burst: false,
        actions: 0,
    };

    /// The unit to reach, and the rows to learn, before the next check.
    #[inline(always)]
    pub fn next(&self) -> (f64, usize) {
        (self.last_unit * self.growth * NEARLY, self.rows_left as usize)
    }

    #[inline(always)]
    pub fn is_due(&self, unit: f64) -> bool {
        self.rows_left == 0 && unit >= self.next().0
    }

    #[inline(always)]
    pub fn count(&mut self, rows: u64) {
        self.rows_left = self.rows_left.saturating_sub(rows);
    }

    /// Makes this period as short as one can be.
    pub fn hasten(&mut self) {
        self.growth = 2.0;
    }

    pub fn scale(&mut self, factor: f64) {
        self.last_unit *= factor;
    }
}

pub(crate) struct Guard<'a> {
    /// If it is off, checks still fall due, for the rest of the upkeep.
    is_wanted: bool,
    /// The terms that it looks after, which share a half-life, and whether that is finite.
    pub places: Range<usize>,
    pub forgets: bool,
    /// What is left of their ridge, over what is left of the model's.
    pub ridge_share: f64,
    pub schedule: &'a mut GuardSchedule,
    pub watches: &'a mut [Watch],
    pub objections: Objections<'a>,
}

impl<'a> Guard<'a> {
    pub const fn chunks(shape: Shape) -> usize {
        chunks_for::<Watch>(shape.terms()) + chunks_for::<Objection>(shape.terms() * shape.outputs)
    }

    #[inline(always)]
    pub fn from_memory(
        config: &Config,
        schedule: &'a mut GuardSchedule,
        has_objections: &'a mut bool,
        memory: &mut &'a mut [Chunk],
    ) -> Self {
        let shape = config.shape;
        Self {
            is_wanted: config.guard,
            places: config.drifting_terms()..shape.terms(),
            forgets: config.decay.forgets(),
            ridge_share: 1.0,
            schedule,
            watches: take_mut(memory, shape.terms()),
            objections: Objections {
                are_in_use: has_objections,
                memory: take_mut(memory, shape.terms() * shape.outputs),
            },
        }
    }

    #[inline(always)]
    fn is_on(&self) -> bool {
        self.is_wanted && self.forgets
    }

    /// Notes whether any of its terms is in a burst.
    pub fn find_bursts(&mut self) {
        let watches = &self.watches[self.places.clone()];
        self.schedule.in_burst = watches.iter().any(|watch| watch.burst_rows >= 1.0);
    }

    pub fn reset<T: Scalar>(&mut self, factor: &Factor<'_, T>) {
        for (watch, pivot) in self.watches.iter_mut().zip(factor.pivots) {
            let last = { pivot.value }.widen();
            *watch = Watch { last, rank_checked: last, ..Watch::zeroed() };
        }
        *self.objections.are_in_use = false;
    }

    /// As [`Guard::reset`], with each pivot as it stands for its peak.
    pub fn renew<T: Scalar>(&mut self, factor: &Factor<'_, T>, sums: &ScaledSums) {
        self.reset(factor);
        for watch in self.watches.iter_mut() {
            let (peak, ridge_at_peak) = (watch.last / sums.unit, sums.ridge / sums.unit);
            *watch = Watch { peak, last: peak, rank_checked: peak, ridge_at_peak, ..*watch };
        }
        let actions = self.schedule.actions;
        *self.schedule = GuardSchedule {
            last_unit: sums.unit,
            growth: LONGEST,
            actions,
            ..GuardSchedule::START
        };
    }

    /// Follows a fit whose new rows have been made to outweigh the old by a further `growth`, as if
    /// the old ones had always weighed so much less.
    pub fn forget(&mut self, growth: f64) {
        self.schedule.scale(growth);
        for watch in &mut self.watches[self.places.clone()] {
            let Watch { peak, ridge_at_peak, last, rank_checked, moved, moved_before, .. } = watch;
            for figure in [peak, ridge_at_peak, last, rank_checked, moved, moved_before] {
                *figure /= growth;
            }
            watch.unguarded /= growth;
        }
        let objections = self.objections.so_far(self.places.clone(), self.watches.len());
        objections.iter_mut().for_each(|objection| objection.gradient /= growth);
    }

    /// Takes in the records of a later fit that is being merged.
    pub fn join(&mut self, watches: &[Watch], schedule: &GuardSchedule) {
        for (ours, theirs) in self.watches.iter_mut().zip(watches) {
            (ours.peak, ours.held) = (ours.peak.max(theirs.peak), theirs.held);
            ours.unguarded = theirs.unguarded;
        }
        self.schedule.actions += schedule.actions;
    }

    /// Notes a `change` in term `i`'s stored pivot that no row has made.
    pub fn overlook(&mut self, i: usize, change: f64) {
        self.watches[i].last += change / self.schedule.last_unit;
    }

    /// Adds a block's movement.
    pub fn observe<T: Scalar>(&mut self, energies: &[T::Real], gradients: &[T]) {
        let (first, outputs) = (self.places.start, gradients.len() / energies.len());
        for (watch, energy) in self.watches.iter_mut().zip(energies).skip(first) {
            watch.moved += energy.widen();
        }
        for (objection, &gradient) in
            self.objections.all().iter_mut().zip(gradients).skip(first * outputs)
        {
            objection.gradient += widen(gradient);
        }
    }

    /// Adds the movement of a row that has just been through the row kernel.
    pub fn observe_row<T: Scalar>(&mut self, weight: f64, row: &Row<'_, T>) {
        let records =
            self.watches.iter_mut().zip(self.objections.all().chunks_exact_mut(row.outputs));
        let records = records.zip(&row.innovations[..self.places.end]).skip(self.places.start);
        for ((watch, objections), &innovation) in records {
            watch.moved += widen(innovation).energy(weight);
            for (output, objection) in objections.iter_mut().enumerate() {
                let error = row.error(output);
                objection.gradient += widen(innovation).conj() * weight * widen(error);
            }
        }
    }

    /// Keeps the row that has just been learned out of the peak of each term that is in a burst,
    /// which it may itself begin.
    #[inline(always)]
    pub fn follow_bursts<T: Scalar>(&mut self, weight: f64, updater: &Updater<'_, T>) {
        if self.schedule.in_burst || (updater.scratch.row.surged && self.is_on()) {
            self.count_burst_row(weight, updater);
        }
    }

    #[cold]
    fn count_burst_row<T: Scalar>(&mut self, weight: f64, updater: &Updater<'_, T>) {
        let (row, unit) = (&updater.scratch.row, updater.sums.unit);
        let half_life = || Float::floor(updater.sums.fades / unit * core::f64::consts::LN_2);
        for i in self.places.clone() {
            let (watch, pivot) = (&mut self.watches[i], updater.factor.view().pivot(i));
            let is_own = || 2.0 * widen(row.innovations[i]).energy(weight * unit) > pivot;
            if row.surged && watch.is_exceeded(pivot / unit) && is_own() {
                watch.burst_rows = half_life().clamp(BURST_ROWS[0], BURST_ROWS[1]);
            }
            if watch.burst_rows >= 1.0 {
                watch.burst_rows -= 1.0;
                // As if all that is known now had been known at the last check.
                watch.last = pivot / self.schedule.last_unit;
            }
        }
        self.find_bursts();
    }

    /// Holds the check that has fallen due, and schedules the next.
    #[cold]
    pub fn check<T: Scalar>(&mut self, updater: &mut Updater<'_, T>, ridge: &Ridge<'_, T>) {
        let (shape, unit) = (updater.factor.shape, updater.sums.unit);
        let (fade, epsilon) = (self.schedule.last_unit / unit, T::Real::epsilon().widen());
        let mut growth = LONGEST.min(2.0 * self.schedule.growth);
        let is_on = self.is_on();
        let ridge_fade = self.ridge_share * updater.sums.ridge / unit;
        for i in self.places.clone() {
            let mut pivot = updater.factor.view().pivot(i) / unit;
            let own_ridge = ridge.of(shape, i);
            self.watches[i].note_peak(pivot, fade, epsilon, own_ridge, ridge_fade);
            self.watches[i].note_unguarded(pivot, fade, self.schedule.watching);
            if self.schedule.watching && pivot > 0.0 {
                if self.watches[i].moved < KEEP * self.watches[i].peak {
                    growth = 1.0;
                }
                pivot = self.judge(i, updater, ridge);
            }
            let objections = self.objections.so_far(i..i + 1, shape.terms());
            let watch = &mut self.watches[i];
            (watch.last, watch.moved_before, watch.moved) = (pivot, watch.moved, 0.0);
            objections.iter_mut().for_each(|objection| objection.gradient = Complex::zero());

            if pivot < watch.rank_checked / 8.0 {
                watch.rank_checked = pivot;
                updater.rank_checks.bring_forward();
            }
            watch.rank_checked = watch.rank_checked.max(pivot);
            // The next period must end while the pivot is still above the level to hold it at.
            while is_on && growth >= 2.0 && pivot < 2.0 * growth * KEEP * watch.peak {
                growth /= 2.0;
            }
        }
        *self.schedule = GuardSchedule {
            last_unit: unit,
            growth: growth.max(2.0),
            rows_left: FEWEST_ROWS,
            watching: growth < 2.0,
            ..*self.schedule
        };
    }

    /// Holds term `i` or lets it go, if the period just measured says so. Returns its pivot, in
    /// units of a current row's weight.
    fn judge<T: Scalar>(
        &mut self,
        i: usize,
        updater: &mut Updater<'_, T>,
        ridge: &Ridge<'_, T>,
    ) -> f64 {
        let (factor, unit) = (updater.factor.view(), updater.sums.unit);
        let (outputs, pivot) = (factor.shape.outputs, factor.pivot(i) / unit);
        let (Watch { moved, peak, .. }, epsilon) = (self.watches[i], T::Real::epsilon().widen());
        let explained = if moved < KEEP * peak { factor.explained(i) / unit } else { 0.0 };
        let rounding = explained * epsilon * Float::sqrt(epsilon);
        if moved < IDLE * peak && moved > rounding {
            self.discount_ridge(i, updater, ridge);
        }
        let objections = &mut self.objections.all()[i * outputs..][..outputs];
        let residuals =
            updater.factor.squares.lists().residual.iter().map(|residual| residual / unit);
        let Some(changed) = self.watches[i].judge(pivot, rounding, objections, residuals) else {
            return pivot;
        };
        self.schedule.actions += 1;
        updater.factor.move_pivot(i, changed * unit) / unit
    }

    /// Drops term `i`'s peak if it may have been the ridge's doing. A ridge keeps nearly collinear
    /// columns apart until it fades, and that must not pass for an input going idle.
    fn discount_ridge<T: Scalar>(
        &mut self,
        i: usize,
        updater: &mut Updater<'_, T>,
        ridge: &Ridge<'_, T>,
    ) {
        let (shape, watch) = (updater.factor.shape, &mut self.watches[i]);
        let fade = core::mem::take(&mut watch.ridge_at_peak);
        if fade == 0.0 || ridge.is_zero() {
            return;
        }
        let solver = &mut Solver::new(shape, updater.scratch.rest);
        let penalty = ridge.penalty(i, updater.backend, &updater.factor.view(), solver);
        if watch.peak <= 8.0 * fade * penalty {
            watch.peak = 0.0;
        }
    }
}
