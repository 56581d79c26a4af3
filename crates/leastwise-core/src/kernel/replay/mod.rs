//! Replays segments of one stream, or of several, side by side, to give the record of the fit after every row.
//!
//! ```text
//! start each lane from an engine's fit, or from the rows of its window
//! until every lane has reached the end of its segment:                                  (job)
//!     copy the rows of the next few steps to tapes                                      (sources, tape)
//!     for each of those steps:                                                         (steps)
//!         predict the rows that are due, learn a row, take out those that leave         (bank)
//!         write the record                                                          (describe)
//!     copy the results from their tapes
//! ```
//!
//! Only an engine applies the rank rule and the guard. It learns the same rows, or else lends its fit
//! for rows on which neither is due. A lane that meets anything out of the ordinary stops, and says where.

mod bank;
mod describe;
mod fits;
mod job;
mod lanes;
mod sources;
mod steps;
mod tape;

use core::ops::Range;

pub(crate) use self::fits::LaneFits;
use self::job::Job;
pub use self::job::{ReplaySpace, Replayed};
pub(super) use self::lanes::LaneValues;
pub use self::lanes::MOST_LANES;
use self::sources::{Columns, Sources, run_of};
use self::steps::Setup;
use crate::{Backend, Growth, Matrix, Real, RecordLayout, Scalar, Shape};

/// A run of rows to replay, which must be real, and what is wanted of them.
///
/// *Fit q* is the fit once the first q rows of `x` have been learned.
pub struct Replay<'a, T: Scalar> {
    /// The features of the rows to learn. With a window, these begin with those that it already holds.
    pub x: Matrix<'a, T>,
    /// Their targets.
    pub y: Matrix<'a, T>,
    /// Their weights, unless all are 1.
    pub weights: Option<&'a [T::Real]>,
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
        /// For each fit, how many of them earlier fits predict.
        firsts: &'a [u32],
    },
}

/// How the lanes of a replay start.
pub(crate) struct LaneStarts<'a> {
    /// Sets up the fit of the lane with a number.
    pub start: &'a mut dyn FnMut(usize, &mut LaneFits<'_, f64>),
    /// Whether that is still to learn the rows of its window.
    pub fills_windows: bool,
}

/// Replays each lane's segment, from one run or from a run for each. Each segment is a range of fits, and is
/// left holding those that its lane could not go on from.
pub(crate) fn replay<T: Scalar>(
    (backend, shape, forgets): (Backend, Shape, bool),
    runs: &[Replay<'_, T>],
    segments: &mut [Range<usize>],
    out: &mut [Replayed<'_>],
    space: &mut ReplaySpace,
    LaneStarts { start, fills_windows }: LaneStarts<'_>,
) {
    let [mut learned, mut leaving, mut others] = [runs.len(); 3].map(Sources::new);
    let add_intercept = |sources: &mut Sources<'_>| {
        if shape.intercept {
            sources.add(1, |_| Columns::Constant(1.0));
        }
    };
    let has_window = runs[0].window.is_some();
    for (sources, is_leaving) in
        [(&mut learned, false), (&mut leaving, true)].into_iter().take(1 + usize::from(has_window))
    {
        add_intercept(sources);
        sources.add_rows(|run| [runs[run].x, runs[run].y]);
        sources.add(1, |run| {
            runs[run]
                .weights
                .map_or(Columns::Constant(1.0), |it| Columns::of(Matrix::column(it), 0))
        });
        sources.add(1, |run| {
            let window = runs[run].window.filter(|_| is_leaving);
            Columns::growths(window.map_or(runs[run].growth, |window| window.growth))
        });
    }
    if let Predicted::Others { x: first, .. } = runs[0].predicted {
        add_intercept(&mut others);
        others.add_matrix(|run| {
            if let Predicted::Others { x, .. } = runs[run].predicted { x } else { first }
        });
    }
    let of_lanes: [_; MOST_LANES] = core::array::from_fn(|lane| &runs[run_of(lane, runs.len())]);
    let job = Job {
        setup: Setup {
            shape,
            layout: runs[0].layout,
            rounding: T::Real::ROUNDING,
            forgets,
            has_window,
            has_undetermined: false,
        },
        learned,
        leaving,
        others,
        first_fits: of_lanes.map(|run| run.first_fit),
        oldest: of_lanes.map(|run| run.window.map_or(&[][..], |window| window.oldest)),
        firsts: of_lanes.map(|run| match run.predicted {
            Predicted::Others { firsts, .. } => firsts,
            _ => &[],
        }),
        predicts_learned: matches!(runs[0].predicted, Predicted::Learned),
        fills_windows,
    };
    job.run(backend, segments, out, space, start);
}
