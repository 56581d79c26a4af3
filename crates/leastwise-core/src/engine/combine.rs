//! Taking rows out of a fit, and joining two fits. Both are absorbing rows, some with negative
//! weight.

use num_traits::Float;

use super::{Engine, traces};
use crate::factor::{Factor, FactorMut};
use crate::learning::floor::Mark;
use crate::learning::learner::Learner;
use crate::learning::rank::RankChecks;
use crate::learning::update::Updater;
use crate::squares::Squares;
use crate::storage::{Chunk, Vectors};
use crate::{Batch, Error, Real, Scalar};

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]> + Clone> Engine<T, B> {
    /// Takes row `index` out of the fit, in which it has faded to `fade` of its weight.
    ///
    /// Removal cancels digits. This returns `false`, and leaves the engine spoilt, once rounding
    /// errors may have been magnified more than `limit` times by all the removals since the last
    /// restart.
    #[must_use]
    pub fn downdate(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        fade: f64,
        limit: f64,
        scratch: &mut [Chunk],
    ) -> bool {
        self.downdate_with(batch, index, None, fade, limit, scratch)
    }

    /// As [`Engine::downdate`]. A `last_of` feature is 0 in all the fit's other rows, so it becomes
    /// undetermined unless it has a ridge. Without being told, the engine would see only that every
    /// digit of its pivot had cancelled.
    #[must_use]
    pub fn downdate_with(
        &mut self,
        batch: &Batch<'_, T>,
        index: usize,
        last_of: Option<usize>,
        fade: f64,
        limit: f64,
        scratch: &mut [Chunk],
    ) -> bool {
        if self.config.drifting > 0 {
            return false;
        }
        let leaving = last_of
            .filter(|&feature| self.ridge()[feature] == 0.0)
            .map(|feature| feature + usize::from(self.config.shape.intercept))
            .filter(|&term| !self.factor().is_undetermined(term));
        let Learner { updater, constant, .. } = &mut self.learner(scratch);
        let weight = batch.weight(index).widen();
        if weight == 0.0 {
            return true;
        }
        if updater.sums.rows == 0 {
            return false;
        }
        let fade = fade * updater.sums.unit;
        let stored = T::Real::narrow(-weight * fade);
        note_highs(updater);
        let in_span = match leaving {
            Some(term) => updater.remove_with_column(batch, index, stored, term),
            None => updater.absorb_data(batch, index, stored),
        };
        updater.sums.count(-1.0, fade, weight);
        if *constant.is_possible {
            constant.observe(&batch.slice(index..index + 1), &[batch.weight(index)], -fade);
        }
        // The row's weight grows on its way out by 1/(1 − its leverage).
        let left = updater.scratch.row.weight().widen();
        in_span && left <= 0.0 && left >= stored.widen() * limit && is_accurate(updater, limit)
    }

    /// Adds the rows of `later`, whose last step outweighs this fit's by `growth`. The ridge counts
    /// once, as this fit's.
    ///
    /// # Errors
    /// If the settings differ, or, with the engine spoilt, if taking the second ridge out magnifies
    /// rounding errors more than `limit` times.
    pub fn merge(
        &mut self,
        later: &Self,
        growth: f64,
        limit: f64,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let (other, theirs) = (later.parts(), later.progress.sums);
        if !self.config.agrees_with(&later.config) || self.parts().ridge != other.ridge {
            return Err(Error::Incompatible(
                "only models with the same shape and settings can be merged",
            ));
        }
        if self.config.drifting > 0 {
            return Err(Error::Incompatible("models with drift cannot be merged"));
        } else if !self.progress.sums.started {
            let config = self.config;
            self.clone_from(later);
            self.config = config;
            return Ok(());
        }
        let mut learner = self.learner(scratch);
        learner.fade(growth);
        for (ours, theirs) in learner.withholding.iter_mut().zip(later.withholding()) {
            ours.range = ours.range.joined(theirs.range);
            ours.count += theirs.count;
        }
        if theirs.rows > 0 {
            let Learner { updater, ridge, guard, holds, constant, .. } = &mut learner;
            let scale = updater.sums.unit / theirs.unit;
            let drops_ridge =
                holds.heeds_surges && traces::prepare(holds, &other, &theirs, updater);
            join_squares(&mut updater.factor, &other.factor, scale);
            updater.sums.join(&theirs, scale);
            for i in (0..other.factor.shape.terms()).filter(|&i| !other.factor.is_undetermined(i)) {
                if drops_ridge && holds.terms[i].is(Mark::Lacked) {
                    continue;
                }
                let weight = other.factor.pivot(i) * scale;
                updater.scratch.row.load_factor_row(&other.factor, i);
                updater.absorb_summary(i, weight);
                if updater.scratch.row.surged && holds.heeds_surges {
                    let scale = updater.summary_scale(weight);
                    let value = |j| if j < i { T::zero() } else { other.factor.get(i, j) };
                    let scaled = |j| value(j).times(T::Real::narrow(scale));
                    let weight = weight / scale / scale / updater.sums.unit;
                    holds.follow_surge(scaled, weight, updater, ridge);
                }
            }
            guard.join(other.watches, &later.progress.schedule);
            match later.runs() {
                Some(runs) if *constant.is_possible => constant.join(&runs, scale),
                _ => constant.clear::<T>(false),
            }
            *updater.rank_checks = RankChecks::START;
            updater.renew_noise();
            if drops_ridge {
                updater.sums.ridge -= theirs.ridge * scale;
            } else if !ridge.is_zero() {
                note_highs(updater);
                ridge.absorb(-ridge.excess(updater.sums, theirs.ridge * scale), updater);
                if !is_accurate(updater, limit) {
                    return Err(Error::Inaccurate(
                        "the later model rests on its ridge, which cannot be taken out accurately. \
                         Learn its rows after the earlier model's instead",
                    ));
                }
            }
            if holds.heeds_surges {
                traces::join(&mut learner, other.holds, scale);
            }
        }
        learner.top_up_ridge();
        Ok(())
    }
}

