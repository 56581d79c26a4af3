//! Taking many rows into a wide M at once, while nothing reads it.
//!
//! Let z(t) be the sum of the scores that are less than L old at time t. Two scores are in it together for
//! L − age, so Bartlett's M is ∫z·zᵀ dt/L. That takes half the arithmetic of g·cᵀ + c·gᵀ, being symmetric, and z
//! changes only when a score comes or goes. For `"hc"`, each z is just one score.
//!
//! The integral runs on past the latest step, until its score has gone. A *sweep* takes that *tail* out of M, follows
//! z through its rows, and puts the new tail in. It first lists the changes of z, and then makes them for a few terms at
//! a time, which stay in registers.

use std::array::from_fn;

use leastwise_core::Chunk;

use super::{Sandwich, ScoredRow};
use crate::model::time::Stamp;
use crate::quads::{Quad, add_multiple};

/// A narrower M stays in the nearest cache, and takes one product at a time as quickly.
const FEWEST_TERMS: usize = 16;

/// Working memory, which all the outputs share.
#[derive(Default)]
pub(in crate::model) struct SweepSpace {
    /// The sandwich's scores from before the changes that are listed.
    kept: Vec<Quad>,
    /// Those and the later ones, of which so many have `gone` from z.
    scores: Vec<(Stamp, Score)>,
    gone: usize,
    changes: Vec<Change>,
    /// The first value of z after them, by which it is centred.
    level: f64,
    /// Each z that has lasted a while, centred, and scaled by the root of its share of L.
    values: Vec<Chunk>,
    /// How many of those, from the first on, are the old tail's.
    retracted: usize,
}

/// Whether some rows begin their sweep, and whether they end it.
#[derive(Clone, Copy)]
pub(in crate::model) struct SweepPart {
    pub is_first: bool,
    pub is_last: bool,
}

/// A multiple of a row's terms, or of a score that `is_kept`.
#[derive(Clone, Copy)]
struct Score {
    is_kept: bool,
    /// Where those begin in their list.
    start: usize,
    multiple: f64,
}

/// A score goes from z, and another comes. Either may have a multiple of 0.
#[derive(Clone, Copy)]
struct Change {
    going: Score,
    coming: Score,
    /// What the terms of the one that comes add to the totals.
    weight: f64,
    /// The root of the share of L for which z then stays as it is, and its [level](SweepSpace::level).
    root: f64,
    level: f64,
}

/// One output on its way through some rows, whose `terms` follow one another.
struct Sweep<'a> {
    sandwich: &'a mut Sandwich,
    terms: &'a [Quad],
    space: &'a mut SweepSpace,
    /// The weight of the rows that have yet to join the sandwich's totals.
    new_weight: f64,
    /// Whether a move of the origin has fallen due, and is waiting.
    owes_move: bool,
}

impl Sandwich {
    /// Whether so many rows are best taken in a sweep. A window reads M whenever a row leaves.
    pub fn is_worth_sweeping(&self, rows: usize) -> bool {
        let tail = self.stamps.len() - self.near;
        !self.has_window && self.terms >= FEWEST_TERMS && tail + 2 <= 3 * rows
    }

    /// Takes in some rows of a sweep, which have these `terms`.
    pub fn sweep<'a>(
        &mut self,
        rows: impl Iterator<Item = ScoredRow<'a>>,
        terms: &[Quad],
        SweepPart { is_first, is_last }: SweepPart,
        space: &mut SweepSpace,
    ) {
        let stride = self.stride();
        let mut sweep = Sweep::new(self, terms, space);
        if is_first {
            sweep.retract_tail();
        }
        rows.enumerate().for_each(|(index, row)| sweep.learn(row, index * stride));
        if is_last {
            sweep.follow_tail();
        }
        sweep.catch_up();
        if sweep.owes_move {
            self.move_origin();
        }
        if is_last {
            self.rebuild();
        }
    }
}

impl<'a> Sweep<'a> {
    fn new(sandwich: &'a mut Sandwich, terms: &'a [Quad], space: &'a mut SweepSpace) -> Self {
        let mut sweep = Self { sandwich, terms, space, new_weight: 0.0, owes_move: false };
        sweep.borrow_scores();
        sweep
    }

