//! Taking one-row steps through the block kernel although there is a window to slide or there are
//! coefficients to record.

use leastwise_core::{Batch, Chunk, Outputs, Path, Real, Removal, Scalar, path_chunks};

use super::clock::Stepping;
use super::model::{Model, Wanted, Workspace};
use super::window::{append_row, as_batch};

/// In a shorter call, setting up costs more than blocks save.
const FEWEST_ROWS: usize = 64;

pub(super) struct StepBlocks<T: Scalar> {
    /// How many steps must go one at a time before another block is tried.
    waiting: usize,
    /// Each new row followed by the row that it pushes out of the window, and their results.
    values: Vec<T>,
    weights: Vec<T::Real>,
    predictions: Vec<T>,
    determined: Vec<bool>,
    coefficients: Vec<T>,
    path_memory: Vec<Chunk>,
}

impl<T: Scalar> StepBlocks<T> {
    /// `None` if the call's rows cannot go in blocks.
    #[inline]
    pub fn new(
        model: &Model<T>,
        stepping: Stepping<'_>,
        rows: usize,
        wanted: &Wanted<'_, T>,
    ) -> Option<Self> {
        if rows < FEWEST_ROWS || !matches!(stepping, Stepping::Batches(1)) || wanted.out.is_none() {
            return None;
        }
        let chunks = match &wanted.recorder {
            Some(recorder) => path_chunks::<T>(model.engine.config().shape)
                .filter(|_| recorder.needs_only_coefficients())?,
            None => 0,
        };
        let (values, weights, predictions, determined, coefficients) = Default::default();
        Some(Self {
            waiting: 0,
            values,
            weights,
            predictions,
            determined,
            coefficients,
            path_memory: vec![Chunk::ZERO; chunks],
        })
    }

    /// Takes a block from the start of `rows`, and returns its length: 0 if the next step must go
    /// alone.
    pub fn take(
        &mut self,
        model: &mut Model<T>,
        rows: &Batch<'_, T>,
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) -> usize {
        let (Wanted { out: Some(mut out), mut recorder }, 0) = (wanted, self.waiting) else {
            self.waiting = self.waiting.saturating_sub(1);
            return 0;
        };
        let Model { engine, clock, queue, .. } = model;
        let (config, scratch) = (*engine.config(), &mut space.chunks);
        let outputs = config.shape.outputs;
        // Removals are checked as if they all came first, which needs most of the window to be
        // left.
        let most = queue.as_ref().map_or(rows.len(), |queue| rows.len().min(queue.len() / 3));
        let mut steps = engine.block_room(most, queue.is_some(), scratch);
        if let Some(queue) = queue {
            self.values.clear();
            self.weights.clear();
            let leavers = queue.leavers(clock).take(steps).enumerate();
            steps = leavers
                .map(|(row, (values, weight))| {
                    append_row(rows, row, &mut self.values);
                    self.values.extend_from_slice(values);
                    self.weights.extend([rows.given_weight(row), weight]);
                })
                .count();
        }
        if steps == 0 {
            return 0;
        }

        self.coefficients.resize(steps * config.shape.terms() * outputs, T::zero());
        let path = recorder.as_mut().map(|recorder| {
            recorder.before_block(engine, scratch);
            Path { coefficients: &mut self.coefficients, memory: &mut self.path_memory }
        });
        let (rows, out) = (rows.slice(0..steps), out.slice(0..steps, outputs));
        let learned = if let Some(queue) = queue {
            self.predictions.resize(2 * steps * outputs, T::zero());
            self.determined.resize(2 * steps, false);
            let removal = Removal {
                fade: config.decay.growth(queue.lifetime()).recip(),
                limit: T::Real::CANCELLATION,
            };
            let both =
                Outputs { predictions: &mut self.predictions, determined: &mut self.determined };
            let learned = as_batch(&config, &self.values, &self.weights)
                .is_ok_and(|pairs| engine.learn_block(&pairs, Some(removal), both, path, scratch));
            for (step, (to, from)) in out
                .predictions
                .chunks_exact_mut(outputs)
                .zip(self.predictions.chunks_exact(2 * outputs))
                .enumerate()
            {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
                out.determined[step] = self.determined[2 * step];
            }
            learned
        } else {
            engine.learn_block(&rows, None, out, path, scratch)
        };
        if !learned {
            self.waiting = steps - 1;
            return 0;
        }

        if let Some(recorder) = recorder {
            recorder.after_block(engine, &mut self.coefficients);
        }
        match queue {
            Some(queue) => queue.follow_block(&rows, engine, clock, space),
            None => clock.skip(steps as u64),
        }
        clock.batch_size = 1;
        steps
    }
}
