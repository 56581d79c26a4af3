//! Reading the fit out of an engine. Terms are numbered with the intercept, if any, first.

use num_traits::{Float, Zero};

use super::{Engine, Parts};
use crate::factor::{Factor, vector_start};
use crate::learning::constant::Moments;
use crate::learning::floor::Mark;
use crate::learning::solver::{Scratch, Solver};
use crate::learning::sums::ScaledSums;
use crate::storage::{Chunk, Vector, Vectors};
use crate::withhold::ridge_vouches;
use crate::{Baseline, Drift, Real, Scalar, TargetRange};

/// Sums over the rows in a fit, each row faded to what it now weighs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WeightSums {
    /// The number of rows, unfaded.
    pub rows: u64,
    /// The sum of the rows' weights times their fades.
    pub weights: f64,
    /// W₁, the sum of the rows' fades.
    pub fades: f64,
    /// W₂, the sum of the squares of the rows' fades.
    pub squared_fades: f64,
    /// What is left of the ridge's weight.
    pub ridge_fade: f64,
}

/// The weighted sums of squares of one output.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SumsOfSquares {
    /// The least value of the objective: the squared residuals and the ridge term.
    pub objective: f64,
    /// That of the targets, about their mean if there is an intercept or the features have a
    /// [constant](Engine::has_own_constant). It is 0 if it is only rounding.
    pub total: f64,
}

/// A pivot and its row of R.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FactorRow<'a, R> {
    /// The element of D.
    pub pivot: f64,
    /// The place of the first value, which is at or before the diagonal's, and begins a vector.
    pub first: usize,
    /// Those of the places and then of the outputs, padded to whole vectors.
    pub values: &'a [R],
}

impl<T: Scalar, B: AsRef<[Chunk]>> Engine<T, B> {
    /// Sums over the rows in the fit.
    #[inline]
    pub fn weight_sums(&self) -> WeightSums {
        let sums = &self.progress.sums;
        WeightSums {
            rows: sums.rows,
            weights: sums.weights / sums.unit,
            fades: sums.fades / sums.unit,
            squared_fades: sums.squared_fades / sums.unit / sums.unit,
            ridge_fade: sums.ridge / sums.unit,
        }
    }

    /// The sum of the rows' weights, as faded for the feature in this place of the factor.
    #[inline]
    pub fn weights_at(&self, place: usize) -> f64 {
        let sums = &self.progress.sums;
        let own = (place < self.config.drifting_terms()).then(|| self.drift_records().2[place]);
        own.map_or(sums.weights, |pace| pace.weights) / sums.unit
    }

