//! Figures of one fit or of several at once, so that each formula is written once for both.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

/// A figure of [`Figure::FITS`] consecutive fits.
pub(crate) trait Figure:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const FITS: usize;

    fn all(value: f64) -> Self;
    /// The first of the values.
    fn load(values: &[f64]) -> Self;
    fn store(self, values: &mut [f64]);
    fn map(self, function: impl Fn(f64) -> f64) -> Self;
    /// `above` where this is more than `limit`, and `otherwise` where it is not or either is NaN.
    fn if_above(self, limit: Self, above: Self, otherwise: Self) -> Self;

    #[inline(always)]
    fn null() -> Self {
        Self::all(f64::NAN)
    }

    #[inline(always)]
    fn root(self) -> Self {
        self.map(f64::sqrt)
    }
}

impl Figure for f64 {
    const FITS: usize = 1;

    #[inline(always)]
    fn all(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        values[0]
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[0] = self;
    }

    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        function(self)
    }

    #[inline(always)]
    fn if_above(self, limit: Self, above: Self, otherwise: Self) -> Self {
        if self > limit { above } else { otherwise }
    }
}

/// A figure of eight fits. The compiler turns its operations into vector instructions.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct EightFits(pub [f64; 8]);

impl EightFits {
    /// Whether it is 0 in every fit.
    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.0.iter().fold(true, |all, &value| all & (value == 0.0))
    }

    #[inline(always)]
    fn each(value: impl Fn(usize) -> f64) -> Self {
        Self([value(0), value(1), value(2), value(3), value(4), value(5), value(6), value(7)])
    }
}

impl Figure for EightFits {
    const FITS: usize = 8;

    #[inline(always)]
    fn all(value: f64) -> Self {
        Self([value; 8])
    }

    #[inline(always)]
    fn load(values: &[f64]) -> Self {
        let values = &values[..8];
        Self::each(|fit| values[fit])
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        values[..8].copy_from_slice(&self.0);
    }

    #[inline(always)]
    fn map(self, function: impl Fn(f64) -> f64) -> Self {
        Self::each(|fit| function(self.0[fit]))
    }

    #[inline(always)]
    fn if_above(self, limit: Self, above: Self, otherwise: Self) -> Self {
        Self::each(|fit| self.0[fit].if_above(limit.0[fit], above.0[fit], otherwise.0[fit]))
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident),*) => {$(
        impl $trait for EightFits {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::each(|fit| self.0[fit].$method(other.0[fit]))
            }
        }
    )*};
}
operators!(Add::add, Sub::sub, Mul::mul, Div::div);
