//! Finding the predictions of a run that are absurd. The rule is the core's.
//!
//! Nearly every prediction lies within the range of the targets so far, and is passed at once. Only
//! for the rest, the *suspects*, is the fit that made them looked at.

use std::ops::Range;

use leastwise_core::{Baseline, Batch, Chunk, Error, Outputs, Scalar, TargetRange};

use super::cursor::Cursor;
use super::schedule::Schedule;
use crate::engine::HeapEngine;
use crate::stats::Records;

/// So many predictions stay in the cache from one output's search to the next.
const SEARCHED_AT_ONCE: usize = 1 << 13;
/// The list of suspects has room for so many rows of them.
const RESERVED_ROWS: usize = 256;

/// A prediction that was withheld because it was absurd.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Withheld {
    /// The row within the call, counted from 0.
    pub row: usize,
    /// The output.
    pub output: usize,
}

impl Withheld {
    /// The same, in a call that has so many more rows before it.
    pub(crate) fn after_rows(self, rows: usize) -> Self {
        Self { row: self.row + rows, ..self }
    }
}

/// Sets the predictions that are undetermined or withheld to NaN.
#[inline]
pub(crate) fn make_null<T: Scalar>(out: &mut Outputs<'_, T>, withheld: &[Withheld]) {
    out.null_undetermined();
    for place in withheld {
        let outputs = out.predictions.len() / out.determined.len();
        out.predictions[place.row * outputs + place.output] = T::from_f64(f64::NAN);
    }
}

/// The suspects of one run.
#[derive(Default)]
pub(super) struct Suspects<T> {
    list: Vec<Withheld>,
    /// Those that have proved absurd, with the means that stand in for them.
    absurd: Vec<(Withheld, T)>,
    /// Before a run of one row, what the fit knew of each output.
    baselines: Vec<Baseline>,
    /// For each output, the range of its targets, and how many of the run's rows that takes in.
    ranges: Vec<(TargetRange, usize)>,
    /// Before a longer run, a copy of the engine, which can go on to any of the run's fits.
    start: Option<HeapEngine<T>>,
}

impl<T: Scalar> Suspects<T> {
    /// Makes room for a step's suspects, so that `update` need not allocate.
    pub fn reserve(&mut self, outputs: usize, predictions: usize) {
        self.list.reserve(RESERVED_ROWS * outputs);
        self.absurd.reserve(predictions);
        self.baselines.reserve(outputs);
    }

    /// Judges predictions that an engine has made as it stands.
    #[inline]
    pub fn judge_frozen(
        &mut self,
        engine: &HeapEngine<T>,
        rows: &Batch<'_, T>,
        out: &Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) {
        if !engine.may_withhold() {
            return;
        }
        let (known, predictions) = (engine.withholding(), out.matrix());
        // Only so many rows are searched at a time as the list has been reserved for.
        for first in (0..predictions.rows()).step_by(RESERVED_ROWS) {
            let some = first..predictions.rows().min(first + RESERVED_ROWS);
            let part = &predictions.slice(some.clone());
            TargetRange::of_columns(
                engine.config().backend,
                part,
                #[inline(always)]
                |output, predicted| {
                    let range = &mut { known[output].range };
                    let own = OutputRows { output, rows: some.clone(), predicted };
                    for_each_suspect(out, own, range, |_, _| {}, |suspect| self.list.push(suspect));
                },
            );
            self.list.sort_unstable_by(|a, b| b.cmp(a));
            while !self.list.is_empty() {
                self.judge_next_row(engine, rows, out, scratch);
            }
        }
    }

    /// Keeps what [`Suspects::judge_run`] needs of the engine as it is before the run.
    #[inline]
    pub fn before_run(&mut self, schedule: &Schedule<'_, T>, engine: &HeapEngine<T>) {
        if schedule.is_single_row() {
            self.before_row(engine);
        } else if let Some(start) = &mut self.start {
            start.clone_from(engine);
        } else {
            self.start = Some(engine.clone());
        }
    }

    /// The same for [`Suspects::judge_row`].
    #[inline]
    pub fn before_row(&mut self, engine: &HeapEngine<T>) {
        self.baselines.resize(engine.config().shape.outputs, bytemuck::Zeroable::zeroed());
        for (output, baseline) in self.baselines.iter_mut().enumerate() {
            *baseline = engine.baseline(output);
        }
    }

    /// Judges the predictions of a single row that has been learned.
    #[inline]
    pub fn judge_row(&mut self, leverage: f64, out: &Outputs<'_, T>) {
        for (output, baseline) in self.baselines.iter().enumerate() {
            if out.determined[0] && baseline.is_absurd(out.predictions[output], || leverage) {
                self.absurd.push((Withheld { row: 0, output }, baseline.mean()));
            }
        }
    }

