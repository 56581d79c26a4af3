//! Getting the next run of a call ready: moving the clock, and weighing and queueing its rows.

use std::ops::Range;

use leastwise_core::{Batch, Config, Error, Real, Scalar};

use super::clock::{Clock, Stepping};
use super::queue::Queue;
use super::route::{MOST_TERMS_IN_LANES, VERY_MANY_OUTPUTS, largest_step, seldom_needs_lanes};
use super::schedule::{Schedule, StepLists, Steps};
use super::state::Model;
use super::time::Stamp;
use super::workspace::{RunLists, Workspace};
use crate::Stat;
use crate::stats::{Needs, StatRequest};

/// A run has about this many values of rows and of records, which stay in the cache.
const CACHED_VALUES: usize = 1 << 15;
/// But it has this many rows, to fill the blocks and the lanes, unless that takes [`MOST_VALUES`].
const FEWEST_ROWS: usize = 1024;
/// Starting the lanes takes as long as learning a few rows for each term.
const ROWS_A_TERM: usize = 64;
const MOST_VALUES: usize = 1 << 22;
/// A model that has too many outputs for the lanes needs no long runs for its results. It takes about
/// so many values, but enough rows for one block, and no more than fill the largest.
const VALUES_WITHOUT_LANES: usize = 1 << 18;
const ROWS_WITHOUT_LANES: [usize; 2] = [16, 256];
/// A run is this many windows long, so that each lane takes more rows than it starts from.
const WINDOWS_IN_A_RUN: usize = 16;

/// The rows of a call, and how far it has got.
pub(super) struct CallRows<'a, T: Scalar> {
    pub rows: &'a Batch<'a, T>,
    pub stepping: Stepping<'a>,
    /// `None` if the rows get no results.
    pub stats: Option<&'a [Stat]>,
    /// How many have had their results, and how many rows have been learned. The two differ under a
    /// delay.
    pub answered: usize,
    pub learned: usize,
}

/// A run that is ready for any number of fits.
pub(super) struct PreparedRun<'a, T: Scalar> {
    /// The rows that get results, and where they are in the call.
    pub given: Batch<'a, T>,
    pub place: Range<usize>,
    pub steps: Steps,
    /// The clock before it.
    clock: Clock,
}

impl<T: Scalar> PreparedRun<'_, T> {
    #[inline]
    pub fn schedule<'a>(
        &'a self,
        config: &Config,
        queue: Option<&'a Queue<T>>,
        lists: &'a RunLists<T>,
    ) -> Result<Schedule<'a, T>, Error> {
        let Self { given, ref steps, clock, .. } = *self;
        let delayed = queue.filter(|queue| queue.delay.is_some());
        let learned = match delayed {
            Some(queue) => queue.batch(config, queue.next_waiting(steps.rows())),
            None if config.robust => {
                Batch::new(config, given.x(), given.y(), Some(&lists.robust.weights))?
            }
            None => given,
        };
        Ok(Schedule {
            given,
            learned: if config.drifting > 0 { learned.spaced(&lists.elapsed) } else { learned },
            growth: lists.steps.growth(steps, config.decay),
            predictors: lists.steps.predictors(steps, config.decay, delayed.is_some()),
            window: queue.filter(|_| config.window.is_some()),
            clock,
            step: if let Steps::One(step) = steps { Some(step) } else { None },
            stamps: &lists.stamps,
            shares: if config.robust { &lists.robust.shares } else { &[] },
        })
    }
}

impl<T: Scalar> Model<T> {
    /// How many rows are best taken together, if each has `width` values of results.
    pub fn run_rows(&self, width: usize) -> usize {
        let shape = self.config().shape;
        let longest = self.long_run_rows(width);
        let window = self.queue.as_ref().map_or(0, |queue| queue.usual_rows());
        let is_sliding = width == 0
            && self.config().window.is_some()
            && seldom_needs_lanes::<T>(shape.terms(), window);
        if is_sliding && (self.window_rows() == 0 || self.engine().most_rows_to_slide().is_some()) {
            // Blocks gain nothing from a long run, all of which the queue must hold.
            return longest.min(window.next_multiple_of(256));
        } else if shape.outputs < VERY_MANY_OUTPUTS {
            return longest;
        }
        let [fewest, most] = ROWS_WITHOUT_LANES;
        let wanted = VALUES_WITHOUT_LANES / (width + shape.features + shape.outputs);
        // An observer fetches each output's own state once a run.
        let fewest = if self.observers.is_some() { most / 2 } else { fewest };
        wanted.next_power_of_two().clamp(fewest, most).min(longest)
    }

