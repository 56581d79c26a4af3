//! The predictions and the record of a [restricted](crate::restricted) fit.

use std::sync::Arc;

use leastwise_core::{Backend, Batch, Chunk, Outputs, Real, Reshape, Scalar};

use super::needs::Needs;
use super::record_mut::RecordMut;
use crate::engine::{HeapEngine, allocate};
use crate::restricted::{ActiveSet, FreeFit, Problem, Restrictions};

/// The optimum of the engine that was looked at last.
pub(super) struct Optimum<T> {
    restrictions: Arc<Restrictions>,
    problem: Problem,
    /// One for each output.
    found: Vec<(ActiveSet, FreeFit)>,
    /// If not, its results are null.
    is_solved: bool,
    /// The fit under the equations alone, which says what the rows determine and how well.
    unbounded: FreeFit,
    whitened: Vec<Vec<f64>>,
    /// If a tuner tries several ridges, a fit with each target once, to which they are added in turn.
    ridged: Option<(HeapEngine<T>, Problem)>,
}

impl<T: Scalar> Optimum<T> {
    /// Solves an engine's fit, starting from the optimum that is `kept`.
    pub fn of<'a>(
        engine: &HeapEngine<T>,
        restrictions: &Arc<Restrictions>,
        kept: &'a mut Option<Box<Self>>,
        scratch: &mut [Chunk],
    ) -> &'a mut Self {
        kept.take_if(|kept| !Arc::ptr_eq(&kept.restrictions, restrictions));
        let optimum = kept.get_or_insert_with(|| {
            Box::new(Self {
                restrictions: restrictions.clone(),
                problem: Problem::default(),
                found: Vec::new(),
                is_solved: false,
                unbounded: FreeFit::default(),
                whitened: vec![Vec::new(); restrictions.bounds.len()],
                ridged: None,
            })
        });
        let config = engine.config();
        let has_changed = config.backend.vectorize(
            #[inline(always)]
            || optimum.problem.load(engine),
        );
        if has_changed {
            optimum.found.resize_with(config.shape.outputs, Default::default);
            match restrictions.added_ridges.is_empty() {
                true => optimum.solve(config.backend),
                false => optimum.solve_each_ridge(engine, scratch),
            }
        }
        optimum
    }

    fn solve(&mut self, backend: Backend) {
        self.is_solved = true;
        for (output, found) in self.found.iter_mut().enumerate() {
            let restrictions = self.restrictions.of_output(output);
            self.is_solved &= search(backend, &self.problem, output, restrictions, found);
        }
    }

    /// Solves outputs that take turns at several ridges.
    #[inline(never)]
    fn solve_each_ridge(&mut self, engine: &HeapEngine<T>, scratch: &mut [Chunk]) {
        let (config, restrictions) = (engine.config(), &*self.restrictions);
        let lassos = restrictions.lassos();
        let copies = restrictions.copies();
        self.ridged.take_if(|it| it.0.config().shape.outputs * copies != config.shape.outputs);
        let (ridged, problem) = self.ridged.get_or_insert_with(|| {
            let features = &Vec::from_iter((0..config.shape.features).map(Some));
            let outputs = &Vec::from_iter((0..config.shape.outputs).step_by(copies));
            let fewer = engine.reshaped(&Reshape { features, outputs }, allocate);
            (fewer.expect("fewer outputs are within the limits"), Problem::default())
        });
        ridged.copy_factor(engine, copies);
        self.is_solved = true;
        restrictions.alarm.check_guard(engine);
        let mut times = 0.0;
        for (turn, &added) in restrictions.added_ridges.iter().enumerate() {
            ridged.add_to_ridge(added, scratch);
            times += added;
            let rows = engine.factor_rows().zip(ridged.factor_rows());
            restrictions.alarm.check_pivots(
                engine,
                times,
                rows.map(|(own, ridged)| (own.pivot, ridged.pivot)),
            );
            let of_targets = self.found.chunks_exact_mut(lassos).skip(turn);
            let of_targets = of_targets.step_by(restrictions.added_ridges.len()).enumerate();
            if !config.is_restricted() {
                for (target, found) in of_targets {
                    let values = ridged.coefficients(target, scratch).map(|it| it.re().widen());
                    found[0].0.take_free(config.shape.terms(), values);
                }
                continue;
            }
            problem.load(ridged);
            for (target, found) in of_targets {
                for (lasso, found) in found.iter_mut().enumerate() {
                    let own = restrictions.of_output(lasso);
                    self.is_solved &= search(config.backend, problem, target, own, found);
                }
            }
        }
    }

    /// Whether the lasso settles every coefficient, however few the rows.
    fn is_shrunk(&self) -> bool {
        self.restrictions.lasso > 0.0 && self.problem.total_weight > 0.0
    }

    /// Predicts checked rows. `leverages` is empty unless they are wanted.
    pub fn predict(
        &mut self,
        engine: &HeapEngine<T>,
        rows: &Batch<'_, T>,
        mut out: Outputs<'_, T>,
        leverages: &mut [f64],
        scratch: &mut [Chunk],
    ) {
        let shape = engine.config().shape;
        let may_be_null = !self.problem.has_full_rank && !self.is_shrunk();
        if may_be_null {
            engine.predict(rows, out.slice(0..rows.len(), shape.outputs), scratch);
        } else {
            out.determined.fill(true);
        }
        if self.is_shrunk() {
            leverages.fill(0.0);
        } else if !leverages.is_empty() {
            super::records::leverages(engine, rows, leverages, scratch);
        }
        let has_rows = self.problem.total_weight > 0.0;
        let has_equations = !self.restrictions.equations.is_empty() && !self.is_shrunk();
        if has_equations && has_rows && (may_be_null || !leverages.is_empty()) {
            self.unbounded.factor_all(&self.problem, &self.restrictions.equations);
            for (row, determined) in out.determined.iter_mut().enumerate() {
                let value = |term: usize| match term.checked_sub(shape.intercept.into()) {
                    Some(feature) => rows.x().get(row, feature).re().widen(),
                    None => 1.0,
                };
                *determined |= self.unbounded.whiten(&self.problem, value, &mut self.whitened[0]);
                if let Some(leverage) = leverages.get_mut(row) {
                    *leverage = self.whitened[0].iter().map(|value| value * value).sum();
                }
            }
        }
        for (row, predictions) in out.predictions.chunks_exact_mut(shape.outputs).enumerate() {
            let of_outputs = self.coefficients().map(|values| values.iter().copied());
            if !(predict_row(rows, row, shape.intercept, of_outputs, predictions) && self.is_solved)
            {
                predictions.fill(T::zero());
                out.determined[row] = false;
            }
        }
    }

    /// Each output's coefficients.
    pub fn coefficients(&self) -> impl Iterator<Item = &[f64]> {
        self.found.iter().map(|(set, _)| set.coefficients())
    }

    /// Completes a record that has the figures of the unrestricted fit's rows and sums of squares.
    pub fn describe(&mut self, needs: &Needs, record: &mut RecordMut<'_>) {
        let (layout, terms, outputs) = (&needs.layout, needs.shape.terms(), needs.shape.outputs);
        let (is_shrunk, is_solved) = (self.is_shrunk(), self.is_solved);
        let Self { restrictions, problem, found, whitened, .. } = self;
        for (output, (set, fit)) in found.iter_mut().enumerate() {
            let values = set.coefficients();
            let is_pinned = |term: usize| restrictions.is_at_corner(term, values[term]);
            if let Some(figure) = layout.squares.clone().nth(2 * output) {
                record.add(figure, if is_solved { set.excess } else { f64::NAN });
            }
            if let Some(figure) = needs.ranks.clone().nth(output) {
                record.set(figure, fit.fitted_terms().filter(|&it| !is_pinned(it)).count() as f64);
            }
            for (term, figure) in
                layout.coefficients.clone().skip(output).step_by(outputs).enumerate()
            {
                let is_open =
                    || match problem.total_weight > 0.0 && !restrictions.equations.is_empty() {
                        true => fit.dependent_terms().any(|dependent| dependent == term),
                        false => problem.is_undetermined(term),
                    };
                let is_null = !is_solved || (values[term] == 0.0 && !is_shrunk && is_open());
                record.set(figure, if is_null { f64::NAN } else { values[term] });
            }
            if !layout.needs_inverse() {
                continue;
            }
            // A term's vector is 0 if it is pinned, and NaN if it has no variance to tell of.
            for (term, vector) in whitened.iter_mut().enumerate() {
                fit.whiten(problem, |other| f64::from(other == term), vector);
                if restrictions.lasso > 0.0
                    || !is_solved
                    || fit.dependent_terms().any(|it| it == term)
                {
                    vector.push(f64::NAN);
                } else {
                    vector.push(0.0);
                    vector.iter_mut().filter(|_| is_pinned(term)).for_each(|value| *value = 0.0);
                }
            }
            let element = |a: usize, b: usize| -> f64 {
                whitened[a].iter().zip(&whitened[b]).map(|(a, b)| a * b).sum()
            };
            for (term, figure) in
                layout.spreads.clone().skip(output * terms).take(terms).enumerate()
            {
                let variance = element(term, term);
                record.set(figure, if variance > 0.0 { variance.sqrt() } else { f64::NAN });
            }
            let inverse = layout.inverse.clone().skip(output * terms * terms).take(terms * terms);
            for (index, figure) in inverse.enumerate() {
                record.set(figure, element(index / terms, index % terms));
            }
        }
    }
}

