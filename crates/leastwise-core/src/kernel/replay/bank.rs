//! Eight fits of one shape side by side, one in each lane of a vector.
//!
//! Each runs Gentleman's recursion, as the row kernel does. A row x of weight w meets each pivot d
//! in turn, whose row of R is r. With p for what is left of x in the pivot's own column,
//!
//! ```text
//! d′ = d + w·p²      x′ = x − p·r      r′ = r + (w·p/d′)·x′      w′ = w·d/d′
//! ```
//!
//! A negative weight takes the row out, and a weight of 0 leaves its lane's fit as it is. The
//! arithmetic is in `f64` for `f32` models too.
//!
//! A bank decides nothing. Its operations return a mask of the lanes whose results are not to be
//! trusted, because the rank rule would have to be asked or digits have been lost.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use crate::storage::{Chunk, take_mut};
use crate::{Real, Shape};

/// How many fits run side by side.
pub const LANES: usize = 8;

/// The pivot that a term starts from when it has no rows and no ridge.
const EMPTY: f64 = 1e-290;
/// Below this, a pivot is too near to underflow to be trusted.
const LEAST_PIVOT: f64 = 1e-250;
/// An engine stops fading its rows across a long gap, and the lanes do not. This is well short of it.
const LEAST_FADE: f64 = 1e-12;
/// A row that leaves less than this share of a pivot would cancel digits of r in the usual form.
const STEEP: f64 = 0.25;
/// A sum of squares below this share of the targets' own was never more than rounding.
const ROUNDING_SHARE: f64 = 3.3e-24;

/// One number of each fit.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, value: f64x8<S>) {
        value.store_array(&mut self.0);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pivot {
    pub value: Lanes,
    /// The largest `value` from which a row has been taken out.
    high: Lanes,
    /// For an undetermined term, the square of the largest innovation that is known to be rounding
    /// noise. It is negative for the others.
    noise: Lanes,
    pub held: Lanes,
    /// The latest row's p/d and w·p, if the bank keeps rotations.
    pub scaled: Lanes,
    pub weighted: Lanes,
}

impl Pivot {
    #[inline(always)]
    pub fn is_undetermined<S: Simd>(&self, simd: S) -> mask64x8<S> {
        self.noise.get(simd).simd_ge(0.0)
    }
}

/// One output's sums of squares, and the largest of each from which a row has been taken out.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Squares {
    pub objective: Lanes,
    pub total: Lanes,
    high_objective: Lanes,
    high_total: Lanes,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Sums {
    pub rows: Lanes,
    pub fades: Lanes,
    pub squared_fades: Lanes,
    pub ridge_fade: Lanes,
    pub rank: Lanes,
    /// The weight that the latest row learned had left after the last pivot.
    pub weight_left: Lanes,
    /// The latest row's conversion factor, if the bank keeps rotations.
    pub conversion: Lanes,
}

/// What has come of taking a row through the fits.
pub struct Outcome<S: Simd> {
    /// Its x·A⁻¹·xᵀ against the fits as they were.
    pub leverage: f64x8<S>,
    /// The lanes not to trust.
    pub doubtful: mask64x8<S>,
}

/// The fits, and the row that each is working on.
pub struct Bank<'a> {
    pub shape: Shape,
    pub pivots: &'a mut [Pivot],
    /// The rows of R, each from just right of the diagonal to the last target.
    pub upper: &'a mut [Lanes],
    pub squares: &'a mut [Squares],
    pub sums: &'a mut Sums,
    /// The terms and then the targets. An operation leaves their innovations here.
    pub row: &'a mut [Lanes],
    pub predictions: &'a mut [Lanes],
    /// Whether the ridge fades like a row.
    pub ridge_fades: bool,
    pub has_undetermined: bool,
    /// Whether to keep what it takes to bring R⁻¹ up to date with each row.
    pub keeps_rotations: bool,
    /// Whether the fits are still being given their first rows, so that a pivot may be empty.
    pub is_filling: bool,
}

impl<'a> Bank<'a> {
    pub const fn chunks(shape: Shape) -> usize {
        let fixed = size_of::<Pivot>() * shape.terms()
            + size_of::<Squares>() * shape.outputs
            + size_of::<Sums>();
        fixed / size_of::<Chunk>()
            + Self::row_start(shape, shape.terms())
            + shape.terms()
            + 2 * shape.outputs
    }

