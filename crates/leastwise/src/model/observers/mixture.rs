//! `half_life="auto"`: the members, and taking them through a run.
//! The model's own engine is the last member, which never forgets.
//!
//! The others' half-lives grow with the terms that are *in use*: the intercept, and each feature that
//! has been other than 0 in a row learned. So a level that appears later changes nothing earlier.
//! Only steps that have a row to learn count, so that an outage leaves no member short of rows.

use leastwise_core::{
    Batch, Chunk, Config, Drift, Engine, Error, Growth, Reshape, Scalar, Settings, Shape,
    StateVisitor,
};

use super::former_mixture;
use super::members::{LASTING, MEMBERS, MIDDLING, Member};
use super::mixer::Mixer;
use super::mixing::MemberResults;
use super::observer::{Observer, RunResults};
use super::out_of_sample::OutOfSample;
use super::parts::{SavedLimits, real, visit_fit};
use crate::engine::{HeapEngine, allocate};
use crate::model::driver::Driver;
use crate::model::fit::Fit;
use crate::model::lanes::Lanes;
use crate::model::schedule::{Predictors, Schedule};
use crate::model::time::Stamp;
use crate::model_file::{Damage, require};

#[derive(Clone)]
pub(in crate::model) struct Mixture<T: Scalar> {
    /// Those that forget.
    members: Vec<Fit<T>>,
    /// One for each output.
    mixers: Vec<OutOfSample<Mixer>>,
    /// The features that are not yet in use, in ascending order.
    unused: Vec<usize>,
    /// The step of the latest row that has been learned, or 0.
    learned_step: u64,
}

impl<T: Scalar> Mixture<T> {
    pub fn new(settings: &Settings<'_, T>, config: &Config) -> Result<Self, Error> {
        let member = |member: &Member| {
            // Each run's schedule has the slopes' fades, and the level's come on top of those.
            let half_life = member.half_life(1);
            let level = member.level.filter(|_| config.shape.intercept);
            let drift =
                level.map(|level| Drift::intercept((level.recip() + half_life.recip()).recip()));
            let own = settings.companion(half_life).drift(drift.as_slice()).withhold(false);
            let own = own.guard(config.guard).lasting_ridge(config.lasting_ridge);
            Engine::new(&own, allocate).map(Fit::new)
        };
        let members = MEMBERS[..LASTING].iter().map(member);
        let members = members.collect::<Result<_, Error>>()?;
        let mut mixture = Self { members, mixers: Vec::new(), unused: Vec::new(), learned_step: 0 };
        mixture.reset(config);
        Ok(mixture)
    }

    /// The half-life that an output's mixture amounts to.
    pub fn half_life(&self, output: usize) -> f64 {
        self.mixers[output].state.latest.half_life()
    }

    /// The plain fit of middling memory.
    pub fn middling_fit(&self) -> &HeapEngine<T> {
        &self.members[MIDDLING].latest
    }

    fn shape(&self) -> Shape {
        self.members[0].latest.config().shape
    }

    fn terms_in_use(&self) -> usize {
        self.shape().terms() - self.unused.len()
    }

    /// Notes the features that some rows bring into use, and lists the first fit that has each.
    fn find_new_terms(&mut self, rows: &Batch<'_, T>, first_fits: &mut Vec<usize>) {
        first_fits.clear();
        self.unused.retain(|&feature| {
            let uses =
                |&row: &usize| real(rows.x().get(row, feature)) != 0.0 && rows.is_learned(row);
            let first = (0..rows.len()).find(uses);
            first_fits.extend(first.map(|row| row + 1));
            first.is_none()
        });
        first_fits.sort_unstable();
    }

