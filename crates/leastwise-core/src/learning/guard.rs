//! The windup guard, and the rest of the upkeep that forgetting calls for.
//!
//! Under forgetting, the pivot of an input that stops moving decays, until noise sets its
//! coefficient. The guard tops such a pivot up, which leaves the coefficients as they are. It lets
//! go when period after period of new data asks for one same change, since noise does not do that.
//!
//! Checks fall due by rows learned and by fade, never by calls. While every pivot is near its peak
//! they are several half-lives apart and the kernels do no extra work.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;
use num_traits::{Float, Zero};

use super::ridge::Ridge;
use super::solver::Solver;
use super::sums::ScaledSums;
use super::update::Updater;
use crate::factor::{Factor, FactorMut};
use crate::kernel::Row;
use crate::storage::{Chunk, Vectors, chunks_for, take_mut};
use crate::{Config, Real, Scalar, Shape};

/// The share of its peak that an idle pivot keeps.
const KEEP: f64 = 1e-2;
/// An input is idle while a period brings less than this share of its peak.
const IDLE: f64 = KEEP * KEEP;
/// Successive periods that agree this closely, all told, overrule a held coefficient.
const CONVINCED: f64 = 1e-15;
/// The fewest rows in a period.
const FEWEST_ROWS: u64 = 16;
/// The most that a period fades, unless it needs longer to gather its rows.
const LONGEST: f64 = 32.0;
/// A period of exactly n half-lives must not end a row sooner or later because of rounding.
const NEARLY: f64 = 1.0 - 1e-9;

/// When the next check is due.
#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    /// The stored weight of a new row at the last check.
    pub last_unit: f64,
    /// How much it must grow before the next.
    pub growth: f64,
    /// The rows to learn before the next.
    pub rows_left: u64,
    /// Whether some input may be idle, so that this period's movement is being measured.
    pub watching: bool,
    /// How often the guard has changed a pivot.
    pub actions: u64,
}

impl Schedule {
    pub const START: Self =
        Self { last_unit: 1.0, growth: 2.0, rows_left: FEWEST_ROWS, watching: false, actions: 0 };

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

    pub fn scale(&mut self, factor: f64) {
        self.last_unit *= factor;
    }
}

/// The record of one term. Its figures are in units of a current row's weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Watch {
    /// The most information that the data have sustained.
    pub peak: f64,
    /// What was left of the ridge's weight when last near the peak, until the peak is known not to
    /// be its doing.
    ridge_at_peak: f64,
    /// The pivot at the last check.
    last: f64,
    /// The largest pivot since its fall last prompted a rank check.
    rank_checked: f64,
    /// Σw·|innovation|² in this period.
    moved: f64,
    /// The same in the last period.
    moved_before: f64,
    /// 1 while the guard is holding the term, else 0.
    pub held: f64,
}

/// What the data say against one held coefficient.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Objection {
    /// Σw·innovation·error in this period.
    gradient: Complex<f64>,
    /// The change that the last period asked for.
    shift: Complex<f64>,
    /// Roughly the chance that noise would have agreed with itself so closely.
    doubt: f64,
}

pub(crate) struct Guard<'a> {
    /// If it is off, checks still fall due, for the rest of the upkeep.
    is_on: bool,
    pub schedule: &'a mut Schedule,
    pub watches: &'a mut [Watch],
    /// For each term, one for each output.
    pub objections: &'a mut [Objection],
}

impl<'a> Guard<'a> {
    pub const fn chunks(shape: Shape) -> usize {
        chunks_for::<Watch>(shape.terms()) + chunks_for::<Objection>(shape.terms() * shape.outputs)
    }

    #[inline(always)]
    pub fn take(config: &Config, schedule: &'a mut Schedule, memory: &mut &'a mut [Chunk]) -> Self {
        let shape = config.shape;
        Self {
            is_on: config.guard,
            schedule,
            watches: take_mut(memory, shape.terms()),
            objections: take_mut(memory, shape.terms() * shape.outputs),
        }
    }

    pub fn reset<T: Scalar>(&mut self, factor: &Factor<'_, T>) {
        for (watch, pivot) in self.watches.iter_mut().zip(factor.pivots) {
            let last = { pivot.value }.widen();
            *watch = Watch { last, rank_checked: last, ..Watch::zeroed() };
        }
        self.objections.fill(Objection { doubt: 1.0, ..Objection::zeroed() });
    }

