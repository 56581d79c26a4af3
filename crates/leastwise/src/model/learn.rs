//! Giving a model a call's rows. Each run of them is prepared, driven through the fits, and finished.

use leastwise_core::{Batch, Error, Outputs, Scalar};

use super::answers::Answers;
use super::clock::Stepping;
use super::observers::RunResults;
use super::open_run::OpenRun;
use super::prepare::{CallRows, PreparedRun};
use super::queue::Position;
use super::schedule::Schedule;
use super::state::Model;
use super::workspace::Workspace;
use crate::stats::{FitOfRow, RowFits, RowResults, StatRequest};

impl<T: Scalar> Model<T> {
    /// Predicts each row from the steps before it, and learns it. The clock has checked their times.
    ///
    /// Rows that have not been checked are checked as they are learned. After an error, the model
    /// is spoilt.
    #[inline]
    pub fn learn(
        &mut self,
        rows: &Batch<'_, T>,
        stepping: Stepping<'_>,
        mut answers: Option<Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> Result<(), Error> {
        space.withheld.clear();
        if rows.len() == 1 {
            let row = &rows.check(self.config().backend)?;
            if self.learn_single(row, stepping, answers.as_mut(), space) {
                return Ok(());
            }
        }
        if self.queue.is_none() {
            return self.learn_runs(rows, stepping, answers, space);
        }
        let rows = &rows.check(self.config().backend)?;
        self.begin_call(rows, stepping, space);
        let learned = self.learn_runs(rows, stepping, answers, space);
        self.end_call(space);
        learned
    }

    /// Readies the queue, if there is one, for a call's checked rows.
    #[inline]
    pub(super) fn begin_call(
        &mut self,
        rows: &Batch<'_, T>,
        stepping: Stepping<'_>,
        space: &mut Workspace<T>,
    ) {
        let Some(queue) = &mut self.queue else { return };
        space.has_lent_rows = queue.is_outgrown_by(rows.len());
        if space.has_lent_rows {
            queue.trade_rows(&mut space.spare_rows);
        }
        queue.hold(rows, stepping, &mut space.lists.matured);
    }

    #[inline]
    pub(super) fn end_call(&mut self, space: &mut Workspace<T>) {
        if let Some(queue) = self.queue.as_mut().filter(|_| space.has_lent_rows) {
            queue.trade_rows(&mut space.spare_rows);
        }
    }

    /// Predicts rows without learning them, while time moves on and the rows that a delay holds
    /// back mature.
    pub fn predict_in_turn(
        &mut self,
        rows: &Batch<'_, T>,
        stepping: Stepping<'_>,
        answers: Answers<'_, '_, T>,
        space: &mut Workspace<T>,
    ) -> Result<(), Error> {
        let Some(queue) = self.queue.as_mut().filter(|queue| queue.delay.is_some()) else {
            return self.predict(rows, answers, space);
        };
        space.withheld.clear();
        queue.pass(rows.len(), stepping, &mut space.lists.matured);
        self.learn_runs(rows, stepping, Some(answers), space)?;
        let waiting = self.queue.as_ref().map_or(0, |queue| queue.waiting().len());
        self.observers.iter_mut().for_each(|observers| observers.keep_notes(waiting));
        Ok(())
    }

    /// Predicts rows from the fit as it stands. They need not have been checked.
    pub fn predict(
        &self,
        rows: &Batch<'_, T>,
        Answers { mut out, stats, sink, withholds }: Answers<'_, '_, T>,
        space: &mut Workspace<T>,
    ) -> Result<(), Error> {
        let Workspace { scratch, records, writer, suspects, withheld, observing, .. } = space;
        let engine = self.engine();
        let schedule = &Schedule::frozen(*rows);
        records.prepare(engine, StatRequest { learns: false, ..self.request(Some(stats)) });
        records.predict(
            engine,
            rows,
            out.slice(0..rows.len(), engine.config().shape.outputs),
            scratch,
        )?;
        if withholds && !self.config().auto {
            suspects.judge_frozen(engine, rows, &out, scratch);
        }
        if let Some(observers) = &self.observers {
            let (config, out) = (engine.config(), &mut out);
            observers.complete(RunResults {
                config,
                schedule,
                out,
                records,
                writer,
                space: observing,
                scratch,
            })?;
        }
        let fits = RowFits { before: FitOfRow::First, after: FitOfRow::First };
        let results = RowResults { rows, fits, out: &mut out, stats, sink, first: 0 };
        writer.write(engine.config(), records, results);
        withheld.clear();
        suspects.withhold(&mut out, 0, withheld);
        Ok(())
    }

    // Compiled once for each number type, and shared with the crates that use this one.
    #[inline(never)]
    fn learn_runs(
        &mut self,
        rows: &Batch<'_, T>,
        stepping: Stepping<'_>,
        mut answers: Option<Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) -> Result<(), Error> {
        let first = self.learn_first_rows(rows, stepping, answers.as_mut(), space)?;
        let stats = answers.as_ref().map(|answers| answers.stats);
        let mut call = CallRows { rows, stepping, stats, answered: first, learned: first };
        while call.answered < rows.len() {
            let first = call.answered;
            let run = self.prepare(&mut call, space).map_err(|error| error.after_rows(first))?;
            let position =
                self.open(&run, answers.as_mut(), space).and_then(|mut open| open.drive());
            let position = position.map_err(|error| error.after_rows(first))?;
            self.finish(&run, position, answers.as_mut(), space);
        }
        Ok(())
    }

    /// Lays out a run for the fit and the observers, with room for its predictions and its records.
    #[inline]
    pub(super) fn open<'a>(
        &'a mut self,
        run: &'a PreparedRun<'_, T>,
        answers: Option<&'a mut Answers<'_, '_, T>>,
        space: &'a mut Workspace<T>,
    ) -> Result<OpenRun<'a, T>, Error> {
        let Workspace {
            scratch, lists, lanes, records, suspects, unasked, writer, observing, ..
        } = space;
        let config = self.fit.latest.config();
        let (given, outputs) = (run.given.len(), config.shape.outputs);
        let withholds = answers.as_ref().is_some_and(|answers| answers.withholds) && !config.auto;
        let out = match answers {
            Some(answers) => Some(answers.out.slice(run.place.clone(), outputs)),
            None => (records.needs.layout.width > 0).then(|| unasked.resized(given, outputs)),
        };
        records.make_room(run.steps.rows(), given);
        Ok(OpenRun {
            schedule: run.schedule(config, self.queue.as_deref(), lists)?,
            out,
            fit: &mut self.fit,
            observers: self.observers.as_deref_mut(),
            suspects: withholds.then_some(suspects),
            records,
            lanes,
            writer,
            observing,
            scratch,
        })
    }

    /// Writes a run's statistics, withholds its absurd predictions, and drops the rows it is done with.
    #[inline]
    pub(super) fn finish(
        &mut self,
        run: &PreparedRun<'_, T>,
        position: Position,
        answers: Option<&mut Answers<'_, '_, T>>,
        space: &mut Workspace<T>,
    ) {
        if let Some(Answers { out, stats, sink, .. }) = answers {
            let (config, first) = (self.config(), run.place.start);
            let out = &mut out.slice(run.place.clone(), config.shape.outputs);
            let fits =
                space.lists.steps.predictors(&run.steps, config.decay, self.is_delayed()).fits();
            let sink = sink.as_deref_mut();
            let results = RowResults { rows: &run.given, fits, out, stats, sink, first };
            space.writer.write(config, &space.records, results);
            self.withhold(out, first, space);
        }
        if let Some(queue) = &mut self.queue {
            let learned = queue.next_waiting(run.steps.rows());
            self.entered += queue.count_learnable(learned.clone());
            queue.settle(Position { learned: learned.end, ..position });
        }
    }

    /// Withholds and counts the absurd predictions of rows that are learned, which in their call come
    /// after `first` others.
    #[inline]
    pub(super) fn withhold(
        &mut self,
        out: &mut Outputs<'_, T>,
        first: usize,
        space: &mut Workspace<T>,
    ) {
        let earlier = space.withheld.len();
        space.suspects.withhold(out, first, &mut space.withheld);
        for place in &space.withheld[earlier..] {
            self.fit.latest.withholding_mut()[place.output].count += 1;
        }
    }
}
