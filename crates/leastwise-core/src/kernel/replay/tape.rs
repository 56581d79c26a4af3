//! Moving rows to and from *tapes*. A tape is a list of *slots*, each with a row for every lane.

use core::ops::Range;
use std::vec::Vec;

use fearless_simd::prelude::*;

use super::lanes::{LaneValues, LaneVector, MOST_LANES};
use super::sources::{Columns, Source, Sources, run_of};
use crate::kernel::backend::outlined;
use crate::kernel::pack::unroll;

/// Which rows each lane has on a tape, and in which slots.
#[derive(Default)]
pub(super) struct Placement {
    pub slots: usize,
    /// If the rows fall due at steps, how many slots each step has.
    pub counts: Vec<u32>,
    lanes: [LaneRows; MOST_LANES],
    /// One that has a row in every slot, if any does.
    whole_lane: Option<usize>,
}

#[derive(Default)]
struct LaneRows {
    rows: Range<usize>,
    /// The slot of each, unless the lane has a row in every slot.
    slots: Vec<u32>,
}

impl LaneRows {
    #[inline(always)]
    fn slot(&self, offset: usize) -> usize {
        self.slots.get(offset).map_or(offset, |&slot| slot as usize)
    }
}

impl Placement {
    /// Gives each lane's rows the first slots.
    pub fn in_order(&mut self, rows: impl Iterator<Item = Range<usize>> + Clone) {
        let count = rows.clone().count();
        self.slots = rows.clone().map(|rows| rows.len()).max().unwrap_or(0);
        for (lane, rows) in self.lanes.iter_mut().zip(rows) {
            lane.slots.clear();
            if rows.len() < self.slots {
                lane.slots.extend(0..rows.len() as u32);
            }
            lane.rows = rows;
        }
        self.find_whole_lane(count);
    }

    /// Places the rows that fall due as each lane goes through its `fits`. With a lane's `firsts`,
    /// those of fit q are from `firsts[q]` up to `firsts[q + 1]`. A step has a slot for each row of the lane that has most.
    pub fn when_due<S: Simd>(&mut self, simd: S, firsts: &[&[u32]], fits: &[Range<usize>]) {
        outlined!(simd, self.place_due(firsts, fits));
    }

    #[inline(always)]
    fn place_due(&mut self, firsts: &[&[u32]], fits: &[Range<usize>]) {
        let counts = |lane: usize, fits: &Range<usize>| {
            let firsts = firsts[lane];
            let ends = &firsts[fits.start + 1..fits.end + 1];
            ends.iter().zip(&firsts[fits.clone()]).map(|(end, first)| end - first)
        };
        self.counts.clear();
        self.counts.resize(fits.iter().map(Range::len).max().unwrap_or(0), 0);
        for (lane, fits) in fits.iter().enumerate() {
            self.counts
                .iter_mut()
                .zip(counts(lane, fits))
                .for_each(|(most, own)| *most = own.max(*most));
        }
        self.slots = self.counts.iter().sum::<u32>() as usize;
        for (index, (lane, fits)) in self.lanes.iter_mut().zip(fits).enumerate() {
            lane.rows = firsts[index][fits.start] as usize..firsts[index][fits.end] as usize;
            lane.slots.clear();
            if (1..self.slots).contains(&lane.rows.len()) {
                let mut first = 0;
                for (most, own) in self.counts.iter().zip(counts(index, fits)) {
                    (first..first + own).for_each(|slot| lane.slots.push(slot));
                    first += most;
                }
            }
        }
        self.find_whole_lane(fits.len());
    }

    fn find_whole_lane(&mut self, lanes: usize) {
        let is_whole = |own: &LaneRows| own.rows.len() == self.slots && self.slots > 0;
        self.whole_lane = self.lanes[..lanes].iter().position(is_whole);
    }

    /// Places no rows.
    pub fn clear(&mut self) {
        self.slots = 0;
        self.counts.clear();
    }

