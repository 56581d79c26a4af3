//! The place of one group, which is ready for use or [packed](super::packer).

use leastwise_core::{Chunk, prefetch};

use super::group::Group;
use super::packer::Packer;
use crate::model::Time;
use crate::regression::plan::Plan;
use crate::regression::rows::kept::KeptRows;

/// The memory for groups that stay ready for use.
pub(super) const OPEN_BYTES: usize = 64 << 20;
/// Packing takes time in proportion to the state, so groups with more lags than this stay open.
const DEEPEST_PACKED: usize = 64;

#[derive(Clone)]
pub(crate) struct Slot {
    /// The time of the latest row.
    pub last: Time,
    /// Whether the group has taken no rows since it was loaded.
    pub sealed: bool,
    pub step: StepCount,
    /// The last rows, if they have yet to come with their targets.
    pub provisional: Option<Box<Provisional>>,
    state: State,
}

/// A group's last rows, while they are [provisional](super::provisional).
#[derive(Clone)]
pub(crate) struct Provisional {
    /// The group as it was before the rows.
    pub before: Slot,
    pub(super) rows: KeptRows,
    /// While rows are expected to come again, the time after which they replace those kept.
    pub repeats_after: Option<Time>,
}

/// The rows of a group's latest step, if they have been counted. Packed, it makes no slot larger.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
pub(crate) struct StepCount {
    pub rows: u32,
    /// Whether more may come, and none have come since they were counted.
    pub is_unfinished: bool,
    /// A hash of the values in the last row that was counted, or 0 if that is not known.
    pub last_row: u16,
}

impl StepCount {
    /// The count and the hash, as they are saved.
    pub fn word(self) -> u64 {
        u64::from(self.rows) | u64::from(self.last_row) << 32
    }

    pub fn of_word(word: u64, is_unfinished: bool) -> Option<Self> {
        Some(Self { rows: word as u32, is_unfinished, last_row: (word >> 32).try_into().ok()? })
    }
}

#[derive(Clone)]
enum State {
    /// `None` until its first row. A third variant would make every slot a word larger.
    Open(Option<Box<Group>>),
    /// The number of words, a bit for each that says whether it differs from its guess, and those
    /// that do. It is empty until its first row.
    Packed(Box<[u32]>),
}

impl Slot {
    /// The slot of a group that will be number `index`, before its first row.
    pub fn new(plan: &Plan, index: usize) -> Self {
        let state =
            if index < most_open(plan) { State::Open(None) } else { State::Packed([].into()) };
        let step = StepCount::default();
        Self { last: Time::NEVER, sealed: false, step, provisional: None, state }
    }

    /// The rows that could be checked in the time that copying the group takes.
    pub fn rows_worth(&self, plan: &Plan) -> usize {
        let held = self.if_open().map_or(0, |group| group.models.fullest().window_rows());
        512 + 4 * (plan.shape().terms() + held)
    }

    /// Asks for the memory that is so many pointers away, from 0 to 2, to be brought into the cache.
    /// The nearer memory should be there by now.
    #[inline]
    pub fn prefetch(&self, depth: usize) {
        match (&self.state, depth) {
            (State::Packed(words), 0) => prefetch(words),
            (State::Open(Some(group)), 0) => prefetch(std::slice::from_ref(&**group)),
            (State::Open(Some(group)), 1..) => {
                group.models.list.iter().for_each(|shared| shared.model.prefetch(depth > 1));
            }
            _ => {}
        }
    }

    /// A copy for predicting, which takes no rows again.
    pub fn without_provisional(&self) -> Self {
        Self { provisional: None, state: self.state.clone(), ..*self }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.state, State::Open(None))
            || matches!(&self.state, State::Packed(words) if words.is_empty())
    }

    /// The group, unless it is new or packed. One that holds rows is never packed.
    pub fn if_open(&self) -> Option<&Group> {
        if let State::Open(group) = &self.state { group.as_deref() } else { None }
    }

    #[inline]
    pub fn read<'a>(&'a self, plan: &Plan, packer: &'a mut Packer) -> &'a Group {
        match &self.state {
            State::Open(Some(group)) => group,
            State::Open(None) => packer.unpack(plan, &[]),
            State::Packed(words) => packer.unpack(plan, words),
        }
    }

    #[inline]
    pub fn change<E>(
        &mut self,
        plan: &Plan,
        packer: &mut Packer,
        change: impl FnOnce(&mut Group) -> Result<(), E>,
    ) -> Result<(), E> {
        let group = match &mut self.state {
            State::Open(group) => group.get_or_insert_with(|| packer.new_group(plan)),
            State::Packed(words) => packer.unpack(plan, words),
        };
        change(group)?;
        let now = group.clock().now;
        self.note_change(now);
        if self.if_open().is_none() {
            self.state = State::Packed(packer.pack(plan));
        }
        Ok(())
    }

    /// Follows a change that has left the group's latest row at this time.
    #[inline]
    pub(super) fn note_change(&mut self, now: Time) {
        let rows = if now == self.last { self.step.rows } else { 0 };
        self.step = StepCount { rows, ..StepCount::default() };
        (self.last, self.sealed) = (now, false);
    }

    /// The group, for a change that must then be [noted](Slot::note_change), unless it is packed.
    pub(super) fn open(&mut self, plan: &Plan, packer: &mut Packer) -> Option<&mut Group> {
        let State::Open(group) = &mut self.state else { return None };
        Some(group.get_or_insert_with(|| packer.new_group(plan)))
    }
}

/// The memory of a group that is ready for use, apart from its rows.
fn open_bytes(plan: &Plan) -> usize {
    let engines = 2 + usize::from(plan.config.robust) + 10 * usize::from(plan.config.auto);
    engines * plan.shape().chunks::<f64>() * size_of::<Chunk>() + 1024
}

/// How many groups stay ready for use.
pub(super) fn most_open(plan: &Plan) -> usize {
    let holds_rows = plan.config.window.is_some()
        || plan.delay.is_some()
        || plan.depth > DEEPEST_PACKED
        || plan.has_timed_lags
        || plan.is_series();
    if holds_rows { usize::MAX } else { OPEN_BYTES / open_bytes(plan) + 1 }
}