    /// Takes the sandwich's scores, and starts z afresh from them. [`Sweep::catch_up`] gives them back.
    fn borrow_scores(&mut self) {
        let Self { sandwich, space, .. } = self;
        let width = sandwich.width();
        std::mem::swap(&mut sandwich.scores, &mut space.kept);
        sandwich.scores.clear();
        space.scores.clear();
        space.changes.clear();
        (space.gone, space.level, space.retracted) = (0, 0.0, 0);
        for index in std::mem::take(&mut self.sandwich.near)..self.sandwich.stamps.len() {
            let score = Score { is_kept: true, start: index * width, multiple: 1.0 };
            self.bring(self.sandwich.stamps[index], score, 0.0);
        }
        self.sandwich.stamps.clear();
        self.sandwich.oldest = 0;
    }

    /// As [`Sandwich::learn`], for a row whose terms have this `start`.
    #[inline(always)]
    fn learn(&mut self, row: ScoredRow<'_>, start: usize) {
        if row.stamp.step != self.sandwich.now.step {
            self.pass_to(Some(row.stamp));
            self.sandwich.now = row.stamp;
        }
        if self.sandwich.will_rescale(row.growth) {
            self.interrupt(|sandwich| sandwich.fade(row.growth));
        } else {
            self.sandwich.fade(row.growth);
        }
        if row.weight > 0.0 {
            let joins = self.sandwich.joins(self.space.scores.last().map(|last| &last.0));
            let multiple = self.sandwich.count_row(row, joins);
            let score = Score { is_kept: false, start, multiple };
            let weight = row.weight * self.sandwich.unit;
            self.bring(self.sandwich.now, score, weight);
            self.new_weight += weight;
            self.owes_move |= self.sandwich.is_move_due();
            if self.owes_move && !self.may_put_off_move() {
                self.owes_move = false;
                self.interrupt(Sandwich::move_origin);
            }
            if self.sandwich.lags.is_none() {
                self.last_for(1.0);
                self.drop_oldest();
            }
        }
    }

    /// Whether a move of the origin can wait for the last of the rows, which saves a pass over M. The mean cannot go
    /// far, for its spread, until the new rows outweigh the old. Without an intercept the origin stays at 0.
    #[inline(always)]
    fn may_put_off_move(&self) -> bool {
        !self.sandwich.has_intercept || self.new_weight < self.sandwich.totals[0][0]
    }

    /// Follows z through the tail that is to be taken out of M, and then brings its scores back.
    fn retract_tail(&mut self) {
        self.pass_to(None);
        self.space.retracted = self.count_values();
        for index in 0..self.space.gone {
            let (stamp, score) = self.space.scores[index];
            self.bring(stamp, score, 0.0);
        }
    }

    fn count_values(&self) -> usize {
        self.space.changes.iter().filter(|change| change.root > 0.0).count()
    }

    /// Follows z until no score is left in it, although none has really gone.
    fn follow_tail(&mut self) {
        let gone = self.space.gone;
        self.pass_to(None);
        self.space.gone = gone;
    }

    /// Follows z from the latest step up to a later one, or else until no score is left in it.
    #[inline(always)]
    fn pass_to(&mut self, until: Option<Stamp>) {
        let Sandwich { now, length, .. } = *self.sandwich;
        let mut start = 0.0;
        while let Some(&(stamp, _)) = self.space.scores.get(self.space.gone) {
            let sandwich = &*self.sandwich;
            let outlasted = until.filter(|&until| sandwich.age(stamp, until) < 1.0);
            let end = match outlasted {
                Some(until) => sandwich.elapsed(now, until),
                None => length - sandwich.elapsed(stamp, now),
            };
            if end > start {
                self.last_for((end - start) / length);
                start = end;
            }
            if outlasted.is_some() {
                return;
            }
            self.drop_oldest();
        }
    }

    /// Notes that z stays as it is for a further share of L.
    #[inline(always)]
    fn last_for(&mut self, share: f64) {
        if let Some(latest) = self.space.changes.last_mut() {
            latest.root = (latest.root * latest.root + share).sqrt();
        }
    }

    #[inline(always)]
    fn drop_oldest(&mut self) {
        let going = self.space.scores[self.space.gone].1;
        self.space.gone += 1;
        self.space.level -= going.multiple * self.source(going)[0][0];
        let (coming, level) = (Score { multiple: 0.0, ..going }, self.space.level);
        self.space.changes.push(Change { going, coming, weight: 0.0, root: 0.0, level });
    }

