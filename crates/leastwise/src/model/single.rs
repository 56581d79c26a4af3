//! The short ways for one plain row, and for the first few of a new fit, where cutting a run and choosing a route
//! would take longer than learning does.

use leastwise_core::{Batch, Chunk, Config, Error, Outputs, Scalar};

use super::answers::Answers;
use super::clock::{Clock, Stepping};
use super::cursor::Cursor;
use super::route::has_settled_rank;
use super::schedule::Schedule;
use super::state::Model;
use super::withholding::Suspects;
use super::workspace::Workspace;

/// So few rows of a new fit are not worth a run.
const FEWEST_IN_A_RUN: usize = 14;

impl<T: Scalar> Model<T> {
    /// Whether the model has nothing to do with so many rows but learn, predict and withhold.
    #[inline(always)]
    fn has_plain_task(
        &self,
        stepping: Stepping<'_>,
        rows: usize,
        answers: Option<&Answers<'_, '_, T>>,
    ) -> bool {
        // Every field is named, so that new state cannot be forgotten here.
        let Self { fit, clock, queue, observers, restrictions, min_rows, entered: _ } = self;
        observers.is_none()
            && fit.latest.config().drifting == 0
            && answers.is_none_or(|answers| restrictions.is_none() && answers.stats.is_empty())
            && queue.as_ref().is_none_or(|queue| queue.delay.is_none())
            && (*min_rows == 0 || fit.latest.weight_sums().rows >= *min_rows)
            && clock.next_renewal(fit.latest.config(), &stepping, 0..rows, false).is_none()
    }

    /// Learns a checked row, as [`Model::learn`] would. Returns `false`, with nothing done, unless the task is a
    /// plain one and the row opens a step.
    #[inline]
    pub(super) fn learn_single(
        &mut self,
        row: &Batch<'_, T>,
        stepping: Stepping<'_>,
        answers: Option<&mut Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> bool {
        let mut next = self.clock;
        let step = next.next(stepping, 0, 1);
        if step.elapsed.is_none() || !self.has_plain_task(stepping, 1, answers.as_deref()) {
            return false;
        }
        let Config { shape, decay, .. } = *self.config();
        let growth = step.growth(decay);
        let before = Clock { start: next.start, ..std::mem::replace(&mut self.clock, next) };
        if step.stays_open {
            self.fit.keep_opening();
        }
        let withholds = answers.as_ref().is_some_and(|answers| answers.withholds);
        let mut out = answers.map(|answers| answers.out.slice(0..1, shape.outputs));
        let predicted = out.as_mut().map(|out| out.slice(0..1, shape.outputs));
        let (suspects, scratch) = (withholds.then_some(&mut space.suspects), &mut space.scratch);
        match (predicted, suspects) {
            (predicted, suspects) if self.queue.is_some() => {
                self.slide_by_row(
                    &Schedule::steady(*row, growth, before),
                    stepping,
                    predicted,
                    suspects,
                    scratch,
                );
            }
            (Some(predicted), Some(suspects)) => {
                suspects.learn_and_judge(&mut self.fit.latest, row, growth, predicted, scratch);
            }
            (predicted, _) => {
                self.fit.latest.learn_one(row, 0, growth, predicted, &mut [], scratch);
            }
        }
        if let Some(out) = &mut out {
            self.withhold(out, 0, space);
        }
        true
    }

    /// Moves a window on by a schedule's only row. Any `suspects` judge its predictions.
    #[inline(never)]
    fn slide_by_row(
        &mut self,
        schedule: &Schedule<'_, T>,
        stepping: Stepping<'_>,
        mut out: Option<Outputs<'_, T>>,
        mut suspects: Option<&mut Suspects<T>>,
        scratch: &mut [Chunk],
    ) {
        let (Some(queue), engine) = (&mut self.queue, &mut self.fit.latest) else { return };
        if let Some(suspects) = &mut suspects {
            suspects.before_row(engine);
        }
        queue.push(&schedule.given, stepping, &mut { schedule.clock });
        let predicted = out.as_mut().map(|out| out.slice(0..1, schedule.given.y().columns()));
        let schedule = &Schedule { window: Some(queue), ..*schedule };
        let mut cursor = Cursor::new(schedule, engine, 0);
        let leverage = cursor.learn_one(schedule, predicted, &mut [], scratch).leverage;
        self.entered += u64::from(schedule.given.is_learned(0));
        queue.settle(cursor.position);
        if let (Some(suspects), Some(out)) = (suspects, &out) {
            suspects.judge_row(leverage, out);
        }
    }

    /// Learns the rows that a new fit would have to take one at a time anyway, and returns how many
    /// there are. Their predictions are the likeliest to be suspects, and in a run they would be
    /// learned a second time to be judged.
    pub(super) fn learn_first_rows(
        &mut self,
        rows: &Batch<'_, T>,
        stepping: Stepping<'_>,
        answers: Option<&mut Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> Result<usize, Error> {
        let is_steady = self.queue.is_none() && matches!(stepping, Stepping::Batches(1));
        let Some(answers) = answers.filter(|answers| answers.withholds && is_steady) else {
            return Ok(0);
        };
        let Config { shape, decay, backend, .. } = *self.config();
        let mut first = 0;
        while first < rows.len()
            && (!has_settled_rank(self.engine()) || self.engine().is_in_burst())
        {
            let end = first + shape.terms().min(FEWEST_IN_A_RUN) + 1;
            let end = if rows.len() < end + FEWEST_IN_A_RUN { rows.len() } else { end };
            if self.clock.is_open() || !self.has_plain_task(stepping, end - first, Some(answers)) {
                break;
            }
            let own =
                &rows.slice(first..end).check(backend).map_err(|error| error.after_rows(first))?;
            let (engine, out) =
                (&mut self.fit.latest, answers.out.slice(first..end, shape.outputs));
            space.suspects.learn_and_judge(engine, own, decay.growth(1.0), out, &mut space.scratch);
            self.clock.pass(&stepping, 0..own.len());
            self.withhold(&mut answers.out.slice(first..end, shape.outputs), first, space);
            first = end;
        }
        Ok(first)
    }
}
