//! Replays eight segments of a stream side by side, to give the record of the fit after every row.
//!
//! ```text
//! start each lane from an engine's fit, or from the rows of its window
//! until every lane has reached the end of its segment:
//!     predict the rows that are due from the fits as they stand
//!     until every lane has further rows due:
//!         learn a row, take out those that leave the window, and write the record
//! ```
//!
//! The lanes never become a model's state. An engine learns the same rows, and applies the rank
//! rule and the guard. A lane that meets anything out of the ordinary stops, and says where.

mod bank;
mod describe;
mod gather;

use core::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

pub(crate) use self::bank::Bank;
pub use self::bank::LANES;
use self::bank::{Lanes, Outcome};
use self::describe::Describer;
use self::gather::{Positions, Reals, pick, scatter};
use super::backend::dispatch;
use crate::storage::Chunk;
use crate::{Backend, Batch, Config, Growth, Matrix, Real, RecordLayout, Scalar, Shape};

/// Rows to replay, which must be real, and what is wanted of them.
///
/// *Fit q* is the fit once the first q rows of `learned` have been learned.
pub struct Replay<'a, T: Scalar> {
    /// The rows to learn. With a window, they begin with those that it already holds.
    pub learned: Batch<'a, T>,
    /// How much each outweighs the one before.
    pub growth: Growth<'a>,
    /// The number of the first fit that is of interest. The lists below count fits from it.
    pub first_fit: usize,
    /// How rows leave, if there is a window.
    pub window: Option<Departures<'a>>,
    /// The rows to predict.
    pub predicted: Predicted<'a, T>,
    /// The figures to record.
    pub layout: &'a RecordLayout,
}

/// How rows leave a window.
#[derive(Clone, Copy, Debug)]
pub struct Departures<'a> {
    /// For each fit, the oldest row that is in it.
    pub oldest: &'a [u32],
    /// For each row that leaves, how much the latest row then outweighs it.
    pub growth: Growth<'a>,
}

/// The rows that a replay predicts.
#[derive(Clone, Copy, Debug)]
pub enum Predicted<'a, T> {
    /// None.
    Nothing,
    /// Each row that is learned, from all those before it.
    Learned,
    /// Other rows.
    Others {
        /// Their features.
        x: Matrix<'a, T>,
        /// The fit that predicts each, in ascending order.
        fits: &'a [u32],
    },
}

/// Where a replay's results go.
#[derive(Debug)]
pub struct Replayed<'a> {
    /// For each row that is predicted, a value for each output, or NaN if it lacks a feature.
    pub predictions: &'a mut [f64],
    /// The leverage of each of those rows, unless this is empty.
    pub leverages: &'a mut [f64],
    /// A record for each fit.
    pub records: &'a mut [f64],
}

/// The working memory that a replay needs, in chunks.
pub const fn replay_chunks(shape: Shape, layout: &RecordLayout) -> usize {
    Bank::chunks(shape) + Describer::chunks(shape, layout)
}

/// The same as a [`Replay`], whatever its precision.
struct Job<'a> {
    x: Reals<'a>,
    y: Reals<'a>,
    weights: Option<Reals<'a>>,
    growth: Growth<'a>,
    first_fit: usize,
    window: Option<Departures<'a>>,
    predicts_learned: bool,
    others: Option<(Reals<'a>, &'a [u32])>,
    layout: &'a RecordLayout,
    /// The model's [`Real::ROUNDING`].
    rounding: f64,
}

