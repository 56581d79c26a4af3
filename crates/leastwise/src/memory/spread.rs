//! How far apart the stored places lie, however many near-duplicates there are of any of them.
//!
//! Fifty frames of one place and fifty places with a large common part look alike: a tight cloud.
//! Only the rest of the memory can tell them apart. So for each of the distances ½, ¼, ⅛ and so on,
//! the patterns are thinned, in order, to those at least that far from the last one kept. The
//! *spread* is the greatest distance at which four in a row are all that far from each other.
//! Standing still adds nothing to the thinned list, and a stray frame leads back to where it came
//! from, so neither changes the spread.

use super::pattern::distance;
use super::store::Store;

/// Leaving a cloud for a stray frame, coming back and leaving for another makes three.
const IN_A_ROW: usize = 4;
/// How many distances are tried. The least is about 10⁻⁶.
const LEVELS: i32 = 20;

#[derive(Clone)]
pub(super) struct Spread {
    value: f64,
    /// The distances above `value`, greatest first.
    levels: Vec<Level>,
    /// The slots before this have been looked at.
    seen: usize,
    /// The slots that some level has kept, in order. No other has had any effect.
    kept: Vec<usize>,
}

#[derive(Clone)]
struct Level {
    distance: f64,
    /// The slots kept, latest first.
    latest: [Option<usize>; IN_A_ROW],
}

impl Spread {
    /// The greatest that a spread can be.
    pub const GREATEST: f64 = 0.5;

    pub fn new() -> Self {
        let level = |n| Level { distance: Self::GREATEST.powi(n), latest: [None; IN_A_ROW] };
        Self { value: 0.0, levels: (1..=LEVELS).map(level).collect(), seen: 0, kept: Vec::new() }
    }

    /// The spread of the store's patterns, or 0 if it has too few that differ.
    #[inline]
    pub fn of(&mut self, store: &Store) -> f64 {
        while self.seen < store.end() && !self.levels.is_empty() {
            if store.is_occupied(self.seen) {
                self.look_at(store, self.seen);
            }
            self.seen += 1;
        }
        self.value
    }

    fn look_at(&mut self, store: &Store, slot: usize) {
        let between = |a: usize, b: usize| distance(store.pattern(a), store.pattern(b));
        // Most levels have kept the same pattern last.
        let mut compared = None;
        let mut gap = f64::INFINITY;
        for (index, level) in self.levels.iter_mut().enumerate() {
            let last = level.latest[0];
            if last != compared {
                gap = last.map_or(f64::INFINITY, |last| between(last, slot));
                compared = last;
            }
            if gap < level.distance {
                continue;
            }
            if self.kept.last() != Some(&slot) {
                self.kept.push(slot);
            }
            level.latest.rotate_right(1);
            level.latest[0] = Some(slot);
            // Neighbours in the list are far enough apart already.
            let [Some(a), Some(b), Some(c), Some(d)] = level.latest else { continue };
            if [[a, c], [a, d], [b, d]].iter().all(|&[x, y]| between(x, y) >= level.distance) {
                self.value = level.distance;
                self.levels.truncate(index);
                return;
            }
        }
    }

    /// Notes that these slots have become vacant.
    pub fn removed(&mut self, slots: &[usize]) {
        if slots.iter().any(|slot| self.kept.binary_search(slot).is_ok()) {
            *self = Self::new();
        }
    }
}
