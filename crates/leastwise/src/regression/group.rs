//! Everything that is known about one group, and taking its rows.

use leastwise_core::{Error, StateVisitor};

use super::TableError;
use super::delay::Waiting;
use super::fits::{Desk, Fits};
use super::lags::History;
use super::plan::Plan;
use super::results::Sink;
use super::source::Source;
use super::stage::{Picks, Run, Stage};
use crate::Stat;
use crate::rls::{Clock, Stamp};

#[derive(Clone)]
pub(super) struct Group {
    pub fits: Fits,
    pub history: History,
    waiting: Option<Box<Waiting>>,
}

/// One thread's means of taking a call's rows.
pub(super) struct Worker<'a> {
    pub plan: &'a Plan,
    pub source: &'a Source<'a>,
    desk: Desk,
    stage: Stage,
}

impl<'a> Worker<'a> {
    pub fn new(plan: &'a Plan, source: &'a Source<'a>, stats: &[Stat]) -> Result<Self, TableError> {
        Ok(Self { plan, source, desk: Desk::new(plan, stats)?, stage: Stage::default() })
    }

    /// Has fits learn rows of a plan that has neither lags nor a delay.
    pub fn teach(
        &mut self,
        fits: &mut Fits,
        picks: &Picks<'_>,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let plan = self.plan;
        self.in_runs(picks, &mut History::default(), |run, desk, first| {
            fits.learn(plan, run, desk, sink.skip(first))
        })
    }

    /// Calls `take` with each run of the rows, and the index of its first.
    #[inline]
    fn in_runs(
        &mut self,
        picks: &Picks<'_>,
        history: &mut History,
        mut take: impl FnMut(&Run<'_>, &mut Desk, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (room, mut first) = (Stage::room(self.plan), 0);
        while first < picks.len() {
            let picks = picks.slice(first..picks.len().min(first + room));
            let run = self.stage.gather((self.plan, self.source), &picks, history)?;
            take(&run, &mut self.desk, first)?;
            first += picks.len();
        }
        Ok(())
    }
}

impl Group {
    pub fn new(plan: &Plan) -> Self {
        let waiting = plan.delay.map(|delay| Box::new(Waiting::new(delay)));
        Self { fits: Fits::new(plan), history: History::default(), waiting }
    }

    /// The clock of the latest row given.
    pub fn clock(&self) -> &Clock {
        self.waiting.as_ref().map_or(&self.fits.parts[0].model.clock, |waiting| &waiting.clock)
    }

    pub fn waiting_stamps(&self) -> impl Iterator<Item = Stamp> {
        self.waiting.iter().flat_map(|waiting| waiting.stamps())
    }

    /// Takes rows, while lags and time move on. Rows without targets are only predicted, which is
    /// for a copy of the group.
    #[inline]
    pub fn advance(
        &mut self,
        worker: &mut Worker<'_>,
        picks: &Picks<'_>,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let (plan, learns, Self { fits, history, waiting }) =
            (worker.plan, !worker.source.y.is_empty(), self);
        worker.in_runs(picks, history, |run, desk, first| match (&mut *waiting, sink.skip(first)) {
            (Some(waiting), sink) if learns => waiting.learn((plan, fits), run, desk, sink),
            (Some(waiting), sink) => waiting.predict((plan, fits), run, desk, sink),
            (None, sink) if learns => fits.learn(plan, run, desk, sink),
            (None, sink) => fits.predict(plan, run, desk, sink),
        })
    }

    /// Predicts rows of a plan that has neither lags nor a delay.
    pub fn predict(
        &self,
        worker: &mut Worker<'_>,
        picks: &Picks<'_>,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let plan = worker.plan;
        worker.in_runs(picks, &mut History::default(), |run, desk, first| {
            self.fits.predict(plan, run, desk, sink.skip(first))
        })
    }

    pub fn remove(&mut self, worker: &mut Worker<'_>, picks: &Picks<'_>) -> Result<(), Error> {
        worker.in_runs(picks, &mut self.history, |run, desk, _| self.fits.remove(run, desk))
    }

    /// Visits everything, which takes at most `words` words. An error names the part that is
    /// afterwards invalid.
    pub fn visit(
        &mut self,
        plan: &Plan,
        visitor: &mut impl StateVisitor,
        words: usize,
    ) -> Result<(), &'static str> {
        self.fits.visit(plan, visitor, words)?;
        let history = &mut self.history;
        if plan.depth > 0
            && visitor.section(b"lag", |visitor| history.visit(plan, visitor, words)) != Some(true)
        {
            return Err("lags");
        }
        let valid = self.waiting.as_mut().is_none_or(|rows| {
            visitor.section(b"dly", |visitor| rows.visit(plan, visitor, words)) == Some(true)
        });
        if valid { Ok(()) } else { Err("waiting rows") }
    }
}
