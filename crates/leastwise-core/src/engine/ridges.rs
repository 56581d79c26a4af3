//! Solving one fit under several ridges, which are added in turn to a copy of its factor.

use super::{Engine, PartsMut};
use crate::Scalar;
use crate::learning::learner::Learner;
use crate::storage::Chunk;

/// A copy carries no rounding from step to step, so its ridge may grow by this factor in one go.
const GENTLE_GROWTH: f64 = 256.0;

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Takes the factor of a fit that has the same terms, and so many `copies` of each of this one's
    /// outputs side by side. That is enough to solve it, but not to go on learning.
    ///
    /// # Panics
    /// If the shapes do not agree so.
    pub fn copy_factor(&mut self, other: &Self, copies: usize) {
        let (from, shape) = (other.factor(), self.config.shape);
        assert!(
            from.shape.terms() == shape.terms() && from.shape.outputs == copies * shape.outputs
        );
        let PartsMut { factor: mut to, sums, .. } = self.parts_mut();
        *sums = other.progress.sums;
        to.pivots.copy_from_slice(from.pivots);
        for i in 0..shape.terms() {
            let row = &mut to.vectors[shape.row::<T>(i)];
            row.copy_from_slice(&from.row(i)[..row.len()]);
            for output in 1..shape.outputs {
                to.set(i, shape.terms() + output, from.get(i, shape.terms() + output * copies));
            }
        }
    }

    /// Adds the rows of the ridge once more, with so many `times` their weight.
    pub fn add_to_ridge(&mut self, times: f64, scratch: &mut [Chunk]) {
        if times > 0.0 {
            let Learner { updater, ridge, .. } = &mut self.learner(scratch);
            ridge.strengthen(times * updater.sums.unit, GENTLE_GROWTH, updater);
        }
    }
}
