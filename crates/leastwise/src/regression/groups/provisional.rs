//! A group's last rows, while they have yet to come with their targets.
//!
//! They are taken like any others, so nothing that reads a group knows of them. But they are also
//! kept, with a copy of the group from before them. When they come again, that copy takes them as
//! they now are, which leaves the group as if they had been so from the start.
//!
//! A step is *settled* once each target has had a value in it or in a later step. The rest are
//! *provisional*. A group that pools series waits in this way for each series that has a row in the step.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};
use leastwise_core::{Error, StateVisitor};

use super::packer::Packer;
use super::slot::{Provisional, Slot, StepCount};
use super::worker::{Turn, Worker};
use crate::model::{ByLane, Time};
use crate::model_file::Damage;
use crate::regression::plan::Plan;
use crate::regression::rows::kept::KeptRows;
use crate::regression::rows::picks::Picks;
use crate::regression::rows::source::Source;
use crate::regression::rows::writer::Sink;

/// A target that has been missing for more rows than this is no longer waited for.
const MOST_ROWS: usize = 1 << 16;

impl Provisional {
    /// No rows yet, after those of a group.
    pub fn after(plan: &Plan, before: Slot) -> Box<Self> {
        Box::new(Self { before, rows: KeptRows::new(plan), repeats_after: None })
    }

    /// Has the copy take any rows that have been settled. Returns `None` if none are left.
    fn settle(mut self: Box<Self>, plan: &Plan) -> Result<Option<Box<Self>>, Error> {
        let mut settled = self.rows.settled();
        // One series that has ended must not stop a pool from waiting for the others.
        if let Some(oldest) = self.rows.len().checked_sub(MOST_ROWS + 1) {
            let times = &self.rows.times;
            settled = settled.max(times.partition_point(|&time| time <= times[oldest]));
        }
        if settled == self.rows.len() {
            return Ok(None);
        } else if settled > 0 {
            let source = self.rows.source(plan, settled);
            let sink = Sink { columns: &mut [], first: 0 };
            let worker = &mut Worker::new(plan, &source, &[]);
            self.before.advance(worker, &mut Packer::default(), Picks::Range(0..settled), sink)?;
            self.rows.drop_first(settled);
        }
        Ok(Some(self))
    }

    /// The rows kept, with some that have come again in their places, and where each of those is.
    fn merged(
        &self,
        plan: &Plan,
        source: &Source<'_>,
        picks: &Picks<'_>,
    ) -> (KeptRows, Vec<usize>) {
        let (mut merged, mut places) = (KeptRows::new(plan), Vec::new());
        let (kept, mut next) = (&self.rows, 0);
        for row in (0..picks.len()).map(|index| picks.at(index)) {
            let time = source.time(row);
            let stays = |&other: &Time| other < time || Some(other) <= self.repeats_after;
            let start = kept.times.partition_point(stays).max(next);
            let replaced = start..kept.times.partition_point(|&other| other <= time).max(start);
            merged.extend(kept, next..replaced.start);
            places.push(merged.len());
            let only = (replaced.len() == 1).then(|| kept.targets(replaced.start));
            merged.push_again(plan, source, row, only);
            next = replaced.end;
        }
        merged.extend(kept, next..kept.len());
        (merged, places)
    }

    /// As [`Provisional::merged`] for a group that pools series, where a row replaces only its own.
    fn merged_by_series(
        &self,
        plan: &Plan,
        source: &Source<'_>,
        picks: &Picks<'_>,
    ) -> (KeptRows, Vec<usize>) {
        let (kept, row_of) = (&self.rows, |index: usize| picks.at(index));
        let name = |time: Time, series: u32| (time.rounded.to_bits(), time.to_whole(), series);
        let own_name = |index| name(source.time(row_of(index)), source.series[row_of(index)]);
        let mut given: HashMap<_, usize> = (0..picks.len()).map(|it| (own_name(it), it)).collect();
        // For each row in turn, its time, and its numbers among those kept and those given.
        let mut order = Vec::new();
        for (old, &time) in kept.times.iter().enumerate() {
            order.push((time, Some(old), given.remove(&name(time, kept.series[old]))));
        }
        let further = (0..picks.len()).filter(|&index| given.contains_key(&own_name(index)));
        order.extend(further.map(|index| (source.time(row_of(index)), None, Some(index))));
        order.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));

        let (mut merged, mut places) = (KeptRows::new(plan), vec![0; picks.len()]);
        for (_, old, index) in order {
            if let Some(index) = index {
                places[index] = merged.len();
                merged.push_again(plan, source, row_of(index), old.map(|old| kept.targets(old)));
            } else if let Some(old) = old {
                merged.extend(kept, old..old + 1);
            }
        }
        (merged, places)
    }

    /// Visits everything, which takes at most `words` words, for a group whose latest row is at
    /// `last`. An error names the part that is afterwards invalid.
    pub fn visit(
        &mut self,
        plan: &Plan,
        visitor: &mut impl StateVisitor,
        words: usize,
        last: Time,
    ) -> Result<(), Damage> {
        let mut has_earlier_rows = !self.before.is_new();
        visitor.flag(&mut has_earlier_rows);
        let is_valid = self.rows.visit(plan, visitor, words);
        if has_earlier_rows {
            let packer = &mut Packer::default();
            let (mut word, mut is_unfinished) =
                (self.before.step.word(), self.before.step.is_unfinished);
            visitor.count(&mut word);
            visitor.flag(&mut is_unfinished);
            self.before.change(plan, packer, |group| group.visit(plan, visitor, words))?;
            self.before.step = StepCount::of_word(word, is_unfinished).ok_or("size")?;
        }
        self.rows.visit_unnamed_weights(plan, visitor);
        let times = &self.rows.times;
        // A pool's step may go on after it was settled.
        let is_later =
            |first| self.before.last < first || (plan.pools_series() && self.before.last == first);
        let follows = times.last() == Some(&last) && is_later(times[0]);
        if is_valid && follows && plan.time.is_some() { Ok(()) } else { Err("provisional rows") }
    }
}

