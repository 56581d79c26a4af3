//! A model that needs no allocator.

mod saved;

use crate::learning::pace::Paces;
use crate::storage::{chunks_for, take_mut};
use crate::{
    Baseline, Batch, Chunk, Decay, Engine, Error, Matrix, Outputs, Real, Scalar, Settings, Shape,
    scratch_chunks,
};

/// The `N` that a [`Fixed`] model with these dimensions needs, with or without an intercept.
pub const fn fixed_chunks<T: Scalar>(features: usize, outputs: usize) -> usize {
    let with_intercept = model_chunks::<T>(Shape { features, outputs, intercept: true });
    let without = model_chunks::<T>(Shape { features, outputs, intercept: false });
    if with_intercept > without { with_intercept } else { without }
}

/// The memory that a model of just this shape needs, unless terms drift.
const fn model_chunks<T: Scalar>(shape: Shape) -> usize {
    shape.chunks::<T>() + Spare::<T>::chunks(shape.outputs) + scratch_chunks::<T>(shape, false)
}

/// What must be added to [`fixed_chunks`] if so many terms are `drifting`.
///
/// ```
/// use leastwise_core::{Drift, Fixed, Settings, drift_chunks, fixed_chunks};
///
/// const N: usize = fixed_chunks::<f32>(3, 1) + drift_chunks(3, 1, 1);
/// let motor = Fixed::<f32, N>::new(&Settings::new(3).drift(&[Drift::feature(0, 5.0)]))?;
/// # Ok::<(), leastwise_core::Error>(())
/// ```
pub const fn drift_chunks(features: usize, outputs: usize, drifting: usize) -> usize {
    Paces::chunks(Shape { features, outputs, intercept: true }, drifting)
}

/// Recursive least squares in `N` [chunks](Chunk), held by value: on the stack or in a static.
///
/// It runs the same code as `leastwise::Rls`, one row a step, and has no window.
///
/// ```
/// use leastwise_core::{Fixed, Settings, TapLine, fixed_chunks};
///
/// let settings = Settings::new(2).intercept(false).forgetting(0.99);
/// let mut filter = Fixed::<f32, { fixed_chunks::<f32>(2, 1) }>::new(&settings)?;
/// let mut taps = TapLine::<f32, 2>::new();
/// let mut previous = 0.0;
/// for sample in [1.0, -2.0, 0.5, 3.0] {
///     filter.update(taps.push(sample), &[0.5 * sample + 0.25 * previous])?;
///     previous = sample;
/// }
/// let step = filter.predict(&[2.0, 4.0])?;
/// assert!(step.determined && (step.prediction[0] - 2.0).abs() < 1e-5);
/// # Ok::<(), leastwise_core::Error>(())
/// ```
pub type Fixed<T, const N: usize> = InPlace<T, [Chunk; N]>;

/// A model in memory `B` that never grows: an array, as in [`Fixed`], or a slice whose length is
/// known only at run time.
///
/// ```
/// use leastwise_core::{Chunk, InPlace, Settings, fixed_chunks};
///
/// let mut memory = vec![Chunk::ZERO; fixed_chunks::<f64>(1, 1)];
/// let mut model = InPlace::in_memory(&Settings::new(1).intercept(false), &mut memory[..])?;
/// model.update(&[2.0], &[6.0])?;
/// assert_eq!(model.predict(&[1.0])?.prediction, [3.0]);
/// # Ok::<(), leastwise_core::Error>(())
/// ```
#[derive(Clone)]
pub struct InPlace<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> {
    /// Its memory goes on past what it uses itself, with a [`Spare`].
    engine: Engine<T, B>,
}

/// What a [`Fixed`] model made of one row.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a, T> {
    /// Each output's prediction, from before the row was learned. Always finite: one that is
    /// withheld as absurd is the target's mean.
    pub prediction: &'a [T],
    /// Each target less its prediction: NaN where the target is missing, and empty after `predict`.
    pub error: &'a [T],
    /// Whether the fit determined the predictions, and none was withheld.
    pub determined: bool,
}

/// What a [`Fixed`] model keeps besides its engine. Each list has an entry for each output.
struct Spare<'a, T> {
    baselines: &'a mut [Baseline],
    predictions: &'a mut [T],
    errors: &'a mut [T],
    scratch: &'a mut [Chunk],
}

impl<'a, T: Scalar> Spare<'a, T> {
    const fn chunks(outputs: usize) -> usize {
        chunks_for::<Baseline>(outputs) + 2 * chunks_for::<T>(outputs)
    }

    fn new(outputs: usize, mut memory: &'a mut [Chunk]) -> Self {
        Self {
            baselines: take_mut(&mut memory, outputs),
            predictions: take_mut(&mut memory, outputs),
            errors: take_mut(&mut memory, outputs),
            scratch: memory,
        }
    }

