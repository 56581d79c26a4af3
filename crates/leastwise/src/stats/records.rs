//! The records of a run of rows: keeping them, and filling them from an engine.

use std::ops::Range;
use std::sync::Arc;

use leastwise_core::{Batch, Chunk, Error, Learned, Outputs, Real, Scalar};

use super::formulas::RecordsView;
use super::needs::{Needs, StatRequest};
use super::observed::Observed;
use super::optimum::Optimum;
use super::record_mut::RecordMut;
use crate::engine::HeapEngine;
use crate::restricted::Restrictions;

/// Memory for the predictions of a run.
#[derive(Default)]
pub(crate) struct Predictions<T> {
    pub values: Vec<T>,
    pub determined: Vec<bool>,
}

impl<T: Scalar> Predictions<T> {
    #[inline]
    pub fn resized(&mut self, rows: usize, outputs: usize) -> Outputs<'_, T> {
        self.values.resize(rows * outputs, T::zero());
        self.determined.resize(rows, false);
        Outputs { predictions: &mut self.values, determined: &mut self.determined }
    }
}

/// A record for each fit of a run, and a leverage for each of its rows.
#[derive(Default)]
pub(crate) struct Records<T> {
    pub needs: Needs,
    /// For each figure, its value in each fit.
    pub values: Vec<f64>,
    /// How far apart the figures are.
    pub stride: usize,
    pub leverages: Vec<f64>,
    pub observed: Observed,
    /// That of the latest row that was learned on its own.
    latest_leverage: f64,
    /// How many of the run's fits, from the first on, have a constant among their features.
    pub(super) fits_with_constant: usize,
    /// That row's recursive residuals, or a column of A⁻¹.
    numbers: Vec<T>,
    /// The coefficients of the fit that is being described, with every output's for one term together.
    coefficients: Vec<T>,
    /// Under restrictions, the latest that was found.
    optimum: Option<Box<Optimum<T>>>,
}

impl<T: Scalar> Records<T> {
    /// Predicts rows from an engine as it stands, and records it as their only fit. The rows need not
    /// have been checked.
    #[inline]
    pub fn predict(
        &mut self,
        engine: &HeapEngine<T>,
        rows: &Batch<'_, T>,
        out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        self.make_room(0, rows.len());
        if self.is_restricted() {
            let rows = &Batch::features(engine.config(), rows.x())?;
            self.predict_checked(engine, rows, 0..rows.len(), out, scratch);
        } else {
            engine.check_and_predict(rows.x(), out, scratch)?;
            self.note_leverages(engine, rows, 0..rows.len(), scratch);
        }
        self.describe(0, engine, scratch);
        Ok(())
    }

    /// Predicts some of a run's checked rows from an engine as it stands, and notes their leverages.
    #[inline]
    pub fn predict_checked(
        &mut self,
        engine: &HeapEngine<T>,
        given: &Batch<'_, T>,
        rows: Range<usize>,
        out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) {
        let own = &given.slice(rows.clone());
        if const { !T::COMPLEX }
            && let Some(restrictions) = &self.needs.restrictions
        {
            let leverages = &mut self.leverages[if self.needs.leverages { rows } else { 0..0 }];
            let optimum = Optimum::of(engine, restrictions, &mut self.optimum, scratch);
            optimum.predict(engine, own, out, leverages, scratch);
        } else {
            engine.predict(own, out, scratch);
            self.note_leverages(engine, given, rows, scratch);
        }
    }

