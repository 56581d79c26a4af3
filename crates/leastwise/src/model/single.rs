//! The short way for a call of one plain row, for which cutting a run and choosing a route would take
//! longer than learning does.

use leastwise_core::{Batch, Growth, Outputs, Scalar};

use super::clock::{Clock, Stepping};
use super::cursor::Cursor;
use super::schedule::{Predictors, Schedule};
use super::state::Model;
use super::withholding::Withheld;
use super::workspace::Workspace;

impl<T: Scalar> Model<T> {
    /// Predicts and learns a checked row, as [`Model::learn`] would. Returns `false`, with nothing
    /// done, unless the row opens a step and the model has nothing to do but learn and withhold.
    #[inline]
    pub(super) fn learn_single(
        &mut self,
        row: &Batch<'_, T>,
        stepping: Stepping<'_>,
        out: &mut Outputs<'_, T>,
        withholds: bool,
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

        let baselines = space.suspects.keep_baselines(&self.engine);
        let predicted = Some(out.slice(0..1, baselines.len()));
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
        space.withheld.clear();
        for (output, (screen, baseline)) in self.screens.iter_mut().zip(baselines).enumerate() {
            let prediction = &mut out.predictions[output];
            if withholds
                && out.determined[0]
                && screen.range.widened::<T>().lacks(*prediction)
                && baseline.is_absurd(*prediction, || learned.leverage)
            {
                *prediction = baseline.mean();
                screen.withheld += 1;
                space.withheld.push(Withheld { row: 0, output });
            }
            let target = row.y().get(0, output);
            if screen.range.lacks(target) && row.is_learned(0) {
                screen.range.include(target);
            }
        }
        true
    }
}