/// Has `seed` fill the bank, and replays each segment in its lane. Each segment is a range of fits,
/// and is left holding those that its lane could not go on from.
pub(crate) fn replay<T: Scalar>(
    config: &Config,
    replay: &Replay<'_, T>,
    segments: &mut [Range<usize>],
    out: Replayed<'_>,
    memory: &mut [Chunk],
    seed: impl FnOnce(&mut Bank<'_>),
) {
    let job = Job {
        x: Reals::new(replay.learned.x),
        y: Reals::new(replay.learned.y),
        weights: replay.learned.weights.map(|weights| Reals::new(Matrix::column(weights))),
        growth: replay.growth,
        first_fit: replay.first_fit,
        window: replay.window,
        predicts_learned: matches!(replay.predicted, Predicted::Learned),
        others: match replay.predicted {
            Predicted::Others { x, fits } => Some((Reals::new(x), fits)),
            _ => None,
        },
        layout: replay.layout,
        rounding: T::Real::ROUNDING,
    };
    let mut memory = memory;
    let mut bank = Bank::new(config.shape, config.decay.forgets(), &mut memory);
    seed(&mut bank);
    let describer = Describer::new(config.shape, job.layout, &mut memory);
    let mut at = Progress::new(&job, segments);
    run(config.backend, Lockstep { job: &job, bank, describer, at: &mut at, out });
    for (segment, reached) in segments.iter_mut().zip(at.next) {
        segment.start = reached - job.first_fit;
    }
}

/// The narrowest models spend most of their time on loop counters unless their size is a constant.
#[inline(never)]
fn run(backend: Backend, lanes: Lockstep<'_>) {
    macro_rules! sizes {
        ($($terms:literal)*) => {
            match (lanes.bank.shape.terms(), lanes.bank.shape.outputs) {
                $(($terms, 1) => dispatch!(backend, simd => lanes.sized($terms, 1).run(simd)),)*
                (terms, outputs) => dispatch!(backend, simd => lanes.sized(terms, outputs).run(simd)),
            }
        };
    }
    sizes!(2 3 4 5 6 7)
}

/// The lanes on their way through their segments. A set of lanes has a bit for each.
struct Lockstep<'a> {
    job: &'a Job<'a>,
    bank: Bank<'a>,
    describer: Describer<'a>,
    at: &'a mut Progress,
    out: Replayed<'a>,
}

/// Where each lane has got to.
struct Progress {
    /// The lanes that have neither finished nor stopped.
    active: u8,
    /// The row to learn next, and the one at which the segment ends.
    next: Positions,
    end: Positions,
    /// The oldest row in the window.
    oldest: Positions,
    /// The next of the other rows to predict.
    due: Positions,
}

/// The set of the lanes that pass a test.
#[inline(always)]
fn lanes_where(test: impl Fn(usize) -> bool) -> u8 {
    let mut set = 0;
    for lane in 0..LANES {
        set |= u8::from(test(lane)) << lane;
    }
    set
}

/// Moves the lanes in a set on by one row.
#[inline(always)]
fn advance(rows: &mut Positions, lanes: u8) {
    for (lane, row) in rows.iter_mut().enumerate() {
        *row += usize::from(lanes >> lane & 1);
    }
}

/// The rows of the lanes in a set, and row 0 for the others, whose own may be past the end.
#[inline(always)]
fn only(rows: &Positions, lanes: u8) -> Positions {
    let mut kept = *rows;
    if lanes != u8::MAX {
        for (lane, row) in kept.iter_mut().enumerate() {
            *row *= usize::from(lanes >> lane & 1);
        }
    }
    kept
}

/// The fades that undo each lane's growth, and 1 for the lanes outside the set.
#[inline(always)]
fn fades<S: Simd>(simd: S, growth: Growth<'_>, rows: &Positions, lanes: u8) -> f64x8<S> {
    let one = f64x8::splat(simd, 1.0);
    let fades = match growth {
        Growth::Steady(growth) => f64x8::splat(simd, growth.recip()),
        Growth::Each(growths) => one / pick(simd, growths, rows, 1),
    };
    mask64x8::from_bitmask(simd, lanes.into()).select(fades, one)
}

impl Progress {
    fn new(job: &Job<'_>, segments: &[Range<usize>]) -> Self {
        let none = [job.first_fit; LANES];
        let mut lanes = Self { active: 0, next: none, end: none, oldest: none, due: none };
        for (lane, segment) in segments.iter().enumerate() {
            lanes.active |= u8::from(!segment.is_empty()) << lane;
            lanes.next[lane] += segment.start;
            lanes.end[lane] += segment.end;
            if let Some(window) = job.window {
                lanes.oldest[lane] = window.oldest[segment.start] as usize;
            }
            if let Some((_, fits)) = job.others {
                lanes.due[lane] = fits.partition_point(|&fit| (fit as usize) < segment.start);
            }
        }
        lanes
    }
}

