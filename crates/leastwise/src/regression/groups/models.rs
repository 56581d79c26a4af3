//! The models of one group. Its targets share one until a row has only some of them, or until a wide
//! window is given many rows at once.

use std::hash::Hash;
use std::ops::Range;

use indexmap::IndexMap;
use leastwise_core::{Batch, Chunk, Config, Error, Matrix, Reshape, StateVisitor};
use smallvec::{SmallVec, smallvec};

use crate::model::Model;
use crate::model_file::Damage;
use crate::regression::plan::Plan;
use crate::regression::rows::gather::Gathered;

/// Given so many rows at once, the results of a window with many targets no longer stay in the cache.
const MANY_ROWS: usize = 256;
/// Its models then keep this many targets for each term, which makes the terms a small part of their
/// work, or [`FEWEST_TOGETHER`] if that is more.
const TARGETS_A_TERM: usize = 4;
const FEWEST_TOGETHER: usize = 16;

/// A model of the targets that have so far been missing in the same rows.
#[derive(Clone)]
pub(crate) struct SharedModel {
    /// In ascending order.
    pub targets: SmallVec<[usize; 2]>,
    pub model: Model<f64>,
}

impl SharedModel {
    /// The models of its targets that have the same `class`.
    fn split<C: Hash + Eq>(&self, class: impl Fn(usize) -> C) -> Result<Vec<Self>, Error> {
        let mut classes: IndexMap<C, Vec<usize>, foldhash::fast::RandomState> = IndexMap::default();
        for (output, &target) in self.targets.iter().enumerate() {
            classes.entry(class(target)).or_default().push(output);
        }
        let select = |outputs: &Vec<usize>| {
            let targets = outputs.iter().map(|&output| self.targets[output]).collect();
            Ok(Self { targets, model: self.model.select_outputs(outputs)? })
        };
        classes.values().map(select).collect()
    }

    /// The first row of `y` from `first` on that has some of its targets but not all, or else the end.
    #[inline]
    fn next_gap(&self, y: Matrix<'_, f64>, first: usize) -> usize {
        let [leader, others @ ..] = &self.targets[..] else { return y.rows() };
        // Where a target next goes missing, or comes back, before a row.
        let turn = |target: usize, from: usize, end: usize, is_missing: bool| {
            let differs = |value: f64| value.is_nan() != is_missing;
            y.slice(0..end).find_in_column(target, from, differs).unwrap_or(end)
        };
        let mut start = if others.is_empty() { y.rows() } else { first };
        while start < y.rows() {
            let is_missing = y.get(start, *leader).is_nan();
            // The search reaches twice as far each time, so that a near gap is found cheaply.
            let end = turn(*leader, start, y.rows().min(2 * start - first + 64), is_missing);
            let gap = others.iter().fold(end, |end, &other| turn(other, start, end, is_missing));
            if gap < end {
                return gap;
            }
            start = end;
        }
        y.rows()
    }

    /// The rows with its targets alone, which may be copied to `spare`.
    #[inline]
    pub fn batch<'a>(
        &self,
        rows: &Gathered<'a>,
        spare: &'a mut Vec<f64>,
    ) -> Result<Batch<'a, f64>, Error> {
        Batch::new(self.model.config(), rows.x, self.own_targets(rows.y, spare)?, rows.weights)
    }

    /// Its own columns of `y`, which are copied to `spare` unless they are neighbours.
    #[inline]
    pub fn own_targets<'a>(
        &self,
        y: Matrix<'a, f64>,
        spare: &'a mut Vec<f64>,
    ) -> Result<Matrix<'a, f64>, Error> {
        let (first, count) = (self.targets[0], self.targets.len());
        if self.targets[count - 1] < first + count {
            return Ok(y.of_columns(first..first + count));
        }
        spare.clear();
        for &target in &self.targets {
            spare.extend((0..y.rows()).map(|row| y.get(row, target)));
        }
        Matrix::column_major(spare, y.rows(), count)
    }
}

/// Takes a model, and some rows that have all of its targets or none.
type VisitStretch<'a> = &'a mut dyn FnMut(&mut SharedModel, Range<usize>) -> Result<(), Error>;

