//! Absorbing one weighted row into a factor, under the rank rule. Rows of data, of a ridge and of
//! another factor all go this way, and a negative weight takes a row out.

use num_traits::{Float, Zero};

use super::rank::{self, RankChecks};
use super::solver::{Scratch, Solver};
use super::sums::{ScaledSums, fade_range, power_of_two_below};
use crate::factor::FactorMut;
use crate::order::Order;
use crate::storage::Vectors;
use crate::{Backend, Batch, Real, Scalar};

/// A factor that is open for updates. The row to absorb is `scratch.row`.
pub(crate) struct Updater<'a, T: Scalar> {
    pub backend: Backend,
    pub factor: FactorMut<'a, T>,
    pub order: Order<'a>,
    pub sums: &'a mut ScaledSums,
    pub rank_checks: &'a mut RankChecks,
    pub scratch: Scratch<'a, T>,
}

impl<T: Scalar> Updater<'_, T> {
    /// Absorbs row `index` with a stored `weight`, which may be 0. Returns as [`Self::absorb`].
    #[inline(always)]
    pub fn absorb_data(&mut self, batch: &Batch<'_, T>, index: usize, weight: T::Real) -> bool {
        let values = &mut *self.scratch.row.values;
        self.order.load_row(self.backend, self.factor.shape, batch, index, values);
        if !weight.is_zero() {
            self.add_total_squares(weight);
        }
        self.absorb(0, weight)
    }

    /// Works out the innovations and the leverage of row `index`, and changes nothing.
    #[cfg_attr(not(one_lane), inline(always))]
    pub fn pass_data(&mut self, batch: &Batch<'_, T>, index: usize) {
        self.order.load_row(self.backend, self.factor.shape, batch, index, self.scratch.row.values);
        self.scratch.row.pass_through(0, self.backend, &self.factor.view());
    }

    /// Takes out row `index`, whose stored `weight` is negative, and with it a term that no other row
    /// has. That term has fitted the row exactly, so the later rows of R owe it nothing.
    #[cold]
    pub fn remove_with_column(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        weight: T::Real,
        term: usize,
    ) -> bool {
        self.factor.clear_row(term);
        (0..term).for_each(|i| self.factor.set(i, term, T::zero()));
        let row = &mut self.scratch.row;
        self.backend.load_row(self.factor.shape, &batch.x, &batch.y, index, row.values);
        self.add_total_squares(weight);
        let in_span = self.absorb_until(0, weight, term);
        (0..term).for_each(|i| self.factor.set(i, term, T::zero()));
        in_span
    }

    /// Adds to the targets' total sums of squares what the row is about to add. The intercept's row
    /// of R holds their means.
    #[inline(always)]
    fn add_total_squares(&mut self, mut weight: T::Real) {
        let (shape, factor) = (self.factor.shape, &mut self.factor);
        if shape.intercept {
            let count = factor.pivots[0].value;
            weight = if count.is_zero() { count } else { weight * (count / (count + weight)) };
        }
        let (row, means, totals) =
            (&*self.scratch.row.values, &*factor.vectors, factor.squares.lists_mut().total);
        self.backend.over_outputs(
            shape.outputs,
            #[inline(always)]
            move || {
                let pairs = row.list(shape.targets()).zip(means.list(shape.targets()));
                for (total, (target, mean)) in totals.iter_mut().zip(pairs) {
                    let mean = if shape.intercept { mean } else { T::zero() };
                    *total += (target - mean).energy(weight).widen();
                }
            },
        );
    }

    /// Absorbs the row from pivot `first` on. Returns whether it lay in the span of the rows before
    /// it.
    #[cfg_attr(not(one_lane), inline(always))]
    fn absorb(&mut self, first: usize, weight: T::Real) -> bool {
        let terms = self.factor.shape.terms();
        let in_span = self.absorb_until(first, weight, terms);
        let left = self.scratch.row.weight();
        if !left.is_zero() {
            let (shape, row) = (self.factor.shape, &*self.scratch.row.values);
            let residuals = self.factor.squares.lists_mut().residual;
            self.backend.over_outputs(
                shape.outputs,
                #[inline(always)]
                move || {
                    for (residual, error) in residuals.iter_mut().zip(row.list(shape.targets())) {
                        *residual += error.energy(left).widen();
                    }
                },
            );
        }
        in_span
    }

    /// The same as far as `end`, which is past the last term or at one that stops the kernel.
    #[cfg_attr(not(one_lane), inline(always))]
    fn absorb_until(&mut self, first: usize, weight: T::Real, end: usize) -> bool {
        let mut in_span = true;
        self.scratch.row.start(first, weight);
        self.scratch.row.compensated = self.sums.needs_compensation::<T::Real>();
        self.backend.absorb_row(&mut self.factor, &mut self.scratch.row);
        while self.scratch.row.next < end {
            in_span &= self.meet_undetermined();
            self.backend.absorb_row(&mut self.factor, &mut self.scratch.row);
        }
        in_span && self.scratch.row.next == end
    }

    /// Absorbs a row that stands for many, such as a row of a factor. It is first scaled to the
    /// size of a row of data, which is what the rank rule expects.
    pub fn absorb_summary(&mut self, first: usize, weight: f64) -> bool {
        let scale = self.summary_scale(weight);
        for part in self.scratch.row.values.iter_mut().flat_map(|vector| vector.parts_mut()) {
            *part = T::Real::narrow(part.widen() * scale);
        }
        self.absorb(first, T::Real::narrow(weight / scale / scale))
    }

    /// What [`Self::absorb_summary`] multiplies a row of this weight by.
    pub fn summary_scale(&self, weight: f64) -> f64 {
        let typical = if self.sums.weights > 0.0 { self.sums.weights } else { self.sums.unit };
        power_of_two_below(Float::sqrt(weight.abs()) / Float::sqrt(typical))
    }

    /// Takes the row past the undetermined column that it has stopped at, which it determines if it
    /// can. Returns whether it had only noise there.
    #[cold]
    fn meet_undetermined(&mut self) -> bool {
        let (shape, row) = (self.factor.shape, &mut self.scratch.row);
        let (i, innovation) = (row.next, row.values.at(row.next));
        if !row.leverage.is_finite() {
            row.skip();
            return false;
        }
        let solver = &mut Solver::new(shape, self.scratch.rest);
        let rounding = rank::rounding(self.backend, &self.factor.view(), i, solver);
        let is_noise = rank::is_noise(row, rounding, self.sums);
        self.factor.pivots[i].noise = rank::noise(rounding, self.sums, T::Real::zero());
        let gain = innovation.energy(row.weight());
        // A column too small to square stays undetermined, where the user can see it.
        let least = T::Real::FLOOR * fade_range::<T::Real>() * self.sums.unit;
        if !is_noise && gain.widen() >= least {
            // The row of R is the row over its innovation, whose square might not be in range.
            let size = innovation.modulus();
            let phase = T::from_parts(innovation.re() / size, -innovation.im() / size);
            for j in i + 1..shape.terms() + shape.outputs {
                let turned = row.values.at(j) * phase;
                self.factor.set(i, j, T::from_parts(turned.re() / size, turned.im() / size));
            }
            self.factor.set_pivot(i, gain);
            for pivot in self.factor.pivots.iter_mut().filter(|pivot| { pivot.value }.is_zero()) {
                pivot.noise = T::Real::zero();
            }
            *self.rank_checks = RankChecks::START;
            row.open();
        } else {
            row.skip();
        }
        is_noise
    }

    /// Counts row `index`, which has just been learned, and checks the rank if that is due.
    #[inline(always)]
    pub fn check_rank_if_due(&mut self, batch: &Batch<'_, T>, index: usize) {
        if self.rank_checks.rows_before() > 0 {
            self.rank_checks.count(1);
        } else if self.scratch.row.leverage.is_finite() {
            self.check_rank(batch, index);
        }
    }

    /// Makes undetermined each column that holds nothing but rounding noise.
    #[cold]
    fn check_rank(&mut self, batch: &Batch<'_, T>, index: usize) {
        // A column that has just been determined holds only the rows since, and must be given time.
        let part = self.sums.rounded_part::<T::Real>(self.rank_checks.distance as f64);
        self.rank_checks.schedule_next();
        let Scratch { row, rest } = &mut self.scratch;
        Solver::<T>::new(self.factor.shape, rest).innovations.copy_from_slice(row.innovations);
        let (order, terms, mut first) = (self.order, self.factor.shape.terms(), 1);
        let term = |j| order.value(&batch.x, index, j, terms);
        loop {
            let (factor, scratch) = (&self.factor.view(), &mut self.scratch);
            let found =
                rank::find_spurious(self.backend, factor, self.sums, part, first, term, scratch);
            let Some(i) = found else { break };
            self.drop_column(i);
            first = i + 1;
        }
        let solver = &mut Solver::new(self.factor.shape, self.scratch.rest);
        let cancels = rank::cancels(self.backend, &self.factor.view(), self.sums, solver);
        self.sums.note_cancelling(cancels);
        self.renew_noise();
    }

    /// Makes column `i` undetermined. What its row of R knew of the later columns goes to them.
    pub fn drop_column(&mut self, i: usize) {
        let weight = self.factor.view().pivot(i);
        self.scratch.row.load_factor_row(&self.factor.view(), i);
        self.scratch.row.values.put(i, T::zero());
        self.factor.clear_row(i);
        self.absorb_summary(i + 1, weight);
    }

    /// Brings the undetermined columns' bounds up to date, since they can fall as well as rise.
    pub fn renew_noise(&mut self) {
        for i in 0..self.factor.shape.terms() {
            if self.factor.view().is_undetermined(i) && self.factor.view().has_noise_bound(i) {
                let solver = &mut Solver::new(self.factor.shape, self.scratch.rest);
                let rounding = rank::rounding(self.backend, &self.factor.view(), i, solver);
                self.factor.pivots[i].noise = rank::noise(rounding, self.sums, T::Real::zero());
            }
        }
    }
}
