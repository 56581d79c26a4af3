//! The state of the fits that are replayed, and starting one of them.

use crate::Shape;

/// The pivot that a term starts from when it has no rows and no ridge. It is small enough to change
/// no result, and large enough to divide any ordinary square by.
const EMPTY: f64 = 1e-180;

/// The state of fits of one shape. `C` is a number for one fit, or one for each lane.
pub struct LaneFits<'a, C> {
    /// The diagonal of D⁻¹, with 0 for the terms that are undetermined.
    pub reciprocals: &'a mut [C],
    /// How far each of those may grow as rows are taken out, before too many digits have cancelled.
    pub ceilings: &'a mut [C],
    /// For an undetermined term, the square of the largest innovation that is known to be rounding
    /// noise. It is infinite for the others.
    pub noises: &'a mut [C],
    pub held: &'a mut [C],
    /// The rows of R, each from just right of the diagonal to the last target.
    pub upper: &'a mut [C],
    /// Each output's sums of squares.
    pub objectives: &'a mut [C],
    pub totals: &'a mut [C],
    /// The largest of each from which a row has been taken out.
    pub high_objectives: &'a mut [C],
    pub high_totals: &'a mut [C],
    pub rows: &'a mut C,
    /// The sum of the faded weights. It is kept only for a fit that is handed back, which has no window.
    pub weights: &'a mut C,
    pub fades: &'a mut C,
    pub squared_fades: &'a mut C,
    pub ridge_fade: &'a mut C,
    pub rank: &'a mut C,
}

/// Where row `i` of R begins in [`LaneFits::upper`].
#[inline(always)]
const fn row_start(terms: usize, outputs: usize, i: usize) -> usize {
    i * (2 * (terms + outputs) - i - 1) / 2
}

/// Cuts values off the front of some memory.
#[inline(always)]
pub(super) fn take<'a, C>(memory: &mut &'a mut [C], count: usize) -> &'a mut [C] {
    let (front, rest) = core::mem::take(memory).split_at_mut(count);
    *memory = rest;
    front
}

impl<'a, C> LaneFits<'a, C> {
    /// How many numbers a fit has.
    pub const fn size(shape: Shape) -> usize {
        let terms = shape.terms();
        4 * terms + row_start(terms, shape.outputs, terms) + 4 * shape.outputs + 6
    }

    #[inline(always)]
    pub fn new(terms: usize, outputs: usize, mut memory: &'a mut [C]) -> Self {
        let memory = &mut memory;
        Self {
            reciprocals: take(memory, terms),
            ceilings: take(memory, terms),
            noises: take(memory, terms),
            held: take(memory, terms),
            upper: take(memory, row_start(terms, outputs, terms)),
            objectives: take(memory, outputs),
            totals: take(memory, outputs),
            high_objectives: take(memory, outputs),
            high_totals: take(memory, outputs),
            rows: &mut take(memory, 1)[0],
            weights: &mut take(memory, 1)[0],
            fades: &mut take(memory, 1)[0],
            squared_fades: &mut take(memory, 1)[0],
            ridge_fade: &mut take(memory, 1)[0],
            rank: &mut take(memory, 1)[0],
        }
    }

    #[inline(always)]
    pub fn terms(&self) -> usize {
        self.reciprocals.len()
    }

    #[inline(always)]
    pub fn outputs(&self) -> usize {
        self.objectives.len()
    }

    /// Where row `i` of R is in `upper`.
    #[inline(always)]
    pub fn row_place(&self, i: usize) -> core::ops::Range<usize> {
        let start = row_start(self.terms(), self.outputs(), i);
        start..start + self.terms() + self.outputs() - i - 1
    }

    /// Row `i` of R, from just right of the diagonal.
    #[inline(always)]
    pub fn upper_row(&self, i: usize) -> &[C] {
        &self.upper[self.row_place(i)]
    }
}

impl<'a> LaneFits<'a, f64> {
    /// A fit that has no terms yet.
    pub fn blank(shape: Shape, memory: &'a mut [f64]) -> Self {
        memory.fill(0.0);
        let fit = Self::new(shape.terms(), shape.outputs, memory);
        fit.ceilings.fill(f64::INFINITY);
        fit.noises.fill(f64::INFINITY);
        fit
    }

    /// Gives term `i` its pivot, which may be 0, and its row of R.
    pub fn set_term(&mut self, i: usize, pivot: f64, row: impl Iterator<Item = f64>) {
        self.reciprocals[i] = if pivot > 0.0 { pivot } else { EMPTY }.recip();
        *self.rank += 1.0;
        let place = self.row_place(i);
        self.upper[place].iter_mut().zip(row).for_each(|(element, value)| *element = value);
    }

    /// Leaves term `i` out, for as long as its innovations are within `noise`.
    pub fn leave_out(&mut self, i: usize, noise: f64) {
        self.noises[i] = (noise * noise).min(f64::MAX);
    }
}
