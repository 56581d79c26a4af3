//! The models of one group. Its targets share one until a row has only some of them.

use leastwise_core::{Batch, Chunk, Error, Matrix, Shape, StateVisitor};

use super::TableError;
use super::plan::Plan;
use super::results::{Readings, Sink};
use super::stage::Run;
use crate::Stat;
use crate::rls::{Learned, Model, Stepping, Wanted, Workspace, scratch};

/// Working memory, which every group of one thread shares.
pub(super) struct Desk {
    space: Workspace,
    readings: Readings,
    /// For coefficients alone, if the call wants no statistics of its own.
    paths: Option<Readings>,
    /// The targets of one part.
    targets: Vec<f64>,
}

impl Desk {
    pub fn new(plan: &Plan, stats: &[Stat]) -> Result<Self, TableError> {
        let (space, readings) =
            (Workspace::new::<f64>(plan.shape()), Readings::new(plan.shape(), stats)?);
        let paths =
            stats.is_empty().then(|| Readings::new(plan.shape(), &[Stat::Coef])).transpose()?;
        Ok(Self { space, readings, paths, targets: Vec::new() })
    }

    pub fn has_stats(&self) -> bool {
        self.paths.is_none()
    }

    /// Has `run` record coefficients, in a call that wants no statistics.
    pub fn with_paths<R>(&mut self, run: impl FnOnce(&mut Self) -> R) -> R {
        let swap = |desk: &mut Self| {
            desk.paths.iter_mut().for_each(|paths| std::mem::swap(paths, &mut desk.readings))
        };
        swap(self);
        let result = run(self);
        swap(self);
        result
    }
}

/// A model of the targets that have so far been missing in the same rows.
#[derive(Clone)]
pub(super) struct Part {
    /// In ascending order.
    pub targets: Vec<usize>,
    pub model: Model<f64>,
    /// The rows learned, those that have left a window included.
    pub learned: u64,
    /// The same before the latest step, until it has reached `min_rows`.
    learned_before: u64,
}

impl Part {
    /// The part for the targets that `keep` accepts.
    fn select(&self, keep: impl Fn(usize) -> bool) -> Result<Self, Error> {
        let picks: Vec<usize> =
            (0..self.targets.len()).filter(|&i| keep(self.targets[i])).collect();
        let targets = picks.iter().map(|&pick| self.targets[pick]).collect();
        Ok(Self { targets, model: self.model.select_outputs(&picks)?, ..*self })
    }

    /// The first row of `y` that has some of the part's targets but not all.
    fn first_gap(&self, y: Matrix<'_, f64>) -> Option<usize> {
        let (&first, others) = self.targets.split_first()?;
        others.iter().fold(None, |found, &other| {
            let mut rows = 0..found.unwrap_or(y.rows());
            rows.find(|&row| y.get(row, first).is_nan() != y.get(row, other).is_nan()).or(found)
        })
    }

    #[inline]
    fn batch<'a>(&self, run: &Run<'a>, targets: &'a mut Vec<f64>) -> Result<Batch<'a, f64>, Error> {
        let mut y = run.y;
        if self.targets.len() < y.columns() {
            targets.clear();
            for &target in &self.targets {
                targets.extend((0..y.rows()).map(|row| y.get(row, target)));
            }
            y = Matrix::column_major(targets, y.rows(), self.targets.len())?;
        }
        Batch::new(self.model.engine.config(), run.x, y, run.weights)
    }

    #[inline]
    fn learn(
        &mut self,
        plan: &Plan,
        run: &Run<'_>,
        desk: &mut Desk,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let (batch, shape) =
            (self.batch(run, &mut desk.targets)?, self.model.engine.config().shape);
        let withheld = self.too_early(&batch, run.stepping, plan.spec.min_rows);
        if sink.is_wanted() {
            let (out, recorder) = desk.readings.start(run.len(), shape.outputs);
            self.model.run(
                &batch,
                run.stepping,
                Wanted { out: Some(out), recorder },
                &mut desk.space,
            );
            sink.write(&mut desk.readings, (shape, &self.targets, run.y.columns()), withheld);
        } else {
            self.model.run(&batch, run.stepping, Wanted::NOTHING, &mut desk.space);
        }
        self.learned = match plan.config.window {
            Some(_) => self.learned + learnable(&batch, 0..batch.len()),
            None => self.model.engine.weight_sums().rows,
        };
        Ok(())
    }

