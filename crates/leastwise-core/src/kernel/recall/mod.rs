//! Comparing vectors by the cosine c = pᵀSq / √(pᵀSp · qᵀSq), where S is the inverse of RᵀDR.
//!
//! With z(p) = R⁻ᵀp, pᵀSq is Σ zᵢ(p)·zᵢ(q)/dᵢ, which is exact and takes O(k²). With u = Sq, also
//!
//! ```text
//! c = cos∠(p, u) · scale(p) · reach(q)      scale(p) = ‖p‖/√(pᵀSp)      reach(q) = ‖u‖/√(qᵀSq)
//! ```
//!
//! The plain cosine takes O(k) and does not depend on the factor through p, so p's direction is
//! kept in 16-bit integers, whose rounding has a known bound. That screens out all but a few.

mod dual;
mod panel;
mod screen;
mod single;

use bytemuck::{cast_slice, cast_slice_mut};
use num_traits::Float;

pub use self::dual::Dual;
pub use self::screen::{Lead, PANEL, Panels};
use super::backend::dispatch;
use crate::Backend;
use crate::factor::Factor;
use crate::storage::{Chunk, Vector, take_mut};

const LANES: usize = Vector::<f64>::LANES;

/// The inner product pᵀSq of an engine's factor, as the factor stands.
///
/// Methods panic if a vector is not as long as the engine has terms, or if their `scratch` is
/// shorter than [`Metric::scratch_chunks`].
#[derive(Clone, Copy)]
pub struct Metric<'a> {
    pub(crate) backend: Backend,
    pub(crate) factor: Factor<'a, f64>,
    /// 1/dᵢ, padded with zeros.
    pub(crate) inverses: &'a [Vector<f64>],
}

impl<'a> Metric<'a> {
    /// The memory that a vector of this length takes.
    #[inline]
    pub const fn vector_chunks(dimension: usize) -> usize {
        dimension.div_ceil(LANES)
    }

    /// The working memory for vectors of this length.
    pub const fn scratch_chunks(dimension: usize) -> usize {
        (2 * PANEL + PANEL / 4) * Self::vector_chunks(dimension)
    }

    #[inline]
    fn dimension(&self) -> usize {
        self.factor.shape.terms()
    }

    /// Does the work on a query that all its comparisons share, with patterns that are
    /// [whitened](Stored::whitened) or not. Its length must be within about 10^±30.
    #[inline(always)]
    pub fn probe(
        &'a self,
        query: &[f64],
        whitened: bool,
        mut scratch: &'a mut [Chunk],
    ) -> Probe<'a> {
        assert_eq!(query.len(), self.dimension());
        let mut vector = || take_mut(&mut scratch, self.inverses.len());
        let (weighted, solved, spare) = (vector(), vector(), vector());
        let code = take_mut(&mut scratch, self.inverses.len().next_multiple_of(2) * LANES / 2);
        let mut probe =
            Probe { metric: self, weighted, solved, spare, code, energy: 0.0, length: 0.0 };
        probe.prepare(query, whitened);
        probe
    }

    /// Sets `whitened` to z(`pattern`).
    pub fn whiten(&self, pattern: &[f64], whitened: &mut [f64], mut scratch: &mut [Chunk]) {
        assert_eq!(pattern.len(), self.dimension());
        let z: &mut [Vector<f64>] = take_mut(&mut scratch, self.inverses.len());
        let lines = &mut *z;
        dispatch!(self.backend, simd => single::whiten(simd, &self.factor, pattern, lines));
        whitened.copy_from_slice(&cast_slice(z)[..pattern.len()]);
    }

    /// Fills one of the [`Panels`] from up to [`PANEL`] patterns, which lie one after another and
    /// may be [whitened](Stored::whitened). A pattern of zeros gets a scale of 0. Returns each
    /// one's pᵀSp.
    pub fn measure(
        &self,
        patterns: &[f64],
        whitened: bool,
        panel: &mut [Chunk],
        scratch: &mut [Chunk],
    ) -> [f64; PANEL] {
        let patterns = (patterns, whitened);
        dispatch!(self.backend, simd => panel::measure(simd, self, patterns, panel, scratch))
    }

    /// Does for up to [`PANEL`] queries what [`Probe::screen`] and then [`Probe::cosine`] of the
    /// leading pattern would do, several times faster. The cosine is NaN for a query that is zero,
    /// not finite, or of extreme length.
    pub fn lead(
        &self,
        queries: &[f64],
        stored: Stored<'_>,
        scratch: &mut [Chunk],
    ) -> [(Lead, f64); PANEL] {
        dispatch!(self.backend, simd => panel::lead(simd, self, queries, stored, scratch))
    }
}

/// The patterns to search. There is at least one.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    /// Their directions and scales.
    pub panels: Panels<'a>,
    /// Their values, one pattern after another.
    pub patterns: &'a [f64],
    /// Whether both are of z(p) and not of p. That spares each query two of its three solves, but
    /// holds only until the factor changes.
    pub whitened: bool,
    /// As for [`Probe::screen`].
    pub stretch: f64,
}

/// A query, ready to be compared with patterns.
pub struct Probe<'a> {
    metric: &'a Metric<'a>,
    /// zᵢ(q)/dᵢ.
    weighted: &'a mut [Vector<f64>],
    /// u, which for whitened patterns is the same as `weighted`.
    solved: &'a mut [Vector<f64>],
    spare: &'a mut [Vector<f64>],
    /// u's direction, as pairs of 16-bit integers.
    code: &'a mut [i32],
    /// qᵀSq.
    energy: f64,
    /// ‖u‖.
    length: f64,
}

impl Probe<'_> {
    fn prepare(&mut self, query: &[f64], whitened: bool) {
        dispatch!(self.metric.backend, simd => single::prepare(simd, query, whitened, self));
    }

    /// qᵀSq.
    #[inline]
    pub fn energy(&self) -> f64 {
        self.energy
    }

    /// ‖u‖/√(qᵀSq).
    #[inline]
    pub fn reach(&self) -> f64 {
        self.length / Float::sqrt(self.energy)
    }

    /// u.
    pub fn solved(&self) -> &[f64] {
        &cast_slice(self.solved)[..self.metric.dimension()]
    }

    /// The exact c, in O(k²), or to the same bits in O(k) if the pattern is whitened.
    pub fn cosine(&mut self, pattern: &[f64], whitened: bool) -> f64 {
        assert_eq!(pattern.len(), self.metric.dimension());
        dispatch!(self.metric.backend, simd => single::cosine(simd, pattern, whitened, self))
    }

    /// pᵀSq, and cos∠(p, u), in O(k).
    pub fn product(&self, pattern: &[f64]) -> (f64, f64) {
        assert_eq!(pattern.len(), self.metric.dimension());
        let (product, squares) =
            dispatch!(self.metric.backend, simd => single::product(simd, pattern, self.solved));
        (product, product / (Float::sqrt(squares) * self.length))
    }

    /// Sets each pattern's *high* to (cos∠ + [`Panels::error`]) · scale · reach · `stretch`, with
    /// the angle from the 16-bit directions. `highs` must have room for whole panels.
    pub fn screen(&self, panels: Panels<'_>, stretch: f64, highs: &mut [f32]) -> Lead {
        let (gain, highs) = ((self.reach() * stretch) as f32, cast_slice_mut(highs));
        dispatch!(self.metric.backend, simd => screen::one(simd, self.code, panels, gain, highs))
    }
}
