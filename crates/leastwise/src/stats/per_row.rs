//! Writing each row's statistics, from the records of its run.

use leastwise_core::{Batch, Outputs, Real, Scalar};

use super::distribution::{Quantile, p_value};
use super::fit::{Fit, Fits, HeapEngine};
use super::records::{Records, null};
use super::stat::Stat;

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
    pub lists: &'a mut [&'c mut [T]],
    /// The run's first row in those lists.
    pub first: usize,
}

impl<T: Scalar> Records<T> {
    /// Writes the statistics, and makes every result of a fit of under `min_rows` rows null.
    #[inline]
    pub fn write(
        &mut self,
        engine: &HeapEngine<T>,
        results: RowResults<'_, '_, '_, T>,
        min_rows: u64,
    ) {
        if self.needs.layout.width > 0 {
            self.write_all(engine, results, min_rows as f64);
        }
    }

    fn write_all(
        &mut self,
        engine: &HeapEngine<T>,
        results: RowResults<'_, '_, '_, T>,
        min_rows: f64,
    ) {
        let RowResults { rows, fits: which, out, stats, lists, first } = results;
        let mut quantile = self.quantile.take();
        let fits = &self.fits(engine);
        for (&stat, list) in stats.iter().zip(lists) {
            let width = stat.width(fits.shape);
            let fit_of = if stat.looks_back() { which.before } else { which.after };
            let list = &mut list[first * width..][..rows.len() * width];
            let mut column = StatColumn { fits, fit_of, list, width };
            let observed = &self.observed;
            match stat {
                Stat::PredStd if engine.config().auto => column.copy(&observed.stds),
                Stat::Interval(_) if engine.config().coverage.is_some() => {
                    column.write_intervals(out, &observed.reaches);
                }
                Stat::CoefBefore if engine.config().auto => column.copy(&observed.coefficients),
                Stat::HalfLife => column.copy(&observed.half_lives),
                Stat::Weight => column.each(|row, _, values| {
                    let given = || rows.weight(row).widen();
                    values.fill(T::from_f64(
                        observed.weights.get(row).copied().unwrap_or_else(given),
                    ));
                }),
                Stat::PredStd => column.write_stds(rows, out, &self.leverages, None),
                Stat::Interval(level) => {
                    quantile =
                        quantile.filter(|kept| kept.level() == level).or(Quantile::new(level).ok());
                    column.write_stds(rows, out, &self.leverages, quantile.as_mut());
                }
                Stat::Leverage => column.write_leverages(rows, out, &self.leverages),
                Stat::Residual => column.write_residuals(rows),
                Stat::AdjR2 => column.each(|row, fit, values| {
                    let is_centred =
                        fits.shape.intercept || fit_of.of(row) < self.fits_with_constant;
                    for (output, value) in values.iter_mut().enumerate() {
                        *value = T::from_f64(fit.adjusted_r2(output, is_centred));
                    }
                }),
                _ => column.write(stat),
            }
            if self.needs.counts_rows && !matches!(stat, Stat::Rows | Stat::Weight) {
                // A recursive residual is an error of the fit without its row.
                let fewest = min_rows + f64::from(stat == Stat::RecursiveResidual);
                column.each(|_, fit, values| {
                    if fit.rows() < fewest {
                        values.fill(null());
                    }
                });
            }
        }
        if self.needs.counts_rows {
            for (row, determined) in out.determined.iter_mut().enumerate() {
                *determined &= fits.get(which.before.of(row)).rows() >= min_rows;
            }
        }
        self.quantile = quantile;
    }
}

/// One statistic's values for a run.
struct StatColumn<'a, T> {
    fits: &'a Fits<'a, T>,
    fit_of: FitOfRow<'a>,
    list: &'a mut [T],
    width: usize,
}

