//! The rank rule: telling a column that adds information from one that adds only rounding noise.
//!
//! When column i is predicted from the earlier columns with coefficients β, terms of total size
//! Σ|βⱼ|·‖column j‖ cancel. An innovation that is a few units of rounding beside them is noise. The
//! rule is the same in any units, and costs O(k²), so each undetermined column keeps its last
//! bound.
//!
//! In single precision the factor's own errors, which grow as √rows, would soon hide a column that
//! moves slowly beside its size. So sums are compensated whenever a column [`cancels`].

use num_traits::{Float, Zero};

use super::solver::{Scratch, Solver};
use super::sums::ScaledSums;
use crate::factor::Factor;
use crate::kernel::Row;
use crate::storage::Vectors;
use crate::{Backend, Real, Scalar};

/// A column cancels if its sum of squares is over this many times what the earlier ones leave
/// of it.
const CANCELLING: f64 = 16_384.0;

/// A direction can be opened by rounding while few rows are known, so the columns in use are
/// checked 1, 16, 256, … rows after the latest opening.
#[derive(Clone, Copy)]
pub(crate) struct RankChecks {
    /// The rows to learn up to and including the next one that is checked. Never 0.
    pub countdown: u64,
    /// The rows between the latest opening and that check.
    pub distance: u64,
}

impl RankChecks {
    pub const START: Self = Self { countdown: 1, distance: 1 };

    /// The schedule so many rows after an opening, if the checks among those have passed.
    #[cfg(not(one_lane))]
    pub fn passed(rows: u64) -> Self {
        let distance = 16u64.pow(rows.checked_ilog(16).map_or(0, |power| power + 1));
        Self { countdown: distance - rows, distance }
    }

    #[inline(always)]
    pub fn rows_before(&self) -> u64 {
        self.countdown - 1
    }

    #[inline(always)]
    pub fn count(&mut self, rows: u64) {
        debug_assert!(rows < self.countdown);
        self.countdown -= rows;
    }

    /// Begins the wait that follows a check.
    pub fn schedule_next(&mut self) {
        *self = Self { countdown: self.distance * 15, distance: (self.distance * 16).min(1 << 56) };
    }

    /// Makes a check due at the next row, for a pivot that has fallen far.
    pub fn bring_forward(&mut self) {
        *self = Self { countdown: 1, distance: (self.distance / 16).max(1) };
    }
}

/// The rounding error in what the earlier columns leave of column `i`, as a weighted norm over all
/// rows. Leaves β in `solver.solution`.
pub(crate) fn rounding<T: Scalar>(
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
    solver.solve(backend, factor, i);
    backend.column_energies(factor, i, solver.spare);
    for j in 0..i {
        cancelled +=
            solver.solution.at(j).modulus().widen() * Float::sqrt(solver.spare.at(j).re().widen());
    }
    // If β overflows, nothing can be shown to be noise.
    if cancelled.is_finite() { T::Real::ROUNDING * cancelled } else { 0.0 }
}

/// The largest innovation that counts as noise in a row of this leverage.
pub(crate) fn noise<R: Real>(rounding: f64, sums: &ScaledSums, leverage: R) -> R {
    R::narrow((rounding * Float::sqrt(sums.slack::<R>() + leverage.widen())).min(R::LARGEST))
}

/// Whether `row`, which has stopped at an undetermined column of this [`rounding`], has only noise
/// there.
pub(crate) fn is_noise<T: Scalar>(row: &Row<'_, T>, rounding: f64, sums: &ScaledSums) -> bool {
    row.leverage.is_finite()
        && row.values.at(row.next).modulus() <= noise(rounding, sums, row.leverage)
}

