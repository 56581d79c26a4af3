//! The rows inside a window.
//!
//! A row that leaves is taken out of the factor with a negative weight. That cancels digits, so the
//! factor is rebuilt from the rows whenever the engine reports a loss, and in any case at regular
//! intervals, so that rounding errors cannot build up.

use std::ops::Range;

use leastwise_core::{
    Batch, Config, Error, Growth, Matrix, Real, Scalar, Shape, StateVisitor, Window,
};

use super::clock::Clock;
use super::model::Workspace;
use super::time::Stamp;
use crate::stats::HeapEngine;

/// The most values that a window can hold. Each row counts its features, its targets and 3 more.
pub const MAX_WINDOW_VALUES: u64 = 1 << 28;

/// The most memory that is set aside before a window's rows have come.
const RESERVED_BYTES: usize = 16 << 20;

/// A rebuild costs O(k³) however short the window, so at least this many rows a column leave
/// between two.
const ROWS_A_COLUMN: usize = 48;

/// The learned rows of a window, oldest first. Those before `head` have left it.
#[derive(Clone)]
pub(crate) struct Queue<T: Scalar> {
    window: Window,
    /// Each row's features and then its targets.
    values: Vec<T>,
    width: usize,
    weights: Vec<T::Real>,
    stamps: Vec<Stamp>,
    head: usize,
}

impl<T: Scalar> Queue<T> {
    pub fn new(config: &Config) -> Result<Option<Self>, Error> {
        let Some(window) = config.window else { return Ok(None) };
        let width = config.shape.features + config.shape.outputs;
        let queue =
            Self { window, width, values: vec![], weights: vec![], stamps: vec![], head: 0 };
        if let Window::Steps(steps) = window {
            queue.check_room(steps)?;
        }
        Ok(Some(queue))
    }

    /// Makes room for a window of one-row steps, so that `update` need not allocate.
    pub fn reserve(&mut self) {
        if let Window::Steps(steps) = self.window {
            let more = (steps as usize + (steps as usize).max(ROWS_A_COLUMN * self.width) + 2)
                .min(RESERVED_BYTES / self.row_bytes())
                .saturating_sub(self.stamps.len());
            self.values.reserve_exact(more * self.width);
            self.weights.reserve_exact(more);
            self.stamps.reserve_exact(more);
        }
    }

    fn row_bytes(&self) -> usize {
        self.width * size_of::<T>() + size_of::<T::Real>() + size_of::<Stamp>()
    }

    fn check_room(&self, rows: u64) -> Result<(), Error> {
        let limit = MAX_WINDOW_VALUES / (self.width as u64 + 3);
        // Rows that have left are dropped only once they are as many as those that remain.
        let bytes = 2.0 * rows as f64 * self.row_bytes() as f64;
        if rows <= limit {
            Ok(())
        } else {
            Err(Error::Limit { what: "rows in a window", asked: rows, limit, bytes })
        }
    }

