//! The records of a bank's eight fits.

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::bank::{Bank, Lanes};
use crate::storage::{Chunk, take_mut};
use crate::{RecordLayout, Shape};

/// How far above the rank rule's level of rounding a window's pivots must start. They may then
/// shrink as far as downdating allows, and still be clear of it.
const RANK_MARGIN: f64 = 64.0;

/// Past this many terms, following R⁻¹ from row to row is faster than inverting R for each.
const MOST_TERMS_INVERTED: usize = 12;
/// R is inverted afresh after so many rows, so that rounding errors cannot build up, and after a row
/// whose conversion factor is this far from 1, since following that would cancel digits.
const ROWS_BETWEEN_INVERSIONS: u32 = 256;
const STEEP_CONVERSION: f64 = 16.0;

/// Working memory for describing a bank.
pub struct Describer<'a> {
    layout: &'a RecordLayout,
    /// The records, as [`Describer::describe`] leaves them.
    pub record: &'a mut [Lanes],
    /// One output's coefficients.
    solution: &'a mut [Lanes],
    /// The diagonal of D⁻¹, with 0 for undetermined terms.
    reciprocals: &'a mut [Lanes],
    /// The diagonal of A.
    energies: &'a mut [Lanes],
    /// R⁻¹, as a square of which only the upper triangle is used.
    inverse: &'a mut [Lanes],
    /// How many more rows `inverse` may follow. It is out of date while this is 0.
    rows_to_follow: u32,
}

impl<'a> Describer<'a> {
    pub const fn chunks(shape: Shape, layout: &RecordLayout) -> usize {
        layout.width + shape.terms() * (3 + shape.terms())
    }

    pub fn new(shape: Shape, layout: &'a RecordLayout, memory: &mut &'a mut [Chunk]) -> Self {
        Self {
            layout,
            record: take_mut(memory, layout.width),
            solution: take_mut(memory, shape.terms()),
            reciprocals: take_mut(memory, shape.terms()),
            energies: take_mut(memory, shape.terms()),
            inverse: take_mut(memory, shape.terms() * shape.terms()),
            rows_to_follow: 0,
        }
    }

    /// As [`Bank::sized`].
    #[inline(always)]
    pub fn sized(self, terms: usize) -> Self {
        Self {
            solution: &mut self.solution[..terms],
            reciprocals: &mut self.reciprocals[..terms],
            energies: &mut self.energies[..terms],
            inverse: &mut self.inverse[..terms * terms],
            ..self
        }
    }

    /// Fills in the record of each fit. `rounding` is the model's level of rounding.
    #[inline(always)]
    pub fn describe<S: Simd>(&mut self, simd: S, bank: &Bank<'_>, rounding: f64) {
        let layout = self.layout;
        let sums = &*bank.sums;
        if let [rows, fades, squared_fades, rank] = &mut self.record[layout.sample.clone()] {
            *rows = sums.rows;
            *fades = sums.fades;
            *squared_fades = sums.squared_fades;
            *rank = sums.rank;
        }
        let zero = f64x8::splat(simd, 0.0);
        let (pairs, _) = self.record[layout.squares.clone()].as_chunks_mut();
        for (output, ([objective, total], squares)) in
            pairs.iter_mut().zip(&*bank.squares).enumerate()
        {
            let sum = squares.total.get(simd);
            let is_real = sum.simd_gt(bank.level(simd, output) * (rounding * rounding));
            objective.set(squares.objective.get(simd).max(zero));
            total.set(is_real.select(sum, zero));
        }
        if !layout.ridge_fade.is_empty() {
            self.record[layout.ridge_fade.start] = sums.ridge_fade;
        }
        for (held, pivot) in self.record[layout.held.clone()].iter_mut().zip(&*bank.pivots) {
            *held = pivot.held;
        }
        if !layout.magnitudes.is_empty() {
            self.find_energies(simd, bank);
        }
        if !layout.coefficients.is_empty() {
            self.solve(simd, bank);
        }
        if self.needs_inverse() {
            if self.rows_to_follow == 0 {
                self.invert(simd, bank);
                self.rows_to_follow =
                    if bank.keeps_rotations { ROWS_BETWEEN_INVERSIONS } else { 0 };
            }
            self.describe_inverse(simd, bank);
        }
    }

