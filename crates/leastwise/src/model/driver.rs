//! The one loop that takes rows through the kernels.
//!
//! Whichever route a row takes, it leaves the same things behind: its prediction and, as far as they
//! are needed, its leverage and the record of the fit after it.

use std::ops::Range;

use leastwise_core::{Chunk, Error, Loan, Outputs, Scalar};

use super::cursor::Cursor;
use super::lanes::Lanes;
use super::queue::Position;
use super::route::{Route, Router};
use super::schedule::{Predictors, Schedule};
use crate::engine::HeapEngine;
use crate::stats::{OneStepAhead, Records};

/// One run on its way through the kernels.
pub(super) struct Driver<'a, T: Scalar> {
    pub schedule: &'a Schedule<'a, T>,
    /// `None` if the rows are only to be learned.
    pub out: Option<Outputs<'a, T>>,
    pub records: &'a mut Records<T>,
    pub scratch: &'a mut [Chunk],
}

/// How far an engine has been taken through a run.
pub(super) struct Progress<'a, T: Scalar> {
    pub cursor: Cursor<'a, T>,
    pub router: Router,
    /// The first fit whose rows have no results yet, nor a segment. In a window, the cursor may be behind it.
    pub next: usize,
}

impl<T: Scalar> Driver<'_, T> {
    /// Sets an engine at the start of the run.
    #[inline]
    pub fn start<'e>(
        &self,
        engine: &'e mut HeapEngine<T>,
        lanes: &mut Lanes<T>,
    ) -> Progress<'e, T> {
        lanes.begin_run(engine.config());
        let needs = self.out.as_ref().map(|_| &self.records.needs);
        let router = Router::new(engine.config(), self.schedule, needs);
        Progress { cursor: Cursor::new(self.schedule, engine, 0), router, next: 0 }
    }

    /// Takes the engine on until every row has its results, or until it can lend its fit to the
    /// [bank](super::bank).
    #[inline(never)]
    pub fn drive(
        &mut self,
        Progress { cursor, router, next }: &mut Progress<'_, T>,
        lanes: &mut Lanes<T>,
    ) -> Result<Option<Loan>, Error> {
        let schedule = self.schedule;
        let end = schedule.learned.len();
        // The router must see whether such a window has come to rest on its ridge.
        let keeps_up = cursor.engine.has_window_with_fading_ridge();
        while *next < end {
            if keeps_up {
                cursor.advance(schedule, *next, None, self.scratch)?;
            }
            *next = match router.choose(schedule, cursor.engine, *next, lanes.free()) {
                Route::Blocks(until) => self.learn_blocks(cursor, until)?,
                Route::BlocksWithRecords(until) => {
                    self.learn_with_records(cursor, *next..until, lanes)?
                }
                Route::Interleaved => {
                    router.interleaving_pays = self.learn_interleaved(cursor, lanes)?;
                    cursor.fit
                }
                Route::Lanes(until) => self.give_to_lane(cursor, *next..until, lanes)?,
                Route::Bank(until) => {
                    cursor.advance(schedule, *next, None, self.scratch)?;
                    let (rows, growth) =
                        (&schedule.learned.slice(*next..until), schedule.growth.after(*next));
                    let loan = cursor.engine.lend(rows, growth, self.scratch);
                    if loan.rows > 0 {
                        return Ok(Some(loan));
                    } else if !rows.is_learned(0) {
                        // A check waits for the end of a gap, and the fit's own lanes cross that faster.
                        router.in_bank_until = 0;
                    }
                    self.learn_step(cursor, *next..end)?
                }
                Route::Solved => self.learn_solved(cursor, *next..end, lanes)?,
                Route::Step => self.learn_step(cursor, *next..end)?,
            };
            if lanes.free() == 0 || (*next == end && !lanes.segments.is_empty()) {
                self.replay(cursor.engine, lanes)?;
            }
        }
        Ok(None)
    }

    /// Takes the engine through the rest of the run. Returns where that leaves its window, if it has one.
    #[inline]
    pub fn drive_to_end(
        &mut self,
        progress: &mut Progress<'_, T>,
        lanes: &mut Lanes<T>,
    ) -> Result<Position, Error> {
        progress.router.in_bank_until = 0;
        self.drive(progress, lanes)?;
        let (schedule, cursor) = (self.schedule, &mut progress.cursor);
        let end = schedule.learned.len();
        cursor.advance(schedule, end, None, self.scratch)?;
        if let Predictors::Matured(_) = schedule.predictors {
            self.predict(cursor.engine, schedule.predicted_by(end..end + 1));
        }
        Ok(cursor.position)
    }

    /// Records fit 0, if it is needed.
    #[inline]
    pub fn describe_start(&mut self, engine: &HeapEngine<T>) {
        if self.records.needs.before {
            self.records.describe(0, engine, self.scratch);
        }
    }

    /// Predicts some of the rows given from an engine as it stands.
    #[inline]
    pub fn predict(&mut self, engine: &HeapEngine<T>, rows: Range<usize>) {
        let Some(out) = self.out.as_mut().filter(|_| !rows.is_empty()) else { return };
        let out = out.slice(rows.clone(), engine.config().shape.outputs);
        self.records.predict_checked(engine, &self.schedule.given, rows, out, self.scratch);
    }

    #[inline]
    fn learn_blocks(&mut self, cursor: &mut Cursor<'_, T>, until: usize) -> Result<usize, Error> {
        let rows = self.schedule.predicted_by(cursor.fit..until);
        let outputs = cursor.engine.config().shape.outputs;
        let out =
            self.out.as_mut().filter(|_| !rows.is_empty()).map(|out| out.slice(rows, outputs));
        cursor.advance(self.schedule, until, out, self.scratch).map(|()| until)
    }

    /// Learns the next few rows in blocks, among those that their fits predict and let go. Returns
    /// whether it could.
    fn learn_interleaved(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        lanes: &mut Lanes<T>,
    ) -> Result<bool, Error> {
        let Some(out) = &mut self.out else { return Ok(false) };
        let oldest = lanes.lists.oldest(self.schedule);
        lanes.interleaved.advance(self.schedule, cursor, oldest, out, self.scratch)
    }

    /// Takes the first step among some fits. Returns the fit that it ends in.
    #[inline]
    pub(super) fn learn_step(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        fits: Range<usize>,
    ) -> Result<usize, Error> {
        let schedule = self.schedule;
        cursor.advance(schedule, fits.start, None, self.scratch)?;
        let due = schedule.predicted_by(fits.start..fits.start + 1);
        let until = schedule.next_predictor(fits.start + 1).min(fits.end);
        // The only row of a step gets its prediction free on its way through the factor.
        let is_single = due.len() == 1 && !matches!(schedule.predictors, Predictors::Matured(_));
        let is_alone = is_single && !self.records.needs.leverages && !self.records.is_restricted();
        if !is_alone {
            self.predict(cursor.engine, due.clone());
        }
        // Withholding needs the leverage that a single row is learned with.
        let is_watched = is_alone || (is_single && self.records.is_restricted());
        if !is_watched && !self.records.needs.after {
            cursor.advance(schedule, until, None, self.scratch)?;
            self.records.describe(until, cursor.engine, self.scratch);
            return Ok(until);
        }
        let outputs = cursor.engine.config().shape.outputs;
        let mut out = self.out.as_mut().filter(|_| is_alone).map(|out| out.slice(due, outputs));
        while cursor.fit < until {
            let learned =
                cursor.learn_one(schedule, out.take(), self.records.residuals(), self.scratch);
            self.records.note_row(cursor.fit, learned);
            self.records.describe(cursor.fit, cursor.engine, self.scratch);
        }
        match cursor.engine.weight_sums().rows {
            0 => self.stay_empty(cursor, fits.end),
            _ => Ok(until),
        }
    }

    /// Takes a fit that has no rows on to the next row that it learns, or to fit `end`. Unless it
    /// has a ridge, nothing about it changes on the way. Returns the fit that it ends in.
    #[cold]
    fn stay_empty(&mut self, cursor: &mut Cursor<'_, T>, end: usize) -> Result<usize, Error> {
        let (schedule, first) = (self.schedule, cursor.fit);
        let has_ridge = cursor.engine.ridge().iter().any(|&ridge| ridge > 0.0);
        if has_ridge || first >= end || schedule.learned.is_learned(first - 1) {
            return Ok(first);
        }
        let until = (first..end).find(|&row| schedule.learned.is_learned(row)).unwrap_or(end);
        self.predict(cursor.engine, schedule.predicted_by(first..until));
        self.records.repeat(first, until);
        cursor.advance(schedule, until, None, self.scratch).map(|()| until)
    }

    pub(super) fn learn_steps(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        mut fits: Range<usize>,
    ) -> Result<(), Error> {
        while !fits.is_empty() {
            fits.start = self.learn_step(cursor, fits.clone())?;
        }
        Ok(())
    }

    /// Gives a segment to the next free lane. Without a window the engine learns it first, and if
    /// the rank rule or the guard then acts, which a lane cannot do, it goes a step at a time.
    fn give_to_lane(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        fits: Range<usize>,
        lanes: &mut Lanes<T>,
    ) -> Result<usize, Error> {
        if self.schedule.window.is_none() {
            let start = lanes.keep_start(lanes.segments.len(), cursor.engine);
            cursor.advance(self.schedule, fits.end, None, self.scratch)?;
            if cursor.engine.has_decided_since(start) {
                return self.learn_again(cursor, start, fits);
            }
        }
        lanes.segments.push(fits.clone());
        Ok(fits.end)
    }

    /// Has the engine give each row's prediction, leverage and coefficients, and works the rest of the
    /// records out from those. Returns the fit that it ends in, which may be an early one if rows are interleaved.
    fn learn_with_records(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        fits: Range<usize>,
        lanes: &mut Lanes<T>,
    ) -> Result<usize, Error> {
        let Some(out) = &mut self.out else { return Ok(fits.end) };
        let (schedule, first) = (self.schedule, fits.start);
        let growth = schedule.growth.after(first);
        lanes.keep_start(0, cursor.engine);
        self.records.describe(first, cursor.engine, self.scratch);
        let said = if let Predictors::Latest = schedule.predictors {
            let rows = &schedule.learned.slice(fits.clone());
            let outputs = rows.y().columns();
            let (leverages, path) =
                self.records.room_for_blocks(fits.clone(), &mut lanes.path_memory);
            let predicted = out.slice(fits.clone(), outputs);
            cursor.engine.learn_with_path(
                rows,
                growth,
                predicted,
                leverages,
                path,
                self.scratch,
            )?;
            cursor.fit = fits.end;
            OneStepAhead { predictions: &out.predictions[first * outputs..], leverages: None }
        } else {
            let Records { needs, leverages, .. } = &mut *self.records;
            let results = (out, if needs.leverages { &mut leverages[..] } else { &mut [] });
            lanes.interleaved.advance_with_leverages(
                schedule,
                cursor,
                fits.end,
                results,
                self.scratch,
            )?
        };
        let (start, end) = (&lanes.starts[0], cursor.fit);
        let rows = &schedule.learned.slice(first..end);
        if cursor.engine.has_decided_since(start) || !self.records.follow(first, rows, growth, said)
        {
            return self.learn_again(cursor, start, first..end);
        }
        Ok(end)
    }

    /// Goes back to the engine at the start of some fits, and takes them a step at a time.
    fn learn_again(
        &mut self,
        cursor: &mut Cursor<'_, T>,
        start: &HeapEngine<T>,
        fits: Range<usize>,
    ) -> Result<usize, Error> {
        cursor.engine.clone_from(start);
        cursor.fit = fits.start;
        self.learn_steps(cursor, fits.clone()).map(|()| fits.end)
    }

    /// Replays the waiting segments, and takes a step at a time whatever the lanes have left undone.
    fn replay(&mut self, engine: &HeapEngine<T>, lanes: &mut Lanes<T>) -> Result<(), Error> {
        let schedule = self.schedule;
        let Some(out) = &mut self.out else { return Ok(()) };
        let mut segments: [_; leastwise_core::MOST_LANES] = Default::default();
        segments[..lanes.segments.len()].clone_from_slice(&lanes.segments);
        lanes.replay(schedule, engine, out, self.records, self.scratch);
        for (lane, segment) in segments.into_iter().enumerate().take(lanes.segments.len()) {
            let undone = lanes.segments[lane].clone();
            if undone.is_empty() {
                continue;
            }
            if schedule.window.is_some() {
                lanes.keep_start(lane, engine);
            }
            let mut cursor = Cursor::new(schedule, &mut lanes.starts[lane], segment.start);
            cursor.jump(schedule, undone.start, self.scratch);
            self.learn_steps(&mut cursor, undone)?;
        }
        lanes.segments.clear();
        Ok(())
    }
}
