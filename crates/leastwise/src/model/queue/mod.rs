//! The rows that a model must keep: those in its window, and those that a delay holds back.
//!
//! ```text
//! 0            rebuilt_at           oldest                   learned            len
//! | to be dropped | have left the window | in the window and the fit | waiting |
//! ```

mod delay;
mod whole;

use std::collections::VecDeque;
use std::ops::Range;

use leastwise_core::{Batch, Config, Error, Matrix, Real, Scalar, Shape, prefetch};

use super::clock::{Clock, Stepping};
use super::distance::Distance;
use super::time::{Stamp, Time};

/// The most values that a window can hold. Each row counts its features, its targets and 3 more.
pub const MAX_WINDOW_VALUES: u64 = 1 << 28;

/// The most memory that is set aside before a window's rows have come.
const RESERVED_BYTES: usize = 16 << 20;

/// However short the window, a rebuild costs as much as learning a row for each feature. So between two
/// that are only routine, at least this many rows leave for each feature, and as many for all the targets.
const ROWS_A_COLUMN: usize = 48;

/// Which of a queue's rows are in a fit.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// What `oldest` was when the fit was last rebuilt from the rows.
    pub rebuilt_at: usize,
    pub oldest: usize,
    pub learned: usize,
}

/// Rows in the order in which they came.
#[derive(Clone)]
pub(crate) struct Queue<T: Scalar> {
    pub(super) window: Option<Distance>,
    pub(super) delay: Option<Delay>,
    pub(super) position: Position,
    rows: StoredRows<T>,
    /// The features and the targets in a row.
    width: usize,
    features: usize,
    /// Whether the rows are known to lack nothing, and all to have a weight of 1.
    is_plain: bool,
}

#[derive(Clone)]
pub(super) struct Delay {
    length: Distance,
    /// The clock of the latest row given, which is ahead of the fit's.
    pub arrivals: Clock,
}

#[derive(Clone, Default)]
pub(super) struct StoredRows<T: Scalar> {
    /// Each row's features and then its targets.
    values: Vec<T>,
    /// These are 0 for rows in which anything is missing.
    weights: Vec<T::Real>,
    /// Under a delay, the weights as they were given, for rows whose targets may yet come.
    given_weights: Vec<T::Real>,
    steps: Vec<u64>,
    times: Vec<Time>,
}

impl<T: Scalar> Queue<T> {
    /// `None` if the model keeps no rows.
    pub fn new(config: &Config, delay: Option<Distance>) -> Result<Option<Self>, Error> {
        let queue = Self {
            window: config.window.map(Distance::from),
            delay: delay.map(|length| Delay { length, arrivals: Clock::default() }),
            position: Position::default(),
            rows: StoredRows::default(),
            width: config.shape.features + config.shape.outputs,
            features: config.shape.features,
            is_plain: true,
        };
        if let Some(Distance::Steps(steps)) = queue.window {
            queue.check_room(steps)?;
        }
        Ok((queue.window.is_some() || queue.delay.is_some()).then_some(queue))
    }

    /// Makes room for a window of one-row steps, so that `update` need not allocate.
    pub(super) fn reserve(&mut self) {
        if let Some(Distance::Steps(steps)) = self.window {
            let most = steps as usize + self.rows_between_rebuilds(steps as usize) + 2;
            let more =
                most.min(RESERVED_BYTES / self.row_bytes()).saturating_sub(self.rows.steps.len());
            self.rows.values.reserve_exact(more * self.width);
            self.rows.weights.reserve_exact(more);
            self.rows.steps.reserve_exact(more);
            self.rows.times.reserve_exact(more);
        }
    }

    /// Whether so many more rows would make the lists grow by more than the rows that they hold.
    pub(super) fn is_outgrown_by(&self, rows: usize) -> bool {
        rows > 2 * self.usual_rows() + 16
            && self.rows.steps.len() + rows > self.rows.steps.capacity()
    }

    /// Moves the rows to the spare lists, and leaves its own as the spare ones.
    pub(super) fn trade_rows(&mut self, spare: &mut StoredRows<T>) {
        spare.values.clone_from(&self.rows.values);
        spare.weights.clone_from(&self.rows.weights);
        spare.given_weights.clone_from(&self.rows.given_weights);
        spare.steps.clone_from(&self.rows.steps);
        spare.times.clone_from(&self.rows.times);
        std::mem::swap(&mut self.rows, spare);
    }

    /// How many rows may leave a window of so many before its fit is rebuilt in any case.
    pub(super) fn rows_between_rebuilds(&self, inside: usize) -> usize {
        inside.max(ROWS_A_COLUMN * (self.features + 1))
    }

    /// The rows in the window.
    pub(super) fn inside(&self) -> Range<usize> {
        self.position.oldest..self.position.learned
    }

    pub(super) fn waiting(&self) -> Range<usize> {
        self.position.learned..self.rows.steps.len()
    }

