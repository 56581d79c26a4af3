//! Taking many rows into a wide M at once, while nothing reads it.
//!
//! Let z(t) be the sum of the scores that are less than L old at time t. Two scores are in it together for
//! L − age, so Bartlett's M is ∫z·zᵀ dt/L. That takes half the arithmetic of g·cᵀ + c·gᵀ, being symmetric, and z
//! changes only when a score comes or goes. For `"hc"`, each z is just one score.
//!
//! The integral runs on past the latest step, until its score has gone. A *sweep* takes that *tail* out of M, follows
//! z through its rows, and puts the new tail in.

use leastwise_core::Chunk;

use super::{Sandwich, ScoredRow};
use crate::model::time::Stamp;
use crate::quads::{Quad, add_multiple};

/// A narrower M stays in the nearest cache, and takes one product at a time as quickly.
const FEWEST_TERMS: usize = 16;
/// So many values of z are added to M together, as one matrix product.
pub(in crate::model::observers) const SWEPT_TOGETHER: usize = 128;

/// Values of z that M still lacks. Each is centred, and scaled by the root of how long it has lasted.
#[derive(Default)]
pub(in crate::model) struct Pending {
    memory: Vec<Chunk>,
    count: usize,
    /// What their products are multiplied by: −1 for the tail that is taken out.
    sign: f64,
    scores: Vec<Quad>,
}

impl Sandwich {
    /// Whether so many rows are best taken in a sweep. A window reads M whenever a row leaves.
    pub fn is_worth_sweeping(&self, rows: usize) -> bool {
        let tail = self.stamps.len() - self.near;
        !self.has_window && self.terms >= FEWEST_TERMS && tail + 2 <= 3 * rows
    }

    /// Takes the tail out of M with a `sign` of −1, which begins a sweep, or puts it in with 1, which ends one.
    pub fn add_tail(&mut self, sign: f64, pending: &mut Pending) {
        pending.sign = sign;
        self.integrate(None, pending);
        self.catch_up(pending);
        self.rebuild();
    }

    /// Takes in some rows of a sweep.
    #[inline(always)]
    pub fn sweep<'a>(&mut self, rows: impl Iterator<Item = ScoredRow<'a>>, pending: &mut Pending) {
        pending.sign = 1.0;
        self.trade_scores(&mut pending.scores);
        for row in rows {
            if row.stamp.step != self.now.step {
                self.integrate(Some(row.stamp), pending);
                self.now = row.stamp;
            }
            if self.will_rescale(row.growth) || self.will_move_origin() {
                self.catch_up(pending);
            }
            self.fade(row.growth);
            if row.weight > 0.0 {
                self.keep_score(row.terms, row.weight, row.residual);
                add_multiple(&mut self.sum, 1.0, &self.score);
                if self.lags.is_none() {
                    self.put_off(1.0, pending);
                    self.sum.fill([0.0; 4]);
                }
            }
        }
        self.catch_up(pending);
        self.trade_scores(&mut pending.scores);
        // Summing afresh keeps rounding errors from building up.
        self.sum.fill([0.0; 4]);
        for score in self.scores.chunks_exact(self.sum.len()) {
            add_multiple(&mut self.sum, 1.0, score);
        }
    }

    /// Moves the scores that are still needed to the spare list, and leaves its own as the spare one. So all the outputs
    /// fill the same memory, which stays in the cache.
    fn trade_scores(&mut self, spare: &mut Vec<Quad>) {
        spare.clear();
        spare.extend_from_slice(&self.scores[self.near * self.width()..]);
        std::mem::swap(&mut self.scores, spare);
        self.stamps.drain(..self.near);
        (self.oldest, self.near) = (0, 0);
    }

    /// Follows z, which is `sum`, from the latest step up to a later one, or else until no score is left in it.
    #[inline(always)]
    fn integrate(&mut self, until: Option<Stamp>, pending: &mut Pending) {
        let (width, length) = (self.width(), self.length);
        let end = until.map_or(length, |until| self.elapsed(self.now, until));
        let mut start = 0.0;
        while let Some(&stamp) = self.stamps.get(self.near) {
            let stays = until.is_some_and(|until| self.age(stamp, until) < 1.0);
            let stop = if stays { end } else { length - self.elapsed(stamp, self.now) };
            if stop > start {
                self.put_off((stop - start) * self.rate, pending);
                start = stop;
            }
            if stays {
                return;
            }
            add_multiple(&mut self.sum, -1.0, &self.scores[self.near * width..]);
            self.near += 1;
        }
        self.sum.fill([0.0; 4]);
    }

    /// Notes that z has been `sum` for this share of L.
    #[inline(always)]
    fn put_off(&mut self, share: f64, pending: &mut Pending) {
        if pending.count == SWEPT_TOGETHER {
            self.catch_up(pending);
        }
        let chunks = self.width().div_ceil(2);
        pending.memory.resize(SWEPT_TOGETHER * chunks, Chunk::ZERO);
        let z: &mut [Quad] =
            bytemuck::cast_slice_mut(&mut pending.memory[pending.count * chunks..]);
        let (root, constant) = (share.sqrt(), self.sum[0][0]);
        for (z, (&sum, &origin)) in z.iter_mut().zip(self.sum.iter().zip(&self.origin)) {
            *z = std::array::from_fn(|i| root * (sum[i] - constant * origin[i]));
        }
        pending.count += 1;
    }

    /// Adds the products that are pending.
    #[inline(never)]
    fn catch_up(&mut self, pending: &mut Pending) {
        let (width, count) = (self.width(), std::mem::take(&mut pending.count));
        if count > 0 {
            let vectors = bytemuck::cast_slice(&pending.memory[..count * width.div_ceil(2)]);
            let half = self.half.as_flattened_mut();
            self.backend.add_outer_products(half, 4 * width, pending.sign, vectors);
        }
    }
}
