//! The order in which an engine's state is saved and loaded. It is part of the model file format.

use core::slice::{SliceIndex, from_mut};

use bytemuck::{Pod, cast_slice_mut};

use super::{Counters, Engine, PartsMut};
use crate::factor::vector_start;
use crate::learning::constant::has_runs;
use crate::learning::pace::Pace;
use crate::storage::{Chunk, Vectors};
use crate::{Decay, Real, Scalar};

/// How many of the reals in each of the guard's records come in the fit's own section.
const WATCH_REALS: usize = 7;
const OBJECTION_REALS: usize = 5;
/// How many reals come before the marks in a term's record of its floor.
const HOLD_REALS: usize = 7;

/// Reads or overwrites each number of a model's state in turn, so that saving and loading share
/// one definition of the order.
pub trait StateVisitor {
    /// Visits a real number.
    fn real(&mut self, value: &mut f64);
    /// Visits a whole number.
    fn count(&mut self, value: &mut u64);

    /// Has `body` visit the part of the state that a model file keeps under `tag`, which is three
    /// lower-case letters or digits. If a file has no such section, this returns `None` without
    /// running `body`, and so leaves that state as it was.
    ///
    /// Within a section, words come before any further sections. Sections that share a tag are
    /// found in the order in which they were written, and an empty one is not written.
    #[inline]
    fn section<R>(&mut self, _tag: &[u8; 3], body: impl FnOnce(&mut Self) -> R) -> Option<R> {
        Some(body(self))
    }

    /// Whether the records in an engine's memory are put back as they were, once each has been visited and
    /// checked. It lets a fixed-size model, which has no room for a copy, check bytes before it takes them.
    #[doc(hidden)]
    #[inline(always)]
    fn is_trial(&self) -> bool {
        false
    }

    /// Visits a flag, as 0 or 1.
    fn flag(&mut self, value: &mut bool) {
        let mut count = u64::from(*value);
        self.count(&mut count);
        *value = count != 0;
    }

    /// Visits a number's real part and then, if its type has one, its imaginary part.
    fn scalar<T: Scalar>(&mut self, value: &mut T) {
        let mut parts = [value.re().widen(), value.im().widen()];
        parts[..1 + usize::from(T::COMPLEX)].iter_mut().for_each(|part| self.real(part));
        *value = T::from_parts(T::Real::narrow(parts[0]), T::Real::narrow(parts[1]));
    }
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Visits the decay and everything that the engine has learned. Returns whether the state is
    /// afterwards one that an engine could have reached.
    #[must_use]
    pub fn visit_state(&mut self, visitor: &mut impl StateVisitor) -> bool {
        let Decay { forgetting, rate } = &mut self.config.decay;
        let Counters { sums, schedule, rank_checks, .. } = &mut self.progress;
        let mut valid = true;
        for value in [
            &mut *forgetting,
            rate,
            &mut sums.unit,
            &mut sums.pending,
            &mut schedule.last_unit,
            &mut schedule.growth,
        ] {
            visitor.real(value);
            valid &= *value >= 0.0 && value.is_finite();
        }
        for value in [&mut sums.fades, &mut sums.squared_fades, &mut sums.weights, &mut sums.ridge]
        {
            visitor.real(value);
            valid &= value.is_finite();
        }
        for value in [
            &mut sums.rows,
            &mut schedule.rows_left,
            &mut schedule.actions,
            &mut rank_checks.countdown,
            &mut rank_checks.distance,
        ] {
            visitor.count(value);
            valid &= *value < 1 << 60;
        }
        visitor.flag(&mut sums.started);
        visitor.flag(&mut schedule.watching);
        valid &=
            *forgetting <= 1.0 && sums.unit.is_normal() && sums.unit <= 2.0 && sums.pending >= 0.5;
        valid &= rank_checks.countdown > 0 && rank_checks.distance > 0;

        let shape = self.config.shape;
        let PartsMut { factor, mut guard, .. } = self.parts_mut();
        visit_each(visitor, factor.pivots, |visitor, pivot| {
            let mut parts = [pivot.value, pivot.correction, pivot.noise, pivot.high];
            parts.iter_mut().for_each(|part| visitor.scalar(part));
            [pivot.value, pivot.correction, pivot.noise, pivot.high] = parts;
            valid &= parts.iter().all(|part| part.is_number()) && parts[0].widen() >= 0.0;
        });
        for vectors in
            [factor.vectors, factor.corrections].into_iter().filter(|vectors| !vectors.is_empty())
        {
            for i in 0..shape.terms() {
                let row = &mut vectors[shape.row::<T>(i)];
                for j in (i + 1..shape.terms() + shape.outputs).map(|j| j - vector_start::<T>(i)) {
                    let mut value = row.at(j);
                    visitor.scalar(&mut value);
                    if !visitor.is_trial() {
                        row.put(j, value);
                    }
                    valid &= value.is_number();
                }
            }
        }
        for output in 0..factor.shape.outputs {
            for value in factor.squares.of_mut(output).each() {
                visit_each(visitor, from_mut(value), |visitor, value| {
                    visitor.real(value);
                    valid &= value.is_finite();
                });
            }
        }
        visit_reals(visitor, guard.watches, ..WATCH_REALS);
        guard.objections.for_each(|one| visit_reals(visitor, from_mut(one), ..OBJECTION_REALS));
        valid
    }