    /// So many of the first rows that are waiting.
    pub(super) fn next_waiting(&self, count: usize) -> Range<usize> {
        self.position.learned..self.position.learned + count
    }

    /// The rows that the window is likely to hold.
    pub(super) fn usual_rows(&self) -> usize {
        match self.window {
            Some(Distance::Steps(steps)) => self.inside().len().max(steps as usize),
            _ => self.inside().len(),
        }
    }

    #[inline]
    pub(super) fn stamp(&self, row: usize) -> Stamp {
        Stamp { step: self.rows.steps[row], time: self.rows.times[row] }
    }

    /// The oldest row from `first` on that is still in the window at `now`.
    #[inline]
    pub(super) fn oldest_at(&self, first: usize, now: Stamp) -> usize {
        self.window.as_ref().map_or(first, |window| self.skip_while(first, now.has_passed(window)))
    }

    /// Lists the oldest row in the window now, and after each of the next `rows`, counted from the
    /// first of them.
    pub(super) fn list_oldest(&self, rows: usize, list: &mut Vec<u32>) {
        let Position { oldest: first, learned, .. } = self.position;
        list.clear();
        list.push(0);
        if let Some(window) = &self.window {
            self.list_first_within(window, first, learned..learned + rows, list);
        }
    }

    /// For each of some rows, appends how many of those from `first` on are at least `length` older.
    fn list_first_within(
        &self,
        length: &Distance,
        first: usize,
        rows: Range<usize>,
        list: &mut Vec<u32>,
    ) {
        let steps = &self.rows.steps[first..rows.end];
        let is_next = |all: bool, pair: (&u64, &u64)| all & (pair.0 + 1 == *pair.1);
        if let Distance::Steps(length) = *length
            && steps.iter().zip(steps.iter().skip(1)).fold(true, is_next)
        {
            let length = length.min(u32::MAX.into()) as u32;
            let counts = (rows.start - first) as u32 + 1..(rows.end - first) as u32 + 1;
            return list.extend(counts.map(|count| count.saturating_sub(length)));
        }
        let mut oldest = first;
        let (mut steady, mut until) = (Distance::Steps(0), f64::NEG_INFINITY);
        list.extend(rows.map(|row| {
            let now = self.stamp(row);
            if now.time.rounded >= until {
                (steady, until) = length.steady(now.time);
            }
            oldest = self.skip_while(oldest, now.has_passed(&steady));
            (oldest - first) as u32
        }));
    }

    /// The first row from `row` on that is not old. That is usually one of
    /// the next few, but may be thousands on, so the search strides ever further.
    #[inline(always)]
    fn skip_while(&self, mut row: usize, is_old: impl Fn(Stamp) -> bool) -> usize {
        let is_past = |row: usize| row < self.rows.steps.len() && is_old(self.stamp(row));
        while is_past(row) {
            row += 1;
            let mut stride = 1;
            while is_past(row + stride - 1) {
                row += stride;
                stride *= 2;
            }
            if stride == 1 {
                break;
            }
        }
        row
    }

