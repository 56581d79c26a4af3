//! Checking and scaling patterns.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::Flaw;

/// The sums of squares that keep every later product clear of overflow and underflow.
pub(super) const SQUARES: RangeInclusive<f64> = 1e-60..=1e60;

#[inline]
pub(super) fn sum_of_squares(values: &[f64]) -> f64 {
    // Separate sums do not wait for each other.
    let ((whole, rest), mut sums) = (values.as_chunks::<8>(), [0.0; 8]);
    for values in whole {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * value);
    }
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest.iter().map(|value| value * value).sum::<f64>()
}

/// A pattern that has passed the checks, brought to a safe length if it was not of one.
pub(super) struct Pattern<'a> {
    pub values: Cow<'a, [f64]>,
    squares: f64,
}

impl<'a> Pattern<'a> {
    #[inline(always)]
    pub fn new(values: &'a [f64], dimension: Option<usize>) -> Result<Self, Flaw> {
        Flaw::check_length(values, dimension)?;
        let squares = sum_of_squares(values);
        if SQUARES.contains(&squares) {
            return Ok(Self { values: values.into(), squares });
        }
        Self::rescaled(values)
    }

    #[cold]
    fn rescaled(values: &[f64]) -> Result<Self, Flaw> {
        Flaw::check_values(values, f64::MAX)?;
        let largest = values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        if largest == 0.0 {
            return Err(Flaw::Zero);
        }
        let values: Vec<f64> = values.iter().map(|value| value / largest).collect();
        Ok(Self { squares: sum_of_squares(&values), values: values.into() })
    }

    /// The values as a memory stores them.
    #[inline]
    pub fn stored(&self, normalize: bool) -> Result<impl ExactSizeIterator<Item = f64>, Flaw> {
        let multiple = match self.values {
            _ if normalize => self.squares.sqrt().recip(),
            Cow::Borrowed(_) => 1.0,
            Cow::Owned(_) => return Err(Flaw::Extreme),
        };
        Ok(self.values.iter().map(move |value| value * multiple))
    }
}
