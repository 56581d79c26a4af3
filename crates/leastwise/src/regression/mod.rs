//! Regression on tables: named columns, a model for each group, times, lags and late targets.
//!
//! Each of `table`, `constraints`, `lengths`, `plan`, `parts`, `rows`, `groups` and `calls` uses only those
//! before it.

mod calls;
mod constraints;
mod groups;
mod lengths;
mod parts;
mod plan;
mod rows;
mod table;

use std::borrow::Cow;
use std::fmt;

use jiff::tz::TimeZone;
use leastwise_core::Error;

pub use self::calls::cautions::Cautions;
pub use self::calls::daily::Seen;
pub use self::calls::forecast::Forecaster;
pub use self::calls::inspect::{GroupSummary, TimeSpan, Totals};
pub use self::calls::last_known::LastKnown;
pub use self::calls::pass::Proceed;
pub use self::calls::predict::Predictor;
use self::calls::single::KeptWorkspace;
pub use self::calls::stretch::Stretch;
pub use self::calls::timetable::Timetable;
pub use self::calls::tune::{Score, Tuner};
use self::groups::slot::Slot;
use self::groups::store::{self, Slots};
use self::plan::Plan;
pub use self::rows::results::Results;
pub use self::table::columns::{Column, Table};
pub use self::table::keys::Key;
use self::table::keys::Members;
use self::table::levels::Categories;
pub use self::table::spelling::plain_key;
pub use self::table::terms::MadeColumns;
use crate::dates::Clocks;
use crate::settings::declaring;
use crate::{Length, SettingValue, Spec, Stat, TableError, Threads, Withheld};

/// A recursive least squares model for each group of a table. Each is what an [`Rls`](crate::Rls)
/// would learn from the group's rows, and each target is fitted on the rows that have it.
///
/// Groups may interleave in any way. How rows are cut into calls never changes a result beyond
/// rounding, and a call that fails leaves the model as it was.
///
/// ```
/// use leastwise::{Column, Regression, Spec, Table};
///
/// let table = Table::new(6)
///     .with("meter", Column::Integers(&[1, 2, 1, 2, 1, 2]))
///     .with("x", Column::Numbers(&[0.0, 0.0, 1.0, 1.0, 2.0, 2.0]))
///     .with("y", Column::Numbers(&[1.0, 5.0, 3.0, 4.0, 6.0, 3.0]));
/// let spec = Spec { by: vec!["meter".into()], ..Spec::new(&["y"], &["x"]) };
/// let mut model = Regression::new(spec)?;
/// let results = model.filter(&table, &[])?;
/// assert_eq!(results.get("y_pred").unwrap()[4..], [5.0, 3.0]);
/// # Ok::<(), leastwise::TableError>(())
/// ```
#[derive(Clone)]
pub struct Regression {
    /// As it was given.
    spec: Spec,
    /// `None` until the first table.
    plan: Option<Plan>,
    slots: Slots,
    clocks: Clocks,
    /// If there are [such](parts), they have the groups and the clocks, from the first rows on.
    parts: Vec<Regression>,
    threads: Threads,
    workspace: KeptWorkspace,
}

impl Regression {
    /// A model that has seen no rows.
    ///
    /// # Errors
    /// If a setting is out of range, or two conflict.
    pub fn new(spec: Spec) -> Result<Self, TableError> {
        Plan::likely(&spec)?.parts()?;
        Ok(Self::without_rows(spec, Threads::default()))
    }

    fn without_rows(spec: Spec, threads: Threads) -> Self {
        let workspace = KeptWorkspace::default();
        Self {
            spec,
            plan: None,
            slots: Slots::default(),
            clocks: Clocks::default(),
            parts: Vec::new(),
            threads,
            workspace,
        }
    }

    /// The columns and settings. Once there has been a table, `x` is filled in, and so are the
    /// levels that have been seen.
    pub fn spec(&self) -> &Spec {
        self.plan.as_ref().map_or(&self.spec, |plan| &plan.spec)
    }

