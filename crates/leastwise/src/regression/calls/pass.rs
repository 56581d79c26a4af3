//! One pass over a call's rows: a piece at a time, and within a piece a group at a time, so that
//! interleaved rows still reach the block kernels.

use std::ops::Range;

use leastwise_core::{Error, MOST_LANES, Matrix};

use crate::model::ByLane;
use crate::regression::TableError;
use crate::regression::groups::group::Group;
use crate::regression::groups::packer::Packer;
use crate::regression::groups::slot::Slot;
use crate::regression::groups::worker::{Turn, Worker};
use crate::regression::plan::Plan;
use crate::regression::rows::picks::Picks;
use crate::regression::rows::source::Source;
use crate::regression::rows::writer::Sink;
use crate::regression::table::keys::Members;
use crate::trace::write_errors;
use crate::{Stat, Threads, Withheld};

/// A piece has about this many rows for each group, or the second if they are to fill the lanes. A
/// power of two would put the groups' results in the same few cache sets.
const ROWS_A_GROUP: [usize; 2] = [248, 1016];
/// The most rows in a piece, unless that would leave it under a few for each group.
const MOST_ROWS: usize = 1 << 22;
/// The time between chances to stop, unless that would leave a piece under a row for each group.
pub(crate) const PIECE_NANOSECONDS: f64 = 2e8;

/// Asked between pieces whether to go on.
pub type Proceed<'a> = &'a mut (dyn FnMut() -> bool + Send);

#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub plan: &'a Plan,
    pub source: &'a Source<'a>,
    pub members: &'a Members,
    pub stats: &'a [Stat],
    pub threads: Threads,
}

/// One group's rows in one piece, and the means to take them.
pub(crate) struct Task<'a, 'b, 'c> {
    pub worker: &'a mut Worker<'b>,
    pub packer: &'a mut Packer,
    pub picks: Picks<'a>,
    pub sink: Sink<'a, 'c>,
}

/// What a pass keeps for one group.
pub(crate) trait GroupState: Send + Sized {
    /// As [`Slot::prefetch`].
    fn prefetch(&self, _depth: usize) {}

    /// Takes off some turns the rows that their groups can take side by side. The rest become tasks.
    fn take_together(
        _: &mut [Turn<'_, Self>],
        _: &mut Thread<'_>,
        _: &mut [&mut [f64]],
    ) -> Result<(), Error> {
        Ok(())
    }
}

/// The model's own groups, which are learning.
impl GroupState for &mut Slot {
    #[inline]
    fn prefetch(&self, depth: usize) {
        Slot::prefetch(self, depth);
    }

    fn take_together(
        turns: &mut [Turn<'_, Self>],
        thread: &mut Thread<'_>,
        columns: &mut [&mut [f64]],
    ) -> Result<(), Error> {
        Slot::learn_settled(turns, &mut thread.worker, &mut thread.packer, columns)
    }
}

impl GroupState for &mut Group {}
impl GroupState for Slot {}
impl<A: Send, B: Send> GroupState for (A, B) {}

/// What one thread keeps from task to task.
pub(crate) struct Thread<'a> {
    worker: Worker<'a>,
    packer: Packer,
}

impl<'a> Thread<'a> {
    /// How many groups are best taught together, if each has so many rows and these result columns.
    #[inline]
    fn company(&self, rows: usize, columns: &[&mut [f64]]) -> usize {
        let Worker { space, plan, .. } = &self.worker;
        if columns.is_empty() { 1 } else { space.company(plan.shape().outputs, rows) }
    }

    #[inline]
    fn take_turns<S: GroupState>(
        &mut self,
        turns: &mut [Turn<'_, S>],
        columns: &mut [&mut [f64]],
        take: &impl Fn(&mut S, Task<'_, 'a, '_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if turns.len() > 1 {
            S::take_together(turns, self, columns)?;
        }
        let Self { worker, packer } = self;
        turns.iter_mut().filter(|turn| turn.picks.len() > 0).try_for_each(
            |Turn { group, picks, first }| {
                take(
                    group,
                    Task {
                        worker,
                        packer,
                        picks: picks.clone(),
                        sink: Sink { columns, first: *first },
                    },
                )
            },
        )
    }
}

/// The rows of a piece in the order of their groups.
#[derive(Default)]
struct Order {
    piece: Range<usize>,
    /// Where each group's rows start, and then where the last one's end.
    starts: Vec<u32>,
    /// Empty if the rows are in that order already.
    rows: Vec<u32>,
    /// The inverse of `rows`.
    places: Vec<u32>,
}

impl Order {
    fn sort(&mut self, members: &Members, piece: Range<usize>) {
        self.piece = piece.clone();
        self.starts.clear();
        self.rows.clear();
        self.places.clear();
        if members.ids.is_empty() {
            return self.starts.extend([0, piece.len() as u32]);
        }
        let ids = &members.ids[piece.clone()];
        if ids.is_sorted() {
            let mut start = 0;
            return self.starts.extend((0..=members.firsts.len() as u32).map(|group| {
                // The rows of the group before are passed in strides, and then one at a time.
                for stride in [32, 1] {
                    while ids.get(start + stride - 1).is_some_and(|&id| id < group) {
                        start += stride;
                    }
                }
                start as u32
            }));
        }
        self.starts.resize(members.firsts.len() + 2, 0);
        ids.iter().for_each(|&id| self.starts[id as usize + 2] += 1);
        (2..self.starts.len()).for_each(|group| self.starts[group] += self.starts[group - 1]);
        self.rows.resize(ids.len(), 0);
        self.places.extend(ids.iter().zip(piece).map(|(&id, row)| {
            let next = &mut self.starts[id as usize + 1];
            self.rows[*next as usize] = row as u32;
            std::mem::replace(next, *next + 1)
        }));
        self.starts.pop();
    }