    /// How many of the rows that are about to be learned come too early for a prediction.
    #[inline]
    fn too_early(
        &mut self,
        batch: &Batch<'_, f64>,
        stepping: Stepping<'_>,
        min_rows: u64,
    ) -> usize {
        let (mut clock, mut learned, mut first) = (self.model.clock, self.learned, 0);
        while first < batch.len() && self.learned_before < min_rows {
            let step = clock.next(stepping, first, batch.len());
            if step.elapsed.is_some() {
                self.learned_before = learned;
            }
            if self.learned_before < min_rows {
                first = step.rows.end;
                learned += learnable(batch, step.rows);
            }
        }
        first
    }
}

fn learnable(batch: &Batch<'_, f64>, rows: std::ops::Range<usize>) -> u64 {
    rows.filter(|&row| batch.weight(row) > 0.0).count() as u64
}

#[derive(Clone)]
pub(super) struct Fits {
    /// In the order of their first targets.
    pub parts: Vec<Part>,
    min_rows: u64,
}

impl Fits {
    pub fn new(plan: &Plan) -> Self {
        let (targets, model) = ((0..plan.shape().outputs).collect(), plan.model());
        Self {
            parts: vec![Part { targets, model, learned: 0, learned_before: 0 }],
            min_rows: plan.spec.min_rows,
        }
    }

    /// The model whose window holds the most rows.
    pub fn fullest(&self) -> &Model<f64> {
        let models = self.parts.iter().map(|part| &part.model);
        models.max_by_key(|model| model.window_rows()).unwrap_or(&self.parts[0].model)
    }

    /// Whether every prediction is simply a row times the coefficients.
    pub fn is_settled(&self) -> bool {
        let is_settled = |part: &Part| {
            part.learned >= self.min_rows && !part.model.engine.undetermined().any(|is| is)
        };
        self.parts.iter().all(is_settled)
    }

    /// Learns the rows, and writes what each fit said of them before.
    #[inline]
    pub fn learn(
        &mut self,
        plan: &Plan,
        run: &Run<'_>,
        desk: &mut Desk,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        self.in_shared_runs(run, |part, rows| {
            part.learn(plan, &run.slice(rows.clone()), desk, sink.skip(rows.start))
        })
    }

    pub fn remove(&mut self, run: &Run<'_>, desk: &mut Desk) -> Result<(), Error> {
        self.in_shared_runs(run, |part, rows| {
            let batch = part.batch(&run.slice(rows), &mut desk.targets)?;
            part.model.remove(&batch, &mut desk.space.chunks)?;
            let rows = part.model.engine.weight_sums().rows;
            (part.learned, part.learned_before) = (rows, rows);
            Ok(())
        })
    }

