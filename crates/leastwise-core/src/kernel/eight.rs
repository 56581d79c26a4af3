//! The factors of eight fits of one model side by side, for solving them under ridges, bounds and the lasso.
//!
//! A ridge and a *pin*, which fixes a coefficient, are both a row with a 1 in one term's column. A pin's weight is
//! infinite. That is exact here, since weights and pivots are kept as their reciprocals. With a for the row's and
//! e for a pivot's, and p for what is left of the row in that pivot's column,
//!
//! ```text
//! a′ = a + e·p²      e′ = e·a/a′      x′ = x − p·r      r′ = (a·r + e·p·x)/a′
//! ```

use core::ops::Range;
use std::vec::Vec;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::backend::{Backend, dispatch};
use super::replay::LaneValues;
use crate::storage::Chunk;
use crate::{Engine, FactorRow, Real, Scalar};

/// A number for each fit.
type Eight = [f64; 8];

/// Eight factors, each of which determines every term.
#[derive(Default)]
pub struct EightFactors {
    targets: usize,
    /// The diagonal of D⁻¹. Each chunk of this and the next two lists is an [`Eight`].
    reciprocals: Vec<Chunk>,
    /// The rows of R, each from just right of the diagonal to the last target.
    upper: Vec<Chunk>,
    /// The row that is being absorbed.
    row: Vec<Chunk>,
}

impl EightFactors {
    #[inline(always)]
    fn place(&self, i: usize) -> Range<usize> {
        let width = self.row.len();
        let start = i * (2 * width - i - 1) / 2;
        start..start + width - i - 1
    }

    /// Pivot `i`'s reciprocal, and its row of R among the later terms and in one target's column.
    #[inline(always)]
    fn split_row(&self, i: usize, target: usize) -> (&Eight, &[Eight], &Eight) {
        let row: &[Eight] = cast_slice(&self.upper[self.place(i)]);
        let (later, targets) = row.split_at(self.reciprocals.len() - i - 1);
        (&cast_slice(&self.reciprocals)[i], later, &targets[target])
    }

    /// Each pivot of each fit.
    pub fn pivots(&self) -> impl Iterator<Item = f64> {
        cast_slice::<_, f64>(&self.reciprocals).iter().map(|reciprocal| reciprocal.recip())
    }

    /// Makes room for fits of this size.
    pub fn resize(&mut self, terms: usize, targets: usize) {
        self.targets = targets;
        self.reciprocals.resize(terms, Chunk::ZERO);
        self.row.resize(terms + targets, Chunk::ZERO);
        self.upper.resize(terms * (terms - 1) / 2 + terms * targets, Chunk::ZERO);
    }

    /// Takes the factor of an engine, which has so many `copies` of each target, as the fit with this number.
    /// The first stands in for those that are still to come. Returns whether it determines every term.
    ///
    /// # Panics
    /// If the engine is not of the size given.
    pub fn load<T: Scalar, B: AsRef<[Chunk]>>(
        &mut self,
        fit: usize,
        engine: &Engine<T, B>,
        copies: usize,
    ) -> bool {
        let (terms, mut is_determined) = (self.reciprocals.len(), true);
        let set = |to: &mut Eight, value: f64| match fit {
            0 => *to = [value; 8],
            _ => to[fit % 8] = value,
        };
        for (i, FactorRow { pivot, first, values }) in engine.factor_rows().enumerate() {
            is_determined &= pivot > 0.0;
            set(&mut cast_slice_mut(&mut self.reciprocals)[i], pivot.recip());
            let place = self.place(i);
            let (later, targets) =
                cast_slice_mut(&mut self.upper[place]).split_at_mut(terms - i - 1);
            later
                .iter_mut()
                .zip(&values[i + 1 - first..])
                .for_each(|(to, from)| set(to, from.widen()));
            for (target, to) in targets.iter_mut().enumerate() {
                set(to, values[terms - first + target * copies].widen());
            }
        }
        is_determined
    }

    /// Becomes a copy of others, with one of their targets alone.
    pub fn copy_from(&mut self, others: &Self, target: usize) {
        self.resize(others.reciprocals.len(), 1);
        self.reciprocals.copy_from_slice(&others.reciprocals);
        if others.targets == 1 {
            return self.upper.copy_from_slice(&others.upper);
        }
        for i in 0..others.reciprocals.len() {
            let ((_, later, own), place) = (others.split_row(i, target), self.place(i));
            let row: &mut [Eight] = cast_slice_mut(&mut self.upper[place]);
            row[..later.len()].copy_from_slice(later);
            row[later.len()] = *own;
        }
    }

