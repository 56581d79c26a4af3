//! The rank rule: telling a column that adds information from one that adds only rounding noise.
//!
//! When column i is predicted from the earlier columns with coefficients β, terms of total size
//! Σ|βⱼ|·‖column j‖ cancel. An innovation that is a few units of rounding beside them is noise. The
//! rule is the same in any units, and costs O(k²), so each undetermined column keeps its last
//! bound.

use num_traits::{Float, Zero};

use super::learn::Learner;
use super::scratch::Solver;
use super::tally::{Tally, fade_range};
use crate::factor::Factor;
use crate::kernel::Row;
use crate::storage::Lines;
use crate::{Backend, Batch, Real, Scalar};

/// A direction can be opened by rounding while few rows are known, so the columns in use are
/// reviewed 1, 16, 256, … rows after the latest opening.
#[derive(Clone, Copy)]
pub(super) struct Reviews {
    /// The rows to learn up to and including the next one that is reviewed. Never 0.
    pub countdown: u64,
    /// The rows between the latest opening and that review.
    pub distance: u64,
}

impl Reviews {
    pub const START: Self = Self { countdown: 1, distance: 1 };

    #[inline(always)]
    pub fn rows_before(&self) -> u64 {
        self.countdown - 1
    }

    #[inline(always)]
    pub fn count(&mut self, rows: u64) {
        self.countdown -= rows;
    }
}

/// Sets `solver.solution` to the coefficients that predict column `j` from the first `size` terms.
#[inline(always)]
pub(super) fn solve<T: Scalar>(
    backend: Backend,
    factor: &Factor<'_, T>,
    (j, size): (usize, usize),
    solver: &mut Solver<'_, T>,
) {
    solver.solution.clear();
    for i in 0..size {
        solver.solution.put(i, factor.get(i, j));
    }
    backend.back_substitute(factor, size, solver.solution);
}

/// The rounding error in what the earlier columns leave of column `i`, as a weighted norm over all
/// rows. Leaves β in `solver.solution`.
pub(super) fn rounding<T: Scalar>(
    backend: Backend,
    factor: &Factor<'_, T>,
    i: usize,
    solver: &mut Solver<'_, T>,
) -> f64 {
    let mut cancelled = Float::sqrt(factor.explained(i));
    if cancelled == 0.0 {
        solver.solution.clear();
        return 0.0;
    }
    solve(backend, factor, (i, i), solver);
    backend.column_energies(factor, i, solver.spare);
    for j in 0..i {
        cancelled +=
            solver.solution.at(j).modulus().widen() * Float::sqrt(solver.spare.at(j).re().widen());
    }
    // If β overflows, nothing can be shown to be noise.
    if cancelled.is_finite() { T::Real::ROUNDING * cancelled } else { 0.0 }
}

/// The largest innovation that counts as noise in a row of this leverage.
pub(super) fn noise<R: Real>(rounding: f64, tally: &Tally, leverage: R) -> R {
    R::narrow((rounding * Float::sqrt(tally.slack::<R>() + leverage.widen())).min(R::LARGEST))
}