    /// The terms that drift, shortest half-life first.
    pub fn drift(&self) -> impl Iterator<Item = Drift> + '_ {
        let (order, _, paces) = self.drift_records();
        order.iter().zip(paces).map(|(entry, pace)| {
            let feature = usize::from(entry.term).checked_sub(self.config.shape.intercept.into());
            Drift { feature: feature.unwrap_or(Drift::INTERCEPT), half_life: pace.half_life }
        })
    }

    /// Whether drift has put the factor's columns in another order than the terms'.
    #[inline(always)]
    pub fn is_reordered(&self) -> bool {
        self.is_reordered
    }

    /// The term that has this column of the factor.
    #[inline(always)]
    pub fn term_at(&self, place: usize) -> usize {
        self.order().term(place)
    }

    /// The factor, [place](Engine::term_at) by place. It is for real numbers, since the parts of complex ones lie
    /// apart.
    #[inline(always)]
    pub fn factor_rows(&self) -> impl Iterator<Item = FactorRow<'_, T::Real>> {
        let (Factor { shape, mut vectors, pivots, .. }, per_unit) =
            (self.factor(), self.progress.sums.unit.recip());
        pivots.iter().enumerate().map(move |(place, pivot)| {
            let own = vectors.split_off(..shape.vectors::<T>() - place / Vector::<T>::LANES);
            let values = bytemuck::cast_slice(own.unwrap_or_default());
            FactorRow {
                pivot: { pivot.value }.widen() * per_unit,
                first: vector_start::<T>(place),
                values,
            }
        })
    }

    /// An output's moments, if the fit has an intercept whose row of R does not give them.
    #[inline(always)]
    fn moments_under_drift(&self, output: usize) -> Option<Moments> {
        (self.config.drifting > 0 && self.config.shape.intercept)
            .then(|| self.drift_records().1[output])
    }

    /// An output's residual and total sums of squares.
    pub fn sums_of_squares(&self, output: usize) -> SumsOfSquares {
        let (shape, factor, unit) = (self.config.shape, self.factor(), self.progress.sums.unit);
        let squares = factor.squares.of(output);
        let (total, level) = if let Some(moments) = self.moments_under_drift(output) {
            (moments.squares, moments.mean.energy(moments.weight))
        } else if shape.intercept {
            let mean = factor.get(0, shape.terms() + output);
            (squares.total, mean.energy(factor.pivots[0].value).widen())
        } else if let Some(moments) = self.runs().map(|runs| runs.moments[output]) {
            // One row has no spread, whatever rounding the rows that were removed have left.
            let squares = if self.progress.sums.rows > 1 { moments.squares } else { 0.0 };
            (squares, moments.mean.energy(moments.weight))
        } else {
            (squares.total, 0.0)
        };
        let total = if total > level * T::Real::ROUNDING * T::Real::ROUNDING { total } else { 0.0 };
        SumsOfSquares { objective: squares.residual.max(0.0) / unit, total: total / unit }
    }

    /// Whether the model has no intercept, but some adjacent features have had the same sum, other
    /// than 0, in every row learned since the last reset. One constant column does, and so does a
    /// full set of dummies. It is true until a row shows otherwise.
    #[inline]
    pub fn has_own_constant(&self) -> bool {
        self.progress.may_have_constant
    }

    /// For each term, whether it has so far added nothing to the terms before it.
    pub fn undetermined(&self) -> impl DoubleEndedIterator<Item = bool> + ExactSizeIterator + '_ {
        let (factor, order) = (self.factor(), self.order());
        (0..factor.pivots.len()).map(move |term| factor.is_undetermined(order.place(term)))
    }

    /// For each term, whether it is held, by the guard or because no row has renewed it for so long
    /// that only rounding would be left.
    pub fn held(&self) -> impl Iterator<Item = bool> + '_ {
        let Parts { holds, watches, .. } = self.parts();
        let order = self.order();
        let places = (0..holds.len()).map(move |term| order.place(term));
        places.map(|i| holds[i].is(Mark::Held) || watches[i].held != 0.0)
    }

    /// Whether the guard needs the next row to be learned on its own, as it does after an outlier
    /// and at start-up.
    #[inline]
    pub fn is_in_burst(&self) -> bool {
        self.progress.schedule.in_burst
    }

    /// Whether the guard has acted, or has seen a pivot fall so far that it soon may.
    #[inline]
    pub fn is_guard_alert(&self) -> bool {
        self.config.guard && (self.progress.schedule.watching || self.guard_actions() > 0)
    }

    /// Whether the guard is on, and has begun to note how high the pivots get.
    pub fn has_guarded_peaks(&self) -> bool {
        self.config.guard && self.parts().watches.iter().any(|watch| watch.peak > 0.0)
    }

    /// How often the guard has acted.
    pub fn guard_actions(&self) -> u64 {
        self.progress.schedule.actions
    }

    /// An output's coefficient for each term, with 0 for those that are undetermined.
    #[inline]
    pub fn coefficients<'s>(
        &self,
        output: usize,
        scratch: &'s mut [Chunk],
    ) -> impl Iterator<Item = T> + use<'s, T, B> {
        let (shape, terms) = (self.config.shape, self.config.shape.terms());
        assert!(output < shape.outputs);
        let mut solver = Solver::new(shape, scratch);
        solver.solve(self.config.backend, &self.factor(), terms + output);
        self.order().sort_by_term(solver.solution, solver.spare);
        (0..terms).map(move |i| solver.solution.at(i))
    }

    /// Sets `out` to each output's [coefficient](Engine::coefficients) for the first term, then for the
    /// second, and so on.
    ///
    /// # Panics
    /// If `out` is too short.
    #[cfg(feature = "std")]
    #[inline]
    pub fn all_coefficients(&self, out: &mut [T], scratch: &mut [Chunk]) {
        const FEWEST_TOGETHER: usize = 8;
        let outputs = self.config.shape.outputs;
        if outputs >= FEWEST_TOGETHER {
            return self.substitute_together(out);
        }
        for output in 0..outputs {
            let values = self.coefficients(output, scratch).enumerate();
            values.for_each(|(term, value)| out[term * outputs + output] = value);
        }
    }

    /// Back substitution with the outputs across the lanes.
    #[cfg(feature = "std")]
    #[inline(never)]
    fn substitute_together(&self, out: &mut [T]) {
        let (shape, factor) = (self.config.shape, self.factor());
        let part =
            |place| self.term_at(place) * shape.outputs..(self.term_at(place) + 1) * shape.outputs;
        for place in (0..shape.terms()).rev() {
            let first = shape.terms() - vector_start::<T>(place);
            let targets = factor.row(place).list(first..first + shape.outputs);
            out[part(place)].iter_mut().zip(targets).for_each(|(to, from)| *to = from);
            for later in (place + 1..shape.terms()).rev() {
                let parts = out.get_disjoint_mut([part(place), part(later)]);
                let [own, known] = parts.expect("each term has a part of its own");
                let multiple = factor.get(place, later);
                self.config.backend.vectorize(
                    #[inline(always)]
                    || {
                        own.iter_mut()
                            .zip(&*known)
                            .for_each(|(own, &known)| *own -= multiple * known)
                    },
                );
            }
        }
    }

    /// Each term's element on the diagonal of A; see [`Engine::apply_inverse`].
    pub fn energies<'s>(
        &self,
        scratch: &'s mut [Chunk],
    ) -> impl Iterator<Item = f64> + use<'s, T, B> {
        let (terms, unit) = (self.config.shape.terms(), self.progress.sums.unit);
        let solver = Solver::new(self.config.shape, scratch);
        self.config.backend.column_energies(&self.factor(), terms, solver.solution);
        self.order().sort_by_term(solver.solution, solver.spare);
        (0..terms).map(move |term| solver.solution.at(term).re().widen() / unit)
    }

    /// Whether any of the fit's predictions could be [absurd](Baseline::is_absurd).
    #[inline]
    pub fn may_withhold(&self) -> bool {
        let sums = &self.progress.sums;
        sums.rows > 0 && !(self.always_predicts && ridge_vouches(sums.ridge, sums.unit))
    }

    /// What the fit knows of an output, to judge its predictions by.
    #[inline(always)]
    pub fn baseline(&self, output: usize) -> Baseline {
        let (factor, sums, range) =
            (&self.factor(), &self.progress.sums, self.withholding()[output].range);
        let baseline = baseline_of(factor, sums, output, range, self.always_predicts);
        let moments = self.moments_under_drift(output);
        moments.map_or(baseline, |it| Baseline {
            mean: [it.mean.re, it.mean.im],
            total: it.squares,
            ..baseline
        })
    }

    /// Replaces `vector`, which has a value for each term, by A⁻¹·`vector`. A is XᴴWX plus the
    /// ridge, less the rows and columns of the undetermined terms, which get 0.
    pub fn apply_inverse(&self, vector: &mut [T], scratch: &mut [Chunk]) {
        let (shape, backend, factor) = (self.config.shape, self.config.backend, self.factor());
        let Scratch { mut row, .. } = Scratch::new(shape, scratch);
        row.values.clear();
        let order = self.order();
        (0..vector.len())
            .for_each(|term| row.values.put(order.place(term), vector[term].conjugate()));
        row.pass_through(0, backend, &factor);
        row.values.clear();
        for i in (0..shape.terms()).filter(|&i| !factor.is_undetermined(i)) {
            let inverse =
                T::Real::narrow(self.progress.sums.unit) * { factor.pivots[i].value }.recip();
            row.values.put(i, row.innovations[i].conjugate().times(inverse));
        }
        backend.back_substitute(&factor, shape.terms(), row.values);
        (0..vector.len()).for_each(|term| vector[term] = row.values.at(order.place(term)));
    }

    /// Replaces `vector`, which has a value for each term, by S·`vector`, where S·Sᴴ = A⁻¹; see
    /// [`Engine::apply_inverse`]. That gives independent normal values the covariance A⁻¹.
    pub fn apply_inverse_root(&self, vector: &mut [T], scratch: &mut [Chunk]) {
        let factor = self.factor();
        let Scratch { row, .. } = Scratch::new(self.config.shape, scratch);
        row.values.clear();
        for i in (0..vector.len()).filter(|&i| !factor.is_undetermined(i)) {
            let spread = Float::sqrt(self.progress.sums.unit / factor.pivot(i));
            row.values.put(i, vector[i].times(T::Real::narrow(spread)));
        }
        self.config.backend.back_substitute(&factor, vector.len(), row.values);
        (0..vector.len()).for_each(|term| vector[term] = row.values.at(self.order().place(term)));
    }

    /// A term's element on the diagonal of A⁻¹; see [`Engine::apply_inverse`].
    pub fn inverse_diagonal(&self, term: usize, scratch: &mut [Chunk]) -> f64 {
        let (Scratch { mut row, .. }, factor) =
            (Scratch::new(self.config.shape, scratch), self.factor());
        row.values.clear();
        let place = self.order().place(term);
        row.values.put(place, T::one());
        row.pass_through(place, self.config.backend, &factor);
        row.leverage.widen() * self.progress.sums.unit
    }
}

/// The baseline of an output whose targets have this `range`, in a fit whose terms do not drift.
#[inline(always)]
pub(super) fn baseline_of<T: Scalar>(
    factor: &Factor<'_, T>,
    sums: &ScaledSums,
    output: usize,
    range: TargetRange,
    always_predicts: bool,
) -> Baseline {
    let shape = factor.shape;
    let mean = if shape.intercept { factor.get(0, shape.terms() + output) } else { T::zero() };
    Baseline {
        range,
        mean: [mean.re().widen(), mean.im().widen()],
        total: factor.squares.of(output).total,
        objective: factor.squares.of(output).residual,
        weights: sums.weights,
        fades: sums.fades,
        squared_fades: sums.squared_fades,
        ridge: if always_predicts { sums.ridge } else { 0.0 },
        unit: sums.unit,
        rank: factor.pivots.iter().filter(|pivot| !{ pivot.value }.is_zero()).count() as u32,
        means: shape.intercept.into(),
    }
}
