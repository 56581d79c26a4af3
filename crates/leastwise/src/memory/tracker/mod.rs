//! Following a route. For each view the tracker
//!
//! 1. brings its route up to date with the memory;
//! 2. takes the change of lighting out of the view, and compares it with every frame;
//! 3. turns those cosines into evidence, and updates its belief, unless it stands still;
//! 4. answers with the likeliest place, and learns the lighting from what is left of the view.

mod belief;
mod evidence;
mod route;

use self::belief::{Belief, MEMORY};
use self::evidence::{Background, CLEAR};
use self::route::{Frame, Route, SAME, STILL};
use super::error::MemoryError;
use super::label::Match;
use super::pattern::{Pattern, distance, unit};
use super::places::{Memory, Needs};
use super::search::Search;
use super::settings::QueryOptions;
use super::store::Store;

/// The lighting is at first taken to be that of the stored patterns, as surely as from this many
/// views.
const SAME_LIGHTING: f64 = 20.0;
/// The agent has left a frame behind once its z is below this, as most strangers' are.
const LEFT_BEHIND: f64 = 1.0;
/// A view that is recognised with this probability and then stored joins the stop that it showed.
/// That does not depend on the caller's threshold, which may be 0.
const SURE: f64 = 0.8;
/// Stops with less belief than this are not worth comparing with the answer.
const NEGLIGIBLE: f64 = 0.02;

/// Recognises places along the route on which they were stored, in either direction, by weighing
/// each view together with those before it. [`Memory::follow`] makes one.
///
/// ```
/// use leastwise::{Memory, QueryOptions};
///
/// let (door, hall, stairs) = ([1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]);
/// let mut memory = Memory::default();
/// for view in [door, hall, stairs, [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0, 0.0, -1.0], hall] {
///     memory.add(&view)?;
/// }
/// let mut tracker = memory.follow();
/// tracker.query(&mut memory, &[0.0, 0.0, -1.0], QueryOptions::default())?;
/// // Places 1 and 6 look the same, but only 6 comes next.
/// assert_eq!(tracker.query(&mut memory, &hall, QueryOptions::default())?.label, Some(6.into()));
/// # Ok::<(), leastwise::MemoryError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tracker {
    route: Route,
    belief: Belief,
    background: Background,
    /// The mean of what the views have had beyond the stored patterns that they showed.
    lighting: Vec<f64>,
    /// How many views that is from.
    views: f64,
    /// The latest views that moved the belief, up to [`STILL`] of them.
    moves: Vec<Vec<f64>>,
    /// The latest view, and the stop that it was recognised as.
    latest: Vec<f64>,
    recognised: Option<usize>,
    /// Frames with later stamps than this are the agent's own last views. They look like the
    /// present one without closing any loop.
    passed: u64,
}

impl Memory {
    /// A tracker, whose queries also weigh the route so far. See [`Tracker`] for an example.
    pub fn follow(&self) -> Tracker {
        Tracker::default()
    }
}

