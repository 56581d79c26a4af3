//! Taking rows through an engine step by step.

use std::convert::Infallible;
use std::ops::Range;

use leastwise_core::{
    Batch, Chunk, Config, Engine, Error, Growth, Matrix, Outputs, Scalar, Settings, Shape,
    scratch_chunks,
};

use super::clock::{Clock, Step, Stepping};
use super::step_blocks::{LARGEST_STEP, StepBlocks};
use super::window::Queue;
use crate::Stat;
use crate::stats::{HeapEngine, Recorder};

/// Working memory, which any number of models of one shape can share.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub chunks: Vec<Chunk>,
    /// The fades of a run of rows. Its capacity is fixed.
    pub growths: Vec<f64>,
    /// For the coefficients after every row of a block. It grows when they are first wanted.
    pub path: Vec<Chunk>,
}

impl Workspace {
    pub const RUN: usize = 1024;

    pub fn new<T: Scalar>(shape: Shape) -> Self {
        Self {
            chunks: vec![Chunk::ZERO; scratch_chunks::<T>(shape, true)],
            growths: vec![1.0; Self::RUN],
            path: Vec::new(),
        }
    }
}

/// Working memory for only reading a model.
pub(crate) fn scratch<T: Scalar>(shape: Shape) -> Vec<Chunk> {
    vec![Chunk::ZERO; scratch_chunks::<T>(shape, false)]
}

/// Roughly how long a row takes to learn, or with `stats` to filter.
pub(crate) fn row_nanoseconds(config: &Config, stats: Option<&[Stat]>) -> f64 {
    let (terms, outputs) = (config.shape.terms() as f64, config.shape.outputs as f64);
    let inverts = |stat: &Stat| matches!(stat, Stat::Stderr | Stat::T | Stat::P | Stat::Covariance);
    let tops_up = config.tops_up_ridge();
    let repeats = match stats {
        Some(stats) if stats.iter().any(inverts) || tops_up => 4.0 * terms,
        Some(stats) if !stats.is_empty() || config.window.is_some() => 6.0,
        _ if tops_up || config.decay.forgetting() < 0.8 => 6.0,
        _ => 1.0,
    };
    (terms + outputs) * (1.2 + terms / 40.0) * repeats
}

/// Everything that a model has learned.
#[derive(Clone)]
pub(crate) struct Model<T: Scalar> {
    pub engine: HeapEngine<T>,
    /// While the clock has a step open, the fit from before it, which predicts the rest of its
    /// rows.
    pub opening: HeapEngine<T>,
    pub clock: Clock,
    pub queue: Option<Queue<T>>,
}

/// What a call wants to know about its rows.
pub(crate) struct Wanted<'a, T: Scalar> {
    pub out: Option<Outputs<'a, T>>,
    /// Needs `out`.
    pub recorder: Option<&'a mut Recorder<T>>,
}

impl<T: Scalar> Wanted<'_, T> {
    pub const NOTHING: Self = Self { out: None, recorder: None };

    #[inline]
    pub fn slice(&mut self, rows: Range<usize>, outputs: usize) -> Wanted<'_, T> {
        Wanted {
            out: self.out.as_mut().map(|out| out.slice(rows, outputs)),
            recorder: self.recorder.as_deref_mut(),
        }
    }
}

impl<T: Scalar> Model<T> {
    pub fn new(settings: &Settings<'_, T>) -> Result<Self, Error> {
        let queue = Queue::new(&settings.config()?)?;
        let engine = Engine::new(settings, |chunks| vec![Chunk::ZERO; chunks])?;
        Ok(Self { opening: engine.clone(), engine, clock: Clock::default(), queue })
    }

    pub fn window_rows(&self) -> usize {
        self.queue.as_ref().map_or(0, Queue::len)
    }

    pub fn reset(&mut self) {
        self.engine.reset();
        self.clock = self.clock.restarted();
        if let Some(queue) = &mut self.queue {
            queue.clear();
        }
    }

    /// Checks the rows' times, and that a window has room for them. `afresh` is for a model that
    /// is about to be reset.
    #[inline]
    pub fn check_steps(
        &self,
        stepping: Stepping<'_>,
        rows: usize,
        afresh: bool,
    ) -> Result<(), Error> {
        let (mut clock, mut first) = (if afresh { self.clock.restarted() } else { self.clock }, 0);
        clock.check(stepping)?;
        let Some(queue) = &self.queue else { return Ok(()) };
        let steps = std::iter::from_fn(|| {
            let step = (first < rows).then(|| clock.next(stepping, first, rows))?;
            first = step.rows.end;
            Some((clock, step.rows.len()))
        });
        queue.check_steps(if afresh { 0 } else { queue.len() }, rows, steps)
    }

    /// Forgets every row and the ridge, to fit a stretch that will be merged into an earlier fit.
    pub fn start_stretch(&mut self) {
        self.reset();
        self.engine.restart_without_ridge();
    }

