//! How much each row outweighs the one before it.

use crate::{Backend, Decay};

/// How much to fade the past before each row, as the factor λ^−Δt by which new rows outweigh it.
#[derive(Clone, Copy, Debug)]
pub enum Growth<'a> {
    /// The same before every row. 1 keeps the rows in the current step.
    Steady(f64),
    /// One for each row.
    Each(&'a [f64]),
}

impl Growth<'_> {
    /// The same from a row on.
    #[inline(always)]
    #[must_use]
    pub fn after(self, rows: usize) -> Self {
        match self {
            Self::Steady(_) => self,
            Self::Each(growths) => Self::Each(&growths[rows..]),
        }
    }

    /// The growth before a row.
    #[inline(always)]
    pub fn at(&self, row: usize) -> f64 {
        match self {
            Self::Steady(growth) => *growth,
            Self::Each(growths) => growths[row],
        }
    }
}

impl Decay {
    /// Replaces each elapsed time, which is not negative, by its [`growth`](Decay::growth).
    pub fn growths(&self, backend: Backend, elapsed: &mut [f64]) {
        if self.forgets() {
            backend.growths(self.rate, self.growth(1.0), elapsed)
        } else {
            elapsed.fill(1.0)
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Backend, Decay};

    #[test]
    fn growths_are_those_of_single_rows() {
        let decay = Decay::from_half_life(3.0).unwrap();
        let elapsed: [f64; 3000] = core::array::from_fn(|i| (i * i) as f64 / 4096.0);
        for backend in Backend::available() {
            let mut growths = elapsed;
            decay.growths(backend, &mut growths);
            let close = |(growth, time): (&f64, f64)| {
                (growth / decay.growth(time) - 1.0).abs() <= f64::EPSILON
            };
            assert!(growths[0] == 1.0 && growths.iter().zip(elapsed).all(close));
        }
    }
}