    /// Where to cut the groups between two threads. That is before this `group`, unless the rows of any in its party
    /// suit the bank, and then at the party's nearer end.
    fn cut_near(&self, group: usize, suits_bank: impl Fn(usize) -> bool) -> usize {
        let (first, groups) = (group - group % MOST_LANES, self.starts.len() - 1);
        let end = groups.min(first + MOST_LANES);
        let mut spans = self.starts[first..=end].windows(2);
        if !spans.any(|span| suits_bank((span[1] - span[0]) as usize)) {
            group
        } else if group - first < end - group {
            first
        } else {
            end
        }
    }

    /// The rows from one start to another.
    #[inline]
    fn picks(&self, start: usize, end: usize) -> Picks<'_> {
        match self.rows.is_empty() {
            true => Picks::Range(self.piece.start + start..self.piece.start + end),
            false => Picks::List { rows: &self.rows[start..], count: end - start },
        }
    }
}

impl<'a> Pass<'a> {
    /// Gives each group's state its tasks, and fills the result columns `out` for `rows`. Returns the
    /// predictions that are withheld, in no order.
    pub fn run<S: GroupState>(
        &self,
        states: &mut [S],
        rows: Range<usize>,
        out: Vec<&mut [f64]>,
        proceed: Proceed<'_>,
        take: impl Fn(&mut S, Task<'_, 'a, '_>) -> Result<(), Error> + Sync,
    ) -> Result<Vec<Withheld>, TableError> {
        self.stats.iter().try_for_each(|stat| stat.check::<f64>(&self.plan.config))?;
        let cost = self.row_nanoseconds(!out.is_empty());
        let (mut out, mut errors) = self.set_errors_apart(out);
        let length = self.piece_rows(states.len(), cost);
        let threads = self.threads.worth(rows.len().min(length) as f64 * cost);
        let count = threads.count().min(states.len()).max(1);
        let thread = |_| Thread {
            worker: Worker::new(self.plan, self.source, self.stats),
            packer: Packer::default(),
        };
        let mut workers: Vec<_> = (0..count).map(thread).collect();
        let mut orders: Vec<_> = (0..count).map(|_| Order::default()).collect();
        let mut spare = Vec::new();

        let pieces = cut(rows.clone(), length);
        for (index, piece) in pieces.iter().enumerate() {
            if index > 0 && !proceed() {
                return Err(TableError::Interrupted(piece.start));
            }
            if index % count == 0 {
                let next = orders.iter_mut().zip(&pieces[index..]).collect();
                threads.map(next, |(order, piece)| order.sort(self.members, piece.clone()));
            }
            let order = &orders[index % count];
            let place = piece.start - rows.start..piece.end - rows.start;
            let mut out: Vec<_> = out.iter_mut().map(|column| &mut column[place.clone()]).collect();
            // Results in the order of the groups go one column to the right of their own.
            let is_shifted = !order.rows.is_empty() && !out.is_empty();
            let mut columns: Vec<_> = out.iter_mut().map(|column| &mut **column).collect();
            match errors.first_mut() {
                _ if !is_shifted => {}
                Some(errors) => columns.push(&mut errors[place.clone()]),
                None => {
                    spare.resize(piece.len(), 0.0);
                    columns.push(&mut spare);
                }
            }
            let written = columns[usize::from(is_shifted)..].iter_mut().map(|column| &mut **column);
            share_out(threads, states, &mut workers, order, written.collect(), &take)?;
            if is_shifted {
                restore_order(threads, order, &mut columns);
            }
            let predictions = out.iter().step_by((out.len() / errors.len().max(1)).max(1));
            for ((errors, y), predictions) in errors.iter_mut().zip(&self.source.y).zip(predictions)
            {
                let y = Matrix::row_major(&y.values[piece.clone()], piece.len(), 1)?;
                write_errors(self.plan.config.backend, y, predictions, &mut errors[place.clone()]);
            }
        }
        Ok(workers.into_iter().flat_map(|thread| thread.worker.withheld).collect())
    }

    /// The rows in a piece, for so many groups at `cost` nanoseconds a row.
    fn piece_rows(&self, groups: usize, cost: f64) -> usize {
        let config = &self.plan.config;
        let uses_lanes =
            !self.stats.is_empty() || config.window.is_some() || self.plan.delay.is_some();
        let fewest = if groups == 1 && config.window.is_none() { 1 << 14 } else { 1 << 17 };
        (groups * ROWS_A_GROUP[usize::from(uses_lanes)])
            .max(fewest)
            .min(MOST_ROWS)
            .min((PIECE_NANOSECONDS / cost) as usize)
            .max(4 * groups)
            .max(1)
    }

    /// The other result columns, and the errors, which come second among each target's.
    fn set_errors_apart<'o>(
        &self,
        out: Vec<&'o mut [f64]>,
    ) -> (Vec<&'o mut [f64]>, Vec<&'o mut [f64]>) {
        let each = out.len().checked_div(self.source.y.len()).filter(|_| !self.plan.is_series());
        let mut parts = (Vec::new(), Vec::new());
        for (index, column) in out.into_iter().enumerate() {
            let is_error = each.is_some_and(|each| index % each == 1);
            if is_error { &mut parts.1 } else { &mut parts.0 }.push(column);
        }
        parts
    }