    /// Changes a [free](crate::Change::Free) setting, and keeps all that has been learned.
    ///
    /// ```
    /// use leastwise::{Regression, Spec};
    ///
    /// let mut model = Regression::new(Spec::new(&["y"], &["x"]))?;
    /// assert!(model.change_setting("intercept", false.into()).is_err());
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// If the setting is fixed, or cannot take the value.
    pub fn change_setting(&mut self, name: &str, value: SettingValue) -> Result<(), TableError> {
        let spec = self.spec.clone().changed(name, value)?;
        Plan::likely(&spec)?.parts()?;
        if let Some(old) = &self.plan {
            let new = old.with_spec(&spec)?;
            if old.constraints.is_some() != new.constraints.is_some()
                && self.settled_plan().is_some()
            {
                return Err(TableError::Usage(
                    "constraints alone are substituted into the rows, so such a model cannot gain \
                     bounds or a lasso, nor another lose the last of them. Make it with open bounds, \
                     (None, None), and go back to those"
                        .into(),
                ));
            } else if !self.parts.is_empty() {
                self.parts = self.replanned_parts(&new)?;
            } else if old.restrictions.is_some() || new.restrictions.is_some() {
                self.slots = store::replanned(&self.slots, old, &new)?;
            }
            self.plan = Some(new);
        }
        self.spec = spec;
        Ok(())
    }

    /// Limits the threads that calls use. This is not saved.
    pub fn set_threads(&mut self, threads: Threads) {
        self.threads = threads;
    }

    /// Forgets every group, and any features that were taken from a table.
    pub fn reset(&mut self) {
        *self = self.fresh();
    }

    /// Lets a loaded model take further rows at its groups' last times. It refuses them otherwise,
    /// so that a file that is fed twice is not counted twice.
    pub fn continue_step(&mut self) {
        self.all_slots().for_each(|slot| slot.sealed = false);
    }

    /// What tells the local times of the next rows apart when clocks go back. The model keeps it up
    /// for times that come as text. A program that reads local times itself can do so too.
    pub fn clocks(&mut self) -> &mut Clocks {
        &mut self.series_mut().clocks
    }

    /// The columns of terms such as `hour(time)` that the table lacks, if there are any. Every call
    /// makes them for itself, so they are needed only to look at them.
    ///
    /// ```
    /// use leastwise::{Column, Regression, Spec, Table};
    ///
    /// let model = Regression::new(Spec::new(&["y"], &["bend(temp, 18)"]))?;
    /// let table = Table::new(2).with("temp", Column::Numbers(&[10.0, 20.0]));
    /// model.made_columns(&table)?.unwrap().beside(&table, |table| {
    ///     assert!(matches!(table.get("bend(temp, 18)"), Ok(Column::Numbers([0.0, 2.0]))));
    /// });
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// At a time or a number that cannot be read.
    #[inline]
    pub fn made_columns(&self, table: &Table<'_>) -> Result<Option<MadeColumns>, TableError> {
        match self.settled_plan() {
            Some(plan) if plan.formulas.is_empty() => Ok(None),
            Some(plan) => MadeColumns::new(&plan.formulas, &plan.zone, table),
            None => {
                let own_names = table.own_names().map(String::from).collect();
                let formulas = Spec { own_names, ..self.spec.clone() }.formulas();
                MadeColumns::new(&formulas, &TimeZone::UTC, table)
            }
        }
    }

    /// The plan, once there have been rows.
    #[inline]
    fn settled_plan(&self) -> Option<&Plan> {
        self.plan.as_ref().filter(|_| !self.series().slots.is_empty())
    }

    /// The plain model whose groups are the series.
    #[inline]
    fn series(&self) -> &Self {
        self.parts.first().unwrap_or(self)
    }

    fn series_mut(&mut self) -> &mut Self {
        if self.parts.is_empty() { self } else { &mut self.parts[0] }
    }

    /// The plain model of each horizon. They all have the same groups.
    fn fits(&self) -> &[Self] {
        self.parts.get(1..).unwrap_or(std::slice::from_ref(self))
    }

    /// The groups of the series and of every horizon.
    fn all_slots(&mut self) -> impl Iterator<Item = &mut Slot> {
        let parts = self.parts.iter_mut().map(|part| &mut part.slots);
        parts.chain([&mut self.slots]).flat_map(|slots| slots.values_mut())
    }

    /// The names of the columns that [`Regression::filter`] gives for this table or, without
    /// `has_errors`, [`Regression::predict`].
    ///
    /// # Errors
    /// If the table does not fit the settings, or two names would be the same.
    pub fn result_names(
        &self,
        table: &Table<'_>,
        stats: &[Stat],
        has_errors: bool,
    ) -> Result<Vec<String>, TableError> {
        if let Some(made) = self.made_columns(table)? {
            return made.beside(table, |table| self.result_names(table, stats, has_errors));
        }
        let plan = self.plan_for(table)?;
        let may_grow = has_errors && stats.iter().any(|stat| stat.is_per_term());
        let wider = if may_grow { plan.with_levels_of(&self.spec, table)? } else { None };
        Results::names_of(&wider.as_ref().unwrap_or(&plan).spec, has_errors, stats)
    }

