//! Gathering segments of a run until every lane has one, and replaying them together.

use std::ops::Range;

use arrayvec::ArrayVec;
use leastwise_core::{Chunk, Config, MOST_LANES, Outputs, ReplaySpace, Scalar, Starts};

use super::interleaved::Interleaved;
use super::replay_lists::ReplayLists;
use super::schedule::Schedule;
use crate::engine::HeapEngine;
use crate::restricted::EightOptima;
use crate::stats::Records;

/// Something for each lane that is in use.
pub(crate) type ByLane<E> = ArrayVec<E, MOST_LANES>;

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
    pub optima: Option<Box<EightOptima>>,
    /// How many lanes the model has.
    count: usize,
    pub lists: ReplayLists,
    /// It is made for the first replay, since a short call would notice the time.
    pub space: Option<Box<ReplaySpace>>,
}

impl<T: Scalar> Lanes<T> {
    #[inline]
    pub fn begin_run(&mut self, config: &Config) {
        self.count = config.backend.lanes(config.shape.terms());
        self.lists.clear();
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
        let Self { segments, starts, lists, space, .. } = self;
        let firsts: ByLane<usize> = segments.iter().map(|segment| segment.start).collect();
        let ridge_fade = |&fit: &usize| lists.ridge_fade(schedule, engine.config(), fit);
        let ridge_fades: &ByLane<f64> = &firsts.iter().filter_map(ridge_fade).collect();
        let engines: &ByLane<_> = &starts.iter().collect();
        let starts = match schedule.window {
            Some(_) => Starts::Windows { ridge_fades },
            None => Starts::Fits(engines),
        };
        let (run, replayed) = lists.lay_out(schedule, engine.config(), records);
        let space = space.get_or_insert_default();
        engine.replay(&[run], starts, segments, &mut [replayed], space, scratch);
        for (first, rest) in firsts.into_iter().zip(segments) {
            lists.deliver(engine.config().backend, schedule, first..rest.start, out);
        }
    }
}