    /// Each output's coefficients in an engine's fit, under the restrictions.
    pub fn optima(
        &mut self,
        engine: &HeapEngine<T>,
        restrictions: &Arc<Restrictions>,
        scratch: &mut [Chunk],
    ) -> impl Iterator<Item = &[f64]> + use<'_, T> {
        Optimum::of(engine, restrictions, &mut self.optimum, scratch).coefficients()
    }

    /// Whether each fit must be solved, so that no kernel can give its predictions or its record.
    #[inline]
    pub fn is_restricted(&self) -> bool {
        self.needs.restrictions.is_some()
    }

    #[inline]
    pub fn prepare(&mut self, engine: &HeapEngine<T>, request: StatRequest<'_>) {
        let is_restricted = self.is_restricted() || request.restrictions.is_some();
        let may_need = request.min_rows > 0 || is_restricted || engine.config().observes_errors();
        if self.needs.layout.width > 0 || !request.stats.is_empty() || may_need {
            self.needs = Needs::new(engine, request);
        }
    }

    /// Makes room for a run that learns so many rows, and predicts so many.
    #[inline]
    pub fn make_room(&mut self, learned: usize, predicted: usize) {
        self.fits_with_constant = 0;
        // An odd number of cache lines keeps long columns out of each other's cache sets.
        self.stride = if learned < 64 { learned + 1 } else { learned.next_multiple_of(16) + 8 };
        let length = self.stride * self.needs.figures();
        if length > self.values.len() {
            self.values.resize(length, 0.0);
        }
        if self.needs.leverages && predicted > self.leverages.len() {
            self.leverages.resize(predicted, 0.0);
        }
    }

    #[inline]
    pub fn fits(&self) -> RecordsView<'_> {
        RecordsView { needs: &self.needs, values: &self.values, stride: self.stride }
    }

    /// Whether a fit has too few rows to give results.
    #[inline]
    pub fn is_short(&self, fit: usize) -> bool {
        self.needs.min_rows > 0 && self.fits().get(fit).rows() < self.needs.min_rows as f64
    }

    /// The fits as the kernels have described them, and the figures that observers add to those.
    pub fn split_off_observed(&mut self) -> (RecordsView<'_>, &mut [f64]) {
        let stride = self.stride;
        let all = &mut self.values[..self.needs.figures() * stride];
        let (values, observed) = all.split_at_mut(self.needs.layout.width * stride);
        (RecordsView { needs: &self.needs, values, stride }, observed)
    }

    /// One figure's value in each fit.
    #[inline]
    pub fn figure(&self, index: usize) -> &[f64] {
        &self.values[index * self.stride..][..self.stride]
    }

    /// The same, for writing.
    #[inline]
    pub fn figure_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.stride..][..self.stride]
    }

    /// Where the next row's recursive residuals are to go, if they are needed.
    #[inline]
    pub fn residuals(&mut self) -> &mut [T] {
        let count = self.needs.layout.recursive_residuals.len() >> u8::from(T::COMPLEX);
        self.numbers.resize(count, T::zero());
        &mut self.numbers
    }

    /// Notes what the engine has said of the row that has led to a fit.
    #[inline]
    pub fn note_row(&mut self, fit: usize, learned: Learned) {
        self.latest_leverage = learned.leverage;
        let start = self.needs.layout.recursive_residuals.start;
        let mut record = RecordMut { values: &mut self.values, stride: self.stride, fit };
        for (output, &residual) in self.numbers.iter().enumerate() {
            record.set_number(start, output, if learned.has_residuals { residual } else { null() });
        }
    }

    /// The leverage of a run's only row, which was either worked out or found in learning it.
    #[inline]
    pub fn only_leverage(&self) -> f64 {
        let is_worked_out = self.needs.leverages && !self.is_restricted();
        // A run may have no row of its own, and only learn those that a delay has held back.
        self.leverages.first().filter(|_| is_worked_out).map_or(self.latest_leverage, |&it| it)
    }

    /// Works out some rows' leverages against an engine as it stands, if they are needed.
    #[inline]
    fn note_leverages(
        &mut self,
        engine: &HeapEngine<T>,
        given: &Batch<'_, T>,
        rows: Range<usize>,
        scratch: &mut [Chunk],
    ) {
        if self.needs.leverages {
            leverages(engine, &given.slice(rows.clone()), &mut self.leverages[rows], scratch);
        }
    }

    /// Fills in a fit's record from the engine that holds it.
    #[inline]
    pub fn describe(&mut self, fit: usize, engine: &HeapEngine<T>, scratch: &mut [Chunk]) {
        if self.needs.layout.width > 0 {
            self.fill(fit, engine, scratch);
        }
    }

    /// Gives the fits up to the `last` the same record as the `first`.
    pub fn repeat(&mut self, first: usize, last: usize) {
        for figure in self.values.chunks_mut(self.stride).take(self.needs.layout.width) {
            let value = figure[first];
            figure[first..=last].fill(value);
        }
    }

    fn fill(&mut self, fit: usize, engine: &HeapEngine<T>, scratch: &mut [Chunk]) {
        let layout = &self.needs.layout;
        let mut record = RecordMut { values: &mut self.values, stride: self.stride, fit };
        let terms = engine.config().shape.terms();
        let outputs = engine.config().shape.outputs;
        let sums = engine.weight_sums();
        if !layout.sample.is_empty() {
            let rank = engine.undetermined().filter(|is| !is).count();
            let sample = [sums.rows as f64, sums.fades, sums.squared_fades, rank as f64];
            layout.sample.clone().zip(sample).for_each(|(figure, value)| record.set(figure, value));
        }
        for (output, figure) in layout.squares.clone().step_by(2).enumerate() {
            let squares = engine.sums_of_squares(output);
            record.set(figure, squares.objective);
            record.set(figure + 1, squares.total);
        }
        if engine.has_own_constant() {
            self.fits_with_constant = fit + 1;
        }
        layout.ridge_fade.clone().for_each(|figure| record.set(figure, sums.ridge_fade));
        // Under restrictions, the coefficients that are recorded are the optimum's.
        let needs_coefficients =
            self.needs.restrictions.is_none() && !layout.coefficients.is_empty();
        if needs_coefficients || !layout.magnitudes.is_empty() {
            self.coefficients.resize(terms * outputs, T::zero());
            engine.all_coefficients(&mut self.coefficients, scratch);
        }
        if !layout.magnitudes.is_empty() {
            layout.magnitudes.clone().for_each(|figure| record.set(figure, 0.0));
            for (values, energy) in self.coefficients.chunks(outputs).zip(engine.energies(scratch))
            {
                for (figure, value) in layout.magnitudes.clone().zip(values) {
                    let (re, im) = (value.re().widen(), value.im().widen());
                    record.add(figure, re.energy(energy) + im.energy(energy));
                }
            }
        }
        if !layout.held.is_empty() {
            for (figure, is_held) in layout.held.clone().zip(engine.held()) {
                record.set(figure, is_held.into());
            }
        }
        if const { !T::COMPLEX }
            && let Some(restrictions) = &self.needs.restrictions
        {
            let optimum = Optimum::of(engine, restrictions, &mut self.optimum, scratch);
            return optimum.describe(&self.needs, &mut record);
        }
        if needs_coefficients {
            for (term, is_null) in engine.undetermined().enumerate() {
                if is_null {
                    self.coefficients[term * outputs..][..outputs].fill(null());
                }
            }
            record.set_numbers(layout.coefficients.start, &self.coefficients);
        }
        let spreads = layout.spreads.clone().zip(engine.undetermined());
        for (term, (figure, is_null)) in spreads.enumerate() {
            let variance = if is_null { f64::NAN } else { engine.inverse_diagonal(term, scratch) };
            record.set(figure, variance.sqrt());
        }
        if layout.inverse.is_empty() {
            return;
        }
        for (column, is_null) in engine.undetermined().enumerate() {
            self.numbers.clear();
            self.numbers.resize(terms, T::zero());
            self.numbers[column] = T::one();
            engine.apply_inverse(&mut self.numbers, scratch);
            for (row, (&value, is)) in self.numbers.iter().zip(engine.undetermined()).enumerate() {
                let value = if is || is_null { null() } else { value };
                record.set_number(layout.inverse.start, row * terms + column, value);
            }
        }
    }
}

/// Whether a fit knows nothing of its intercept. With a ridge it predicts all the same.
#[inline]
pub(crate) fn lacks_intercept<T: Scalar>(engine: &HeapEngine<T>) -> bool {
    engine.config().shape.intercept && engine.weight_sums().rows == 0
}

/// Sets `out` to some rows' leverages against an engine as it stands.
#[inline]
pub(crate) fn leverages<T: Scalar>(
    engine: &HeapEngine<T>,
    rows: &Batch<'_, T>,
    out: &mut [f64],
    scratch: &mut [Chunk],
) {
    if lacks_intercept(engine) {
        out.fill(f64::INFINITY);
    } else {
        engine.leverages(rows, out, scratch);
    }
}

/// NaN in every part.
pub(super) fn null<T: Scalar>() -> T {
    T::from_parts(T::Real::narrow(f64::NAN), T::Real::narrow(f64::NAN))
}