#[derive(Clone)]
pub(crate) struct TargetModels {
    /// In the order of their first targets.
    pub list: SmallVec<[SharedModel; 1]>,
}

impl TargetModels {
    pub fn new(plan: &Plan) -> Self {
        let mut models = Self::undivided(plan);
        if plan.config.robust {
            // One target's outlier must not take weight from the others.
            let copies = plan.spec.copies_of_targets();
            models.divide(|target| target / copies).expect("fewer targets are within the limits");
        }
        models
    }

    fn undivided(plan: &Plan) -> Self {
        let targets = (0..plan.shape().outputs).collect();
        Self { list: smallvec![SharedModel { targets, model: plan.model() }] }
    }

    /// Makes the models of a window small enough to take so many rows at once. That changes no result.
    /// Without a window it could, since the guard lets go on the evidence of any target in a model.
    #[inline]
    pub fn divide_for_rows(&mut self, plan: &Plan, rows: usize) -> Result<(), Error> {
        let most = (TARGETS_A_TERM * plan.shape().terms()).max(FEWEST_TOGETHER);
        if plan.shape().outputs <= most || rows < MANY_ROWS || plan.config.window.is_none() {
            return Ok(());
        }
        let together = most.next_multiple_of(plan.spec.copies_of_targets());
        self.divide(|target| target / together)
    }

    /// As [`Self::refine`], for many classes. Each part costs a copy of the model that it is cut from, so
    /// only a few are cut from any one.
    fn divide(&mut self, class: impl Fn(usize) -> usize) -> Result<(), Error> {
        let targets: usize = self.list.iter().map(|shared| shared.targets.len()).sum();
        let mut shifts = (0..targets.ilog2() + 1).step_by(3).rev();
        shifts.try_for_each(|shift| self.refine(|target| class(target) >> shift))
    }

    /// The model whose window holds the most rows.
    pub fn fullest(&self) -> &Model<f64> {
        let models = self.list.iter().map(|shared| &shared.model);
        models.max_by_key(|model| model.window_rows()).unwrap_or(&self.list[0].model)
    }

