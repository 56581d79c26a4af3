//! What lets a long stream be cut into segments that are learned side by side.

use num_traits::Float;

use super::{Engine, Parts, PartsMut};
use crate::factor::Factor;
use crate::storage::Chunk;
use crate::{Real, Scalar};

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Forgets every row, and the ridge too unless it is lasting. What is learned next can be
    /// merged into an earlier fit without taking a second ridge out.
    pub fn restart_without_ridge(&mut self) {
        self.start(None);
    }

    /// Whether the guard has nothing to remember: every input is about as informative as ever.
    pub fn is_calm(&self) -> bool {
        let Parts { factor, watches, .. } = self.parts();
        let is_calm = |i: usize| watches[i].is_calm(factor.pivot(i) / self.progress.sums.unit);
        !self.progress.schedule.watching && (0..watches.len()).all(is_calm)
    }

    /// If the guard [is calm](Engine::is_calm), starts its records afresh from the fit. What it
    /// does from then on depends on earlier rows only through that fit.
    pub fn renew_guard(&mut self) {
        if self.is_calm() {
            let PartsMut { factor, mut guard, sums, .. } = self.parts_mut();
            guard.renew(&factor.view(), sums);
        }
    }

    /// Whether the two are the same fit, up to rounding that could not show in their predictions.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let (ours, theirs, shape) = (self.factor(), other.factor(), self.config.shape);
        let (a, b) = (self.progress.sums, other.progress.sums);
        let (epsilon, scale) = (T::Real::epsilon().widen(), a.unit / b.unit);
        let tolerance = Float::powf(epsilon, 2.0 / 3.0);
        let is_near = |a: f64, b: f64, floor: f64| (a - b).abs() <= tolerance * a + floor;
        let column_agrees = |j: usize| {
            let left = |factor: &Factor<'_, T>| match j.checked_sub(shape.terms()) {
                Some(output) => factor.squares.of(output).residual,
                None => factor.pivot(j),
            };
            // What is left of a column sets the scale, unless that is nothing but rounding.
            let (own, rounding) = (left(&ours), ours.explained(j) * Float::powi(64.0 * epsilon, 2));
            let above = ours.pivots.iter().take(j).enumerate();
            let apart = above
                .map(|(i, pivot)| (ours.get(i, j) - theirs.get(i, j)).energy(pivot.value).widen());
            apart.sum::<f64>() <= tolerance * tolerance * own + rounding
                && is_near(
                    own,
                    left(&theirs) * scale,
                    if j < shape.terms() { 0.0 } else { rounding },
                )
        };
        let mut totals = ours.squares.lists().total.iter().zip(theirs.squares.lists().total);
        (0..shape.terms() + shape.outputs).all(column_agrees)
            && totals.all(|(&ours, theirs)| is_near(ours, theirs * scale, 0.0))
            && is_near(a.fades, b.fades * scale, 0.0)
            && self.runs().map(|runs| runs.ends) == other.runs().map(|runs| runs.ends)
            && is_near(a.pending, b.pending, 0.0)
    }

    /// Corrects the counts and the targets' ranges of a fit that went on from `guess`, to what they
    /// would be from `truth`.
    pub fn recount(&mut self, guess: &Self, truth: &Self) {
        let known = guess.withholding().iter().zip(truth.withholding());
        for (ours, (guess, truth)) in self.withholding_mut().iter_mut().zip(known) {
            ours.range = ours.range.joined(truth.range);
            ours.count = ours.count - guess.count + truth.count;
        }
        let (ours, guess, truth) = (&mut self.progress, &guess.progress, &truth.progress);
        ours.sums.rows = ours.sums.rows - guess.sums.rows + truth.sums.rows;
        ours.schedule.actions =
            ours.schedule.actions - guess.schedule.actions + truth.schedule.actions;
    }
}
