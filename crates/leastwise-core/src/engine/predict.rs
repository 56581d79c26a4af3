//! Predicting from a fit that stands still.

use num_traits::Zero;

use super::Engine;
use crate::kernel::Extremes;
#[cfg(not(one_lane))]
use crate::kernel::products::ROWS_IN_TILES;
use crate::learning::rank::{is_noise, noise, rounding};
use crate::learning::solver::{Scratch, Solver};
use crate::storage::{Chunk, Vector, Vectors, take_mut};
use crate::{Batch, Config, Error, Matrix, Outputs, Real, Scalar};

/// The most vectors of products to gather at a time, if the scratch space has them to spare.
const PRODUCT_VECTORS: usize = 256;
/// The most rows to take through one matrix product, whose innovations stay in the cache.
const MOST_ROWS_IN_TILES: usize = 64;

impl<T: Scalar, B: AsRef<[Chunk]>> Engine<T, B> {
    /// Predicts the rows, and learns nothing.
    ///
    /// # Panics
    /// If `out` is too short for the batch, or the batch was checked for another shape.
    pub fn predict(&self, batch: &Batch<'_, T>, out: Outputs<'_, T>, scratch: &mut [Chunk]) {
        let checked = self.predict_rows(batch, out, scratch);
        debug_assert!(checked.is_ok());
    }

    /// As [`Engine::predict`], but checks the rows in the same pass over them.
    ///
    /// # Errors
    /// As [`Batch::features`].
    pub fn check_and_predict(
        &self,
        x: Matrix<'_, T>,
        out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        self.predict_rows(&Batch::unchecked_features(&self.config, x)?, out, scratch)
    }

    /// A small device takes each row through the factor.
    #[cfg(one_lane)]
    fn predict_rows(
        &self,
        batch: &Batch<'_, T>,
        mut out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let batch = &batch.check(self.config.backend)?;
        let scratch = &mut Scratch::new(self.config.shape, scratch);
        for index in 0..batch.len() {
            let in_span = self.pass_row(batch, index, true, scratch);
            out.record(batch, index, &scratch.row, in_span);
        }
        Ok(())
    }

    #[cfg(not(one_lane))]
    fn predict_rows(
        &self,
        batch: &Batch<'_, T>,
        mut out: Outputs<'_, T>,
        scratch: &mut [Chunk],
    ) -> Result<(), Error> {
        let (shape, factor) = (self.config.shape, self.factor());
        let scratch = &mut Scratch::new(shape, scratch);
        let unsure =
            (0..shape.terms()).filter(|&i| factor.is_undetermined(i) && !self.always_predicts);
        let tiled_rows = self.rows_in_tiles(batch.len(), scratch.rest);
        // A solve costs about as much as taking two rows through the factor.
        let solves = unsure.clone().count() + if tiled_rows > 0 { 0 } else { shape.outputs };
        if batch.len() <= 2 * solves {
            let batch = &batch.check(self.config.backend)?;
            for index in 0..batch.len() {
                let in_span = self.pass_row(batch, index, true, scratch);
                out.record(batch, index, &scratch.row, in_span);
            }
            return Ok(());
        }

        let out = &mut out.slice(0..batch.len(), shape.outputs);
        out.determined.fill(true);
        for i in unsure {
            let solver = &mut Solver::new(shape, scratch.rest);
            let rounding = rounding(self.config.backend, &factor, i, solver);
            let bound = noise(rounding, &self.progress.sums, T::Real::zero());
            solver.solution.put(i, -T::one());
            self.multiply(batch, solver, out.predictions);
            for (determined, innovations) in
                out.determined.iter_mut().zip(out.predictions.chunks_exact(shape.outputs))
            {
                *determined &= innovations[0].modulus() <= bound;
            }
        }
        let is_finite = if tiled_rows > 0 {
            let batch = &batch.check(self.config.backend)?;
            self.predict_in_tiles(batch, tiled_rows, out, scratch.rest)
        } else {
            for output in 0..shape.outputs {
                let solver = &mut Solver::new(shape, scratch.rest);
                solver.solve(self.config.backend, &factor, shape.terms() + output);
                let largest = self.multiply(batch, solver, &mut out.predictions[output..]);
                if output == 0 && (largest.is_missing() || largest.widen() > T::Real::LARGEST) {
                    batch.check(self.config.backend)?;
                }
            }
            let Extremes { largest, gaps } = Extremes::of(self.config.backend, &out.matrix());
            largest.is_number() && !gaps
        };
        if is_finite && out.determined.iter().fold(true, |all, determined| all & determined) {
            return Ok(());
        }
        for index in 0..batch.len() {
            if !out.predictions[index * shape.outputs..][..shape.outputs]
                .iter()
                .all(|value| value.is_number())
            {
                // An infinite part can hide behind a missing one.
                batch
                    .slice(index..index + 1)
                    .check(self.config.backend)
                    .map_err(|error| error.after_rows(index))?;
                out.set_undetermined(index, shape.outputs);
            } else if !out.determined[index] && self.progress.sums.rows > 0 {
                // A row far from the others is allowed more noise than the bound above.
                out.determined[index] = self.pass_row(batch, index, false, scratch);
            }
        }
        Ok(())
    }