/// Adds another fit's sums of squares, and the spread between the two fits' means.
fn join_squares<T: Scalar>(ours: &mut FactorMut<'_, T>, other: &Factor<'_, T>, scale: f64) {
    for output in 0..other.shape.outputs {
        let (j, mut between) = (other.shape.terms() + output, 0.0);
        if other.shape.intercept && !ours.view().is_undetermined(0) {
            let (a, b) = (ours.view().pivot(0), other.pivot(0) * scale);
            let weight = T::Real::narrow(a * (b / (a + b)));
            between = (ours.vectors.at(j) - other.get(0, j)).energy(weight).widen();
        }
        let (ours, theirs) = (ours.squares.of_mut(output), other.squares.of(output));
        *ours.residual += theirs.residual * scale;
        *ours.total += theirs.total * scale + between;
    }
}

/// Notes the sizes that rounding errors are relative to, before something is taken out.
#[inline(always)]
fn note_highs<T: Scalar>(Updater { backend, factor, .. }: &mut Updater<'_, T>) {
    for pivot in factor.pivots.iter_mut() {
        pivot.high = { pivot.high }.max(pivot.value);
    }
    let Squares { residual, total, high_residual, high_total } = factor.squares.lists_mut();
    backend.over_outputs(
        total.len(),
        #[inline(always)]
        move || {
            for (highs, values) in [(high_residual, residual), (high_total, total)] {
                for (high, &mut value) in highs.iter_mut().zip(values) {
                    // `max` would be slower, for the sake of a NaN that cannot be here.
                    *high = if value > *high { value } else { *high };
                }
            }
        },
    );
}

/// Whether nothing has shrunk to less than 1/`limit` of its high.
#[inline(always)]
fn is_accurate<T: Scalar>(updater: &Updater<'_, T>, limit: f64) -> bool {
    let (factor, terms) = (updater.factor.view(), updater.factor.shape.terms());
    let holds = move |value: f64, high: f64| (value * limit >= high) & (value < f64::INFINITY);
    let epsilon = T::Real::epsilon().widen();
    let rank = || (0..terms).filter(|&i| !factor.is_undetermined(i)).count() as u64;
    let has_digits = |output: usize| {
        let Squares { residual, total, high_residual, high_total } = factor.squares.of(output);
        let explained = || factor.explained(terms + output);
        // Sums that were only ever rounding, as in a perfect fit, have no digits to lose.
        let is_rounding = |high: f64| high <= explained() * epsilon * Float::sqrt(epsilon);
        let is_exact = || updater.sums.rows <= rank() && holds(explained(), high_residual);
        (holds(residual, high_residual) || is_rounding(high_residual) || is_exact())
            && (holds(total, high_total) || is_rounding(high_total))
    };
    // Nearly always they all hold, and finding that out takes no branch for each output.
    let Squares { residual, total, high_residual, high_total } = factor.squares.lists();
    let are_sound = updater.backend.over_outputs(
        total.len(),
        #[inline(always)]
        move || {
            let outputs = residual.iter().zip(high_residual).zip(total.iter().zip(high_total));
            let failures =
                outputs.map(|(a, b)| u64::from(!(holds(*a.0, *a.1) & holds(*b.0, *b.1))));
            failures.sum::<u64>() == 0
        },
    );
    factor.pivots.iter().all(|pivot| holds({ pivot.value }.widen(), { pivot.high }.widen()))
        && (are_sound || (0..factor.shape.outputs).all(has_digits))
}
