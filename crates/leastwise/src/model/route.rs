//! Choosing the kernel that takes the next rows. Every route gives the same results, to rounding.

use leastwise_core::{Config, Scalar};

use super::schedule::{Predictors, Schedule};
use crate::Stat;
use crate::engine::HeapEngine;
use crate::restricted::EightOptima;
use crate::stats::Needs;

/// Among steps of several rows, so many single rows together are worth the block kernel.
const FEWEST_IN_BLOCKS: usize = 32;
/// Starting a lane costs about as much as taking a few rows one at a time.
pub(super) const SHORTEST_SEGMENT: usize = 8;
/// Past this many terms, the fits of all the lanes no longer stay in the cache.
pub(super) const MOST_TERMS_IN_LANES: usize = 130;
/// A narrower model is faster in the lanes than with its rows interleaved.
const FEWEST_TERMS_INTERLEAVED: usize = 16;
/// The lanes give coefficients faster than a block's path does if there are more terms, or if a shorter memory
/// ends the blocks early.
const MOST_TERMS_IN_PATHS: usize = 32;
const FASTEST_FADE_IN_PATHS: f64 = 0.95;
/// So many outputs fill an engine's vectors as well as the lanes' fits would.
pub(super) const MANY_OUTPUTS: usize = 16;
/// With so many, the lanes' results outgrow the cache, and an engine is faster even a row at a time.
pub(super) const VERY_MANY_OUTPUTS: usize = 256;

pub(super) enum Route {
    /// The engine learns the rows up to this one in blocks, and gives at most their predictions.
    Blocks(usize),
    /// The same with their leverages and coefficients, from which their records follow. Unless each row is predicted
    /// from all those before it, the rows are interleaved, and give no coefficients.
    BlocksWithRecords(usize),
    /// It learns the next few in blocks, with the rows that their fits predict set among them.
    Interleaved,
    /// The rows up to this one are a segment, which a lane replays to give their records.
    Lanes(usize),
    /// A lane borrows the fit, for some of the rows up to this one, beside other models' fits.
    Bank(usize),
    /// The engine learns a step at a time, and the fits that it passes are solved eight at once.
    Solved,
    /// One step is predicted from the engine as it stands, and then learned.
    Step,
}

/// Chooses routes within one run.
pub(super) struct Router {
    /// Whether rows are predicted from fits within the run.
    predicts: bool,
    /// Whether any of those fits is to be recorded.
    records: bool,
    /// Whether R² is wanted, which a lane cannot take about the mean without an intercept.
    needs_r2: bool,
    /// Whether the records follow from the rows' errors, leverages and coefficients.
    blocks_suffice: bool,
    lanes_pay: bool,
    /// Whether a lane could borrow the fit, and up to which of the run's fits one may.
    suits_bank: bool,
    pub in_bank_until: usize,
    /// Once a window has failed to slide in blocks, the rest of the run does not try.
    pub interleaving_pays: bool,
    largest_interleaved: usize,
    /// Whether each fit must be solved on its own, as under bounds or the lasso.
    is_restricted: bool,
    /// Whether several can be, since nothing is wanted of them but predictions and coefficients.
    solves_together: bool,
}

