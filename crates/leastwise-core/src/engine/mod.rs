//! A factor together with everything that keeps it honest: the fade, the rank rule and the guard.
//!
//! This file lays out an engine's state. Each of the others adds the public methods for one job.

mod combine;
mod learn;
#[cfg(feature = "std")]
pub(crate) mod loan;
#[cfg(feature = "std")]
mod metric;
mod predict;
pub(crate) mod read;
#[cfg(feature = "std")]
pub(crate) mod replay;
pub(crate) mod reshape;
#[cfg(feature = "std")]
mod ridges;
mod segments;
#[cfg(feature = "std")]
mod slide;
pub(crate) mod state;
mod traces;
mod window;

use core::ops::Range;

use crate::factor::{Factor, FactorMut};
use crate::learning::constant::{Constant, Moments, Runs};
use crate::learning::floor::Hold;
use crate::learning::guard::{Guard, GuardSchedule};
use crate::learning::hold::{Holds, Reviews};
use crate::learning::learner::Learner;
use crate::learning::pace::{self, Pace, Paces};
use crate::learning::rank::RankChecks;
use crate::learning::ridge::Ridge;
use crate::learning::solver::Scratch;
use crate::learning::sums::ScaledSums;
use crate::learning::update::Updater;
use crate::learning::watch::{Objection, Watch};
use crate::order::{Order, OrderEntry};
use crate::storage::{Chunk, chunks_for, take, take_mut};
use crate::{Config, Decay, Error, Scalar, Settings, Shape, Withholding};

/// The state of one recursive least squares fit, in memory `B` that its owner supplies.
///
/// An engine knows nothing of time or windows: its owner says how much to fade before each row.
/// It also borrows its working memory, of [`scratch_chunks`](crate::scratch_chunks) chunks, so that
/// many can share one. Every method that takes `scratch` panics if it is shorter than that.
pub struct Engine<T, B> {
    config: Config,
    /// Whether every feature has a ridge, so that every row has a prediction.
    always_predicts: bool,
    /// Whether drift has moved some terms from their own places.
    is_reordered: bool,
    progress: Counters,
    /// The factor, the targets' ranges, the ridge and the prior, the holds' and the guard's records,
    /// the features' runs, and any records of drift.
    memory: B,
    number: core::marker::PhantomData<T>,
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]> + Clone> Clone for Engine<T, B> {
    fn clone(&self) -> Self {
        Self { memory: self.memory.clone(), ..*self }
    }

    /// Reuses the memory, if it is large enough.
    fn clone_from(&mut self, source: &Self) {
        let Self { config, always_predicts, is_reordered, progress, memory, number: _ } = source;
        self.config = *config;
        self.always_predicts = *always_predicts;
        self.is_reordered = *is_reordered;
        self.progress = *progress;
        let (to, from) = (self.memory.as_mut(), memory.as_ref());
        if progress.has_objections || to.len() != from.len() {
            return self.memory.clone_from(memory);
        }
        let unused = config.shape.objection_chunks::<T>();
        to[..unused.start].copy_from_slice(&from[..unused.start]);
        to[unused.end..].copy_from_slice(&from[unused.end..]);
    }
}

/// The part of an engine's state whose size is fixed.
#[derive(Clone, Copy)]
struct Counters {
    sums: ScaledSums,
    schedule: GuardSchedule,
    reviews: Reviews,
    rank_checks: RankChecks,
    /// See [`Engine::has_own_constant`].
    may_have_constant: bool,
    /// Whether the guard's [objections](crate::learning::watch::Objections) are in use.
    has_objections: bool,
}

impl Counters {
    const START: Self = Self {
        sums: ScaledSums::START,
        schedule: GuardSchedule::START,
        reviews: Reviews::START,
        rank_checks: RankChecks::START,
        may_have_constant: false,
        has_objections: false,
    };
}

