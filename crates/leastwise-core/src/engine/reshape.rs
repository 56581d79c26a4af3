//! Giving a fit other columns: some of its outputs, or further features that have always been 0.
//!
//! Outputs share everything but their own columns. A column of zeros has nothing in common with the
//! others, so its row and column of R are those of the identity.

use super::{Counters, Engine, PartsMut};
use crate::factor::vector_start;
use crate::storage::{Chunk, Vectors};
use crate::{Config, Error, Scalar, Shape};

/// Where the columns of a reshaped fit come from.
#[derive(Clone, Copy, Debug)]
pub struct Reshape<'a> {
    /// For each feature, the one that it was. All of those stay, in their order. A new one has no ridge.
    pub features: &'a [Option<usize>],
    /// For each output, the one that it was. They may repeat.
    pub outputs: &'a [usize],
}

impl Reshape<'_> {
    /// For each term and then each output, the column that it was in a fit of the `old` shape.
    pub fn columns(&self, old: Shape) -> impl Iterator<Item = Option<usize>> + Clone {
        let count = usize::from(old.intercept) + self.features.len() + self.outputs.len();
        (0..count).map(move |column| self.column(old, column))
    }

    fn column(&self, old: Shape, column: usize) -> Option<usize> {
        let first = usize::from(old.intercept);
        let Some(feature) = column.checked_sub(first) else { return Some(column) };
        match self.features.get(feature) {
            Some(was) => was.map(|was| first + was),
            None => Some(old.terms() + self.outputs[feature - self.features.len()]),
        }
    }

    /// What is kept of a list that has an item for each output.
    pub fn of_outputs<'a, V>(&'a self, list: &'a [V]) -> impl Iterator<Item = &'a V> {
        self.outputs.iter().map(|&output| &list[output])
    }

    fn copy_outputs<V: Copy>(&self, from: &[V], to: &mut [V]) {
        to.iter_mut().zip(self.of_outputs(from)).for_each(|(to, from)| *to = *from);
    }
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]> + Clone> Engine<T, B> {
    /// Starts again from all that another fit has learned, and goes on with its own half-lives. If
    /// its intercept drifts, each output's is moved by its `offset`, and the pivots are made small
    /// enough for such a fit.
    ///
    /// # Errors
    /// Unless the two have the same shape, and the same order of terms.
    pub fn start_from(&mut self, other: &Self, offset: impl Fn(usize) -> f64) -> Result<(), Error> {
        if self.config.shape != other.config.shape || self.order() != other.order() {
            return Err(Error::Incompatible("a fit can start only from one with the same terms"));
        }
        self.reset();
        let chunks = self.config.shape.chunks::<T>();
        self.memory.as_mut()[..chunks].copy_from_slice(&other.memory.as_ref()[..chunks]);
        (self.progress, self.always_predicts) = (other.progress, other.always_predicts);
        let PartsMut { mut factor, paces, sums, .. } = self.parts_mut();
        if paces.has_level && !factor.view().is_undetermined(0) {
            let (terms, fade) = (factor.shape.terms(), paces.list[0].extra_growth(1.0).recip());
            for output in 0..factor.shape.outputs {
                let moved = factor.view().get(0, terms + output) + T::from_f64(offset(output));
                factor.set(0, terms + output, moved);
            }
            // The level remembers 1/(1 − fade) rows, and passes each on with `fade` of its weight.
            // Slopes that were fitted without a level are trusted that much less again.
            factor.scale_pivots(0..1, (sums.unit / (1.0 - fade) / sums.fades).min(1.0));
            factor.scale_pivots(1..terms, fade * fade);
        }
        Ok(())
    }

    /// The same fit with other columns. `allocate` is as in [`Engine::new`].
    ///
    /// # Errors
    /// If the fit lacks one of the columns, or there would be none or too many.
    pub fn reshaped(
        &self,
        reshape: &Reshape<'_>,
        allocate: impl FnOnce(usize) -> B,
    ) -> Result<Self, Error> {
        let Reshape { features, outputs } = *reshape;
        let old = self.config.shape;
        let new = Shape { features: features.len(), outputs: outputs.len(), ..old };
        new.check::<T>()?;
        if outputs.iter().any(|&output| output >= old.outputs) {
            return Err(Error::Incompatible("the model has no such output"));
        } else if !features.iter().flatten().copied().eq(0..old.features) {
            return Err(Error::Incompatible("the model's features are not among these"));
        }
        let ridge = |feature: usize| features[feature].map_or(0.0, |old| self.ridge()[old]);
        let prior = |place: usize| match features[place / new.outputs] {
            Some(feature) => self.prior()[feature * old.outputs + outputs[place % new.outputs]],
            None => T::zero(),
        };
        let drift = self.drift().filter_map(|drift| {
            let term = reshape.columns(old).position(|was| was == Some(drift.term(old)))?;
            Some((term, drift.half_life))
        });
        let config = Config { shape: new, ..self.config };
        let mut reshaped = Self::with_lists(config, allocate, ridge, prior, drift)?;
        // Copying the first objection resets them all, so new terms start with none.
        reshaped.progress = Counters { has_objections: false, ..self.progress };

        let mut source = self.clone();
        let (from, mut to) = (source.parts_mut(), reshaped.parts_mut());
        reshape.copy_outputs(from.withholding, to.withholding);
        let (old_squares, squares) = (from.factor.squares.lists(), to.factor.squares.lists_mut());
        for (from, to) in old_squares.each().into_iter().zip(squares.each()) {
            reshape.copy_outputs(from, to);
        }
        reshape.copy_outputs(from.paces.moments, to.paces.moments);
        to.paces.list.copy_from_slice(from.paces.list);
        (0..new.terms()).for_each(|place| copy_term(reshape, &from, &mut to, place));
        if let Some(old_runs) = self.runs().filter(|runs| runs.ends[0] > 0) {
            let runs = to.constant.runs::<T>();
            reshape.copy_outputs(old_runs.moments, runs.moments);
            for (feature, was) in features.iter().enumerate() {
                let place = |old: u64| features.iter().position(|&was| was == Some(old as usize));
                // A column of zeros is a run by itself.
                let last = was.map_or(Some(feature), |was| place(old_runs.ends[was] - 1));
                runs.ends[feature] = last.unwrap_or(new.features) as u64 + 1;
                runs.first[feature] = was.map_or(T::zero(), |was| old_runs.first[was]);
            }
        }
        Ok(reshaped)
    }
}

