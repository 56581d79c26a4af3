//! The short way for one plain row, for which cutting a run and choosing a route would take longer
//! than learning does.

use leastwise_core::{Batch, Error, Scalar};

use super::answers::Answers;
use super::clock::{Clock, Stepping};
use super::cursor::Cursor;
use super::route::has_settled_rank;
use super::schedule::Schedule;
use super::state::Model;
use super::workspace::Workspace;

/// So few rows of a new fit are not worth a run.
const FEWEST_IN_A_RUN: usize = 14;

impl<T: Scalar> Model<T> {
    /// Learns a checked row, as [`Model::learn`] would. It is number `index` in its call and in the
    /// `answers`. Returns `false`, with nothing done, unless the row opens a step and the model has
    /// nothing to do but learn, predict and withhold.
    #[inline]
    pub(super) fn learn_single(
        &mut self,
        row: &Batch<'_, T>,
        index: usize,
        stepping: Stepping<'_>,
        answers: Option<&mut Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> bool {
        // Every field is named, so that new state cannot be forgotten here.
        let Self { fit, clock, queue, observers, restrictions, min_rows, entered } = self;
        let config = fit.latest.config();
        let outputs = config.shape.outputs;
        let mut next = *clock;
        let step = next.next(stepping, 0, 1);
        if step.elapsed.is_none()
            || observers.is_some()
            || (restrictions.is_some() && answers.is_some())
            || answers.as_ref().is_some_and(|answers| !answers.stats.is_empty())
            || queue.as_ref().is_some_and(|queue| queue.delay.is_some())
            || (*min_rows > 0 && fit.latest.weight_sums().rows < *min_rows)
            || clock.next_renewal(config, &stepping, 0..1, false).is_some()
        {
            return false;
        }
        let growth = step.growth(config.decay);
        let before = Clock { start: next.start, ..std::mem::replace(clock, next) };
        if step.stays_open {
            fit.keep_opening();
        }

        let withholds = answers.as_ref().is_some_and(|answers| answers.withholds);
        if withholds {
            space.suspects.before_row(&fit.latest);
        }
        let mut out = answers.map(|answers| answers.out.slice(index..index + 1, outputs));
        let predicted = out.as_mut().map(|out| out.slice(0..1, outputs));
        let learned = if let Some(queue) = queue {
            queue.push(row, stepping, &mut { before });
            let schedule =
                &Schedule { window: Some(queue), ..Schedule::steady(*row, growth, before) };
            let mut cursor = Cursor::new(schedule, &mut fit.latest, 0);
            let learned = cursor.learn_one(schedule, predicted, &mut [], &mut space.scratch);
            queue.settle(cursor.position);
            *entered += u64::from(row.is_learned(0));
            learned
        } else {
            fit.latest.learn_one(row, 0, growth, predicted, &mut [], &mut space.scratch)
        };
        if let Some(out) = out.as_mut().filter(|_| withholds) {
            space.suspects.judge_row(learned.leverage, out);
            self.withhold(out, index, space);
        }
        true
    }

    /// Learns the rows that a new fit would have to take one at a time anyway, and returns how many
    /// there are. Their predictions are the likeliest to be suspects, and in a run they would be
    /// learned a second time to be judged.
    pub(super) fn learn_first_rows(
        &mut self,
        rows: &Batch<'_, T>,
        stepping: Stepping<'_>,
        mut answers: Option<&mut Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> Result<usize, Error> {
        let withholds = answers.as_ref().is_some_and(|answers| answers.withholds);
        if !withholds || self.queue.is_some() || !matches!(stepping, Stepping::Batches(1)) {
            return Ok(0);
        }
        for index in 0..rows.len() {
            let is_nearly_done = index > 0 && rows.len() - index < FEWEST_IN_A_RUN;
            if !is_nearly_done && has_settled_rank(self.engine()) && !self.engine().is_in_burst() {
                return Ok(index);
            }
            let row = rows.slice(index..index + 1).check(self.config().backend);
            let row = &row.map_err(|error| error.after_rows(index))?;
            if !self.learn_single(row, index, stepping, answers.as_deref_mut(), space) {
                return Ok(index);
            }
        }
        Ok(rows.len())
    }
}
