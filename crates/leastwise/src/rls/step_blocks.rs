//! Taking steps through the block kernel although there is work to do between them: a window to
//! slide, statistics to record, or the rows of a small batch to predict.
//!
//! The kernel can give the coefficients after every row. Those from before a step predict its rows.

use leastwise_core::{
    Batch, Chunk, Downdate, Growth, Outputs, Path, Real, Scalar, Shape, Traces, path_chunks,
};

use super::clock::{Clock, Stepping};
use super::model::{Model, Wanted, Workspace};
use super::window::{append_row, as_batch};
use crate::stats::{Fit, Needs};

/// In a shorter call, setting up costs more than blocks save.
const FEWEST_ROWS: usize = 64;
/// The most rows that are looked at for one block.
const MOST_ROWS: usize = 256;
/// A block that a row cuts shorter than this is not worth taking.
const SHORTEST_CUT: usize = 8;
/// A larger step is predicted faster from a frozen fit, unless coefficients are wanted anyway.
pub(super) const LARGEST_STEP: usize = 20;

pub(super) struct StepBlocks<T: Scalar> {
    /// How many steps must go one at a time before another block is tried.
    waiting: usize,
    /// How many blocks in a row the kernel has declined.
    declined: u32,
    needs: Needs,
    largest_step: usize,
    /// The working memory for coefficients, if they are needed.
    path_chunks: Option<usize>,
    /// Each new row followed by the row that it pushes out of the window, and their results.
    values: Vec<T>,
    weights: Vec<T::Real>,
    predictions: Vec<T>,
    determined: Vec<bool>,
    /// The coefficients from before the block, and then after each of its rows.
    coefficients: Vec<T>,
    /// For each row, the first row of its step, and the share of its weight that it keeps.
    firsts: Vec<usize>,
    shares: Vec<T::Real>,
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
        let (slides, recorder) = (model.queue.is_some(), wanted.recorder.as_ref());
        let is_steady = matches!(stepping, Stepping::Batches(1));
        if rows < FEWEST_ROWS || wanted.out.is_none() || (slides && !is_steady) {
            return None;
        }
        let (needs, largest_step) = match recorder {
            Some(recorder) => {
                let needs = recorder.needs(&model.engine)?;
                (needs, if needs.path && !needs.leverages { MOST_ROWS } else { 1 })
            }
            None => (Needs { path: !slides, ..Needs::default() }, LARGEST_STEP),
        };
        let shape = model.engine.config().shape;
        let path_chunks = if needs.path { Some(path_chunks::<T>(shape)?) } else { None };
        let (values, weights, predictions, determined, coefficients, firsts, shares) =
            Default::default();
        Some(Self {
            waiting: 0,
            declined: 0,
            needs,
            largest_step,
            path_chunks,
            values,
            weights,
            predictions,
            determined,
            coefficients,
            firsts,
            shares,
        })
    }

    /// Takes a block of whole steps from the start of `rows`, and returns its length: 0 if the next
    /// step must go alone.
    pub fn take(
        &mut self,
        model: &mut Model<T>,
        (rows, stepping): (&Batch<'_, T>, Stepping<'_>),
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) -> usize {
        let (Wanted { out: Some(mut out), mut recorder }, 0) = (wanted, self.waiting) else {
            self.waiting = self.waiting.saturating_sub(1);
            return 0;
        };
        let length = self.plan(model, (rows, stepping), space);
        if length == 0 {
            return 0;
        }
        let Model { engine, clock, queue, .. } = model;
        let (config, Workspace { chunks: scratch, path: memory, .. }) =
            (*engine.config(), &mut *space);
        let (outputs, width) = (config.shape.outputs, config.shape.terms() * config.shape.outputs);
        let path = self.path_chunks.map(|chunks| {
            memory.resize(chunks.max(memory.len()), Chunk::ZERO);
            self.coefficients.clear();
            Fit::new(engine, scratch).coefficients(&mut self.coefficients);
            self.coefficients.resize((length + 1) * width, T::zero());
            Path { coefficients: &mut self.coefficients[width..], memory }
        });
        let shares = recorder.as_mut().filter(|_| self.needs.shares).map(|recorder| {
            recorder.before_block(engine);
            self.shares.resize(length, T::Real::narrow(0.0));
            &mut self.shares[..]
        });
        let traces = Traces { path, conversion_factors: shares };
        let (rows, mut out) = (rows.slice(0..length), out.slice(0..length, outputs));
        let learned = if let Some(queue) = queue {
            self.predictions.resize(2 * length * outputs, T::zero());
            self.determined.resize(2 * length, false);
            let fade = config.decay.growth(queue.lifetime()).recip();
            let removal = Downdate { fade, limit: T::Real::CANCELLATION };
            let both =
                Outputs { predictions: &mut self.predictions, determined: &mut self.determined };
            let learned = as_batch(&config, &self.values, &self.weights).is_ok_and(|pairs| {
                engine.learn_block(&pairs, Some(removal), both, traces, scratch)
            });
            let new_rows = self.predictions.chunks_exact(2 * outputs);
            for (step, (to, from)) in
                out.predictions.chunks_exact_mut(outputs).zip(new_rows).enumerate()
            {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
                out.determined[step] = self.determined[2 * step];
            }
            learned
        } else {
            engine.learn_block(&rows, None, out.slice(0..length, outputs), traces, scratch)
        };
        if !learned {
            // In a window that is hardly longer than the model is wide, nearly all are declined.
            let steps = self.firsts.iter().enumerate().filter(|(row, first)| row == *first).count();
            (self.waiting, self.declined) =
                ((steps << self.declined.min(5)) - 1, self.declined.saturating_add(1));
            return 0;
        }
        self.declined = 0;

        if let Some(recorder) = recorder {
            // Residuals are against all the rows before, so they come first.
            if self.needs.shares {
                recorder.record_shares((&rows, out.predictions), &self.shares, &space.growths);
            }
            if self.needs.path {
                recorder.record_path(engine, &mut self.coefficients, &self.firsts);
            }
        }
        self.predict_from_openings(config.shape, &rows, out);
        match queue {
            Some(queue) => {
                queue.follow_block(&rows, engine, clock, space);
                clock.batch_size = 1;
            }
            None => clock.pass(&stepping, 0..length),
        }
        length
    }

    /// Works out the next block's steps, and a window's leavers. Returns its rows.
    fn plan(
        &mut self,
        model: &mut Model<T>,
        (rows, stepping): (&Batch<'_, T>, Stepping<'_>),
        space: &mut Workspace,
    ) -> usize {
        let (Model { engine, clock, queue, .. }, scratch) = (model, &mut space.chunks);
        let config = *engine.config();
        self.firsts.clear();
        let mut length = if let Stepping::Batches(1) = stepping {
            // Removals are checked as if they all came first, which needs most of the window to be
            // left.
            let most = queue.as_ref().map_or(rows.len(), |queue| rows.len().min(queue.len() / 3));
            let growth = config.decay.growth(1.0);
            let length = engine.block_room(most, Growth::Steady(growth), queue.is_some(), scratch);
            space.growths[..length].fill(growth);
            self.firsts.extend(0..length);
            length
        } else {
            let elapsed = &mut space.growths[..engine.most_in_block().min(MOST_ROWS)];
            let count = self.find_steps(*clock, (stepping, rows.len()), elapsed);
            config.decay.growths(config.backend, &mut space.growths[..count]);
            let room = engine.block_room(count, Growth::Each(&space.growths), false, scratch);
            // Looking ahead in vain costs as much as several steps.
            self.waiting = if room == 0 && count > 16 { 7 } else { 0 };
            self.firsts.get(room).copied().unwrap_or(room)
        };
        let reach = self.needs.reach(&rows.slice(0..length));
        if reach < length {
            (length, self.waiting) =
                if reach < SHORTEST_CUT { (0, SHORTEST_CUT) } else { (self.firsts[reach], 1) };
        }
        if let Some(queue) = queue {
            self.values.clear();
            self.weights.clear();
            for (row, (values, weight)) in queue.leavers(clock).take(length).enumerate() {
                append_row(rows, row, &mut self.values);
                self.values.extend_from_slice(values);
                self.weights.extend([rows.given_weight(row), weight]);
            }
            length = self.weights.len() / 2;
        }
        self.firsts.truncate(length);
        length
    }

    /// Notes as many whole steps as have room in `elapsed`, and returns their rows.
    fn find_steps(
        &mut self,
        mut clock: Clock,
        (stepping, rows): (Stepping<'_>, usize),
        elapsed: &mut [f64],
    ) -> usize {
        loop {
            let first = self.firsts.len();
            let singles = clock.pass_singles(stepping.slice(first..rows), &mut elapsed[first..]);
            self.firsts.extend(first..first + singles);
            let first = first + singles;
            let Some(step) = (first < rows).then(|| clock.next(stepping, first, rows)) else {
                return first;
            };
            let fits = !step.stays_open
                && step.rows.end <= elapsed.len()
                && step.rows.len() <= self.largest_step;
            let Some(gap) = step.elapsed.filter(|_| fits) else { return first };
            elapsed[step.rows.clone()].fill(0.0);
            elapsed[first] = gap;
            self.firsts.resize(step.rows.end, first);
        }
    }

    /// The kernel has predicted each row from all before it, which is right only for a step's
    /// first.
    fn predict_from_openings(&self, shape: Shape, rows: &Batch<'_, T>, out: Outputs<'_, T>) {
        let (x, outputs, width) = (rows.x(), shape.outputs, shape.terms() * shape.outputs);
        for (row, &first) in self.firsts.iter().enumerate().filter(|(row, first)| *row > **first) {
            let (constants, slopes) = self.coefficients[first * width..][..width]
                .split_at(usize::from(shape.intercept) * outputs);
            for (output, prediction) in
                out.predictions[row * outputs..][..outputs].iter_mut().enumerate()
            {
                let products =
                    x.row(row).enumerate().map(|(j, value)| value * slopes[j * outputs + output]);
                let sum = products
                    .fold(constants.get(output).copied().unwrap_or(T::zero()), |sum, product| {
                        sum + product
                    });
                out.determined[row] &= sum.is_number();
                *prediction = if sum.is_number() { sum } else { T::zero() };
            }
        }
    }
}
