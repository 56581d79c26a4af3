//! Following a route: a hidden Markov model whose state is a stored pattern and a direction.

use super::pattern::Pattern;
use super::screen::SINGLE;
use super::store::{Scope, Store};
use super::{Match, Memory, MemoryError, QueryOptions};

/// The chances of moving on by 0, 1, 2 and 3 patterns between queries.
const STEPS: [f64; 4] = [0.2, 0.55, 0.2, 0.05];
/// The chance of turning round.
const TURN: f64 = 0.01;
/// The chance of a jump to anywhere.
const JUMP: f64 = 0.01;
/// A view's likelihood is (`FAR` − c)^−`SHARPNESS`, so a near-perfect match outweighs any route and
/// a vague one leaves it to the route.
const SHARPNESS: i32 = 8;
const FAR: f64 = 1.01;
/// The belief uses the screen's cosines, which adds and removes may put out by at most this factor.
const WIDEST: f64 = 1.25;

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
    /// Which patterns `beliefs` is about.
    stamps: Vec<u64>,
    /// The chances of being at each, going forwards and going backwards.
    beliefs: Vec<[f64; 2]>,
}

impl Tracker {
    /// Takes the next view, and answers with the likeliest place and that pattern's own confidence.
    /// Patterns may be added and removed between calls. Their ages play no part.
    ///
    /// # Errors
    /// As [`Memory::query_with`]. The tracker is then as it was.
    pub fn query(
        &mut self,
        memory: &mut Memory,
        pattern: &[f64],
        options: QueryOptions,
    ) -> Result<Match, MemoryError> {
        let (query, threads) =
            (Pattern::new(pattern, memory.dimension())?, memory.settings.threads);
        let Some((finder, room)) = memory.finder(options, WIDEST, SINGLE)? else {
            return Ok(Match::NOTHING);
        };
        let mut search = finder.search(&query.values, threads, room);
        self.align(finder.store, finder.scope);
        self.advance();
        let (mut total, mut best) = (0.0, (0.0, finder.scope.end - 1));
        for (slot, belief) in finder.store.occupied(finder.scope.end).zip(&mut self.beliefs) {
            let cosine = search.estimate(slot);
            let distance = FAR - if cosine.is_nan() { 0.0 } else { cosine.clamp(-1.0, 1.0) };
            let likelihood = distance.powi(SHARPNESS).recip();
            *belief = belief.map(|chance| chance * likelihood);
            let chance = belief[0] + belief[1];
            total += chance;
            if chance > best.0 {
                best = (chance, slot);
            }
        }
        let scale = total.recip();
        self.beliefs.as_flattened_mut().iter_mut().for_each(|chance| *chance *= scale);
        Ok(search.judge(best.1))
    }

    /// Makes the beliefs about the patterns that are now in the scope.
    fn align(&mut self, store: &Store, scope: Scope) {
        let stamps = || store.occupied(scope.end).map(|slot| store.stamp(slot));
        // Stamps only rise, so the same count up to the same stamp is the same patterns.
        if self.stamps.len() == scope.count && self.stamps.last().copied() == stamps().next_back() {
            return;
        }
        let mut old = self.stamps.iter().zip(&self.beliefs).peekable();
        let carried = |stamp| {
            while old.next_if(|old| *old.0 < stamp).is_some() {}
            old.next_if(|old| *old.0 == stamp).map_or([0.0; 2], |old| *old.1)
        };
        *self = Self { beliefs: stamps().map(carried).collect(), stamps: stamps().collect() };
    }

    fn advance(&mut self) {
        let anywhere = JUMP / (2 * self.beliefs.len()) as f64;
        move_on(self.beliefs.iter_mut().map(|belief| &mut belief[0]));
        move_on(self.beliefs.iter_mut().rev().map(|belief| &mut belief[1]));
        for [forwards, backwards] in &mut self.beliefs {
            let turning = TURN * (*forwards - *backwards);
            (*forwards, *backwards) =
                (*forwards - turning + anywhere, *backwards + turning + anywhere);
        }
    }
}

/// Spreads each chance over itself and those that follow it.
fn move_on<'a>(chances: impl Iterator<Item = &'a mut f64>) {
    let ([stay, one, two, three], mut behind) = (STEPS, (0.0, 0.0, 0.0));
    for chance in chances {
        let moved = stay * *chance + one * behind.0 + two * behind.1 + three * behind.2;
        (*chance, behind) = (moved, (*chance, behind.0, behind.1));
    }
}
