//! What the [guard](super::guard) remembers of one term, and what it concludes from that.
//!
//! Time is cut into *periods* by the guard's checks. A term's *peak* is the largest pivot that the
//! data have sustained. Its *movement* in a period is Σw·|p|², over its innovations p.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use num_complex::Complex;
use num_traits::Float;

use crate::Scalar;

/// The part of its peak that an idle pivot keeps.
pub(super) const KEEP: f64 = 1e-2;
/// An input is idle while a period brings less than this part of its peak.
pub(super) const IDLE: f64 = KEEP * KEEP;
/// Pivots within this factor of each other are of one scale.
const ALIKE: f64 = 4.0;
/// Successive periods that agree this closely, all told, overrule a held coefficient.
const CONVINCED: f64 = 1e-15;
/// So does a lasting pull whose log-likelihood ratio exceeds this plus the log of the number of
/// periods, in each of which noise had its chance.
const SIGNIFICANT: f64 = 8.0;
/// The periods that the pull is averaged over. One too weak to show in so many is smaller than the
/// error that an unguarded coefficient would have.
const REMEMBERED: f64 = 128.0;
/// Fewer periods than this say too little of their own scatter.
const FEWEST_PERIODS: f64 = 8.0;

/// The record of one term. Its figures are in units of a current row's weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Watch {
    pub peak: f64,
    /// What was left of the ridge's weight when last near the peak, until the peak is known not to
    /// be its doing.
    pub ridge_at_peak: f64,
    /// The pivot at the last check, and what a burst has added since.
    pub last: f64,
    /// The largest pivot since its fall last prompted a rank check.
    pub rank_checked: f64,
    /// The movement in this period.
    pub moved: f64,
    /// The same in the last period.
    pub moved_before: f64,
    /// 1 while the guard is holding the term, else 0.
    pub held: f64,
    /// How many more rows belong to a burst, and so count for nothing towards the peak.
    pub burst_rows: f64,
    /// About what the pivot would be had the guard never raised it.
    pub unguarded: f64,
}

/// What the data say against one held coefficient.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Objection {
    /// Σw·p̄·e in this period, over the errors e.
    pub gradient: Complex<f64>,
    /// The change that the last period asked for.
    shift: Complex<f64>,
    /// Roughly the chance that noise would have agreed with itself so closely.
    doubt: f64,
    /// The mean over recent periods of the *pull*: about the correlation between p and e.
    pull: Complex<f64>,
    /// The mean of its square.
    squared_pull: f64,
    /// The periods that have been weighed.
    periods: f64,
}

impl Objection {
    const ZERO: Complex<f64> = Complex::new(0.0, 0.0);
    const NONE: Self = Self {
        gradient: Self::ZERO,
        shift: Self::ZERO,
        doubt: 1.0,
        pull: Self::ZERO,
        squared_pull: 0.0,
        periods: 0.0,
    };

    /// Drops the evidence so far.
    fn withdraw(&mut self) {
        *self = Self { shift: self.shift, ..Self::NONE };
    }

    /// Adds the evidence of a period, at whose end the output has these `residual` squares.
    fn weigh(&mut self, moved: f64, residual: f64) {
        let (old, new) = (self.shift, self.gradient / moved);
        let disagreement = (new - old).modulus() / (new + old).modulus();
        self.doubt = if disagreement < 1.0 { self.doubt * disagreement } else { 1.0 };
        self.shift = new;

        let pull = self.gradient / Float::sqrt(moved) / Float::sqrt(residual);
        if pull.norm_sqr().is_finite() {
            self.periods += 1.0;
            let step = self.periods.min(REMEMBERED).recip();
            self.pull += (pull - self.pull) * step;
            self.squared_pull += (pull.norm_sqr() - self.squared_pull) * step;
        }
    }

    /// Whether the held value is refuted: quickly by strong evidence, or in time by weak.
    ///
    /// Both tests judge periods by their own scatter and not by the rows' noise, since noise that
    /// is correlated from row to row makes any one period look significant.
    fn is_upheld(&self) -> bool {
        // Student's test of the mean pull. A fading mean is as steady as one of twice its memory.
        let freedom = self.periods.min(2.0 * REMEMBERED) - 1.0;
        let scatter = 1.0 - self.pull.norm_sqr() / self.squared_pull;
        let is_significant =
            || -freedom / 2.0 * Float::ln(scatter) > SIGNIFICANT + Float::ln(self.periods);
        self.doubt < CONVINCED || (self.periods >= FEWEST_PERIODS && is_significant())
    }
}

