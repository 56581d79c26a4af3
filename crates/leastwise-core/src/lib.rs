//! The engine of Leastwise: recursive least squares that needs neither `std` nor an allocator.
//!
//! Most programs want the `leastwise` crate, which builds on this one. On a small device, use
//! [`Fixed`]. [`Engine`] is what both are made of.

#![no_std]
#![allow(clippy::multiple_bound_locations, reason = "bytemuck's derives repeat the bounds")]

#[cfg(feature = "std")]
extern crate std;

mod batch;
mod engine;
mod error;
mod factor;
mod fixed;
mod kernel;
mod matrix;
mod scalar;
mod settings;
mod storage;

pub use num_complex::Complex;

pub use crate::batch::Batch;
pub use crate::engine::{
    Downdate, Engine, Growth, Outputs, StateVisitor, SumsOfSquares, Traces, WeightSums,
    scratch_chunks,
};
pub use crate::error::{Error, Fault, Place};
pub use crate::factor::Shape;
pub use crate::fixed::{Fixed, Step, TapLine, fixed_chunks};
pub use crate::kernel::{Backend, Path, gather, path_chunks};
#[cfg(feature = "std")]
pub use crate::kernel::{Lead, Metric, PANEL, Panels, Probe, Stored};
pub use crate::matrix::Matrix;
pub use crate::scalar::{Real, Scalar};
pub use crate::settings::{Config, Decay, MAX_COEFFICIENTS, MAX_COLUMNS, Settings, Window};
pub use crate::storage::Chunk;
