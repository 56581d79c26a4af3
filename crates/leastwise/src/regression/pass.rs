//! One pass over a call's rows: a piece at a time, and within a piece a group at a time, so that
//! interleaved rows still reach the block kernels.

use std::ops::Range;

use leastwise_core::Error;

use super::TableError;
use super::group::Worker;
use super::keys::Members;
use super::plan::Plan;
use super::results::Sink;
use super::source::Source;
use super::stage::Picks;
use super::store::Packer;
use crate::{Stat, Threads};

/// A piece has about this many rows for each group. A power of two would put the groups' results in
/// the same few cache sets.
const ROWS_A_GROUP: usize = 248;
/// The most values of a piece's results that are kept in the order of the groups.
const SORTED_VALUES: usize = 1 << 22;
/// The time between chances to stop, unless that would leave a piece under a row for each group.
pub(super) const PIECE_NANOSECONDS: f64 = 2e8;

/// Asked between pieces whether to go on.
pub type Proceed<'a> = &'a mut (dyn FnMut() -> bool + Send);

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub plan: &'a Plan,
    pub source: &'a Source<'a>,
    pub members: &'a Members,
    pub stats: &'a [Stat],
    pub threads: Threads,
}

/// One group's rows in one piece, and the means to take them.
pub(super) struct Turn<'a, 'b, 'c> {
    pub worker: &'a mut Worker<'b>,
    pub packer: &'a mut Packer,
    pub picks: Picks<'a>,
    pub sink: Sink<'a, 'c>,
}

/// The rows of a piece in the order of their groups.
#[derive(Default)]
struct Order {
    /// Where each group's rows start, and then where the last one's end.
    starts: Vec<u32>,
    rows: Vec<u32>,
    /// The inverse of `rows`.
    places: Vec<u32>,
}

impl Order {
    fn sort(&mut self, members: &Members, piece: Range<usize>) {
        let ids = &members.ids[piece.clone()];
        self.starts.clear();
        self.starts.resize(members.firsts.len() + 2, 0);
        ids.iter().for_each(|&id| self.starts[id as usize + 2] += 1);
        (2..self.starts.len()).for_each(|group| self.starts[group] += self.starts[group - 1]);
        self.rows.resize(ids.len(), 0);
        self.places.clear();
        self.places.extend(ids.iter().zip(piece).map(|(&id, row)| {
            let next = &mut self.starts[id as usize + 1];
            self.rows[*next as usize] = row as u32;
            std::mem::replace(next, *next + 1)
        }));
        self.starts.pop();
    }
}

impl<'a> Pass<'a> {
    /// Gives each group's state its turns, and fills the result columns `out` for `rows`.
    pub fn run<S: Send>(
        &self,
        (states, rows): (&mut [S], Range<usize>),
        out: Vec<&mut [f64]>,
        proceed: Proceed<'_>,
        take: impl Fn(&mut S, Turn<'_, 'a, '_>) -> Result<(), Error> + Sync,
    ) -> Result<(), TableError> {
        let (groups, cost) = (states.len(), self.row_nanoseconds(!out.is_empty()));
        let (mut out, mut errors) = self.set_errors_apart(out);
        let length = (groups * ROWS_A_GROUP)
            .max(if groups == 1 { 1 << 14 } else { 1 << 17 })
            .min((SORTED_VALUES / out.len().max(1)).min((PIECE_NANOSECONDS / cost) as usize))
            .max(4 * groups);
        let threads = self.threads.worth(rows.len().min(length) as f64 * cost);
        let hand = |_| Ok((Worker::new(self.plan, self.source, self.stats)?, Packer::default()));
        let mut hands = (0..threads.count().min(groups).max(1))
            .map(hand)
            .collect::<Result<Vec<_>, TableError>>()?;
        let (mut orders, mut sorted) = (Vec::new(), Vec::new());
        orders.resize_with(hands.len(), Order::default);

        let pieces = cut(rows.clone(), length.max(1));
        for (index, piece) in pieces.iter().enumerate() {
            if index > 0 && !proceed() {
                return Err(TableError::Interrupted(piece.start));
            }
            let place = piece.start - rows.start..piece.end - rows.start;
            let mut out: Vec<_> = out.iter_mut().map(|column| &mut column[place.clone()]).collect();
            if let ([state], [(worker, packer)]) = (&mut *states, &mut hands[..]) {
                let (picks, sink) =
                    (Picks::Range(piece.clone()), Sink { columns: &mut out, first: 0 });
                take(state, Turn { worker, packer, picks, sink })?;
            } else {
                if index % orders.len() == 0 {
                    let next = orders.iter_mut().zip(&pieces[index..]).collect();
                    threads.map(next, |(order, piece)| order.sort(self.members, piece.clone()));
                }
                let order = &orders[index % orders.len()];
                sorted.resize(piece.len() * out.len(), 0.0);
                take_turns(threads, (states, &mut hands), order, &mut sorted, &take)?;
                restore_order(threads, order, &sorted, &mut out);
            }
            let predictions = out.iter().step_by((out.len() / errors.len().max(1)).max(1));
            for ((errors, y), predictions) in errors.iter_mut().zip(&self.source.y).zip(predictions)
            {
                let pairs = y.values[piece.clone()].iter().zip(predictions.iter());
                errors[place.clone()]
                    .iter_mut()
                    .zip(pairs)
                    .for_each(|(error, (y, p))| *error = y - p);
            }
        }
        Ok(())
    }

    /// The other result columns, and the errors, which come second among each target's.
    fn set_errors_apart<'o>(
        &self,
        out: Vec<&'o mut [f64]>,
    ) -> (Vec<&'o mut [f64]>, Vec<&'o mut [f64]>) {
        let (each, mut parts) =
            (out.len().checked_div(self.source.y.len()), (Vec::new(), Vec::new()));
        for (index, column) in out.into_iter().enumerate() {
            let is_error = each.is_some_and(|each| index % each == 1);
            if is_error { &mut parts.1 } else { &mut parts.0 }.push(column);
        }
        parts
    }