    /// As [`Guard::reset`], with each pivot as it stands for its peak.
    pub fn renew<T: Scalar>(&mut self, factor: &Factor<'_, T>, sums: &ScaledSums) {
        self.reset(factor);
        for watch in self.watches.iter_mut() {
            let (peak, ridge_at_peak) = (watch.last / sums.unit, sums.ridge / sums.unit);
            *watch = Watch { peak, last: peak, rank_checked: peak, ridge_at_peak, ..*watch };
        }
        let actions = self.schedule.actions;
        *self.schedule =
            Schedule { last_unit: sums.unit, growth: LONGEST, actions, ..Schedule::START };
    }

    /// Takes in the records of a later fit that is being merged.
    pub fn join(&mut self, watches: &[Watch], schedule: &Schedule) {
        for (ours, theirs) in self.watches.iter_mut().zip(watches) {
            (ours.peak, ours.held) = (ours.peak.max(theirs.peak), theirs.held);
        }
        self.schedule.actions += schedule.actions;
    }

    /// Adds a block's movement.
    pub fn observe<T: Scalar>(&mut self, energies: &[T::Real], gradients: &[T]) {
        for (watch, energy) in self.watches.iter_mut().zip(energies) {
            watch.moved += energy.widen();
        }
        for (objection, &gradient) in self.objections.iter_mut().zip(gradients) {
            objection.gradient += widen(gradient);
        }
    }

    /// Adds the movement of a row that has just been through the row kernel.
    pub fn observe_row<T: Scalar>(&mut self, weight: f64, row: &Row<'_, T>) {
        let records = self.watches.iter_mut().zip(self.objections.chunks_exact_mut(row.outputs));
        for ((watch, objections), &innovation) in records.zip(&*row.innovations) {
            watch.moved += widen(innovation).energy(weight);
            for (output, objection) in objections.iter_mut().enumerate() {
                let error = row.error(output);
                objection.gradient += widen(innovation).conj() * weight * widen(error);
            }
        }
    }
}

#[inline(always)]
fn widen<T: Scalar>(value: T) -> Complex<f64> {
    Complex::new(value.re().widen(), value.im().widen())
}

impl Watch {
    pub fn is_calm(&self, pivot: f64) -> bool {
        self.held == 0.0 && 4.0 * pivot >= self.peak && 4.0 * self.peak >= pivot
    }

    /// Begins a check, after a period over which weights faded to `fade`.
    fn note_peak(&mut self, pivot: f64, fade: f64, epsilon: f64, ridge_fade: f64) {
        // What the pivot would settle at if every period were like this one.
        let sustained =
            pivot.min((pivot * (1.0 - 1e3 * epsilon) - fade * self.last) / (1.0 - fade));
        if pivot == 0.0 || sustained > self.peak {
            self.peak = sustained.max(0.0);
        }
        if sustained >= self.peak / 4.0 {
            self.ridge_at_peak = ridge_fade;
        }
        self.held = 0.0;
    }

    /// Weighs a measured period. Returns the pivot that the term should have, if not `pivot`.
    fn judge(&mut self, pivot: f64, rounding: f64, objections: &mut [Objection]) -> Option<f64> {
        // A dying transient agrees with itself too, and so can rounding.
        let telling = self.moved > (self.moved_before / 2.0).max(rounding);
        for objection in objections.iter_mut() {
            if self.moved >= KEEP * self.peak {
                objection.doubt = 1.0;
            } else if telling {
                let (old, new) = (objection.shift, objection.gradient / self.moved);
                let disagreement = (new - old).modulus() / (new + old).modulus();
                objection.doubt =
                    if disagreement < 1.0 { objection.doubt * disagreement } else { 1.0 };
                objection.shift = new;
            }
        }
        let idle = self.moved < IDLE * self.peak;
        if idle && objections.iter().any(|objection| objection.doubt < CONVINCED) {
            objections.iter_mut().for_each(|objection| objection.doubt = 1.0);
            // The old value has been refuted, so it keeps less weight than the period that did it.
            self.peak = pivot.min(2.0 * self.moved);
            Some(self.peak / 4.0)
        } else if idle && pivot < KEEP * self.peak {
            self.held = 1.0;
            Some(KEEP * self.peak)
        } else {
            None
        }
    }
}

