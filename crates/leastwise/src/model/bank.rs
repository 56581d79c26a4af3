//! Teaching several small models side by side. Each lends its fit to a lane of the *bank*.
//!
//! Alone, a model fills the lanes by cutting its run into segments. Its engine must then learn every row too, to
//! give each lane its start, or each lane must first learn a whole window. Models that take a lane each need neither.
//! A window's engine is rebuilt from its last rows afterwards, and any other takes its fit back.
//!
//! Every model goes through the stages that it would alone. Only its driver pauses, where it would cut segments.

use std::mem::discriminant;

use leastwise_core::{Batch, Config, Error, Loan, Starts};

use super::answers::Answers;
use super::clock::Stepping;
use super::fit::FitInRun;
use super::lanes::ByLane;
use super::prepare::CallRows;
use super::route::{MANY_OUTPUTS, MOST_TERMS_IN_LANES, SHORTEST_SEGMENT};
use super::state::Model;
use super::workspace::Workspace;

/// The most values of rows and of results that a model brings, so that those of all stay in the cache.
const MOST_VALUES: usize = 1 << 15;
/// An engine that forgets takes many rows itself, for the guard. With more terms, recording those costs more than
/// the bank saves.
const MOST_TERMS_CHECKED: usize = 9;

/// A model, with the arguments of a call to [`Model::learn`].
pub(crate) struct Lesson<'a, 'b> {
    pub model: &'a mut Model<f64>,
    /// They have been checked.
    pub rows: Batch<'a, f64>,
    pub stepping: Stepping<'a>,
    pub answers: Answers<'a, 'b, f64>,
    pub space: &'a mut Workspace<f64>,
}

/// How many models are best taught together, if each has so many `rows` that need the lanes, with `width`
/// values of statistics.
#[inline]
pub(crate) fn models_in_bank(config: &Config, rows: usize, width: usize) -> usize {
    let shape = config.shape;
    let is_checked_often = config.decay.forgets() && config.window.is_none();
    let gains = rows >= 2 * SHORTEST_SEGMENT
        && rows.saturating_mul(width + shape.features + 2 * shape.outputs) <= MOST_VALUES
        && shape.terms() <= if is_checked_often { MOST_TERMS_CHECKED } else { MOST_TERMS_IN_LANES }
        && shape.outputs < MANY_OUTPUTS
        && !config.is_restricted();
    if gains { config.backend.lanes(shape.terms()) } else { 1 }
}

/// As [`Model::learn`] for each lesson. The models have the same settings, and are no more than the lanes.
pub(crate) fn learn_together(lessons: &mut [Lesson<'_, '_>]) -> Result<(), Error> {
    let rows: ByLane<_> = lessons.iter().map(|lesson| lesson.rows).collect();
    let mut calls = ByLane::new();
    for (Lesson { model, stepping, answers, space, .. }, rows) in lessons.iter_mut().zip(&rows) {
        space.withheld.clear();
        model.begin_call(rows, *stepping, space);
        calls.push(CallRows {
            rows,
            stepping: *stepping,
            stats: Some(answers.stats),
            answered: 0,
            learned: 0,
        });
    }
    while calls.iter().any(|call| call.answered < call.rows.len()) {
        let mut runs = ByLane::new();
        for (lesson, call) in
            lessons.iter_mut().zip(&mut calls).filter(|(_, call)| call.answered < call.rows.len())
        {
            runs.push((lesson.model.prepare(call, lesson.space)?, lesson));
        }
        let mut open = ByLane::new();
        for (run, Lesson { model, answers, space, .. }) in &mut runs {
            open.push(model.open(run, Some(answers), space)?);
        }
        let mut fits: ByLane<_> = open.iter_mut().map(|run| run.start_fit()).collect();
        drive_together(&mut fits)?;
        let positions: ByLane<_> =
            fits.iter_mut().map(FitInRun::finish).collect::<Result<_, _>>()?;
        drop(fits);
        open.iter_mut().try_for_each(|run| run.observe())?;
        drop(open);
        for ((run, Lesson { model, answers, space, .. }), position) in
            runs.iter_mut().zip(positions)
        {
            model.finish(run, position, Some(answers), space);
        }
    }
    lessons.iter_mut().for_each(|lesson| lesson.model.end_call(lesson.space));
    Ok(())
}

