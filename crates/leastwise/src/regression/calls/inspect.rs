//! Reading a regression: each group's coefficients, and counts over them all.

use std::fmt;

use leastwise_core::{Error, Matrix};

use crate::model::{Stepping, Workspace};
use crate::regression::groups::models::{SharedModel, TargetModels};
use crate::regression::groups::packer::Packer;
use crate::regression::groups::workspace::GroupWorkspace;
use crate::regression::plan::Plan;
use crate::regression::rows::gather::Gathered;
use crate::regression::rows::source;
use crate::regression::rows::writer::Sink;
use crate::regression::table::times::TimeKind;
use crate::regression::{Key, Length, Regression, Table, TableError};
use crate::{Coefficient, Names, Stat, Summary};

/// The fit of one group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupSummary<'a> {
    /// The group.
    pub key: Key<'a>,
    /// The horizon of these fits, if the model has any.
    pub horizon: Option<usize>,
    /// A summary of each target, in order. They differ in their rows where a target has had gaps.
    pub targets: Vec<Summary<f64>>,
}

/// Counts over all the groups of a regression. All but `withheld` are for its shortest horizon.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// For each target, the rows learned, those that have left a window included.
    pub learned: Vec<u64>,
    /// For each target, the predictions that `filter` has withheld as absurd.
    pub withheld: Vec<u64>,
    /// The rows that a delay keeps waiting.
    pub waiting: u64,
    /// How often the guard has acted.
    pub guard_actions: u64,
    /// For each term, the fits in which it is undetermined. Each group has a fit for each target.
    pub undetermined: Vec<u64>,
    /// For each term, the fits in which it is held.
    pub held: Vec<u64>,
}

/// The familiar tables, under the group's key.
impl fmt::Display for GroupSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.key.0.is_empty() {
            write!(f, "Group {}: ", self.key)?;
        }
        self.horizon.iter().try_for_each(|horizon| write!(f, "Horizon {horizon}: "))?;
        let tables: Vec<String> = self.targets.iter().map(Summary::to_string).collect();
        f.write_str(&tables.join("\n"))
    }
}

/// The span of some times, as numbers or as nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeSpan {
    /// The earliest time.
    pub first: f64,
    /// The latest time.
    pub last: f64,
    /// The distinct times after the first.
    pub gaps: u64,
}

impl TimeSpan {
    /// The mean gap from one time to the next, if there has been one.
    pub fn mean_gap(&self) -> Option<f64> {
        (self.gaps > 0).then(|| (self.last - self.first) / self.gaps as f64)
    }
}

