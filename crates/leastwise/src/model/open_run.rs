//! A run that is being driven, with all that it borrows of its model and its workspace.

use leastwise_core::{Chunk, Error, Outputs, Scalar};

use super::driver::Driver;
use super::fit::{Fit, FitInRun};
use super::lanes::Lanes;
use super::observers::{ObserverSpace, Observers, RunResults};
use super::queue::Position;
use super::schedule::Schedule;
use super::withholding::Suspects;
use crate::stats::{Records, StatWriter};

pub(super) struct OpenRun<'a, T: Scalar> {
    pub schedule: Schedule<'a, T>,
    /// `None` if the rows are only to be learned.
    pub out: Option<Outputs<'a, T>>,
    pub fit: &'a mut Fit<T>,
    pub observers: Option<&'a mut Observers<T>>,
    /// `None` unless absurd predictions are withheld.
    pub suspects: Option<&'a mut Suspects<T>>,
    pub records: &'a mut Records<T>,
    pub lanes: &'a mut Lanes<T>,
    pub writer: &'a mut StatWriter,
    pub observing: &'a mut ObserverSpace<T>,
    pub scratch: &'a mut [Chunk],
}

impl<T: Scalar> OpenRun<'_, T> {
    /// Takes the fit and the observers through the run. Returns where that leaves the window, if there is one.
    #[inline]
    pub fn drive(&mut self) -> Result<Position, Error> {
        let position = self.start_fit().finish()?;
        self.observe().map(|()| position)
    }

    #[inline]
    pub fn start_fit(&mut self) -> FitInRun<'_, T> {
        let Self { schedule, out, fit, suspects, records, lanes, scratch, .. } = self;
        let outputs = fit.latest.config().shape.outputs;
        let out = out.as_mut().map(|out| out.slice(0..schedule.given.len(), outputs));
        fit.start_run(Driver { schedule, out, records, scratch }, lanes, suspects.as_deref_mut())
    }

    /// Has the observers complete the fit's results.
    #[inline]
    pub fn observe(&mut self) -> Result<(), Error> {
        let Self {
            schedule,
            out,
            fit,
            observers,
            records,
            lanes,
            writer,
            observing: space,
            scratch,
            ..
        } = self;
        // A complex model has no observers, and they take long to compile.
        if const { !T::COMPLEX }
            && let (Some(observers), Some(out)) = (observers, out)
        {
            let config = fit.latest.config();
            observers.observe(
                RunResults { config, schedule, out, records, writer, space, scratch },
                lanes,
            )?;
        }
        Ok(())
    }
}
