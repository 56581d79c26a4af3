//! The innermost loop, which takes a bank through a few steps. It reads tapes and writes tapes, so
//! it knows nothing of where each lane's rows are.

use fearless_simd::prelude::*;

use super::bank::Bank;
use super::describe::{Describer, MOST_TERMS_INVERTED};
use super::fits::{LaneFits, take};
use super::lanes::{ANY_SIZE, LaneValues, LaneVector, Mask, narrow_lanes};
use crate::kernel::backend::outlined;
use crate::kernel::pack::is_portable;
use crate::{RecordLayout, Shape};

/// The working memory of a model with one output, and so many terms.
const fn spare_for(terms: usize) -> usize {
    (terms + 1) * terms + terms + 2
}

/// What stays the same throughout a replay.
pub(super) struct Setup<'a> {
    pub shape: Shape,
    pub layout: &'a RecordLayout,
    /// The model's [`Real::ROUNDING`](crate::Real::ROUNDING).
    pub rounding: f64,
    pub forgets: bool,
    pub has_window: bool,
    pub has_undetermined: bool,
}

impl Setup<'_> {
    /// The length of a row on a tape: its terms, its targets, its weight and its growth.
    pub fn row_width(&self) -> usize {
        self.shape.terms() + self.shape.outputs + 2
    }

    /// The length of what is said of a row that is predicted: its predictions and its leverage.
    pub fn prediction_width(&self) -> usize {
        self.shape.outputs + 1
    }

    /// The length of the working memory.
    pub fn spare_size<C: LaneValues>(&self) -> usize {
        let terms = self.shape.terms();
        Describer::<C, ANY_SIZE>::size(terms) + 3 * terms + 2 * self.shape.outputs
    }
}

/// Rows that fall due at each step, of which there may be any number.
#[derive(Clone, Copy)]
pub(super) struct DueRows<'a, C> {
    /// How many at each step. It is empty if there are never any.
    pub counts: &'a [u32],
    pub rows: &'a [C],
}

/// A few steps. In each, a lane predicts some other rows, learns one, and takes some out.
pub(super) struct LaneSteps<'a, C> {
    pub setup: &'a Setup<'a>,
    pub fits: &'a mut [C],
    pub spare: &'a mut [C],
    /// See [`Describer::rows_to_follow`].
    pub rows_to_follow: &'a mut u32,
    /// Whether the rows are only being put in a window, so that nothing is wanted of them.
    pub is_filling: bool,
    pub learned: &'a [C],
    pub leaving: DueRows<'a, C>,
    /// These have terms alone.
    pub others: DueRows<'a, C>,
    /// For each step, what is said of the row learned, and then the record of the fit.
    pub results: &'a mut [C],
    /// What is said of each of the other rows.
    pub predictions: &'a mut [C],
    /// For each step, a bit for each lane that is not to be trusted.
    pub doubts: &'a mut [u8],
}