    /// Lists 1 for each of a run's rows that is the first of its step to be learned, and otherwise 0.
    /// The list is left empty if all are.
    fn list_elapsed(&mut self, schedule: &Schedule<'_, T>, elapsed: &mut Vec<f64>) {
        let is_first = |(row, stamp): (usize, &Stamp)| {
            schedule.learned.is_learned(row)
                && std::mem::replace(&mut self.learned_step, stamp.step) != stamp.step
        };
        elapsed.clear();
        elapsed.extend(schedule.stamps.iter().enumerate().map(is_first).map(f64::from));
        if !elapsed.contains(&0.0) {
            elapsed.clear();
        }
    }

    fn visit_unused(&mut self, visitor: &mut impl StateVisitor) {
        let is_unused = |feature: &usize| {
            let mut is_used = self.unused.binary_search(feature).is_err();
            visitor.flag(&mut is_used);
            !is_used
        };
        self.unused = (0..self.shape().features).filter(is_unused).collect();
    }

    /// Reads a section `mix`. If that does not say, the terms in use are those that are determined.
    fn load_former(&mut self, visitor: &mut impl StateVisitor, bounds: SavedLimits) -> bool {
        let is_valid = former_mixture::load(&mut self.mixers, &mut self.members, visitor, bounds);
        if visitor.section(b"use", |visitor| self.visit_unused(visitor)).is_none() {
            let features = self.middling_fit().undetermined().skip(self.shape().intercept.into());
            self.unused = features.enumerate().filter_map(|(j, is)| is.then_some(j)).collect();
        }
        let terms = self.terms_in_use() as f64;
        let states = self.mixers.iter_mut().flat_map(|mixer| mixer.state.both_mut());
        states.for_each(|mixer| mixer.terms = terms);
        is_valid
    }
}

/// A run's schedule with one member's fades. So many `terms` are in use before the run, and each
/// further one from its fit among `new_terms` on. `elapsed` is from [`Mixture::list_elapsed`].
fn member_schedule<'a, T: Scalar>(
    schedule: &Schedule<'a, T>,
    member: &Member,
    terms: usize,
    new_terms: &[usize],
    elapsed: &'a [f64],
    growths: &'a mut Vec<f64>,
) -> Schedule<'a, T> {
    let step_growth = |terms: usize| member.half_life(terms).recip().exp2();
    let opens_step = |row: usize| elapsed.get(row) != Some(&0.0);
    let learned =
        if elapsed.is_empty() { schedule.learned } else { schedule.learned.spaced(elapsed) };
    let mut schedule = Schedule { learned, ..*schedule };
    if let Predictors::Opening { .. } = schedule.predictors {
        let growth = if !learned.is_empty() && opens_step(0) { step_growth(terms) } else { 1.0 };
        schedule.predictors = Predictors::Opening { growth };
        // Otherwise the fade comes with a later row, which is the first to be learned.
        if !(1..learned.len()).any(opens_step) {
            return schedule;
        }
    } else if elapsed.is_empty() && new_terms.is_empty() {
        return Schedule { growth: Growth::Steady(step_growth(terms)), ..schedule };
    }
    growths.clear();
    for (terms, &end) in (terms..).zip(new_terms.iter().chain([&learned.len()])) {
        let growth = step_growth(terms);
        growths.extend((growths.len()..end).map(|row| if opens_step(row) { growth } else { 1.0 }));
    }
    Schedule { growth: Growth::Each(growths), ..schedule }
}