impl Lockstep<'_> {
    /// The same, with every list cut to its length, so that the compiler knows them to agree.
    #[inline(always)]
    fn sized(self, terms: usize, outputs: usize) -> Self {
        Self {
            bank: self.bank.sized(terms, outputs),
            describer: self.describer.sized(terms),
            ..self
        }
    }

    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        if self.job.window.is_some() {
            self.fill_windows(simd);
        }
        self.bank.keeps_rotations = self.describer.follows_rows();
        while self.at.active != 0 {
            let waiting = self.waiting();
            if waiting != self.at.active {
                self.take_row(simd, self.at.active & !waiting);
                continue;
            }
            let mut waiting = waiting;
            while waiting != 0 {
                self.predict_others(simd, waiting);
                waiting = self.waiting();
            }
        }
    }

    /// The active lanes whose fits have other rows to predict.
    #[inline(always)]
    fn waiting(&self) -> u8 {
        let Some((_, fits)) = self.job.others else { return 0 };
        let is_due = |lane: usize| {
            let fit = fits.get(self.at.due[lane]);
            fit.is_some_and(|&fit| fit as usize + self.job.first_fit == self.at.next[lane])
        };
        self.at.active & lanes_where(is_due)
    }

    /// Has each lane learn the rows that its window holds at the start of its segment.
    #[inline(always)]
    fn fill_windows<S: Simd>(&mut self, simd: S) {
        let mut rows = self.at.oldest;
        let mut is_first = true;
        self.bank.is_filling = true;
        loop {
            let lanes = self.at.active & lanes_where(|lane| rows[lane] < self.at.next[lane]);
            if lanes == 0 {
                break;
            }
            let taken = only(&rows, lanes);
            let (weight, _) = self.load(simd, &taken, lanes);
            // The ridge has been faded as far as the first row.
            let fade = fades(simd, self.job.growth, &taken, if is_first { 0 } else { lanes });
            let doubtful =
                self.bank.learn(simd, weight, fade, false).doubtful & weight.simd_gt(0.0);
            self.at.active &= !(doubtful.to_bitmask() as u8);
            advance(&mut rows, lanes);
            is_first = false;
        }
        self.bank.is_filling = false;
        let lacking = self.describer.lack_rank(simd, &self.bank, self.job.rounding);
        self.at.active &= !(lacking.to_bitmask() as u8);
    }

    /// Loads a row to learn into each lane. Returns their weights, which are 0 outside the set or
    /// where anything is missing, and the lanes that have all their features.
    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, rows: &Positions, lanes: u8) -> (f64x8<S>, mask64x8<S>) {
        let has_features = self.load_features(simd, &self.job.x, rows);
        let terms = self.bank.pivots.len();
        let has_targets = self.job.y.gather(simd, rows, &mut self.bank.row[terms..]);
        let mut weights = [Lanes([1.0; LANES])];
        if let Some(given) = &self.job.weights {
            given.gather(simd, rows, &mut weights);
        }
        let counts = has_features & has_targets & mask64x8::from_bitmask(simd, lanes.into());
        (counts.select(weights[0].get(simd), f64x8::splat(simd, 0.0)), has_features)
    }

    /// Returns the lanes that have all their features. The rows of the others are left as zeros.
    #[inline(always)]
    fn load_features<S: Simd>(&mut self, simd: S, x: &Reals<'_>, rows: &Positions) -> mask64x8<S> {
        let terms = &mut self.bank.row[..self.bank.pivots.len()];
        let complete = if self.bank.shape.intercept {
            terms[0] = Lanes([1.0; LANES]);
            x.gather(simd, rows, &mut terms[1..])
        } else {
            x.gather(simd, rows, terms)
        };
        if !complete.all_true() {
            for term in terms {
                term.set(complete.select(term.get(simd), f64x8::splat(simd, 0.0)));
            }
        }
        complete
    }

    /// Learns the next row in each lane of the set, slides its window and writes its record.
    #[inline(always)]
    fn take_row<S: Simd>(&mut self, simd: S, lanes: u8) {
        let job = self.job;
        let rows = only(&self.at.next, lanes);
        let (weight, has_features) = self.load(simd, &rows, lanes);
        let fade = fades(simd, job.growth, &rows, lanes);
        let learned = self.bank.learn(
            simd,
            weight,
            fade,
            job.predicts_learned && !self.out.leverages.is_empty(),
        );
        let mut stopped = learned.doubtful.to_bitmask() as u8 & lanes;
        self.describer.note_residuals(simd, &self.bank);
        self.describer.follow_row(simd, &self.bank);
        if job.predicts_learned {
            self.null_predictions(simd, has_features);
            scatter(self.bank.predictions, lanes, &rows, job.first_fit, self.out.predictions);
            self.write_leverages(learned.leverage, lanes, &rows, job.first_fit);
        }
        if let Some(window) = job.window {
            if self.bank.ridge_fades {
                self.bank.fade_highs(simd, fade);
            }
            stopped |= self.slide(simd, window, lanes);
        }
        let lanes = lanes & !stopped;
        advance(&mut self.at.next, lanes);
        if job.layout.width > 0 {
            self.describer.describe(simd, &self.bank, job.rounding);
            scatter(self.describer.record, lanes, &self.at.next, job.first_fit, self.out.records);
        }
        self.at.active &= !stopped & lanes_where(|lane| self.at.next[lane] < self.at.end[lane]);
    }

    /// Takes out the rows that leave as each lane learns its next. Returns the lanes not to trust.
    #[inline(always)]
    fn slide<S: Simd>(&mut self, simd: S, window: Departures<'_>, lanes: u8) -> u8 {
        let mut until = [0; LANES];
        for (until, next) in until.iter_mut().zip(self.at.next) {
            let oldest = window.oldest.get(next + 1 - self.job.first_fit);
            *until = oldest.map_or(0, |&oldest| oldest as usize);
        }
        let mut stopped = 0;
        loop {
            let leaving = lanes & !stopped & lanes_where(|lane| self.at.oldest[lane] < until[lane]);
            if leaving == 0 {
                return stopped;
            }
            let rows = only(&self.at.oldest, leaving);
            let (weight, _) = self.load(simd, &rows, leaving);
            let fade = fades(simd, window.growth, &rows, leaving);
            let doubtful = self.bank.downdate(simd, weight, fade) & weight.simd_gt(0.0);
            self.describer.follow_row(simd, &self.bank);
            stopped |= doubtful.to_bitmask() as u8;
            advance(&mut self.at.oldest, leaving);
        }
    }

    /// Predicts the next of the other rows in each lane of the set.
    #[inline(always)]
    fn predict_others<S: Simd>(&mut self, simd: S, lanes: u8) {
        let Some((x, _)) = &self.job.others else { return };
        let rows = only(&self.at.due, lanes);
        let has_features = self.load_features(simd, x, &rows);
        let Outcome { leverage, doubtful } = self.bank.predict(simd);
        self.null_predictions(simd, has_features);
        scatter(self.bank.predictions, lanes, &rows, 0, self.out.predictions);
        self.write_leverages(leverage, lanes, &rows, 0);
        self.at.active &= !(doubtful.to_bitmask() as u8 & lanes);
        advance(&mut self.at.due, lanes);
    }

    #[inline(always)]
    fn write_leverages<S: Simd>(
        &mut self,
        leverage: f64x8<S>,
        lanes: u8,
        rows: &Positions,
        first: usize,
    ) {
        if !self.out.leverages.is_empty() {
            scatter(&[Lanes(*leverage.as_array())], lanes, rows, first, self.out.leverages);
        }
    }

    #[inline(always)]
    fn null_predictions<S: Simd>(&mut self, simd: S, has_features: mask64x8<S>) {
        if !has_features.all_true() {
            for prediction in self.bank.predictions.iter_mut() {
                let null = f64x8::splat(simd, f64::NAN);
                prediction.set(has_features.select(prediction.get(simd), null));
            }
        }
    }
}
