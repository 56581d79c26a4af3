//! Rows whose targets are not known yet. The fits get them late, with their own times.

use std::ops::Range;

use leastwise_core::{Error, Matrix, StateVisitor, Window};

use super::fits::{Desk, Fits};
use super::plan::Plan;
use super::results::Sink;
use super::stage::Run;
use crate::rls::{Clock, Stamp, Stepping, Time};

/// Fewer rows are faster a step at a time.
const FEWEST_ROWS: usize = 64;

/// The rows of a group that are waiting, oldest first. Those before `head` have been learned.
#[derive(Clone)]
pub(super) struct Waiting {
    delay: Window,
    /// At the latest row given, which is ahead of the fits' clocks.
    pub clock: Clock,
    /// Each row's features and then its targets.
    values: Vec<f64>,
    weights: Vec<f64>,
    steps: Vec<u64>,
    times: Vec<Time>,
    head: usize,
}

impl Waiting {
    pub fn new(delay: Window) -> Self {
        let (clock, values, weights, steps, times) = Default::default();
        Self { delay, clock, values, weights, steps, times, head: 0 }
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        let rows = self.steps[self.head..].iter().zip(&self.times[self.head..]);
        rows.map(|(&step, &time)| Stamp { step, time })
    }

    /// Predicts each step from the rows that have matured by then, and makes it wait in turn.
    pub fn learn(
        &mut self,
        (plan, fits): (&Plan, &mut Fits),
        run: &Run<'_>,
        desk: &mut Desk,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let (mut first, mut tries) = (0, sink.is_wanted() && !desk.has_stats());
        while first < run.len() {
            // Copies to go back to must be cheap beside the rows.
            let held = self.steps.len() + fits.fullest().window_rows();
            if tries && run.len() - first >= FEWEST_ROWS.max(held / 8) && fits.is_settled() {
                let (before, rest) = ((self.clone(), fits.clone()), run.slice(first..run.len()));
                if self.learn_at_once((plan, fits), &rest, desk, sink.skip(first))? {
                    return Ok(());
                }
                ((*self, *fits), tries) = (before, false);
            }
            let rows = self.push_step(run, first);
            if sink.is_wanted() {
                self.release(self.clock.stamp(), (plan, fits), desk, Sink::nothing())?;
                fits.predict(plan, &run.slice(rows.clone()), desk, sink.skip(first))?;
            }
            first = rows.end;
        }
        self.release(self.clock.stamp(), (plan, fits), desk, Sink::nothing())
    }

    /// Makes the step that begins at row `first` wait, and returns its rows.
    #[inline]
    fn push_step(&mut self, run: &Run<'_>, first: usize) -> Range<usize> {
        let rows = self.clock.next(run.stepping, first, run.len()).rows;
        for row in rows.clone() {
            self.values.extend(run.x.row(row));
            self.values.extend(run.y.row(row));
            self.weights.push(run.weights.map_or(1.0, |weights| weights[row]));
            self.steps.push(self.clock.steps);
            self.times.push(self.clock.now);
        }
        rows
    }

    /// As [`Waiting::learn`], in blocks: the fits give their coefficients after every row, and each
    /// row is predicted from those after the last that had matured. Returns `false`, with
    /// everything spoilt, if a coefficient became undetermined.
    fn learn_at_once(
        &mut self,
        (plan, fits): (&Plan, &mut Fits),
        run: &Run<'_>,
        desk: &mut Desk,
        sink: Sink<'_, '_>,
    ) -> Result<bool, Error> {
        let (mut known, mut matured) = (Vec::with_capacity(run.len()), 0);
        while known.len() < run.len() {
            let end = self.push_step(run, known.len()).end;
            matured += self.count_matured(matured, self.clock.stamp());
            known.resize(end, matured);
        }
        // For each target, a column of predictions and one for each term.
        let (shape, height) = (plan.shape(), 1 + matured);
        let mut paths = vec![0.0; shape.outputs * (1 + shape.terms()) * height];
        desk.with_paths(|desk| {
            let mut all =
                Sink { columns: &mut paths.chunks_exact_mut(height).collect::<Vec<_>>(), first: 0 };
            fits.predict(plan, &run.slice(0..1), desk, all.skip(0))?;
            self.release(self.clock.stamp(), (plan, fits), desk, all.skip(1))
        })?;
        for (column, paths) in
            sink.columns.iter_mut().zip(paths.chunks_exact((1 + shape.terms()) * height))
        {
            let predictions = &mut column[sink.first..][..run.len()];
            if paths[height..].iter().fold(false, |any, coefficient| any | coefficient.is_nan()) {
                return Ok(false);
            }
            predictions.fill(0.0);
            for (term, path) in paths[height..].chunks_exact(height).enumerate() {
                let feature = term.checked_sub(shape.intercept.into());
                for (row, (prediction, &known)) in predictions.iter_mut().zip(&known).enumerate() {
                    *prediction +=
                        path[known] * feature.map_or(1.0, |feature| run.x.get(row, feature));
                }
            }
        }
        Ok(true)
    }