    /// Some of the rows. They were checked when they came.
    #[inline]
    pub(super) fn batch(&self, config: &Config, rows: Range<usize>) -> Batch<'_, T> {
        let batch = self.unchecked(config, rows);
        if self.is_plain { batch.checked_plain() } else { batch }
    }

    #[inline]
    fn unchecked(&self, config: &Config, rows: Range<usize>) -> Batch<'_, T> {
        let Shape { features, outputs, .. } = config.shape;
        let values = &self.rows.values[rows.start * self.width..rows.end * self.width];
        let part = |first: usize, columns| {
            let values = values.get(first..).unwrap_or_default();
            Matrix::strided(values, rows.len(), columns, (self.width, 1))
        };
        let batch = part(0, features).and_then(|x| {
            Batch::unchecked(
                config,
                x,
                part(features, outputs)?,
                Some(&self.rows.weights[rows.clone()]),
            )
        });
        batch.expect("the queue has the model's shape")
    }

    /// The feature that is other than 0 in this row and in no later one before `end`, if there is
    /// just one. Each search stops at its feature's next value, so a row takes O(k) time on average.
    #[inline]
    pub(super) fn feature_ending_at(&self, row: usize, end: usize) -> Option<usize> {
        let has = |row: usize, feature: usize| {
            self.rows.values[row * self.width + feature] != T::zero() && self.is_learnable(row)
        };
        let mut ending = (0..self.features)
            .filter(|&feature| has(row, feature) && !(row + 1..end).any(|row| has(row, feature)));
        ending.next().filter(|_| ending.next().is_none())
    }

    /// Replaces the weights of the first rows that are waiting.
    pub(super) fn reweigh(&mut self, weights: &[T::Real]) {
        self.is_plain = false;
        self.rows.weights[self.position.learned..][..weights.len()].copy_from_slice(weights);
    }

    #[inline(always)]
    fn is_learnable(&self, row: usize) -> bool {
        self.rows.weights[row].widen() > 0.0
    }

    /// How many of some rows have anything to teach.
    pub(super) fn count_learnable(&self, rows: Range<usize>) -> u64 {
        if self.is_plain {
            return rows.len() as u64;
        }
        rows.filter(|&row| self.is_learnable(row)).count() as u64
    }

    /// Some rows, less those at either end that have nothing to teach.
    pub(super) fn without_idle_ends(&self, rows: Range<usize>) -> Range<usize> {
        let is_learnable = |&row: &usize| self.is_learnable(row);
        let start = rows.clone().find(is_learnable).unwrap_or(rows.end);
        start..(start..rows.end).rfind(is_learnable).map_or(start, |last| last + 1)
    }

    /// Appends checked rows, and moves `clock` on past them.
    #[inline]
    pub(super) fn push(&mut self, rows: &Batch<'_, T>, stepping: Stepping<'_>, clock: &mut Clock) {
        self.is_plain = (self.is_plain || self.rows.steps.is_empty()) && rows.is_plain();
        let start = self.rows.values.len();
        self.rows.values.resize(start + rows.len() * self.width, T::zero());
        let added = &mut self.rows.values[start..];
        rows.x().copy_rows_to(added, self.width, 0);
        rows.y().copy_rows_to(added, self.width, rows.x().columns());
        self.rows.weights.resize(self.rows.steps.len() + rows.len(), T::Real::narrow(0.0));
        rows.fill_weights(&mut self.rows.weights[self.rows.steps.len()..]);
        if let (Stepping::Batches(1), 1..) = (stepping, rows.len()) {
            let steps = clock.steps + 1..clock.steps + 1 + rows.len() as u64;
            self.rows.steps.extend(steps.clone());
            let first = steps.start as f64;
            self.rows
                .times
                .extend((0..rows.len() as u32).map(|row| Time::of(first + f64::from(row))));
            return clock.pass(&stepping, 0..rows.len());
        }
        clock.stamp_rows(stepping, rows.len(), |stamp| {
            self.rows.steps.push(stamp.step);
            self.rows.times.push(stamp.time);
        });
    }

    /// Notes where the fit has got to, and drops the rows that it is done with.
    #[inline]
    pub(super) fn settle(&mut self, position: Position) {
        self.position = position;
        if self.window.is_none() {
            self.position.oldest = position.learned;
            self.position.rebuilt_at = position.learned;
        }
        // Moving the other rows up costs less than the rebuild did, or than learning these.
        let fewest = if self.window.is_some() { 1 } else { self.rows.steps.len().div_ceil(2) };
        if self.position.rebuilt_at >= fewest {
            self.drop_finished();
        }
    }

    fn drop_finished(&mut self) {
        let count = std::mem::take(&mut self.position.rebuilt_at);
        self.rows.values.drain(..count * self.width);
        self.rows.weights.drain(..count);
        self.rows.given_weights.drain(..count.min(self.rows.given_weights.len()));
        self.rows.steps.drain(..count);
        self.rows.times.drain(..count);
        self.position.oldest -= count;
        self.position.learned -= count;
    }

    pub(super) fn clear(&mut self) {
        let end = self.rows.steps.len();
        self.settle(Position { rebuilt_at: end, oldest: end, learned: end });
        if let Some(delay) = &mut self.delay {
            delay.arrivals = delay.arrivals.restarted();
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

    /// Checks that the window stays within its limit while `rows` more follow those in `kept`.
    /// `clock` stands just before them.
    #[inline]
    pub(super) fn check_steps(
        &self,
        kept: Range<usize>,
        mut clock: Clock,
        stepping: Stepping<'_>,
        rows: usize,
    ) -> Result<(), Error> {
        let may_overflow = self.check_room((kept.len() + rows) as u64).is_err();
        let Some(window) = self.window.as_ref().filter(|_| may_overflow) else { return Ok(()) };
        let mut total = kept.len();
        let mut inside: VecDeque<_> = kept.map(|row| (self.stamp(row), 1)).collect();
        let mut first = 0;
        while first < rows {
            let step = clock.next(stepping, first, rows).rows;
            let has_passed = clock.stamp().has_passed(window);
            let left = inside.iter().take_while(|(old, _)| has_passed(*old));
            total -= inside.drain(..left.count()).map(|(_, rows)| rows).sum::<usize>();
            inside.push_back((clock.stamp(), step.len()));
            total += step.len();
            self.check_room(total as u64)?;
            first = step.end;
        }
        Ok(())
    }

    /// Asks for what the next row will touch to be brought into the cache.
    pub(super) fn prefetch(&self) {
        for row in [self.position.oldest, self.rows.steps.len().saturating_sub(1)] {
            prefetch(
                self.rows.values.get(row * self.width..(row + 1) * self.width).unwrap_or_default(),
            );
            prefetch(self.rows.weights.get(row..=row).unwrap_or_default());
            prefetch(self.rows.steps.get(row..=row).unwrap_or_default());
            prefetch(self.rows.times.get(row..=row).unwrap_or_default());
        }
    }
}
