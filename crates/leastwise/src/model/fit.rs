//! One least squares fit of a stream. A model has one, and `half_life="auto"` has several more.

use leastwise_core::{Chunk, Error, Reshape, Scalar};

use super::driver::{Driver, Progress};
use super::lanes::Lanes;
use super::opening::WithOpening;
use super::queue::Position;
use super::schedule::Predictors;
use super::withholding::Suspects;
use crate::engine::{HeapEngine, allocate};

pub(crate) type Fit<T> = WithOpening<HeapEngine<T>>;

/// A fit on its way through a run. Any `suspects` are told which of its predictions are absurd.
pub(super) struct FitInRun<'a, T: Scalar> {
    pub driver: Driver<'a, T>,
    pub progress: Progress<'a, T>,
    pub lanes: &'a mut Lanes<T>,
    suspects: Option<&'a mut Suspects<T>>,
}

impl<T: Scalar> FitInRun<'_, T> {
    /// Predicts and learns the rest of the run. Returns where that leaves the window, if there is one.
    #[inline]
    pub fn finish(&mut self) -> Result<Position, Error> {
        let Self { driver, progress, lanes, suspects } = self;
        let position = driver.drive_to_end(progress, lanes)?;
        if let (Some(suspects), Some(out)) = (suspects, &driver.out) {
            suspects.judge_run(driver.schedule, driver.records, out, driver.scratch)?;
        }
        Ok(position)
    }
}

impl<T: Scalar> Fit<T> {
    /// Does what comes before the first row of the driver's run.
    #[inline]
    pub(super) fn start_run<'a>(
        &'a mut self,
        mut driver: Driver<'a, T>,
        lanes: &'a mut Lanes<T>,
        mut suspects: Option<&'a mut Suspects<T>>,
    ) -> FitInRun<'a, T> {
        let schedule = driver.schedule;
        if schedule.leaves_step_open() {
            self.keep_opening();
        }
        let predictor = self.predictor(schedule.continues_step());
        driver.describe_start(predictor);
        if let Predictors::Opening { growth } = schedule.predictors {
            driver.predict(predictor, 0..schedule.given.len());
            if let (Some(suspects), Some(out)) = (suspects.take(), &driver.out) {
                suspects.judge_frozen(predictor, &schedule.given, out, driver.scratch);
            }
            self.latest.fade_before_rows(growth, driver.scratch);
        } else if let Some(suspects) = &mut suspects {
            suspects.before_run(schedule, predictor);
        }
        let progress = driver.start(&mut self.latest, lanes);
        FitInRun { driver, progress, lanes, suspects }
    }

    pub(super) fn reshaped(&self, reshape: &Reshape<'_>) -> Result<Self, Error> {
        self.try_map(|engine| engine.reshaped(reshape, allocate))
    }

    /// As [`Engine::forget`](leastwise_core::Engine::forget).
    pub(super) fn forget(&mut self, factor: f64, scratch: &mut [Chunk]) -> Result<f64, Error> {
        self.both_mut().try_fold(factor, |factor, engine| engine.forget(factor, scratch))
    }
}
