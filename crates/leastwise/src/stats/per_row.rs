//! Writing each row's statistics, from the records of its run.

use std::ops::Range;

use leastwise_core::{Batch, Config, Outputs, Real, Scalar};

use super::distribution::{Quantile, to_p_values};
use super::formulas::{Record, RecordsView};
use super::observed::Observed;
use super::records::{Records, null};
use super::sink::{ByRow, StatSink, Tile};
use super::stat::Stat;
use super::tile::TileJob;

/// A tile has about this many values, which stay in the first-level cache, and at most so many rows.
const TILE_VALUES: usize = 2048;
const TILE_ROWS: usize = 256;

/// Which record goes with each row.
#[derive(Clone, Copy)]
pub(crate) enum FitOfRow<'a> {
    /// The one whose number is so much more than the row's.
    Ahead(usize),
    First,
    Listed(&'a [u32]),
}

impl FitOfRow<'_> {
    #[inline(always)]
    fn of(self, row: usize) -> usize {
        match self {
            Self::Ahead(offset) => row + offset,
            Self::First => 0,
            Self::Listed(fits) => fits[row] as usize,
        }
    }

    /// The fits of some rows, numbered from 0 as those are. They may be copied to `spare`.
    fn line_up<'a>(
        self,
        fits: RecordsView<'a>,
        rows: Range<usize>,
        spare: &'a mut Vec<f64>,
    ) -> RecordsView<'a> {
        let are_consecutive = match self {
            Self::Ahead(_) => true,
            Self::First => rows.len() == 1,
            Self::Listed(fits) => {
                let pairs = fits[rows.clone()].iter().zip(&fits[rows.start + 1..rows.end]);
                pairs.fold(true, |all, (fit, next)| all & (fit + 1 == *next))
            }
        };
        if are_consecutive {
            return RecordsView { values: &fits.values[self.of(rows.start)..], ..fits };
        }
        spare.clear();
        for figure in fits.values.chunks(fits.stride).take(fits.needs.figures()) {
            spare.extend(rows.clone().map(|row| figure[self.of(row)]));
        }
        RecordsView { values: spare, stride: rows.len(), ..fits }
    }
}

/// The two fits that a row's statistics may describe.
#[derive(Clone, Copy)]
pub(crate) struct RowFits<'a> {
    /// The one that predicted it.
    pub before: FitOfRow<'a>,
    /// The one that has learned it.
    pub after: FitOfRow<'a>,
}

/// A run's rows with their predictions, and where their statistics go.
pub(crate) struct RowResults<'a, 'b, 'c, T: Scalar> {
    pub rows: &'a Batch<'a, T>,
    pub fits: RowFits<'a>,
    pub out: &'a mut Outputs<'b, T>,
    pub stats: &'a [Stat],
    pub sink: Option<&'a mut (dyn StatSink + 'c)>,
    /// The run's first row in the sink.
    pub first: usize,
}

/// Working memory for writing statistics.
#[derive(Default)]
pub(crate) struct StatWriter {
    tile: Vec<f64>,
    /// The records of a tile's rows, if they are not consecutive.
    lined_up: Vec<f64>,
    /// Columns that go into a tile's.
    given: Vec<f64>,
    quantile: Option<Quantile>,
}

impl StatWriter {
    /// Works out the fits' own SD of each prediction, for each row and output.
    pub fn write_stds<T: Scalar>(
        &mut self,
        config: &Config,
        records: &mut Records<T>,
        rows: &Batch<'_, T>,
        fits: RowFits<'_>,
        out: &mut Outputs<'_, T>,
    ) {
        let mut lists = [std::mem::take(&mut records.observed.stds)];
        let sink: Option<&mut dyn StatSink> = Some(&mut ByRow(&mut lists));
        let results = RowResults { rows, fits, out, stats: &[Stat::PredStd], sink, first: 0 };
        self.write_tiles(config, records, results, None);
        [records.observed.stds] = lists;
    }

