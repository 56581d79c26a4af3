//! Reshaping what a model has learned: removing rows, merging two models, choosing outputs.

use leastwise_core::{Batch, Error, Scalar};

use super::Rls;
use crate::{Names, Rows};

impl<T: Scalar> Rls<T> {
    /// The model that would have been learned from the outputs in `picks` alone, which may repeat.
    ///
    /// # Errors
    /// If a pick is not an output, or there are none or too many.
    pub fn select_outputs(&self, picks: &[usize]) -> Result<Self, Error> {
        let model = self.model.select_outputs(picks)?;
        let targets =
            picks.iter().filter_map(|&pick| self.names.targets.get(pick).cloned()).collect();
        Ok(Self {
            threads: self.threads,
            ..Self::around(model, Names { targets, ..self.names.clone() })
        })
    }

    /// Takes rows that were learned out of the fit. Give them the weights that they had.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut model = Rls::<f64>::new(&Settings::new(1).intercept(false))?;
    /// model.fit(Rows::new(&[1.0, 2.0, 3.0], &[3.0, 5.0, 4.0]))?;
    /// model.remove(Rows::new(&[3.0], &[4.0]))?;
    /// assert!((model.coef()[0] - 2.6).abs() < 1e-12);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model forgets or has a window, on bad values, or if the result would not be accurate.
    /// Rows that were never learned are caught only where they make the fit impossible.
    pub fn remove(&mut self, rows: Rows<'_, T>) -> Result<(), Error> {
        let (x, y) = rows.matrices(self.shape())?;
        self.model.remove(&Batch::new(self.config(), x, y, rows.weights)?, &mut self.space.scratch)
    }

    /// Adds the rows of `later`, as if this model had gone on to learn them. The ridge counts once.
    ///
    /// Without times, `later`'s steps follow this model's. The result equals one pass over both
    /// parts wherever the guard has not acted.
    ///
    /// ```
    /// use leastwise::{Rls, Rows, Settings};
    ///
    /// let mut first = Rls::<f64>::new(&Settings::new(1))?;
    /// let mut second = first.clone();
    /// first.fit(Rows::new(&[0.0, 1.0], &[0.0, 1.0]))?;
    /// first.merge(second.fit(Rows::new(&[2.0, 3.0], &[4.0, 9.0]))?)?;
    /// assert!((first.coef()[0] - 3.0).abs() < 1e-12);
    /// # Ok::<(), leastwise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the settings or names differ, there is a window, `later` begins before this model ends
    /// under forgetting, or the result would not be accurate.
    pub fn merge(&mut self, later: &Self) -> Result<(), Error> {
        if !self.names.agree(&later.names) {
            return Err(Error::Incompatible(
                "only models with the same columns, in the same order, can be merged",
            ));
        }
        self.model.merge(&later.model, &mut self.space.scratch)
    }
}