impl Router {
    #[inline]
    pub fn new<T: Scalar>(
        config: &Config,
        schedule: &Schedule<'_, T>,
        needs: Option<&Needs>,
    ) -> Self {
        let predicts =
            needs.is_some() && !matches!(schedule.predictors, Predictors::Opening { .. });
        let records = needs.is_some_and(|needs| needs.after || (predicts && needs.before));
        let rows = schedule.learned.len();
        let terms = config.shape.terms();
        // The wider the model, the less there is to gain while some lanes stand idle.
        let is_long =
            rows >= 2 * SHORTEST_SEGMENT * (terms / 4).clamp(1, config.backend.lanes(terms));
        // Each lane first learns a whole window.
        let outweighs_window =
            || schedule.window.is_none_or(|queue| queue.inside().len() * (4 + terms) <= 32 * rows);
        let is_possible =
            fits_in_lanes::<T>(terms) && !config.tops_up_ridge() && config.drifting == 0;
        let needs_steps = records || schedule.window.is_some();
        let fills_vectors =
            config.shape.outputs >= if needs_steps { VERY_MANY_OUTPUTS } else { MANY_OUTPUTS };
        let lanes_pay = is_long && is_possible && !fills_vectors && outweighs_window();
        let met_by_blocks = needs.filter(|needs| needs.are_met_by_blocks::<T>());
        let records_follow =
            met_by_blocks.is_some_and(|needs| needs.layout.coefficients.is_empty());
        let can_interleave = match (schedule.window, schedule.predictors) {
            (Some(_), _) if records || (lanes_pay && lanes_keep_more_digits::<T>(terms)) => false,
            (Some(queue), _) => slides_in_blocks(terms, queue.usual_rows()),
            (None, Predictors::Latest) => false,
            (None, Predictors::Opening { .. }) => !records,
            (None, _) => !records || records_follow,
        } && !config.tops_up_ridge()
            && config.drifting == 0;
        let is_wide = terms >= FEWEST_TERMS_INTERLEAVED;
        // While the lanes learn their windows, blocks could slide by about (2 + terms)/4 times as many rows.
        let has_few_windows =
            schedule.window.is_some_and(|queue| 4 * rows / (2 + terms) < queue.usual_rows());
        let needs_r2 = needs.is_some_and(|needs| needs.r2);
        let beats_lanes =
            terms <= MOST_TERMS_IN_PATHS && config.decay.forgetting() >= FASTEST_FADE_IN_PATHS;
        let path_pays = config.drifting == 0 && (beats_lanes || !lanes_pay);
        Self {
            predicts,
            records,
            needs_r2,
            blocks_suffice: (records_follow || (met_by_blocks.is_some() && path_pays))
                && matches!(schedule.predictors, Predictors::Latest)
                && schedule.window.is_none()
                && !config.tops_up_ridge(),
            is_restricted: needs.is_some_and(|needs| needs.restrictions.is_some()),
            solves_together: predicts
                && config.drifting == 0
                && needs.is_some_and(|needs| {
                    needs.restrictions.as_deref().is_some_and(EightOptima::suits)
                        && needs.layout.width == needs.layout.coefficients.len()
                        && !needs.leverages
                }),
            interleaving_pays: can_interleave
                && (is_wide || fills_vectors || has_few_windows)
                && rows >= FEWEST_IN_BLOCKS,
            largest_interleaved: largest_among_others(config),
            suits_bank: predicts && rows >= SHORTEST_SEGMENT && is_possible && !fills_vectors,
            in_bank_until: 0,
            lanes_pay,
        }
    }

    /// The route from fit `next` on. The engine holds that fit or, in a window, an earlier one.
    #[inline]
    pub fn choose<T: Scalar>(
        &mut self,
        schedule: &Schedule<'_, T>,
        engine: &HeapEngine<T>,
        next: usize,
        free_lanes: usize,
    ) -> Route {
        let end = schedule.learned.len();
        if !self.predicts && !self.records {
            return Route::Blocks(end);
        } else if self.is_restricted {
            let is_solved_together = self.solves_together
                && end - next >= SHORTEST_SEGMENT
                && !engine.has_window_with_fading_ridge()
                && !engine.undetermined().any(|is| is);
            return if is_solved_together { Route::Solved } else { Route::Step };
        }
        if !self.records && schedule.window.is_none() && end > 1 {
            let singles = schedule.end_of_single_steps(next);
            let has_better = self.lanes_pay || self.interleaving_pays;
            let fewest = if has_better && singles < end { FEWEST_IN_BLOCKS } else { 2 };
            if singles - next >= fewest {
                return Route::Blocks(singles);
            }
        }
        let with_records = || {
            let rows = engine.rows_before_decision(schedule.growth.after(next), end - next);
            if rows >= SHORTEST_SEGMENT {
                Route::BlocksWithRecords(next + rows)
            } else {
                Route::Step
            }
        };
        if self.interleaving_pays && has_settled_rank(engine) {
            let room =
                if schedule.window.is_some() { engine.most_rows_to_slide() } else { Some(end) };
            let step = schedule.next_predictor(next + 1) - next;
            let is_small = step <= self.largest_interleaved;
            match (self.records, room) {
                (true, _) if is_small => return with_records(),
                (false, Some(FEWEST_IN_BLOCKS..)) if is_small => return Route::Interleaved,
                (false, Some(_)) => return Route::Step,
                // The lanes take over, and for the rest of the run, since in a window the engine falls behind them.
                (true, _) | (false, None) => self.interleaving_pays = false,
            }
        }
        if self.records && self.blocks_suffice && has_settled_rank(engine) {
            return with_records();
        }
        if next < self.in_bank_until && self.suits_bank && has_settled_rank(engine) {
            // A window's lane fades from row to row, and the engine may have faded since its last row.
            let may_have_faded =
                next == 0 && schedule.window.is_some() && engine.config().decay.forgets();
            if engine.can_be_lent() {
                return if may_have_faded {
                    Route::Step
                } else {
                    Route::Bank(end.min(self.in_bank_until))
                };
            }
            // It may now cut segments of its own, and must not pause for a loan while those wait.
            self.in_bank_until = 0;
        }
        if self.lanes_pay
            && has_settled_rank(engine)
            && !(self.needs_r2 && engine.has_own_constant())
        {
            let wanted = (end - next).div_ceil(free_lanes).max(2 * SHORTEST_SEGMENT);
            // Lanes that are a power of two apart would compete for the same few cache sets.
            let wanted = if wanted.is_multiple_of(64) { wanted + 8 } else { wanted };
            // Segments that start where steps do keep in step with each other.
            let wanted = match schedule.predictors {
                Predictors::Opening { .. } => end.min(next + wanted),
                _ => schedule.next_predictor(end.min(next + wanted)),
            };
            let rows = engine.rows_before_decision(schedule.growth.after(next), wanted - next);
            if rows >= SHORTEST_SEGMENT.min(end - next) {
                return Route::Lanes(next + rows);
            }
        }
        Route::Step
    }
}

