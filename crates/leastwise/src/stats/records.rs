//! The records of a run of rows: keeping them, and filling them from an engine.

use std::ops::Range;

use leastwise_core::{Batch, Chunk, Learned, Real, Scalar};

use super::distribution::Quantile;
use super::fit::{Fits, HeapEngine};
use super::needs::{Needs, Request};
use super::observed::Observed;
use super::stat::Stat;

/// A record for each fit of a run, and a leverage for each of its rows.
pub(crate) struct Records<T> {
    pub needs: Needs,
    pub values: Vec<f64>,
    pub leverages: Vec<f64>,
    pub observed: Observed,
    /// That of the latest row that was learned on its own.
    pub latest_leverage: f64,
    /// How many of the run's fits, from the first on, have a constant among their features.
    pub(super) fits_with_constant: usize,
    pub(super) quantile: Option<Quantile>,
    /// That row's recursive residuals, or a column of A⁻¹.
    numbers: Vec<T>,
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self {
            needs: Needs::default(),
            values: Vec::new(),
            leverages: Vec::new(),
            observed: Observed::default(),
            latest_leverage: 0.0,
            fits_with_constant: 0,
            quantile: None,
            numbers: Vec::new(),
        }
    }
}

impl<T: Scalar> Records<T> {
    /// The record of one engine as it stands, with all that these statistics need.
    pub fn of(engine: &HeapEngine<T>, stats: &[Stat], scratch: &mut [Chunk]) -> Self {
        let mut records = Self::default();
        records.prepare(engine, Request { stats, ..Request::default() });
        records.make_room(0, 0);
        records.describe(0, engine, scratch);
        records
    }

    #[inline]
    pub fn prepare(&mut self, engine: &HeapEngine<T>, request: Request<'_>) {
        let may_need = request.counts_rows || engine.config().observes_errors();
        if self.needs.layout.width > 0 || !request.stats.is_empty() || may_need {
            self.needs = Needs::new(engine, request);
        }
    }

    /// Makes room for a run that learns so many rows, and predicts so many.
    #[inline]
    pub fn make_room(&mut self, learned: usize, predicted: usize) {
        self.fits_with_constant = 0;
        let length = (learned + 1) * self.needs.layout.width;
        if length > self.values.len() {
            self.values.resize(length, 0.0);
        }
        if self.needs.leverages && predicted > self.leverages.len() {
            self.leverages.resize(predicted, 0.0);
        }
    }

    /// The records, to be read as fits with this engine's settings.
    #[inline]
    pub fn fits<'a>(&'a self, engine: &'a HeapEngine<T>) -> Fits<'a, T> {
        Fits::new(engine, &self.needs.layout, &self.values, &self.observed.covariances)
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
        let layout = &self.needs.layout;
        let places = &mut self.values[fit * layout.width..][layout.recursive_residuals.clone()];
        if learned.has_residuals {
            put(places, 0, 1, self.numbers.iter().copied());
        } else {
            places.fill(f64::NAN);
        }
    }

    /// Works out some rows' leverages against an engine as it stands, if they are needed.
    #[inline]
    pub fn note_leverages(
        &mut self,
        engine: &HeapEngine<T>,
        given: &Batch<'_, T>,
        rows: Range<usize>,
        scratch: &mut [Chunk],
    ) {
        if self.needs.leverages {
            rows.for_each(|row| self.leverages[row] = engine.leverage(given, row, scratch));
        }
    }

    /// Fills in a fit's record from the engine that holds it.
    #[inline]
    pub fn describe(&mut self, fit: usize, engine: &HeapEngine<T>, scratch: &mut [Chunk]) {
        if self.needs.layout.width > 0 {
            self.fill(fit, engine, scratch);
        }
    }

    fn fill(&mut self, fit: usize, engine: &HeapEngine<T>, scratch: &mut [Chunk]) {
        let layout = &self.needs.layout;
        let record = &mut self.values[fit * layout.width..][..layout.width];
        let terms = engine.config().shape.terms();
        let outputs = engine.config().shape.outputs;
        let sums = engine.weight_sums();
        if !layout.sample.is_empty() {
            let rank = engine.undetermined().filter(|is| !is).count();
            let sample = [sums.rows as f64, sums.fades, sums.squared_fades, rank as f64];
            record[layout.sample.clone()].copy_from_slice(&sample);
        }
        for (output, pair) in record[layout.squares.clone()].chunks_exact_mut(2).enumerate() {
            let squares = engine.sums_of_squares(output);
            pair.copy_from_slice(&[squares.objective, squares.total]);
        }
        if engine.has_own_constant() {
            self.fits_with_constant = fit + 1;
        }
        record[layout.ridge_fade.clone()].fill(sums.ridge_fade);
        for (output, magnitude) in record[layout.magnitudes.clone()].iter_mut().enumerate() {
            *magnitude = engine.magnitude(output, scratch);
        }
        for (place, held) in record[layout.held.clone()].iter_mut().zip(engine.held()) {
            *place = held.into();
        }
        let or_null = |(value, is_null): (T, bool)| if is_null { null() } else { value };
        for output in 0..if layout.coefficients.is_empty() { 0 } else { outputs } {
            let values = engine.coefficients(output, scratch).zip(engine.undetermined());
            put(&mut record[layout.coefficients.clone()], output, outputs, values.map(or_null));
        }
        let spreads = record[layout.spreads.clone()].iter_mut().zip(engine.undetermined());
        for (term, (spread, is_null)) in spreads.enumerate() {
            *spread =
                if is_null { f64::NAN } else { engine.inverse_diagonal(term, scratch).sqrt() };
        }
        if layout.inverse.is_empty() {
            return;
        }
        for (term, is_null) in engine.undetermined().enumerate() {
            self.numbers.clear();
            self.numbers.resize(terms, T::zero());
            self.numbers[term] = T::one();
            engine.apply_inverse(&mut self.numbers, scratch);
            let nulls = engine.undetermined().map(|is| is || is_null);
            let column = self.numbers.iter().copied().zip(nulls).map(or_null);
            put(&mut record[layout.inverse.clone()], term, terms, column);
        }
    }
}

/// NaN in every part.
pub(super) fn null<T: Scalar>() -> T {
    T::from_parts(T::Real::narrow(f64::NAN), T::Real::narrow(f64::NAN))
}

/// Writes numbers to one column of a table that is `width` numbers wide.
#[inline]
pub(super) fn put<T: Scalar>(
    table: &mut [f64],
    column: usize,
    width: usize,
    values: impl Iterator<Item = T>,
) {
    let parts = 1 + usize::from(T::COMPLEX);
    for (row, value) in table.chunks_exact_mut((parts * width).max(1)).zip(values) {
        row[parts * column] = value.re().widen();
        if T::COMPLEX {
            row[parts * column + 1] = value.im().widen();
        }
    }
}
