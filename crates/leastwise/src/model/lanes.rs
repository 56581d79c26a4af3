//! Gathering segments of a run until every lane has one, and replaying them together.

use std::ops::Range;

use leastwise_core::{
    Chunk, Config, Departures, Growth, MOST_LANES, Outputs, Predicted, Replay, ReplaySpace,
    Replayed, Scalar, Starts,
};

use super::interleaved::Interleaved;
use super::queue::Queue;
use super::schedule::{Predictors, Schedule};
use crate::engine::HeapEngine;
use crate::stats::Records;

/// The segments that are waiting to be replayed, and the memory for that.
#[derive(Default)]
pub(super) struct Lanes<T: Scalar> {
    /// Each is a range of the run's fits.
    pub segments: Vec<Range<usize>>,
    /// The engine at the start of each. A window needs none, since its rows make the start.
    pub starts: Vec<HeapEngine<T>>,
    /// The memory of the routes that stand in for the lanes where few records are needed.
    pub interleaved: Interleaved<T>,
    pub path_memory: Vec<Chunk>,
    /// How many lanes the model has.
    count: usize,
    /// The next two lists are empty until the run's first replay.
    pub window: WindowLists,
    /// For each fit, how many of the rows given are predicted by earlier ones.
    firsts: Vec<u32>,
    predictions: Vec<f64>,
    /// It is made for the first replay, since a short call would notice the time.
    space: Option<Box<ReplaySpace>>,
}

impl<T: Scalar> Lanes<T> {
    #[inline]
    pub fn begin_run(&mut self, config: &Config) {
        self.count = config.backend.lanes(config.shape.terms());
        self.window.oldest.clear();
        self.window.growths.clear();
        self.firsts.clear();
    }

    pub fn free(&self) -> usize {
        self.count - self.segments.len()
    }

    /// Keeps a copy of the engine as the start of a lane's segment, and returns it.
    pub fn keep_start(&mut self, lane: usize, engine: &HeapEngine<T>) -> &mut HeapEngine<T> {
        match self.starts.get_mut(lane) {
            Some(start) => start.clone_from(engine),
            None => self.starts.resize(lane + 1, engine.clone()),
        }
        &mut self.starts[lane]
    }

    /// Replays the segments. Each is left holding the fits that its lane could not go on from.
    pub fn replay(
        &mut self,
        schedule: &Schedule<'_, T>,
        engine: &HeapEngine<T>,
        out: &mut Outputs<'_, T>,
        records: &mut Records<T>,
        scratch: &mut [Chunk],
    ) {
        let config = engine.config();
        let outputs = config.shape.outputs;
        let given = schedule.given.len();
        let x = schedule.given.x();
        let predicted = match schedule.predictors {
            Predictors::Opening { .. } => Predicted::Nothing,
            Predictors::Latest => Predicted::Learned,
            Predictors::Steps(fits) | Predictors::Matured(fits) => {
                if self.firsts.is_empty() {
                    list_firsts(fits, schedule.learned.len(), &mut self.firsts);
                }
                Predicted::Others { x, firsts: &self.firsts }
            }
        };
        let mut replay = Replay {
            x: schedule.learned.x(),
            y: schedule.learned.y(),
            weights: schedule.learned.weights(),
            growth: schedule.growth,
            first_fit: 0,
            window: None,
            predicted,
            layout: &records.needs.layout,
        };
        let mut starts = Starts::Fits(&self.starts);
        if let Some(queue) = schedule.window {
            self.window.fill(schedule, queue, engine, &self.segments);
            let WindowLists { oldest, growths, departures, ridge_fades } = &self.window;
            let each = |growths| match config.decay.forgets() {
                true => Growth::Each(growths),
                false => Growth::Steady(1.0),
            };
            let inside = queue.inside();
            let rows = queue.batch(config, inside.start..inside.end + schedule.learned.len());
            (replay.x, replay.y, replay.weights) = (rows.x(), rows.y(), rows.weights());
            replay.growth = each(growths);
            replay.first_fit = inside.len();
            replay.window = Some(Departures { oldest, growth: each(departures) });
            starts = Starts::Windows { ridge_fades };
        }

        let firsts: [usize; MOST_LANES] =
            std::array::from_fn(|lane| self.segments.get(lane).map_or(0, |segment| segment.start));
        self.predictions.resize(self.predictions.len().max(given * outputs), 0.0);
        let predictions = &mut self.predictions[..given * outputs];
        let replayed = Replayed {
            predictions,
            leverages: if records.needs.leverages { &mut records.leverages } else { &mut [] },
            records: &mut records.values,
            stride: records.stride,
        };
        let space = self.space.get_or_insert_default();
        engine.replay(&replay, starts, &mut self.segments, replayed, space, scratch);
        for (first, rest) in firsts.into_iter().zip(&self.segments) {
            let rows = schedule.predicted_by(first..rest.start);
            deliver(&predictions[rows.start..], given, out.slice(rows, outputs), outputs);
        }
    }
}

