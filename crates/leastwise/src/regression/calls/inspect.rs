//! Reading a regression: each group's coefficients, and its forecasts.

use std::fmt;

use leastwise_core::Matrix;

use crate::model::{Stepping, Workspace};
use crate::regression::groups::fits::{GroupWorkspace, Part};
use crate::regression::groups::store::Packer;
use crate::regression::rows::gather::Gathered;
use crate::regression::rows::results::Sink;
use crate::regression::rows::source;
use crate::regression::{Key, Length, Regression, Results, Table, TableError};
use crate::{Names, Summary};

/// The most values in a forecast: groups times steps times targets.
const MAX_FORECAST: usize = 1 << 26;

/// The fit of one group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupSummary<'a> {
    /// The group.
    pub key: Key<'a>,
    /// A summary of each target, in order. They differ in their rows where a target has had gaps.
    pub targets: Vec<Summary<f64>>,
}

/// Counts over all the groups of a regression.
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
    /// For each term, the fits in which the guard is holding it.
    pub held: Vec<u64>,
}

/// The familiar tables, under the group's key.
impl fmt::Display for GroupSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.key.0.is_empty() {
            write!(f, "Group {}: ", self.key)?;
        }
        let tables: Vec<String> = self.targets.iter().map(Summary::to_string).collect();
        f.write_str(&tables.join("\n"))
    }
}

impl Regression {
    /// The groups, in the order in which they first appeared.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Key<'_>> {
        self.slots.keys().map(|key| Key(key))
    }

    /// For each row, its group's place among [`Regression::keys`], unless the group is unknown.
    ///
    /// # Errors
    /// If a `by` column is absent.
    pub fn groups_of(&self, table: &Table<'_>) -> Result<Vec<Option<usize>>, TableError> {
        let (members, known) = self.members(&source::keys(&self.spec, table)?, table.rows())?;
        Ok((0..table.rows()).map(|row| known[members.at(row)]).collect())
    }

    /// Counts over all the groups.
    pub fn totals(&self) -> Totals {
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
            let group = slot.read(plan, &mut packer);
            totals.waiting += group.waiting_stamps().count() as u64;
            for Part { targets, model } in &group.fits.parts {
                let engine = &model.engine;
                for (&target, screen) in targets.iter().zip(&model.screens) {
                    totals.learned[target] += model.rows_learned();
                    totals.withheld[target] += screen.withheld;
                }
                totals.guard_actions += engine.guard_actions();
                for (term, (undetermined, held)) in
                    engine.undetermined().zip(engine.held()).enumerate()
                {
                    totals.undetermined[term] += u64::from(undetermined) * targets.len() as u64;
                    totals.held[term] += u64::from(held) * targets.len() as u64;
                }
            }
        }
        totals
    }

    /// For each `by` column, whether it first came as numbers, and so is not the user's text.
    pub fn numeric_keys(&self) -> Vec<bool> {
        self.plan.as_ref().map_or(vec![false; self.spec.by.len()], |plan| plan.numeric_keys.clone())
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
        Some(self.plan.as_ref()?.time? != crate::regression::table::times::TimeKind::Number)
    }

    /// Each group's coefficients and statistics. Rows that a delay keeps waiting are not in them.
    pub fn summaries(&self) -> impl Iterator<Item = GroupSummary<'_>> {
        self.plan.iter().flat_map(|plan| {
            let (mut packer, mut scratch) =
                (Packer::default(), Workspace::<f64>::for_reading(plan.shape(), 0).scratch);
            let durations = [plan.spec.half_life, plan.spec.window]
                .map(|length| length.filter(Length::is_duration).map(|length| length.to_string()));
            let mut names = Names { targets: Vec::new(), ..plan.names.clone() };
            self.slots.iter().map(move |(key, slot)| {
                let mut targets = Vec::new();
                for part in &slot.read(plan, &mut packer).fits.parts {
                    names.targets = part.targets.iter().map(|&t| plan.spec.y[t].clone()).collect();
                    let mut shared = part.model.summary(&names, &mut scratch);
                    shared.durations.clone_from(&durations);
                    targets.extend(part.targets.iter().copied().zip(shared.by_target()));
                }
                targets.sort_by_key(|target| target.0);
                GroupSummary { key: Key(key), targets: targets.into_iter().map(|t| t.1).collect() }
            })
        })
    }

    /// Predicts each group's next `steps` steps, feeding each prediction back as a lag. The rows
    /// come a group after another, in the order of [`Regression::keys`].
    ///
    /// # Errors
    /// Unless every feature is a lag of a target, or if the result would exceed 2²⁶ values.
    pub fn forecast(&self, steps: usize) -> Result<Results, TableError> {
        let spec = self.spec();
        let sources = spec.lags.iter().map(|(name, _)| spec.y.iter().position(|y| y == name));
        let is_pure = spec.x.as_ref().is_some_and(Vec::is_empty);
        let (Some(plan), Some(sources)) =
            (&self.plan, sources.collect::<Option<Vec<_>>>().filter(|_| is_pure))
        else {
            return Err(TableError::Usage(
                "a forecast needs a fitted model whose only features are lags of its targets, \
                 since nothing else is known ahead. Give an empty x"
                    .into(),
            ));
        };
        let (shape, rows) = (plan.shape(), self.slots.len().saturating_mul(steps));
        if rows.saturating_mul(shape.outputs) > MAX_FORECAST {
            return Err(TableError::Usage(format!(
                "a forecast can have at most {MAX_FORECAST} values"
            )));
        }
        let mut results =
            Results::blank(Results::names_for((&plan.names, shape), false, &[])?, rows)?;
        let mut packer = Packer::default();
        let mut space = GroupWorkspace::new(plan, &[]);
        space.readings.withholds = false;
        let mut x = Vec::new();
        let mut columns = results.slices();
        for (index, slot) in self.slots.values().enumerate() {
            let group = slot.read(plan, &mut packer);
            let mut history = group.history.clone();
            for row in index * steps..(index + 1) * steps {
                x.clear();
                for (column, (_, lags)) in spec.lags.iter().enumerate() {
                    x.extend(lags.iter().map(|&lag| history.before(plan, column, lag)));
                }
                let x = Matrix::row_major(&x, 1, x.len())?;
                let y = Matrix::strided(&[f64::NAN], 1, shape.outputs, (0, 0))?;
                let rows = Gathered { x, y, weights: None, stepping: Stepping::Whole };
                let sink = Sink { columns: &mut columns, first: row };
                // An unstable model's forecast grows until it is too large to go on from.
                if group.fits.predict(&rows, &mut space, sink).is_err() {
                    columns.iter_mut().for_each(|column| column[row] = f64::NAN);
                }
                history.push(sources.iter().map(|&target| columns[target][row]));
            }
        }
        Ok(results)
    }
}