    /// The same for the lanes, and for rows that get no results, most of which a window can pass over.
    pub fn long_run_rows(&self, width: usize) -> usize {
        let shape = self.config().shape;
        let width = width + shape.features + shape.outputs;
        let window = self.queue.as_ref().map_or(0, |queue| queue.usual_rows());
        let terms_in_lanes = if shape.terms() <= MOST_TERMS_IN_LANES { shape.terms() } else { 0 };
        let wanted = (CACHED_VALUES / width)
            .max(FEWEST_ROWS.max(ROWS_A_TERM * terms_in_lanes))
            .max(window.saturating_mul(WINDOWS_IN_A_RUN));
        wanted.next_multiple_of(256).min(MOST_VALUES / width).max(1)
    }

    /// What is asked of rows that are to be learned, and given any of these statistics.
    #[inline]
    pub(super) fn request<'a>(&'a self, stats: Option<&'a [Stat]>) -> StatRequest<'a> {
        let may_be_short = || {
            let earliest = self.fit.predictor(self.has_open_step());
            self.config().window.is_some() || earliest.weight_sums().rows < self.min_rows
        };
        StatRequest {
            stats: stats.unwrap_or_default(),
            is_delayed: self.is_delayed(),
            min_rows: if self.min_rows > 0 && stats.is_some() && may_be_short() {
                self.min_rows
            } else {
                0
            },
            learns: true,
            restrictions: self.restrictions.as_ref(),
        }
    }

