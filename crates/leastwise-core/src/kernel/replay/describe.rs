//! The records of a bank's fits.

use fearless_simd::prelude::*;

use super::bank::{Bank, RowEffect};
use super::fits::{LaneFits, take};
use super::lanes::{ANY_SIZE, LaneValues, LaneVector, Mask, for_each_term};
use crate::RecordLayout;

/// How far above the rank rule's level of rounding a window's pivots must start. They may then
/// shrink as far as downdating allows, and still be clear of it.
const RANK_MARGIN: f64 = 64.0;
/// They must also be far above the pivot that an empty fit starts from.
const LARGEST_STARTING_RECIPROCAL: f64 = 1e150;

/// Past this many terms, following R⁻¹ from row to row is faster than inverting R for each.
pub(super) const MOST_TERMS_INVERTED: usize = 12;
/// R is inverted afresh after so many rows, so that rounding errors cannot build up, and after a row
/// whose conversion factor is this far from 1, since following that would cancel digits.
const ROWS_BETWEEN_INVERSIONS: u32 = 256;
const STEEP_CONVERSION: f64 = 16.0;

/// Working memory for describing a bank.
pub(super) struct Describer<'a, C, const N: usize> {
    /// The diagonal of A.
    energies: &'a mut [C],
    /// R⁻¹, as a square of which only the part above the diagonal is used.
    inverse: &'a mut [C],
    /// How many more rows `inverse` may follow. It is out of date while this is 0.
    pub rows_to_follow: u32,
}

impl<'a, C: LaneValues, const N: usize> Describer<'a, C, N> {
    pub const fn size(terms: usize) -> usize {
        terms * (1 + terms)
    }

    #[inline(always)]
    pub fn new(terms: usize, memory: &mut &'a mut [C], rows_to_follow: u32) -> Self {
        Self { energies: take(memory, terms), inverse: take(memory, terms * terms), rows_to_follow }
    }

    /// Fills in the record of each fit. `rounding` is the model's level of rounding.
    #[inline(always)]
    pub fn describe<S: Simd>(
        &mut self,
        simd: S,
        bank: &Bank<'_, C, N>,
        layout: &RecordLayout,
        rounding: f64,
        record: &mut [C],
    ) {
        let fits = &bank.fits;
        if !layout.sample.is_empty() {
            let sample = [*fits.rows, *fits.fades, *fits.squared_fades, *fits.rank];
            record[layout.sample.start..][..4].copy_from_slice(&sample);
        }
        if !layout.squares.is_empty() {
            let zero = C::splat(simd, 0.0);
            for output in 0..fits.outputs() {
                let total = fits.totals[output].get(simd);
                let level = bank.squared_mean(simd, output) * (rounding * rounding);
                let spread =
                    if bank.has_intercept { total * fits.reciprocals[0].get(simd) } else { total };
                let pair = &mut record[layout.squares.start + 2 * output..][..2];
                pair[0].set(fits.objectives[output].get(simd).max(zero));
                pair[1].set(spread.simd_gt(level).select(total, zero));
            }
        }
        if !layout.ridge_fade.is_empty() {
            record[layout.ridge_fade.start] = *fits.ridge_fade;
        }
        if !layout.held.is_empty() {
            record[layout.held.start..][..fits.terms()].copy_from_slice(fits.held);
        }
        if !layout.coefficients.is_empty() {
            self.describe_coefficients(simd, bank, layout, record);
        }
        if layout.needs_inverse() {
            if bank.rotations.is_empty() || self.rows_to_follow == 0 {
                self.invert(simd, fits);
                self.rows_to_follow = ROWS_BETWEEN_INVERSIONS;
            }
            self.describe_inverse(simd, bank, layout, record);
        }
    }