    pub fn row_nanoseconds(&self, has_results: bool) -> f64 {
        let stats = has_results.then_some(self.stats);
        let waits = if self.plan.delay.is_some() { 4.0 } else { 1.0 };
        10.0 + waits * crate::model::row_nanoseconds(&self.plan.config, stats)
    }
}

/// Cuts rows into pieces of this length. Visiting every group for a few rows is dear, so a short
/// remainder goes with the last.
fn cut(rows: Range<usize>, length: usize) -> Vec<Range<usize>> {
    let mut pieces: Vec<Range<usize>> = Vec::new();
    for first in rows.clone().step_by(length) {
        match pieces.last_mut() {
            Some(last) if rows.end - first < length / 4 => last.end = rows.end,
            _ => pieces.push(first..rows.end.min(first + length)),
        }
    }
    pieces
}

/// Shares the groups out so that each thread gets about as many rows. `columns` are for the results
/// in the order of the groups.
///
/// A group's rounding depends on its company in the bank. So that it does not depend on the threads, only groups of
/// one *party* go there together, and no such party is split. The first `MOST_LANES` groups are a party, and so on.
fn share_out<'a, S: GroupState>(
    threads: Threads,
    mut states: &mut [S],
    workers: &mut [Thread<'a>],
    order: &Order,
    mut columns: Vec<&mut [f64]>,
    take: &(impl Fn(&mut S, Task<'_, 'a, '_>) -> Result<(), Error> + Sync),
) -> Result<(), Error> {
    let count = workers.len();
    let mut first = 0;
    let shares = workers.iter_mut().enumerate().map(|(index, thread)| {
        // A group goes to the thread that its middle row falls to.
        let limit = 2 * order.piece.len() * (index + 1) / count;
        let spans = order.starts[first..].windows(2);
        let groups = spans.take_while(|span| span[0] as usize + span[1] as usize <= limit).count();
        let groups =
            order.cut_near(first + groups, |rows| thread.company(rows, &columns) > 1) - first;
        let starts = &order.starts[first..=first + groups];
        let rows = (starts[groups] - starts[0]) as usize;
        let columns: Vec<_> =
            columns.iter_mut().filter_map(|column| column.split_off_mut(..rows)).collect();
        first += groups;
        let own = states.split_off_mut(..groups).unwrap_or_default();
        (thread, own, (first - groups..).zip(starts.windows(2)), starts[0], columns)
    });
    let results =
        threads.map(shares.collect(), |(thread, mut states, spans, start, mut columns)| {
            let (mut turns, mut company) = (ByLane::new(), 1);
            for (number, span) in spans {
                if turns.len() >= company || number % MOST_LANES == 0 {
                    thread.take_turns(&mut turns, &mut columns, take)?;
                    turns.clear();
                    company = 1;
                }
                let Some(group) = states.split_off_first_mut().filter(|_| span[0] < span[1]) else {
                    continue;
                };
                // With few rows for each group, most of the time would go on waiting for its state.
                for (depth, ahead) in [5, 3, 1].into_iter().enumerate() {
                    states.get(ahead).inspect(|later| later.prefetch(depth));
                }
                let picks = order.picks(span[0] as usize, span[1] as usize);
                company = thread.company(picks.len(), &columns).max(company);
                turns.push(Turn { group, picks, first: (span[0] - start) as usize });
            }
            thread.take_turns(&mut turns, &mut columns, take)
        });
    results.into_iter().collect()
}

/// Fills each column but the last from the one after it, which is in the order of the groups.
fn restore_order(threads: Threads, order: &Order, mut columns: &mut [&mut [f64]]) {
    let length = order.places.len().div_ceil(threads.count());
    while let [to, later @ ..] = columns
        && let Some(from) = later.first()
    {
        let parts = to.chunks_mut(length).zip(order.places.chunks(length));
        threads.map(parts.collect(), |(to, places)| {
            to.iter_mut().zip(places).for_each(|(to, &place)| *to = from[place as usize]);
        });
        columns = later;
    }
}
