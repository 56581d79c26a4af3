//! `cov_type`: taking each output's [sandwich](super::sandwich) through a run, and noting the
//! covariances of its fits.

use leastwise_core::{Chunk, Config, CovType, Error, Reshape, Scalar, Shape, StateVisitor};

use super::observer::{Observer, ObserverSpace, RunResults};
use super::parts::{SavedLimits, real};
use super::sandwich::{Sandwich, ScoredRow, SweepPart, SweepSpace};
use crate::model::lanes::Lanes;
use crate::model::schedule::Predictors;
use crate::model_file::{Damage, require};
use crate::quads::Quad;
use crate::stats::{Needs, RecordsView};

/// The rows whose terms are copied together for their scores: few enough to stay in the cache.
const SCORED_TOGETHER: usize = 512;

/// One for each output.
#[derive(Clone)]
pub(super) struct Sandwiches(Vec<Sandwich>);

impl Sandwiches {
    pub fn new(config: &Config) -> Option<Self> {
        let has_scores = config.cov_type != CovType::Classical;
        has_scores.then(|| Self(vec![Sandwich::new(config); config.shape.outputs]))
    }
}

impl<T: Scalar> Observer<T> for Sandwiches {
    fn observe(&mut self, run: &mut RunResults<'_, '_, T>, _: &mut Lanes<T>) -> Result<(), Error> {
        let (schedule, backend) = (run.schedule, run.config.backend);
        let rows = &schedule.learned;
        let window = schedule.window.and_then(|queue| queue.window.as_ref());
        let (fits, mut covariances, (spare, space)) = Covariances::lend(run);
        for (output, sandwich) in self.0.iter_mut().enumerate() {
            covariances.write(sandwich, fits, 0, output);
            if let Predictors::Opening { growth } = schedule.predictors {
                sandwich.fade(growth);
            }
        }
        let sweeps = covariances.figures.is_empty() && self.0[0].is_worth_sweeping(rows.len());
        for first in (0..rows.len()).step_by(SCORED_TOGETHER) {
            let some = first..rows.len().min(first + SCORED_TOGETHER);
            let (terms, stride) =
                (self.0[0].terms_of(rows.x().slice(some.clone()), spare), self.0[0].stride());
            for (output, sandwich) in self.0.iter_mut().enumerate() {
                let scored = some.clone().zip(terms.chunks_exact(stride)).map(
                    #[inline(always)]
                    |(row, terms)| ScoredRow {
                        terms,
                        weight: real(rows.weight(row)),
                        residual: fits.get(row + 1).recursive_residual(output),
                        growth: schedule.growth.at(row),
                        stamp: schedule.stamps[row],
                        window,
                    },
                );
                if sweeps {
                    let part = SweepPart { is_first: first == 0, is_last: some.end == rows.len() };
                    sandwich.sweep(scored, terms, part, space);
                    continue;
                }
                backend.vectorize(
                    #[inline(always)]
                    || {
                        for (fit, row) in (first + 1..).zip(scored) {
                            sandwich.learn(row);
                            covariances.write(sandwich, fits, fit, output);
                        }
                    },
                );
            }
        }
        Ok(())
    }

    fn complete(&self, run: &mut RunResults<'_, '_, T>) -> Result<(), Error> {
        let (fits, mut covariances, _) = Covariances::lend(run);
        for (output, sandwich) in self.0.iter().enumerate() {
            covariances.write(sandwich, fits, 0, output);
        }
        Ok(())
    }

    fn reset(&mut self, config: &Config) {
        self.0.fill(Sandwich::new(config));
    }

    fn forget(&mut self, factor: f64, _: &mut [Chunk]) -> Result<(), Error> {
        self.0.iter_mut().for_each(|sandwich| sandwich.fade(factor.recip()));
        Ok(())
    }

    fn reshape(&mut self, old: Shape, reshape: &Reshape<'_>) -> Result<(), Error> {
        let terms: Vec<_> = Reshape { outputs: &[], ..*reshape }.columns(old).collect();
        self.0 = reshape.of_outputs(&self.0).map(|sandwich| sandwich.with_terms(&terms)).collect();
        Ok(())
    }

    fn visit(
        &mut self,
        visitor: &mut impl StateVisitor,
        bounds: SavedLimits,
    ) -> Result<(), Damage> {
        self.0.iter_mut().try_for_each(|one| {
            require(visitor.section(b"cov", |visitor| one.visit(visitor, bounds)), "scores")
        })
    }
}

/// Where the variances and covariances of a run's fits go.
struct Covariances<'a> {
    /// Those figures of the records. It is empty if they are not needed.
    figures: &'a mut [f64],
    stride: usize,
    matrix: &'a mut Vec<f64>,
    vectors: &'a mut Vec<Quad>,
}

impl<'a> Covariances<'a> {
    /// The records of a run's fits, the place for their covariances, and memory for rows' terms and
    /// for a sweep.
    fn lend<T: Scalar>(
        run: &'a mut RunResults<'_, '_, T>,
    ) -> (RecordsView<'a>, Self, (&'a mut Vec<Chunk>, &'a mut SweepSpace)) {
        let stride = run.records.stride;
        let (fits, figures) = run.records.split_off_observed();
        let ObserverSpace { matrix, vectors, terms, sweep, .. } = run.space;
        (fits, Self { figures, stride, matrix, vectors }, (terms, sweep))
    }

    #[inline(always)]
    fn write(&mut self, scores: &Sandwich, fits: RecordsView<'_>, fit: usize, output: usize) {
        if !self.figures.is_empty() {
            self.work_out(scores, fits, fit, output);
        }
    }

    fn work_out(&mut self, scores: &Sandwich, fits: RecordsView<'_>, fit: usize, output: usize) {
        let Needs { shape, variances, covariances, steps, .. } = fits.needs;
        let terms = shape.terms();
        self.matrix.resize(terms * terms, 0.0);
        scores.covariance(
            fits.get(fit),
            output,
            !covariances.is_empty(),
            self.matrix,
            self.vectors,
        );
        let mut set = |figure: usize, value: f64| {
            self.figures[(figure - variances.start) * self.stride + fit] = value;
        };
        for (term, figure) in variances.clone().skip(output * terms).take(terms).enumerate() {
            set(figure, self.matrix[term * (terms + 1)]);
        }
        for (figure, &value) in covariances.clone().skip(output * terms * terms).zip(&*self.matrix)
        {
            set(figure, value);
        }
        steps.clone().for_each(|figure| set(figure, scores.effective_steps(fits.get(fit))));
    }
}