    /// Brings R⁻¹ up to date with the row that has just been learned or taken out, in O(k²).
    ///
    /// The row has multiplied R⁻¹ on the right by the unit upper triangle whose element (l, j) is
    /// −qₗ·(w·p)ⱼ. This is Bierman's update of a covariance in U·D·Uᵀ form.
    #[inline(always)]
    pub fn follow_row<S: Simd>(&mut self, simd: S, bank: &Bank<'_, C, N>, row: &RowEffect<C, S>) {
        if bank.rotations.is_empty() || self.rows_to_follow == 0 {
            return;
        }
        let is_steep =
            row.divisor.simd_gt(STEEP_CONVERSION) | row.divisor.simd_lt(STEEP_CONVERSION.recip());
        self.rows_to_follow = if is_steep.any_true() { 0 } else { self.rows_to_follow - 1 };
        for (i, elements) in self.inverse.chunks_exact_mut(bank.fits.terms()).enumerate() {
            let mut gain = bank.rotations[i][0].get(simd);
            let later = elements[i + 1..].iter_mut().zip(&bank.rotations[i + 1..]);
            for (element, [scaled, weighted]) in later {
                let old = element.get(simd);
                element.set((-gain).mul_add(weighted.get(simd), old));
                gain = old.mul_add(scaled.get(simd), gain);
            }
        }
    }

    /// The lanes in which some pivot is not clear of the level at which the rank rule takes a column
    /// for rounding noise. That level is `rounding` times the terms that cancel in the column.
    #[inline(always)]
    pub fn lack_rank<S: Simd>(
        &mut self,
        simd: S,
        fits: &LaneFits<'_, C>,
        rounding: f64,
    ) -> Mask<C, S> {
        self.find_energies(simd, fits, true);
        self.invert(simd, fits);
        let terms = fits.terms();
        let margin = fits.rows.get(simd).max(1.0).sqrt() * (RANK_MARGIN * rounding);
        let mut lacking = Mask::<C, S>::splat(simd, false);
        for j in 0..terms {
            let norm = self.energies[j].get(simd).sqrt();
            self.energies[j].set(norm);
            let mut cancelled = norm;
            for i in 0..j {
                let multiple = self.inverse[i * terms + j].get(simd).abs();
                cancelled = multiple.mul_add(self.energies[i].get(simd), cancelled);
            }
            let reciprocal = fits.reciprocals[j].get(simd);
            lacking |= !(margin * cancelled * reciprocal.sqrt()).simd_lt(1.0);
            lacking |= reciprocal.simd_gt(LARGEST_STARTING_RECIPROCAL);
        }
        lacking
    }

    /// Finds each output's coefficients by back substitution, and their magnitudes.
    #[inline(always)]
    fn describe_coefficients<S: Simd>(
        &mut self,
        simd: S,
        bank: &Bank<'_, C, N>,
        layout: &RecordLayout,
        record: &mut [C],
    ) {
        let fits = &bank.fits;
        let (terms, outputs) = (fits.terms(), fits.outputs());
        let first = layout.coefficients.start;
        for_each_term!(later in terms, N => {
            let i = terms - 1 - later;
            let (row, targets) = fits.upper_row(i).split_at(later);
            let coefficients = &mut record[first..][..terms * outputs];
            let (own, known) = coefficients[i * outputs..].split_at_mut(outputs);
            for (output, (own, target)) in own.iter_mut().zip(targets).enumerate() {
                let mut value = target.get(simd);
                // The latest solution comes last, so that the other products need not wait for it.
                for (j, r) in row.iter().enumerate().rev() {
                    value = (-r.get(simd)).mul_add(known[j * outputs + output].get(simd), value);
                }
                own.set(value);
            }
        });
        if !layout.magnitudes.is_empty() {
            self.find_energies(simd, fits, bank.has_undetermined);
            for output in 0..outputs {
                let coefficients = &record[first..][..terms * outputs];
                let mut sum = C::splat(simd, 0.0);
                for (i, energy) in self.energies.iter().enumerate() {
                    let value = coefficients[i * outputs + output].get(simd);
                    sum = (value * energy.get(simd)).mul_add(value, sum);
                }
                record[layout.magnitudes.start + output].set(sum);
            }
        }
        if bank.has_undetermined {
            for (i, own) in record[first..].chunks_exact_mut(outputs).take(terms).enumerate() {
                for value in own {
                    value.set(or_null(simd, bank, i, value.get(simd)));
                }
            }
        }
    }