impl<C: LaneValues> LaneSteps<'_, C> {
    /// A narrow model spends most of its time on loop counters unless its size is a constant.
    #[inline(always)]
    pub fn run<S: Simd>(self, simd: S) {
        let Setup { shape, layout, has_undetermined, .. } = *self.setup;
        let is_plain = shape.outputs == 1 && layout.inverse.is_empty() && !has_undetermined;
        macro_rules! sizes {
            ($($size:literal)*) => {
                if const { narrow_lanes::<S>() == C::COUNT && !is_portable::<S>() } {
                    $(if is_plain && shape.terms() == $size {
                        return outlined!(simd, self.run_sized::<S, $size, { spare_for($size) }>(simd));
                    })*
                }
            };
        }
        sizes!(2 3 4 5 6 7 8 9);
        outlined!(simd, self.run_sized::<S, ANY_SIZE, 0>(simd))
    }

    #[inline(always)]
    fn run_sized<S: Simd, const N: usize, const SPARE: usize>(self, simd: S) {
        let Self { setup, learned, leaving, others, is_filling, .. } = self;
        let layout = setup.layout;
        let terms = if N == ANY_SIZE { setup.shape.terms() } else { N };
        let outputs = if N == ANY_SIZE { setup.shape.outputs } else { 1 };
        // The compiler keeps a local array in registers as far as it can.
        let mut local = [C::zeroed(); SPARE];
        let spare = &mut if N == ANY_SIZE { self.spare } else { &mut local[..] };
        let follows_rows = terms > MOST_TERMS_INVERTED && layout.needs_inverse() && !is_filling;
        let mut describer = Describer::<C, N>::new(terms, spare, *self.rows_to_follow);
        let mut bank = Bank::<C, N> {
            fits: LaneFits::new(terms, outputs, self.fits),
            row: take(spare, terms + outputs),
            predictions: take(spare, outputs),
            rotations: take(spare, if follows_rows { 2 * terms } else { 0 }).as_chunks_mut().0,
            has_intercept: setup.shape.intercept,
            forgets: setup.forgets,
            has_undetermined: N == ANY_SIZE && setup.has_undetermined,
        };

        let width = terms + outputs + 2;
        let mut leavers = leaving.rows.chunks_exact(width);
        let mut queries =
            others.rows.chunks_exact(terms).zip(self.predictions.chunks_exact_mut(outputs + 1));
        let results = self.results.chunks_exact_mut(outputs + 1 + layout.width);
        let steps = learned.chunks_exact(width).zip(results).zip(self.doubts);
        for (step, ((row, results), doubts)) in steps.enumerate() {
            let mut doubtful = Mask::<C, S>::splat(simd, false);
            for _ in 0..others.counts.get(step).copied().unwrap_or(0) {
                let Some((row, said)) = queries.next() else { break };
                bank.row[..terms].copy_from_slice(row);
                let outcome = bank.predict(simd);
                doubtful |= outcome.doubtful;
                said[..outputs].copy_from_slice(bank.predictions);
                said[outputs].set(outcome.leverage);
            }

            let (said, record) = results.split_at_mut(outputs + 1);
            let growth = row[width - 1].get(simd);
            if setup.forgets {
                doubtful |= bank.fade(simd, growth, setup.has_window);
            }
            let Loaded { weight, blanks } = load(simd, &mut bank, row);
            let outcome = bank.learn(simd, weight);
            doubtful |= outcome.doubtful;
            if is_filling {
                *doubts = (doubtful & weight.simd_gt(0.0)).to_bitmask() as u8;
                continue;
            }
            describer.follow_row(simd, &bank, &outcome);
            for (said, prediction) in said.iter_mut().zip(&*bank.predictions) {
                said.set(prediction.get(simd) + blanks);
            }
            // A row is predicted before the step that it opens has faded the fit.
            said[outputs].set(if setup.forgets {
                outcome.leverage / growth
            } else {
                outcome.leverage
            });
            if !layout.recursive_residuals.is_empty() {
                let root =
                    weight.simd_gt(0.0).select(outcome.weight_left.sqrt(), null::<C, S>(simd));
                let residuals = &mut record[layout.recursive_residuals.start..][..outputs];
                for (residual, error) in residuals.iter_mut().zip(&bank.row[terms..]) {
                    residual.set(error.get(simd) * root);
                }
            }

            for _ in 0..leaving.counts.get(step).copied().unwrap_or(0) {
                let Some(row) = leavers.next() else { break };
                let weight = load(simd, &mut bank, row).weight;
                let outcome = bank.downdate(simd, weight, row[width - 1].get(simd));
                doubtful |= outcome.doubtful;
                describer.follow_row(simd, &bank, &outcome);
            }
            describer.describe(simd, &bank, layout, setup.rounding, record);
            *doubts = doubtful.to_bitmask() as u8;
        }
        *self.rows_to_follow = describer.rows_to_follow;
    }
}

/// A bit for each lane whose window, which has just been filled, may not determine all its terms.
#[inline(always)]
pub(super) fn lack_rank<C: LaneValues, S: Simd>(
    simd: S,
    setup: &Setup<'_>,
    fits: &mut [C],
    mut spare: &mut [C],
) -> u8 {
    let terms = setup.shape.terms();
    let fits = &LaneFits::new(terms, setup.shape.outputs, fits);
    let mut describer = Describer::<C, ANY_SIZE>::new(terms, &mut spare, 0);
    describer.lack_rank(simd, fits, setup.rounding).to_bitmask() as u8
}

struct Loaded<C: LaneValues, S: Simd> {
    /// It is 0 where anything is missing.
    weight: LaneVector<C, S>,
    /// NaN where a feature is missing, and otherwise 0.
    blanks: LaneVector<C, S>,
}

/// Gives the bank a row from a tape, with 0 for what is missing.
#[inline(always)]
fn load<C: LaneValues, S: Simd, const N: usize>(
    simd: S,
    bank: &mut Bank<'_, C, N>,
    row: &[C],
) -> Loaded<C, S> {
    let zero = C::splat(simd, 0.0);
    let terms = bank.fits.terms();
    let width = bank.row.len();
    bank.row.copy_from_slice(&row[..width]);
    let weight = row[width].get(simd);
    // Values have been checked, so a sum of them is NaN only if one is missing.
    let mut features = row[0].get(simd);
    for feature in &row[1..terms] {
        features += feature.get(simd);
    }
    let mut all = features + weight;
    for target in &row[terms..width] {
        all += target.get(simd);
    }
    let is_incomplete = all.is_nan();
    if !is_incomplete.any_true() {
        return Loaded { weight, blanks: zero };
    }
    let lacks_feature = features.is_nan();
    let (features, targets) = bank.row.split_at_mut(terms);
    for (feature, given) in features.iter_mut().zip(row) {
        feature.set(lacks_feature.select(zero, given.get(simd)));
    }
    for (target, given) in targets.iter_mut().zip(&row[terms..]) {
        target.set(is_incomplete.select(zero, given.get(simd)));
    }
    Loaded {
        weight: is_incomplete.select(zero, weight),
        blanks: lacks_feature.select(null::<C, S>(simd), zero),
    }
}

#[inline(always)]
fn null<C: LaneValues, S: Simd>(simd: S) -> LaneVector<C, S> {
    C::splat(simd, f64::NAN)
}
