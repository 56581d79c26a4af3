//! The short way for one plain row, for which cutting a run and choosing a route would take longer
//! than learning does.

use leastwise_core::{Batch, Error, Growth, Scalar};

use super::clock::{Clock, Stepping};
use super::cursor::Cursor;
use super::learn::Results;
use super::route::has_settled_rank;
use super::schedule::{Predictors, Schedule};
use super::state::Model;
use super::withholding::Withheld;
use super::workspace::Workspace;

impl<T: Scalar> Model<T> {
    /// Learns a checked row, as [`Model::learn`] would. It is number `index` in its call and in the
    /// `results`. Returns `false`, with nothing done, unless the row opens a step and the model has
    /// nothing to do but learn, predict and withhold.
    #[inline]
    pub(super) fn learn_single(
        &mut self,
        row: &Batch<'_, T>,
        index: usize,
        stepping: Stepping<'_>,
        results: Option<&mut Results<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> bool {
        // Every field is named, so that new state cannot be forgotten here.
        let Self { engine, clock, queue, observers, min_rows, screens: _, opening: _, entered: _ } =
            self;
        let config = engine.config();
        let mut next = *clock;
        let step = next.next(stepping, 0, 1);
        let Some(elapsed) = step.elapsed else { return false };
        if observers.is_some()
            || results.as_ref().is_some_and(|results| !results.stats.is_empty())
            || queue.as_ref().is_some_and(|queue| queue.delay.is_some())
            || (*min_rows > 0 && engine.weight_sums().rows < *min_rows)
            || clock.next_renewal(config, &stepping, 0..1, false).is_some()
        {
            return false;
        }
        let growth = config.decay.growth(elapsed);
        let before = Clock { start: next.start, ..*clock };
        *clock = next;
        if step.stays_open {
            self.keep_opening();
        }

        let outputs = self.screens.len();
        let withholds = results.as_ref().is_some_and(|results| results.withholds);
        let baselines = if withholds { space.suspects.keep_baselines(&self.engine) } else { &[] };
        let mut out = results.map(|results| results.out.slice(index..index + 1, outputs));
        let predicted = out.as_mut().map(|out| out.slice(0..1, outputs));
        let learned = if let Some(queue) = &mut self.queue {
            queue.push(row, stepping, &mut { before });
            let schedule = &Schedule {
                given: *row,
                learned: *row,
                growth: Growth::Steady(growth),
                predictors: Predictors::Latest,
                window: Some(queue),
                clock: before,
            };
            let mut cursor = Cursor::new(schedule, &mut self.engine, 0);
            let learned = cursor.learn_one(schedule, predicted, &mut [], &mut space.scratch);
            queue.settle(cursor.position);
            self.entered += u64::from(row.is_learned(0));
            learned
        } else {
            self.engine.learn_one(row, 0, growth, predicted, &mut [], &mut space.scratch)
        };
        for (output, screen) in self.screens.iter_mut().enumerate() {
            if let (Some(out), Some(baseline)) = (&mut out, baselines.get(output))
                && out.determined[0]
                && screen.range.widened::<T>().lacks(out.predictions[output])
                && baseline.is_absurd(out.predictions[output], || learned.leverage)
            {
                out.predictions[output] = baseline.mean();
                screen.withheld += 1;
                space.withheld.push(Withheld { row: index, output });
            }
            let target = row.y().get(0, output);
            if screen.range.lacks(target) && row.is_learned(0) {
                screen.range.include(target);
            }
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
        mut results: Option<&mut Results<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> Result<usize, Error> {
        let withholds = results.as_ref().is_some_and(|results| results.withholds);
        if !withholds || self.queue.is_some() || !matches!(stepping, Stepping::Batches(1)) {
            return Ok(0);
        }
        for index in 0..rows.len() {
            if has_settled_rank(&self.engine) && !self.engine.is_in_burst() {
                return Ok(index);
            }
            let row = rows.slice(index..index + 1).check(self.config().backend);
            let row = &row.map_err(|error| error.after_rows(index))?;
            if !self.learn_single(row, index, stepping, results.as_deref_mut(), space) {
                return Ok(index);
            }
        }
        Ok(rows.len())
    }
}
