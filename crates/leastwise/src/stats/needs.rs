//! What the statistics that are asked for need of each fit and row.

use std::ops::Range;
use std::sync::Arc;

use leastwise_core::{CovType, Figures, Real, RecordLayout, Scalar, Shape};

use super::stat::Stat;
use crate::engine::HeapEngine;
use crate::restricted::Restrictions;

/// What is asked of each row of a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct StatRequest<'a> {
    pub stats: &'a [Stat],
    /// Whether all the statistics describe the fit that made the prediction.
    pub is_delayed: bool,
    /// The rows that a fit needs to give results. It is 0 if every fit is sure to have enough.
    pub min_rows: u64,
    /// Whether rows are learned, so that the model's observers need their errors.
    pub learns: bool,
    pub restrictions: Option<&'a Arc<Restrictions>>,
}

/// What the kernels must leave behind to answer a [`StatRequest`].
#[derive(Clone, Default)]
pub(crate) struct Needs {
    /// The figures that the kernels record.
    pub layout: RecordLayout,
    /// With these, each output has a fit of its own. The layout then has the spreads and the inverse
    /// of one output after another's, and `ranks` has how many terms each has fitted.
    pub restrictions: Option<Arc<Restrictions>>,
    pub ranks: Range<usize>,
    /// Those that observers add, where the covariances are not the classical ones: for each output,
    /// the diagonal of the terms' covariance matrix, and all of it.
    pub variances: Range<usize>,
    pub covariances: Range<usize>,
    /// Under `"hac"`, the effective number of steps, if there are p values to limit by it.
    pub steps: Range<usize>,
    /// Under `"auto"`, the root mean square of each output's recent errors.
    pub sigmas: Range<usize>,
    pub shape: Shape,
    /// How many figures a number takes.
    pub parts: usize,
    /// The relative error that rounding may cause, once downdating has magnified it.
    pub accuracy: f64,
    /// The ridge and the parts of the prior, if the ridge term is to be taken off the objective.
    pub ridge: Vec<f64>,
    pub prior: Vec<f64>,
    /// Whether there must be a record of each fit that predicts a row.
    pub before: bool,
    /// Whether there must be a record of the fit after each row.
    pub after: bool,
    /// Whether each row's leverage is needed, against the fit that predicts it.
    pub leverages: bool,
    /// Whether R², adjusted or not, is asked for.
    pub r2: bool,
    /// As [`StatRequest::min_rows`].
    pub min_rows: u64,
    /// What the observers are to leave: anything for statistics, and these in particular.
    pub has_stats: bool,
    pub coefficients: bool,
    pub coefficients_before: bool,
    pub half_lives: bool,
}

impl Needs {
    /// The length of a record, with what observers add to it.
    #[inline]
    pub fn figures(&self) -> usize {
        self.sigmas.end
    }

    /// What is needed of a further fit, of which only the predictions and coefficients are read.
    pub fn of_coefficients<T: Scalar>(&self) -> Self {
        let Self { coefficients, shape, parts, .. } = *self;
        let layout = RecordLayout::new::<T>(shape, Figures { coefficients, ..Figures::default() });
        Self {
            sigmas: layout.width..layout.width,
            layout,
            restrictions: self.restrictions.clone(),
            shape,
            parts,
            before: coefficients && self.before,
            after: coefficients && self.after,
            ..Self::default()
        }
    }

    pub(super) fn new<T: Scalar>(engine: &HeapEngine<T>, request: StatRequest<'_>) -> Self {
        let StatRequest { stats, is_delayed, min_rows, learns, restrictions } = request;
        let config = engine.config();
        let any = |test: fn(&Stat) -> bool| stats.iter().any(test);
        let tests = any(|stat| matches!(stat, Stat::T | Stat::P));
        let is_clustered = matches!(config.cov_type, CovType::Hac(_));
        let spreads = tests
            || any(|stat| matches!(stat, Stat::Stderr))
            || (is_clustered && any(|stat| matches!(stat, Stat::Freedom)));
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
                || min_rows > 0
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
        let shape = config.shape;
        let mut layout = RecordLayout::new::<T>(shape, figures);
        let ranks =
            if restrictions.is_some() { separate_outputs(&mut layout, shape) } else { 0..0 };
        let diagonals =
            if has_scores || config.is_adaptive() { shape.outputs * shape.terms() } else { 0 };
        let mut end = layout.width;
        let mut next_figures = |is_needed: bool, count: usize| {
            let start = end;
            end += if is_needed { count } else { 0 };
            start..end
        };
        let parts = 1 + usize::from(T::COMPLEX);
        let (ridge, prior) =
            if ridge_fade { (engine.ridge(), engine.prior()) } else { Default::default() };
        let prior: &[T::Real] = bytemuck::cast_slice(prior);
        Self {
            layout,
            restrictions: restrictions.cloned(),
            ranks,
            variances: next_figures(spreads, diagonals),
            covariances: next_figures(covariances, diagonals * shape.terms()),
            steps: next_figures(spreads && is_clustered, 1),
            sigmas: next_figures(config.auto && !stats.is_empty(), shape.outputs),
            shape,
            parts,
            accuracy: T::Real::CANCELLATION * T::Real::EPSILON,
            ridge: ridge.to_vec(),
            prior: prior.iter().map(|part| part.widen()).collect(),
            before: min_rows > 0
                || leverages
                || any(Stat::looks_back)
                || (is_delayed && !stats.is_empty()),
            after: (has_scores && learns) || (!is_delayed && any(|stat| !stat.looks_back())),
            leverages,
            r2: any(|stat| matches!(stat, Stat::R2 | Stat::AdjR2)),
            min_rows,
            has_stats: !stats.is_empty(),
            coefficients: coefficients || tests,
            coefficients_before: any(|stat| matches!(stat, Stat::CoefBefore)),
            half_lives: any(|stat| matches!(stat, Stat::HalfLife)),
        }
    }
}

/// Makes room for each output's own spreads, inverse and rank. Returns the place of the ranks.
fn separate_outputs(layout: &mut RecordLayout, shape: Shape) -> Range<usize> {
    let mut ranks = 0..layout.sample.len().min(1);
    for figures in [&mut layout.spreads, &mut layout.inverse, &mut ranks] {
        *figures = layout.width..layout.width + figures.len() * shape.outputs;
        layout.width = figures.end;
    }
    ranks
}
