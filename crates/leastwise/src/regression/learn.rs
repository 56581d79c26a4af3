//! Teaching the groups a table's rows, all of them or none.

use leastwise_core::Error;

use super::check::Call;
use super::pass::{Pass, Proceed};
use super::plan::Plan;
use super::source::{Purpose, Source};
use super::store::{self, Slot};
use super::{Regression, Table, TableError};
use crate::Stat;

impl Regression {
    pub(super) fn learn(
        &mut self,
        plan: &Plan,
        table: &Table<'_>,
        stats: &[Stat],
        out: Vec<&mut [f64]>,
        proceed: Proceed<'_>,
    ) -> Result<(), TableError> {
        if plan.delay.is_some() && stats.contains(&Stat::RecursiveResidual) {
            return Err(Error::Incompatible("recursive residuals do not go with a delay").into());
        }
        let (source, threads) = (&Source::new(plan, table, Purpose::Learn)?, self.threads);
        let (members, known) = &self.members(&source.keys, source.rows)?;
        let check = |model: &Self, with_values: bool| {
            let slot = &|group: usize| known[group].map(|index| &model.slots[index]);
            let call = Call { plan, source, members, slot };
            if !with_values && call.check_steps().is_ok() { Ok(()) } else { call.check(threads) }
        };
        // Leaving the values to the engine saves a pass over memory, but a bad one must then undo
        // the rows before it. That pays only while copies of the groups are cheap beside the rows.
        // Values that wait, as lags or under a delay, would reach the engine too late.
        let copied = known.iter().flatten().map(|&index| self.slots[index].rows_worth(plan));
        let can_undo =
            plan.depth == 0 && plan.delay.is_none() && copied.sum::<usize>() < source.rows;
        check(self, !can_undo)?;
        let kept = known.iter().flatten().filter(|_| can_undo);
        let before: Vec<_> = kept.map(|&index| (index, self.slots[index].clone())).collect();

        let (groups, mut key) = (self.slots.len(), Vec::new());
        self.slots.reserve(known.iter().filter(|index| index.is_none()).count());
        let mut place = |(group, index): (usize, &Option<usize>)| {
            index.unwrap_or_else(|| {
                members.encode(&source.keys, group, &mut key);
                self.slots.insert_full(key[..].into(), Slot::new(plan, self.slots.len())).0
            })
        };
        let places: Vec<usize> = known.iter().enumerate().map(&mut place).collect();
        let mut slots = store::lend(&mut self.slots, &places);
        let pass = Pass { plan, source, members, stats, threads };
        let learned = pass.run(&mut slots, out, proceed, |slot, turn| {
            slot.change(plan, turn.packer, |group| group.learn(turn.worker, &turn.picks, turn.sink))
        });
        match learned {
            Ok(()) => Ok(()),
            Err(error @ TableError::Interrupted(_)) => {
                self.slots.retain(|_, slot| !slot.is_new());
                Err(error)
            }
            Err(error) => {
                self.slots.truncate(groups);
                before.into_iter().for_each(|(index, slot)| self.slots[index] = slot);
                check(self, true).and(Err(error))
            }
        }
    }
}
