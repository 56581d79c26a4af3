//! The associative memory: storing and recognising patterns here, the rest in the submodules.

mod error;
mod gaze;
mod gram;
mod label;
mod many;
mod pattern;
mod saved;
mod scores;
mod screen;
mod search;
mod settings;
mod store;
mod tracker;

use std::fmt;

use leastwise_core::Error;

pub use self::error::{Flaw, MemoryError};
pub use self::gaze::{GazeMemory, GazeRule, GazeSettings, Prediction};
use self::gram::Gram;
pub use self::label::{Label, Match};
use self::pattern::Pattern;
use self::screen::{Bench, SINGLE, Screen};
use self::search::{Finder, Room};
pub use self::settings::{MemorySettings, QueryOptions};
pub use self::store::MAX_PATTERNS;
use self::store::Store;
pub use self::tracker::Tracker;
use crate::Threads;

/// Stores patterns under labels, and recognises them or answers unknown.
///
/// With P the patterns, W their weights λ^age and S = (PᵀWP + ρI)⁻¹, a query q is compared with
/// each pattern p by c = pᵀSq / √(pᵀSp · qᵀSq): the cosine, with what the patterns have in common
/// played down. With c̄ the median over the patterns, the confidence is
/// min(c, (1 + (c − c̄)/(1 − c̄))/2), and at least 0. The search is exact.
///
/// Queries take `&mut self`, since they finish work that adds have put off. A call that fails
/// leaves the memory as it was.
///
/// ```
/// use leastwise::Memory;
///
/// let mut memory = Memory::default();
/// memory.add_as(&[1.0, 0.0, 2.0, 0.0], "kitchen")?;
/// memory.add_as(&[0.0, 3.0, 0.0, 1.0], "garden")?;
/// assert_eq!(memory.query(&[1.1, 0.1, 1.9, 0.0])?.label, Some("kitchen".into()));
/// assert_eq!(memory.query(&[2.0, 0.0, -1.0, 1.0])?.label, None);
/// # Ok::<(), leastwise::MemoryError>(())
/// ```
#[derive(Clone)]
pub struct Memory {
    settings: MemorySettings,
    names: Vec<String>,
    store: Store,
    /// `None` until the first pattern shows the dimension.
    gram: Option<Gram>,
    screen: Screen,
    room: Room,
}