impl Tracker {
    /// Takes the next view, and answers with the likeliest place. The confidence is the probability
    /// that this is right to within two stored patterns, and the threshold applies to that.
    ///
    /// Patterns may be added and removed between calls. Their ages play no part. To close loops
    /// while mapping, query each view and then add it: the tracker leaves out its own last views
    /// until it has left them behind.
    ///
    /// ```
    /// let view = |place: usize| (0..32).map(|i| f64::from(i == place)).collect::<Vec<_>>();
    /// let mut memory = leastwise::Memory::default();
    /// let mut tracker = memory.follow();
    /// for step in 0..30 {
    ///     let found = tracker.query(&mut memory, &view(step % 20), Default::default())?;
    ///     memory.add(&view(step % 20))?;
    ///     assert_eq!(found.label, (step >= 20).then(|| (step as i64 - 20).into()));
    /// }
    /// # Ok::<(), leastwise::MemoryError>(())
    /// ```
    ///
    /// # Errors
    /// As [`Memory::query_with`]. The tracker is then as it was.
    pub fn query(
        &mut self,
        memory: &mut Memory,
        pattern: &[f64],
        options: QueryOptions,
    ) -> Result<Match, MemoryError> {
        let view: Vec<f64> = unit(&Pattern::new(pattern, memory.dimension())?.values).collect();
        let threshold = memory.threshold(options)?;
        if self.lighting.len() != view.len() {
            *self = Self { lighting: vec![0.0; view.len()], ..Self::default() };
        }
        let spread = memory.spread.of(&memory.store);
        self.catch_up(&memory.store, spread);
        self.latest.clone_from(&view);
        self.recognised = None;
        let in_scope = self.route.frames.len().saturating_sub(options.skip_recent);
        if in_scope == 0 {
            return Ok(Match::NOTHING);
        }

        let is_like = |earlier: &Vec<f64>| self.route.are_alike(earlier, &view);
        let has_moved = self.moves.len() < STILL || !self.moves.iter().all(is_like);
        let mut z = self.relit_cosines(memory, &view)?;
        self.background.standardize(&mut z, &self.route, has_moved);
        let open = self.leave_behind(&memory.store, &view, &z).min(in_scope);
        if open == 0 {
            // Only a threshold of 0 asks for a place even so.
            let closest =
                memory.query_with(&view, QueryOptions { threshold: Some(0.0), ..options })?;
            return Ok(Match {
                label: closest.label.filter(|_| threshold <= 0.0),
                confidence: 0.0,
            });
        }
        self.belief.resize(self.route.stops.partition_point(|&frame| frame < open));
        if has_moved {
            self.weigh(memory, &view, &z[..open])?;
        }

        let store = &memory.store;
        let stop = self.belief.likeliest();
        let own = self.route.frames[..open].iter().zip(&z).filter(|(frame, _)| frame.stop == stop);
        let best = own.reduce(|best, other| if other.1 > best.1 { other } else { best });
        let slot = best.map_or(self.route.slot(stop), |(frame, _)| frame.slot);
        let confidence = self.confidence(store, stop, slot);
        if has_moved {
            self.learn_lighting(view, store.pattern(slot), confidence);
        }
        self.recognised = (confidence >= SURE).then_some(stop);
        let label = (confidence >= threshold).then(|| store.label(slot).clone());
        Ok(Match { label, confidence })
    }

    /// Makes the route that of the patterns now stored.
    fn catch_up(&mut self, store: &Store, spread: f64) {
        let newest = self.route.frames.last().map_or(0, |frame| frame.stamp);
        if spread != self.route.spread || self.route.mean.len() != store.dimension {
            self.route = Route::new(spread, store.dimension);
            self.background = Background::default();
            self.select(&[]);
        } else if !self.route.is_intact(store) {
            let stops = self.route.prune(store);
            self.select(&stops);
        }
        for slot in (self.route.end()..store.end()).filter(|&slot| store.is_occupied(slot)) {
            let is_new = store.stamp(slot) > newest;
            let is_own = is_new
                && !self.latest.is_empty()
                && distance(store.pattern(slot), &self.latest) <= SAME;
            self.route.push(store, slot, self.recognised.filter(|_| is_own));
            if is_new && !is_own {
                self.passed = store.stamp(slot);
                self.moves.clear();
            }
        }
    }

    /// Keeps what it knows of these stops, which are now numbered in this order.
    fn select(&mut self, stops: &[usize]) {
        self.belief.select(stops);
        self.recognised = stops.iter().position(|&stop| Some(stop) == self.recognised);
        self.moves.clear();
    }

    /// The screen's cosines may be out by a share of the spread. Any more would blur the places.
    fn needs(&self) -> Needs {
        let widest = 1.0 + self.route.spread / 2.0;
        Needs { widest, least_ridge: widest.recip(), ..Needs::ONE_QUERY }
    }

    /// Each frame's cosine with the view as it would look in the stored patterns' lighting.
    fn relit_cosines(&self, memory: &mut Memory, view: &[f64]) -> Result<Vec<f64>, MemoryError> {
        let relit: Vec<f64> = view.iter().zip(&self.lighting).map(|(a, b)| a - b).collect();
        let pattern = if relit.iter().any(|&value| value != 0.0) { &relit } else { view };
        let cosines = |search: &mut Search<'_>| estimates(search, &self.route.frames);
        let all = QueryOptions::default();
        Ok(memory.search(pattern, all, self.needs(), cosines)?.unwrap_or_default())
    }