impl Slot {
    /// The time up to which the group's steps are settled.
    fn settled_until(&self) -> Time {
        self.provisional.as_ref().map_or(self.last, |provisional| provisional.before.last)
    }

    /// The group as the next row to be learned will find it, which is without any rows that are all
    /// expected to come again.
    pub fn resuming(&self) -> &Self {
        let repeated =
            self.provisional.as_ref().filter(|it| it.repeats_after == Some(it.before.last));
        repeated.map_or(self, |provisional| &provisional.before)
    }

    /// The time that the next row to be learned must follow.
    pub fn resumes_at(&self) -> Time {
        self.provisional.as_ref().and_then(|it| it.repeats_after).unwrap_or(self.last)
    }

    /// How many of the group's next rows are settled by those rows themselves.
    #[inline]
    pub fn count_settled(&self, plan: &Plan, source: &Source<'_>, picks: &Picks<'_>) -> usize {
        if source.times.is_none() || plan.is_stretch {
            return picks.len();
        } else if plan.pools_series() {
            return self.count_settled_in_pool(source, picks);
        }
        let with_value = |values: &[f64]| {
            (0..picks.len())
                .rfind(|&index| !values[picks.at(index)].is_nan())
                .map_or(0, |it| it + 1)
        };
        let count = source.y.iter().map(|column| with_value(&column.values)).min().unwrap_or(0);
        if count == picks.len() {
            return count;
        }
        let time = |index| source.time(picks.at(index));
        let settled = count.checked_sub(1).map_or(self.settled_until(), time);
        (count..picks.len()).find(|&index| time(index) != settled).unwrap_or(picks.len())
    }

    fn count_settled_in_pool(&self, source: &Source<'_>, picks: &Picks<'_>) -> usize {
        if self.provisional.is_some() && picks.len() <= MOST_ROWS {
            return 0;
        }
        let recent = || (picks.len().saturating_sub(MOST_ROWS)..picks.len()).rev();
        let mut awaited = picks.len();
        for column in &source.y {
            let lacks_value = |&index: &usize| column.values[picks.at(index)].is_nan();
            let Some(earliest) = recent().rfind(lacks_value) else { continue };
            let mut answered = HashSet::default();
            for index in (earliest..picks.len()).rev() {
                let series = source.series[picks.at(index)];
                if !lacks_value(&index) {
                    answered.insert(series);
                } else if !answered.contains(&series) {
                    awaited = awaited.min(index);
                }
            }
        }
        let time = |index| source.time(picks.at(index));
        let is_earlier = |&index: &usize| awaited == picks.len() || time(index) < time(awaited);
        (0..awaited).rfind(is_earlier).map_or(0, |index| index + 1)
    }