    /// Learns rows whose times the clock has checked.
    #[inline]
    pub fn run(
        &mut self,
        batch: &Batch<'_, T>,
        stepping: Stepping<'_>,
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) {
        let Ok(()) = self.between_renewals(stepping, batch.len(), wanted, |model, rows, wanted| {
            model.run_part(&batch.slice(rows.clone()), stepping.slice(rows), wanted, space);
            Ok::<_, Infallible>(())
        });
    }

    /// As [`Model::run`], for rows whose values are checked as they are learned. After an error,
    /// the model may have taken rows before the bad one.
    pub fn check_and_run(
        &mut self,
        (x, y): (Matrix<'_, T>, Matrix<'_, T>),
        weights: Option<&[T::Real]>,
        stepping: Stepping<'_>,
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) -> Result<(), Error> {
        self.between_renewals(stepping, x.rows(), wanted, |model, rows, wanted| {
            let (x, y) = (x.slice(rows.clone()), y.slice(rows.clone()));
            let weights = weights.map(|weights| &weights[rows.clone()]);
            let learned = if model.is_steady(stepping, rows.len(), &wanted) {
                let fades = model.skip_steady(rows.len());
                model.engine.check_and_learn(x, y, weights, fades, wanted.out, &mut space.chunks)
            } else {
                let batch = Batch::new(model.engine.config(), x, y, weights);
                batch.map(|batch| {
                    model.run_part(&batch, stepping.slice(rows.clone()), wanted, space)
                })
            };
            learned.map_err(|error| error.after_rows(rows.start))
        })
    }

    /// Has `take` learn the rows, and renews the guard between them where that is due.
    #[inline(always)]
    fn between_renewals<E>(
        &mut self,
        stepping: Stepping<'_>,
        rows: usize,
        mut wanted: Wanted<'_, T>,
        mut take: impl FnMut(&mut Self, Range<usize>, Wanted<'_, T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (outputs, mut first, mut is_renewed) = (self.engine.config().shape.outputs, 0, false);
        loop {
            let renewal =
                self.clock.next_renewal(self.engine.config(), &stepping, first..rows, is_renewed);
            let end = renewal.unwrap_or(rows);
            if end > first {
                take(self, first..end, wanted.slice(first..end, outputs))?;
            }
            if renewal.is_none() {
                return Ok(());
            }
            self.engine.renew_guard();
            (first, is_renewed) = (end, true);
        }
    }

    #[inline]
    fn run_part(
        &mut self,
        batch: &Batch<'_, T>,
        stepping: Stepping<'_>,
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) {
        if self.is_steady(stepping, batch.len(), &wanted) {
            let fades = self.skip_steady(batch.len());
            self.engine.learn(batch, fades, wanted.out, &mut space.chunks);
        } else if self.queue.is_some() || wanted.recorder.is_some() {
            self.run_stepwise(batch, stepping, wanted, space);
        } else {
            self.run_in_runs(batch, stepping, wanted, space);
        }
    }

    /// Whether each row is a step one unit after the last, with nothing to do between rows.
    #[inline]
    fn is_steady(&self, stepping: Stepping<'_>, rows: usize, wanted: &Wanted<'_, T>) -> bool {
        let row_is_step =
            matches!((stepping, rows), (Stepping::Batches(1), _) | (Stepping::Whole, 1));
        row_is_step && self.queue.is_none() && wanted.recorder.is_none()
    }

    /// Moves the clock past steady rows, and returns their fades.
    #[inline]
    fn skip_steady(&mut self, rows: usize) -> Growth<'static> {
        self.clock.skip(rows as u64);
        self.clock.batch_size = 1;
        Growth::Steady(self.engine.config().decay.growth(1.0))
    }

    /// Gathers steps that need no frozen fit into runs, so that blocks can span them.
    fn run_in_runs(
        &mut self,
        batch: &Batch<'_, T>,
        stepping: Stepping<'_>,
        mut wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) {
        let (outputs, rows) = (self.engine.config().shape.outputs, batch.len());
        let (mut run, mut blocks) = (0..0, StepBlocks::new(self, stepping, rows, &wanted));
        while run.end < rows {
            run.end += self
                .clock
                .pass_singles(stepping.slice(run.end..rows), &mut space.growths[run.len()..]);
            let before = self.clock;
            let step = self.clock.next(stepping, run.end, rows);
            let needs_frozen_fit =
                wanted.out.is_some() && (step.rows.len() > 1 || step.elapsed.is_none());
            let joins = !needs_frozen_fit && !step.stays_open && step.rows.len() <= Workspace::RUN;
            if !joins || run.len() + step.rows.len() > Workspace::RUN {
                self.learn_run(
                    &batch.slice(run.clone()),
                    wanted.slice(run.clone(), outputs),
                    space,
                );
                run.start = run.end;
            }
            if joins {
                space.growths[run.len()..][..step.rows.len()].fill(0.0);
                space.growths[run.len()] = step.elapsed.unwrap_or(0.0);
                run.end = step.rows.end;
                continue;
            }
            let (after, rest) = (std::mem::replace(&mut self.clock, before), run.end..rows);
            let mut taken =
                blocks.as_mut().filter(|_| step.rows.len() <= LARGEST_STEP).map_or(0, |blocks| {
                    let rows = (&batch.slice(rest.clone()), stepping.slice(rest.clone()));
                    blocks.take(self, rows, wanted.slice(rest, outputs), space)
                });
            if taken == 0 {
                (self.clock, taken) = (after, step.rows.len());
                self.take_step(
                    &batch.slice(step.rows.clone()),
                    &step,
                    wanted.slice(step.rows.clone(), outputs),
                    space,
                );
            }
            run = run.end + taken..run.end + taken;
        }
        self.learn_run(&batch.slice(run.clone()), wanted.slice(run, outputs), space);
    }

