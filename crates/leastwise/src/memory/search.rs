//! Finding the best patterns exactly, from bounds that are tightened only where they overlap.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashSet};

use leastwise_core::{Chunk, Lead, Metric, PANEL, Probe, Stored};

use super::Match;
use super::screen::Drift;
use super::store::{Scope, Store};
use crate::Threads;

/// The median below which it lowers no confidence.
const CROWDED: f64 = Lead::CROWDED as f64;
/// What a scale's single precision, and the rounding of Sq, can do to a plain cosine.
const SLACK: f64 = 3e-7;

/// min(c, (1 + (c − c̄)/(1 − c̄))/2), and at least 0.
#[inline]
fn confidence(cosine: f64, typical: f64) -> f64 {
    let lowered = || 1.0 - (1.0 - cosine) / (2.0 * (1.0 - typical).max(1e-9));
    if typical > CROWDED { cosine.min(lowered()) } else { cosine }.clamp(0.0, 1.0)
}

/// A cosine that is 1 but for rounding becomes 1, so that a stored pattern passes any threshold.
#[inline]
fn tidy(cosine: f64) -> f64 {
    if cosine > 1.0 - 1e-13 { 1.0 } else { cosine.max(-1.0) }
}

/// Everything that the queries of one call share. The scope is not empty.
#[derive(Clone, Copy)]
pub(super) struct Finder<'a> {
    pub store: &'a Store,
    pub metric: Metric<'a>,
    pub stored: Stored<'a>,
    pub drift: Drift,
    pub scope: Scope,
    pub threshold: f64,
}

/// One thread's working memory.
#[derive(Clone, Default)]
pub(super) struct Room {
    pub chunks: Vec<Chunk>,
    highs: Vec<f32>,
    /// The exact comparisons made, beyond one for each answer.
    pub waste: usize,
}

impl Room {
    pub fn new(dimension: usize) -> Self {
        Self { chunks: vec![Chunk::ZERO; Metric::scratch_chunks(dimension)], ..Self::default() }
    }
}

impl<'a> Finder<'a> {
    #[inline(always)]
    pub fn search(&'a self, query: &[f64], threads: Threads, room: &'a mut Room) -> Search<'a> {
        let (end, stretch) = (self.scope.end, self.drift.up);
        room.highs.resize(end.next_multiple_of(PANEL), 0.0);
        let probe = self.metric.probe(query, self.stored.whitened, &mut room.chunks);
        let lead = match threads.parts((end * self.store.dimension) as f64 / 16.0) {
            1 => probe.screen(self.stored.panels, stretch, &mut room.highs),
            parts => {
                let each = end.div_ceil(parts).next_multiple_of(PANEL);
                let parts = (0..).step_by(each).zip(room.highs.chunks_mut(each)).collect();
                let leads = threads.map(parts, |(first, highs): (usize, &mut [f32])| {
                    probe.screen(
                        self.stored.panels.slice(first..end.min(first + each)),
                        stretch,
                        highs,
                    )
                });
                (1..leads.len()).fold(leads[0], |lead, part| lead.join(leads[part], part * each))
            }
        };
        let (highs, waste) = (&room.highs[..end], &mut room.waste);
        let (reach, error) = (probe.reach(), self.stored.panels.error().into());
        Search { finder: self, probe, reach, error, lead, highs, latest: None, waste }
    }

    /// A pattern in the form that it is compared in.
    #[inline]
    fn pattern(&self, slot: usize) -> &'a [f64] {
        &self.stored.patterns[slot * self.store.dimension..][..self.store.dimension]
    }

    /// The answer, if the screen has left no doubt. `cosine` is the leading pattern's.
    #[inline(always)]
    pub fn settle(&self, lead: &Lead, cosine: f64) -> Option<Match> {
        let rival = self.ceiling(lead.second);
        let is_clear = cosine > rival
            && self.store.is_occupied(lead.slot)
            && (!self.store.decay.forgets() || rival.max(0.0) < self.threshold)
            && 2 * lead.crowd < self.crowd(lead.slot).1;
        is_clear.then(|| self.verdict(lead.slot, confidence(tidy(cosine), 0.0)))
    }

    #[inline(always)]
    fn verdict(&self, slot: usize, confidence: f64) -> Match {
        let label = (confidence >= self.threshold).then(|| self.store.label(slot).clone());
        Match { label, confidence }
    }

    /// The most that the cosine of a pattern with this high can be.
    #[inline]
    fn ceiling(&self, high: f32) -> f64 {
        f64::from(high) * if high < 0.0 { self.drift.down / self.drift.up } else { 1.0 }
    }

    /// The place that the median leaves out, if any, and how many patterns it is then over. A place
    /// with most of the patterns could never stand out from a median that was one of its own.
    #[inline(always)]
    fn crowd(&self, best: usize) -> (Option<usize>, usize) {
        let (place, all) = (self.store.place(best), self.scope.count);
        let own = self.store.count_within(place, self.scope);
        if 2 * own > all { (Some(place), all - own) } else { (None, all) }
    }
}

