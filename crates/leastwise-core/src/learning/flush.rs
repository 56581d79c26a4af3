//! Zeroing the elements of R that are far below rounding. Those of an idle column would otherwise
//! decay into denormal numbers, which some processors crawl through.

use super::floor::{Hold, Mark};
use super::watch::{IDLE, KEEP, Watch};
use crate::factor::FactorMut;
use crate::scalar::widen;
use crate::{Real, Scalar};

/// Flushes the targets' columns, and those of the terms that are idle. `unit` is the stored weight
/// of a current row. If the fit `has_level`, its first pivot is a drifting intercept's.
#[cold]
pub(super) fn flush<T: Scalar>(
    factor: &mut FactorMut<'_, T>,
    watches: &[Watch],
    holds: &[Hold],
    has_level: bool,
    unit: f64,
) {
    let terms = factor.shape.terms();
    // In a row of R that has faded, every element looks negligible and is all that is known.
    let is_sustained = |i: usize, pivot: f64| {
        (holds[i].is(Mark::Sustained) || (has_level && i == 0) || watches[i].held != 0.0)
            && pivot >= (IDLE * watches[i].peak).max(holds[i].floor) * unit
    };
    for j in 0..terms + factor.shape.outputs {
        let energy = match j.checked_sub(terms) {
            Some(output) => factor.view().explained(j) + factor.squares.of(output).residual,
            None => {
                let pivot = factor.view().pivot(j);
                if !holds[j].is(Mark::Held) && pivot >= 2.0 * KEEP * watches[j].peak * unit {
                    continue;
                }
                pivot
            }
        };
        let negligible = energy * T::Real::EPSILON * T::Real::EPSILON * 1e-4;
        for i in 0..j.min(terms) {
            let (value, pivot) = (factor.view().get(i, j), factor.view().pivot(i));
            if !value.is_zero() && widen(value).energy(pivot) < negligible && is_sustained(i, pivot)
            {
                factor.set(i, j, T::zero());
            }
        }
    }
}
