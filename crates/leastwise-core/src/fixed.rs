//! A model that needs no allocator.

use crate::storage::{chunks_for, take_mut};
use crate::{
    Batch, Chunk, Engine, Error, Growth, Matrix, Outputs, Scalar, Settings, Shape, scratch_chunks,
};

/// The `N` that a [`Fixed`] model with these dimensions needs, with or without an intercept.
pub const fn fixed_chunks<T: Scalar>(features: usize, outputs: usize) -> usize {
    let shape = Shape { features, outputs, intercept: true };
    shape.chunks::<T>() + Step::<T>::chunks(outputs) + scratch_chunks::<T>(shape, false)
}

/// Recursive least squares in `N` chunks of 64 bytes, held by value: on the stack or in a static.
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
#[derive(Clone)]
pub struct Fixed<T: Scalar, const N: usize> {
    /// Its memory goes on past what it uses itself, with the last step and then the scratch space.
    engine: Engine<T, [Chunk; N]>,
}

/// What a [`Fixed`] model made of one row.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a, T> {
    /// Each output's prediction, from before the row was learned. Always finite.
    pub prediction: &'a [T],
    /// Each target less its prediction: NaN where the target is missing, and empty after `predict`.
    pub error: &'a [T],
    /// Whether the fit determined the prediction.
    pub determined: bool,
}

impl<T> Step<'_, T> {
    const fn chunks(outputs: usize) -> usize {
        2 * chunks_for::<T>(outputs)
    }
}

impl<T: Scalar, const N: usize> Fixed<T, N> {
    /// Starts a model.
    ///
    /// # Errors
    /// If the settings are invalid or have a window, or `N` is less than [`fixed_chunks`] asks for.
    pub fn new(settings: &Settings<'_, T>) -> Result<Self, Error> {
        let config = settings.config()?;
        if config.window.is_some() {
            return Err(Error::Incompatible("a fixed-size model has no room for a window's rows"));
        }
        let needed = fixed_chunks::<T>(config.shape.features, config.shape.outputs);
        Error::expect("chunks of memory", needed, N.min(needed))?;
        Ok(Self { engine: Engine::new(settings, |_| [Chunk::ZERO; N])? })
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
        let fades = Growth::Steady(config.decay.growth(1.0));
        Ok(self.step(y, |engine, out, scratch| engine.learn(&batch, fades, Some(out), scratch)))
    }

    /// Predicts a row, and learns nothing.
    ///
    /// # Errors
    /// As [`Batch::features`].
    pub fn predict(&mut self, x: &[T]) -> Result<Step<'_, T>, Error> {
        let batch = Batch::features(self.engine.config(), one_row(x))?;
        Ok(self.step(&[], |engine, out, scratch| engine.predict(&batch, out, scratch)))
    }

    /// Sets `coefficients` to an output's: the intercept, if any, and then each feature's.
    ///
    /// # Errors
    /// If there is no such output, or `coefficients` has the wrong length.
    pub fn coefficients(&mut self, output: usize, coefficients: &mut [T]) -> Result<(), Error> {
        let shape = self.engine.config().shape;
        Error::expect("outputs", shape.outputs, shape.outputs.max(output.saturating_add(1)))?;
        Error::expect("coefficients", shape.terms(), coefficients.len())?;
        self.step(&[], |engine, _, scratch| {
            coefficients
                .iter_mut()
                .zip(engine.coefficients(output, scratch))
                .for_each(|(to, from)| *to = from);
        });
        Ok(())
    }

    /// Forgets every row.
    pub fn reset(&mut self) {
        self.engine.reset();
    }

    /// The engine, which says what is undetermined or held and how many rows have been learned.
    pub fn engine(&self) -> &Engine<T, [Chunk; N]> {
        &self.engine
    }

    fn step(
        &mut self,
        y: &[T],
        run: impl FnOnce(&mut Engine<T, &mut [Chunk]>, Outputs<'_, T>, &mut [Chunk]),
    ) -> Step<'_, T> {
        let outputs = self.engine.config().shape.outputs;
        self.engine.with_spare_memory(|engine, mut spare| {
            let (prediction, error) =
                (take_mut::<T>(&mut spare, outputs), take_mut::<T>(&mut spare, outputs));
            let mut determined = [false];
            run(engine, Outputs { predictions: prediction, determined: &mut determined }, spare);
            for ((error, &target), &prediction) in error.iter_mut().zip(y).zip(&*prediction) {
                *error = target - prediction;
            }
            Step { prediction, error: &error[..y.len()], determined: determined[0] }
        })
    }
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