    /// Absorbs a row that draws a term towards a value for each target. The fits in which `is_present` is 0, and
    /// not 1, stay as they are. Rows for later terms are best absorbed first.
    pub fn absorb(
        &mut self,
        backend: Backend,
        term: usize,
        is_present: Eight,
        inverse_weight: Eight,
        values: &[Eight],
    ) {
        let terms = self.reciprocals.len();
        let row: &mut [Eight] = cast_slice_mut(&mut self.row);
        row[term] = is_present;
        row[term + 1..terms].fill(Eight::zeroed());
        row[terms..].copy_from_slice(values);
        dispatch!(backend, simd => self.absorb_row(simd, term, &inverse_weight));
    }

    #[inline(always)]
    fn absorb_row<S: Simd>(&mut self, simd: S, first: usize, inverse_weight: &Eight) {
        let (mut inverse_weight, start) = (inverse_weight.get(simd), self.place(first).start);
        let mut upper: &mut [Eight] = cast_slice_mut(&mut self.upper[start..]);
        let mut row: &mut [Eight] = cast_slice_mut(&mut self.row[first..]);
        for reciprocal in cast_slice_mut::<_, Eight>(&mut self.reciprocals[first..]) {
            let Some(p) = row.split_off_first_mut().map(|p| p.get(simd)) else { return };
            let own = upper.split_off_mut(..row.len()).unwrap_or_default();
            if reciprocal.get(simd).simd_eq(0.0).all_true() {
                // Every fit has pinned this term, so its row of R has nothing but targets, and stays as it is.
                let targets = row.len() - self.targets;
                add_multiple(simd, &mut row[targets..], -p, &own[targets..]);
                continue;
            }
            let scaled = p * reciprocal.get(simd);
            let grown = p.mul_add(scaled, inverse_weight);
            let share = grown.recip();
            let (keep, step) = (inverse_weight * share, scaled * share);
            reciprocal.set(reciprocal.get(simd) * keep);
            inverse_weight = grown;
            for (x, r) in row.iter_mut().zip(own) {
                let (before, old) = (x.get(simd), r.get(simd));
                x.set((-p).mul_add(old, before));
                r.set(keep.mul_add(old, step * before));
            }
        }
    }

    /// Replaces the slope of a penalty on each term by its coefficient for a target.
    pub fn solve(&self, backend: Backend, target: usize, values: &mut [Eight]) {
        dispatch!(backend, simd => self.substitute(simd, target, values));
    }

    #[inline(always)]
    fn substitute<S: Simd>(&self, simd: S, target: usize, values: &mut [Eight]) {
        for i in 0..values.len() {
            let own = values[i].get(simd);
            if !own.simd_eq(0.0).all_true() {
                add_multiple(simd, &mut values[i + 1..], -own, self.split_row(i, target).1);
            }
        }
        for i in (0..values.len()).rev() {
            let (reciprocal, later, own) = self.split_row(i, target);
            let own = (-reciprocal.get(simd)).mul_add(values[i].get(simd), own.get(simd));
            let solution = minus_products(simd, own, later, &values[i + 1..]);
            values[i].set(solution);
        }
    }

    /// Sets `pulls` to the objective's downward slope along each term at these `values`, without the penalty.
    /// The rows before the `first` have no residual.
    pub fn find_pulls(
        &self,
        backend: Backend,
        target: usize,
        first: usize,
        values: &[Eight],
        pulls: &mut [Eight],
    ) {
        pulls.fill(Eight::zeroed());
        dispatch!(backend, simd => self.add_pulls(simd, target, first, values, pulls));
    }

    #[inline(always)]
    fn add_pulls<S: Simd>(
        &self,
        simd: S,
        target: usize,
        first: usize,
        values: &[Eight],
        pulls: &mut [Eight],
    ) {
        for i in first..values.len() {
            let (reciprocal, later, own) = self.split_row(i, target);
            let residual =
                minus_products(simd, own.get(simd), later, &values[i + 1..]) - values[i].get(simd);
            let weighted = residual / reciprocal.get(simd);
            let pull = pulls[i].get(simd) + weighted;
            pulls[i].set(pull);
            add_multiple(simd, &mut pulls[i + 1..], weighted, later);
        }
    }
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, to: &mut [Eight], factor: f64x8<S>, from: &[Eight]) {
    for (to, from) in to.iter_mut().zip(from) {
        to.set(factor.mul_add(from.get(simd), to.get(simd)));
    }
}

/// The first pair comes last, so that the other products need not wait for a value that has just been found.
#[inline(always)]
fn minus_products<S: Simd>(
    simd: S,
    mut sum: f64x8<S>,
    left: &[Eight],
    right: &[Eight],
) -> f64x8<S> {
    for (left, right) in left.iter().zip(right).rev() {
        sum = (-left.get(simd)).mul_add(right.get(simd), sum);
    }
    sum
}