    /// Checks that the terms cannot change, as they must not for what `needs` them before the rows.
    ///
    /// ```
    /// use leastwise::{Regression, Spec};
    ///
    /// let spec = Spec { categorical: vec![("day".into(), vec![])], ..Spec::new(&["y"], &[]) };
    /// assert!(Regression::new(spec)?.check_levels_declared("a header").is_err());
    /// # Ok::<(), leastwise::TableError>(())
    /// ```
    ///
    /// # Errors
    /// If a categorical column's levels are left to the rows. It says how to declare them.
    pub fn check_levels_declared(&self, needs: &str) -> Result<(), TableError> {
        let open = self.spec.categorical.iter().find(|(_, levels)| levels.is_empty());
        open.map_or(Ok(()), |(name, _)| {
            Err(TableError::Usage(format!(
                "{needs} must know the terms before the rows, so the levels of {name:?} must be \
                 declared. {}",
                declaring(name)
            )))
        })
    }

    /// Gives the levels in a table their terms now, ahead of its rows. Results then have the same
    /// columns however the table is cut into calls. The table needs only the categorical columns.
    ///
    /// # Errors
    /// If a column is absent, or has too many levels.
    pub fn expect_levels(&mut self, table: &Table<'_>) -> Result<(), TableError> {
        if let Some(made) = self.made_columns(table)? {
            return made.beside(table, |table| self.expect_levels(table));
        }
        let Some(plan) = self.settled_plan() else {
            let mut spec = self.spec().clone();
            for ((name, levels), (_, declared)) in
                spec.categorical.iter_mut().zip(&self.spec.categorical)
            {
                if declared.is_empty() {
                    Categories::read(table, name, levels, false)?.extend(levels)?;
                }
            }
            self.plan = Some(Plan::ahead_of_rows(spec)?);
            return Ok(());
        };
        if let Some(wider) = plan.with_levels_of(&self.spec, table)? {
            (self.slots, self.parts) =
                (store::replanned(&self.slots, plan, &wider)?, self.replanned_parts(&wider)?);
            self.plan = Some(wider);
        }
        Ok(())
    }

    /// Predicts each row from its group's earlier steps, then learns it.
    ///
    /// Statistics are as [`Stat`] says. With a delay, they all describe the fit that made the
    /// prediction.
    ///
    /// # Errors
    /// If a column is absent or of the wrong kind, at the first bad value or time, or if the results
    /// would not fit in memory.
    pub fn filter(&mut self, table: &Table<'_>, stats: &[Stat]) -> Result<Results, TableError> {
        let mut results = Results::blank(self.result_names(table, stats, true)?, table.rows())?;
        self.filter_into(table, stats, results.slices(), &mut || true).map(|()| results)
    }

    /// As [`Regression::filter`], with the results written to the caller's memory, or with no
    /// results if `out` is empty. Every fraction of a second, `proceed` is asked whether to go on.
    ///
    /// # Errors
    /// As [`Regression::filter`], if `out` has the wrong size, or if `proceed` said no. The steps
    /// that it stopped in are then [unfinished](Regression::leave_steps_unfinished).
    pub fn filter_into(
        &mut self,
        table: &Table<'_>,
        stats: &[Stat],
        out: Vec<&mut [f64]>,
        proceed: Proceed<'_>,
    ) -> Result<(), TableError> {
        if let Some(made) = self.made_columns(table)? {
            return made.beside(table, |table| self.filter_into(table, stats, out, proceed));
        }
        if out.is_empty()
            && stats.is_empty()
            && let Some(learned) = self.learn_single(table)
        {
            return Ok(learned?);
        }
        let learned = self.plan_and_learn(table, stats, out, proceed);
        if let Err(TableError::Interrupted(rows)) = learned {
            self.leave_steps_unfinished(&table.slice(0..rows))?;
        }
        learned.map(drop)
    }