    #[inline(always)]
    fn needs_inverse(&self) -> bool {
        !(self.layout.spreads.is_empty() && self.layout.inverse.is_empty())
    }

    /// Whether the bank should keep its rotations, for [`Describer::follow_row`].
    #[inline(always)]
    pub fn follows_rows(&self) -> bool {
        self.solution.len() > MOST_TERMS_INVERTED && self.needs_inverse()
    }

    /// Brings R⁻¹ up to date with the row that has just been learned or taken out, in O(k²).
    ///
    /// The row has multiplied R⁻¹ on the right by the unit upper triangle whose element (l, j) is
    /// −(p/d)ₗ·(w·p)ⱼ. This is Bierman's update of a covariance in U·D·Uᵀ form.
    #[inline(always)]
    pub fn follow_row<S: Simd>(&mut self, simd: S, bank: &Bank<'_>) {
        if !bank.keeps_rotations || self.rows_to_follow == 0 {
            return;
        }
        let conversion = bank.sums.conversion.get(simd);
        let is_steep =
            conversion.simd_gt(STEEP_CONVERSION) | conversion.simd_lt(STEEP_CONVERSION.recip());
        self.rows_to_follow = if is_steep.any_true() { 0 } else { self.rows_to_follow - 1 };
        for (i, row) in self.inverse.chunks_exact_mut(bank.pivots.len()).enumerate() {
            let mut gain = bank.pivots[i].scaled.get(simd);
            for (element, pivot) in row[i + 1..].iter_mut().zip(&bank.pivots[i + 1..]) {
                let old = element.get(simd);
                element.set((-gain).mul_add(pivot.weighted.get(simd), old));
                gain = old.mul_add(pivot.scaled.get(simd), gain);
            }
        }
    }

    /// Notes the recursive residuals of the row that has just been learned.
    #[inline(always)]
    pub fn note_residuals<S: Simd>(&mut self, simd: S, bank: &Bank<'_>) {
        let places = &mut self.record[self.layout.recursive_residuals.clone()];
        for (place, error) in places.iter_mut().zip(&bank.row[bank.pivots.len()..]) {
            let weight = bank.sums.weight_left.get(simd);
            place.set(weight.simd_gt(0.0).select(error.get(simd) * weight.sqrt(), null(simd)));
        }
    }

    /// The lanes in which some pivot is not clear of the level at which the rank rule takes a column
    /// for rounding noise. That level is `rounding` times the terms that cancel in the column.
    #[inline(always)]
    pub fn lack_rank<S: Simd>(&mut self, simd: S, bank: &Bank<'_>, rounding: f64) -> mask64x8<S> {
        self.find_energies(simd, bank);
        self.invert(simd, bank);
        let terms = bank.pivots.len();
        let margin = bank.sums.rows.get(simd).max(1.0).sqrt() * (RANK_MARGIN * rounding);
        let mut lacking = mask64x8::splat(simd, false);
        for j in 0..terms {
            let norm = self.energies[j].get(simd).sqrt();
            self.energies[j].set(norm);
            let mut cancelled = norm;
            for i in 0..j {
                let multiple = self.inverse[i * terms + j].get(simd).abs();
                cancelled = multiple.mul_add(self.energies[i].get(simd), cancelled);
            }
            let pivot = &bank.pivots[j];
            let size = pivot.value.get(simd).sqrt();
            let is_clear = size.simd_gt(margin * cancelled) & size.simd_gt(1e-100);
            lacking |= !(is_clear | pivot.is_undetermined(simd));
        }
        lacking
    }