/// An engine's state, borrowed for reading.
struct Parts<'a, T: Scalar> {
    factor: Factor<'a, T>,
    ridge: Ridge<'a, T>,
    holds: &'a [Hold],
    watches: &'a [Watch],
}

/// An engine's state, borrowed for writing.
struct PartsMut<'a, T: Scalar> {
    factor: FactorMut<'a, T>,
    withholding: &'a mut [Withholding],
    ridge: Ridge<'a, T>,
    holds: Holds<'a>,
    guard: Guard<'a>,
    constant: Constant<'a>,
    order: Order<'a>,
    paces: Paces<'a>,
    sums: &'a mut ScaledSums,
    rank_checks: &'a mut RankChecks,
}

impl Shape {
    /// The memory that an [`Engine`] of this shape needs, unless terms drift.
    pub const fn chunks<T: Scalar>(&self) -> usize {
        self.factor_chunks::<T>()
            + chunks_for::<Withholding>(self.outputs)
            + chunks_for::<f64>(self.features)
            + chunks_for::<T>(self.features * self.outputs)
            + chunks_for::<Hold>(self.terms())
            + Guard::chunks(*self)
            + Runs::<T>::chunks(*self)
    }

    /// Where the guard's objections are among those chunks.
    fn objection_chunks<T: Scalar>(&self) -> Range<usize> {
        let end = self.chunks::<T>() - Runs::<T>::chunks(*self);
        end - chunks_for::<Objection>(self.terms() * self.outputs)..end
    }
}

impl Config {
    /// The memory that an [`Engine`] with these settings needs.
    fn chunks<T: Scalar>(&self) -> usize {
        self.shape.chunks::<T>() + Paces::chunks(self.shape, self.drifting_terms())
    }
}

impl<T: Scalar, B: AsRef<[Chunk]>> Engine<T, B> {
    /// The settings.
    #[inline]
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Each feature's ridge.
    pub fn ridge(&self) -> &[f64] {
        self.parts().ridge.weights
    }

    /// For each feature, each output's prior coefficient.
    pub fn prior(&self) -> &[T] {
        self.parts().ridge.prior
    }

    /// What it remembers of each output in order to withhold its predictions.
    #[inline(always)]
    pub fn withholding(&self) -> &[Withholding] {
        let shape = self.config.shape;
        take(&mut &self.memory.as_ref()[shape.factor_chunks::<T>()..], shape.outputs)
    }

    /// Asks for the fit to be brought into the cache, since it is about to be needed.
    #[inline]
    pub fn prefetch(&self) {
        crate::prefetch(&self.memory.as_ref()[..=self.config.shape.factor_chunks::<T>()]);
    }