    /// Copies rows to a tape that is `width` wide. A lane that
    /// has no row in a slot gets one that changes nothing: its first value is missing, and its last is a growth of 1.
    pub fn load<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        sources: &Sources<'_>,
        width: usize,
        tape: &mut [C],
    ) {
        if self.slots > 0 {
            outlined!(simd, self.load_slots(simd, sources, width, tape));
        }
    }

    #[inline(always)]
    fn load_slots<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        sources: &Sources<'_>,
        width: usize,
        tape: &mut [C],
    ) {
        let mut first = 0;
        for source @ &Source { count, ref lanes, is_uniform } in &sources.list {
            let cells = Cells { tape: &mut tape[first..], width };
            let has_copied = is_uniform
                && match lanes[0] {
                    Columns::Constant(value) => {
                        for slot in 0..self.slots {
                            cells.tape[slot * width].set(C::splat(simd, value));
                        }
                        first += count;
                        continue;
                    }
                    Columns::Single { .. } => self.copy(simd, source, cells, |own| match own {
                        Columns::Single { values, .. } => values,
                        _ => &[],
                    }),
                    Columns::Double { .. } => self.copy(simd, source, cells, |own| match own {
                        Columns::Double { values, .. } => values,
                        _ => &[],
                    }),
                };
            for (lane, own) in self.lanes[..C::COUNT].iter().enumerate() {
                let rows = if has_copied && own.rows.len() == self.slots {
                    0..0
                } else {
                    own.rows.clone()
                };
                for (offset, row) in rows.enumerate() {
                    let cells = &mut tape[own.slot(offset) * width + first..][..count];
                    for (column, cell) in cells.iter_mut().enumerate() {
                        cell.as_mut()[lane] = lanes[lane].at(row, column);
                    }
                }
            }
            first += count;
        }
        for (lane, own) in self.partial_lanes::<C>() {
            let mut first = 0;
            for end in own.slots.iter().map(|&slot| slot as usize).chain([self.slots]) {
                for slot in first..end {
                    tape[slot * width + width - 1].as_mut()[lane] = 1.0;
                    tape[slot * width].as_mut()[lane] = f64::NAN;
                }
                first = end + 1;
            }
        }
    }

    /// The lanes that lack a row in some slot.
    #[inline(always)]
    fn partial_lanes<C: LaneValues>(&self) -> impl Iterator<Item = (usize, &LaneRows)> {
        self.lanes[..C::COUNT].iter().enumerate().filter(|(_, own)| own.rows.len() < self.slots)
    }

    /// Fills the lanes that have a row in every slot from a uniform source, a square of `values` at a time. The
    /// others take another's rows for now. Returns `false`, with nothing done, if there is no whole square.
    #[inline(always)]
    fn copy<'a, C: LaneValues, S: Simd, R: Copy + Into<f64> + 'a>(
        &self,
        simd: S,
        &Source { count, ref lanes, .. }: &Source<'a>,
        Cells { tape, width }: Cells<'_, C>,
        values: impl Fn(Columns<'a>) -> &'a [R],
    ) -> bool {
        let length = self.slots * count;
        let (Some(whole), Some(last)) = (self.whole_lane, length.checked_sub(C::COUNT)) else {
            return false;
        };
        let mut lists: [&[R]; MOST_LANES] = [&[]; MOST_LANES];
        unroll!(lane in C::COUNT => {
            let from = if self.lanes[lane].rows.len() == self.slots { lane } else { whole };
            lists[lane] = &values(lanes[from])[self.lanes[from].rows.start * count..][..length];
        });
        let (mut place, mut column) = (0, 0);
        for first in (0..length).step_by(C::COUNT) {
            // The last square may overlap the one before.
            if first > last {
                (place, column) = (last / count * width + last % count, last % count);
            }
            let mut square = [C::splat(simd, 0.0); MOST_LANES];
            unroll!(lane in C::COUNT => {
                let own = &lists[lane][first.min(last)..][..C::COUNT];
                square[lane] = LaneVector::<C, S>::from_fn(simd, |index| own[index].into());
            });
            C::transpose(&mut square);
            unroll!(index in C::COUNT => {
                tape[place].set(square[index]);
                let is_last = column + 1 == count;
                (place, column) = if is_last { (place + width - column, 0) } else { (place + 1, column + 1) };
            });
        }
        true
    }

    /// Copies some of the values in each slot of a tape to their rows' places, in a table for each run.
    pub fn store<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        from: TapePart<'_, C>,
        to: &mut [StridedColumns<'_>],
    ) {
        outlined!(simd, self.store_slots(simd, from, to));
    }

    #[inline(always)]
    fn store_slots<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        from: TapePart<'_, C>,
        to: &mut [StridedColumns<'_>],
    ) {
        let TapePart { tape, width, count } = from;
        // The rows that fill the lane's first slots go a square at a time.
        let mut squared = [0; MOST_LANES];
        for (squared, own) in squared.iter_mut().zip(&self.lanes[..C::COUNT]) {
            let is_first = own.slots.last().is_none_or(|&last| last as usize + 1 == own.rows.len());
            *squared = if is_first { own.rows.len() / C::COUNT * C::COUNT } else { 0 };
        }
        for first in (0..squared.into_iter().fold(0, usize::max)).step_by(C::COUNT) {
            let mut slots = [tape; MOST_LANES];
            unroll!(i in C::COUNT => slots[i] = &tape[(first + i) * width..][..count]);
            #[allow(clippy::needless_range_loop, reason = "it indexes each of the slots")]
            for index in 0..count {
                let mut square = [C::splat(simd, 0.0); MOST_LANES];
                unroll!(slot in C::COUNT => square[slot] = slots[slot][index].get(simd));
                C::transpose(&mut square);
                unroll!(lane in C::COUNT => if first < squared[lane] {
                    let StridedColumns { values, stride } = &mut to[run_of(lane, to.len())];
                    let place = index * *stride + self.lanes[lane].rows.start + first;
                    square[lane].store_slice(&mut values[place..][..C::COUNT]);
                });
            }
        }
        for (lane, own) in self.lanes[..C::COUNT].iter().enumerate() {
            for (offset, row) in own.rows.clone().enumerate().skip(squared[lane]) {
                let StridedColumns { values, stride } = &mut to[run_of(lane, to.len())];
                for (index, cell) in tape[own.slot(offset) * width..][..count].iter().enumerate() {
                    values[index * *stride + row] = cell.as_ref()[lane];
                }
            }
        }
    }
}

/// One value of each slot of a tape. They are `width` apart.
struct Cells<'a, C> {
    tape: &'a mut [C],
    width: usize,
}

/// The first `count` values of slots that are `width` apart.
pub(super) struct TapePart<'a, C> {
    pub tape: &'a [C],
    pub width: usize,
    pub count: usize,
}

/// Columns that are `stride` apart.
#[derive(Default)]
pub(super) struct StridedColumns<'a> {
    pub values: &'a mut [f64],
    pub stride: usize,
}