    /// How many rows have matured by `now`, after the first `known`.
    #[inline]
    fn count_matured(&self, known: usize, now: Stamp) -> usize {
        let rows = (self.head + known..self.steps.len())
            .map(|row| Stamp { step: self.steps[row], time: self.times[row] });
        rows.take_while(|&row| now.is_past(row, self.delay)).count()
    }

    /// Predicts rows from those that have matured by their times, or else by the next step.
    pub fn predict(
        &mut self,
        (plan, fits): (&Plan, &mut Fits),
        run: &Run<'_>,
        desk: &mut Desk,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let mut first = 0;
        while first < run.len() {
            let (end, now) = match run.stepping {
                Stepping::ByExactTime(_) => {
                    (self.clock.next(run.stepping, first, run.len()).rows.end, self.clock.stamp())
                }
                _ => {
                    let step = self.clock.steps + u64::from(self.clock.lacking == 0);
                    (run.len(), Stamp { step, time: self.clock.now })
                }
            };
            self.release(now, (plan, fits), desk, Sink::nothing())?;
            fits.predict(plan, &run.slice(first..end), desk, sink.skip(first))?;
            first = end;
        }
        Ok(())
    }

    /// Has the fits learn the rows that have matured by `now`.
    fn release(
        &mut self,
        now: Stamp,
        (plan, fits): (&Plan, &mut Fits),
        desk: &mut Desk,
        sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let count = self.count_matured(0, now);
        if count == 0 {
            return Ok(());
        }
        let (shape, rows) = (plan.shape(), self.head..self.head + count);
        let width = shape.features + shape.outputs;
        let part = |first: usize, columns| {
            Matrix::strided(&self.values[rows.start * width + first..], count, columns, (width, 1))
        };
        let run = Run {
            x: part(0, shape.features)?,
            y: part(shape.features, shape.outputs)?,
            weights: plan.spec.weight.as_ref().map(|_| &self.weights[rows.clone()]),
            stepping: plan.stepping(&self.times[rows.clone()]),
        };
        fits.learn(plan, &run, desk, sink)?;
        self.head = rows.end;
        if 2 * self.head >= self.steps.len() {
            self.compact(width);
        }
        Ok(())
    }

    fn compact(&mut self, width: usize) {
        let head = std::mem::take(&mut self.head);
        self.values.drain(..head * width);
        self.weights.drain(..head);
        self.steps.drain(..head);
        self.times.drain(..head);
    }

    /// Visits the rows, which take at most `words` words. Returns whether they are valid.
    pub fn visit(&mut self, plan: &Plan, visitor: &mut impl StateVisitor, words: usize) -> bool {
        let width = plan.shape().features + plan.shape().outputs;
        self.compact(width);
        let (mut valid, mut rows) = (self.clock.visit(visitor, true), self.steps.len() as u64);
        visitor.count(&mut rows);
        if rows > (words / (width + 4)) as u64 {
            return false;
        }
        let rows = rows as usize;
        self.values.resize(rows * width, 0.0);
        self.weights.resize(rows, 0.0);
        self.steps.resize(rows, 0);
        self.times.resize(rows, Time::default());
        self.values.iter_mut().chain(&mut self.weights).for_each(|value| visitor.real(value));
        self.steps.iter_mut().for_each(|step| visitor.count(step));
        self.times.iter_mut().for_each(|time| valid &= time.visit(visitor, true));
        valid && self.stamps().chain([self.clock.stamp()]).is_sorted_by(Stamp::leads_to)
    }
}