impl Guard<'_> {
    /// Holds the check that has fallen due, and schedules the next.
    #[cold]
    pub fn check<T: Scalar>(&mut self, updater: &mut Updater<'_, T>, ridge: &Ridge<'_, T>) {
        let (shape, unit) = (updater.factor.shape, updater.sums.unit);
        // Only as far as the last row learned, since the next is predicted from the fit as it
        // stood.
        ridge.top_up(unit / updater.sums.pending, updater);
        let (fade, epsilon) = (self.schedule.last_unit / unit, T::Real::epsilon().widen());
        let mut growth = LONGEST.min(2.0 * self.schedule.growth);
        for i in 0..shape.terms() {
            let mut pivot = updater.factor.view().pivot(i) / unit;
            self.watches[i].note_peak(pivot, fade, epsilon, updater.sums.ridge / unit);
            if self.schedule.watching && pivot > 0.0 {
                let Watch { moved, peak, .. } = self.watches[i];
                let mut rounding = 0.0;
                if moved < KEEP * peak {
                    rounding =
                        updater.factor.view().explained(i) / unit * epsilon * Float::sqrt(epsilon);
                    growth = 1.0;
                }
                if moved < IDLE * peak && moved > rounding {
                    self.discount_ridge(i, updater, ridge);
                }
                let objections = &mut self.objections[i * shape.outputs..][..shape.outputs];
                if let Some(changed) = self.watches[i].judge(pivot, rounding, objections) {
                    pivot = hold(&mut updater.factor, i, changed * unit) / unit;
                    self.schedule.actions += 1;
                }
            }
            let watch = &mut self.watches[i];
            let objections = &mut self.objections[i * shape.outputs..][..shape.outputs];
            (watch.last, watch.moved_before, watch.moved) = (pivot, watch.moved, 0.0);
            objections.iter_mut().for_each(|objection| objection.gradient = Complex::zero());

            if pivot < watch.rank_checked / 8.0 {
                watch.rank_checked = pivot;
                updater.rank_checks.bring_forward();
            }
            watch.rank_checked = watch.rank_checked.max(pivot);
            // The next period must end while the pivot is still above the level to hold it at.
            while self.is_on && growth >= 2.0 && pivot < 2.0 * growth * KEEP * watch.peak {
                growth /= 2.0;
            }
            if pivot < 2.0 * KEEP * watch.peak {
                self.flush(i, pivot * unit, updater);
            }
        }
        for output in 0..shape.outputs {
            let j = shape.terms() + output;
            let energy =
                updater.factor.view().explained(j) + updater.factor.squares[output].residual;
            self.flush(j, energy, updater);
        }
        *self.schedule = Schedule {
            last_unit: unit,
            growth: growth.max(2.0),
            rows_left: FEWEST_ROWS,
            watching: growth < 2.0,
            ..*self.schedule
        };
        updater.renew_noise();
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
        // It added at most the penalty on the coefficients that cancel the column.
        let solver = &mut Solver::new(shape, updater.scratch.rest);
        solver.solve(updater.backend, &updater.factor.view(), i);
        solver.solution.put(i, T::one());
        let terms = (usize::from(shape.intercept)..=i).zip(ridge.weights);
        let penalty: f64 =
            terms.map(|(j, &ridge)| widen(solver.solution.at(j)).energy(ridge)).sum();
        if watch.peak <= 8.0 * fade * penalty {
            watch.peak = 0.0;
        }
    }

    /// Zeroes the elements of column `j` that are far below rounding beside `energy`. Those of an
    /// idle column would otherwise decay into denormal numbers, which some processors crawl
    /// through.
    fn flush<T: Scalar>(&self, j: usize, energy: f64, updater: &mut Updater<'_, T>) {
        let epsilon = T::Real::epsilon().widen();
        let negligible = energy * epsilon * epsilon * 1e-4;
        for i in 0..j.min(updater.factor.shape.terms()) {
            let (value, pivot) = (updater.factor.view().get(i, j), updater.factor.pivots[i].value);
            // Only rows that the data sustain: in a faded one, every element looks negligible.
            let sustained = pivot.widen() >= IDLE * self.watches[i].peak * updater.sums.unit;
            if sustained && !value.is_zero() && widen(value).energy(pivot.widen()) < negligible {
                updater.factor.set(i, j, T::zero());
            }
        }
    }
}

/// Sets pivot `i` as near to `value` as keeps its row's weighted squares in range, and returns it.
fn hold<T: Scalar>(factor: &mut FactorMut<'_, T>, i: usize, value: f64) -> f64 {
    let parts = factor.view().row(i).iter().flat_map(|vector| vector.parts());
    let room = T::Real::LARGEST / parts.fold(1.0, |most, part| part.widen().abs().max(most));
    let value = value.min({ factor.pivots[i].value }.widen().max(room * room)).max(T::Real::FLOOR);
    factor.set_pivot(i, T::Real::narrow(value));
    value
}