/// Whether `row`, which has stopped at an undetermined column, has only noise there. Also returns
/// the bound for a row of no leverage.
pub(super) fn is_noise<T: Scalar>(
    backend: Backend,
    (factor, tally): (&Factor<'_, T>, &Tally),
    row: &Row<'_, T>,
    solver: &mut Solver<'_, T>,
) -> (bool, T::Real) {
    let rounding = rounding(backend, factor, row.next, solver);
    let within = row.values.at(row.next).modulus() <= noise(rounding, tally, row.leverage);
    (within && row.leverage.is_finite(), noise(rounding, tally, T::Real::zero()))
}

impl<T: Scalar> Learner<'_, T> {
    /// Takes the row past the undetermined column that it has stopped at, which it determines if it
    /// can. Returns whether it had only noise there.
    #[cold]
    pub fn meet_undetermined(&mut self) -> bool {
        let (shape, row) = (self.config.shape, &mut self.scratch.row);
        let (i, innovation) = (row.next, row.values.at(row.next));
        if !row.leverage.is_finite() {
            row.skip();
            return false;
        }
        let solver = &mut Solver::new(shape, self.scratch.rest);
        let (within, bound) =
            is_noise(self.config.backend, (&self.factor.view(), self.tally), row, solver);
        self.factor.pivots[i].noise = bound;
        let gain = innovation.energy(row.weight());
        // A column too small to square stays undetermined, where the user can see it.
        let least = T::Real::FLOOR * fade_range::<T::Real>() * self.tally.unit;
        if !within && gain.widen() >= least {
            let size = innovation.modulus();
            let phase = T::from_parts(innovation.re() / size, -innovation.im() / size);
            for j in i + 1..shape.terms() + shape.outputs {
                let turned = row.values.at(j) * phase;
                self.factor.set(i, j, T::from_parts(turned.re() / size, turned.im() / size));
            }
            self.factor.set_pivot(i, gain);
            self.factor.pivots.iter_mut().for_each(|pivot| pivot.noise = T::Real::zero());
            row.leverage = T::Real::infinity();
            *self.reviews = Reviews::START;
        }
        row.skip();
        within
    }

    /// Counts row `index`, which has just been learned, and holds a review if one is due.
    #[inline(always)]
    pub fn review_if_due(&mut self, batch: &Batch<'_, T>, index: usize) {
        if self.reviews.countdown > 1 {
            self.reviews.count(1);
        } else if self.scratch.row.leverage.is_finite() {
            self.review(batch, index);
        }
    }

    #[cold]
    fn review(&mut self, batch: &Batch<'_, T>, index: usize) {
        let distance = self.reviews.distance;
        *self.reviews =
            Reviews { countdown: distance * 15, distance: (distance * 16).min(1 << 56) };
        let shape = self.config.shape;
        Solver::<T>::new(shape, self.scratch.rest)
            .innovations
            .copy_from_slice(self.scratch.row.innovations);
        let mut first = 1;
        while let Some(i) = self.find_spurious(first, batch, index) {
            let weight = self.factor.pivots[i].value;
            self.scratch.row.load_factor_row(&self.factor.view(), i);
            self.scratch.row.values.put(i, T::zero());
            self.factor.clear_row(i);
            self.absorb_summary(i + 1, weight.widen());
            first = i + 1;
        }
        self.renew_noise();
    }

    /// The first column from `first` on that holds nothing but rounding noise.
    ///
    /// Its pivot must be at the level of rounding, and so must the reviewed row's own innovation.
    /// The second test spares columns that are merely dwarfed by one huge or heavy row.
    fn find_spurious(&mut self, first: usize, batch: &Batch<'_, T>, index: usize) -> Option<usize> {
        let (shape, backend, factor) = (self.config.shape, self.config.backend, self.factor.view());
        let (probe, solver) = (&mut self.scratch.row, &mut Solver::new(shape, self.scratch.rest));
        let suspicion = Float::sqrt(T::Real::ROUNDING);

        // The innovations of one arbitrary row of column norms estimate what cancels in every
        // column at once, so that only suspects cost a solve.
        backend.column_energies(&factor, shape.terms(), solver.spare);
        probe.values.clear();
        let mut arbitrary = (self.tally.rows % 64) as f64 / 64.0;
        for j in 0..shape.terms() {
            arbitrary = Float::fract(arbitrary * 3.0 + core::f64::consts::FRAC_1_SQRT_2);
            let multiple =
                T::Real::narrow(if j % 3 == 0 { -1.0 - arbitrary } else { 1.0 + arbitrary });
            probe.values.put(j, T::one().times(solver.spare.at(j).re().sqrt() * multiple));
        }
        probe.pass_through(0, backend, &factor);

        (first..shape.terms()).filter(|&i| !factor.is_undetermined(i)).find(|&i| {
            let size = Float::sqrt({ factor.pivots[i].value }.widen());
            if size > suspicion * probe.innovations[i].modulus().widen()
                || size > rounding(backend, &factor, i, solver)
            {
                return false;
            }
            let term = |j: usize| {
                j.checked_sub(usize::from(shape.intercept))
                    .map_or(T::one(), |j| batch.x.get(index, j))
            };
            let parts = (0..i).map(|j| {
                (solver.solution.at(j) * term(j)).modulus()
                    + (solver.innovations[j] * factor.get(j, i)).modulus()
            });
            solver.innovations[i].modulus().widen()
                < suspicion * parts.map(Real::widen).sum::<f64>()
        })
    }

    /// Brings the undetermined columns' bounds up to date, since they can fall as well as rise.
    pub fn renew_noise(&mut self) {
        for i in 0..self.config.shape.terms() {
            if !{ self.factor.pivots[i].noise }.is_zero() {
                let solver = &mut Solver::new(self.config.shape, self.scratch.rest);
                let rounding = rounding(self.config.backend, &self.factor.view(), i, solver);
                self.factor.pivots[i].noise = noise(rounding, self.tally, T::Real::zero());
            }
        }
    }
}

impl<T: Scalar> Row<'_, T> {
    /// Works out the row's innovations and leverage from pivot `first` on, leaving the undetermined
    /// columns out.
    pub(super) fn pass_through(&mut self, first: usize, backend: Backend, factor: &Factor<'_, T>) {
        self.start(first, T::Real::zero());
        backend.eliminate(factor, self);
        while self.next < factor.shape.terms() {
            self.skip();
            backend.eliminate(factor, self);
        }
    }
}