    /// Writes the statistics, and makes every result of a fit that has too few rows null.
    #[inline]
    pub fn write<T: Scalar>(
        &mut self,
        config: &Config,
        records: &Records<T>,
        results: RowResults<'_, '_, '_, T>,
    ) {
        if records.needs.layout.width > 0 {
            let min_rows = (records.needs.min_rows > 0).then_some(records.needs.min_rows as f64);
            self.write_tiles(config, records, results, min_rows);
        }
    }

    fn write_tiles<T: Scalar>(
        &mut self,
        config: &Config,
        records: &Records<T>,
        results: RowResults<'_, '_, '_, T>,
        min_rows: Option<f64>,
    ) {
        let RowResults { rows, fits: which, out, stats, mut sink, first } = results;
        let fits = records.fits();
        let Self { tile, lined_up, given, quantile } = self;
        let widest = stats.iter().map(|stat| stat.width(config.shape)).max().unwrap_or(1);
        let fewest = sink.as_ref().map_or(TILE_ROWS, |sink| sink.fewest_rows());
        let length = ((TILE_VALUES / widest).min(TILE_ROWS) / 8 * 8).max(fewest);
        for start in (0..rows.len()).step_by(length) {
            let part = start..rows.len().min(start + length);
            for (looks_back, fit_of) in [(true, which.before), (false, which.after)] {
                let wanted = || stats.iter().enumerate().filter(|s| s.1.looks_back() == looks_back);
                let (Some(sink), Some(_)) = (&mut sink, wanted().next()) else { continue };
                let mut writer = TileWriter {
                    config,
                    fits: fit_of.line_up(fits, part.clone(), lined_up),
                    rows: rows.slice(part.clone()),
                    out: out.slice(part.clone(), config.shape.outputs),
                    first: start,
                    fit_of,
                    fits_with_constant: records.fits_with_constant,
                    leverages: &records.leverages,
                    observed: &records.observed,
                    given,
                    quantile,
                };
                for (index, &stat) in wanted() {
                    sink.put(index, first + start, writer.write(stat, min_rows, tile));
                }
            }
        }
        if let Some(min_rows) = min_rows {
            let counts = fits.row_counts();
            let keep = |(determined, rows): (&mut bool, f64)| *determined &= rows >= min_rows;
            match which.before {
                FitOfRow::Ahead(offset) => {
                    out.determined.iter_mut().zip(counts[offset..].iter().copied()).for_each(keep)
                }
                fit => out
                    .determined
                    .iter_mut()
                    .zip((0..).map(|row| counts[fit.of(row)]))
                    .for_each(keep),
            }
        }
    }
}

/// A few consecutive rows of a run, with the fit that a statistic describes for each.
struct TileWriter<'a, T: Scalar> {
    config: &'a Config,
    fits: RecordsView<'a>,
    rows: Batch<'a, T>,
    out: Outputs<'a, T>,
    /// The number of the first in the run. The next four fields are for the whole run.
    first: usize,
    fit_of: FitOfRow<'a>,
    fits_with_constant: usize,
    leverages: &'a [f64],
    observed: &'a Observed,
    given: &'a mut Vec<f64>,
    quantile: &'a mut Option<Quantile>,
}