    /// Visits the sections that follow [`Engine::visit_state`], and returns as it does. A model
    /// that is loaded without one claims nothing about the rows that it has learned.
    #[must_use]
    pub fn visit_sections(&mut self, visitor: &mut impl StateVisitor) -> bool {
        let config = self.config;
        let PartsMut { factor, mut holds, mut guard, mut constant, paces, sums, .. } =
            self.parts_mut();
        let mut valid = true;
        let forgets = config.decay.forgets() || config.drifting > 0;
        if config.guard && forgets {
            visitor.section(b"grd", |visitor| {
                visit_each(visitor, guard.watches, |visitor, watch| {
                    visitor.real(&mut watch.burst_rows)
                });
                guard
                    .objections
                    .for_each(|one| visit_reals(visitor, from_mut(one), OBJECTION_REALS..));
            });
            let is_found = visitor.section(b"ung", |visitor| {
                visit_each(visitor, guard.watches, |visitor, watch| {
                    visitor.real(&mut watch.unguarded)
                });
            });
            if is_found.is_none() {
                guard.watches.iter_mut().for_each(|watch| watch.unguarded = watch.last);
            }
            guard.find_bursts();
        }
        if forgets || sums.unit != 1.0 {
            let is_found = visitor.section(b"hld", |visitor| {
                visitor.real(&mut holds.reviews.last_unit);
                valid &= holds.reviews.last_unit >= 0.0;
                visit_reals(visitor, holds.terms, ..HOLD_REALS);
                visit_each(visitor, holds.terms, |visitor, hold| visitor.count(&mut hold.marks));
            });
            if is_found.is_none() {
                holds.reset(&factor.view());
                holds.reviews.last_unit = 0.0;
            }
            holds.summarise(&factor.view());
        }
        if config.drifting > 0 {
            let is_found = visitor.section(b"drf", |visitor| {
                visit_each(visitor, paces.list, |visitor, pace| {
                    visit_own_reals(visitor, pace, Pace::STATE);
                    valid &= pace.is_valid();
                });
                visit_each(visitor, paces.list, |visitor, pace| visitor.count(pace.flags_mut()));
                visit_reals(visitor, paces.moments, ..);
            });
            valid &= is_found.is_some();
        }
        if T::Real::LONG_MEMORY.is_finite() {
            if visitor.section(b"cmp", |visitor| visitor.real(&mut sums.uncompensated)).is_none() {
                sums.uncompensated = f64::INFINITY;
            }
            valid &= sums.uncompensated >= 0.0;
        }
        if has_runs(config.shape) {
            let is_found = visitor.section(b"con", |visitor| {
                visitor.flag(constant.is_possible);
                let runs = constant.runs::<T>();
                visit_reals(visitor, runs.moments, ..);
                runs.first.iter_mut().for_each(|value| visitor.scalar(value));
                runs.ends.iter_mut().for_each(|end| visitor.count(end));
                // A chain must move on at every link.
                let links = runs.ends.len() as u64;
                let moves_on = |(start, end): (u64, &u64)| (start + 1..=links + 1).contains(end);
                valid &=
                    runs.ends.iter().all(|&end| end == 0) || (0..).zip(&*runs.ends).all(moves_on);
            });
            *constant.is_possible &= is_found.is_some() || sums.rows == 0;
        }
        valid
    }
}

/// Has `visit` take each record in turn. After a [trial](StateVisitor::is_trial), it is as it was.
#[inline]
pub(crate) fn visit_each<V: StateVisitor, R: Copy>(
    visitor: &mut V,
    records: &mut [R],
    mut visit: impl FnMut(&mut V, &mut R),
) {
    for record in records {
        let before = *record;
        visit(visitor, record);
        if visitor.is_trial() {
            *record = before;
        }
    }
}

/// Visits some of the reals that make up each record.
fn visit_reals<R: Pod>(
    visitor: &mut impl StateVisitor,
    records: &mut [R],
    places: impl SliceIndex<[f64], Output = [f64]> + Clone,
) {
    visit_each(visitor, records, |visitor, record| {
        visit_own_reals(visitor, record, places.clone())
    });
}

/// Visits some of the reals that make up one record.
fn visit_own_reals<R: Pod>(
    visitor: &mut impl StateVisitor,
    record: &mut R,
    places: impl SliceIndex<[f64], Output = [f64]>,
) {
    let reals: &mut [f64] = cast_slice_mut(from_mut(record));
    reals[places].iter_mut().for_each(|value| visitor.real(value));
}
