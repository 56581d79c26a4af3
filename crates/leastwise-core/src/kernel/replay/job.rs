//! Taking the lanes through their segments, a few steps at a time.

use core::ops::Range;
use std::vec::Vec;

use fearless_simd::Simd;

use super::fits::{LaneFits, take};
use super::lanes::{LaneValues, MOST_LANES, narrow_lanes};
use super::sources::Sources;
use super::steps::{DueRows, LaneSteps, Setup, lack_rank};
use super::tape::{Placement, StridedColumns, TapePart};
use crate::Shape;
use crate::kernel::backend::{Backend, dispatch};
use crate::storage::{Chunk, chunks_for};

/// The tapes of the steps that are taken together have about this many bytes, to stay in the cache.
const TAPE_BYTES: usize = 20 << 10;
/// A lane stops where more rows than this fall due at once, since every lane needs room for them.
const MOST_DUE: u32 = 4096;

/// Where the results of one run of a replay go.
#[derive(Debug)]
pub struct Replayed<'a> {
    /// For each output, a value for each row that is predicted, or NaN if it lacks a feature.
    pub predictions: &'a mut [f64],
    /// The leverage of each of those rows, unless this is empty.
    pub leverages: &'a mut [f64],
    /// For each figure, its value in each fit.
    pub records: &'a mut [f64],
    /// How far apart the figures are in `records`.
    pub stride: usize,
}

/// The working memory of replays. It grows as they need.
#[derive(Default)]
pub struct ReplaySpace {
    /// One fit, on its way into a lane or out of it.
    start: Vec<f64>,
    /// How many lanes the latest replay had.
    lanes: usize,
    /// The fits and their working memory.
    bank: Vec<Chunk>,
    tapes: Vec<Chunk>,
    learned: Placement,
    leaving: Placement,
    others: Placement,
}

impl ReplaySpace {
    /// The fit that the latest replay, which was of this shape, has left in a lane.
    pub(crate) fn fit(&mut self, shape: Shape, lane: usize) -> LaneFits<'_, f64> {
        let bank: &[f64] = bytemuck::cast_slice(&self.bank);
        let figures = bank.chunks_exact(self.lanes);
        self.start.iter_mut().zip(figures).for_each(|(to, from)| *to = from[lane]);
        LaneFits::new(shape.terms(), shape.outputs, &mut self.start)
    }
}