impl Memory {
    /// An empty memory. The first pattern sets the length of all.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(settings: &MemorySettings) -> Result<Self, MemoryError> {
        let (store, room) = (Store::new(settings.check()?), Room::default());
        Ok(Self {
            settings: *settings,
            names: Vec::new(),
            store,
            gram: None,
            screen: Screen::EMPTY,
            room,
        })
    }

    /// Stores a pattern under a new label, and returns that: 0, 1, 2 and so on, always above every
    /// number that has been a label. It takes O(d²) on average, however many are stored.
    ///
    /// # Errors
    /// If the pattern is zero, not finite or of the wrong length; see [`Flaw`].
    pub fn add(&mut self, pattern: &[f64]) -> Result<Label, MemoryError> {
        let label = self.store.fresh_label()?;
        self.store_under(pattern, &label).map(|()| label)
    }

    /// Stores a pattern under `label`, beside any that it has already.
    ///
    /// # Errors
    /// As [`Memory::add`].
    pub fn add_as(&mut self, pattern: &[f64], label: impl Into<Label>) -> Result<(), MemoryError> {
        self.store_under(pattern, &label.into())
    }

    fn store_under(&mut self, pattern: &[f64], label: &Label) -> Result<(), MemoryError> {
        let checked = Pattern::new(pattern, self.dimension())?;
        let values = checked.stored(self.settings.normalize)?;
        self.store.reserve(pattern.len())?;
        let gram = match &mut self.gram {
            Some(gram) => gram,
            none => {
                let gram = Gram::new(&self.settings, pattern.len())?;
                self.room = Room::new(pattern.len());
                none.insert(gram)
            }
        };
        self.store.push(values, label);
        gram.added(&self.store);
        Ok(())
    }

    /// The place that a pattern shows, or unknown. Among equals the earliest wins. Under forgetting
    /// the patterns that pass the threshold are ranked by confidence × weight.
    ///
    /// # Errors
    /// If the pattern is zero, not finite or of the wrong length.
    pub fn query(&mut self, pattern: &[f64]) -> Result<Match, MemoryError> {
        self.query_with(pattern, QueryOptions::default())
    }

    /// As [`Memory::query`], with another threshold or without the latest patterns.
    ///
    /// # Errors
    /// As [`Memory::query`], or if the threshold is NaN.
    pub fn query_with(
        &mut self,
        pattern: &[f64],
        options: QueryOptions,
    ) -> Result<Match, MemoryError> {
        let (query, threads) = (Pattern::new(pattern, self.dimension())?, self.settings.threads);
        Ok(match self.finder(options, f64::INFINITY, SINGLE)? {
            Some((finder, room)) => finder.search(&query.values, threads, room).answer(),
            None => Match::NOTHING,
        })
    }

    /// The best `count` labels, best first, each with the confidence of its best pattern. Every one
    /// is named, whether or not it passes the threshold.
    ///
    /// # Errors
    /// As [`Memory::query_with`].
    pub fn nearest(
        &mut self,
        pattern: &[f64],
        count: usize,
        options: QueryOptions,
    ) -> Result<Vec<Match>, MemoryError> {
        let (query, threads) = (Pattern::new(pattern, self.dimension())?, self.settings.threads);
        Ok(match self.finder(options, f64::INFINITY, SINGLE)? {
            Some((finder, room)) => finder.search(&query.values, threads, room).nearest(count),
            None => Vec::new(),
        })
    }

    /// Takes out a label and its patterns, as if they had never been added. The others keep their
    /// ages. It takes O(d²) a pattern on average.
    ///
    /// # Errors
    /// If the memory has no such label.
    pub fn remove(&mut self, label: &Label) -> Result<(), MemoryError> {
        let place = self.store.find(label).ok_or_else(|| MemoryError::Absent(label.clone()))?;
        // The screen's bounds must take in earlier adds before they take in this.
        if !self.screen.is_empty() {
            self.catch_up(f64::INFINITY);
        }
        let (store, Some(gram)) = (&mut self.store, &mut self.gram) else { return Ok(()) };
        let slots: Vec<usize> = store.slots_of(place).collect();
        let share = gram.remove(store, &slots, &mut self.room.chunks);
        store.remove(place);
        if let Some(share) = share {
            self.screen.removed(store, &slots, share);
        } else {
            store.compact();
            gram.rebuild(store);
            self.screen = Screen::EMPTY;
        }
        Ok(())
    }

    /// A tracker, whose queries also weigh the route so far.
    pub fn follow(&self) -> Tracker {
        Tracker::default()
    }

    /// The labels, in the order that they first came.
    pub fn labels(&self) -> impl Iterator<Item = &Label> {
        self.store.labels()
    }

    /// How many patterns a label holds; 0 if the memory has no such label.
    pub fn count(&self, label: &Label) -> usize {
        let all = self.store.scope(0);
        self.store.find(label).map_or(0, |place| self.store.count_within(place, all))
    }

    /// The number of patterns.
    pub fn len(&self) -> usize {
        self.store.len()
    }

    /// Whether there are no patterns.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of a pattern, once one has been added.
    #[inline]
    pub fn dimension(&self) -> Option<usize> {
        Some(self.store.dimension).filter(|&dimension| dimension > 0)
    }

    /// The settings.
    pub fn settings(&self) -> &MemorySettings {
        &self.settings
    }

    /// Changes the least confidence that counts as known.
    ///
    /// # Errors
    /// If it is above 1, or NaN.
    pub fn set_threshold(&mut self, threshold: f64) -> Result<(), MemoryError> {
        MemorySettings { threshold, ..self.settings }.check()?;
        self.settings.threshold = threshold;
        Ok(())
    }

    /// Changes how many threads a call may use.
    pub fn set_threads(&mut self, threads: Threads) {
        self.settings.threads = threads;
    }

    /// The names of a pattern's values, if they have been given any.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Names a pattern's values. The command line finds a table's columns by them.
    pub fn set_names(&mut self, names: Vec<String>) {
        self.names = names;
    }

    /// Brings the factor and the screen up to date; see [`Screen::is_ready`] for `widest`.
    #[inline]
    fn catch_up(&mut self, widest: f64) {
        self.screen.waste += std::mem::take(&mut self.room.waste);
        let store = &self.store;
        if let Some(gram) = self.gram.as_mut().filter(|_| !self.screen.is_ready(store, widest)) {
            gram.catch_up(store);
            let (metric, threads) = (gram.metric(), self.settings.threads);
            let bench = &mut Bench { store, metric, threads, room: &mut self.room.chunks };
            self.screen.catch_up(bench, widest);
        }
    }

    /// What a search needs, or `None` if there is no pattern to match. `queries` is for
    /// [`Screen::count`].
    #[inline(always)]
    fn finder(
        &mut self,
        options: QueryOptions,
        widest: f64,
        queries: usize,
    ) -> Result<Option<(Finder<'_>, &mut Room)>, Error> {
        let threshold = options.threshold.unwrap_or(self.settings.threshold);
        Error::require(!threshold.is_nan(), "threshold", threshold, "a number")?;
        self.catch_up(widest);
        let (store, scope) = (&self.store, self.store.scope(options.skip_recent));
        let Some(gram) = self.gram.as_ref().filter(|_| scope.count > 0) else { return Ok(None) };
        let metric = gram.metric();
        if self.screen.count(store, queries) {
            self.screen.whiten(store, metric, &mut self.room.chunks);
        }
        let (stored, drift) = self.screen.stored(store, scope);
        Ok(Some((Finder { store, metric, stored, drift, scope, threshold }, &mut self.room)))
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self::new(&MemorySettings::default()).expect("the default settings are valid")
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("settings", &self.settings)
            .field("dimension", &self.dimension())
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