/// Whether a window of so many rows is faster in blocks than in the lanes, each of which must first
/// learn all of it. With few rows to spare, too few could leave it together.
fn slides_in_blocks(terms: usize, rows: usize) -> bool {
    const LONG: usize = 8192;
    is_wide_window(terms, rows) || rows >= LONG.max(3 * terms)
}

/// Whether a window of so many rows can count on sliding in blocks. With few rows to spare, features that are
/// correlated in time often spoil a slide, and the lanes that then take over need a long run.
pub(super) fn seldom_needs_lanes<T: Scalar>(terms: usize, rows: usize) -> bool {
    const AMPLE_SPARE_ROWS: usize = 256;
    is_wide_window(terms, rows)
        && !lanes_keep_more_digits::<T>(terms)
        && (!fits_in_lanes::<T>(terms) || rows >= terms + AMPLE_SPARE_ROWS)
}

/// Whether the lanes, which work in `f64`, can slide a window more accurately than its engine.
fn lanes_keep_more_digits<T: Scalar>(terms: usize) -> bool {
    fits_in_lanes::<T>(terms) && size_of::<T>() < size_of::<f64>()
}

fn fits_in_lanes<T: Scalar>(terms: usize) -> bool {
    !T::COMPLEX && terms <= MOST_TERMS_IN_LANES
}

/// Whether a window of so many rows is faster in blocks because it has so many terms.
fn is_wide_window(terms: usize, rows: usize) -> bool {
    const WIDE: usize = 40;
    // The wider it is, the fewer rows it needs to spare.
    const SPARE_VALUES: usize = 4096;
    terms >= WIDE && rows >= terms + SPARE_VALUES / terms
}

/// Whether the columns that are undetermined are likely to stay so.
pub(super) fn has_settled_rank<T: Scalar>(engine: &HeapEngine<T>) -> bool {
    let terms = engine.config().shape.terms() as u64;
    let rows = engine.weight_sums().rows;
    rows >= 2 * terms + 8 || (rows > 0 && !engine.undetermined().any(|is| is))
}

/// The most rows in a step that shares a run with others.
pub(super) fn largest_step(config: &Config, needs: Option<&Needs>) -> usize {
    match needs {
        Some(needs) if !needs.after => largest_among_others(config),
        _ => 1024,
    }
}

/// A larger step is predicted faster from a fit that stands still than among other steps.
fn largest_among_others(config: &Config) -> usize {
    const IN_LANES: usize = 20;
    const SHORTER_THAN_A_BLOCK: usize = 13;
    if config.shape.outputs >= MANY_OUTPUTS { SHORTER_THAN_A_BLOCK } else { IN_LANES }
}

/// Roughly how long a row takes to learn, or with `stats` to filter.
pub(crate) fn row_nanoseconds(config: &Config, stats: Option<&[Stat]>) -> f64 {
    let terms = config.shape.terms() as f64;
    let outputs = config.shape.outputs as f64;
    let inverts = |stat: &Stat| matches!(stat, Stat::Stderr | Stat::T | Stat::P | Stat::Covariance);
    let tops_up = config.tops_up_ridge();
    let repeats = match stats {
        Some(_) if tops_up => 4.0 * terms,
        Some(stats) if stats.iter().any(inverts) => 6.0 + terms,
        Some(stats) if !stats.is_empty() || config.window.is_some() => 6.0,
        _ if tops_up || config.decay.forgetting() < 0.8 => 6.0,
        _ => 1.0,
    };
    let mixing = if config.auto { 24.0 } else { 0.0 };
    let observing = if config.observes_errors() { 12.0 + mixing } else { 0.0 };
    (terms + outputs) * (1.2 + terms / 40.0) * (repeats + observing)
}