    /// Checks that the window stays within its limit while `rows` more follow its last `kept`.
    /// `steps` gives the clock and the number of rows at each of their steps.
    pub fn check_steps(
        &self,
        kept: usize,
        rows: usize,
        steps: impl Iterator<Item = (Clock, usize)>,
    ) -> Result<(), Error> {
        if self.check_room((kept + rows) as u64).is_ok() {
            return Ok(());
        }
        let mut inside: std::collections::VecDeque<_> =
            self.stamps[self.stamps.len() - kept..].iter().map(|&stamp| (stamp, 1)).collect();
        let mut total = kept;
        for (clock, rows) in steps {
            let left = inside.iter().take_while(|(stamp, _)| self.has_left(*stamp, &clock)).count();
            total -= inside.drain(..left).map(|(_, rows)| rows).sum::<usize>();
            inside.push_back((clock.stamp(), rows));
            total += rows;
            self.check_room(total as u64)?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.stamps.len() - self.head
    }

    /// The same rows with only the targets in `picks`.
    pub fn select_outputs(&self, features: usize, picks: &[usize]) -> Self {
        let rows = self.values.chunks_exact(self.width).flat_map(|row| {
            row[..features].iter().chain(picks.iter().map(move |pick| &row[features + pick]))
        });
        let (weights, stamps) = (self.weights.clone(), self.stamps.clone());
        let (values, width) = (rows.copied().collect(), features + picks.len());
        Self { values, width, weights, stamps, ..*self }
    }

    pub fn clear(&mut self) {
        self.head = self.stamps.len();
        self.compact();
    }

    /// Takes in rows that the engine has just learned, and takes out of it those that have left.
    #[inline]
    pub fn slide(
        &mut self,
        rows: &Batch<'_, T>,
        engine: &mut HeapEngine<T>,
        clock: &Clock,
        space: &mut Workspace,
    ) {
        let leaving = self.advance(rows, clock);
        if leaving.is_empty() {
            return;
        }
        let (config, first) = (*engine.config(), leaving.start);
        let removed = leaving.len() < self.len()
            && !self.is_stale()
            && self.batch(&config, leaving.clone()).is_ok_and(|batch| {
                leaving.into_iter().all(|row| {
                    let fade =
                        config.decay.growth(clock.age(self.stamps[row], clock.stamp())).recip();
                    engine.downdate(
                        &batch,
                        row - first,
                        fade,
                        T::Real::CANCELLATION,
                        &mut space.chunks,
                    )
                })
            });
        if !removed {
            self.rebuild(engine, clock, space);
        }
    }

    /// For each of the next untimed steps, the row that leaves and its weight, for as long as that
    /// is at most one row. Where there is none, it is any row with weight 0.
    pub fn leavers(&self, clock: &Clock) -> impl Iterator<Item = (&[T], T::Real)> {
        let (mut clock, mut next) = (*clock, self.head);
        std::iter::from_fn(move || {
            clock.skip(1);
            let leaves =
                |row: usize| self.stamps.get(row).map(|&stamp| self.has_left(stamp, &clock));
            let (row, leaves) = (next, leaves(next).filter(|_| leaves(next + 1) == Some(false))?);
            next += usize::from(leaves);
            Some((
                &self.values[row * self.width..][..self.width],
                if leaves { self.weights[row] } else { T::Real::narrow(0.0) },
            ))
        })
    }

    /// How many untimed steps old a row is when it leaves.
    pub fn lifetime(&self) -> f64 {
        match self.window {
            Window::Steps(steps) => steps as f64,
            Window::Span(span) => span.ceil(),
        }
    }

    /// Catches up with untimed steps whose rows the engine has learned and whose leavers it has
    /// removed.
    pub fn follow_block(
        &mut self,
        rows: &Batch<'_, T>,
        engine: &mut HeapEngine<T>,
        clock: &mut Clock,
        space: &mut Workspace,
    ) {
        for row in 0..rows.len() {
            clock.skip(1);
            self.keep(rows, row, clock);
        }
        self.advance(&rows.slice(0..0), clock);
        if self.is_stale() {
            self.rebuild(engine, clock, space);
        }
    }

    /// Whether enough rows have left to pay for a rebuild.
    fn is_stale(&self) -> bool {
        self.head >= self.len().max(ROWS_A_COLUMN * self.width)
    }

    #[inline]
    fn keep(&mut self, rows: &Batch<'_, T>, row: usize, clock: &Clock) {
        let weight = rows.weight(row);
        if weight.widen() > 0.0 {
            append_row(rows, row, &mut self.values);
            self.weights.push(weight);
            self.stamps.push(clock.stamp());
        }
    }

    /// Takes in rows without an engine, which must be rebuilt afterwards.
    pub fn pass(&mut self, rows: &Batch<'_, T>, clock: &Clock) {
        self.advance(rows, clock);
        if self.is_stale() {
            self.compact();
        }
    }

    /// Fits the engine afresh to the rows in the window.
    pub fn rebuild(&mut self, engine: &mut HeapEngine<T>, clock: &Clock, space: &mut Workspace) {
        self.compact();
        let config = *engine.config();
        let mut latest = self.stamps.first().copied().unwrap_or(clock.stamp());
        engine.restart(config.decay.growth(clock.age(clock.first(), latest)).recip());
        for first in (0..self.len()).step_by(Workspace::RUN) {
            let rows = first..self.len().min(first + Workspace::RUN);
            for (growth, &stamp) in space.growths.iter_mut().zip(&self.stamps[rows.clone()]) {
                *growth = clock.age(std::mem::replace(&mut latest, stamp), stamp);
            }
            config.decay.growths(config.backend, &mut space.growths[..rows.len()]);
            let batch = self.batch(&config, rows).expect("rows are checked before they are kept");
            engine.learn(&batch, Growth::Each(&space.growths), None, &mut space.chunks);
        }
        engine.fade(config.decay.growth(clock.age(latest, clock.stamp())), &mut space.chunks);
    }

    /// Appends the rows that are learned, and returns those that have now left.
    #[inline]
    fn advance(&mut self, rows: &Batch<'_, T>, clock: &Clock) -> Range<usize> {
        (0..rows.len()).for_each(|row| self.keep(rows, row, clock));
        let first = self.head;
        self.head +=
            self.stamps[first..].iter().take_while(|&&stamp| self.has_left(stamp, clock)).count();
        first..self.head
    }

    #[inline]
    fn has_left(&self, stamp: Stamp, clock: &Clock) -> bool {
        clock.stamp().is_past(stamp, self.window)
    }

    fn compact(&mut self) {
        self.values.drain(..self.head * self.width);
        self.weights.drain(..self.head);
        self.stamps.drain(..self.head);
        self.head = 0;
    }

    #[inline]
    fn batch(&self, config: &Config, rows: Range<usize>) -> Result<Batch<'_, T>, Error> {
        as_batch(
            config,
            &self.values[rows.start * self.width..rows.end * self.width],
            &self.weights[rows],
        )
    }