/// Given the fit that predicts each row, counts the rows before those of each fit up to the `last`.
fn list_firsts(fits: &[u32], last: usize, firsts: &mut Vec<u32>) {
    firsts.resize(last + 2, 0);
    (1..).zip(fits).for_each(|(rows, &fit)| firsts[fit as usize + 1] = rows);
    let mut rows = 0;
    for first in firsts {
        rows = rows.max(*first);
        *first = rows;
    }
}

/// Converts predictions in which NaN stands for null. Those of each output are `stride` apart.
fn deliver<T: Scalar>(predictions: &[f64], stride: usize, out: Outputs<'_, T>, outputs: usize) {
    if outputs == 1 {
        out.predictions.iter_mut().zip(predictions).for_each(|(to, &from)| *to = T::from_f64(from));
    } else {
        // A few rows at a time use each cache line of both.
        for (part, rows) in out.predictions.chunks_mut(8 * outputs).enumerate() {
            for output in 0..outputs {
                let own = &predictions[output * stride + 8 * part..];
                let pairs = rows.chunks_exact_mut(outputs).zip(own);
                pairs.for_each(|(row, &from)| row[output] = T::from_f64(from));
            }
        }
    }
    out.determined.fill(true);
    if !out.predictions.iter().fold(true, |all, value| all & value.is_number()) {
        for (row, determined) in out.predictions.chunks_exact_mut(outputs).zip(out.determined) {
            if !row.iter().all(|value| value.is_number()) {
                row.fill(T::zero());
                *determined = false;
            }
        }
    }
}

/// What the lanes need to know of a window. Rows count from the oldest that it held before the run.
#[derive(Default)]
pub(super) struct WindowLists {
    /// For each fit, its oldest row.
    oldest: Vec<u32>,
    /// Under forgetting: how much each row outweighs the one before, and how much it is outweighed
    /// when it leaves.
    growths: Vec<f64>,
    departures: Vec<f64>,
    /// For each segment, what was left of the ridge just before the oldest row of its window came.
    ridge_fades: Vec<f64>,
}

impl WindowLists {
    /// For each fit of the run, its oldest row. It is empty without a window.
    pub fn oldest<T: Scalar>(&mut self, schedule: &Schedule<'_, T>) -> &[u32] {
        if let Some(queue) = schedule.window.filter(|_| self.oldest.is_empty()) {
            queue.list_oldest(schedule.learned.len(), &mut self.oldest);
        }
        &self.oldest
    }

    fn fill<T: Scalar>(
        &mut self,
        schedule: &Schedule<'_, T>,
        queue: &Queue<T>,
        engine: &HeapEngine<T>,
        segments: &[Range<usize>],
    ) {
        let config = engine.config();
        let clock = &schedule.clock;
        let inside = queue.inside();
        let learned = inside.end..inside.end + schedule.learned.len();
        self.oldest(schedule);
        self.ridge_fades.clear();
        self.ridge_fades.extend(segments.iter().map(|segment| {
            // Row 0 is given no growth.
            let before = self.oldest[segment.start].saturating_sub(1) as usize;
            config
                .decay
                .growth(clock.age(clock.first(), queue.stamp(inside.start + before)))
                .recip()
        }));
        if !self.growths.is_empty() || !config.decay.forgets() {
            return;
        }
        let age =
            |earlier: usize, later: usize| clock.age(queue.stamp(earlier), queue.stamp(later));
        self.growths.push(0.0);
        self.growths.extend((inside.start + 1..learned.end).map(|row| age(row - 1, row)));
        self.departures.clear();
        for (row, &oldest) in learned.zip(&self.oldest[1..]) {
            let leavers = self.departures.len()..oldest as usize;
            self.departures.extend(leavers.map(|leaver| age(inside.start + leaver, row)));
        }
        config.decay.growths(config.backend, &mut self.growths);
        config.decay.growths(config.backend, &mut self.departures);
    }
}