    /// Where row `i` of R begins in `upper`.
    #[inline(always)]
    const fn row_start(shape: Shape, i: usize) -> usize {
        i * (2 * (shape.terms() + shape.outputs) - i - 1) / 2
    }

    /// A bank in which every fit is empty.
    pub fn new(shape: Shape, ridge_fades: bool, memory: &mut &'a mut [Chunk]) -> Self {
        memory[..Self::chunks(shape)].fill(Chunk::ZERO);
        let pivots: &mut [Pivot] = take_mut(memory, shape.terms());
        pivots.fill(Pivot {
            value: Lanes([1.0; LANES]),
            noise: Lanes([-1.0; LANES]),
            ..Pivot::zeroed()
        });
        Self {
            shape,
            pivots,
            upper: take_mut(memory, Self::row_start(shape, shape.terms())),
            squares: take_mut(memory, shape.outputs),
            sums: &mut take_mut(memory, 1)[0],
            row: take_mut(memory, shape.terms() + shape.outputs),
            predictions: take_mut(memory, shape.outputs),
            ridge_fades,
            has_undetermined: false,
            keeps_rotations: false,
            is_filling: false,
        }
    }

    /// The same, with each list cut to the length that it already has.
    #[inline(always)]
    pub fn sized(self, terms: usize, outputs: usize) -> Self {
        let square = Shape { features: terms, outputs, intercept: false };
        Self {
            pivots: &mut self.pivots[..terms],
            upper: &mut self.upper[..Self::row_start(square, terms)],
            squares: &mut self.squares[..outputs],
            row: &mut self.row[..terms + outputs],
            predictions: &mut self.predictions[..outputs],
            ..self
        }
    }

    /// Row `i` of R, from just right of the diagonal.
    #[inline(always)]
    pub fn upper_row(&self, i: usize) -> &[Lanes] {
        let square =
            Shape { features: self.pivots.len(), outputs: self.squares.len(), intercept: false };
        &self.upper[Self::row_start(square, i)..][..self.row.len() - i - 1]
    }

    /// Gives one fit's term `i` its pivot, which may be 0, and its row of R.
    pub fn set_term(&mut self, lane: usize, i: usize, pivot: f64, row: impl Iterator<Item = f64>) {
        self.pivots[i].value.0[lane] = pivot.max(EMPTY);
        self.sums.rank.0[lane] += 1.0;
        for (element, value) in self.upper[Self::row_start(self.shape, i)..].iter_mut().zip(row) {
            element.0[lane] = value;
        }
    }

    /// Leaves term `i` out of one fit, for as long as its innovations are within `noise`.
    pub fn leave_out(&mut self, lane: usize, i: usize, noise: f64) {
        self.pivots[i].noise.0[lane] = noise * noise;
        self.has_undetermined = true;
    }

    /// Predicts the row, and learns nothing.
    #[inline(always)]
    pub fn predict<S: Simd>(&mut self, simd: S) -> Outcome<S> {
        let zero = f64x8::splat(simd, 0.0);
        let mut leverage = zero;
        let mut doubtful = mask64x8::splat(simd, false);
        let mut upper = &*self.upper;
        let terms = self.pivots.len();
        self.row[terms..].fill(Lanes::zeroed());
        for (i, pivot) in self.pivots.iter().enumerate() {
            let (own, later) = self.row[i..].split_at_mut(1);
            let mut p = own[0].get(simd);
            if self.has_undetermined {
                doubtful |= pivot.is_undetermined(simd) & (p * p).simd_gt(pivot.noise.get(simd));
                p = pivot.is_undetermined(simd).select(zero, p);
            }
            leverage = (p / pivot.value.get(simd)).mul_add(p, leverage);
            let elements;
            (elements, upper) = upper.split_at(later.len());
            for (x, r) in later.iter_mut().zip(elements) {
                x.set((-p).mul_add(r.get(simd), x.get(simd)));
            }
        }
        for (prediction, error) in self.predictions.iter_mut().zip(&self.row[terms..]) {
            prediction.set(zero - error.get(simd));
        }
        Outcome { leverage, doubtful }
    }

