//! The outputs' sums of squares. Each kind is a list of its own, so that loops over many outputs use vectors.

use bytemuck::TransparentWrapper;

/// One output's sums, or a list of each with a value for every output.
#[derive(Clone, Copy, Debug)]
pub struct Squares<V> {
    /// The least value of the objective, ridge term included.
    pub residual: V,
    /// The targets' sum of squares, about their mean if there is an intercept.
    pub total: V,
    /// The largest `residual` from which a row has been removed.
    pub high_residual: V,
    /// The largest `total` from which a row has been removed.
    pub high_total: V,
}

impl<V> Squares<V> {
    /// The fields, in their order.
    #[inline(always)]
    pub fn each(self) -> [V; SquareLists::KINDS] {
        [self.residual, self.total, self.high_residual, self.high_total]
    }
}

/// The memory of all the lists, one after another.
#[derive(TransparentWrapper)]
#[repr(transparent)]
pub struct SquareLists(pub [f64]);

impl SquareLists {
    pub const KINDS: usize = 4;

    #[inline(always)]
    pub fn lists(&self) -> Squares<&[f64]> {
        let outputs = self.0.len() / Self::KINDS;
        let (sums, highs) = self.0.split_at(2 * outputs);
        let ((residual, total), (high_residual, high_total)) =
            (sums.split_at(outputs), highs.split_at(outputs));
        Squares { residual, total, high_residual, high_total }
    }

    #[inline(always)]
    pub fn lists_mut(&mut self) -> Squares<&mut [f64]> {
        let outputs = self.0.len() / Self::KINDS;
        let (sums, highs) = self.0.split_at_mut(2 * outputs);
        let ((residual, total), (high_residual, high_total)) =
            (sums.split_at_mut(outputs), highs.split_at_mut(outputs));
        Squares { residual, total, high_residual, high_total }
    }

    #[inline(always)]
    pub fn of(&self, output: usize) -> Squares<f64> {
        let [residual, total, high_residual, high_total] =
            self.lists().each().map(|list| list[output]);
        Squares { residual, total, high_residual, high_total }
    }

    #[inline(always)]
    pub fn of_mut(&mut self, output: usize) -> Squares<&mut f64> {
        let [residual, total, high_residual, high_total] =
            self.lists_mut().each().map(|list| &mut list[output]);
        Squares { residual, total, high_residual, high_total }
    }
}
