//! The metric of a memory that has fewer patterns than components, in O(nd) and not O(d²).
//!
//! [`Dual`] has the algebra. It gives every pattern's cosine at once, so nothing is screened. A new
//! pattern adds a row to M, and a removal is a sweep of Givens rotations.
//!
//! Each pattern is rounded to 31 bits of its largest value, and all that follows is exact for the
//! rounded patterns. That moves a cosine by about 10⁻¹¹.

use bytemuck::{cast_slice, cast_slice_mut};
use leastwise_core::{Backend, Chunk, Dual, Metric};

use super::pattern::{dot, sum_of_squares};
use super::settings::MemorySettings;
use super::store::Store;

/// With fewer components than this, the whole of the other factor stays in the cache.
const FEWEST_COMPONENTS: usize = 128;
/// qᵀSq is a difference, which loses as many digits as the patterns' squares outweigh the ridge.
const MOST_CANCELLATION: f64 = 1e3;
/// Among places closer together than this, rounding the patterns would show in the confidence.
const LEAST_SPREAD: f64 = 1.0 / 64.0;
/// What rounding can then take from a cosine of 1.
const ROUNDING: f64 = 1e-11;

#[derive(Clone)]
pub(super) struct DualFactor {
    backend: Backend,
    ridge: f64,
    /// The sum of the squares of every pattern that has been taken in.
    squares: f64,
    patterns: Vec<i32>,
    /// For each slot, what its integers are multiples of.
    units: Vec<f64>,
    root: Vec<Chunk>,
    /// Each slot's pᵀSp, which is 0 if it is vacant.
    energies: Vec<f64>,
    /// The inverses of their square roots, or 0.
    scales: Vec<f64>,
}

/// A query's products with the patterns in the metric.
struct Solved {
    /// pᵀSq for each pattern, and then padding.
    products: Vec<Chunk>,
    /// qᵀSq.
    energy: f64,
}

impl DualFactor {
    pub fn new(settings: &MemorySettings) -> Self {
        Self {
            backend: settings.backend,
            ridge: settings.ridge,
            squares: 0.0,
            patterns: Vec::new(),
            units: Vec::new(),
            root: Vec::new(),
            energies: Vec::new(),
            scales: Vec::new(),
        }
    }

    /// Whether a store has the shape for it. Forgetting would change all of K's diagonal at each
    /// add. Past two patterns for three components, the other factor reads no more memory.
    #[inline]
    pub fn suits(store: &Store) -> bool {
        store.dimension >= FEWEST_COMPONENTS
            && 3 * store.end() <= 2 * store.dimension
            && !store.decay.forgets()
    }

    /// Takes in the store's new patterns, and returns whether it can answer for the store.
    #[inline]
    pub fn catch_up(&mut self, store: &Store, spread: f64) -> bool {
        let is_accurate = |squares: f64| squares <= MOST_CANCELLATION * self.ridge;
        if Self::suits(store) && is_accurate(self.squares) {
            if spread < LEAST_SPREAD {
                return false;
            }
            self.squares += sum_of_squares(store.patterns(self.count()..store.end()));
            if is_accurate(self.squares) {
                self.extend(store);
                return true;
            }
        }
        // It will not be used again until the store is compacted.
        if self.count() > 0 {
            self.release();
        }
        false
    }

    #[cold]
    fn release(&mut self) {
        self.patterns = Vec::new();
        self.root = Vec::new();
        self.units.clear();
        self.energies.clear();
    }

    fn count(&self) -> usize {
        self.energies.len()
    }