impl<'a, T: Scalar> TileWriter<'a, T> {
    fn write<'t>(&mut self, stat: Stat, min_rows: Option<f64>, tile: &'t mut Vec<f64>) -> Tile<'t>
    where
        'a: 't,
    {
        let (rows, backend) = (self.rows.len(), self.config.backend);
        let is_complex = T::COMPLEX && stat.may_be_complex();
        let columns = stat.width(self.config.shape) << u8::from(is_complex);
        // A recursive residual is an error of the fit without its row.
        let fewest = min_rows
            .map(|min_rows| min_rows + f64::from(stat == Stat::RecursiveResidual))
            .filter(|&fewest| {
                let counts = &self.fits.row_counts()[..rows];
                counts.iter().fold(false, |any, &rows| any | (rows < fewest))
            });
        if matches!(stat, Stat::Coef | Stat::CoefBefore) && fewest.is_none() && !self.config.auto {
            // The records have them as they are.
            let RecordsView { needs, values, stride } = self.fits;
            let values = &values[needs.layout.coefficients.start * stride..];
            return Tile { values, columns, rows, stride, is_complex, backend };
        }
        let size = rows * columns;
        tile.resize(size.max(tile.len()), 0.0);
        let tile = &mut tile[..size];
        self.fill(stat, tile);
        if let Some(fewest) = fewest.filter(|_| !matches!(stat, Stat::Rows | Stat::Weight)) {
            self.null_where(tile, |fit| fit.rows() < fewest);
        }
        if self.config.auto && stat == Stat::Coef {
            // With no row to spare, every fit in the mixture merely passes through its rows.
            self.null_where(tile, |fit| fit.degrees_of_freedom(0).is_nan());
        }
        Tile { values: tile, columns, rows, stride: rows, is_complex, backend }
    }

    /// Makes null the values of each row whose fit is unsuitable.
    fn null_where(&self, tile: &mut [f64], is_unsuitable: impl Fn(Record<'_>) -> bool) {
        let rows = self.rows.len();
        for row in (0..rows).filter(|&row| is_unsuitable(self.fits.get(row))) {
            tile[row..].iter_mut().step_by(rows).for_each(|value| *value = f64::NAN);
        }
    }

    fn fill(&mut self, stat: Stat, tile: &mut [f64]) {
        let layout = &self.fits.needs.layout;
        let observed = self.observed;
        let rows = self.rows.len();
        match stat {
            Stat::PredStd if self.config.is_adaptive() && !observed.stds.is_empty() => {
                self.copy_observed(&observed.stds, tile);
            }
            Stat::CoefBefore if self.config.auto => {
                self.copy_observed(&observed.coefficients, tile)
            }
            Stat::HalfLife => self.copy_observed(&observed.half_lives, tile),
            Stat::Coef | Stat::CoefBefore => self.copy_figures(layout.coefficients.start, tile),
            Stat::RecursiveResidual => self.copy_figures(layout.recursive_residuals.start, tile),
            Stat::Weight => self.same_for_outputs(tile, |row| {
                let robust = observed.weights.get(self.first + row).copied();
                robust.unwrap_or_else(|| self.rows.weight(row).widen())
            }),
            Stat::Leverage => self.same_for_outputs(tile, |row| self.leverage(row)),
            Stat::Residual => self.fill_residuals(tile),
            Stat::Interval(level) => self.fill_intervals(level, tile),
            Stat::PredStd => self.fill_stds(tile),
            Stat::AdjR2 => {
                let has_constant = |row| self.fit_of.of(self.first + row) < self.fits_with_constant;
                let means = |row| f64::from(self.config.shape.intercept || has_constant(row));
                self.given.splice(.., (0..rows).map(means));
                self.by_formula(stat, tile);
            }
            Stat::P => {
                self.by_formula(stat, tile);
                to_p_values::<T>(self.config.backend, tile, self.freedoms(Stat::Freedom));
            }
            Stat::Stderr
            | Stat::T
            | Stat::Covariance
            | Stat::Held
            | Stat::Sigma
            | Stat::R2
            | Stat::Rows
            | Stat::Freedom => self.by_formula(stat, tile),
        }
    }

    fn by_formula(&self, stat: Stat, tile: &mut [f64]) {
        let job = TileJob { stat, fits: self.fits, rows: self.rows.len(), given: self.given };
        job.fill(self.config.backend, tile);
    }

    /// Each row's degrees of freedom: [`Stat::Freedom`], or those of an interval. If the outputs do not
    /// share them, one output's follow another's.
    fn freedoms(&mut self, stat: Stat) -> &[f64] {
        let rows = self.rows.len();
        self.given.resize(rows * self.config.shape.outputs, 0.0);
        let job = TileJob { stat, fits: self.fits, rows, given: &[] };
        job.fill(self.config.backend, self.given);
        if self.fits.needs.restrictions.is_some() { self.given } else { &self.given[..rows] }
    }

    /// Copies the figures of the records from this one on.
    fn copy_figures(&self, first: usize, tile: &mut [f64]) {
        let RecordsView { values, stride, .. } = self.fits;
        for (figure, column) in (first..).zip(tile.chunks_exact_mut(self.rows.len())) {
            column.copy_from_slice(&values[figure * stride..][..column.len()]);
        }
    }

    /// Copies from a list that has the values of one row after another's.
    fn copy_observed(&self, list: &[f64], tile: &mut [f64]) {
        let width = tile.len() / self.rows.len();
        for (index, column) in tile.chunks_exact_mut(self.rows.len()).enumerate() {
            let rows = list[self.first * width..].chunks_exact(width);
            column.iter_mut().zip(rows).for_each(|(to, row)| *to = row[index]);
        }
    }

    fn same_for_outputs(&self, tile: &mut [f64], value: impl Fn(usize) -> f64) {
        for column in tile.chunks_exact_mut(self.rows.len()) {
            column.iter_mut().enumerate().for_each(|(row, to)| *to = value(row));
        }
    }

    /// That of a row whose prediction is undetermined is infinite.
    fn leverage(&self, row: usize) -> f64 {
        if self.out.determined[row] {
            self.leverages[self.first + row]
        } else if self.rows.x().row(row).any(T::is_missing) {
            f64::NAN
        } else {
            f64::INFINITY
        }
    }

    /// Fills in the predictions' SDs. A row of weight 0 counts as of weight 1.
    fn fill_stds(&mut self, tile: &mut [f64]) {
        let weights = (0..self.rows.len()).map(|row| self.rows.given_weight(row).widen());
        let leverages = self.leverages[self.first..].iter().zip(&*self.out.determined);
        self.given.clear();
        self.given.extend(weights.map(|weight| if weight > 0.0 { weight } else { 1.0 }));
        self.given.extend(leverages.map(|(&own, &is_known)| if is_known { own } else { f64::NAN }));
        self.by_formula(Stat::PredStd, tile);
    }

    fn fill_intervals(&mut self, level: f64, tile: &mut [f64]) {
        let rows = self.rows.len();
        let outputs = self.config.shape.outputs;
        // How far each interval reaches goes in the tile's second half, and is used before it is
        // overwritten.
        let reaches = &mut tile[rows * outputs..];
        if !self.observed.reaches.is_empty() && self.config.coverage.is_some() {
            self.copy_observed(&self.observed.reaches, reaches);
        } else {
            self.fill_stds(reaches);
            let kept = self.quantile.filter(|kept| kept.level() == level);
            let mut quantile = kept.unwrap_or_else(|| Quantile::checked(level));
            let freedoms = self.freedoms(Stat::Interval(level));
            for (place, &freedom) in freedoms.iter().enumerate() {
                let factor = quantile.at(freedom);
                reaches[place..].iter_mut().step_by(freedoms.len()).for_each(|it| *it *= factor);
            }
            *self.quantile = Some(quantile);
        }
        for output in 0..outputs {
            for (row, centres) in self.out.predictions.chunks_exact(outputs).enumerate() {
                let centre = centres[output].re().widen();
                let reach = tile[(outputs + output) * rows + row];
                tile[2 * output * rows + row] = centre - reach;
                tile[(2 * output + 1) * rows + row] = centre + reach;
            }
        }
    }

    /// Fills in each row's own residuals. A row that is not learned is in no fit, and has none.
    fn fill_residuals(&self, tile: &mut [f64]) {
        let rows = self.rows.len();
        let constant = usize::from(self.config.shape.intercept);
        let x = self.rows.x();
        for (output, parts) in tile.chunks_exact_mut(rows * self.fits.needs.parts).enumerate() {
            for row in 0..rows {
                let fit = self.fits.get(row);
                let level = if constant == 1 { fit.coefficient(0, output) } else { T::zero() };
                let products = x.row(row).enumerate().map(|(feature, value)| {
                    value * fit.coefficient_or_zero::<T>(constant + feature, output)
                });
                let fitted = products.fold(level, |sum, product| sum + product);
                let residual = match self.rows.is_learned(row) {
                    true => self.rows.y().get(row, output) - fitted,
                    false => null(),
                };
                parts[row] = residual.re().widen();
                if T::COMPLEX {
                    parts[rows + row] = residual.im().widen();
                }
            }
        }
    }
}