/// How well a cosine is known, in order of cost.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// From 16-bit directions and the measured scale: O(1).
    Screened,
    /// From the pattern itself and the measured scale: O(d).
    Refined,
    /// From the factor: O(d²).
    Exact,
}

/// Bounds on a pattern's cosine.
#[derive(Clone, Copy)]
struct Bounds {
    slot: usize,
    stage: Stage,
    low: f64,
    high: f64,
}

/// What patterns are ranked by: the flag first, and then the number.
type Merit = (bool, f64);

/// A pattern with the most merit that it might have. Among equals the earliest is greatest.
struct Candidate(Merit, Bounds);

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        let (Self(ours, a), Self(theirs, b)) = (self, other);
        ours.0.cmp(&theirs.0).then(ours.1.total_cmp(&theirs.1)).then(b.slot.cmp(&a.slot))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

/// One query, screened against every pattern.
pub(super) struct Search<'a> {
    finder: &'a Finder<'a>,
    probe: Probe<'a>,
    reach: f64,
    error: f64,
    lead: Lead,
    highs: &'a [f32],
    /// The last exact comparison, which also serves for copies of that pattern.
    latest: Option<(usize, f64)>,
    waste: &'a mut usize,
}

impl Search<'_> {
    #[inline]
    pub fn answer(&mut self) -> Match {
        let cosine = self.exact(self.lead.slot);
        self.finder.settle(&self.lead, cosine).unwrap_or_else(|| self.deliberate())
    }

    fn deliberate(&mut self) -> Match {
        let ((mut slot, mut cosine), finder) = (self.closest(), self.finder);
        let typical = self.typical(slot);
        if finder.store.decay.forgets() && confidence(cosine, typical) >= finder.threshold {
            let passing = self.rank(finder.threshold, 1, Self::merit(finder, typical));
            (slot, cosine) = passing.first().copied().unwrap_or((slot, cosine));
        }
        finder.verdict(slot, confidence(cosine, typical))
    }

    /// The best `count` places, known or not.
    pub fn nearest(&mut self, count: usize) -> Vec<Match> {
        let (closest, store) = (self.closest().0, self.finder.store);
        let typical = self.typical(closest);
        let (mut highs, mut depth) = (self.highs.to_vec(), count.saturating_add(8));
        // The places sought are nearly always among a few more patterns than that.
        let ranked = loop {
            depth = depth.saturating_mul(2);
            let mut floor = f64::NEG_INFINITY;
            if depth < highs.len() {
                floor = (*highs.select_nth_unstable_by(depth, |a, b| b.total_cmp(a)).1).into();
            }
            if store.decay.forgets() {
                floor = floor.min(self.finder.threshold);
            }
            let ranked = self.rank(floor, count, Self::merit(self.finder, typical));
            if floor <= 0.0 || ranked.len() == count || depth >= highs.len() {
                break ranked;
            }
            depth = depth.saturating_mul(4);
        };
        let found = |(slot, cosine): (usize, f64)| Match {
            label: Some(store.label(slot).clone()),
            confidence: confidence(cosine, typical),
        };
        ranked.into_iter().map(found).collect()
    }

    /// The answer if it has to be this pattern or unknown.
    pub fn judge(&mut self, slot: usize) -> Match {
        let closest = self.closest().0;
        let (cosine, typical) = (self.exact(slot), self.typical(closest));
        self.finder.verdict(slot, confidence(cosine, typical))
    }

    /// A pattern's cosine as the screen saw it.
    #[inline(always)]
    pub fn estimate(&self, slot: usize) -> f64 {
        f64::from(self.highs[slot]) / self.finder.drift.up - self.error * self.gain(slot)
    }

    /// Under forgetting, those that pass the threshold come first, by confidence × weight.
    fn merit(finder: &Finder<'_>, typical: f64) -> impl Fn(usize, f64) -> Merit {
        let (forgets, fade) = (finder.store.decay.forgets(), finder.store.decay.forgetting().ln());
        move |slot, cosine| match confidence(cosine, typical) {
            // Logarithms, since old weights underflow.
            confidence if forgets && confidence >= finder.threshold => {
                (true, confidence.max(f64::MIN_POSITIVE).ln() + fade * finder.store.age(slot))
            }
            _ => (false, cosine),
        }
    }

    /// The pattern with the greatest cosine.
    fn closest(&mut self) -> (usize, f64) {
        let (leader, store) = (self.lead.slot, self.finder.store);
        let slot = if store.is_occupied(leader) { leader } else { self.finder.scope.end - 1 };
        let cosine = self.exact(slot);
        if slot == leader && cosine > self.finder.ceiling(self.lead.second) {
            return (slot, cosine);
        }
        let ranked = self.rank(cosine, 1, |_, cosine| (false, cosine));
        ranked.first().copied().unwrap_or((slot, cosine))
    }

    /// The best pattern of each of the best `count` places, with its cosine. Patterns below a
    /// positive `floor` are left out. `merit` must not fall as the cosine rises.
    fn rank(
        &mut self,
        floor: f64,
        count: usize,
        merit: impl Fn(usize, f64) -> Merit,
    ) -> Vec<(usize, f64)> {
        let (store, floor) = (self.finder.store, if floor > 0.0 { floor } else { f64::MIN });
        let least = floor as f32;
        let candidate = |bounds: Bounds| Candidate(merit(bounds.slot, bounds.high), bounds);
        let mut candidates = Vec::new();
        for (first, highs) in (0..).step_by(PANEL).zip(self.highs.chunks(PANEL)) {
            if highs.iter().fold(false, |any, &high| any | (high >= least)) {
                let slots = (first..first + highs.len())
                    .filter(|&slot| self.highs[slot] >= least && store.is_occupied(slot));
                candidates.extend(slots.map(|slot| candidate(self.screened(slot))));
            }
        }
        let (mut heap, mut ranked, mut seen) =
            (BinaryHeap::from(candidates), vec![], HashSet::new());
        while let Some(Candidate(_, bounds)) = heap.pop().filter(|_| ranked.len() < count) {
            if bounds.high < floor || seen.contains(&store.place(bounds.slot)) {
                continue;
            } else if bounds.stage != Stage::Exact {
                heap.push(candidate(self.tighten(bounds)));
                continue;
            }
            ranked.push((bounds.slot, bounds.high));
            if ranked.len() < count {
                seen.insert(store.place(bounds.slot));
                *self.waste = self.waste.saturating_sub(1);
            }
        }
        ranked
    }

    /// c̄, or 0 if it is too low to matter.
    fn typical(&mut self, best: usize) -> f64 {
        let (store, (excluded, count)) = (self.finder.store, self.finder.crowd(best));
        if count == 0 {
            // With no other place to go by, a shuffled copy of the query stands in for one. All
            // that the two have in common is their mean.
            return self.probe.cosine(&vec![1.0; store.dimension], false).powi(2);
        } else if 2 * self.lead.crowd < count {
            return 0.0;
        }
        let mut open = Vec::with_capacity(count);
        let slots = store.occupied(self.highs.len());
        open.extend(
            slots.filter(|&slot| Some(store.place(slot)) != excluded).map(|s| self.screened(s)),
        );
        let (mut ranks, mut values) = ([(count - 1) / 2, count / 2], Vec::with_capacity(count));
        loop {
            let mut nth = |rank: usize, bound: fn(&Bounds) -> f64| {
                values.clear();
                values.extend(open.iter().map(bound));
                *values.select_nth_unstable_by(rank, f64::total_cmp).1
            };
            let (low, high) = (nth(ranks[0], |b| b.low), nth(ranks[1], |b| b.high));
            if high <= CROWDED {
                return 0.0;
            } else if open[0].stage == Stage::Exact {
                return low.midpoint(high);
            }
            let below = open.iter().filter(|bounds| bounds.high < low).count();
            open.retain(|bounds| bounds.high >= low && bounds.low <= high);
            ranks = ranks.map(|rank| rank - below);
            open.iter_mut().for_each(|bounds| *bounds = self.tighten(*bounds));
        }
    }

    /// What turns a pattern's plain cosine into c, as it was measured.
    #[inline]
    fn gain(&self, slot: usize) -> f64 {
        f64::from(self.finder.stored.panels.scale(slot)) * self.reach
    }

    #[inline]
    fn screened(&self, slot: usize) -> Bounds {
        self.bounds(slot, Stage::Screened, self.estimate(slot), self.error * self.gain(slot))
    }

    /// Widens an interval by the drift. The result is in order and holds no NaN, whatever it is
    /// given.
    #[inline]
    fn bounds(&self, slot: usize, stage: Stage, centre: f64, radius: f64) -> Bounds {
        let (Drift { down, up }, low, high) = (self.finder.drift, centre - radius, centre + radius);
        if !(low <= high && centre.is_finite()) {
            return Bounds { slot, stage, low: -1.0, high: 1.0 };
        }
        Bounds { slot, stage, low: (low * down).min(low * up), high: (high * down).max(high * up) }
    }

    fn tighten(&mut self, Bounds { slot, stage, .. }: Bounds) -> Bounds {
        if stage == Stage::Screened {
            let (plain, gain) = (self.probe.product(self.finder.pattern(slot)).1, self.gain(slot));
            return self.bounds(slot, Stage::Refined, plain * gain, SLACK * gain);
        }
        let cosine = self.exact(slot);
        Bounds { slot, stage: Stage::Exact, low: cosine, high: cosine }
    }

    #[inline]
    fn exact(&mut self, slot: usize) -> f64 {
        let (finder, pattern) = (self.finder, self.finder.pattern(slot));
        match self.latest {
            Some((known, cosine)) if known == slot || finder.pattern(known) == pattern => cosine,
            latest => {
                *self.waste += usize::from(latest.is_some());
                self.latest
                    .insert((slot, tidy(self.probe.cosine(pattern, finder.stored.whitened))))
                    .1
            }
        }
    }
}
