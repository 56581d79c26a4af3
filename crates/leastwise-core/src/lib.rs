//! The engine of Leastwise: recursive least squares that needs neither `std` nor an allocator.
//!
//! Most programs want the `leastwise` crate, which builds on this one. On a small device, use
//! [`Fixed`]. [`Engine`] is what both are made of.
//!
//! Inside, `kernel` does the arithmetic on a `factor`, `learning` decides what each row does to it,
//! and `engine` owns the state. Each uses only those before it.

#![no_std]
#![allow(clippy::multiple_bound_locations, reason = "bytemuck's derives repeat the bounds")]
#![cfg_attr(one_lane, allow(unused, reason = "what serves only the vector kernels is not linked"))]

#[cfg(feature = "std")]
extern crate std;

mod batch;
mod engine;
mod error;
mod factor;
mod fixed;
mod growth;
#[cfg_attr(one_lane, path = "kernel/one_lane.rs")]
mod kernel;
mod learning;
mod matrix;
mod order;
mod record;
mod registers;
mod scalar;
mod settings;
mod squares;
mod storage;
mod withhold;

pub use num_complex::Complex;

pub use crate::batch::Batch;
pub use crate::engine::Engine;
#[cfg(feature = "std")]
pub use crate::engine::loan::Loan;
pub use crate::engine::read::{FactorRow, SumsOfSquares, WeightSums};
#[cfg(feature = "std")]
pub use crate::engine::replay::Starts;
pub use crate::engine::reshape::Reshape;
pub use crate::engine::state::StateVisitor;
pub use crate::error::{Error, Fault, Place};
pub use crate::factor::Shape;
pub use crate::fixed::{Fixed, InPlace, Step, TapLine, drift_chunks, fixed_chunks};
pub use crate::growth::Growth;
#[cfg(not(one_lane))]
pub use crate::kernel::CoefficientPath;
pub use crate::kernel::{Backend, prefetch};
#[cfg(feature = "std")]
pub use crate::kernel::{
    Departures, EightFactors, MOST_LANES, Predicted, Replay, ReplaySpace, Replayed,
};
#[cfg(feature = "std")]
pub use crate::kernel::{Dual, Lead, Metric, PANEL, Panels, Probe, Stored};
#[cfg(not(one_lane))]
pub use crate::learning::blocks::scratch_chunks;
pub use crate::learning::learner::Learned;
pub use crate::learning::predictions::Outputs;
#[cfg(one_lane)]
pub use crate::learning::solver::scratch_chunks;
pub use crate::matrix::Matrix;
pub use crate::record::{Figures, RecordLayout};
pub use crate::scalar::{Real, Scalar};
pub use crate::settings::{
    Config, CovType, Decay, Drift, IMPLIED_COVERAGE, MAX_COEFFICIENTS, MAX_COLUMNS, Settings,
    UNBOUNDED, Window, check_bounds,
};
pub use crate::storage::Chunk;
pub use crate::withhold::{Baseline, TargetRange, Withholding};
