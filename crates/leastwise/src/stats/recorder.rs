//! Working out statistics for each row of a stream.

use leastwise_core::{Batch, Chunk, Error, Outputs, Real, Scalar, Shape};

use super::distribution::{p_value, t_value};
use super::noise::{Noise, Seen};
use super::{Fit, HeapEngine, Quantile, Stat};

/// Collects the statistics that a call asked for.
pub(crate) struct Recorder<T> {
    columns: Vec<Column<T>>,
    residuals: Vec<T>,
    /// Standard errors or prediction SDs, worked out once for all the statistics that need them.
    spreads: Vec<f64>,
    noise: Noise,
}

/// What the statistics need of a block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The coefficients after every row.
    pub path: bool,
    /// The share of its weight that every row keeps.
    pub shares: bool,
    /// Every row's leverage against the fit that predicted it, so no step may have two rows.
    pub leverages: bool,
}

impl Needs {
    /// How many of the rows, from the first on, can go in the block.
    pub fn reach<T: Scalar>(&self, rows: &Batch<'_, T>) -> usize {
        if self.shares { Noise::reach(rows, self.leverages) } else { rows.len() }
    }
}

struct Column<T> {
    stat: Stat,
    values: Vec<T>,
    quantile: Option<Quantile>,
}

impl<T: Scalar> Column<T> {
    /// Appends the SDs of these predictions, or their intervals.
    #[inline]
    fn push_spreads(&mut self, predictions: &[T], stds: &[f64], freedom: f64) {
        let Some(quantile) = self.quantile.as_mut().map(|quantile| quantile.at(freedom)) else {
            return self.values.extend(stds.iter().map(|&std| T::from_f64(std)));
        };
        for (&centre, std) in predictions.iter().zip(stds) {
            let reach = T::from_f64(quantile * std);
            self.values.extend([centre - reach, centre + reach]);
        }
    }
}

impl<T: Scalar> Recorder<T> {
    pub fn new(shape: Shape, stats: &[Stat]) -> Result<Option<Self>, Error> {
        let column = |&stat: &Stat| {
            let quantile = match stat {
                Stat::Interval(_) if T::COMPLEX => {
                    return Err(Error::Incompatible(
                        "complex predictions have no interval; ask for their SD",
                    ));
                }
                Stat::Interval(level) => Some(Quantile::new(level)?),
                _ => None,
            };
            Ok(Column { stat, values: Vec::new(), quantile })
        };
        let columns = stats.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        Ok((!stats.is_empty()).then(|| Self {
            columns,
            residuals: vec![T::zero(); shape.outputs],
            spreads: Vec::new(),
            noise: Noise::default(),
        }))
    }

    /// Whether [`Recorder::before`] has anything to do.
    #[inline]
    pub fn looks_back(&self) -> bool {
        self.columns.iter().any(|column| column.stat.looks_back())
    }

    /// Where the next row's recursive residuals go.
    #[inline]
    pub fn residuals(&mut self) -> &mut [T] {
        let wanted = self.columns.iter().any(|column| column.stat == Stat::RecursiveResidual);
        if wanted { &mut self.residuals } else { &mut [] }
    }

    /// Records what the fit that predicted these rows says about them.
    pub fn before(
        &mut self,
        engine: &HeapEngine<T>,
        rows: &Batch<'_, T>,
        out: &Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) {
        let fit = &mut Fit::new(engine, scratch);
        self.spreads.clear();
        for column in self.columns.iter_mut().filter(|column| column.stat.looks_back()) {
            if column.stat == Stat::CoefBefore {
                let (start, values) = (column.values.len(), &mut column.values);
                coefficients(engine, fit, values);
                let end = values.len();
                (1..rows.len()).for_each(|_| values.extend_from_within(start..end));
                continue;
            }
            if self.spreads.is_empty() {
                fit.prediction_stds(rows, out.determined, &mut self.spreads);
            }
            column.push_spreads(out.predictions, &self.spreads, fit.sample.degrees_of_freedom());
        }
    }

    /// Records the fit after a row.
    #[inline]
    pub fn after(&mut self, engine: &HeapEngine<T>, has_residuals: bool, scratch: &mut [Chunk]) {
        let (fit, outputs) = (&mut Fit::new(engine, scratch), 0..engine.config().shape.outputs);
        self.spreads.clear();
        for Column { stat, values, .. } in &mut self.columns {
            if matches!(stat, Stat::Stderr | Stat::T | Stat::P) && self.spreads.is_empty() {
                fit.standard_errors(&mut self.spreads);
            }
            match stat {
                Stat::Coef => coefficients(engine, fit, values),
                Stat::Stderr => {
                    values.extend(self.spreads.iter().map(|&stderr| T::from_f64(stderr)))
                }
                Stat::T | Stat::P => {
                    let (start, freedom) = (values.len(), fit.sample.degrees_of_freedom());
                    fit.coefficients(values);
                    for (value, &stderr) in values[start..].iter_mut().zip(&self.spreads) {
                        let t = t_value(*value, stderr);
                        *value = T::from_f64(if *stat == Stat::T {
                            t
                        } else {
                            p_value::<T>(t, freedom)
                        });
                    }
                }
                Stat::Covariance => fit.covariance(values),
                Stat::Sigma => {
                    values.extend(outputs.clone().map(|output| T::from_f64(fit.sigma(output))))
                }
                Stat::R2 => {
                    values.extend(outputs.clone().map(|output| T::from_f64(fit.r2(output))))
                }
                Stat::RecursiveResidual if has_residuals => values.extend(&self.residuals),
                Stat::RecursiveResidual => values.extend(outputs.clone().map(|_| null::<T>())),
                Stat::Held => values.extend(
                    engine
                        .held()
                        .flat_map(|held| outputs.clone().map(move |_| T::from_f64(held.into()))),
                ),
                Stat::CoefBefore | Stat::PredStd | Stat::Interval(_) => {}
            }
        }
    }