    /// Splits each model just where a row has only some of its targets, which cuts its rows into *stretches* that it
    /// can take as they are. Calls `visit` with each stretch that a split follows, and returns each model with
    /// its last.
    #[inline]
    pub fn split_at_gaps<'s>(
        &'s mut self,
        y: Matrix<'_, f64>,
        visit: VisitStretch<'_>,
    ) -> Result<impl Iterator<Item = (&'s mut SharedModel, Range<usize>)> + use<'s>, Error> {
        // For each target that leads a model, the row of its latest split. It is empty until there is one.
        let mut starts = Vec::new();
        let start_of = |starts: &[usize], shared: &SharedModel| {
            starts.get(shared.targets[0]).map_or(0, |&it| it)
        };
        let mut index = 0;
        while let Some(shared) = self.list.get_mut(index) {
            let first = start_of(&starts, shared);
            let gap = shared.next_gap(y, first);
            if gap == y.rows() {
                index += 1;
                continue;
            } else if gap > first {
                visit(shared, first..gap)?;
            }
            let mut parts = shared.split(|target| y.get(gap, target).is_nan())?;
            starts.resize(y.columns(), 0);
            parts.iter().for_each(|part| starts[part.targets[0]] = gap);
            *shared = parts.remove(0);
            self.list.extend(parts);
        }
        if !starts.is_empty() {
            self.list.sort_by_key(|shared| shared.targets[0]);
        }
        let end = y.rows();
        Ok(self.list.iter_mut().map(move |shared| {
            let start = start_of(&starts, shared);
            (shared, start..end)
        }))
    }

    /// The same models under another plan. For each of its features, `features` has the one that it was.
    pub fn replanned(&self, plan: &Plan, features: &[Option<usize>]) -> Result<Self, Error> {
        let widen = |SharedModel { targets, model }: &SharedModel| {
            let outputs = &Vec::from_iter(0..targets.len());
            let mut model = model.reshaped(&Reshape { features, outputs })?;
            let config = Config { shape: model.config().shape, ..plan.config };
            model.adjust(&config, plan.restrictions.clone())?;
            Ok(SharedModel { targets: targets.clone(), model })
        };
        Ok(Self { list: self.list.iter().map(widen).collect::<Result<_, Error>>()? })
    }

    /// As [`Model::without_mixture`].
    pub fn without_mixture(&self) -> Self {
        let plain = |shared: &SharedModel| SharedModel {
            targets: shared.targets.clone(),
            model: shared.model.without_mixture(),
        };
        Self { list: self.list.iter().map(plain).collect() }
    }

    /// Gives a waiting row those of the targets that are not NaN. The oldest is number 0.
    pub fn reveal(&mut self, row: usize, targets: &[f64]) -> Result<(), Error> {
        let mut targets = targets.to_vec();
        for shared in &self.list {
            let Some(waiting) = shared.model.waiting_rows() else { continue };
            for (&target, known) in shared.targets.iter().zip(waiting.y().row(row)) {
                if targets[target].is_nan() {
                    targets[target] = known;
                }
            }
        }
        self.refine(|target| targets[target].is_nan())?;
        self.list.iter_mut().try_for_each(|shared| {
            let own: Vec<f64> = shared.targets.iter().map(|&target| targets[target]).collect();
            shared.model.reveal(row, &own)
        })
    }

    /// Splits the models until the targets of each have the same `class`.
    fn refine<C: Hash + Eq>(&mut self, class: impl Fn(usize) -> C) -> Result<(), Error> {
        let count = self.list.len();
        for index in 0..count {
            let shared = &self.list[index];
            let [first, others @ ..] = &shared.targets[..] else { continue };
            let first = others.first().map(|_| class(*first));
            if others.iter().any(|&target| Some(class(target)) != first) {
                let mut parts = shared.split(&class)?;
                self.list[index] = parts.remove(0);
                self.list.extend(parts);
            }
        }
        if self.list.len() > count {
            self.list.sort_by_key(|shared| shared.targets[0]);
        }
        Ok(())
    }

    /// For each target, the first target of its model.
    pub fn leaders(&self) -> Vec<usize> {
        let mut leaders = vec![0; self.list.iter().map(|shared| shared.targets.len()).sum()];
        for shared in &self.list {
            shared.targets.iter().for_each(|&target| leaders[target] = shared.targets[0]);
        }
        leaders
    }

    /// Adds the rows of `later`. After an error, some models may have done so.
    pub fn merge(&mut self, mut later: Self, scratch: &mut [Chunk]) -> Result<(), Error> {
        let (ours, theirs) = (self.leaders(), later.leaders());
        self.refine(|target| theirs[target])?;
        later.refine(|target| ours[target])?;
        for (shared, later) in self.list.iter_mut().zip(&later.list) {
            shared.model.merge(&later.model, scratch)?;
        }
        Ok(())
    }

    /// As [`Model::visit`].
    pub fn visit(
        &mut self,
        plan: &Plan,
        visitor: &mut impl StateVisitor,
        words: usize,
    ) -> Result<(), Damage> {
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
            let own = leaders.iter().enumerate().filter(|(target, leader)| target == *leader);
            if leaders != ours {
                let leads = |(target, &leader): (usize, &usize)| {
                    leader <= target && leaders[leader] == leader
                };
                let count = own.count();
                if !leaders.iter().enumerate().all(leads)
                    || count * terms * terms / 2 > words
                    || (plan.config.robust && count * plan.spec.copies_of_targets() < leaders.len())
                {
                    return Err("targets");
                }
                *self = Self::undivided(plan);
                self.divide(|target| leaders[target]).map_err(|_| "targets")?;
            }
        }
        self.list.iter_mut().try_for_each(|shared| {
            let visited = visitor.section(b"fac", |visitor| {
                visitor.count(&mut shared.model.entered);
                shared.model.visit(visitor, words, true)
            });
            visited.ok_or("fit")??;
            let clock = &shared.model.clock;
            let is_valid = shared.model.entered < 1 << 60
                && (clock.steps == 0 || clock.timed == plan.time.is_some());
            if is_valid { Ok(()) } else { Err("clock") }
        })
    }
}