    /// Replaces an output's prediction by its mean if it is absurd, and returns whether it is.
    fn withhold(&mut self, output: usize, leverage: &dyn Fn(&mut [Chunk]) -> f64) -> bool {
        let baseline = &self.baselines[output];
        let is_absurd = baseline.is_absurd(self.predictions[output], || leverage(self.scratch));
        if is_absurd {
            self.predictions[output] = baseline.mean();
        }
        is_absurd
    }

    fn note_baselines(&mut self, engine: &Lent<'_, T>) {
        self.baselines
            .iter_mut()
            .enumerate()
            .for_each(|(output, to)| *to = engine.baseline(output));
    }

    /// The step for a row with these targets, of which a row that is only predicted has none.
    fn finish(self, targets: &[T], determined: bool) -> Step<'a, T> {
        for ((error, &target), &prediction) in
            self.errors.iter_mut().zip(targets).zip(&*self.predictions)
        {
            *error = target - prediction;
        }
        Step { prediction: self.predictions, error: &self.errors[..targets.len()], determined }
    }
}

/// A [`Fixed`] model's engine, apart from the memory that it has to spare.
type Lent<'a, T> = Engine<T, &'a mut [Chunk]>;

impl<T: Scalar, const N: usize> Fixed<T, N> {
    /// Starts a model.
    ///
    /// # Errors
    /// If the settings are invalid or have a window, or `N` is less than [`fixed_chunks`] and
    /// [`drift_chunks`] ask for.
    pub fn new(settings: &Settings<'_, T>) -> Result<Self, Error> {
        Self::in_memory(settings, [Chunk::ZERO; N])
    }
}

impl<T: Scalar, B: AsRef<[Chunk]> + AsMut<[Chunk]>> InPlace<T, B> {
    /// The fewest chunks of memory that will do for these settings.
    ///
    /// # Errors
    /// If the settings are invalid, or are not for a fixed-size model.
    pub fn chunks_needed(settings: &Settings<'_, T>) -> Result<usize, Error> {
        let config = settings.without_intervals().config()?;
        if config.window.is_some() {
            return Err(Error::Incompatible("a fixed-size model has no room for a window's rows"));
        } else if config.observes_errors() || config.is_restricted() {
            return Err(Error::Incompatible(
                "a fixed-size model has no half_life \"auto\", robust, coverage, cov_type, bounds or \
                 lasso",
            ));
        }
        Ok(model_chunks::<T>(config.shape) + Paces::chunks(config.shape, config.drifting_terms()))
    }

    /// Starts a model in the caller's memory.
    ///
    /// # Errors
    /// As [`Fixed::new`].
    pub fn in_memory(settings: &Settings<'_, T>, memory: B) -> Result<Self, Error> {
        let needed = Self::chunks_needed(settings)?;
        let drifts = !settings.drift_values().is_empty();
        let what = if drifts { "chunks of memory, with drift_chunks" } else { "chunks of memory" };
        Error::expect(what, needed, memory.as_ref().len().min(needed))?;
        Ok(Self { engine: Engine::new(&settings.without_intervals(), |_| memory)? })
    }