    /// The kernels' view of the first `count` slots.
    fn first(&self, count: usize, dimension: usize) -> Dual<'_> {
        let patterns = &self.patterns[..Dual::padded(count) * Dual::padded(dimension)];
        Dual { backend: self.backend, count, patterns, root: &self.root }
    }

    fn row(&mut self, slot: usize) -> &mut [f64] {
        &mut cast_slice_mut(&mut self.root[Dual::row(slot)])[..=slot]
    }

    fn extend(&mut self, store: &Store) {
        if self.count() == store.end() {
            return;
        }
        let height = Dual::padded(store.end());
        self.patterns.resize(height * Dual::padded(store.dimension), 0);
        self.root.resize(Dual::row(height).start, Chunk::ZERO);
        for first in (self.count()..store.end()).step_by(Dual::BATCH) {
            let slots = first..store.end().min(first + Dual::BATCH);
            let rounded: Vec<_> = slots.map(|slot| self.round(store.pattern(slot))).collect();
            let products = self.multiply(&rounded);
            for k in products.chunks(products.len() / rounded.len()) {
                self.append(k, store.dimension);
            }
        }
        self.update_scales();
    }

    /// Stores the next slot's pattern as integers, and returns what they stand for.
    fn round(&mut self, pattern: &[f64]) -> Vec<f64> {
        // Adding this leaves a number's nearest integer in the low bits.
        const SHIFT: f64 = (3_u64 << 51) as f64;
        let largest = pattern.iter().fold(f64::MIN_POSITIVE.sqrt(), |most, x| most.max(x.abs()));
        let unit = largest / f64::from(i32::MAX);
        let inverse = unit.recip();
        let row = &mut self.patterns[self.units.len() * Dual::padded(pattern.len())..];
        for (integer, value) in row.iter_mut().zip(pattern) {
            *integer = (value * inverse + SHIFT).to_bits() as i32;
        }
        self.units.push(unit);
        row[..pattern.len()].iter().map(|&integer| f64::from(integer) * unit).collect()
    }

    /// P times each vector, padded and one after another.
    fn multiply(&self, vectors: &[impl AsRef<[f64]>]) -> Vec<Chunk> {
        let dimension = vectors[0].as_ref().len();
        let width = Metric::vector_chunks(dimension);
        let height = Metric::vector_chunks(self.units.len());
        let mut padded = vec![Chunk::ZERO; vectors.len() * width];
        for (padded, vector) in padded.chunks_mut(width).zip(vectors) {
            cast_slice_mut(padded)[..dimension].copy_from_slice(vector.as_ref());
        }
        let mut products = vec![Chunk::ZERO; vectors.len() * height];
        self.first(self.units.len(), dimension).multiply(&padded, &mut products);
        for products in products.chunks_mut(height) {
            let products: &mut [f64] = cast_slice_mut(products);
            products.iter_mut().zip(&self.units).for_each(|(product, unit)| *product *= unit);
        }
        products
    }

    fn solve(&self, k: &[Chunk], squares: f64, dimension: usize) -> Solved {
        let mut products = vec![Chunk::ZERO; k.len()];
        let explained = self.first(self.count(), dimension).solve(k, &mut products);
        Solved { products, energy: (squares - explained).max(0.0) / self.ridge }
    }

    /// Gives M a row for the next slot, whose products with the patterns, itself included, are `k`.
    fn append(&mut self, k: &[Chunk], dimension: usize) {
        let slot = self.count();
        let Solved { products, energy } = self.solve(k, cast_slice(k)[slot], dimension);
        let products: &[f64] = cast_slice(&products);
        // Sherman and Morrison's formula gives every other pᵀSp.
        let gain = (1.0 + energy).recip();
        for (other, product) in self.energies.iter_mut().zip(products) {
            *other -= gain * product * product;
        }
        self.energies.push(gain * energy);

        let diagonal = (gain / self.ridge).sqrt();
        let row = self.row(slot);
        row.iter_mut().zip(products).for_each(|(value, product)| *value = -diagonal * product);
        row[slot] = diagonal;
    }

    /// Takes out the patterns in these slots.
    pub fn remove(&mut self, slots: &[usize], dimension: usize) {
        let count = self.count();
        for &slot in slots.iter().filter(|&&slot| slot < count) {
            // Rotating M's rows leaves MᵀM as it is. Once the slot's column is all in one row,
            // that row is all that the pattern gives to K⁻¹.
            let mut gathered = self.row(slot).to_vec();
            gathered.resize(count, 0.0);
            self.row(slot).fill(0.0);
            for later in slot + 1..count {
                let row = self.row(later);
                let length = gathered[slot].hypot(row[slot]);
                let cosine = gathered[slot] / length;
                let sine = row[slot] / length;
                for (a, b) in gathered.iter_mut().zip(row.iter_mut()) {
                    (*a, *b) = (cosine * *a + sine * *b, cosine * *b - sine * *a);
                }
                row[slot] = 0.0;
            }
            for (energy, value) in self.energies.iter_mut().zip(gathered) {
                *energy += self.ridge * value * value;
            }
            self.energies[slot] = 0.0;
            let width = Dual::padded(dimension);
            self.patterns[slot * width..][..width].fill(0);
        }
        self.update_scales();
    }

    fn update_scales(&mut self) {
        let scale = |&energy: &f64| if energy > 0.0 { energy.sqrt().recip() } else { 0.0 };
        self.scales.clear();
        self.scales.extend(self.energies.iter().map(scale));
    }

    /// For each query, its cosine with every slot. A vacant one has 0.
    pub fn cosines(&self, queries: &[impl AsRef<[f64]>]) -> Vec<Vec<f64>> {
        let products = self.multiply(queries);
        let cosines = |(k, query): (&[Chunk], &[f64])| {
            let solved = self.solve(k, sum_of_squares(query), query.len());
            let scale = solved.energy.sqrt().recip();
            let cosine = |(product, own): (&f64, &f64)| match product * own * scale {
                cosine if cosine > 1.0 - ROUNDING => 1.0,
                cosine => cosine.max(-1.0),
            };
            cast_slice(&solved.products).iter().zip(&self.scales).map(cosine).collect()
        };
        let each = products.chunks(products.len() / queries.len());
        each.zip(queries.iter().map(AsRef::as_ref)).map(cosines).collect()
    }

    /// The cosine between any two vectors.
    pub fn cosine_between(&self, a: &[f64], b: &[f64]) -> f64 {
        let products = self.multiply(&[a, b]);
        let (of_a, of_b) = products.split_at(products.len() / 2);
        let first = self.solve(of_a, sum_of_squares(a), a.len());
        let second = self.solve(of_b, sum_of_squares(b), b.len());
        let explained = dot(cast_slice(&first.products), cast_slice(of_b));
        (dot(a, b) - explained) / self.ridge / (first.energy * second.energy).sqrt()
    }
}