    /// How many of so many `rows` to predict at a time as a matrix product, in this memory. It is 0
    /// if solving for each output would be faster.
    #[cfg(not(one_lane))]
    fn rows_in_tiles(&self, rows: usize, memory: &[Chunk]) -> usize {
        let (terms, outputs) = (self.config.shape.terms(), self.config.shape.outputs);
        let pays = rows > 2 && outputs > 3 && terms * rows < 4 * outputs * (rows + terms);
        if const { T::COMPLEX || !cfg!(feature = "std") } || !pays {
            return 0;
        }
        let room =
            size_of_val(memory) / size_of::<Vector<T>>() / terms.div_ceil(Vector::<T>::LANES);
        // Each pass reads a row of R for each term, and writes to each row of the predictions in turn.
        // More rows than terms would save few reads, and scatter the writes.
        let most = terms.next_multiple_of(ROWS_IN_TILES).min(MOST_ROWS_IN_TILES);
        room.min(most) / ROWS_IN_TILES * ROWS_IN_TILES
    }

    /// Predicts rows that have been checked, `at_once` at a time. Returns `true` only if every
    /// prediction is finite.
    #[cfg(not(one_lane))]
    fn predict_in_tiles(
        &self,
        batch: &Batch<'_, T>,
        at_once: usize,
        out: &mut Outputs<'_, T>,
        mut memory: &mut [Chunk],
    ) -> bool {
        let Config { shape, backend, .. } = self.config;
        let width = shape.terms().div_ceil(Vector::<T>::LANES);
        let vectors: &mut [Vector<T>] = take_mut(&mut memory, at_once * width);
        let mut features = *batch;
        features.y.columns = 0;
        let mut is_finite = true;
        for (part, out) in out.predictions.chunks_mut(at_once * shape.outputs).enumerate() {
            let count = out.len() / shape.outputs;
            let rows = &mut vectors[..count.next_multiple_of(ROWS_IN_TILES) * width];
            for (index, row) in rows.chunks_exact_mut(width).take(count).enumerate() {
                self.order().load_row(backend, shape, &features, part * at_once + index, row);
            }
            rows[count * width..].clear();
            is_finite &= backend.predict_in_tiles(&self.factor(), rows, out);
        }
        // One NaN marks the whole row for the caller, as a missing feature does in a plain product.
        for index in (0..batch.len()).filter(|&index| batch.lacks_feature(index)) {
            out.predictions[index * shape.outputs] = T::from_f64(f64::NAN);
            is_finite = false;
        }
        is_finite
    }

    /// x·A⁻¹·xᴴ for row `index`, with A as in [`Engine::apply_inverse`].
    pub fn leverage(&self, batch: &Batch<'_, T>, index: usize, scratch: &mut [Chunk]) -> f64 {
        let Scratch { mut row, .. } = Scratch::new(self.config.shape, scratch);
        self.order().load_row(self.config.backend, self.config.shape, batch, index, row.values);
        row.pass_through(0, self.config.backend, &self.factor());
        row.leverage.widen() * self.progress.sums.unit
    }

    /// Sets `out` to the [leverage](Engine::leverage) of each row.
    ///
    /// # Panics
    /// If `out` is too short for the batch.
    #[cfg(feature = "std")]
    pub fn leverages(&self, batch: &Batch<'_, T>, out: &mut [f64], scratch: &mut [Chunk]) {
        // Fewer rows than this would leave most of the lanes idle.
        const FEWEST_ROWS: usize = 3;
        let out = &mut out[..batch.len()];
        if batch.len() < FEWEST_ROWS || self.is_reordered {
            for (index, leverage) in out.iter_mut().enumerate() {
                *leverage = self.leverage(batch, index, scratch);
            }
            return;
        }
        // Most models' terms fit on the stack.
        let count = self.config.shape.terms();
        let mut few = [bytemuck::Zeroable::zeroed(); 16];
        let mut many = std::vec![few[0]; if count > few.len() { count } else { 0 }];
        let terms = few.get_mut(..count).unwrap_or(&mut many);
        self.config.backend.leverages(&self.factor(), &batch.x, out, terms);
        out.iter_mut().for_each(|leverage| *leverage *= self.progress.sums.unit);
    }

    /// Takes a row through the factor. Returns whether the fit determines its prediction, and stops
    /// as soon as that is known unless it is to go `to_the_end`.
    fn pass_row(
        &self,
        batch: &Batch<'_, T>,
        index: usize,
        to_the_end: bool,
        scratch: &mut Scratch<'_, T>,
    ) -> bool {
        let (shape, backend, factor) = (self.config.shape, self.config.backend, self.factor());
        let (row, mut in_span) = (&mut scratch.row, true);
        self.order().load_row(backend, shape, batch, index, row.values);
        row.start(0, T::Real::zero());
        backend.eliminate(&factor, row);
        while row.next < shape.terms() && (in_span || to_the_end) {
            let solver = &mut Solver::new(shape, scratch.rest);
            in_span = in_span
                && (self.always_predicts
                    || is_noise(
                        row,
                        rounding(backend, &factor, row.next, solver),
                        &self.progress.sums,
                    ));
            row.skip();
            backend.eliminate(&factor, row);
        }
        in_span
    }

    /// Multiplies each row by `solver.solution`, into the first output's places in `out`. Returns a
    /// bound on the features' size.
    #[cfg(not(one_lane))]
    fn multiply(&self, batch: &Batch<'_, T>, solver: &mut Solver<'_, T>, out: &mut [T]) -> T::Real {
        let shape = self.config.shape;
        self.order().sort_by_term(solver.solution, solver.spare);
        let (constant, slopes) = if shape.intercept {
            solver.spare.clear();
            (0..shape.features).for_each(|j| solver.spare.put(j, solver.solution.at(j + 1)));
            (solver.solution.at(0), &*solver.spare)
        } else {
            (T::zero(), &*solver.solution)
        };
        let vectors = (size_of_val(solver.rest) / size_of::<Vector<T>>()).min(PRODUCT_VECTORS);
        let workspace = take_mut(&mut &mut *solver.rest, vectors);
        self.config.backend.multiply(&batch.x, constant, slopes, out, shape.outputs, workspace)
    }
}
