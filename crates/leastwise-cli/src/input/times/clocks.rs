//! Telling apart the two passes through the hour that repeats when clocks go back.
//!
//! A group's rows are in order, so a local time is in the second pass if the first would put it
//! before the group's previous row. Hourly rows never step back: there the same time simply comes
//! again, and it is in the second pass once it has had as many rows as the hour before it had.

use std::collections::HashMap;

use crate::input::chunk::Chunk;
use crate::input::values::Values;

/// Each group's latest step near a change of the clocks.
#[derive(Default)]
pub struct Clocks(HashMap<Vec<Option<String>>, Step>);

#[derive(Default)]
struct Step {
    time: i64,
    rows: u64,
    time_before: i64,
    rows_before: u64,
}

impl Clocks {
    /// Moves the times that belong to the second pass. Chunks must come in order.
    pub fn settle(&mut self, chunk: &mut Chunk) {
        let Some(index) = chunk.heading.time() else { return };
        for near in chunk.near_folds.iter().filter(|near| near.row < chunk.rows) {
            let step = self.0.entry(chunk.key(near.row)).or_default();
            let Values::Instants { counts, unit, .. } = &mut chunk.columns[index] else { return };
            let time = &mut counts[near.row];
            let shift = near.repeats_after / *unit;
            let is_full = step.time - step.time_before == shift && step.rows >= step.rows_before;
            if step.rows > 0 && (*time < step.time || (*time == step.time && is_full)) {
                *time += shift;
            }
            if *time != step.time {
                *step =
                    Step { time: *time, rows: 0, time_before: step.time, rows_before: step.rows };
            }
            step.rows += 1;
        }
    }
}