    #[inline(always)]
    fn find_energies<S: Simd>(&mut self, simd: S, fits: &LaneFits<'_, C>, has_undetermined: bool) {
        self.energies.fill(C::zeroed());
        for_each_term!(i in fits.terms(), N => {
            let reciprocal = fits.reciprocals[i].get(simd);
            let mut pivot = reciprocal.recip();
            if has_undetermined {
                pivot = reciprocal.simd_gt(0.0).select(pivot, reciprocal);
            }
            let (own, later) = self.energies[i..].split_at_mut(1);
            own[0].set(own[0].get(simd) + pivot);
            for (energy, r) in later.iter_mut().zip(fits.upper_row(i)) {
                energy.set((pivot * r.get(simd)).mul_add(r.get(simd), energy.get(simd)));
            }
        });
    }

    /// Finds R⁻¹ above its unit diagonal.
    #[inline(always)]
    fn invert<S: Simd>(&mut self, simd: S, fits: &LaneFits<'_, C>) {
        let terms = fits.terms();
        for_each_term!(i in terms, N => {
            invert_row::<C, S, N>(simd, fits, i, &mut self.inverse[i * terms..][..terms]);
        });
    }

    /// Fills in the spreads and the inverse, from A⁻¹ = R⁻¹·D⁻¹·R⁻ᵀ.
    #[inline(always)]
    fn describe_inverse<S: Simd>(
        &self,
        simd: S,
        bank: &Bank<'_, C, N>,
        layout: &RecordLayout,
        record: &mut [C],
    ) {
        let terms = bank.fits.terms();
        if !layout.spreads.is_empty() {
            let spreads = &mut record[layout.spreads.start..][..terms];
            for_each_term!(i in terms, N => {
                spreads[i].set(self.inverse_element(simd, bank, i, i).sqrt());
            });
        }
        if N == ANY_SIZE && !layout.inverse.is_empty() {
            let matrix = &mut record[layout.inverse.clone()];
            for i in 0..terms {
                for j in i..terms {
                    let element = or_null(simd, bank, i, self.inverse_element(simd, bank, i, j));
                    matrix[i * terms + j].set(element);
                    matrix[j * terms + i].set(element);
                }
            }
        }
    }

    /// Element (i, j) of A⁻¹, for j ≥ i. It is null if term j is undetermined.
    #[inline(always)]
    fn inverse_element<S: Simd>(
        &self,
        simd: S,
        bank: &Bank<'_, C, N>,
        i: usize,
        j: usize,
    ) -> LaneVector<C, S> {
        let terms = bank.fits.terms();
        let reciprocals = &*bank.fits.reciprocals;
        let ours = &self.inverse[i * terms..][..terms];
        let theirs = &self.inverse[j * terms..][..terms];
        let mut sum = reciprocals[j].get(simd);
        if j > i {
            sum *= ours[j].get(simd);
        }
        let later = ours[j + 1..].iter().zip(&theirs[j + 1..]).zip(&reciprocals[j + 1..]);
        for ((ours, theirs), reciprocal) in later {
            sum = (ours.get(simd) * reciprocal.get(simd)).mul_add(theirs.get(simd), sum);
        }
        or_null(simd, bank, j, sum)
    }
}

/// Sets `row`, right of the diagonal, to row `i` of R⁻¹.
#[inline(always)]
fn invert_row<C: LaneValues, S: Simd, const N: usize>(
    simd: S,
    fits: &LaneFits<'_, C>,
    i: usize,
    row: &mut [C],
) {
    for (element, r) in row[i + 1..].iter_mut().zip(fits.upper_row(i)) {
        element.set(-r.get(simd));
    }
    for_each_term!(j in fits.terms(), N => if j > i {
        let (known, later) = row[j..].split_at_mut(1);
        let known = known[0].get(simd);
        for (element, r) in later.iter_mut().zip(fits.upper_row(j)) {
            element.set((-known).mul_add(r.get(simd), element.get(simd)));
        }
    });
}

/// A figure of term `i`, or NaN in the lanes where that is undetermined.
#[inline(always)]
fn or_null<C: LaneValues, S: Simd, const N: usize>(
    simd: S,
    bank: &Bank<'_, C, N>,
    i: usize,
    figure: LaneVector<C, S>,
) -> LaneVector<C, S> {
    if !bank.has_undetermined {
        return figure;
    }
    bank.fits.noises[i].get(simd).simd_lt(f64::INFINITY).select(C::splat(simd, f64::NAN), figure)
}
