//! Noticing that ridges which share a fit might have been guarded differently in fits of their own.
//!
//! The guard acts only once a pivot has fallen to 1% of its peak, and is alert from 4%. A ridge that adds only its
//! own weight to a pivot makes any fall smaller. But where earlier columns explain most of a column, a ridge keeps
//! them from doing so, and can raise that pivot and its peak far more. So as long as the shared fit's guard is not
//! alert, and no ridge raises a pivot fourfold in that way, no ridge's own guard would have acted.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use leastwise_core::Scalar;

use crate::engine::HeapEngine;

const MOST_RISE: f64 = 4.0;

/// Its copies are one alarm, for every group and horizon of a model.
#[derive(Clone, Debug, Default)]
pub(crate) struct GuardAlarm(Arc<AtomicBool>);

/// It is no setting.
impl PartialEq for GuardAlarm {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl GuardAlarm {
    pub fn has_rung(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Looks at the guard of a shared fit.
    #[inline]
    pub fn check_guard<T: Scalar>(&self, engine: &HeapEngine<T>) {
        if engine.is_guard_alert() {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    /// Looks at its `pivots` before and after its ridge has been added so many more `times`.
    #[inline]
    pub fn check_pivots<T: Scalar>(
        &self,
        engine: &HeapEngine<T>,
        times: f64,
        pivots: impl Iterator<Item = (f64, f64)>,
    ) {
        if engine.has_guarded_peaks() {
            let added = times * engine.ridge().iter().fold(0.0, |most, &ridge| ridge.max(most));
            if pivots.fold(false, |any, (own, ridged)| any | (ridged > MOST_RISE * (own + added))) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
    }
}