    /// Calls `take` with each part and stretches of the rows, splitting a part where a row has only
    /// some of its targets.
    #[inline]
    fn in_shared_runs(
        &mut self,
        run: &Run<'_>,
        mut take: impl FnMut(&mut Part, std::ops::Range<usize>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut first = 0;
        loop {
            let rest = run.y.slice(first..run.len());
            let gap = self.parts.iter().filter_map(|part| part.first_gap(rest)).min();
            let end = gap.map_or(run.len(), |gap| first + gap);
            self.parts.iter_mut().try_for_each(|part| take(part, first..end))?;
            if gap.is_none() {
                return Ok(());
            }
            self.refine(|target| run.y.get(end, target).is_nan().into())?;
            first = end;
        }
    }

    /// Splits the parts until the targets of each have the same `class`.
    #[cold]
    fn refine(&mut self, class: impl Fn(usize) -> usize) -> Result<(), Error> {
        let mut index = 0;
        while let Some(part) = self.parts.get(index) {
            let first = class(part.targets[0]);
            if part.targets.iter().any(|&target| class(target) != first) {
                let others = part.select(|target| class(target) != first)?;
                self.parts[index] = part.select(|target| class(target) == first)?;
                self.parts.push(others);
            }
            index += 1;
        }
        self.parts.sort_by_key(|part| part.targets[0]);
        Ok(())
    }

    /// Writes what the fits as they stand say of the rows.
    #[inline]
    pub fn predict(
        &self,
        plan: &Plan,
        run: &Run<'_>,
        desk: &mut Desk,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        for part in &self.parts {
            let (engine, scratch) = (&part.model.engine, &mut desk.space.chunks);
            let shape = engine.config().shape;
            let no_targets = Matrix::strided(&[0.0], run.len(), shape.outputs, (0, 0))?;
            let (mut out, recorder) = desk.readings.start(run.len(), shape.outputs);
            engine.check_and_predict(run.x, out.slice(0..run.len(), shape.outputs), scratch)?;
            if let Some(recorder) = recorder {
                let batch = Batch::new(engine.config(), run.x, no_targets, run.weights)?;
                recorder.before(engine, &batch, &out, scratch);
                (0..run.len()).for_each(|_| recorder.after(engine, false, scratch));
            }
            let withheld = if part.learned < plan.spec.min_rows { run.len() } else { 0 };
            sink.write(&mut desk.readings, (shape, &part.targets, plan.shape().outputs), withheld);
        }
        Ok(())
    }

    /// For each target, the first target of its part.
    fn leaders(&self) -> Vec<usize> {
        let mut leaders = vec![0; self.parts.iter().map(|part| part.targets.len()).sum()];
        for part in &self.parts {
            part.targets.iter().for_each(|&target| leaders[target] = part.targets[0]);
        }
        leaders
    }

    /// Adds the rows of `later`. After an error, some parts may have done so.
    pub fn merge(&mut self, mut later: Self, scratch: &mut [Chunk]) -> Result<(), Error> {
        let (ours, theirs) = (self.leaders(), later.leaders());
        self.refine(|target| theirs[target])?;
        later.refine(|target| ours[target])?;
        for (part, later) in self.parts.iter_mut().zip(&later.parts) {
            let steps = part.model.clock.steps;
            part.model.merge(&later.model, scratch)?;
            if part.model.clock.steps > steps {
                part.learned_before = part.learned + later.learned_before;
            }
            part.learned += later.learned;
        }
        Ok(())
    }

    /// As [`Model::visit`].
    pub fn visit(
        &mut self,
        plan: &Plan,
        visitor: &mut impl StateVisitor,
        words: usize,
    ) -> Result<(), &'static str> {
        if plan.shape().outputs > 1 {
            let (ours, terms) = (self.leaders(), plan.shape().terms());
            let mut leaders = ours.clone();
            visitor.section(b"shr", |visitor| {
                for leader in &mut leaders {
                    let mut word = *leader as u64;
                    visitor.count(&mut word);
                    *leader = word as usize;
                }
            });
            let parts = leaders.iter().enumerate().filter(|(target, leader)| target == *leader);
            if leaders != ours {
                let leads = |(target, &leader): (usize, &usize)| {
                    leader <= target && leaders[leader] == leader
                };
                if !leaders.iter().enumerate().all(leads)
                    || parts.count() * terms * terms / 2 > words
                {
                    return Err("targets");
                }
                *self = Self::new(plan);
                self.refine(|target| leaders[target]).map_err(|_| "targets")?;
            }
        }
        self.parts.iter_mut().try_for_each(|part| {
            let visited = visitor.section(b"fac", |visitor| {
                visitor.count(&mut part.learned);
                visitor.count(&mut part.learned_before);
                part.model.visit(visitor, words, true)
            });
            visited.ok_or("fit")??;
            let clock = &part.model.clock;
            let is_valid = part.learned.max(part.learned_before) < 1 << 60
                && (clock.steps == 0 || clock.timed == plan.time.is_some());
            if is_valid { Ok(()) } else { Err("clock") }
        })
    }
}

impl Learned for Fits {
    type Number = f64;

    fn models(&self) -> impl Iterator<Item = &Model<f64>> {
        self.parts.iter().map(|part| &part.model)
    }

    fn models_mut(&mut self) -> impl Iterator<Item = &mut Model<f64>> {
        self.parts.iter_mut().map(|part| &mut part.model)
    }

    fn follow(&mut self, stretch: &Self) -> Result<(), Error> {
        let shape = Shape { outputs: self.leaders().len(), ..self.fullest().engine.config().shape };
        self.merge(stretch.clone(), &mut scratch::<f64>(shape))
    }

    fn is_like(&self, other: &Self) -> bool {
        let counts = |fits: &Self| {
            fits.parts.iter().map(|part| part.learned.min(self.min_rows)).collect::<Vec<_>>()
        };
        self.leaders() == other.leaders() && counts(self) == counts(other)
    }

    fn origins(&self, earlier: &Self) -> Vec<usize> {
        let origin = |target| earlier.parts.iter().position(|part| part.targets.contains(target));
        self.parts.iter().filter_map(|part| origin(&part.targets[0])).collect()
    }

    fn recount(&mut self) {
        for part in &mut self.parts {
            part.learned = part.model.engine.weight_sums().rows;
            part.learned_before = part.learned_before.min(part.learned);
        }
    }
}
