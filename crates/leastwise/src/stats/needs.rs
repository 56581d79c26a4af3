//! What the statistics that are asked for need of each fit and row.

use leastwise_core::{CovType, Figures, RecordLayout, Scalar};

use super::fit::HeapEngine;
use super::stat::Stat;

/// What is asked of each row of a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Request<'a> {
    pub stats: &'a [Stat],
    /// Whether all the statistics describe the fit that made the prediction.
    pub is_delayed: bool,
    /// Whether a fit may have too few rows to give results.
    pub counts_rows: bool,
    /// Whether rows are learned, so that the model's observers need their errors.
    pub learns: bool,
}

/// What the kernels must leave behind to answer a [`Request`].
#[derive(Clone, Default)]
pub(crate) struct Needs {
    pub layout: RecordLayout,
    /// Whether there must be a record of each fit that predicts a row.
    pub before: bool,
    /// Whether there must be a record of the fit after each row.
    pub after: bool,
    /// Whether each row's leverage is needed, against the fit that predicts it.
    pub leverages: bool,
    /// Whether R², adjusted or not, is asked for.
    pub r2: bool,
    /// Whether the records are to be checked for too few rows.
    pub counts_rows: bool,
    /// What the observers are to leave: anything for statistics, and these in particular.
    pub has_stats: bool,
    pub covariances: bool,
    pub coefficients_before: bool,
    pub half_lives: bool,
}

impl Needs {
    pub(super) fn new<T: Scalar>(engine: &HeapEngine<T>, request: Request<'_>) -> Self {
        let Request { stats, is_delayed, counts_rows, learns } = request;
        let config = engine.config();
        let any = |test: fn(&Stat) -> bool| stats.iter().any(test);
        let tests = any(|stat| matches!(stat, Stat::T | Stat::P));
        let spreads = tests || any(|stat| matches!(stat, Stat::Stderr));
        let leverages =
            any(|stat| matches!(stat, Stat::PredStd | Stat::Interval(_) | Stat::Leverage))
                || config.auto
                || (learns && config.coverage.is_some());
        let has_scores = config.cov_type != CovType::Classical;
        let covariances = any(|stat| matches!(stat, Stat::Covariance));
        let inverse = covariances || (has_scores && spreads);
        let sigma = spreads
            || leverages
            || inverse
            || any(|stat| matches!(stat, Stat::Sigma | Stat::AdjR2));
        let squares = sigma || any(|stat| matches!(stat, Stat::R2));
        // The ridge term, which the sums of squares include, is worked out from the coefficients.
        let ridge_fade = squares && engine.ridge().iter().any(|&ridge| ridge > 0.0);
        let coefficients =
            any(|stat| matches!(stat, Stat::Coef | Stat::CoefBefore | Stat::Residual));
        let figures = Figures {
            sample: sigma
                || counts_rows
                || any(|stat| matches!(stat, Stat::Rows | Stat::Freedom | Stat::Weight)),
            squares,
            ridge_fade,
            coefficients: coefficients || tests || ridge_fade,
            spreads,
            magnitudes: tests,
            inverse,
            held: (has_scores && inverse) || any(|stat| matches!(stat, Stat::Held)),
            recursive_residuals: (has_scores && learns)
                || any(|stat| matches!(stat, Stat::RecursiveResidual)),
        };
        Self {
            layout: RecordLayout::new::<T>(config.shape, figures),
            before: counts_rows
                || leverages
                || any(Stat::looks_back)
                || (is_delayed && !stats.is_empty()),
            after: (has_scores && learns) || (!is_delayed && any(|stat| !stat.looks_back())),
            leverages,
            r2: any(|stat| matches!(stat, Stat::R2 | Stat::AdjR2)),
            counts_rows,
            has_stats: !stats.is_empty(),
            covariances,
            coefficients_before: any(|stat| matches!(stat, Stat::CoefBefore)),
            half_lives: any(|stat| matches!(stat, Stat::HalfLife)),
        }
    }
}
