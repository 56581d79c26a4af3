//! The record of a fit: the figures that its statistics are worked out from.
//!
//! A record is a list of `f64`. It is the same whichever kernel has learned the rows.

use core::ops::Range;

use crate::{Scalar, Shape};

/// Which figures a record holds. Each is described in [`RecordLayout`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each field is described in the layout")]
pub struct Figures {
    pub sample: bool,
    pub squares: bool,
    pub ridge_fade: bool,
    pub coefficients: bool,
    pub spreads: bool,
    pub magnitudes: bool,
    pub inverse: bool,
    pub held: bool,
    pub recursive_residuals: bool,
}

/// Where each figure lies in a record. The range of a figure that is not held is empty, and a
/// complex number takes two places. A is XᴴWX plus the ridge.
///
/// ```
/// use leastwise_core::{Figures, RecordLayout, Shape};
///
/// let shape = Shape { features: 2, outputs: 1, intercept: true };
/// let figures = Figures { coefficients: true, squares: true, ..Figures::default() };
/// assert_eq!(RecordLayout::new::<f64>(shape, figures).width, 5);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordLayout {
    /// The rows in the fit, the sums of their fades and of their squared fades, and the rank.
    pub sample: Range<usize>,
    /// For each output, the two [`SumsOfSquares`](crate::SumsOfSquares).
    pub squares: Range<usize>,
    /// What is left of the ridge's weight.
    pub ridge_fade: Range<usize>,
    /// For each term, each output's coefficient, or NaN if the term is undetermined.
    pub coefficients: Range<usize>,
    /// For each term, the root of its element on the diagonal of A⁻¹, or NaN.
    pub spreads: Range<usize>,
    /// For each output, Σ|θⱼ|²·Aⱼⱼ: the size of the products that make up the fitted values, which
    /// is what their rounding errors are relative to.
    pub magnitudes: Range<usize>,
    /// A⁻¹ row by row, with NaN in the rows and columns of undetermined terms.
    pub inverse: Range<usize>,
    /// For each term, 1 if the guard is holding it, and otherwise 0.
    pub held: Range<usize>,
    /// For each output, the latest row's error against all the rows before it, scaled to have the
    /// noise's variance. It is NaN if that row was not learned, or determined a new column.
    pub recursive_residuals: Range<usize>,
    /// The length of a record.
    pub width: usize,
}

impl RecordLayout {
    /// The layout of these figures, for a model of this shape and number type.
    pub fn new<T: Scalar>(shape: Shape, figures: Figures) -> Self {
        let parts = 1 + usize::from(T::COMPLEX);
        let mut width = 0;
        let mut place = |is_held: bool, length: usize| {
            let start = width;
            width += usize::from(is_held) * length;
            start..width
        };
        Self {
            sample: place(figures.sample, 4),
            squares: place(figures.squares, 2 * shape.outputs),
            ridge_fade: place(figures.ridge_fade, 1),
            coefficients: place(figures.coefficients, parts * shape.terms() * shape.outputs),
            spreads: place(figures.spreads, shape.terms()),
            magnitudes: place(figures.magnitudes, shape.outputs),
            inverse: place(figures.inverse, parts * shape.terms() * shape.terms()),
            held: place(figures.held, shape.terms()),
            recursive_residuals: place(figures.recursive_residuals, parts * shape.outputs),
            width,
        }
    }

    /// Whether any figure comes from A⁻¹.
    #[inline(always)]
    pub fn needs_inverse(&self) -> bool {
        !(self.spreads.is_empty() && self.inverse.is_empty())
    }
}
