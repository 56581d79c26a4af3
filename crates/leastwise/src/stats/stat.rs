//! The statistics that can be asked for row by row.

use leastwise_core::Shape;

use crate::Names;

/// A statistic that [`Rls::filter_with`](crate::Rls::filter_with) can give for each row.
///
/// Most describe the fit of the rows *up to and including* their own, so they have seen its target.
/// [`CoefBefore`](Self::CoefBefore), [`PredStd`](Self::PredStd) and [`Interval`](Self::Interval)
/// describe the fit that made the row's prediction: those are the ones to trade on.
///
/// *Terms* are the intercept, if there is one, and then the features. Null is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Stat {
    /// For each term, each output's coefficient.
    Coef,
    /// The same, from before the row's step.
    CoefBefore,
    /// The coefficients' standard errors.
    Stderr,
    /// The coefficients' t values.
    T,
    /// The coefficients' two-sided p values.
    P,
    /// For each output, the terms' covariance matrix.
    Covariance,
    /// Each output's noise SD.
    Sigma,
    /// Each output's R².
    R2,
    /// The SD of each prediction's error, for a row of this row's weight.
    PredStd,
    /// For each output, the low and high ends of a prediction interval of this level. Real types
    /// only.
    Interval(f64),
    /// Each output's error against all the earlier rows, those of its own step included, scaled to
    /// have the noise's variance. [`Cusum`](crate::Cusum) tests these for a change.
    RecursiveResidual,
}

impl Stat {
    /// The statistics' names in Python and on the command line.
    pub const NAMES: [&'static str; 11] = [
        "coef",
        "coef_before",
        "stderr",
        "t",
        "p",
        "covariance",
        "sigma",
        "r2",
        "pred_std",
        "interval",
        "recursive_residual",
    ];

    /// The statistic with one of the [`NAMES`](Self::NAMES). `level` is for an interval.
    pub fn named(name: &str, level: f64) -> Option<Self> {
        let stats = [
            Self::Coef,
            Self::CoefBefore,
            Self::Stderr,
            Self::T,
            Self::P,
            Self::Covariance,
            Self::Sigma,
            Self::R2,
            Self::PredStd,
            Self::Interval(level),
            Self::RecursiveResidual,
        ];
        Self::NAMES.into_iter().zip(stats).find(|(known, _)| *known == name).map(|(_, stat)| stat)
    }

    /// How many values the statistic has for each row.
    pub fn width(self, shape: Shape) -> usize {
        shape.outputs
            * match self {
                Self::Coef | Self::CoefBefore | Self::Stderr | Self::T | Self::P => shape.terms(),
                Self::Covariance => shape.terms() * shape.terms(),
                Self::Interval(_) => 2,
                Self::Sigma | Self::R2 | Self::PredStd | Self::RecursiveResidual => 1,
            }
    }

    /// One output's columns in a table: each one's name, such as `coef_intercept`, and its position
    /// among a row's values.
    pub fn labels(self, names: &Names, shape: Shape, output: usize) -> Vec<(String, usize)> {
        let terms = names.terms(shape);
        let one = |name: &str| vec![(name.to_owned(), output)];
        let each = |name: &str| {
            terms
                .iter()
                .enumerate()
                .map(|(i, term)| (format!("{name}_{term}"), i * shape.outputs + output))
                .collect()
        };
        match self {
            Self::Coef => each("coef"),
            Self::CoefBefore => each("coef_before"),
            Self::Stderr => each("stderr"),
            Self::T => each("t"),
            Self::P => each("p"),
            Self::Covariance => {
                let pairs = (0..terms.len()).flat_map(|i| (i..terms.len()).map(move |j| (i, j)));
                pairs
                    .map(|(i, j)| {
                        (
                            format!("cov_{}_{}", terms[i], terms[j]),
                            (output * terms.len() + i) * terms.len() + j,
                        )
                    })
                    .collect()
            }
            Self::Sigma => one("sigma"),
            Self::R2 => one("r2"),
            Self::PredStd => one("pred_std"),
            Self::Interval(_) => {
                vec![("pred_low".to_owned(), 2 * output), ("pred_high".to_owned(), 2 * output + 1)]
            }
            Self::RecursiveResidual => one("recursive_residual"),
        }
    }

    pub(super) fn looks_back(self) -> bool {
        matches!(self, Self::CoefBefore | Self::PredStd | Self::Interval(_))
    }
}