    /// Fades the fits, and then predicts and learns the row. Its leverage is 0 unless it is wanted.
    #[inline(always)]
    pub fn learn<S: Simd>(
        &mut self,
        simd: S,
        weight: f64x8<S>,
        fade: f64x8<S>,
        wants_leverage: bool,
    ) -> Outcome<S> {
        let sums = &mut *self.sums;
        let count = weight.simd_gt(0.0).select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
        let faded = sums.fades.get(simd) * fade;
        let is_lost = faded.simd_lt(LEAST_FADE) & sums.rows.get(simd).simd_gt(0.0);
        sums.rows.set(sums.rows.get(simd) + count);
        sums.fades.set(faded + count);
        sums.squared_fades.set((sums.squared_fades.get(simd) * fade).mul_add(fade, count));
        if self.ridge_fades {
            sums.ridge_fade.set(sums.ridge_fade.get(simd) * fade);
        }
        self.predictions.fill(Lanes::zeroed());
        let outcome = self.absorb::<S, false>(simd, weight, fade, wants_leverage);
        Outcome { doubtful: outcome.doubtful | is_lost, ..outcome }
    }

    /// Takes out the row, which has faded to `fade` of its weight. Returns the lanes not to trust.
    #[inline(always)]
    pub fn downdate<S: Simd>(&mut self, simd: S, weight: f64x8<S>, fade: f64x8<S>) -> mask64x8<S> {
        let sums = &mut *self.sums;
        let count = weight.simd_gt(0.0).select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
        let fade = count * fade;
        sums.rows.set(sums.rows.get(simd) - count);
        sums.fades.set(sums.fades.get(simd) - fade);
        sums.squared_fades.set((-fade).mul_add(fade, sums.squared_fades.get(simd)));
        for squares in self.squares.iter_mut() {
            let Squares { objective, total, high_objective, high_total } = squares;
            high_objective.set(high_objective.get(simd).max(objective.get(simd)));
            high_total.set(high_total.get(simd).max(total.get(simd)));
        }
        let mut doubtful =
            self.absorb::<S, true>(simd, -weight * fade, f64x8::splat(simd, 1.0), false).doubtful;
        for output in 0..self.squares.len() {
            let squares = &self.squares[output];
            let rounding = (self.level(simd, output) + squares.total.get(simd)) * ROUNDING_SHARE;
            for (value, high) in [
                (&squares.objective, &squares.high_objective),
                (&squares.total, &squares.high_total),
            ] {
                let high = high.get(simd);
                doubtful |= has_cancelled(value.get(simd), high) & high.simd_gt(rounding);
            }
        }
        doubtful
    }

    /// The part of an output's sum of squares that its mean explains, if there is an intercept.
    #[inline(always)]
    pub fn level<S: Simd>(&self, simd: S, output: usize) -> f64x8<S> {
        if !self.shape.intercept {
            return f64x8::splat(simd, 0.0);
        }
        let mean = self.upper[self.pivots.len() - 1 + output].get(simd);
        self.pivots[0].value.get(simd) * mean * mean
    }

