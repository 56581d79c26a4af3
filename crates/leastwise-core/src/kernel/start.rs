//! Letting one block determine all the columns of a new fit, which rows would otherwise do one at a time.
//!
//! Each undetermined column gets a pivot that is too small to change any result. Afterwards every column must
//! stand so far clear of rounding that the rank rule could have no doubt. Otherwise the block is declined.

use num_traits::Float;

use crate::factor::{Factor, FactorMut, vector_start};
use crate::storage::Vectors;
use crate::{Real, Scalar};

const SEED: f64 = 1e-120;
/// Beside a pivot of this size, the seed is nothing.
const LEAST_PIVOT: f64 = 1e-70;
/// What is left of a column must be this share of all that has cancelled in it.
const CLEAR: f64 = 1e-9;

/// Only double precision has the range for this.
#[inline(never)]
pub(super) fn seed<T: Scalar>(factor: &mut FactorMut<'_, T>) {
    for i in 0..factor.shape.terms() {
        if factor.view().is_undetermined(i) {
            factor.set_pivot(i, T::Real::narrow(SEED));
        }
    }
}

/// Whether every term is clearly determined, and no target is fitted exactly. `cancelled` has room for a
/// number for each column.
#[inline(never)]
pub(super) fn is_clear<T: Scalar>(factor: &Factor<'_, T>, cancelled: &mut [T::Real]) -> bool {
    let (terms, outputs) = (factor.shape.terms(), factor.shape.outputs);
    let is_left = |squares: f64, cancelled: T::Real| {
        squares > LEAST_PIVOT && Float::sqrt(squares) > CLEAR * cancelled.widen()
    };
    let cancelled = &mut cancelled[..terms + outputs];
    cancelled.fill(T::Real::narrow(0.0));
    for i in 0..terms {
        if !is_left(factor.pivot(i), cancelled[i]) {
            return false;
        }
        // A later column has this one's rounding too, times its element of R.
        let (size, first) =
            (cancelled[i] + { factor.pivots[i].value }.sqrt(), vector_start::<T>(i));
        let elements = factor.row(i).list(i + 1 - first..terms + outputs - first);
        for (sum, element) in cancelled[i + 1..].iter_mut().zip(elements) {
            *sum += element.modulus() * size;
        }
    }
    factor
        .squares
        .lists()
        .residual
        .iter()
        .zip(&cancelled[terms..])
        .all(|(&residual, &sum)| is_left(residual, sum))
}