    /// Visits the rows, of which there may be at most `most_words` words. Returns whether they are
    /// afterwards rows that this window could hold.
    pub fn visit(
        &mut self,
        visitor: &mut impl StateVisitor,
        (most_words, exact): (usize, bool),
        config: &Config,
        clock: &Clock,
    ) -> bool {
        let (mut head, mut rows) = (self.head as u64, self.stamps.len() as u64);
        visitor.count(&mut rows);
        visitor.count(&mut head);
        if head > rows || rows > (most_words / (self.width + 3)) as u64 {
            return false;
        }
        let rows = rows as usize;
        self.head = head as usize;
        self.values.resize(rows * self.width, T::zero());
        self.weights.resize(rows, T::Real::narrow(0.0));
        self.stamps.resize(rows, Stamp::default());
        let mut finite = true;
        let rest = self.weights.iter_mut().zip(&mut self.stamps);
        for (values, (weight, stamp)) in self.values.chunks_exact_mut(self.width).zip(rest) {
            values.iter_mut().for_each(|value| visitor.scalar(value));
            visitor.scalar(weight);
            finite &= stamp.visit(visitor, exact);
        }
        let stamps = self.stamps.iter().copied().chain([clock.stamp()]);
        finite
            && stamps.is_sorted_by(|a, b| a.leads_to(b) && a.time >= clock.start)
            && self.batch(config, 0..rows).is_ok()
    }
}

/// Appends a row's features and then its targets.
#[inline]
pub(super) fn append_row<T: Scalar>(rows: &Batch<'_, T>, row: usize, values: &mut Vec<T>) {
    for matrix in [rows.x(), rows.y()] {
        match matrix.slice(row..row + 1).as_slice() {
            Some(&[value]) => values.push(value),
            Some(row) => values.extend_from_slice(row),
            None => values.extend(matrix.row(row)),
        }
    }
}

/// Rows that [`append_row`] has laid out.
#[inline]
pub(super) fn as_batch<'a, T: Scalar>(
    config: &Config,
    values: &'a [T],
    weights: &'a [T::Real],
) -> Result<Batch<'a, T>, Error> {
    let Shape { features, outputs, .. } = config.shape;
    let part = |first: usize, columns| {
        Matrix::strided(
            values.get(first..).unwrap_or_default(),
            weights.len(),
            columns,
            (features + outputs, 1),
        )
    };
    Batch::new(config, part(0, features)?, part(features, outputs)?, Some(weights))
}