    /// Has some groups learn their settled rows together, and takes those off their turns. A group that is packed
    /// or has provisional rows is left to [`Slot::learn`].
    pub fn learn_settled(
        turns: &mut [Turn<'_, &mut Self>],
        worker: &mut Worker<'_>,
        packer: &mut Packer,
        columns: &mut [&mut [f64]],
    ) -> Result<(), Error> {
        let (mut settled, mut places) = (ByLane::new(), ByLane::new());
        for (place, Turn { group: slot, picks, first }) in turns.iter_mut().enumerate() {
            let count = slot.count_settled(worker.plan, worker.source, picks);
            if count > 0
                && slot.provisional.is_none()
                && let Some(group) = slot.open(worker.plan, packer)
            {
                settled.extend(picks.split_off(count).map(|picks| Turn {
                    group,
                    picks,
                    first: *first,
                }));
                places.push(place);
                *first += count;
            }
        }
        worker.advance_together(&mut settled, columns)?;
        let times: ByLane<_> = settled.into_iter().map(|turn| turn.group.clock().now).collect();
        places.into_iter().zip(times).for_each(|(place, now)| turns[place].group.note_change(now));
        Ok(())
    }

    /// Has the group learn rows, and keeps those that are provisional.
    #[inline]
    pub fn learn(
        &mut self,
        worker: &mut Worker<'_>,
        packer: &mut Packer,
        mut picks: Picks<'_>,
        mut sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let (plan, source) = (worker.plan, worker.source);
        // In a pool, the rest of the latest step may be rows that come again too.
        let is_resumed = self.provisional.as_ref().is_some_and(|it| it.repeats_after.is_some());
        if self.resumes_at() < self.last || (is_resumed && plan.pools_series()) {
            let is_repeat = |&index: &usize| source.time(picks.at(index)) <= self.last;
            if let Some(repeats) = picks.split_off((0..picks.len()).take_while(is_repeat).count()) {
                self.learn_again(worker, packer, &repeats, sink.skip(0))?;
                sink.first += repeats.len();
            }
        }
        if let Some(settled) = picks.split_off(self.count_settled(plan, source, &picks)) {
            self.provisional = None;
            self.advance(worker, packer, settled.clone(), sink.skip(0))?;
            sink.first += settled.len();
        }
        if picks.len() == 0 {
            Ok(())
        } else {
            self.learn_provisionally(worker, packer, picks, sink)
        }
    }

    #[inline]
    fn advance(
        &mut self,
        worker: &mut Worker<'_>,
        packer: &mut Packer,
        picks: Picks<'_>,
        sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        self.change(worker.plan, packer, |group| worker.advance(group, picks, sink))
    }

    fn learn_provisionally(
        &mut self,
        worker: &mut Worker<'_>,
        packer: &mut Packer,
        picks: Picks<'_>,
        sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let (plan, earlier) = (worker.plan, self.provisional.take());
        let rows = picks.len() + earlier.as_ref().map_or(0, |it| it.rows.len());
        if rows > MOST_ROWS && !plan.pools_series() {
            return self.advance(worker, packer, picks, sink);
        }
        let mut provisional = earlier.unwrap_or_else(|| Provisional::after(plan, self.clone()));
        provisional.repeats_after = None;
        (0..picks.len()).for_each(|index| provisional.rows.push(worker.source, picks.at(index)));
        self.advance(worker, packer, picks, sink)?;
        self.provisional = provisional.settle(plan)?;
        Ok(())
    }

    /// Goes back to before the provisional rows, and learns them with `repeats` among them.
    fn learn_again(
        &mut self,
        worker: &Worker<'_>,
        packer: &mut Packer,
        repeats: &Picks<'_>,
        sink: Sink<'_, '_>,
    ) -> Result<(), Error> {
        let Some(provisional) = self.provisional.take() else { return Ok(()) };
        let (merged, places) = match worker.plan.pools_series() {
            true => provisional.merged_by_series(worker.plan, worker.source, repeats),
            false => provisional.merged(worker.plan, worker.source, repeats),
        };
        let source = merged.source(worker.plan, merged.len());
        let mut results = vec![vec![0.0; merged.len()]; sink.columns.len()];
        let columns = &mut results.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>();
        *self = provisional.before;
        let all = Picks::Range(0..merged.len());
        self.learn(
            &mut Worker::new(worker.plan, &source, worker.space.stats),
            packer,
            all,
            Sink { columns, first: 0 },
        )?;
        for (to, from) in sink.columns.iter_mut().zip(&results) {
            to[sink.first..].iter_mut().zip(&places).for_each(|(to, &place)| *to = from[place]);
        }
        if let Some((provisional, &last)) = self.provisional.as_mut().zip(places.last()) {
            let Provisional { before, repeats_after, .. } = &mut **provisional;
            *repeats_after = Some(merged.times[last]);
            // A run may stop before the rest of this step has come again.
            if before.last == merged.times[last] && !worker.plan.has_single_rows() {
                let rows = merged.times.iter().filter(|&&time| time == before.last).count();
                before.step = StepCount {
                    rows: before.step.rows.saturating_add(rows as u32),
                    is_unfinished: true,
                    last_row: 0,
                };
            }
        }
        Ok(())
    }

    /// Gives those of the targets that are not NaN to a row that the delay holds back, and to the
    /// lags made from it. The oldest is number 0.
    pub fn reveal(&mut self, plan: &Plan, row: usize, targets: &[f64]) -> Result<(), Error> {
        let Self { sealed, step, .. } = *self;
        let mut revealed = None;
        self.change(plan, &mut Packer::default(), |group| {
            revealed = group.waiting_rows().nth(row);
            group.reveal(plan, row, targets)
        })?;
        (self.sealed, self.step) = (sealed, step);
        let Some(mut provisional) = self.provisional.take() else { return Ok(()) };
        let Provisional { before, rows, .. } = &mut *provisional;
        let is_revealed = |other| Some(other) == revealed;
        let earlier = before.if_open().and_then(|group| group.waiting_rows().position(is_revealed));
        if let Some(row) = earlier {
            before.reveal(plan, row, targets)?;
        } else if let Some(row) =
            (0..rows.len()).rfind(|&it| is_revealed((rows.times[it], rows.series[it])))
        {
            rows.set_targets(plan, row, targets);
        }
        self.provisional = provisional.settle(plan)?;
        Ok(())
    }
}
