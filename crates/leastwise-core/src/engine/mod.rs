//! A factor together with everything that keeps it honest: the fade, the rank rule and the guard.

mod blocks;
mod combine;
mod guard;
mod learn;
#[cfg(feature = "std")]
mod metric;
mod outputs;
mod predict;
mod rank;
mod read;
mod scratch;
mod state;
mod stretch;
mod tally;
mod traced;

use num_traits::Float;

use self::guard::{Guard, Schedule};
use self::learn::Learner;
pub use self::learn::{Growth, Outputs};
use self::rank::Reviews;
pub use self::read::{SumsOfSquares, WeightSums};
use self::scratch::Scratch;
pub use self::scratch::scratch_chunks;
pub use self::state::StateVisitor;
use self::tally::Tally;
pub use self::traced::{Downdate, Traces};
use crate::factor::{Factor, FactorMut};
use crate::storage::{Chunk, chunks_for, take, take_mut};
use crate::{Config, Decay, Error, Real, Scalar, Settings, Shape};

/// The state of one recursive least squares fit, in memory `B` that its owner supplies.
///
/// An engine knows nothing of time or windows: its owner says how much to fade before each row.
/// It also borrows its working memory, of [`scratch_chunks`] chunks, so that many can share one.
/// Every method that takes `scratch` panics if it is shorter than that.
#[derive(Clone)]
pub struct Engine<T, B> {
    config: Config,
    /// Whether every feature has a ridge, so that every row has a prediction.
    always_predicts: bool,
    progress: Progress,
    /// The factor, then the ridge and the prior, then the guard's records.
    memory: B,
    number: core::marker::PhantomData<T>,
}

/// The part of an engine's state whose size is fixed.
#[derive(Clone, Copy)]
struct Progress {
    tally: Tally,
    schedule: Schedule,
    reviews: Reviews,
}

impl Progress {
    const START: Self =
        Self { tally: Tally::START, schedule: Schedule::START, reviews: Reviews::START };
}

/// The ridge term: for each feature, a weight and a prior value for each output.
#[derive(Clone, Copy, PartialEq)]
struct Penalty<'a, T> {
    ridge: &'a [f64],
    prior: &'a [T],
}

impl Shape {
    /// The memory that an [`Engine`] of this shape needs.
    pub const fn chunks<T: Scalar>(&self) -> usize {
        self.factor_chunks::<T>()
            + chunks_for::<f64>(self.features)
            + chunks_for::<T>(self.features * self.outputs)
            + Guard::chunks(*self)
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
        self.parts().1.ridge
    }

    /// For each feature, each output's prior coefficient.
    pub fn prior(&self) -> &[T] {
        self.parts().1.prior
    }

    #[inline(always)]
    fn factor(&self) -> Factor<'_, T> {
        Factor::take(self.config.shape, &mut self.memory.as_ref())
    }

    /// The factor, the ridge term, and the guard's memory.
    fn parts(&self) -> (Factor<'_, T>, Penalty<'_, T>, &[Chunk]) {
        let (shape, memory) = (self.config.shape, &mut self.memory.as_ref());
        let factor = Factor::take(shape, memory);
        let (ridge, prior) =
            (take(memory, shape.features), take(memory, shape.features * shape.outputs));
        (factor, Penalty { ridge, prior }, memory)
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
        let config = settings.config()?;
        let (shape, needed) = (config.shape, config.shape.chunks::<T>());
        let mut memory = allocate(needed);
        Error::expect("chunks of memory", needed, memory.as_ref().len().min(needed))?;

        let rest = &mut &mut memory.as_mut()[shape.factor_chunks::<T>()..];
        let ridge = take_mut::<f64>(rest, shape.features);
        for (feature, ridge) in ridge.iter_mut().enumerate() {
            *ridge = settings.ridge_of(feature);
        }
        let prior = take_mut::<T>(rest, shape.features * shape.outputs);
        match settings.prior_values() {
            Some(values) => prior.copy_from_slice(values),
            None => prior.fill(T::zero()),
        }
        let always_predicts = !ridge.is_empty() && ridge.iter().all(|&ridge| ridge > 0.0);
        let number = core::marker::PhantomData;
        let mut engine =
            Self { config, always_predicts, progress: Progress::START, memory, number };
        engine.reset();
        Ok(engine)
    }

    /// Forgets every row.
    pub fn reset(&mut self) {
        self.restart(1.0);
    }

    /// Forgets every row, and starts with the ridge already faded to `ridge_fade` of its weight.
    pub fn restart(&mut self, ridge_fade: f64) {
        let (shape, share) =
            (self.config.shape, if self.config.lasting_ridge { 1.0 } else { ridge_fade });
        self.progress = Progress::START;
        self.progress.tally.ridge = share;
        let (mut factor, penalty, mut guard) = split::<T>(shape, self.memory.as_mut());
        factor.squares.fill(bytemuck::Zeroable::zeroed());
        (0..shape.terms()).for_each(|i| factor.clear_row(i));
        for (feature, &ridge) in penalty.ridge.iter().enumerate().filter(|(_, ridge)| **ridge > 0.0)
        {
            let i = feature + usize::from(shape.intercept);
            factor.set_pivot(i, T::Real::narrow(Float::max(ridge * share, T::Real::FLOOR)));
            for output in 0..shape.outputs {
                factor.set(
                    i,
                    shape.terms() + output,
                    penalty.prior[feature * shape.outputs + output],
                );
            }
        }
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

    /// Changes how fast rows fade from now on.
    pub fn set_decay(&mut self, decay: Decay) {
        self.config.decay = decay;
    }

    /// Becomes a copy of `other` without allocating.
    ///
    /// # Panics
    /// If the two differ in size.
    pub fn copy_from(&mut self, other: &Self) {
        self.memory.as_mut().copy_from_slice(other.memory.as_ref());
        (self.config, self.always_predicts, self.progress) =
            (other.config, other.always_predicts, other.progress);
    }

    /// Lends out the engine together with the memory that it has to spare.
    pub(crate) fn with_spare_memory<'a, R>(
        &'a mut self,
        run: impl FnOnce(&mut Engine<T, &mut [Chunk]>, &'a mut [Chunk]) -> R,
    ) -> R {
        let Self { config, always_predicts, progress, number, .. } = *self;
        let (memory, spare) = self.memory.as_mut().split_at_mut(config.shape.chunks::<T>());
        let mut lent = Engine { config, always_predicts, progress, memory, number };
        let result = run(&mut lent, spare);
        self.progress = lent.progress;
        result
    }

    #[inline(always)]
    fn learner<'a>(&'a mut self, scratch: &'a mut [Chunk]) -> Learner<'a, T> {
        let (factor, penalty, guard) = split(self.config.shape, self.memory.as_mut());
        let Progress { tally, schedule, reviews } = &mut self.progress;
        let (config, always_predicts) = (&self.config, self.always_predicts);
        let scratch = Scratch::new(config.shape, scratch);
        Learner {
            config,
            always_predicts,
            tally,
            schedule,
            reviews,
            factor,
            penalty,
            guard,
            scratch,
        }
    }
}

#[inline(always)]
fn split<T: Scalar>(
    shape: Shape,
    mut memory: &mut [Chunk],
) -> (FactorMut<'_, T>, Penalty<'_, T>, Guard<'_>) {
    let factor = FactorMut::take(shape, &mut memory);
    let ridge = take_mut(&mut memory, shape.features);
    let prior = take_mut(&mut memory, shape.features * shape.outputs);
    (factor, Penalty { ridge, prior }, Guard::take(shape, &mut memory))
}
