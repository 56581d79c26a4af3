//! The rule for withholding a prediction that is absurd, although the fit that made it is exact.
//!
//! That happens just after start-up or a gap, in a thin window, or when an input wakes that has only
//! jittered. A prediction is withheld if it is all of these:
//!
//! - **Unheard of:** outside the range of all the targets ever learned, widened by a tenth each way.
//!   This spares holidays and other rare events.
//! - **Far:** more than 4 of the target's SDs from its mean, over the rows in the fit.
//! - **Unsure:** its own 95% confidence interval reaches over 3 of those SDs to each side.
//! - **No plain extrapolation,** which is one whose interval excludes the mean and whose leverage is
//!   under 25, such as a short trend or a step test.
//!
//! The first two tests take O(1) time, so only a rare row pays for its leverage.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_traits::Float;

#[cfg(not(one_lane))]
use crate::kernel::COLUMNS_AT_ONCE;
use crate::scalar::widen;
use crate::{Backend, Batch, Matrix, Real, Scalar};

/// The share of the targets' range by which it is widened each way.
const MARGIN: f64 = 0.1;
/// In SDs of the target.
const FAR: f64 = 4.0;
const UNSURE: f64 = 3.0;
const PLAIN_LEVERAGE: f64 = 25.0;
/// Until it has faded to this, a ridge on every feature means that there is always a prediction.
const LAST_OF_THE_RIDGE: f64 = 1e-3;

/// The least and the greatest of an output's targets. A complex target counts as its modulus, with
/// both signs.
///
/// ```
/// use leastwise_core::TargetRange;
///
/// let mut range = TargetRange::default();
/// [10.0, 20.0].into_iter().for_each(|target| range.include(target));
/// assert!(range.lacks(20.5) && !range.widened::<f64>().lacks(20.5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TargetRange {
    /// It is above `high` while there have been no targets.
    pub low: f64,
    /// The greatest target.
    pub high: f64,
}

impl Default for TargetRange {
    fn default() -> Self {
        Self { low: f64::INFINITY, high: f64::NEG_INFINITY }
    }
}

impl TargetRange {
    /// Whether a value is outside the range. One that is missing is not.
    #[inline(always)]
    pub fn lacks<T: Scalar>(&self, value: T) -> bool {
        let place = place(value);
        (place < self.low) | (place > self.high)
    }

    /// Widens the range as far as a target.
    #[inline]
    pub fn include<T: Scalar>(&mut self, target: T) {
        let high = place(target);
        let low = if T::COMPLEX { -high } else { high };
        // A target that is missing fails both tests.
        self.low = if low < self.low { low } else { self.low };
        self.high = if high > self.high { high } else { self.high };
    }

    /// Widens it by an output's targets in some rows, as far as those are learned.
    #[inline]
    pub fn include_rows<T: Scalar>(
        &mut self,
        rows: &Batch<'_, T>,
        among: Range<usize>,
        output: usize,
    ) {
        let targets = rows.y.slice(0..among.end);
        if rows.learns_every_target() {
            let own = targets.slice(among).of_columns(output..output + 1);
            return *self = self.joined(Self::of_column(own));
        }
        let mut next = among.start;
        while let Some(row) = targets.find_in_column(output, next, |target| self.lacks(target)) {
            if rows.is_learned(row) {
                self.include(targets.get(row, output));
            }
            next = row + 1;
        }
    }

    /// The range of a single column. It takes no branch, which a new extreme would mispredict.
    #[inline]
    fn of_column<T: Scalar>(column: Matrix<'_, T>) -> Self {
        const RUN: usize = 8;
        let (mut lows, mut highs) = ([f64::INFINITY; RUN], [f64::NEG_INFINITY; RUN]);
        let mut include = |index: usize, value: T| {
            let mut range = Self { low: lows[index], high: highs[index] };
            range.include(value);
            (lows[index], highs[index]) = (range.low, range.high);
        };
        let runs = column.as_slice().unwrap_or_default().as_chunks::<RUN>().0;
        runs.iter().for_each(|run| (0..RUN).for_each(|index| include(index, run[index])));
        (RUN * runs.len()..column.rows).for_each(|row| include(0, column.get(row, 0)));
        let ranges = lows.into_iter().zip(highs).map(|(low, high)| Self { low, high });
        ranges.fold(Self::default(), Self::joined)
    }

    /// Calls `visit` with each column of `values`, and with the range of its values if one pass finds
    /// that for many columns at once. Otherwise it is quicker to search each column.
    #[cfg(not(one_lane))]
    #[inline]
    pub fn of_columns<T: Scalar>(
        backend: Backend,
        values: &Matrix<'_, T>,
        mut visit: impl FnMut(usize, Option<Self>),
    ) {
        let is_wide = values.column_stride == 1 && values.columns >= COLUMNS_AT_ONCE / 4;
        if const { T::COMPLEX || !cfg!(feature = "std") } || !is_wide {
            return (0..values.columns).for_each(|column| visit(column, None));
        }
        for first in (0..values.columns).step_by(COLUMNS_AT_ONCE) {
            let [lows, highs] = &backend.column_ranges(values, first);
            for (column, (low, high)) in (first..values.columns).zip(lows.iter().zip(highs)) {
                visit(column, Some(Self { low: low.widen(), high: high.widen() }));
            }
        }
    }

    /// Calls `visit` with each column of `values`. A small device searches each by itself.
    #[cfg(one_lane)]
    pub fn of_columns<T: Scalar>(
        _: Backend,
        values: &Matrix<'_, T>,
        mut visit: impl FnMut(usize, Option<Self>),
    ) {
        (0..values.columns).for_each(|column| visit(column, None));
    }

