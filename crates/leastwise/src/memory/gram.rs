//! The factor of A = PᵀWP + ρI, kept in step with the store.

use std::ops::Range;

use leastwise_core::{
    Batch, Chunk, Engine, Error, Growth, Matrix, Metric, Settings, StateVisitor, scratch_chunks,
};

use super::MemorySettings;
use super::store::Store;

/// Patterns wait until there are this many, or until a query, to go through the block kernel.
const BLOCK: usize = 128;
/// The most that removals may magnify rounding errors before the factor is built anew.
const CANCELLATION: f64 = 100.0;

#[derive(Clone)]
pub(super) struct Gram {
    engine: Engine<f64, Vec<Chunk>>,
    inverses: Vec<Chunk>,
    scratch: Vec<Chunk>,
    /// How many of the store's last slots the engine has yet to learn. None is vacant.
    waiting: usize,
    /// The patterns removed since the factor was built.
    removals: usize,
}

impl Gram {
    pub fn new(settings: &MemorySettings, dimension: usize) -> Result<Self, Error> {
        let fit = Settings::new(dimension).intercept(false).guard(false).backend(settings.backend);
        let fit = fit.forgetting(settings.forgetting).ridge(settings.ridge).lasting_ridge(true);
        let engine = Engine::new(&fit, |chunks| vec![Chunk::ZERO; chunks])?;
        let scratch = vec![Chunk::ZERO; scratch_chunks::<f64>(engine.config().shape, true)];
        let mut inverses = vec![Chunk::ZERO; Metric::vector_chunks(dimension)];
        engine.invert_pivots(&mut inverses);
        Ok(Self { engine, inverses, scratch, waiting: 0, removals: 0 })
    }

    /// The inner product of S = A⁻¹, once the factor has [caught up](Gram::catch_up).
    #[inline(always)]
    pub fn metric(&self) -> Metric<'_> {
        debug_assert_eq!(self.waiting, 0);
        self.engine.metric(&self.inverses)
    }

    /// Notes that the store has a new pattern.
    #[inline]
    pub fn added(&mut self, store: &Store) {
        self.waiting += 1;
        if self.waiting >= Self::patience(store) {
            self.catch_up(store);
        }
    }

    /// Under forgetting each block ends by restoring the ridge, in O(d³), which d patterns share.
    fn patience(store: &Store) -> usize {
        if store.decay.forgets() { store.dimension.next_multiple_of(BLOCK) } else { BLOCK }
    }

    #[inline]
    pub fn catch_up(&mut self, store: &Store) {
        if self.waiting > 0 {
            let slots = store.end() - self.waiting..store.end();
            self.learn(store, slots, Growth::Steady(store.decay.growth(1.0)));
            self.engine.invert_pivots(&mut self.inverses);
        }
    }

    fn learn(&mut self, store: &Store, slots: Range<usize>, fades: Growth<'_>) {
        self.engine.learn(&self.batch(store, slots), fades, None, &mut self.scratch);
        self.waiting = 0;
    }

    /// Only A is wanted, so every target is 0.
    fn batch<'a>(&self, store: &'a Store, slots: Range<usize>) -> Batch<'a, f64> {
        let build = || {
            let x = Matrix::row_major(store.patterns(slots.clone()), slots.len(), store.dimension)?;
            let y = Matrix::strided(&[0.0], slots.len(), 1, (0, 0))?;
            Batch::new(self.engine.config(), x, y, None)
        };
        build().expect("patterns are checked before they are stored")
    }

    /// Takes these patterns out, and returns a number that the new A is at least that many times
    /// the old. `None` means that the factor must be [rebuilt](Gram::rebuild).
    pub fn remove(&mut self, store: &Store, slots: &[usize], room: &mut [Chunk]) -> Option<f64> {
        // Rebuilding this seldom costs O(d²) a removal, and rounding errors cannot pile up.
        self.removals += slots.len();
        if self.removals > store.len() - slots.len() {
            return None;
        }
        self.catch_up(store);
        let mut share = 1.0;
        for &slot in slots {
            let energy = self.metric().probe(store.pattern(slot), false, room).energy();
            let (row, weight) = (self.batch(store, slot..slot + 1), store.weight(slot));
            // One that has faded below rounding is gone already.
            if weight * energy > f64::EPSILON * f64::EPSILON {
                let is_accurate =
                    self.engine.downdate(&row, 0, weight, CANCELLATION, &mut self.scratch);
                is_accurate.then_some(())?;
                self.engine.invert_pivots(&mut self.inverses);
                share *= 1.0 - weight * energy;
            }
        }
        Some(share)
    }

    /// Starts again from a store with no vacancies.
    pub fn rebuild(&mut self, store: &Store) {
        let growth = |steps: u64| store.decay.growth(steps as f64).min(f64::MAX);
        let mut previous = 0;
        let gap = |slot| store.stamp(slot) - std::mem::replace(&mut previous, store.stamp(slot));
        let growths: Vec<f64> = (0..store.end()).map(gap).map(growth).collect();
        self.engine.reset();
        self.learn(store, 0..store.end(), Growth::Each(&growths));
        if store.len() > 0 {
            self.engine.fade(growth(store.clock - previous), &mut self.scratch);
        }
        self.engine.invert_pivots(&mut self.inverses);
        self.removals = 0;
    }

    /// Saves or loads the factor. Returns whether it could then belong to `store`.
    #[must_use]
    pub fn visit(&mut self, visitor: &mut impl StateVisitor, store: &Store) -> bool {
        let mut counts = [self.waiting, self.removals].map(|count| count as u64);
        counts.iter_mut().for_each(|count| visitor.count(count));
        [self.waiting, self.removals] = counts.map(|count| count as usize);
        let is_valid = self.engine.visit_state(visitor);
        self.engine.set_decay(store.decay);
        self.engine.invert_pivots(&mut self.inverses);
        is_valid && counts.iter().all(|&count| count <= store.len() as u64)
    }
}
