//! The patterns in low precision, and how far the factor has moved since they were measured.
//!
//! Every add changes every pattern's pᵀSp, and measuring them all takes O(n·d²). But the change has
//! bounds. If new patterns have leverages w·pᵀSp that sum to h, then λ^new·A_old ⪯ A ⪯
//! A_old/(1 − h). So queries carry on with old scales and wider bounds, which leave more patterns
//! to be compared exactly, until that has cost as much as measuring again would.
//!
//! While the factor stands still, a memory that has few patterns for their length goes further, and
//! keeps them whitened. That too waits until queries have paid as much as it costs.

use leastwise_core::{Chunk, Metric, PANEL, Panels, Stored};

use super::store::{Scope, Store};
use crate::Threads;

/// An exact comparison takes about as long as measuring this many patterns.
const COMPARISON: usize = 3;
/// Bounds wider than this screen out next to nothing.
const WIDEST: f64 = 8.0;

/// A single query's solves take about as long as those of this many in a panel.
pub(super) const SINGLE: usize = 4;
/// With more patterns than this for each component, solves are the lesser part of a query.
const FEW: usize = 10;

/// Every scale is now between `down` and `up` times what was measured.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Drift {
    pub down: f64,
    pub up: f64,
}

impl Drift {
    const NONE: Self = Self { down: 1.0, up: 1.0 };
}

#[derive(Clone)]
pub(super) struct Screen {
    panels: Vec<Chunk>,
    /// The slots that `panels` covers.
    measured: usize,
    drift: Drift,
    /// The exact comparisons since all were measured, beyond one for each answer.
    pub waste: usize,
    /// The queries since the factor changed, each single one counting as [`SINGLE`].
    asked: usize,
    /// The whitened patterns, and their panels.
    whitened: Option<(Vec<f64>, Vec<Chunk>)>,
}

/// What measuring needs.
pub(super) struct Bench<'a> {
    pub store: &'a Store,
    pub metric: Metric<'a>,
    pub threads: Threads,
    pub room: &'a mut [Chunk],
}

impl Screen {
    pub const EMPTY: Self = Self {
        panels: Vec::new(),
        measured: 0,
        drift: Drift::NONE,
        waste: 0,
        asked: 0,
        whitened: None,
    };

    pub fn is_empty(&self) -> bool {
        self.measured == 0
    }

    /// The patterns to search, and the drift of their scales.
    #[inline(always)]
    pub fn stored<'a>(&'a self, store: &'a Store, scope: Scope) -> (Stored<'a>, Drift) {
        let (patterns, panels, drift) = match &self.whitened {
            Some((patterns, panels)) => (&patterns[..], panels, Drift::NONE),
            None => (store.patterns(0..scope.end), &self.panels, self.drift),
        };
        let (panels, whitened) =
            (Panels::new(panels, store.dimension, scope.end), self.whitened.is_some());
        (Stored { panels, patterns, whitened, stretch: drift.up }, drift)
    }

    /// Counts queries, and returns whether it is time to [whiten](Screen::whiten).
    #[inline]
    pub fn count(&mut self, store: &Store, queries: usize) -> bool {
        self.asked = self.asked.saturating_add(queries);
        // Whitening takes one solve a pattern, and then saves two a query.
        let is_due = 2 * self.asked >= SINGLE * store.end();
        is_due && self.whitened.is_none() && store.end() <= FEW * store.dimension
    }

    pub fn whiten(&mut self, store: &Store, metric: Metric<'_>, room: &mut [Chunk]) {
        let (dimension, size) = (store.dimension, Panels::chunks(store.dimension));
        let mut patterns = vec![0.0; store.end() * dimension];
        for (slot, whitened) in patterns.chunks_mut(dimension).enumerate() {
            metric.whiten(store.pattern(slot), whitened, room);
        }
        let mut panels = vec![Chunk::ZERO; store.end().div_ceil(PANEL) * size];
        for (patterns, panel) in patterns.chunks(PANEL * dimension).zip(panels.chunks_mut(size)) {
            metric.measure(patterns, true, panel, room);
        }
        self.whitened = Some((patterns, panels));
    }

    /// Whether there is nothing to measure, for a caller that bears `up` at `widest` times `down`.
    #[inline]
    pub fn is_ready(&self, store: &Store, widest: f64) -> bool {
        self.measured == store.end() && (self.whitened.is_some() || !self.is_stale(widest))
    }

    #[inline]
    fn is_stale(&self, widest: f64) -> bool {
        let is_narrow = self.drift.up <= self.drift.down * widest.min(WIDEST);
        !is_narrow || (self.drift != Drift::NONE && self.waste * COMPARISON > self.measured)
    }

    /// Measures the new patterns, and the old ones too if that is due.
    pub fn catch_up(&mut self, bench: &mut Bench<'_>, widest: f64) {
        let added = bench.store.end() - self.measured;
        if added > 0 {
            (self.asked, self.whitened) = (0, None);
        }
        let leverage = self.measure(bench, self.measured..bench.store.end());
        let old = self.measured - self.measured % PANEL;
        self.measured = bench.store.end();
        self.drift.up /= (1.0 - leverage).sqrt();
        self.drift.down /= bench.store.decay.growth(added as f64).sqrt();
        if old == 0 && added > 0 {
            (self.drift, self.waste) = (Drift::NONE, 0);
        } else if self.is_stale(widest) {
            self.measure(bench, 0..if added > 0 { old } else { self.measured });
            (self.drift, self.waste) = (Drift::NONE, 0);
        }
    }

    /// Measures the panels that hold these slots, and returns the sum of the new ones' leverages.
    fn measure(&mut self, bench: &mut Bench<'_>, slots: std::ops::Range<usize>) -> f64 {
        if slots.is_empty() {
            return 0.0;
        }
        let (store, metric) = (bench.store, bench.metric);
        let (size, first) = (Panels::chunks(store.dimension), slots.start / PANEL);
        self.panels.resize(store.end().div_ceil(PANEL) * size, Chunk::ZERO);
        let panels = &mut self.panels[first * size..slots.end.div_ceil(PANEL) * size];
        let run = |first: usize, panels: &mut [Chunk], room: &mut [Chunk]| {
            let mut leverage = 0.0;
            for (start, panel) in (first * PANEL..).step_by(PANEL).zip(panels.chunks_mut(size)) {
                let own = start..store.end().min(start + PANEL);
                let energies = metric.measure(store.patterns(own.clone()), false, panel, room);
                let new = own.zip(energies).filter(|(slot, _)| *slot >= self.measured);
                leverage += new.map(|(slot, energy)| store.weight(slot) * energy).sum::<f64>();
            }
            leverage
        };
        let nanoseconds = slots.len() as f64 * (store.dimension as f64).powi(2) / 64.0;
        match bench.threads.parts(nanoseconds) {
            1 => run(first, panels, bench.room),
            parts => {
                let (each, room) = ((panels.len() / size).div_ceil(parts), &*bench.room);
                let parts = (first..).step_by(each).zip(panels.chunks_mut(each * size)).collect();
                let work = |(first, panels)| run(first, panels, &mut room.to_vec());
                bench.threads.map(parts, work).into_iter().sum()
            }
        }
    }

    /// Notes the removal of patterns, after which A is at least `share` times what it was.
    pub fn removed(&mut self, store: &Store, slots: &[usize], share: f64) {
        for &slot in slots.iter().filter(|&&slot| slot < self.measured) {
            Panels::retire(&mut self.panels, store.dimension, slot);
        }
        self.drift.down *= share.sqrt();
        (self.asked, self.whitened) = (0, None);
    }
}
