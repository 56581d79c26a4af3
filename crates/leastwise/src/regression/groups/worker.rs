//! Taking a call's rows to their groups' models, and the results to the call's columns.

use leastwise_core::{Error, MOST_LANES};

use super::group::Group;
use super::models::TargetModels;
use super::workspace::{GroupRows, GroupWorkspace};
use crate::Stat;
use crate::model::{ByLane, Withheld};
use crate::regression::plan::Plan;
use crate::regression::rows::gather::{Gathered, Gatherer};
use crate::regression::rows::lags::LagHistory;
use crate::regression::rows::picks::{Picks, ScatteredRows};
use crate::regression::rows::series;
use crate::regression::rows::source::{Purpose, Source};
use crate::regression::rows::writer::Sink;

/// One group's rows, and the first of them in the result columns.
pub(crate) struct Turn<'a, G> {
    pub group: &'a mut G,
    pub picks: Picks<'a>,
    pub first: usize,
}

/// One thread's means of taking a call's rows.
pub(crate) struct Worker<'a> {
    pub plan: &'a Plan,
    pub source: &'a Source<'a>,
    /// One for each group that takes rows at the same time.
    pub gatherers: [Gatherer; MOST_LANES],
    pub scattered: ScatteredRows,
    pub space: GroupWorkspace<'a>,
    /// The predictions that have been withheld, by their rows in the call and their targets.
    pub withheld: Vec<Withheld>,
}

impl<'a> Worker<'a> {
    pub fn new(plan: &'a Plan, source: &'a Source<'a>, stats: &'a [Stat]) -> Self {
        let (gatherers, scattered, withheld) = Default::default();
        Self {
            plan,
            source,
            gatherers,
            scattered,
            space: GroupWorkspace::new(plan, stats),
            withheld,
        }
    }

    /// Has a group take rows for the call's purpose, while its lags and its time move on. If they are
    /// only predicted, it should be a copy of the group.
    #[inline]
    pub fn advance(
        &mut self,
        group: &mut Group,
        mut picks: Picks<'_>,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let Self { plan, source, gatherers, scattered, space, withheld } = self;
        group.models.divide_for_rows(plan, picks.len())?;
        while let Some(run) =
            next_run(plan, space, &mut picks, &group.models, !sink.columns.is_empty())
        {
            let rows = &gatherers[0].gather(plan, source, &run, &mut group.history, scattered)?;
            let own = [GroupRows { models: &mut group.models, rows, first: sink.first }];
            if !plan.is_series() {
                space.advance(own, source.purpose, sink.columns)?;
            } else {
                series::write_lags(plan, rows, sink.skip(0));
                series::age(plan, source, &run, &mut group.staleness, sink.skip(0));
                if source.purpose == Purpose::Learn {
                    space.advance(own, Purpose::Learn, &mut [])?;
                }
            }
            note_waiting(plan, source, group, &run, rows);
            withheld.extend(in_call(&space.withheld, &run, sink.first));
            space.withheld.clear();
            sink.first += run.len();
        }
        Ok(())
    }

    /// The same for several groups that are not series, a run of each at a time, so that they can share the lanes.
    /// They have too few targets for their models to need dividing.
    pub fn advance_together(
        &mut self,
        turns: &mut [Turn<'_, Group>],
        columns: &mut [&mut [f64]],
    ) -> Result<(), Error> {
        let Self { plan, source, gatherers, scattered, space, withheld } = self;
        while turns.iter().any(|turn| turn.picks.len() > 0) {
            let mut runs = ByLane::new();
            for (Turn { group, picks, first }, gatherer) in turns.iter_mut().zip(&mut *gatherers) {
                let Some(run) = next_run(plan, space, picks, &group.models, true) else { continue };
                let rows = gatherer.gather(plan, source, &run, &mut group.history, scattered)?;
                let first = std::mem::replace(first, *first + run.len());
                runs.push((Turn { group: &mut **group, picks: run, first }, rows));
            }
            let groups = runs.iter_mut().map(|(turn, rows)| GroupRows {
                models: &mut turn.group.models,
                rows,
                first: turn.first,
            });
            space.advance(groups, source.purpose, columns)?;
            for (Turn { group, picks: run, first }, rows) in &mut runs {
                note_waiting(plan, source, group, run, rows);
                withheld.extend(in_call(&space.withheld, run, *first));
            }
            space.withheld.clear();
        }
        Ok(())
    }

    /// Predicts rows of a plan that has neither lags nor a delay.
    pub fn predict(
        &mut self,
        group: &Group,
        mut picks: Picks<'_>,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let Self { plan, source, gatherers, scattered, space, withheld } = self;
        while let Some(run) =
            next_run(plan, space, &mut picks, &group.models, !sink.columns.is_empty())
        {
            let rows =
                gatherers[0].gather(plan, source, &run, &mut LagHistory::default(), scattered)?;
            space.predict(&group.models, &rows, sink.skip(0))?;
            withheld.extend(in_call(&space.withheld, &run, sink.first));
            space.withheld.clear();
            sink.first += run.len();
        }
        Ok(())
    }
}

/// Takes as many rows off the front as are best gathered together, unless there are none.
#[inline]
fn next_run<'p>(
    plan: &Plan,
    space: &GroupWorkspace<'_>,
    picks: &mut Picks<'p>,
    models: &TargetModels,
    has_results: bool,
) -> Option<Picks<'p>> {
    let usual = || match has_results || plan.config.window.is_none() {
        true => models.fullest().run_rows(space.width(plan.shape().outputs)),
        false => models.fullest().long_run_rows(0),
    };
    picks.split_off(if picks.len() > 1 { usual() } else { 1 })
}

/// As [`Group::note_waiting`], for a run that the group has just taken.
#[inline]
fn note_waiting(
    plan: &Plan,
    source: &Source<'_>,
    group: &mut Group,
    run: &Picks<'_>,
    rows: &Gathered<'_>,
) {
    if source.purpose == Purpose::Learn && plan.spec.delay.is_some() {
        let series = (0..run.len()).map_while(|index| source.series.get(run.at(index)));
        let offsets = if plan.constraints.is_some() { rows.offsets } else { &[] };
        group.note_waiting(series.copied(), offsets);
    }
}

/// What has been withheld of a run that begins at row `first` of the result columns, by its rows in the call.
#[inline]
fn in_call(withheld: &[Withheld], run: &Picks<'_>, first: usize) -> impl Iterator<Item = Withheld> {
    let own = withheld.iter().filter(move |place| (first..first + run.len()).contains(&place.row));
    own.map(move |place| Withheld { row: run.at(place.row - first), ..*place })
}