    /// Has an engine learn checked rows one at a time, and judges each prediction as it is made.
    #[inline]
    pub fn learn_and_judge(
        &mut self,
        engine: &mut HeapEngine<T>,
        rows: &Batch<'_, T>,
        growth: f64,
        out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) {
        self.baselines.resize(engine.config().shape.outputs, bytemuck::Zeroable::zeroed());
        let absurd = |row, output, mean| self.absurd.push((Withheld { row, output }, mean));
        engine.learn_and_judge(rows, growth, out, &mut self.baselines, scratch, absurd);
    }

    /// Judges those of a run that has been learned.
    pub fn judge_run(
        &mut self,
        schedule: &Schedule<'_, T>,
        records: &Records<T>,
        out: &Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        if schedule.is_single_row() {
            self.judge_row(records.only_leverage(), out);
            return Ok(());
        }
        let Some(mut start) = self.start.take() else { return Ok(()) };
        let Self { list, ranges, .. } = self;
        let predictions = out.matrix();
        ranges.splice(.., start.withholding().iter().map(|known| (known.range, 0)));
        let at_once = (SEARCHED_AT_ONCE / ranges.len()).max(64);
        // A new fit's first predictions are the likeliest suspects, but may be null in any case.
        let nulls = (0..predictions.rows())
            .take_while(|&row| records.is_short(schedule.predictors.of(row)));
        for first in (nulls.count()..predictions.rows()).step_by(at_once) {
            let rows = first..predictions.rows().min(first + at_once);
            let part = &predictions.slice(rows.clone());
            TargetRange::of_columns(start.config().backend, part, |output, predicted| {
                let (range, seen) = &mut ranges[output];
                let catch_up = |range: &mut TargetRange, row| {
                    let fit = schedule.predictors.of(row);
                    range.include_rows(&schedule.learned, *seen..fit, output);
                    *seen = fit;
                };
                let own = OutputRows { output, rows: rows.clone(), predicted };
                for_each_suspect(out, own, range, catch_up, |suspect| list.push(suspect));
            });
        }
        self.list.sort_unstable_by(|a, b| b.cmp(a));
        let mut cursor = Cursor::new(schedule, &mut start, 0);
        while let Some(suspect) = self.list.last() {
            cursor.advance(schedule, schedule.predictors.of(suspect.row), None, scratch)?;
            self.judge_next_row(cursor.engine, &schedule.given, out, scratch);
        }
        self.start = Some(start);
        Ok(())
    }

    /// Judges the suspects of the row that is last in the list, by the engine that predicted it.
    fn judge_next_row(
        &mut self,
        engine: &HeapEngine<T>,
        rows: &Batch<'_, T>,
        out: &Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) {
        let (row, mut known) = (self.list.last().map(|suspect| suspect.row), None);
        while let Some(suspect) = self.list.pop_if(|suspect| Some(suspect.row) == row) {
            let baseline = engine.baseline(suspect.output);
            let prediction = out.matrix().get(suspect.row, suspect.output);
            let leverage =
                || *known.get_or_insert_with(|| engine.leverage(rows, suspect.row, scratch));
            if baseline.is_absurd(prediction, leverage) {
                self.absurd.push((suspect, baseline.mean()));
            }
        }
    }

    /// Replaces the absurd predictions by their means, and lists them as rows of a call that has
    /// `first` before these.
    #[inline]
    pub fn withhold(&mut self, out: &mut Outputs<'_, T>, first: usize, list: &mut Vec<Withheld>) {
        if self.absurd.is_empty() {
            return;
        }
        let outputs = out.predictions.len() / out.determined.len();
        for (place, mean) in self.absurd.drain(..).filter(|(place, _)| out.determined[place.row]) {
            out.predictions[place.row * outputs + place.output] = mean;
            list.push(place.after_rows(first));
        }
    }
}

/// Some of one output's predictions.
struct OutputRows {
    output: usize,
    rows: Range<usize>,
    /// Their range, if it is known.
    predicted: Option<TargetRange>,
}

/// Calls `found` with each suspect among some predictions. `range` is that of the targets before the first
/// row. For a row that lies outside it, `catch_up` is asked to widen it to what that row's fit has seen.
#[inline(always)]
fn for_each_suspect<T: Scalar>(
    out: &Outputs<'_, T>,
    OutputRows { output, rows, predicted }: OutputRows,
    range: &mut TargetRange,
    mut catch_up: impl FnMut(&mut TargetRange, usize),
    mut found: impl FnMut(Withheld),
) {
    // Most lie within the range itself, which saves widening it.
    if predicted.is_some_and(|all| range.contains(all) || range.widened::<T>().contains(all)) {
        return;
    }
    let mut usual = range.widened::<T>();
    let predictions = out.matrix().slice(0..rows.end);
    let mut first = rows.start;
    while let Some(row) = predictions.find_in_column(output, first, |value| usual.lacks(value)) {
        if out.determined[row] {
            catch_up(range, row);
            usual = range.widened::<T>();
            if usual.lacks(predictions.get(row, output)) {
                found(Withheld { row, output });
            }
        }
        first = row + 1;
    }
}