/// Copies the pivot, the records and the row of R of the term that is to have a place, unless it is new.
fn copy_term<T: Scalar>(
    reshape: &Reshape<'_>,
    from: &PartsMut<'_, T>,
    to: &mut PartsMut<'_, T>,
    place: usize,
) {
    let (old, new, order) = (from.factor.shape, to.factor.shape, to.order);
    let source = |place: usize| Some(from.order.place(reshape.column(old, order.term(place))?));
    let Some(was) = source(place) else { return };
    to.factor.pivots[place] = from.factor.pivots[was];
    to.holds.terms[place] = from.holds.terms[was];
    to.guard.watches[place] = from.guard.watches[was];
    if *from.guard.objections.are_in_use {
        let objections = &mut to.guard.objections.all()[place * new.outputs..];
        reshape.copy_outputs(&from.guard.objections.memory[was * old.outputs..], objections);
    }
    for (from, to) in [
        (&*from.factor.vectors, &mut *to.factor.vectors),
        (&*from.factor.corrections, &mut *to.factor.corrections),
    ] {
        let Some(from) = from.get(old.row::<T>(was)) else { continue };
        for column in place..new.terms() + new.outputs {
            let value = source(column).map_or(T::zero(), |j| from.at(j - vector_start::<T>(was)));
            to[new.row::<T>(place)].put(column - vector_start::<T>(place), value);
        }
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;
    use crate::Settings;

    #[test]
    fn a_new_term_starts_with_no_evidence_against_it() {
        let allocate = |chunks| std::vec![bytemuck::Zeroable::zeroed(); chunks];
        let mut engine = Engine::<f64, _>::new(&Settings::new(1), allocate).unwrap();
        let no_evidence = engine.parts_mut().guard.objections.all()[0];
        let reshape = Reshape { features: &[Some(0), None], outputs: &[0] };
        let mut wider = engine.reshaped(&reshape, allocate).unwrap();
        assert!(wider.parts_mut().guard.objections.all() == [no_evidence; 3]);
    }
}
