//! The vector kernels, and the only code that knows about SIMD.
//!
//! Each kernel is written once, generic over the number type and the instruction set. Everything
//! that it calls is `inline(always)`, since only inlined code gets the back end's instructions.

mod backend;
mod backup;
pub(crate) mod block;
mod diagonal;
#[cfg(feature = "std")]
mod eight;
mod frozen;
mod functions;
mod gather;
mod givens;
mod growth;
mod lanes;
mod multiply;
#[cfg(feature = "std")]
mod outer;
mod pack;
mod path;
mod pivot_step;
mod prefetch;
pub(crate) mod products;
#[cfg(feature = "std")]
mod recall;
mod reflect;
#[cfg(feature = "std")]
mod replay;
mod row;
mod row_panel;
mod start;
#[cfg(feature = "std")]
mod student;
mod targets;
mod tile;
#[cfg(feature = "std")]
mod transpose;
mod workspace;

use core::any::Any;

use num_complex::Complex;

pub use self::backend::Backend;
use self::backend::dispatch;
pub(crate) use self::block::{Block, Movement};
pub(crate) use self::diagonal::Diagonal;
#[cfg(feature = "std")]
pub use self::eight::EightFactors;
pub(crate) use self::frozen::{COLUMNS_AT_ONCE, Extremes};
pub use self::path::CoefficientPath;
pub use self::prefetch::prefetch;
#[cfg(feature = "std")]
pub use self::recall::{Dual, Lead, Metric, PANEL, Panels, Probe, Stored};
#[cfg(feature = "std")]
pub use self::replay::{Departures, MOST_LANES, Predicted, Replay, ReplaySpace, Replayed};
#[cfg(feature = "std")]
pub(crate) use self::replay::{LaneFits, LaneStarts, replay};
pub(crate) use self::row::{Row, SURGE};
use crate::factor::{Factor, FactorMut};
use crate::storage::{Chunk, Vector};
use crate::{Matrix, Scalar, Shape};

/// Declares each kernel's entry point as a method of [`Backend`], which calls through a table that
/// is built in this crate. Dependent crates therefore never compile a kernel again.
macro_rules! kernels {
    ($(
        $module:ident::$kernel:ident as $name:ident($($argument:ident: $type:ty),*)
        $(-> $result:ty)?;
    )*) => {
        #[cfg_attr(not(feature = "std"), allow(dead_code, reason = "some kernels need std"))]
        struct Kernels<T: Scalar> {
            $($name: fn(Backend, $($type),*) $(-> $result)?,)*
        }

        impl<T: Scalar> Kernels<T> {
            const fn new() -> Self {
                Self {
                    $($name: |backend, $($argument),*| {
                        dispatch!(backend, simd => $module::$kernel(simd, $($argument),*))
                    },)*
                }
            }
        }

        #[cfg_attr(not(feature = "std"), allow(dead_code, reason = "some kernels need std"))]
        impl Backend {
            $(
                #[inline(always)]
                pub(crate) fn $name<T: Scalar>(self, $($argument: $type),*) $(-> $result)? {
                    (Kernels::<T>::of_type().$name)(self, $($argument),*)
                }
            )*
        }
    };
}

kernels! {
    block::absorb as absorb_block(
        factor: &mut FactorMut<'_, T>, block: &mut Block<'_, T>, memory: &mut [Chunk]
    ) -> Option<T::Real>;
    row::load as load_row(
        shape: Shape, x: &Matrix<'_, T>, y: &Matrix<'_, T>, index: usize, values: &mut [Vector<T>]
    );
    givens::absorb as absorb_row(factor: &mut FactorMut<'_, T>, row: &mut Row<'_, T>);
    diagonal::absorb as absorb_diagonal(factor: &mut FactorMut<'_, T>, rows: &mut Diagonal<'_, T>);
    givens::eliminate as eliminate(factor: &Factor<'_, T>, row: &mut Row<'_, T>);
    frozen::back_substitute as back_substitute(
        factor: &Factor<'_, T>, size: usize, solution: &mut [Vector<T>]
    );
    frozen::column_energies as column_energies(
        factor: &Factor<'_, T>, size: usize, energies: &mut [Vector<T>]
    );
    frozen::leverages as leverages(
        factor: &Factor<'_, T>, x: &Matrix<'_, T>, out: &mut [f64], terms: &mut [Vector<T>]
    );
    multiply::multiply as multiply(
        x: &Matrix<'_, T>, constant: T, coefficients: &[Vector<T>], out: &mut [T], stride: usize,
        workspace: &mut [Vector<T>]
    ) -> T::Real;
    products::predict as predict_in_tiles(
        factor: &Factor<'_, T>, rows: &mut [Vector<T>], out: &mut [T]
    ) -> bool;
    frozen::column_ranges as column_ranges(matrix: &Matrix<'_, T>, first: usize)
        -> [[T::Real; COLUMNS_AT_ONCE]; 2];
    frozen::survey as survey(matrix: &Matrix<'_, T>) -> Extremes<T::Real>;
}

impl<T: Scalar> Kernels<T> {
    /// The table for this number type. An optimised build finds it at compile time.
    #[inline(always)]
    fn of_type() -> &'static Self {
        static F32: Kernels<f32> = Kernels::new();
        static F64: Kernels<f64> = Kernels::new();
        static COMPLEX32: Kernels<Complex<f32>> = Kernels::new();
        static COMPLEX64: Kernels<Complex<f64>> = Kernels::new();
        let table: &dyn Any = match (T::COMPLEX, size_of::<T::Real>()) {
            (false, 4) => &F32,
            (false, _) => &F64,
            (true, 4) => &COMPLEX32,
            (true, _) => &COMPLEX64,
        };
        table.downcast_ref().expect("there are only these four number types")
    }
}