    #[inline(always)]
    fn absorb<S: Simd, const DOWNDATES: bool>(
        &mut self,
        simd: S,
        weight: f64x8<S>,
        fade: f64x8<S>,
        wants_leverage: bool,
    ) -> Outcome<S> {
        let zero = f64x8::splat(simd, 0.0);
        let one = f64x8::splat(simd, 1.0);
        let terms = self.pivots.len();
        let mut doubtful = mask64x8::splat(simd, false);
        let mut upper = &mut *self.upper;
        let least_pivot = if self.is_filling { 0.0 } else { LEAST_PIVOT };
        // The conversion factor so far: the share of its weight that the row has left.
        let mut conversion = one;
        let mut left = weight;
        let mut leverage = zero;
        for (i, pivot) in self.pivots.iter_mut().enumerate() {
            if i == 0 && !self.shape.intercept {
                add_squares(
                    simd,
                    self.squares,
                    |sums| &mut sums.total,
                    &self.row[terms..],
                    left,
                    fade,
                );
            }
            let (own, later) = self.row[i..].split_at_mut(1);
            let mut p = own[0].get(simd);
            let mut old =
                if DOWNDATES { pivot.value.get(simd) } else { pivot.value.get(simd) * fade };
            if self.has_undetermined {
                let is_out = pivot.is_undetermined(simd);
                doubtful |= is_out & (conversion * p * p).simd_gt(pivot.noise.get(simd));
                p = is_out.select(zero, p);
                old = is_out.select(one, old);
            }
            if wants_leverage {
                leverage = (p / pivot.value.get(simd)).mul_add(p, leverage);
            }
            let weighted = left * p;
            let new = weighted.mul_add(p, old);
            let inverse = one / new;
            let step = weighted * inverse;
            let keep = old * inverse;
            if self.keeps_rotations {
                pivot.scaled.set(p / old);
                pivot.weighted.set(weighted);
            }
            pivot.value.set(new);
            conversion *= keep;
            left *= keep;

            let elements;
            (elements, upper) = upper.split_at_mut(later.len());
            if DOWNDATES {
                let high = pivot.high.get(simd).max(old);
                pivot.high.set(high);
                doubtful |= has_cancelled(new, high);
            } else {
                // Summed apart from the errors, so that a row's target cannot touch its prediction.
                for (sum, r) in self.predictions.iter_mut().zip(&elements[terms - i - 1..]) {
                    sum.set(p.mul_add(r.get(simd), sum.get(simd)));
                }
                doubtful |= !new.simd_gt(least_pivot);
            }
            let is_steep = keep.simd_lt(STEEP);
            if !DOWNDATES && is_steep.any_true() {
                for (x, r) in later.iter_mut().zip(elements) {
                    let (before, element) = (x.get(simd), r.get(simd));
                    let after = (-p).mul_add(element, before);
                    let blended = keep.mul_add(element, step * before);
                    x.set(after);
                    r.set(is_steep.select(blended, step.mul_add(after, element)));
                }
            } else {
                for (x, r) in later.iter_mut().zip(elements) {
                    let element = r.get(simd);
                    let after = (-p).mul_add(element, x.get(simd));
                    x.set(after);
                    r.set(step.mul_add(after, element));
                }
            }
            if i == 0 && self.shape.intercept {
                add_squares(
                    simd,
                    self.squares,
                    |sums| &mut sums.total,
                    &self.row[terms..],
                    left,
                    fade,
                );
            }
        }
        add_squares(simd, self.squares, |sums| &mut sums.objective, &self.row[terms..], left, fade);
        for squares in self.squares.iter() {
            doubtful |= !squares.objective.get(simd).simd_lt(f64::INFINITY);
        }
        if self.keeps_rotations {
            self.sums.conversion.set(conversion);
        }
        if DOWNDATES {
            // The row's weight grows on its way out by 1/(1 − its leverage).
            doubtful |= conversion.simd_gt(f64::CANCELLATION);
        } else {
            self.sums.weight_left.set(left);
        }
        Outcome { leverage, doubtful }
    }

    /// Fades the sizes that rounding errors are relative to, as the fits are about to fade.
    #[inline(always)]
    pub fn fade_highs<S: Simd>(&mut self, simd: S, fade: f64x8<S>) {
        for pivot in self.pivots.iter_mut() {
            pivot.high.set(pivot.high.get(simd) * fade);
        }
        for squares in self.squares.iter_mut() {
            squares.high_objective.set(squares.high_objective.get(simd) * fade);
            squares.high_total.set(squares.high_total.get(simd) * fade);
        }
    }
}

/// Whether a sum has fallen so far from its high that its rounding errors may matter, or is NaN.
#[inline(always)]
fn has_cancelled<S: Simd>(value: f64x8<S>, high: f64x8<S>) -> mask64x8<S> {
    !(value * f64::CANCELLATION).simd_ge(high)
}

/// Fades one of each output's sums of squares, and adds the weighted square of its error.
#[inline(always)]
fn add_squares<S: Simd>(
    simd: S,
    squares: &mut [Squares],
    pick: impl Fn(&mut Squares) -> &mut Lanes,
    errors: &[Lanes],
    weight: f64x8<S>,
    fade: f64x8<S>,
) {
    for (squares, error) in squares.iter_mut().zip(errors) {
        let (sum, error) = (pick(squares), error.get(simd));
        sum.set((weight * error).mul_add(error, sum.get(simd) * fade));
    }
}