    pub fn row_nanoseconds(&self, has_results: bool) -> f64 {
        let stats = has_results.then_some(self.stats);
        let waits = if self.plan.delay.is_some() { 8.0 } else { 1.0 };
        10.0 + waits * crate::rls::row_nanoseconds(&self.plan.config, stats)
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

/// Shares the groups out so that each hand gets about as many rows.
fn take_turns<'a, S: Send>(
    threads: Threads,
    (mut states, hands): (&mut [S], &mut [(Worker<'a>, Packer)]),
    order: &Order,
    sorted: &mut [f64],
    take: &(impl Fn(&mut S, Turn<'_, 'a, '_>) -> Result<(), Error> + Sync),
) -> Result<(), Error> {
    let (total, count, mut first) = (order.rows.len(), hands.len(), 0);
    let mut columns: Vec<&mut [f64]> = sorted.chunks_exact_mut(total).collect();
    let shares = hands.iter_mut().enumerate().map(|(index, hand)| {
        // A group goes to the hand that its middle row falls to.
        let limit = 2 * total * (index + 1) / count;
        let spans = order.starts[first..].windows(2);
        let groups = spans.take_while(|span| span[0] as usize + span[1] as usize <= limit).count();
        let starts = &order.starts[first..=first + groups];
        let rows = (starts[groups] - starts[0]) as usize;
        let columns = columns.iter_mut().filter_map(|column| column.split_off_mut(..rows));
        first += groups;
        (
            hand,
            states.split_off_mut(..groups).unwrap_or_default(),
            starts,
            columns.collect::<Vec<_>>(),
        )
    });
    let results =
        threads.map(shares.collect(), |((worker, packer), states, starts, mut columns)| {
            for (state, span) in
                states.iter_mut().zip(starts.windows(2)).filter(|(_, s)| s[0] < s[1])
            {
                let picks = Picks::List(&order.rows[span[0] as usize..span[1] as usize]);
                let sink = Sink { columns: &mut columns, first: (span[0] - starts[0]) as usize };
                take(state, Turn { worker, packer, picks, sink })?;
            }
            Ok(())
        });
    results.into_iter().collect()
}

fn restore_order(threads: Threads, order: &Order, sorted: &[f64], out: &mut [&mut [f64]]) {
    let length = order.places.len().div_ceil(threads.count());
    let columns = out.iter_mut().zip(sorted.chunks_exact(order.places.len()));
    let parts = columns.flat_map(|(to, from)| {
        to.chunks_mut(length).zip(order.places.chunks(length)).map(move |part| (part, from))
    });
    threads.map(parts.collect(), |((to, places), from)| {
        to.iter_mut().zip(places).for_each(|(to, &place)| *to = from[place as usize]);
    });
}