    /// Moves the call and the clock on past the next run, and readies its rows.
    #[inline]
    pub(super) fn prepare<'a>(
        &mut self,
        call: &mut CallRows<'a, T>,
        space: &mut Workspace<T>,
    ) -> Result<PreparedRun<'a, T>, Error> {
        let Workspace { records, lists, .. } = space;
        records.prepare(self.engine(), self.request(call.stats));
        let (first, before) = (call.answered, self.clock);
        let stepping = call.stepping.slice(first..call.rows.len());
        let is_delayed = self.is_delayed();
        let last = lists.matured.last().filter(|_| is_delayed);
        let left = last.map_or(call.rows.len(), |&matured| matured as usize) - call.learned;
        let has_results = call.stats.is_some();
        let steps = self.next_steps(stepping, left, has_results, &records.needs, &mut lists.steps);
        let count = steps.rows();
        if is_delayed {
            let fits = lists.matured[first..].iter().map(|fit| fit - call.learned as u32);
            let due =
                lists.matured[first..].partition_point(|&fit| fit as usize <= call.learned + count);
            lists.steps.predictors.clear();
            lists.steps.predictors.extend(fits.take(due));
        }
        call.answered += if is_delayed { lists.steps.predictors.len() } else { count };
        call.learned += count;

        // Only the block kernel checks rows as it goes, which saves a pass over memory.
        let mut given = call.rows.slice(first..call.answered);
        let only_blocks = count > 1
            && self.queue.is_none()
            && self.observers.is_none()
            && records.needs.layout.width == 0
            && (!has_results || (steps.are_single() && self.restrictions.is_none()));
        if !only_blocks {
            given = given.check(self.config().backend)?;
        }
        let stepping = stepping.slice(0..if is_delayed { 0 } else { count });
        if let Some(queue) = self.queue.as_mut().filter(|_| !is_delayed) {
            queue.push(&given, stepping, &mut { before });
        }
        let clock = Clock { start: self.clock.start, ..before };
        let run = PreparedRun { given, place: first..call.answered, steps, clock };
        if self.observers.is_some() {
            lists.stamps.clear();
            match &self.queue {
                Some(queue) => {
                    lists.stamps.extend(queue.next_waiting(count).map(|row| queue.stamp(row)))
                }
                None => { before }.stamp_rows(stepping, count, |stamp| lists.stamps.push(stamp)),
            }
            if self.config().drifting > 0 {
                list_elapsed(&before, &lists.stamps, &mut lists.elapsed);
            }
            self.weigh(call, &run, space)?;
        }
        Ok(run)
    }

    /// Moves the clock on past the next run, which is among the `rows` that are left to learn.
    #[inline]
    fn next_steps(
        &mut self,
        stepping: Stepping<'_>,
        mut rows: usize,
        has_results: bool,
        needs: &Needs,
        lists: &mut StepLists,
    ) -> Steps {
        if rows > 1 && !matches!(stepping, Stepping::Whole) {
            let usual = match (has_results, needs.layout.width) {
                (false, 0) => self.long_run_rows(0),
                (_, width) => self.run_rows(width),
            };
            rows = rows.min(rows.div_ceil(rows.div_ceil(usual)).next_multiple_of(usual.min(256)));
            let lacking = self.min_rows.saturating_sub(self.engine().weight_sums().rows) as usize;
            if has_results && lacking > 0 && self.config().window.is_none() {
                // Once the fit has its rows, they need no longer be counted.
                rows = rows.min(lacking.max(32));
            }
        }
        let engine = &mut self.fit.latest;
        let waiting = self.queue.as_ref().and_then(|queue| queue.stepping_of_waiting());
        let stepping = waiting.unwrap_or(stepping);
        let mut renewal = self.clock.next_renewal(engine.config(), &stepping, 0..rows, false);
        if renewal == Some(0) {
            engine.renew_guard();
            renewal = self.clock.next_renewal(engine.config(), &stepping, 0..rows, true);
        }
        let rows = renewal.unwrap_or(rows);
        // Under a delay, the rows that are learned predict nothing, so their steps need not be whole.
        let largest = waiting.is_none().then(|| {
            largest_step(engine.config(), (has_results || needs.layout.width > 0).then_some(needs))
        });
        lists.next_run(engine.config(), &mut self.clock, stepping.slice(0..rows), rows, largest)
    }

    /// If the model is robust, finds the weights of the rows that a run learns, and of those it is given.
    fn weigh(
        &mut self,
        call: &CallRows<'_, T>,
        run: &PreparedRun<'_, T>,
        space: &mut Workspace<T>,
    ) -> Result<(), Error> {
        let Some(judge) = self.observers.as_mut().and_then(|all| all.judge.as_mut()) else {
            return Ok(());
        };
        let Workspace { scratch, records, lists: RunLists { robust, .. }, .. } = space;
        let mut report = |weights: &[T::Real]| {
            let own = &weights[weights.len() - run.given.len()..];
            records.observed.weights.splice(.., own.iter().map(|weight| weight.widen()));
        };
        let config = self.fit.latest.config();
        if let Some(queue) = self.queue.as_ref().filter(|queue| queue.delay.is_some()) {
            if call.stats.is_some_and(|stats| stats.contains(&Stat::Weight)) {
                // The call's rows are the last in the queue, and a copy of the judge looks ahead.
                let until_given = queue.waiting().len() - (call.rows.len() - run.place.end);
                let rows = queue.batch(config, queue.next_waiting(until_given));
                judge.clone().weigh(&rows, robust, scratch)?;
                report(&robust.weights);
            }
            judge.weigh(
                &queue.batch(config, queue.next_waiting(run.steps.rows())),
                robust,
                scratch,
            )?;
        } else {
            judge.weigh(&run.given, robust, scratch)?;
            report(&robust.weights);
        }
        self.queue.iter_mut().for_each(|queue| queue.reweigh(&robust.weights));
        Ok(())
    }
}

/// Lists how much older each row makes the one before it, given the clock `before` them all.
fn list_elapsed(before: &Clock, stamps: &[Stamp], elapsed: &mut Vec<f64>) {
    let mut latest = (before.steps > 0).then(|| before.stamp());
    let since = |&stamp| latest.replace(stamp).map_or(0.0, |latest| before.age(latest, stamp));
    elapsed.clear();
    elapsed.extend(stamps.iter().map(since));
}