    /// Brings a score into z, in the same change as one that has just gone if there is one.
    #[inline(always)]
    fn bring(&mut self, stamp: Stamp, coming: Score, weight: f64) {
        self.space.level += coming.multiple * self.source(coming)[0][0];
        let SweepSpace { scores, changes, level, .. } = self.space;
        scores.push((stamp, coming));
        let has_room =
            |it: &mut Change| it.coming.multiple == 0.0 && it.weight == 0.0 && it.root == 0.0;
        let going =
            changes.pop_if(has_room).map_or(Score { multiple: 0.0, ..coming }, |it| it.going);
        changes.push(Change { going, coming, weight, root: 0.0, level: *level });
    }

    /// What a score is a multiple of, and whatever follows that.
    #[inline(always)]
    fn source(&self, score: Score) -> &[Quad] {
        &(if score.is_kept { &self.space.kept } else { self.terms })[score.start..]
    }

    /// Does something to the sandwich that needs all of it to be up to date.
    #[cold]
    fn interrupt(&mut self, change: impl FnOnce(&mut Sandwich)) {
        self.catch_up();
        change(self.sandwich);
        self.borrow_scores();
    }

    /// Adds the products of z to M, and gives the sandwich the scores that have not gone.
    #[inline(never)]
    fn catch_up(&mut self) {
        let (width, backend) = (self.sandwich.width(), self.sandwich.backend);
        let count = self.count_values();
        let chunks = count * self.sandwich.stride() / 2;
        let mut memory = std::mem::take(&mut self.space.values);
        memory.resize(memory.len().max(chunks), Chunk::ZERO);
        let values: &mut [Quad] = bytemuck::cast_slice_mut(&mut memory[..chunks]);
        backend.vectorize(
            #[inline(always)]
            || {
                let mut done = 0;
                while done < width {
                    done = match width - done {
                        8.. => self.make_changes::<32>(done, values),
                        _ => self.make_changes::<16>(done, values),
                    };
                }
                self.return_scores();
            },
        );
        if count > 0 {
            let (removed, added) = values.split_at(self.space.retracted * self.sandwich.stride());
            let half = self.sandwich.half.as_flattened_mut();
            backend.add_outer_products(
                half,
                4 * width,
                removed.as_flattened(),
                added.as_flattened(),
            );
        }
        (self.space.values, self.new_weight) = (memory, 0.0);
    }

    /// Works out `N` terms of the `values` and of the totals, after the quads that are `done`. If fewer are left, it
    /// repeats some. Returns how many are then done.
    #[inline(always)]
    fn make_changes<const N: usize>(&mut self, done: usize, values: &mut [Quad]) -> usize {
        let first = done.min(self.sandwich.width() - N / 4);
        let part = |quads: &[Quad]| -> [f64; N] {
            *quads.as_flattened().first_chunk().expect("the terms are within a vector")
        };
        let (origin, mut totals) =
            (part(&self.sandwich.origin[first..]), part(&self.sandwich.totals[first..]));
        let mut z = [0.0; N];
        let mut places = values.chunks_exact_mut(self.sandwich.stride());
        let lists =
            [self.terms, &self.space.kept].map(|list| list.get(first..).unwrap_or_default());
        for &Change { going, coming, weight, root, level } in &self.space.changes {
            let [old, new] = [going, coming]
                .map(|score| part(&lists[usize::from(score.is_kept)][score.start..]));
            for i in 0..N {
                z[i] = (z[i] - going.multiple * old[i]) + coming.multiple * new[i];
                totals[i] += weight * new[i];
            }
            if root > 0.0
                && let Some(place) = places.next()
            {
                let value: [f64; N] = from_fn(|i| root * (z[i] - level * origin[i]));
                place[first..].as_flattened_mut()[..N].copy_from_slice(&value);
            }
        }
        let end = first + N / 4;
        self.sandwich.totals[done..end]
            .as_flattened_mut()
            .copy_from_slice(&totals[4 * (done - first)..]);
        end
    }

    #[inline(always)]
    fn return_scores(&mut self) {
        let (width, mut scores) =
            (self.sandwich.width(), std::mem::take(&mut self.sandwich.scores));
        for &(stamp, score) in &self.space.scores[self.space.gone..] {
            if self.sandwich.stamps.last() != Some(&stamp) {
                self.sandwich.stamps.push(stamp);
                scores.resize(scores.len() + width, [0.0; 4]);
            }
            let last = scores.len() - width;
            add_multiple(&mut scores[last..], score.multiple, self.source(score));
        }
        self.sandwich.scores = scores;
    }
}
