//! Recursive least squares. After every row or batch the model is the exact weighted least squares
//! fit, with forgetting and many outputs, for O(k²) work a row.
//!
//! ```
//! use leastwise::{Rls, Rows, Settings};
//!
//! let mut model = Rls::<f64>::new(&Settings::new(1).half_life(50.0))?;
//! for t in 0..4 {
//!     let x = f64::from(t);
//!     let step = model.update(Rows::new(&[x], &[1.0 + 2.0 * x]))?;
//!     // Two rows are needed before a line can be predicted.
//!     assert_eq!(step.determined()[0], t >= 2);
//! }
//! assert!((model.coef()[0] - 2.0).abs() < 1e-12);
//! assert!((model.predict(&[10.0])?.prediction()[0] - 21.0).abs() < 1e-12);
//! # Ok::<(), leastwise::Error>(())
//! ```
//!
//! [`Settings`] states the objective, [`Rls`] is the model, and [`Rows`] is what it learns from.
//! [`Regression`] has a model for each group of a [`Table`]. [`Memory`] recognises places, and
//! [`GazeMemory`] predicts saccades.

pub mod dates;
mod engine;
mod figure;
mod memory;
mod model;
mod model_file;
mod names;
mod pending_file;
mod quads;
mod regression;
mod restricted;
mod rls;
mod rows;
mod settings;
mod stats;
mod table_error;
mod threads;
mod trace;

pub use leastwise_core::{
    Backend, Complex, Config, CovType, Decay, Drift, Error, Fault, MAX_COEFFICIENTS, MAX_COLUMNS,
    Matrix, Outputs, Place, Real, Scalar, Settings, Shape, TapLine, Window,
};

pub use crate::dates::parse_instant;
pub use crate::memory::{
    Flaw, GazeMemory, GazeRule, GazeSettings, Label, MAX_PATTERNS, Match, Memory, MemoryError,
    MemorySettings, Prediction, QueryOptions, Tracker,
};
pub use crate::model::{MAX_WINDOW_VALUES, Withheld};
pub use crate::model_file::{FileError, Kind};
pub use crate::names::{Names, escaped};
pub use crate::pending_file::{FileLock, PendingFile};
pub use crate::regression::{
    Cautions, Column, Forecaster, GroupSummary, Key, LastKnown, MadeColumns, Predictor, Proceed,
    Regression, Results, Score, Seen, Stretch, Table, TimeSpan, Timetable, Totals, Tuner,
    plain_key,
};
pub use crate::restricted::MAX_RESTRICTED_TERMS;
pub use crate::rls::{AnyRls, Rls};
pub use crate::rows::{Rows, Values};
pub use crate::settings::{
    Bound, Change, Form, Lag, Length, MAX_HORIZONS, MAX_LAG, MAX_LEVELS, Role, Scope, Setting,
    SettingValue, Spec,
};
pub use crate::stats::{Coefficient, Cusum, Stat, Summary, TargetSummary};
pub use crate::table_error::{TableError, quoted};
pub use crate::threads::Threads;
pub use crate::trace::Trace;

/// Runs the manual's Rust examples.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/small-devices.md")]
struct Manual;
