//! Checking and scaling patterns.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::error::Flaw;

/// The sums of squares that keep every later product clear of overflow and underflow.
pub(super) const SQUARES: RangeInclusive<f64> = 1e-60..=1e60;

#[inline]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (whole_a, rest_a) = a.as_chunks::<8>();
    let (whole_b, rest_b) = b.as_chunks::<8>();
    // Separate sums do not wait for each other.
    let mut sums = [0.0; 8];
    for (a, b) in whole_a.iter().zip(whole_b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    let rest: f64 = rest_a.iter().zip(rest_b).map(|(a, b)| a * b).sum();
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + rest
}

#[inline]
pub(super) fn sum_of_squares(values: &[f64]) -> f64 {
    dot(values, values)
}

/// 1 less the plain cosine.
pub(super) fn distance(a: &[f64], b: &[f64]) -> f64 {
    (1.0 - dot(a, b) / (sum_of_squares(a) * sum_of_squares(b)).sqrt()).max(0.0)
}

/// The values, scaled to length 1.
pub(super) fn unit(values: &[f64]) -> impl Iterator<Item = f64> {
    let scale = sum_of_squares(values).sqrt().recip();
    values.iter().map(move |value| value * scale)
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