    /// Learns rows whose elapsed times are in the workspace.
    fn learn_run(&mut self, rows: &Batch<'_, T>, wanted: Wanted<'_, T>, space: &mut Workspace) {
        if !rows.is_empty() {
            let Config { decay, backend, .. } = *self.engine.config();
            decay.growths(backend, &mut space.growths[..rows.len()]);
            self.engine.learn(rows, Growth::Each(&space.growths), wanted.out, &mut space.chunks);
        }
    }

    fn run_stepwise(
        &mut self,
        batch: &Batch<'_, T>,
        stepping: Stepping<'_>,
        mut wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) {
        let outputs = self.engine.config().shape.outputs;
        // When only the final fit is wanted, one rebuild is cheaper than many removals.
        let defers = wanted.out.is_none()
            && self.queue.as_ref().is_some_and(|queue| queue.len() < 8 * batch.len());
        let mut blocks = StepBlocks::new(self, stepping, batch.len(), &wanted);
        let mut first = 0;
        while first < batch.len() {
            if let Some(blocks) = &mut blocks {
                let rest = first..batch.len();
                let taken = blocks.take(
                    self,
                    (&batch.slice(rest.clone()), stepping.slice(rest.clone())),
                    wanted.slice(rest, outputs),
                    space,
                );
                if taken > 0 {
                    first += taken;
                    continue;
                }
            }
            let before = self.clock;
            let step = self.clock.next(stepping, first, batch.len());
            let (rows, is_last) = (batch.slice(step.rows.clone()), step.rows.end == batch.len());
            match &mut self.queue {
                Some(queue) if defers && !is_last => queue.pass(&rows, &self.clock),
                Some(queue) if defers && first > 0 => {
                    queue.rebuild(&mut self.engine, &before, space);
                    self.take_step(&rows, &step, Wanted::NOTHING, space);
                }
                _ => self.take_step(&rows, &step, wanted.slice(step.rows.clone(), outputs), space),
            }
            first = step.rows.end;
        }
    }

    /// Takes the rows of one step, or of the part of it that is in this call.
    fn take_step(
        &mut self,
        rows: &Batch<'_, T>,
        step: &Step,
        wanted: Wanted<'_, T>,
        space: &mut Workspace,
    ) {
        let Wanted { mut out, mut recorder } = wanted;
        let growth = step.elapsed.map_or(1.0, |elapsed| self.engine.config().decay.growth(elapsed));
        if step.stays_open && step.elapsed.is_some() {
            self.opening.copy_from(&self.engine);
        }
        let frozen = if step.elapsed.is_some() { &self.engine } else { &self.opening };
        // The only row of a step gets its prediction free on its way through the factor.
        let is_alone = rows.len() == 1
            && step.elapsed.is_some()
            && !recorder.as_ref().is_some_and(|recorder| recorder.looks_back());
        if let Some(mut out) = out.take_if(|_| !is_alone) {
            frozen.predict(rows, out.slice(0..rows.len(), rows.y().columns()), &mut space.chunks);
            if let Some(recorder) = &mut recorder {
                recorder.before(frozen, rows, &out, &mut space.chunks);
            }
        }

        let Some(recorder) = recorder else {
            if is_alone {
                self.engine.learn(rows, Growth::Steady(growth), out, &mut space.chunks);
            } else {
                self.engine.fade(growth, &mut space.chunks);
                self.engine.learn(rows, Growth::Steady(1.0), None, &mut space.chunks);
            }
            return self.slide(rows, space);
        };
        for index in 0..rows.len() {
            let growth = if index == 0 { growth } else { 1.0 };
            let has_residuals = self.engine.learn_one(
                rows,
                index,
                growth,
                out.take(),
                recorder.residuals(),
                &mut space.chunks,
            );
            self.slide(&rows.slice(index..index + 1), space);
            recorder.after(&self.engine, has_residuals, &mut space.chunks);
        }
    }

    #[inline]
    fn slide(&mut self, rows: &Batch<'_, T>, space: &mut Workspace) {
        if let Some(queue) = &mut self.queue {
            queue.slide(rows, &mut self.engine, &self.clock, space);
        }
    }
}
