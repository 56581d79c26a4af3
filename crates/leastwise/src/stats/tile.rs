//! Working out a statistic of a few consecutive fits, eight at a time.

use leastwise_core::Backend;

use super::formulas::{Record, RecordsView};
use super::stat::Stat;
use crate::figure::{EightFits, Figure};

/// A statistic to work out for some rows. The fit of the first is number 0, and so on.
pub(super) struct TileJob<'a> {
    pub stat: Stat,
    pub fits: RecordsView<'a>,
    pub rows: usize,
    /// A column for each figure of the rows themselves that the statistic needs: their weights and
    /// leverages for an SD, and for an adjusted R² whether it is about the mean.
    pub given: &'a [f64],
}

impl TileJob<'_> {
    /// Fills in a column for each of the statistic's values. A p value is left as a t value, and
    /// an interval as its degrees of freedom.
    pub fn fill(&self, backend: Backend, tile: &mut [f64]) {
        let whole = self.rows - self.rows % EightFits::FITS;
        if whole > 0 {
            backend.vectorize(
                #[inline(always)]
                || {
                    for first in (0..whole).step_by(EightFits::FITS) {
                        self.fill_from::<EightFits>(first, tile);
                    }
                },
            );
        }
        (whole..self.rows).for_each(|row| self.fill_from::<f64>(row, tile));
    }

    #[inline(always)]
    fn fill_from<V: Figure>(&self, first: usize, tile: &mut [f64]) {
        let fit: Record<'_, V> = self.fits.from(first);
        let needs = self.fits.needs;
        let terms = needs.shape.terms();
        let outputs = needs.shape.outputs;
        let given = |column: usize| V::load(&self.given[column * self.rows + first..]);
        let mut tile = TileColumns { values: &mut tile[first..], rows: self.rows };
        for output in 0..outputs {
            match self.stat {
                Stat::Stderr => {
                    let scale = fit.stderr_scale(output);
                    for term in 0..terms {
                        tile.set(term * outputs + output, fit.stderr(term, output, scale));
                    }
                }
                Stat::T | Stat::P => {
                    let noise = fit.noise(output);
                    for term in 0..terms {
                        tile.set(term * outputs + output, fit.t(term, output, noise));
                    }
                }
                Stat::Held => {
                    for term in 0..terms {
                        tile.set(term * outputs + output, fit.held(term));
                    }
                }
                Stat::Covariance => {
                    let scale = fit.covariance_scale(output);
                    for element in 0..terms * terms {
                        let start = (output * terms * terms + element) * needs.parts;
                        for part in 0..needs.parts {
                            tile.set(
                                start + part,
                                fit.covariance_part(output, element, part, scale),
                            );
                        }
                    }
                }
                Stat::Sigma => tile.set(output, fit.sigma(output)),
                Stat::R2 => tile.set(output, fit.r2(output)),
                Stat::AdjR2 => tile.set(output, fit.adjusted_r2(output, given(0))),
                Stat::Freedom => tile.set(output, fit.freedom_of_tests(output)),
                Stat::Interval(_) => tile.set(output, fit.degrees_of_freedom(output)),
                Stat::Rows => tile.set(output, fit.rows()),
                Stat::PredStd => tile.set(output, fit.prediction_std(output, given(0), given(1))),
                _ => unreachable!("the other statistics have no formula here"),
            }
        }
    }
}

/// A tile's columns, from some row on.
struct TileColumns<'a> {
    values: &'a mut [f64],
    rows: usize,
}

impl TileColumns<'_> {
    #[inline(always)]
    fn set(&mut self, column: usize, figure: impl Figure) {
        figure.store(&mut self.values[column * self.rows..]);
    }
}