/// Predicts a row from each output's coefficients. Returns `false`, and gives zeros, unless all are finite.
#[inline(always)]
pub(crate) fn predict_row<T: Scalar>(
    rows: &Batch<'_, T>,
    row: usize,
    has_intercept: bool,
    of_outputs: impl Iterator<Item = impl Iterator<Item = f64>>,
    predictions: &mut [T],
) -> bool {
    for (prediction, mut coefficients) in predictions.iter_mut().zip(of_outputs) {
        let level = if has_intercept { coefficients.next() } else { None };
        let products = rows.x().row(row).zip(coefficients).map(|(x, slope)| x.re().widen() * slope);
        *prediction =
            T::from_f64(products.fold(level.unwrap_or(0.0), |sum, product| sum + product));
    }
    let is_finite = predictions.iter().all(|value| value.is_number());
    if !is_finite {
        predictions.fill(T::zero());
    }
    is_finite
}

/// As [`ActiveSet::solve`], which is compiled here once for each back end.
#[inline(never)]
fn search(
    backend: Backend,
    problem: &Problem,
    output: usize,
    restrictions: &Restrictions,
    (set, fit): &mut (ActiveSet, FreeFit),
) -> bool {
    backend.vectorize(
        #[inline(always)]
        || set.solve(problem, output, restrictions, fit),
    )
}
