//! What every observer does, and what it is given.

use leastwise_core::{Chunk, Config, Error, Outputs, Reshape, Scalar, Shape, StateVisitor};

use super::mixing::MemberResults;
use super::parts::SavedLimits;
use super::sandwich::SweepSpace;
use crate::model::lanes::Lanes;
use crate::model::schedule::Schedule;
use crate::model_file::Damage;
use crate::quads::Quad;
use crate::stats::{Records, StatWriter};

/// The state of one setting that watches a model's errors.
pub(super) trait Observer<T: Scalar> {
    /// Learns from a run that the model's own fit has been driven through, and completes its results.
    fn observe(
        &mut self,
        _run: &mut RunResults<'_, '_, T>,
        _lanes: &mut Lanes<T>,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Completes the results of rows that have been predicted from the fit as it stands.
    fn complete(&self, _run: &mut RunResults<'_, '_, T>) -> Result<(), Error> {
        Ok(())
    }

    /// Drops its notes on rows that were only predicted, which come after so many that are waiting.
    fn keep_notes(&mut self, _waiting: usize) {}

    /// Forgets every row.
    fn reset(&mut self, config: &Config);

    /// Gives all that it has learned this `factor` of its weight.
    fn forget(&mut self, factor: f64, scratch: &mut [Chunk]) -> Result<(), Error>;

    /// Follows a model of the `old` shape to other columns.
    fn reshape(&mut self, old: Shape, reshape: &Reshape<'_>) -> Result<(), Error>;

    /// Visits its sections of a model file. An error names the part that is afterwards invalid.
    fn visit(&mut self, visitor: &mut impl StateVisitor, bounds: SavedLimits)
    -> Result<(), Damage>;
}

/// A run, what the model's own fit has left of it, and working memory.
pub(in crate::model) struct RunResults<'a, 'b, T: Scalar> {
    pub config: &'a Config,
    pub schedule: &'a Schedule<'a, T>,
    pub out: &'a mut Outputs<'b, T>,
    pub records: &'a mut Records<T>,
    pub writer: &'a mut StatWriter,
    pub space: &'a mut ObserverSpace<T>,
    pub scratch: &'a mut [Chunk],
}

impl<T: Scalar> RunResults<'_, '_, T> {
    /// Makes room for the observers' results, and notes the fit's own SD for each prediction that
    /// needs one.
    pub(super) fn make_room(&mut self) {
        let Self { config, schedule, records, .. } = self;
        records.observed.make_room(config, &records.needs, schedule.given.len());
        if config.is_adaptive() {
            // It has no covariances.
            records.split_off_observed().1.fill(f64::NAN);
        }
        if config.auto && self.out.determined.contains(&false) {
            // A term that no row has yet determined counts for nothing, so that a forecast has no holes.
            for (row, determined) in self.out.determined.iter_mut().enumerate() {
                let has_spare_rows =
                    || records.fits().get(schedule.predictors.of(row)).degrees_of_freedom(0) >= 1.0;
                *determined =
                    *determined || (!schedule.given.lacks_feature(row) && has_spare_rows());
            }
        }
        if !records.observed.stds.is_empty() {
            let fits = schedule.predictors.fits();
            self.writer.write_stds(config, records, &schedule.given, fits, self.out);
        }
    }
}

/// The observers' working memory.
#[derive(Default)]
pub(in crate::model) struct ObserverSpace<T> {
    pub(super) members: MemberResults<T>,
    pub(super) matrix: Vec<f64>,
    pub(super) vectors: Vec<Quad>,
    pub(super) terms: Vec<Chunk>,
    pub(super) sweep: SweepSpace,
}
