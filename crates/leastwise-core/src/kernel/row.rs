//! Takes one row through the factor, by Gentleman's square-root-free Givens rotations.
//!
//! At pivot d the row's innovation is p, the part of that column which the earlier ones do not
//! predict. With h = Σ|p|²/d over the earlier pivots, a row of weight w₀ arrives with weight
//! w = 1/(1/w₀ + h), and
//!
//! ```text
//! d′ = d + w·|p|²      x′ = x − p·r      r′ = r + (w·p̄/d′)·x′
//! ```

use fearless_simd::prelude::*;
use num_traits::{Float, Zero};

use super::pack::Pack;
use super::row_panel::{self, PIVOTS};
use super::tile::STEEP;
use crate::factor::{Factor, FactorMut};
use crate::scalar::add_carrying;
use crate::storage::{Chunk, Line, Lines, chunks_for, take_mut};
use crate::{Matrix, Real, Scalar, Shape};

/// A row on its way through the factor.
pub struct Row<'a, T: Scalar> {
    /// What is left of the terms and targets. At the end, the targets' places hold the errors.
    pub values: &'a mut [Line<T>],
    /// The predictions, in the targets' places.
    pub predictions: &'a mut [Line<T>],
    pub innovations: &'a mut [T],
    pub outputs: usize,
    /// The next pivot.
    pub next: usize,
    /// 1/w₀: infinite for a row that is only predicted, negative for one that is removed.
    pub inverse_weight: T::Real,
    /// h so far; not finite once the row has determined a new column, or has all but.
    pub leverage: T::Real,
    /// Whether to carry rounding errors; see [`Real::LONG_MEMORY`].
    pub carried: bool,
}

impl<'a, T: Scalar> Row<'a, T> {
    pub const fn chunks(shape: Shape) -> usize {
        chunks_for::<Line<T>>(2 * shape.lines::<T>()) + chunks_for::<T>(shape.terms())
    }

    #[inline(always)]
    pub fn take(shape: Shape, memory: &mut &'a mut [Chunk]) -> Self {
        Self {
            values: take_mut(memory, shape.lines::<T>()),
            predictions: take_mut(memory, shape.lines::<T>()),
            innovations: take_mut(memory, shape.terms()),
            outputs: shape.outputs,
            next: 0,
            inverse_weight: T::Real::infinity(),
            leverage: T::Real::zero(),
            carried: false,
        }
    }

    /// Fills `values` with row `i` of a factor's R.
    pub fn load_factor_row(&mut self, factor: &Factor<'_, T>, i: usize) {
        let (left, right) = self.values.split_at_mut(i / Line::<T>::LANES);
        left.clear();
        right.copy_from_slice(factor.row(i));
    }

    /// Readies the row in `values` to meet pivot `first`.
    #[inline(always)]
    pub fn start(&mut self, first: usize, weight: T::Real) {
        (self.next, self.inverse_weight, self.leverage) = (first, weight.recip(), T::Real::zero());
    }

    /// The weight that the row has left.
    #[inline(always)]
    pub fn weight(&self) -> T::Real {
        if self.leverage.is_finite() {
            (self.inverse_weight + self.leverage).recip()
        } else {
            T::Real::zero()
        }
    }

    /// Passes over the next pivot, whose column is undetermined, as if the innovation were 0.
    #[inline(always)]
    pub fn skip(&mut self) {
        self.values.put(self.next, T::zero());
        self.innovations[self.next] = T::zero();
        self.next += 1;
    }
}

/// Fills `values` from row `index` of `x` and of `y`, with 0 for what is missing.
#[inline(always)]
pub(super) fn load<T: Scalar, S: Simd>(
    simd: S,
    shape: Shape,
    (x, y): (&Matrix<'_, T>, &Matrix<'_, T>),
    index: usize,
    values: &mut [Line<T>],
) {
    let (lanes, constant, terms) = (Line::<T>::LANES, usize::from(shape.intercept), shape.terms());
    for (j, line) in values.iter_mut().enumerate() {
        let first = j * lanes;
        if first >= constant && first + lanes <= terms {
            Pack::from_row(simd, x, index, first - constant).without_gaps().store(line);
            continue;
        }
        Pack::zero(simd).store(line);
        for column in first..(first + lanes).min(terms + y.columns) {
            let value = match column {
                _ if column < constant => T::one(),
                _ if column < terms => x.get(index, column - constant),
                _ => y.get(index, column - terms),
            };
            line.set(column, if value.is_missing() { T::zero() } else { value });
        }
    }
}