impl<T: Scalar> StatColumn<'_, T> {
    /// Calls `write` with each row's number, its fit and its values.
    #[inline(always)]
    fn each(&mut self, mut write: impl FnMut(usize, Fit<'_, T>, &mut [T])) {
        for (row, values) in self.list.chunks_exact_mut(self.width).enumerate() {
            write(row, self.fits.get(self.fit_of.of(row)), values);
        }
    }

    /// Writes a statistic that has a value for each output.
    #[inline(always)]
    fn each_output(&mut self, value: impl Fn(Fit<'_, T>, usize) -> T) {
        for output in 0..self.width {
            self.each(|_, fit, values| values[output] = value(fit, output));
        }
    }

    /// Writes a statistic that has a value for each term and output. `shared` works out what an
    /// output's values have in common.
    #[inline(always)]
    fn each_term<S: Copy>(
        &mut self,
        shared: impl Fn(Fit<'_, T>, usize) -> S,
        value: impl Fn(Fit<'_, T>, usize, usize, S) -> f64,
    ) {
        let (terms, outputs) = (self.fits.shape.terms(), self.fits.shape.outputs);
        for output in 0..outputs {
            self.each(|_, fit, values| {
                let shared = shared(fit, output);
                for term in 0..terms {
                    values[term * outputs + output] = T::from_f64(value(fit, term, output, shared));
                }
            });
        }
    }

    /// Writes a statistic that depends on the fit alone.
    fn write(&mut self, stat: Stat) {
        let terms = self.fits.shape.terms();
        match stat {
            // Short rows are copied faster down their columns.
            Stat::Coef | Stat::CoefBefore if self.width <= 4 => {
                self.each_output(|fit, index| fit.coefficient(0, index));
            }
            Stat::Coef | Stat::CoefBefore => {
                self.each(|_, fit, values| fit.copy_coefficients(values))
            }
            Stat::Stderr => self.each_term(
                |fit, output| fit.stderr_scale(output),
                |fit, term, output, scale| fit.stderr(term, output, scale),
            ),
            Stat::T => self.each_term(
                |fit, output| fit.noise(output),
                |fit, term, output, noise| fit.t(term, output, noise),
            ),
            Stat::P => self.each_term(
                |fit, output| (fit.noise(output), fit.degrees_of_freedom()),
                |fit, term, output, (noise, freedom)| {
                    p_value::<T>(fit.t(term, output, noise), freedom)
                },
            ),
            Stat::Held => self.each_term(|_, _| (), |fit, term, _, ()| fit.held(term)),
            Stat::Covariance if !self.fits.are_classical() => self.each(|_, fit, values| {
                for (index, to) in values.iter_mut().enumerate() {
                    *to = fit.covariance(index / (terms * terms), index % (terms * terms));
                }
            }),
            Stat::Covariance => self.each(|_, fit, values| {
                for (output, matrix) in values.chunks_exact_mut(terms * terms).enumerate() {
                    let scale = T::Real::narrow(fit.covariance_scale(output));
                    matrix
                        .iter_mut()
                        .enumerate()
                        .for_each(|(i, to)| *to = fit.inverse(i).times(scale));
                }
            }),
            Stat::Sigma => self.each_output(|fit, output| T::from_f64(fit.sigma(output))),
            Stat::R2 => self.each_output(|fit, output| T::from_f64(fit.r2(output))),
            Stat::Freedom => self.each_output(|fit, _| T::from_f64(fit.degrees_of_freedom())),
            Stat::Rows => self.each_output(|fit, _| T::from_f64(fit.rows())),
            Stat::RecursiveResidual => {
                self.each_output(|fit, output| fit.recursive_residual(output))
            }
            Stat::PredStd
            | Stat::Interval(_)
            | Stat::Leverage
            | Stat::Residual
            | Stat::AdjR2
            | Stat::HalfLife
            | Stat::Weight => {
                unreachable!("these need the row")
            }
        }
    }

    fn copy(&mut self, values: &[f64]) {
        self.list.iter_mut().zip(values).for_each(|(to, &from)| *to = T::from_f64(from));
    }

    /// Writes intervals that reach so far to each side of the predictions.
    fn write_intervals(&mut self, out: &Outputs<'_, T>, reaches: &[f64]) {
        let intervals = out.predictions.iter().zip(reaches);
        for (ends, (&centre, &reach)) in self.list.chunks_exact_mut(2).zip(intervals) {
            ends.copy_from_slice(&[centre - T::from_f64(reach), centre + T::from_f64(reach)]);
        }
    }

    /// Writes the predictions' SDs or, given a quantile, their intervals. A row of weight 0 counts as
    /// of weight 1.
    fn write_stds(
        &mut self,
        rows: &Batch<'_, T>,
        out: &Outputs<'_, T>,
        leverages: &[f64],
        mut quantile: Option<&mut Quantile>,
    ) {
        let outputs = self.fits.shape.outputs;
        self.each(|row, fit, values| {
            let weight = Some(rows.given_weight(row).widen()).filter(|&weight| weight > 0.0);
            let leverage = if out.determined[row] { leverages[row] } else { f64::NAN };
            for output in 0..outputs {
                let std = fit.prediction_std(output, weight.unwrap_or(1.0), leverage);
                let Some(quantile) = &mut quantile else {
                    values[output] = T::from_f64(std);
                    continue;
                };
                let centre = out.predictions[row * outputs + output];
                let reach = T::from_f64(quantile.at(fit.degrees_of_freedom()) * std);
                values[2 * output..][..2].copy_from_slice(&[centre - reach, centre + reach]);
            }
        });
    }

    /// Writes the leverages. That of a row whose prediction is undetermined is infinite.
    fn write_leverages(&mut self, rows: &Batch<'_, T>, out: &Outputs<'_, T>, leverages: &[f64]) {
        self.each(|row, _, values| {
            values.fill(if out.determined[row] {
                T::from_f64(leverages[row])
            } else if rows.x().row(row).any(T::is_missing) {
                null()
            } else {
                T::from_f64(f64::INFINITY)
            });
        });
    }

    /// Writes each row's own residuals. A row that is not learned is in no fit, and has none.
    fn write_residuals(&mut self, rows: &Batch<'_, T>) {
        let constant = usize::from(self.fits.shape.intercept);
        let (x, y) = (rows.x(), rows.y());
        self.each(|row, fit, values| {
            for (output, value) in values.iter_mut().enumerate() {
                let level = if constant == 1 { fit.coefficient(0, output) } else { T::zero() };
                let products = x.row(row).enumerate().map(|(feature, value)| {
                    value * fit.coefficient_or_zero(constant + feature, output)
                });
                let fitted = products.fold(level, |sum, product| sum + product);
                *value = if rows.is_learned(row) { y.get(row, output) - fitted } else { null() };
            }
        });
    }
}
