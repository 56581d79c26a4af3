//! The order in which an engine's state is saved and loaded. It is part of the model file format.

use bytemuck::cast_slice_mut;

use super::{Engine, PartsMut, Progress};
use crate::factor::vector_start;
use crate::storage::{Chunk, Vectors};
use crate::{Decay, Real, Scalar};

/// Reads or overwrites each number of a model's state in turn, so that saving and loading share
/// one definition of the order.
pub trait StateVisitor {
    /// Visits a real number.
    fn real(&mut self, value: &mut f64);
    /// Visits a whole number.
    fn count(&mut self, value: &mut u64);

    /// Has `body` visit the part of the state that a model file keeps under `tag`, which is three
    /// lower-case letters or digits. If a file has no such section, this returns `None` without
    /// running `body`, and so leaves that state as it was.
    ///
    /// Within a section, words come before any further sections. Sections that share a tag are
    /// found in the order in which they were written, and an empty one is not written.
    #[inline]
    fn section<R>(&mut self, _tag: &[u8; 3], body: impl FnOnce(&mut Self) -> R) -> Option<R> {
        Some(body(self))
    }

    /// Visits a flag, as 0 or 1.
    fn flag(&mut self, value: &mut bool) {
        let mut count = u64::from(*value);
        self.count(&mut count);
        *value = count != 0;
    }

    /// Visits a number's real part and then, if its type has one, its imaginary part.
    fn scalar<T: Scalar>(&mut self, value: &mut T) {
        let mut parts = [value.re().widen(), value.im().widen()];
        parts[..1 + usize::from(T::COMPLEX)].iter_mut().for_each(|part| self.real(part));
        *value = T::from_parts(T::Real::narrow(parts[0]), T::Real::narrow(parts[1]));
    }
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Visits the decay and everything that the engine has learned. Returns whether the state is
    /// afterwards one that an engine could have reached.
    #[must_use]
    pub fn visit_state(&mut self, visitor: &mut impl StateVisitor) -> bool {
        let Decay { forgetting, rate } = &mut self.config.decay;
        let Progress { sums, schedule, rank_checks } = &mut self.progress;
        let mut valid = true;
        for value in [
            &mut *forgetting,
            rate,
            &mut sums.unit,
            &mut sums.pending,
            &mut schedule.last_unit,
            &mut schedule.growth,
        ] {
            visitor.real(value);
            valid &= *value >= 0.0 && value.is_finite();
        }
        for value in [&mut sums.fades, &mut sums.squared_fades, &mut sums.weights, &mut sums.ridge]
        {
            visitor.real(value);
            valid &= value.is_finite();
        }
        for value in [
            &mut sums.rows,
            &mut schedule.rows_left,
            &mut schedule.actions,
            &mut rank_checks.countdown,
            &mut rank_checks.distance,
        ] {
            visitor.count(value);
            valid &= *value < 1 << 60;
        }
        visitor.flag(&mut sums.started);
        visitor.flag(&mut schedule.watching);
        valid &=
            *forgetting <= 1.0 && sums.unit.is_normal() && sums.unit <= 2.0 && sums.pending >= 0.5;
        valid &= rank_checks.countdown > 0 && rank_checks.distance > 0;

        let shape = self.config.shape;
        let PartsMut { factor, guard, .. } = self.parts_mut();
        for pivot in factor.pivots.iter_mut() {
            let mut parts = [pivot.value, pivot.correction, pivot.noise, pivot.high];
            parts.iter_mut().for_each(|part| visitor.scalar(part));
            [pivot.value, pivot.correction, pivot.noise, pivot.high] = parts;
            valid &= parts.iter().all(|part| part.is_number()) && parts[0].widen() >= 0.0;
        }
        for vectors in
            [factor.vectors, factor.corrections].into_iter().filter(|vectors| !vectors.is_empty())
        {
            for i in 0..shape.terms() {
                let row = &mut vectors[shape.row::<T>(i)];
                for j in (i + 1..shape.terms() + shape.outputs).map(|j| j - vector_start::<T>(i)) {
                    let mut value = row.at(j);
                    visitor.scalar(&mut value);
                    row.put(j, value);
                    valid &= value.is_number();
                }
            }
        }
        for value in cast_slice_mut(factor.squares) {
            visitor.real(value);
            valid &= value.is_finite();
        }
        for value in
            cast_slice_mut(guard.watches).iter_mut().chain(cast_slice_mut(guard.objections))
        {
            visitor.real(value);
        }
        valid
    }
}