    /// As [`Regression::learn`], by the plan that the table calls for.
    #[inline]
    fn plan_and_learn(
        &mut self,
        table: &Table<'_>,
        stats: &[Stat],
        out: Vec<&mut [f64]>,
        proceed: Proceed<'_>,
    ) -> Result<Vec<Withheld>, TableError> {
        let plan = self.plan_for(table)?;
        let wider = plan.with_levels_of(&self.spec, table)?;
        if !out.is_empty() && self.spec.copies_of_targets() == 1 {
            let names = Results::names_of(&wider.as_ref().unwrap_or(&plan).spec, true, stats)?;
            check_size(&out, names.len(), table)?;
        }
        if plan.spec.has_parts() {
            let changed = wider.or(if let Cow::Owned(plan) = plan { Some(plan) } else { None });
            return self.learn_in_parts(changed, table, stats, out, proceed);
        }
        if let Some(wider) = wider {
            // The groups take on the new terms in a copy, which a bad row leaves behind.
            let slots = store::replanned(&self.slots, &plan, &wider)?;
            let mut wide = Self { slots, clocks: self.clocks.clone(), ..self.fresh() };
            let learned = wide.learn(&wider, table, stats, out, proceed);
            if let Ok(_) | Err(TableError::Interrupted(_)) = learned {
                *self = Self { plan: Some(wider), ..wide };
            }
            return learned;
        }
        let plan = match plan {
            Cow::Owned(plan) => plan,
            Cow::Borrowed(_) => self.plan.take().expect("the plan was borrowed from the model"),
        };
        let learned = self.learn(&plan, table, stats, out, proceed);
        if learned.is_ok() || !self.slots.is_empty() {
            self.plan = Some(plan);
        }
        learned
    }

    /// Learns the rows, after those so far.
    ///
    /// # Errors
    /// As [`Regression::filter`].
    pub fn partial_fit(&mut self, table: &Table<'_>) -> Result<&mut Self, TableError> {
        self.filter_into(table, &[], Vec::new(), &mut || true).map(|()| self)
    }

    /// Forgets all earlier rows, and learns these.
    ///
    /// # Errors
    /// As [`Regression::filter`]. The earlier rows are then not forgotten.
    pub fn fit(&mut self, table: &Table<'_>) -> Result<&mut Self, TableError> {
        let mut fresh = self.fresh();
        fresh.partial_fit(table)?;
        *self = fresh;
        Ok(self)
    }

    /// A model with the same settings that has seen no rows.
    pub fn fresh(&self) -> Self {
        Self::without_rows(self.spec.clone(), self.threads)
    }

    /// Until there are rows, nothing is settled about the features or the kind of time. Levels that
    /// are expected are kept.
    fn plan_for(&self, table: &Table<'_>) -> Result<Cow<'_, Plan>, TableError> {
        match self.settled_plan() {
            Some(plan) => Ok(Cow::Borrowed(plan)),
            None => {
                let categorical = self.spec().categorical.clone();
                Plan::for_table(&Spec { categorical, ..self.spec.clone() }, table).map(Cow::Owned)
            }
        }
    }

    /// The call's groups, and for each its number in the model unless it is new.
    fn members(
        &self,
        keys: &[Column<'_>],
        rows: usize,
    ) -> Result<(Members, Vec<Option<usize>>), TableError> {
        self.members_under(self.plan.as_ref(), keys, rows)
    }

    /// The same, while the model's plan is lent out.
    fn members_under(
        &self,
        plan: Option<&Plan>,
        keys: &[Column<'_>],
        rows: usize,
    ) -> Result<(Members, Vec<Option<usize>>), TableError> {
        let was_numeric =
            |key| plan.is_some_and(|it| it.numeric_keys[key]) && !self.slots.is_empty();
        let columns = keys.iter().enumerate();
        let numeric: Vec<bool> =
            columns.map(|(key, it)| was_numeric(key) || it.has_numeric_keys()).collect();
        Members::among(&self.slots, &self.spec.by, keys, rows, &numeric)
    }

    /// For each group of `later`, the key that it takes when it is added to this model.
    fn counterparts<'a>(
        &'a self,
        later: &'a Self,
    ) -> Result<Vec<&'a table::keys::StoredKey>, TableError> {
        let pairs = self.numeric_keys().into_iter().zip(later.numeric_keys());
        let numeric = pairs.map(|(ours, theirs)| (ours && !self.slots.is_empty()) || theirs);
        table::keys::counterparts(&self.slots, &later.slots, &numeric.collect::<Vec<_>>())
    }
}

fn check_size(out: &[&mut [f64]], columns: usize, table: &Table<'_>) -> Result<(), Error> {
    Error::expect("result columns", columns, out.len())?;
    out.iter().try_for_each(|column| Error::expect("result rows", table.rows(), column.len()))
}

impl fmt::Debug for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Regression")
            .field("spec", self.spec())
            .field("groups", &self.keys().len())
            .finish_non_exhaustive()
    }
}