/// Absorbs the row, up to the end or to an undetermined column where it may be more than noise.
#[inline(always)]
pub(super) fn absorb<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    row: &mut Row<'_, T>,
) {
    let (shape, lanes) = (factor.shape, Line::<T>::LANES);
    let carried = T::Real::LONG_MEMORY.is_finite() && row.carried;
    let mut weight = row.weight();
    if row.next == 0 {
        clear_predictions(simd, shape, row);
    }
    while row.next < shape.terms() {
        let fills_panel = row.next.is_multiple_of(PIVOTS) && row.next + PIVOTS <= shape.terms();
        if fills_panel
            && !carried
            && !weight.is_zero()
            && row_panel::absorb(simd, factor, row, &mut weight)
        {
            continue;
        }
        let (i, pivot) = (row.next, &mut factor.pivots[row.next]);
        let (p, d) = (row.values.at(i), pivot.value);
        if d.is_zero() {
            if p.modulus() <= { pivot.noise } {
                row.skip();
                continue;
            }
            break;
        }
        let place = shape.row::<T>(i);
        let lines = &mut factor.lines[place.clone()];
        let inverse = d.recip();
        row.leverage += p.energy(inverse);
        predict(simd, shape, row, p, lines);
        let (values, splat) = (&mut row.values[i / lanes..], Pack::splat(simd, p));
        if weight.is_zero() {
            subtract(simd, values, splat, lines);
            continue;
        }
        let (gain, left) = (p.energy(weight), (row.inverse_weight + row.leverage).recip());
        let step = Pack::splat(simd, p.conjugate().times(left).times(inverse));
        if gain * T::Real::narrow(STEEP / (1.0 - STEEP)) > d {
            let grown = d + gain;
            let keep = SimdBase::splat(simd, d / grown);
            let step = Pack::splat(simd, p.conjugate().times(weight).times(grown.recip()));
            for (x, r) in values.iter_mut().zip(lines.iter_mut()) {
                let (before, old) = (Pack::load(simd, x), Pack::load(simd, r));
                before.minus_product(splat, old).store(x);
                old.times(keep).plus_product(step, before).store(r);
            }
            lines[0].set(i, T::one());
            factor.carries.get_mut(place).unwrap_or_default().clear();
            (pivot.value, pivot.carry) = (grown, T::Real::zero());
        } else if carried {
            for ((x, r), c) in values.iter_mut().zip(lines).zip(&mut factor.carries[place]) {
                let (mut sum, mut carry) = (Pack::load(simd, r), Pack::load(simd, c));
                let after = Pack::load(simd, x).minus_product(splat, sum);
                add_carrying(&mut sum, &mut carry, Pack::zero(simd).plus_product(step, after));
                after.store(x);
                sum.store(r);
                carry.store(c);
            }
            let (mut grown, mut carry) = (d, pivot.carry);
            add_carrying(&mut grown, &mut carry, gain);
            (pivot.value, pivot.carry) = (grown, carry);
        } else {
            for (x, r) in values.iter_mut().zip(lines) {
                let old = Pack::load(simd, r);
                let after = Pack::load(simd, x).minus_product(splat, old);
                after.store(x);
                old.plus_product(step, after).store(r);
            }
            pivot.value = d + gain;
        }
        weight = left;
    }
}

/// As [`absorb`], for a row that is only predicted.
#[inline(always)]
pub(super) fn eliminate<T: Scalar, S: Simd>(simd: S, factor: &Factor<'_, T>, row: &mut Row<'_, T>) {
    if row.next == 0 {
        clear_predictions(simd, factor.shape, row);
    }
    while row.next < factor.shape.terms() {
        let (i, pivot) = (row.next, factor.pivots[row.next]);
        let p = row.values.at(i);
        if { pivot.value }.is_zero() {
            if p.modulus() <= { pivot.noise } {
                row.skip();
                continue;
            }
            break;
        }
        row.leverage += p.energy({ pivot.value }.recip());
        predict(simd, factor.shape, row, p, factor.row(i));
        subtract(
            simd,
            &mut row.values[i / Line::<T>::LANES..],
            Pack::splat(simd, p),
            factor.row(i),
        );
    }
}

#[inline(always)]
fn clear_predictions<T: Scalar, S: Simd>(simd: S, shape: Shape, row: &mut Row<'_, T>) {
    for line in &mut row.predictions[shape.terms() / Line::<T>::LANES..] {
        Pack::zero(simd).store(line);
    }
}

/// Notes the innovation `p`, adds its part of the predictions, and moves on to the next pivot.
#[inline(always)]
fn predict<T: Scalar, S: Simd>(
    simd: S,
    shape: Shape,
    row: &mut Row<'_, T>,
    p: T,
    lines: &[Line<T>],
) {
    let sums = &mut row.predictions[shape.terms() / Line::<T>::LANES..];
    let targets = &lines[lines.len() - sums.len()..];
    subtract(simd, sums, Pack::splat(simd, -p), targets);
    row.innovations[row.next] = p;
    row.next += 1;
}

#[inline(always)]
fn subtract<T: Scalar, S: Simd>(simd: S, values: &mut [Line<T>], p: Pack<T, S>, lines: &[Line<T>]) {
    for (x, r) in values.iter_mut().zip(lines) {
        Pack::load(simd, x).minus_product(p, Pack::load(simd, r)).store(x);
    }
}