/// The same as some [`Replay`](super::Replay)s, whatever their precision.
pub(super) struct Job<'a> {
    pub setup: Setup<'a>,
    /// The columns of the rows on each tape.
    pub learned: Sources<'a>,
    pub leaving: Sources<'a>,
    pub others: Sources<'a>,
    /// These are for each lane. The lists are empty unless there are such rows.
    pub first_fits: [usize; MOST_LANES],
    pub oldest: [&'a [u32]; MOST_LANES],
    pub firsts: [&'a [u32]; MOST_LANES],
    pub predicts_learned: bool,
    /// Whether the lanes start without the rows that their windows hold.
    pub fills_windows: bool,
}

impl Job<'_> {
    #[inline(never)]
    pub fn run(
        self,
        backend: Backend,
        segments: &mut [Range<usize>],
        out: &mut [Replayed<'_>],
        space: &mut ReplaySpace,
        start: &mut dyn FnMut(usize, &mut LaneFits<'_, f64>),
    ) {
        let is_narrow = backend.lanes(self.setup.shape.terms()) < MOST_LANES;
        dispatch!(backend, simd => self.run_with(simd, is_narrow, segments, out, space, start));
    }

    #[inline(always)]
    fn run_with<S: Simd>(
        self,
        simd: S,
        is_narrow: bool,
        segments: &mut [Range<usize>],
        out: &mut [Replayed<'_>],
        space: &mut ReplaySpace,
        start: &mut dyn FnMut(usize, &mut LaneFits<'_, f64>),
    ) {
        if const { narrow_lanes::<S>() < MOST_LANES } && is_narrow {
            return self.run_in::<[f64; 4], S>(simd, segments, out, space, start);
        }
        self.run_in::<[f64; MOST_LANES], S>(simd, segments, out, space, start)
    }

    #[inline(always)]
    fn run_in<C: LaneValues, S: Simd>(
        mut self,
        simd: S,
        segments: &mut [Range<usize>],
        out: &mut [Replayed<'_>],
        space: &mut ReplaySpace,
        start: &mut dyn FnMut(usize, &mut LaneFits<'_, f64>),
    ) {
        self.start_lanes::<C>(segments.len(), space, start);
        let mut left: [Range<usize>; MOST_LANES] = Default::default();
        let left = &mut left[..C::COUNT];
        for (lane, (left, segment)) in left.iter_mut().zip(&*segments).enumerate() {
            *left = self.before_crowd(lane, segment.clone());
        }
        if self.setup.has_window {
            self.fill_windows::<C, S>(simd, left, space);
        }
        let mut rows_to_follow = 0;
        while left.iter().any(|fits| !fits.is_empty()) {
            self.advance::<C, S>(simd, left, Some(out), space, &mut rows_to_follow);
        }
        for (segment, left) in segments.iter_mut().zip(left) {
            segment.start = left.start;
        }
    }

    /// Gives so many lanes their first fits. The others get a copy, and idle.
    fn start_lanes<C: LaneValues>(
        &mut self,
        count: usize,
        space: &mut ReplaySpace,
        start: &mut dyn FnMut(usize, &mut LaneFits<'_, f64>),
    ) {
        let shape = self.setup.shape;
        space.lanes = C::COUNT;
        space.start.resize(LaneFits::<f64>::size(shape), 0.0);
        let bank = room::<C>(&mut space.bank, space.start.len() + self.setup.spare_size::<C>());
        for lane in 0..C::COUNT {
            if lane < count {
                let fit = &mut LaneFits::blank(shape, &mut space.start);
                start(lane, fit);
                self.setup.has_undetermined |= *fit.rank < shape.terms() as f64;
            }
            bank.iter_mut().zip(&space.start).for_each(|(to, &from)| to.as_mut()[lane] = from);
        }
    }

    /// The fits up to the first at which more than [`MOST_DUE`] rows fall due.
    fn before_crowd(&self, lane: usize, mut fits: Range<usize>) -> Range<usize> {
        for firsts in [self.oldest[lane], self.firsts[lane]] {
            if !firsts.is_empty() && firsts[fits.end] - firsts[fits.start] > MOST_DUE {
                let is_crowded = |&fit: &usize| firsts[fit + 1] - firsts[fit] > MOST_DUE;
                fits.end = fits.clone().find(is_crowded).unwrap_or(fits.end);
            }
        }
        fits
    }

    /// Has each lane learn any rows that it lacks of its window at the first of its fits. A lane that
    /// cannot go on from there is left with none.
    #[inline(always)]
    fn fill_windows<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        fits: &mut [Range<usize>],
        space: &mut ReplaySpace,
    ) {
        let mut rows: [Range<usize>; MOST_LANES] = Default::default();
        let rows = &mut rows[..C::COUNT];
        for (lane, fits) in fits.iter().enumerate().filter(|(_, fits)| !fits.is_empty()) {
            let end = self.first_fits[lane] + fits.start;
            rows[lane] =
                if self.fills_windows { self.oldest[lane][fits.start] as usize } else { end }..end;
        }
        while rows.iter().any(|rows| !rows.is_empty()) {
            self.advance::<C, S>(simd, rows, None, space, &mut 0);
        }
        let bank = bytemuck::cast_slice_mut::<_, C>(&mut space.bank);
        let (state, spare) = bank.split_at_mut(space.start.len());
        let lacking = lack_rank(simd, &self.setup, state, spare);
        for (lane, (fits, rows)) in fits.iter_mut().zip(rows).enumerate() {
            if lacking >> lane & 1 == 1 || rows.start != self.first_fits[lane] + fits.start {
                fits.end = fits.start;
            }
        }
    }

    /// Takes the lanes through a few of the fits that they have `left`, and cuts those off. A lane
    /// that stops has none left, from where it stopped. Without `out` the lanes are filling their
    /// windows, and what they have left are rows.
    #[inline(never)]
    fn advance<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        left: &mut [Range<usize>],
        out: Option<&mut [Replayed<'_>]>,
        space: &mut ReplaySpace,
        rows_to_follow: &mut u32,
    ) {
        const MOST_STEPS: usize = 128;
        let ReplaySpace { start, bank, tapes, learned, leaving, others, .. } = space;
        let setup = &self.setup;
        let row_width = setup.row_width();
        let result_width = setup.prediction_width() + setup.layout.width;
        let step_bytes = (2 * row_width + result_width) * size_of::<C>();
        let most = (TAPE_BYTES / step_bytes).clamp(8, MOST_STEPS).next_multiple_of(4);
        let mut fits: [Range<usize>; MOST_LANES] = Default::default();
        let fits = &mut fits[..C::COUNT];
        for (fits, left) in fits.iter_mut().zip(&*left) {
            *fits = left.start..left.end.min(left.start + most);
        }

        let first_rows = if out.is_some() { self.first_fits } else { [0; MOST_LANES] };
        learned.in_order(
            fits.iter().zip(first_rows).map(|(fits, first)| first + fits.start..first + fits.end),
        );
        for (placement, firsts) in [(&mut *leaving, &self.oldest), (&mut *others, &self.firsts)] {
            match out.is_some() && !firsts[0].is_empty() {
                true => placement.when_due(simd, firsts, fits),
                false => placement.clear(),
            }
        }
        let sizes = [
            learned.slots * row_width,
            leaving.slots * row_width,
            others.slots * setup.shape.terms(),
            learned.slots * result_width,
            others.slots * setup.prediction_width(),
        ];
        let tapes = &mut room::<C>(tapes, sizes.iter().sum());
        let [learned_rows, leaving_rows, other_rows, results, predictions] =
            sizes.map(|size| take(tapes, size));
        learned.load(simd, &self.learned, row_width, learned_rows);
        leaving.load(simd, &self.leaving, row_width, leaving_rows);
        others.load(simd, &self.others, setup.shape.terms(), other_rows);

        let (state, spare) = bytemuck::cast_slice_mut::<_, C>(bank).split_at_mut(start.len());
        let mut doubts = [0; MOST_STEPS];
        let steps = LaneSteps {
            setup,
            fits: state,
            spare,
            rows_to_follow,
            is_filling: out.is_none(),
            learned: learned_rows,
            leaving: DueRows { counts: &leaving.counts, rows: leaving_rows },
            others: DueRows { counts: &others.counts, rows: other_rows },
            results,
            predictions,
            doubts: &mut doubts,
        };
        steps.run(simd);

        if let Some(out) = out {
            learned.in_order(fits.iter().cloned());
            if setup.layout.width > 0 {
                let tape = &results[setup.prediction_width()..];
                let records = TapePart { tape, width: result_width, count: setup.layout.width };
                // A step's record is that of the fit after it.
                store(simd, learned, records, out, |out| StridedColumns {
                    values: &mut out.records[1..],
                    stride: out.stride,
                });
            }
            if self.predicts_learned {
                self.store_predictions(simd, learned, results, result_width, out);
            } else if others.slots > 0 {
                self.store_predictions(simd, others, predictions, setup.prediction_width(), out);
            }
        }
        let doubted = doubts.iter().fold(0, |all, lanes| all | lanes);
        for (lane, (left, fits)) in left.iter_mut().zip(fits).enumerate() {
            let steps = if doubted >> lane & 1 == 1 { fits.len() } else { 0 };
            match doubts[..steps].iter().position(|lanes| lanes >> lane & 1 == 1) {
                Some(step) => *left = fits.start + step..fits.start + step,
                None => left.start = fits.end,
            }
        }
    }

    fn store_predictions<C: LaneValues, S: Simd>(
        &self,
        simd: S,
        placement: &Placement,
        tape: &[C],
        width: usize,
        out: &mut [Replayed<'_>],
    ) {
        let outputs = self.setup.shape.outputs;
        store(simd, placement, TapePart { tape, width, count: outputs }, out, |out| {
            StridedColumns { stride: out.predictions.len() / outputs, values: out.predictions }
        });
        if out.iter().any(|out| !out.leverages.is_empty()) {
            let leverages = TapePart { tape: &tape[outputs..], width, count: 1 };
            store(simd, placement, leverages, out, |out| StridedColumns {
                values: out.leverages,
                stride: 0,
            });
        }
    }
}

/// Copies part of a tape to some columns of each run's results.
#[inline(always)]
fn store<'a, 'b, C: LaneValues, S: Simd>(
    simd: S,
    placement: &Placement,
    from: TapePart<'_, C>,
    out: &'a mut [Replayed<'b>],
    columns: impl Fn(&'a mut Replayed<'b>) -> StridedColumns<'a>,
) {
    let (mut tables, runs): ([StridedColumns<'_>; MOST_LANES], _) = (Default::default(), out.len());
    tables.iter_mut().zip(out).for_each(|(table, out)| *table = columns(out));
    placement.store(simd, from, &mut tables[..runs]);
}

/// At least so many numbers for each lane, in memory that grows if it must.
fn room<C: LaneValues>(memory: &mut Vec<Chunk>, count: usize) -> &mut [C] {
    memory.resize(memory.len().max(chunks_for::<C>(count)), Chunk::ZERO);
    bytemuck::cast_slice_mut(memory)
}
