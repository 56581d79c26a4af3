//! Exact answers from a factor whose ridge has faded.
//!
//! Forgetting fades the ridge with the patterns, and restoring it takes O(d³). So the factor is left
//! as that of F = A − δI for a while. F is then close to A, and conjugate gradients with F as the
//! preconditioner solve with A to rounding in a few steps of O(d²) each.

use leastwise_core::{Chunk, Metric};

use super::pattern::dot;

/// While half the ridge is left, each step gains at least a factor of 5.8, so this is plenty.
const MOST_STEPS: usize = 24;
/// The squared residual, as a share of the first, at which a solution is exact to rounding.
const SOLUTION: f64 = 1e-26;
/// The same for vᵀSv, whose error is the square of the solution's.
const ENERGY: f64 = 1e-15;

/// What the factor lacks of the ridge.
#[derive(Clone, Copy)]
pub(super) struct Shortfall {
    /// δ.
    pub missing: f64,
    /// The share of the ridge that is left, so that F ⪯ A ⪯ F/`left`.
    pub left: f64,
}

/// Solves with A, and counts what that costs.
pub(super) struct Corrector<'a> {
    pub metric: Metric<'a>,
    pub shortfall: Shortfall,
    /// The triangular solves so far.
    pub solves: &'a mut usize,
}

impl Corrector<'_> {
    /// The vector that F⁻¹ takes to Sv, which is v − δSv.
    pub fn stand_in(&mut self, vector: &[f64]) -> Vec<f64> {
        let solution = self.solve(vector, SOLUTION);
        vector.iter().zip(solution).map(|(value, x)| value - self.shortfall.missing * x).collect()
    }

    /// vᵀSv.
    pub fn energy(&mut self, vector: &[f64]) -> f64 {
        dot(vector, &self.solve(vector, ENERGY))
    }

    fn solve(&mut self, vector: &[f64], tolerance: f64) -> Vec<f64> {
        let dimension = vector.len();
        let mut scratch = vec![Chunk::ZERO; 4 * Metric::vector_chunks(dimension) + 1];
        let mut solution = vec![0.0; dimension];
        let mut residual = vector.to_vec();
        let mut direction = vec![0.0; dimension];
        // A times the direction. It follows the same recurrence, so A itself is never needed.
        let mut image = vec![0.0; dimension];
        let mut goal = None;
        let mut previous = f64::INFINITY;
        for _ in 0..MOST_STEPS {
            let probe = self.metric.probe(&residual, false, &mut scratch);
            *self.solves += 2;
            let size = probe.energy();
            if size <= *goal.get_or_insert(tolerance * size) {
                break;
            }
            let carried = size / previous;
            for (i, &solved) in probe.solved().iter().enumerate() {
                direction[i] = solved + carried * direction[i];
                image[i] = residual[i] + self.shortfall.missing * solved + carried * image[i];
            }
            let step = size / dot(&direction, &image);
            for i in 0..dimension {
                solution[i] += step * direction[i];
                residual[i] -= step * image[i];
            }
            previous = size;
        }
        solution
    }
}