    /// `None` if this engine's rows must go one at a time.
    pub fn needs(&self, engine: &HeapEngine<T>) -> Option<Needs> {
        let needs =
            self.columns.iter().try_fold(Needs::default(), |needs, column| match column.stat {
                Stat::Coef | Stat::CoefBefore => Some(Needs { path: true, ..needs }),
                Stat::Sigma | Stat::RecursiveResidual => Some(Needs { shares: true, ..needs }),
                Stat::PredStd | Stat::Interval(_) => {
                    Some(Needs { shares: true, leverages: true, ..needs })
                }
                _ => None,
            })?;
        let has_ridge = || engine.ridge().iter().any(|&ridge| ridge > 0.0);
        (!needs.shares || (engine.config().window.is_none() && !has_ridge())).then_some(needs)
    }

    /// Notes the fit from before a block, for [`Recorder::record_shares`].
    pub fn before_block(&mut self, engine: &HeapEngine<T>) {
        self.noise.start(engine);
    }

    /// Records a block, given each row's share and the growth of the weights that it came with.
    pub fn record_shares(
        &mut self,
        (rows, predictions): (&Batch<'_, T>, &[T]),
        shares: &[T::Real],
        growths: &[f64],
    ) {
        let Self { columns, residuals, spreads, noise } = self;
        for (index, predictions) in predictions.chunks_exact(residuals.len()).enumerate() {
            let (weight, share) = (rows.weight(index).widen(), shares[index].widen());
            let row = Seen { weight, share, fade: growths[index].recip(), predictions };
            spreads.clear();
            for column in &mut *columns {
                if let Stat::PredStd | Stat::Interval(_) = column.stat {
                    if spreads.is_empty() {
                        spreads.extend(noise.prediction_stds(&row));
                    }
                    column.push_spreads(predictions, spreads, noise.sample.degrees_of_freedom());
                }
            }
            if !noise.pass(&row, rows.y().row(index), residuals) {
                residuals.fill(null());
            }
            for Column { stat, values, .. } in &mut *columns {
                match stat {
                    Stat::Sigma => values.extend(noise.sigmas().map(T::from_f64)),
                    Stat::RecursiveResidual => residuals.iter().for_each(|&r| values.push(r)),
                    _ => {}
                }
            }
        }
    }

    /// Records a block, given the coefficients before it and after each of its rows, and for each
    /// row the first of its step.
    pub fn record_path(&mut self, engine: &HeapEngine<T>, path: &mut [T], firsts: &[usize]) {
        null_undetermined(engine, path);
        let width = path.len() / (firsts.len() + 1);
        for Column { stat, values, .. } in &mut self.columns {
            match stat {
                Stat::Coef => values.extend_from_slice(&path[width..]),
                Stat::CoefBefore if firsts.iter().enumerate().all(|(row, &first)| row == first) => {
                    values.extend_from_slice(&path[..path.len() - width]);
                }
                Stat::CoefBefore => firsts
                    .iter()
                    .for_each(|first| values.extend_from_slice(&path[first * width..][..width])),
                _ => {}
            }
        }
    }

    /// Drops what has been recorded, and gets ready for a model with so many outputs.
    pub fn restart(&mut self, outputs: usize) {
        self.columns.iter_mut().for_each(|column| column.values.clear());
        self.residuals.resize(outputs, T::zero());
    }

    /// What has been recorded.
    pub fn lists(&self) -> impl Iterator<Item = (Stat, &[T])> {
        self.columns.iter().map(|column| (column.stat, &column.values[..]))
    }
}

fn null<T: Scalar>() -> T {
    T::from_parts(T::Real::narrow(f64::NAN), T::Real::narrow(f64::NAN))
}

/// Appends the coefficients, with null for those that are undetermined.
#[inline]
fn coefficients<T: Scalar>(engine: &HeapEngine<T>, fit: &mut Fit<'_, T>, values: &mut Vec<T>) {
    let start = values.len();
    fit.coefficients(values);
    null_undetermined(engine, &mut values[start..]);
}

/// Sets the undetermined terms to null in any number of rows of coefficients.
#[inline]
fn null_undetermined<T: Scalar>(engine: &HeapEngine<T>, rows: &mut [T]) {
    let shape = engine.config().shape;
    for (term, _) in engine.undetermined().enumerate().filter(|(_, undetermined)| *undetermined) {
        for row in rows.chunks_exact_mut(shape.terms() * shape.outputs) {
            row[term * shape.outputs..][..shape.outputs].fill(null());
        }
    }
}