/// For each term, an objection for each output. With many outputs they take eight times the factor's memory, and
/// most fits never need them. So that memory is neither written nor copied until they are in use.
pub(crate) struct Objections<'a> {
    pub are_in_use: &'a mut bool,
    pub memory: &'a mut [Objection],
}

impl Objections<'_> {
    /// All of them, which are in use from now on.
    pub fn all(&mut self) -> &mut [Objection] {
        if !core::mem::replace(self.are_in_use, true) {
            self.memory.fill(Objection::NONE);
        }
        self.memory
    }

    /// Has `visit` take each in turn. They come into use only if it changes one.
    #[inline]
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Objection)) {
        for index in 0..self.memory.len() {
            let mut objection = if *self.are_in_use { self.memory[index] } else { Objection::NONE };
            visit(&mut objection);
            if *self.are_in_use || objection != Objection::NONE {
                self.all()[index] = objection;
            }
        }
    }

    /// Those of some terms, of which there are `terms` in all. There are none unless they are in use.
    pub fn so_far(&mut self, own: Range<usize>, terms: usize) -> &mut [Objection] {
        let outputs = if *self.are_in_use { self.memory.len() / terms } else { 0 };
        &mut self.memory[own.start * outputs..own.end * outputs]
    }
}

impl Watch {
    pub fn is_calm(&self, pivot: f64) -> bool {
        self.held == 0.0 && ALIKE * pivot >= self.peak && !self.is_exceeded(pivot)
    }

    /// Whether the pivot is of a larger scale than the data have ever sustained.
    pub fn is_exceeded(&self, pivot: f64) -> bool {
        pivot > ALIKE * self.peak
    }

    /// Raises the peak, after a period over which weights faded to `fade`. `ridge` is the term's
    /// own ridge, which has faded to `ridge_fade`.
    pub fn note_peak(&mut self, pivot: f64, fade: f64, epsilon: f64, ridge: f64, ridge_fade: f64) {
        // What the pivot would settle at if every period were like this one.
        let sustained =
            pivot.min((pivot * (1.0 - 1e3 * epsilon) - fade * self.last) / (1.0 - fade));
        if pivot == 0.0 {
            self.peak = 0.0;
        } else if ALIKE * sustained >= pivot - ridge * ridge_fade {
            // Any less is the echo of an outlier, which shifts the mean that later rows differ
            // from. An outlier too small to start a burst is kept out by the pivot before it.
            self.peak = self.peak.max(sustained.min(2.0 * self.last));
        }
        if ALIKE * sustained >= self.peak {
            self.ridge_at_peak = ridge_fade;
        }
        self.held = 0.0;
    }

    /// Follows the exact fit's pivot over a period, whose movement may have been measured.
    pub fn note_unguarded(&mut self, pivot: f64, fade: f64, is_measured: bool) {
        self.unguarded =
            if is_measured { pivot.min(fade * self.unguarded + self.moved) } else { pivot };
    }

    /// Weighs a measured period, in which movement up to `rounding` means nothing. Returns the
    /// pivot that the term should have, if not `pivot`.
    pub fn judge(
        &mut self,
        pivot: f64,
        rounding: f64,
        objections: &mut [Objection],
        residuals: impl Iterator<Item = f64>,
    ) -> Option<f64> {
        if self.moved >= KEEP * self.peak {
            objections.iter_mut().for_each(Objection::withdraw);
        } else if self.moved > (self.moved_before / 2.0).max(rounding) {
            // A dying transient is left out, since it too agrees with itself.
            for (objection, residual) in objections.iter_mut().zip(residuals) {
                objection.weigh(self.moved, residual);
            }
        }
        let is_idle = self.moved < IDLE * self.peak;
        // The echo of earlier rows dies twice as fast as they fade, and on a target without noise it
        // always agrees with itself. It must not take a pivot far below the exact fit's.
        let is_news = self.moved > KEEP * self.unguarded;
        if is_idle && is_news && objections.iter().any(Objection::is_upheld) {
            objections.iter_mut().for_each(Objection::withdraw);
            // The old value has been refuted, so it keeps less weight than the period that did it.
            self.peak = pivot.min(2.0 * self.moved);
            Some(self.peak / 4.0)
        } else if is_idle && self.moved_before < IDLE * self.peak && pivot < KEEP * self.peak {
            // It takes two idle periods, since heavy tails often give one.
            self.held = 1.0;
            Some(KEEP * self.peak)
        } else {
            None
        }
    }
}