    /// Whether all of another range lies within this one.
    #[inline]
    pub fn contains(&self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The range of the targets of both.
    #[inline]
    #[must_use]
    pub fn joined(self, other: Self) -> Self {
        let low = if other.low < self.low { other.low } else { self.low };
        Self { low, high: if other.high > self.high { other.high } else { self.high } }
    }

    /// The range outside which a prediction of this number type is unheard of.
    #[inline]
    #[must_use]
    pub fn widened<T: Scalar>(self) -> Self {
        if self.low > self.high {
            return self;
        }
        // The predictions of a target that has never moved differ from it by rounding.
        let rounding = 100.0 * T::Real::CANCELLATION * T::Real::EPSILON * self.high.max(-self.low);
        let margin = MARGIN * (self.high - self.low) + rounding;
        Self { low: self.low - margin, high: self.high + margin }
    }
}

#[inline(always)]
fn place<T: Scalar>(value: T) -> f64 {
    if !T::COMPLEX {
        return value.re().widen();
    }
    // Where the square is in range, its root is several times faster than `modulus`.
    let square = widen(value).norm_sqr();
    if square.is_normal() { Float::sqrt(square) } else { value.modulus().widen() }
}

/// What an engine remembers of one output in order to withhold its predictions.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Withholding {
    /// That of all the targets ever learned, those that have left a window included.
    pub range: TargetRange,
    /// How many predictions of rows to be learned its owner has withheld.
    pub count: u64,
}

/// What a fit knows of one output, as far as it takes to judge a prediction. The sums are in the
/// engine's stored scale, so that taking a baseline is only copying.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Baseline {
    pub(crate) range: TargetRange,
    /// The parts of the targets' mean, or 0 without an intercept.
    pub(crate) mean: [f64; 2],
    /// Their sum of squares about that.
    pub(crate) total: f64,
    pub(crate) objective: f64,
    /// The sums of the rows' faded weights, of their fades and of their squared fades.
    pub(crate) weights: f64,
    pub(crate) fades: f64,
    pub(crate) squared_fades: f64,
    /// The ridge's weight, or 0 unless every feature has one.
    pub(crate) ridge: f64,
    /// The stored weight of a row that has not faded.
    pub(crate) unit: f64,
    pub(crate) rank: u32,
    /// 1 if `mean` has been estimated, and otherwise 0.
    pub(crate) means: u32,
}

impl Baseline {
    /// The target's mean, which stands in for a withheld prediction where a number is promised.
    pub fn mean<T: Scalar>(&self) -> T {
        T::from_parts(T::Real::narrow(self.mean[0]), T::Real::narrow(self.mean[1]))
    }

    /// Whether a prediction is absurd. `leverage` gives its row's x·A⁻¹·xᴴ.
    #[inline]
    pub fn is_absurd<T: Scalar>(&self, prediction: T, leverage: impl FnOnce() -> f64) -> bool {
        self.range.widened::<T>().lacks(prediction) && self.is_far_and_unsure(prediction, leverage)
    }

    #[cold]
    fn is_far_and_unsure<T: Scalar>(&self, prediction: T, leverage: impl FnOnce() -> f64) -> bool {
        let effective_rows = self.fades * self.fades / self.squared_fades;
        let correction = 1.0 - f64::from(self.means) / effective_rows;
        let sd = Float::sqrt(self.total.max(0.0) / (self.weights * correction));
        let distance = (prediction - self.mean()).modulus().widen();
        let is_far = correction > 1e-9 && distance > FAR * sd;
        if !is_far || ridge_vouches(self.ridge, self.unit) {
            return false;
        }
        let freedom = effective_rows - f64::from(self.rank);
        if freedom < 0.999 {
            return true;
        }
        let leverage = leverage();
        let variance = self.objective.max(0.0) / self.unit / freedom * leverage;
        let half_width = student_quantile(freedom) * Float::sqrt(variance);
        // The estimate's variance over the noise's, for a row of the usual weight.
        let relative_leverage = leverage * self.weights / self.unit / effective_rows;
        let is_plain = half_width < distance && relative_leverage < PLAIN_LEVERAGE;
        !(half_width <= UNSURE * sd || is_plain)
    }
}

/// Whether enough is left of a ridge, beside a row that has not faded, to vouch for any prediction.
#[inline]
pub(crate) fn ridge_vouches(ridge: f64, unit: f64) -> bool {
    ridge >= LAST_OF_THE_RIDGE * unit
}

/// The 97.5% point of Student's t, to about three digits from one degree of freedom on. The series
/// in 1/ν is Cornish and Fisher's, with a last term that makes it exact at ν = 1.
fn student_quantile(freedom: f64) -> f64 {
    const SERIES: [f64; 7] =
        [1.959_964, 2.372_271, 2.822_499, 2.555_85, 1.589_534, 0.732_898, 0.673_189];
    SERIES.iter().rev().fold(0.0, |sum, term| sum / freedom + term)
}

#[cfg(test)]
mod tests {
    #[test]
    fn quantiles_are_those_of_the_tables() {
        let table = [(1.0, 12.7062), (2.0, 4.3027), (3.0, 3.1824), (10.0, 2.2281), (120.0, 1.9799)];
        for (freedom, quantile) in table {
            assert!((super::student_quantile(freedom) / quantile - 1.0).abs() < 5e-4, "{freedom}");
        }
    }
}