    /// Passes the agent's own frames that no longer look like its view, and any before them.
    /// Returns how many frames are then passed.
    fn leave_behind(&mut self, store: &Store, view: &[f64], z: &[f64]) -> usize {
        let frames = &self.route.frames;
        let passed = frames.partition_point(|frame| frame.stamp <= self.passed);
        // Among fewer stops, the median may be any frame's own cosine.
        if self.route.stops.len() < 3 {
            return passed;
        }
        let is_left = |&index: &usize| {
            z[index] < LEFT_BEHIND && !self.route.are_alike(store.pattern(frames[index].slot), view)
        };
        let Some(last) = (passed..frames.len()).rfind(is_left) else { return passed };
        self.passed = frames[last].stamp;
        last + 1
    }

    /// Updates the belief with a view, whose `z` are given for the frames that it may match.
    fn weigh(&mut self, memory: &mut Memory, view: &[f64], z: &[f64]) -> Result<(), MemoryError> {
        let frames = &self.route.frames[..z.len()];
        let count = self.belief.len();
        // One frame alone cannot show a common part, but the frames left out can, through z.
        let is_lone = frames.len() == 1 && memory.len() > 1;
        let if_clear = |search: &mut Search<'_>| {
            let closest = search.closest();
            let confidence = search.confidence_in(closest);
            (confidence >= CLEAR && !is_lone).then(|| {
                let best = confidence.max(closest.cosine);
                let mut cosines = estimates(search, frames);
                let index = frames.partition_point(|frame| frame.slot < closest.slot);
                cosines[index.min(frames.len() - 1)] = best;
                evidence::of_clear_view(frames, &cosines, count, best)
            })
        };
        let options = QueryOptions { threshold: None, skip_recent: memory.len() - frames.len() };
        if let Some(likelihoods) = memory.search(view, options, self.needs(), if_clear)?.flatten() {
            self.belief.update(&likelihoods, 0.0);
        } else {
            let typical = self.route.typical_distance();
            let novelty = self.moves.last().map_or(1.0, |last| distance(last, view) / typical);
            self.belief.update(&evidence::of_vague_view(frames, z, count, novelty), 1.0);
        }
        Ok(())
    }

    /// The belief in the stops around one, and in any others that are the same place: those with
    /// the answer's label, and near-duplicates from another lap.
    fn confidence(&self, store: &Store, stop: usize, slot: usize) -> f64 {
        let around = self.belief.around(stop);
        let pattern = |stop: usize| store.pattern(self.route.slot(stop));
        let agrees = |&other: &usize| {
            let is_twin = |near: usize| self.route.are_alike(pattern(near), pattern(other));
            around.contains(&other)
                || store.place(self.route.slot(other)) == store.place(slot)
                || (self.belief.at(other) > NEGLIGIBLE && around.clone().any(is_twin))
        };
        (0..self.belief.len()).filter(agrees).map(|stop| self.belief.at(stop)).sum::<f64>().min(1.0)
    }

    /// A view is expected to be the pattern that it was matched with, or else the mean one.
    fn learn_lighting(&mut self, view: Vec<f64>, matched: &[f64], confidence: f64) {
        self.views += 1.0;
        let weight = (self.views + SAME_LIGHTING).min(MEMORY).recip();
        for (i, matched) in unit(matched).enumerate() {
            let expected = confidence * matched + (1.0 - confidence) * self.route.mean[i];
            self.lighting[i] += weight * (view[i] - expected - self.lighting[i]);
        }
        if self.moves.len() == STILL {
            self.moves.remove(0);
        }
        self.moves.push(view);
    }
}

/// The frames' cosines as the screen saw them.
fn estimates(search: &Search<'_>, frames: &[Frame]) -> Vec<f64> {
    let estimate = |frame: &Frame| match search.cosines.estimate(frame.slot) {
        cosine if cosine.is_nan() => 0.0,
        cosine => cosine.clamp(-1.0, 1.0),
    };
    frames.iter().map(estimate).collect()
}