/// Whether the type has compensated sums, and some column is so large beside its variation that
/// plain sums would round away much of what a row adds to it.
pub(crate) fn cancels<T: Scalar>(
    backend: Backend,
    factor: &Factor<'_, T>,
    sums: &ScaledSums,
    solver: &mut Solver<'_, T>,
) -> bool {
    if T::Real::LONG_MEMORY.is_infinite() {
        return false;
    }
    let terms = factor.shape.terms();
    backend.column_energies(factor, terms, solver.spare);
    let energy = |j: usize| match j.checked_sub(terms) {
        Some(output) => factor.explained(j) + factor.squares.of(output).residual,
        None => solver.spare.at(j).re().widen(),
    };
    // A mean that drifts moves by a like step at every row, so its roundings do not average out.
    // The steps shrink as rows add up, and by the next check there are 16 times as many.
    let shrinking = (sums.effective_rows() / 256.0).clamp(1.0, 16.0);
    let mean_cancels = |j: usize| {
        let level = factor.get(0, j).energy(factor.pivots[0].value).widen();
        level * shrinking * shrinking > CANCELLING * (energy(j) - level)
    };
    // A target is spared the first test, since it may rightly be fitted to many digits.
    (0..terms).any(|i| energy(i) > CANCELLING * factor.pivot(i))
        || (1..terms + factor.shape.outputs).any(mean_cancels)
}

/// The first column from `first` on that holds nothing but rounding noise.
///
/// Its pivot must be at the level of rounding, and so must the innovation of the latest row, whose
/// values `term` gives and whose innovations are in the solver. The second test spares columns that
/// are merely dwarfed by one huge or heavy row. A pivot is allowed the rounding of this `part` of
/// the rows.
pub(crate) fn find_spurious<T: Scalar>(
    backend: Backend,
    factor: &Factor<'_, T>,
    sums: &ScaledSums,
    part: f64,
    first: usize,
    term: impl Fn(usize) -> T,
    Scratch { row: probe, rest }: &mut Scratch<'_, T>,
) -> Option<usize> {
    let (shape, solver) = (factor.shape, &mut Solver::new(factor.shape, rest));
    let suspicion = Float::sqrt(T::Real::ROUNDING);

    // The innovations of one arbitrary row of column norms estimate what cancels in every column
    // at once, so that only suspects cost a solve.
    backend.column_energies(factor, shape.terms(), solver.spare);
    probe.values.clear();
    let mut arbitrary = (sums.rows % 64) as f64 / 64.0;
    for j in 0..shape.terms() {
        arbitrary = Float::fract(arbitrary * 3.0 + core::f64::consts::FRAC_1_SQRT_2);
        let multiple = T::Real::narrow(if j % 3 == 0 { -1.0 - arbitrary } else { 1.0 + arbitrary });
        probe.values.put(j, T::one().times(solver.spare.at(j).re().sqrt() * multiple));
    }
    probe.pass_through(0, backend, factor);

    (first..shape.terms()).filter(|&i| !factor.is_undetermined(i)).find(|&i| {
        let size = Float::sqrt(factor.pivot(i));
        let is_clear = size > suspicion * probe.innovations[i].modulus().widen();
        !is_clear && size <= rounding(backend, factor, i, solver) * Float::sqrt(part) && {
            let cancelled = (0..i).map(|j| {
                (solver.solution.at(j) * term(j)).modulus()
                    + (solver.innovations[j] * factor.get(j, i)).modulus()
            });
            let cancelled: f64 = cancelled.map(Real::widen).sum();
            solver.innovations[i].modulus().widen() < suspicion * cancelled
        }
    })
}

impl<T: Scalar> Row<'_, T> {
    /// Works out the row's innovations and leverage from pivot `first` on, leaving the undetermined
    /// columns out.
    pub(crate) fn pass_through(&mut self, first: usize, backend: Backend, factor: &Factor<'_, T>) {
        self.start(first, T::Real::zero());
        backend.eliminate(factor, self);
        while self.next < factor.shape.terms() {
            self.skip();
            backend.eliminate(factor, self);
        }
    }
}