    /// Finds each output's coefficients by back substitution, and their magnitudes.
    #[inline(always)]
    fn solve<S: Simd>(&mut self, simd: S, bank: &Bank<'_>) {
        let terms = bank.pivots.len();
        let outputs = bank.squares.len();
        for output in 0..outputs {
            for i in (0..terms).rev() {
                let (row, targets) = bank.upper_row(i).split_at(terms - i - 1);
                let mut value = targets[output].get(simd);
                // The latest solution comes last, so that the other products need not wait for it.
                for (r, known) in row.iter().zip(&self.solution[i + 1..]).rev() {
                    value = (-r.get(simd)).mul_add(known.get(simd), value);
                }
                self.solution[i].set(value);
                if bank.has_undetermined {
                    value = bank.pivots[i].is_undetermined(simd).select(null(simd), value);
                }
                self.record[self.layout.coefficients.start + i * outputs + output].set(value);
            }
            if !self.layout.magnitudes.is_empty() {
                let mut sum = f64x8::splat(simd, 0.0);
                for (value, energy) in self.solution.iter().zip(&*self.energies) {
                    sum = (value.get(simd) * energy.get(simd)).mul_add(value.get(simd), sum);
                }
                self.record[self.layout.magnitudes.start + output].set(sum);
            }
        }
    }

    #[inline(always)]
    fn find_energies<S: Simd>(&mut self, simd: S, bank: &Bank<'_>) {
        self.energies.fill(Lanes::zeroed());
        for (i, pivot) in bank.pivots.iter().enumerate() {
            let pivot = pivot.value.get(simd);
            let (own, later) = self.energies[i..].split_at_mut(1);
            own[0].set(own[0].get(simd) + pivot);
            for (energy, r) in later.iter_mut().zip(bank.upper_row(i)) {
                energy.set((pivot * r.get(simd)).mul_add(r.get(simd), energy.get(simd)));
            }
        }
    }

    /// Finds R⁻¹ above its unit diagonal, from the last row up.
    #[inline(always)]
    fn invert<S: Simd>(&mut self, simd: S, bank: &Bank<'_>) {
        let terms = bank.pivots.len();
        for i in (0..terms).rev() {
            let row = &bank.upper_row(i)[..terms - i - 1];
            let (own, below) = self.inverse[i * terms..].split_at_mut(terms);
            for (offset, (element, direct)) in own[i + 1..].iter_mut().zip(row).enumerate() {
                let column = below.chunks_exact(terms).map(|row| &row[i + 1 + offset]);
                let mut sum = direct.get(simd);
                for (r, lower) in row[..offset].iter().zip(column) {
                    sum = r.get(simd).mul_add(lower.get(simd), sum);
                }
                element.set(-sum);
            }
        }
    }

    /// Fills in the spreads and the inverse, from A⁻¹ = R⁻¹·D⁻¹·R⁻ᵀ.
    #[inline(always)]
    fn describe_inverse<S: Simd>(&mut self, simd: S, bank: &Bank<'_>) {
        let terms = bank.pivots.len();
        let layout = self.layout;
        for (reciprocal, pivot) in self.reciprocals.iter_mut().zip(&*bank.pivots) {
            let value = f64x8::splat(simd, 1.0) / pivot.value.get(simd);
            reciprocal.set(pivot.is_undetermined(simd).select(f64x8::splat(simd, 0.0), value));
        }
        for (i, row) in self.inverse.chunks_exact(terms).enumerate() {
            for j in i..if layout.inverse.is_empty() { i + 1 } else { terms } {
                let mut sum = self.reciprocals[j].get(simd);
                if j > i {
                    sum *= row[j].get(simd);
                }
                let others = &self.inverse[j * terms + j + 1..(j + 1) * terms];
                let later = row[j + 1..].iter().zip(others).zip(&self.reciprocals[j + 1..]);
                for ((ours, theirs), reciprocal) in later {
                    sum = (ours.get(simd) * reciprocal.get(simd)).mul_add(theirs.get(simd), sum);
                }
                if bank.has_undetermined {
                    let is_null =
                        bank.pivots[i].is_undetermined(simd) | bank.pivots[j].is_undetermined(simd);
                    sum = is_null.select(null(simd), sum);
                }
                if j == i && !layout.spreads.is_empty() {
                    self.record[layout.spreads.start + i].set(sum.sqrt());
                }
                if !layout.inverse.is_empty() {
                    self.record[layout.inverse.start + i * terms + j].set(sum);
                    self.record[layout.inverse.start + j * terms + i].set(sum);
                }
            }
        }
    }
}

#[inline(always)]
fn null<S: Simd>(simd: S) -> f64x8<S> {
    f64x8::splat(simd, f64::NAN)
}