/// Takes the fits on for as long as they fill half the lanes.
fn drive_together(fits: &mut [FitInRun<'_, f64>]) -> Result<(), Error> {
    let config = fits[0].progress.cursor.engine.config();
    let fewest = config.backend.lanes(config.shape.terms()) / 2;
    let mut lengths: ByLane<_> = fits.iter().map(|fit| fit.driver.schedule.learned.len()).collect();
    lengths.sort_unstable_by(|a, b| b.cmp(a));
    // A run that is much longer than the others does the rest alone, rather than keep them idle.
    let until = lengths.get(fewest - 1).map_or(0, |length| 2 * length);
    fits.iter_mut().for_each(|fit| fit.progress.router.in_bank_until = until);
    loop {
        let mut loans: ByLane<(&mut FitInRun<'_, f64>, Loan)> = ByLane::new();
        for fit in fits.iter_mut() {
            let loan = fit.driver.drive(&mut fit.progress, fit.lanes)?;
            if let Some(loan) =
                loan.filter(|_| loans.first().is_none_or(|first| are_alike(first.0, fit)))
            {
                loans.push((fit, loan));
            }
        }
        if loans.len() < fewest {
            return Ok(());
        }
        replay(&mut loans);
    }
}

/// Whether the lanes can do the same for both.
fn are_alike(a: &FitInRun<'_, f64>, b: &FitInRun<'_, f64>) -> bool {
    let (ours, theirs) = (&a.driver.records.needs, &b.driver.records.needs);
    a.progress.cursor.engine.config().shape == b.progress.cursor.engine.config().shape
        && discriminant(&a.driver.schedule.predictors)
            == discriminant(&b.driver.schedule.predictors)
        && (&ours.layout, ours.leverages) == (&theirs.layout, theirs.leverages)
}

/// Has a lane take each fit through its loan. One whose lane is in doubt leaves the bank.
fn replay(loans: &mut [(&mut FitInRun<'_, f64>, Loan)]) {
    let mut space = loans[0].0.lanes.space.take().unwrap_or_default();
    let (mut runs, mut outs, mut engines) = (ByLane::new(), ByLane::new(), ByLane::new());
    let (mut segments, mut scratch) = (ByLane::new(), &mut [][..]);
    for (FitInRun { driver, progress, lanes, .. }, loan) in loans.iter_mut() {
        let engine = &*progress.cursor.engine;
        let (run, out) = lanes.lists.lay_out(driver.schedule, engine.config(), driver.records);
        runs.push(run);
        outs.push(out);
        engines.push(engine);
        segments.push(progress.next..progress.next + loan.rows);
        scratch = driver.scratch;
    }
    engines[0].replay(&runs, Starts::Fits(&engines), &mut segments, &mut outs, &mut space, scratch);
    drop((runs, outs, engines));

    for (lane, ((fit, loan), undone)) in loans.iter_mut().zip(segments).enumerate() {
        let FitInRun { driver, progress, lanes, .. } = fit;
        let (schedule, first, cursor) = (driver.schedule, progress.next, &mut progress.cursor);
        let (rows, growth) =
            (&schedule.learned.slice(first..undone.end), schedule.growth.after(first));
        if schedule.window.is_some() {
            progress.next = undone.start;
        } else if undone.is_empty()
            && cursor.engine.take_back(*loan, rows, growth, (&mut space, lane), driver.scratch)
        {
            (cursor.fit, progress.next) = (undone.end, undone.end);
        }
        if progress.next < undone.end {
            progress.router.in_bank_until = 0;
        }
        if let Some(out) = &mut driver.out {
            lanes.lists.deliver(
                progress.cursor.engine.config().backend,
                schedule,
                first..progress.next,
                out,
            );
        }
    }
    loans[0].0.lanes.space = Some(space);
}