impl Regression {
    /// The groups, in the order in which they first appeared.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Key<'_>> {
        self.fits()[0].slots.keys().map(|key| Key(key))
    }

    /// The same for the series, whose keys have the [series' columns](crate::Spec::series_columns).
    pub fn series_keys(&self) -> impl ExactSizeIterator<Item = Key<'_>> {
        self.series().slots.keys().map(|key| Key(key))
    }

    /// As [`Regression::numeric_keys`], for those columns.
    pub fn numeric_series_keys(&self) -> Vec<bool> {
        match self.parts.is_empty() && self.spec.has_parts() {
            true => vec![false; self.spec.series_columns().len()],
            false => self.series().numeric_keys(),
        }
    }

    /// For each row, its group's place among [`Regression::keys`], unless the group is unknown.
    ///
    /// # Errors
    /// If a `by` column is absent.
    pub fn groups_of(&self, table: &Table<'_>) -> Result<Vec<Option<usize>>, TableError> {
        if let Some(made) = self.made_columns(table)? {
            return made.beside(table, |table| self.groups_of(table));
        }
        let (members, known) =
            self.fits()[0].members(&source::keys(&self.spec.by, table)?, table.rows())?;
        Ok((0..table.rows()).map(|row| known[members.at(row)]).collect())
    }

    /// Counts over all the groups, without rows that are [expected again](Regression::resume_steps).
    pub fn totals(&self) -> Totals {
        let mut each = self.fits().iter().map(Self::own_totals);
        let mut totals = each.next().unwrap_or_default();
        for Totals { withheld, .. } in each {
            totals.withheld.iter_mut().zip(withheld).for_each(|(all, more)| *all += more);
        }
        totals
    }

    fn own_totals(&self) -> Totals {
        let (spec, mut packer) = (self.spec(), Packer::default());
        let terms = vec![0; spec.features().len() + usize::from(spec.intercept)];
        let mut totals = Totals {
            learned: vec![0; spec.y.len()],
            withheld: vec![0; spec.y.len()],
            waiting: 0,
            guard_actions: 0,
            undetermined: terms.clone(),
            held: terms,
        };
        for (plan, slot) in self.plan.iter().cycle().zip(self.slots.values()) {
            let group = slot.resuming().read(plan, &mut packer);
            totals.waiting += group.waiting_stamps().count() as u64;
            for SharedModel { targets, model } in &group.models.list {
                let engine = model.engine();
                for (&target, withholding) in targets.iter().zip(engine.withholding()) {
                    totals.learned[target] += model.rows_learned();
                    totals.withheld[target] += withholding.count;
                }
                totals.guard_actions += engine.guard_actions();
                for (term, (undetermined, held)) in
                    engine.undetermined().zip(engine.held()).enumerate()
                {
                    let term = plan
                        .constraints
                        .as_ref()
                        .map_or(term, |constraints| constraints.free[term]);
                    totals.undetermined[term] += u64::from(undetermined) * targets.len() as u64;
                    totals.held[term] += u64::from(held) * targets.len() as u64;
                }
            }
        }
        totals
    }

    /// For each `by` column, whether it first came as numbers, and so is not the user's text.
    pub fn numeric_keys(&self) -> Vec<bool> {
        let keys = self.spec.by.len();
        self.plan.as_ref().map_or(vec![false; keys], |plan| plan.numeric_keys[..keys].to_vec())
    }

    /// Whether the time column holds dates and not numbers. It is `None` without a time column, and
    /// until the model has seen one.
    ///
    /// ```
    /// use leastwise::{Column, Regression, Spec, Table};
    ///
    /// let mut model = Regression::new(Spec { time: Some("day".into()), ..Spec::new(&["y"], &[]) })?;
    /// assert_eq!(model.has_dates(), None);
    /// let day = Column::Texts(&[Some("2024-01-31")]);
    /// model.partial_fit(&Table::new(1).with("day", day).with("y", Column::Numbers(&[1.0])))?;
    /// assert_eq!(model.has_dates(), Some(true));
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    pub fn has_dates(&self) -> Option<bool> {
        Some(self.settled_plan()?.time? != TimeKind::Number)
    }

    /// How the times have gone in the series that has the latest, if there are any.
    pub fn time_span(&self) -> Option<TimeSpan> {
        let plan = self.series().plan.as_ref().filter(|plan| plan.time.is_some())?;
        let slot = self
            .series()
            .slots
            .values()
            .max_by(|a, b| a.last.rounded.total_cmp(&b.last.rounded))?;
        let clock = *slot.read(plan, &mut Packer::default()).clock();
        let gaps = clock.steps.checked_sub(1)?;
        Some(TimeSpan { first: clock.start.rounded, last: clock.now.rounded, gaps })
    }

    /// Each group's coefficients and statistics, at each horizon in turn. Rows that a delay keeps
    /// waiting are not in them.
    pub fn summaries(&self) -> impl Iterator<Item = GroupSummary<'_>> {
        let mut horizons: Vec<_> = self.fits().iter().map(Self::own_summaries).collect();
        let mut turns = (0..horizons.len()).cycle();
        std::iter::from_fn(move || horizons[turns.next()?].next())
    }

    /// As [`Regression::summaries`], at the shortest horizon alone.
    pub fn first_summaries(&self) -> impl Iterator<Item = GroupSummary<'_>> {
        self.fits()[0].own_summaries()
    }

    fn own_summaries(&self) -> impl Iterator<Item = GroupSummary<'_>> {
        self.plan.iter().flat_map(|plan| {
            let mut packer = Packer::default();
            let mut space = Workspace::for_reading(plan.shape(), 0);
            let durations = [plan.spec.half_life, plan.spec.window]
                .map(|length| length.filter(Length::is_duration).map(|length| length.to_string()));
            let mut names = Names { targets: Vec::new(), ..plan.names.clone() };
            self.slots.iter().map(move |(key, slot)| {
                let mut targets = Vec::new();
                for shared in &slot.read(plan, &mut packer).models.list {
                    names.targets =
                        shared.targets.iter().map(|&t| plan.spec.y[t].clone()).collect();
                    let mut summary = shared.model.summary(&names, &mut space);
                    if plan.constraints.is_some() {
                        restore_terms(plan, shared, &mut summary)
                            .expect("a row of zeros can be predicted");
                    }
                    if !plan.spec.has_standard_errors() {
                        for term in summary.targets.iter_mut().flat_map(|it| &mut it.terms) {
                            (term.stderr, term.t, term.p) = (f64::NAN, f64::NAN, f64::NAN);
                        }
                    }
                    summary.durations.clone_from(&durations);
                    targets.extend(shared.targets.iter().copied().zip(summary.by_target()));
                }
                targets.sort_by_key(|target| target.0);
                GroupSummary {
                    key: Key(key),
                    horizon: plan.spec.horizon.first().copied(),
                    targets: targets.into_iter().map(|t| t.1).collect(),
                }
            })
        })
    }
}

/// Turns the summary of a model that was fitted under constraints into one in the user's terms.
fn restore_terms(
    plan: &Plan,
    shared: &SharedModel,
    summary: &mut Summary<f64>,
) -> Result<(), Error> {
    const STATS: [Stat; 5] = [Stat::Coef, Stat::Stderr, Stat::T, Stat::P, Stat::Held];
    let outputs = shared.targets.len();
    let terms = plan.named_shape().terms();
    let mut models = TargetModels {
        list: [SharedModel { targets: (0..outputs).collect(), ..shared.clone() }].into(),
    };
    models.list[0].model.min_rows = 0;
    let x = Matrix::strided(&[0.0], 1, plan.shape().features, (0, 0))?;
    let y = Matrix::strided(&[f64::NAN], 1, outputs, (0, 0))?;
    let rows = Gathered {
        x,
        y,
        named: x,
        offsets: &[0.0],
        bridged: &[],
        weights: None,
        stepping: Stepping::Whole,
    };
    // Each target has a prediction, and then each statistic of each term.
    let width = 1 + STATS.len() * terms;
    let mut values = vec![0.0; outputs * width];
    let sink = Sink { columns: &mut values.chunks_mut(1).collect::<Vec<_>>(), first: 0 };
    GroupWorkspace::new(plan, &STATS).predict(&models, &rows, sink)?;
    for (target, values) in summary.targets.iter_mut().zip(values.chunks(width)) {
        let coefficient = |(index, term): (usize, String)| {
            let [coef, stderr, t, p, held] =
                std::array::from_fn(|stat| values[1 + stat * terms + index]);
            Coefficient {
                term,
                coef: Some(coef).filter(|coef| !coef.is_nan()),
                stderr,
                t,
                p,
                held: held > 0.0,
            }
        };
        target.terms =
            plan.names.terms(plan.named_shape()).into_iter().enumerate().map(coefficient).collect();
        target.r2 = f64::NAN;
    }
    Ok(())
}