    /// Predicts a row, then learns it. NaN marks a missing value.
    ///
    /// # Errors
    /// As [`Batch::new`].
    pub fn update(&mut self, x: &[T], y: &[T]) -> Result<Step<'_, T>, Error> {
        self.update_weighted(x, y, num_traits::one())
    }

    /// As [`Fixed::update`], for a row with a weight.
    ///
    /// # Errors
    /// As [`Batch::new`].
    pub fn update_weighted(
        &mut self,
        x: &[T],
        y: &[T],
        weight: T::Real,
    ) -> Result<Step<'_, T>, Error> {
        let (weights, config) = ([weight], self.engine.config());
        let batch = Batch::new(config, one_row(x), one_row(y), Some(&weights))?;
        let growth = config.decay.growth(1.0);
        Ok(self.engine.with_spare_memory(|engine, memory| {
            let mut spare = Spare::new(y.len(), memory);
            let mut determined = [false];
            spare.note_baselines(engine);
            let out = Outputs { predictions: spare.predictions, determined: &mut determined };
            let learned = engine.learn_one(&batch, 0, growth, Some(out), &mut [], spare.scratch);
            for output in judged(engine, determined) {
                if spare.withhold(output, &|_| learned.leverage) {
                    engine.withholding_mut()[output].count += 1;
                    determined = [false];
                }
            }
            spare.finish(y, determined[0])
        }))
    }

    /// Predicts a row, and learns nothing.
    ///
    /// # Errors
    /// As [`Batch::features`].
    pub fn predict(&mut self, x: &[T]) -> Result<Step<'_, T>, Error> {
        let batch = Batch::features(self.engine.config(), one_row(x))?;
        Ok(self.engine.with_spare_memory(|engine, memory| {
            let mut spare = Spare::new(engine.config().shape.outputs, memory);
            let mut determined = [false];
            spare.note_baselines(engine);
            let out = Outputs { predictions: spare.predictions, determined: &mut determined };
            engine.predict(&batch, out, spare.scratch);
            for output in judged(engine, determined) {
                determined[0] &=
                    !spare.withhold(output, &|scratch| engine.leverage(&batch, 0, scratch));
            }
            spare.finish(&[], determined[0])
        }))
    }

    /// Sets `coefficients` to an output's: the intercept, if any, and then each feature's.
    ///
    /// # Errors
    /// If there is no such output, or `coefficients` has the wrong length.
    pub fn coefficients(&mut self, output: usize, coefficients: &mut [T]) -> Result<(), Error> {
        let shape = self.engine.config().shape;
        Error::expect("outputs", shape.outputs, shape.outputs.max(output.saturating_add(1)))?;
        Error::expect("coefficients", shape.terms(), coefficients.len())?;
        self.engine.with_spare_memory(|engine, memory| {
            let scratch = Spare::<T>::new(shape.outputs, memory).scratch;
            coefficients
                .iter_mut()
                .zip(engine.coefficients(output, scratch))
                .for_each(|(to, from)| *to = from);
        });
        Ok(())
    }

    /// Sets `diagonal` to that of the inverse of XᴴWX plus the ridge, in the order of the coefficients.
    /// It is the textbook's P. A term that is undetermined gets 0. This takes O(k³) time.
    ///
    /// # Errors
    /// If `diagonal` has the wrong length.
    pub fn inverse_gram_diagonal(&mut self, diagonal: &mut [T::Real]) -> Result<(), Error> {
        let shape = self.engine.config().shape;
        Error::expect("terms", shape.terms(), diagonal.len())?;
        self.engine.with_spare_memory(|engine, memory| {
            let scratch = Spare::<T>::new(shape.outputs, memory).scratch;
            for (term, value) in diagonal.iter_mut().enumerate() {
                *value = T::Real::narrow(engine.inverse_diagonal(term, scratch));
            }
        });
        Ok(())
    }

    /// Changes how fast rows fade from now on.
    ///
    /// # Errors
    /// If terms drift.
    pub fn set_decay(&mut self, decay: Decay) -> Result<(), Error> {
        let config = self.engine.config();
        if config.drifting > 0 && decay != config.decay {
            return Err(Error::Incompatible(
                "under drift, the half-life is fixed once a model has been made",
            ));
        }
        self.engine.set_decay(decay);
        Ok(())
    }

    /// As [`Fixed::set_decay`], for a new λ.
    ///
    /// # Errors
    /// If terms drift, or `forgetting` is not in (0, 1].
    pub fn set_forgetting(&mut self, forgetting: f64) -> Result<(), Error> {
        self.set_decay(Decay::from_forgetting(forgetting)?)
    }

    /// Multiplies all that is known by `factor`, and keeps the coefficients.
    ///
    /// # Errors
    /// As [`Engine::forget`].
    pub fn forget(&mut self, factor: f64) -> Result<(), Error> {
        self.engine.with_spare_memory(|engine, memory| {
            let scratch = Spare::<T>::new(engine.config().shape.outputs, memory).scratch;
            engine.forget(factor, scratch).map(drop)
        })
    }

    /// Forgets every row.
    pub fn reset(&mut self) {
        self.engine.reset();
    }

    /// How many predictions `update` has withheld as absurd.
    pub fn withheld(&self) -> u64 {
        self.engine.withholding().iter().map(|output| output.count).sum()
    }

    /// The engine, which says what is undetermined or held and how many rows have been learned.
    pub fn engine(&self) -> &Engine<T, B> {
        &self.engine
    }
}

/// The outputs whose predictions of a row may be withheld.
fn judged<T: Scalar>(engine: &Lent<'_, T>, determined: [bool; 1]) -> core::ops::Range<usize> {
    let config = engine.config();
    0..if config.withhold && determined[0] { config.shape.outputs } else { 0 }
}

fn one_row<T: Copy>(values: &[T]) -> Matrix<'_, T> {
    Matrix::column(values).transposed()
}

/// The last `N` samples of a signal, newest first: the features of an FIR filter.
#[derive(Clone, Copy, Debug)]
pub struct TapLine<T, const N: usize>([T; N]);

impl<T: Scalar, const N: usize> TapLine<T, N> {
    /// A line of zeros, as if the signal had been silent.
    pub fn new() -> Self {
        Self([T::zero(); N])
    }

    /// Takes in a sample, and returns the taps.
    pub fn push(&mut self, sample: T) -> &[T; N] {
        if N > 0 {
            self.0.copy_within(..N - 1, 1);
            self.0[0] = sample;
        }
        &self.0
    }
}

impl<T: Scalar, const N: usize> Default for TapLine<T, N> {
    fn default() -> Self {
        Self::new()
    }
}