    #[cfg_attr(not(one_lane), inline(always))]
    fn factor(&self) -> Factor<'_, T> {
        Factor::from_memory(self.config.shape, &mut self.memory.as_ref())
    }

    /// The features' runs, while they may hold a constant.
    fn runs(&self) -> Option<Runs<'_, T>> {
        let shape = self.config.shape;
        let memory = || &self.memory.as_ref()[shape.chunks::<T>() - Runs::<T>::chunks(shape)..];
        self.progress.may_have_constant.then(|| Runs::new(shape, memory()))
    }

    #[inline(always)]
    fn order(&self) -> Order<'_> {
        if self.is_reordered { Order(self.drift_records().0) } else { Order::default() }
    }

    /// The order of the terms, the outputs' moments and the paces. All are empty without drift.
    fn drift_records(&self) -> (&[OrderEntry], &[Moments], &[Pace]) {
        let (shape, drifting) = (self.config.shape, self.config.drifting_terms());
        if drifting == 0 {
            return Default::default();
        }
        let memory = &mut &self.memory.as_ref()[shape.chunks::<T>()..];
        (take(memory, shape.terms()), take(memory, shape.outputs), take(memory, drifting))
    }

    fn parts(&self) -> Parts<'_, T> {
        let (shape, memory) = (self.config.shape, &mut self.memory.as_ref());
        let factor = Factor::from_memory(shape, memory);
        take::<Withholding>(memory, shape.outputs);
        let weights = take(memory, shape.features);
        let prior = take(memory, shape.features * shape.outputs);
        let ridge = Ridge::new(&self.config, weights, prior, self.order());
        let holds = take(memory, shape.terms());
        Parts { factor, ridge, holds, watches: take(memory, shape.terms()) }
    }
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> Engine<T, B> {
    /// Starts a fit. `allocate` is asked for the memory, in chunks, once the settings have passed.
    ///
    /// # Errors
    /// If the settings are invalid, or the memory is too short.
    pub fn new(
        settings: &Settings<'_, T>,
        allocate: impl FnOnce(usize) -> B,
    ) -> Result<Self, Error> {
        let prior = |index| settings.prior_values().map_or(T::zero(), |prior| prior[index]);
        let (config, drift) = (settings.config()?, settings.drift_values().iter());
        let drift = drift.map(|drift| (drift.term(config.shape), drift.half_life));
        Self::with_lists(config, allocate, |feature| settings.ridge_of(feature), prior, drift)
    }

    /// The two functions give the values of [`Engine::ridge`] and [`Engine::prior`] by their places.
    /// `drift` has each term that drifts, with its half-life.
    fn with_lists(
        config: Config,
        allocate: impl FnOnce(usize) -> B,
        ridge_at: impl Fn(usize) -> f64,
        prior_at: impl Fn(usize) -> T,
        drift: impl Iterator<Item = (usize, f64)>,
    ) -> Result<Self, Error> {
        let (shape, needed) = (config.shape, config.chunks::<T>());
        let mut memory = allocate(needed);
        Error::expect("chunks of memory", needed, memory.as_ref().len().min(needed))?;

        let rest = &mut &mut memory.as_mut()[shape.factor_chunks::<T>()..];
        take_mut::<Withholding>(rest, shape.outputs);
        let ridge = take_mut::<f64>(rest, shape.features);
        ridge.iter_mut().enumerate().for_each(|(place, value)| *value = ridge_at(place));
        let prior = take_mut::<T>(rest, shape.features * shape.outputs);
        prior.iter_mut().enumerate().for_each(|(place, value)| *value = prior_at(place));
        let always_predicts = !ridge.is_empty() && ridge.iter().all(|&ridge| ridge > 0.0);
        let number = core::marker::PhantomData;
        let is_reordered = config.drifting > 0
            && pace::arrange(&config, drift, &mut memory.as_mut()[shape.chunks::<T>()..]);
        let progress = Counters::START;
        let mut engine = Self { config, always_predicts, is_reordered, progress, memory, number };
        engine.reset();
        Ok(engine)
    }

    /// As [`Engine::withholding`], for counting and for loading.
    pub fn withholding_mut(&mut self) -> &mut [Withholding] {
        self.parts_mut().withholding
    }

    /// Forgets every row.
    pub fn reset(&mut self) {
        self.parts_mut().constant.clear::<T>(true);
        self.withholding_mut().fill(Withholding::default());
        self.restart(1.0);
    }

    /// Forgets every row, and starts with the ridge already faded to `ridge_fade` of its weight.
    /// The targets' ranges are kept, and so is what is known of a [constant](Engine::has_own_constant).
    pub fn restart(&mut self, ridge_fade: f64) {
        self.start(Some(ridge_fade));
    }

    /// `ridge_fade` is as in [`Ridge::start`].
    fn start(&mut self, ridge_fade: Option<f64>) {
        let may_have_constant = self.progress.may_have_constant;
        self.progress = Counters { may_have_constant, ..Counters::START };
        let PartsMut { mut factor, ridge, mut holds, mut guard, mut constant, paces, sums, .. } =
            self.parts_mut();
        if constant.is_tracked() {
            constant.runs::<T>().moments.fill(bytemuck::Zeroable::zeroed());
        }
        paces.list.iter_mut().for_each(Pace::restart);
        paces.moments.fill(bytemuck::Zeroable::zeroed());
        ridge.start(ridge_fade, &mut factor, sums);
        holds.reset(&factor.view());
        guard.reset(&factor.view());
    }

    /// Takes over those settings of `given` that do not affect what is learned. The decay and the
    /// back end stay as they are.
    ///
    /// # Errors
    /// If the others do not [agree](Config::agrees_with) with the engine's.
    pub fn adjust(&mut self, given: &Config) -> Result<(), Error> {
        let config = Config { decay: self.config.decay, backend: self.config.backend, ..*given };
        if !config.agrees_with(&self.config) {
            return Err(Error::Incompatible("that setting is fixed once a model has been made"));
        }
        self.config = config;
        Ok(())
    }

    /// Changes how fast rows fade from now on. Terms that drift go on fading by as much more than the
    /// others as they did.
    pub fn set_decay(&mut self, decay: Decay) {
        self.config.decay = decay;
    }

    /// An engine with the same memory and a copy of all else, for a [trial](crate::StateVisitor::is_trial).
    pub(crate) fn on_trial(&mut self) -> Engine<T, &mut [Chunk]> {
        let Self { config, always_predicts, is_reordered, progress, number, .. } = *self;
        let memory = self.memory.as_mut();
        Engine { config, always_predicts, is_reordered, progress, memory, number }
    }

    /// Lends out the engine together with the memory that it has to spare.
    pub(crate) fn with_spare_memory<'a, R>(
        &'a mut self,
        run: impl FnOnce(&mut Engine<T, &mut [Chunk]>, &'a mut [Chunk]) -> R,
    ) -> R {
        let Self { config, always_predicts, is_reordered, progress, number, .. } = *self;
        let (memory, spare) = self.memory.as_mut().split_at_mut(config.chunks::<T>());
        let mut lent = Engine { config, always_predicts, is_reordered, progress, memory, number };
        let result = run(&mut lent, spare);
        self.progress = lent.progress;
        result
    }

    #[cfg_attr(not(one_lane), inline(always))]
    fn parts_mut(&mut self) -> PartsMut<'_, T> {
        let (shape, memory) = (self.config.shape, &mut self.memory.as_mut());
        let Counters { sums, schedule, reviews, rank_checks, may_have_constant, has_objections } =
            &mut self.progress;
        let (mut order, mut paces) = Default::default();
        if self.config.drifting > 0 {
            let own = memory.split_off_mut(shape.chunks::<T>()..).unwrap_or_default();
            (order, paces) = Paces::open(&self.config, self.is_reordered, own);
        }
        let factor = FactorMut::from_memory(shape, memory);
        let withholding = take_mut(memory, shape.outputs);
        let weights = take_mut(memory, shape.features);
        let prior = take_mut(memory, shape.features * shape.outputs);
        let ridge = Ridge::new(&self.config, weights, prior, order);
        let holds = Holds::new(&self.config, reviews, take_mut(memory, shape.terms()));
        let guard = Guard::from_memory(&self.config, schedule, has_objections, memory);
        let constant =
            Constant { is_possible: may_have_constant, shape, memory: core::mem::take(memory) };
        PartsMut {
            factor,
            withholding,
            ridge,
            holds,
            guard,
            constant,
            order,
            paces,
            sums,
            rank_checks,
        }
    }

    #[cfg_attr(not(one_lane), inline(always))]
    fn learner<'a>(&'a mut self, scratch: &'a mut [Chunk]) -> Learner<'a, T> {
        let (backend, always_predicts) = (self.config.backend, self.always_predicts);
        let PartsMut {
            factor,
            withholding,
            ridge,
            holds,
            guard,
            constant,
            order,
            paces,
            sums,
            rank_checks,
        } = self.parts_mut();
        let scratch = Scratch::new(factor.shape, scratch);
        let updater = Updater { backend, factor, order, sums, rank_checks, scratch };
        Learner { updater, withholding, ridge, guard, holds, constant, paces, always_predicts }
    }
}