impl<T: Scalar> Observer<T> for Mixture<T> {
    fn observe(
        &mut self,
        run: &mut RunResults<'_, '_, T>,
        lanes: &mut Lanes<T>,
    ) -> Result<(), Error> {
        let RunResults { config, schedule, out, records, space, scratch, .. } = run;
        let terms = self.terms_in_use();
        space.members.prepare(records);
        let MemberResults { each, growths, elapsed, new_terms, .. } = &mut space.members;
        self.find_new_terms(&schedule.learned, new_terms);
        self.list_elapsed(schedule, elapsed);
        for ((fit, member), (predictions, records)) in
            self.members.iter_mut().zip(&MEMBERS).zip(each)
        {
            let schedule = &member_schedule(schedule, member, terms, new_terms, elapsed, growths);
            let out = Some(predictions.resized(schedule.given.len(), config.shape.outputs));
            records.make_room(schedule.learned.len(), schedule.given.len());
            fit.start_run(Driver { schedule, out, records, scratch }, lanes, None).finish()?;
        }
        let has_stats = records.needs.has_stats;
        for (output, mixer) in self.mixers.iter_mut().enumerate() {
            space.members.mix((out, records), output, |rows, new_terms, blends| {
                let mut terms = (terms + 1..).zip(new_terms).peekable();
                config.backend.vectorize(
                    #[inline(always)]
                    || {
                        mixer.follow(
                            schedule,
                            output,
                            #[inline(always)]
                            |state, row| rows.predict(state, row, schedule.predictors.of(row)),
                            |state, fit| {
                                while let Some((terms, _)) = terms.next_if(|new| *new.1 == fit) {
                                    state.terms = terms as f64;
                                }
                                blends.extend(has_stats.then(|| state.blend()));
                            },
                        )
                    },
                )
            });
        }
        Ok(())
    }

    fn complete(&self, run: &mut RunResults<'_, '_, T>) -> Result<(), Error> {
        let RunResults { config, schedule, out, records, space, scratch, .. } = run;
        let rows = &schedule.given;
        space.members.prepare(records);
        for (fit, (predictions, records)) in self.members.iter().zip(&mut space.members.each) {
            let out = predictions.resized(rows.len(), config.shape.outputs);
            records.predict(&fit.latest, rows, out, scratch)?;
        }
        for (output, mixer) in self.mixers.iter().map(|mixer| &mixer.state.latest).enumerate() {
            space.members.mix((out, records), output, |mixing, _, blends| {
                for row in 0..rows.len() {
                    mixing.predict(mixer, row, 0);
                }
                blends.push(mixer.blend());
            });
        }
        Ok(())
    }

    fn keep_notes(&mut self, waiting: usize) {
        self.mixers.iter_mut().for_each(|mixer| mixer.keep_notes(waiting));
    }

    fn reset(&mut self, &Config { shape, .. }: &Config) {
        self.members.iter_mut().for_each(|member| member.latest.reset());
        self.mixers = vec![OutOfSample::new(Mixer::new(shape.intercept)); shape.outputs];
        (self.unused, self.learned_step) = ((0..shape.features).collect(), 0);
    }

    fn forget(&mut self, factor: f64, scratch: &mut [Chunk]) -> Result<(), Error> {
        let states = self.mixers.iter_mut().flat_map(|mixer| mixer.state.both_mut());
        states.for_each(|mixer| mixer.forget(factor));
        self.members.iter_mut().try_for_each(|member| member.forget(factor, scratch).map(drop))
    }

    fn reshape(&mut self, _: Shape, reshape: &Reshape<'_>) -> Result<(), Error> {
        let is_unused = |&feature: &usize| {
            reshape.features[feature].is_none_or(|old| self.unused.binary_search(&old).is_ok())
        };
        self.unused = (0..reshape.features.len()).filter(is_unused).collect();
        self.mixers = reshape.of_outputs(&self.mixers).cloned().collect();
        self.members.iter_mut().try_for_each(|fit| fit.reshaped(reshape).map(|new| *fit = new))
    }

    fn visit(
        &mut self,
        visitor: &mut impl StateVisitor,
        bounds: SavedLimits,
    ) -> Result<(), Damage> {
        let is_valid = visitor.section(b"mx2", |visitor| {
            visitor.count(&mut self.learned_step);
            self.visit_unused(visitor);
            self.mixers.iter_mut().all(|mixer| mixer.visit(visitor, bounds))
                && self.members.iter_mut().all(|member| visit_fit(member, visitor, bounds))
        });
        let is_valid = is_valid
            .or_else(|| visitor.section(b"mix", |visitor| self.load_former(visitor, bounds)));
        require(is_valid, "mixture of half-lives")
    }
}
