//! Following the noise of a fit with no ridge through a block, without its factor.
//!
//! A row of weight w and error e adds s·w·|e|² to the residual squares. Its share s is 1/(1 + w·h)
//! for the leverage h, and the block kernel works that out anyway.

use leastwise_core::{Batch, Real, Scalar};

use super::{HeapEngine, Sample};

/// The fit as it stands between two rows of a block.
#[derive(Default)]
pub(super) struct Noise {
    pub sample: Sample,
    /// For each output.
    squares: Vec<f64>,
}

/// A row of a block, as the kernel has left it.
pub(super) struct Seen<'a, T> {
    pub weight: f64,
    pub share: f64,
    /// What the rows before it faded to when it came.
    pub fade: f64,
    pub predictions: &'a [T],
}

impl Noise {
    /// How many of the rows, from the first on, have a share that says enough. Only a row with some
    /// weight has one, which a row to be predicted needs for its `leverages`.
    pub fn reach<T: Scalar>(rows: &Batch<'_, T>, leverages: bool) -> usize {
        let least = T::Real::FLOOR.sqrt();
        let tells = |&row: &usize| match rows.weight(row).widen() {
            0.0 => !leverages || rows.x().row(row).any(T::is_missing),
            weight => weight > least,
        };
        (0..rows.len()).take_while(tells).count()
    }

    pub fn start<T: Scalar>(&mut self, engine: &HeapEngine<T>) {
        let outputs = 0..engine.config().shape.outputs;
        self.sample = Sample::of(engine);
        self.squares.clear();
        self.squares.extend(outputs.map(|output| engine.sums_of_squares(output).objective));
    }

    #[inline]
    pub fn sigmas(&self) -> impl Iterator<Item = f64> {
        self.squares.iter().map(|&squares| self.sample.sigma(squares))
    }

    /// For each output, the SD of the next row's error.
    #[inline]
    pub fn prediction_stds<T>(&self, row: &Seen<'_, T>) -> impl Iterator<Item = f64> {
        let leverage = (row.share.recip() - 1.0) * row.fade / row.weight;
        let widening = self.sample.widening(row.weight, leverage);
        self.sigmas().map(move |sigma| sigma * widening)
    }

    /// Moves on past a row with these targets, and sets its recursive residuals. Returns whether it
    /// has any.
    #[inline]
    pub fn pass<T: Scalar>(
        &mut self,
        row: &Seen<'_, T>,
        targets: impl Iterator<Item = T>,
        residuals: &mut [T],
    ) -> bool {
        let (is_learned, kept) = (row.weight > 0.0, row.weight * row.share);
        self.sample = self.sample.next(row.fade, is_learned);
        let scale = T::Real::narrow(kept.sqrt());
        let errors = targets.zip(row.predictions).map(|(target, &predicted)| target - predicted);
        for ((squares, residual), error) in self.squares.iter_mut().zip(residuals).zip(errors) {
            *residual = error.times(scale);
            let added = residual.re().widen().powi(2) + residual.im().widen().powi(2);
            *squares = *squares * row.fade + if is_learned { added } else { 0.0 };
        }
        kept > 0.0
    }
}
