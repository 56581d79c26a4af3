//! NumPy arrays as the library's rows, and its results as NumPy arrays.

use std::ops::Range;

use leastwise::{Error, Matrix, Rows, Scalar};
use numpy::ndarray::{ArrayView2, ArrayViewMut2, s};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PySlice;

use crate::value_error;

/// A number type that both the library and NumPy have.
pub trait Number: Scalar<Real: Element> + Element + for<'py> IntoPyObject<'py> {
    fn null() -> Self {
        Self::from_f64(f64::NAN)
    }
}

impl<T: Scalar<Real: Element> + Element + for<'py> IntoPyObject<'py>> Number for T {}

/// A view of an array that is contiguous in either order.
pub fn matrix<'a, T: Number>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<Matrix<'a, T>> {
    let view = if array.is_c_contiguous() { Matrix::row_major } else { Matrix::column_major };
    view(array.as_slice()?, array.shape()[0], array.shape()[1]).map_err(value_error)
}

/// The most bytes of a strided view that are copied at a time.
const BLOCK_BYTES: usize = 4 << 20;

/// Features in any layout. Those of a view that is not contiguous are copied a block at a time, since
/// its rows may overlap, and a copy of all of them be far larger than the array behind it.
pub enum Features<'a, T> {
    Contiguous(Matrix<'a, T>),
    Strided { view: ArrayView2<'a, T>, block: Vec<T> },
}

impl<'a, T: Number> Features<'a, T> {
    pub fn new(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<Self> {
        if array.is_contiguous() {
            return matrix(array).map(Self::Contiguous);
        }
        Ok(Self::Strided { view: array.as_array(), block: Vec::new() })
    }

    /// The most rows to ask for at a time.
    pub fn most_rows(&self) -> usize {
        match self {
            Self::Contiguous(_) => usize::MAX,
            Self::Strided { view, .. } => {
                (BLOCK_BYTES / size_of::<T>() / view.ncols().max(1)).max(1)
            }
        }
    }

    pub fn rows(&mut self, rows: Range<usize>) -> Result<Matrix<'_, T>, Error> {
        match self {
            Self::Contiguous(matrix) => Ok(matrix.slice(rows)),
            Self::Strided { view, block } => {
                let source = view.slice(s![rows, ..]);
                block.resize(source.len(), T::zero());
                let copy = ArrayViewMut2::from_shape(source.dim(), &mut block[..]);
                copy.expect("the block has just been given this size").assign(&source);
                Matrix::row_major(block, source.nrows(), source.ncols())
            }
        }
    }
}

/// A NumPy array whose values are all about to be written.
pub fn blank<T: Number>(py: Python<'_>, length: usize) -> PyResult<Bound<'_, PyArray1<T>>> {
    // NumPy's own function raises MemoryError where the constructors would panic.
    Ok(py.import("numpy")?.call_method1("empty", (length, numpy::dtype::<T>(py)))?.cast_into()?)
}

/// As [`blank`], for several results.
///
/// Touching new memory a small page at a time can take longer than working the results out, and NumPy
/// asks for huge pages only for large arrays. So results that are large only together share one.
pub fn blanks<'py, T: Number>(
    py: Python<'py>,
    lengths: &[usize],
) -> PyResult<Vec<Bound<'py, PyArray1<T>>>> {
    let huge = (4 << 20) / size_of::<T>();
    let shared_length: usize = lengths.iter().filter(|&&length| length < huge).sum();
    let shared = (shared_length >= huge).then(|| blank::<T>(py, shared_length)).transpose()?;
    let mut end = 0;
    let array = |&length: &usize| match &shared {
        Some(shared) if length < huge => {
            end += length as isize;
            Ok(shared.get_item(PySlice::new(py, end - length as isize, end, 1))?.cast_into()?)
        }
        _ => blank(py, length),
    };
    lengths.iter().map(array).collect()
}

/// Raises `MemoryError` unless there is room for a result with these axes. The library would abort
/// the process in making one that does not fit.
pub fn check_room<T>(axes: &[usize]) -> PyResult<()> {
    let length = axes.iter().fold(1, |length: usize, &axis| length.saturating_mul(axis));
    let mut trial = Vec::<T>::new();
    let reserved = trial.try_reserve_exact(length);
    // An allocation that is never used could be optimised away.
    std::hint::black_box(&trial);
    reserved.map_err(|_| {
        let gibibytes = length as f64 * size_of::<T>() as f64 / f64::from(1 << 30);
        PyMemoryError::new_err(format!("there is no room for a result of {gibibytes:.1} GiB"))
    })
}

/// X, y, the weights and the times, borrowed from NumPy.
pub struct Data<'py, T: Number> {
    pub x: PyReadonlyArray2<'py, T>,
    y: PyReadonlyArray2<'py, T>,
    weights: Option<PyReadonlyArray1<'py, T::Real>>,
    times: Option<PyReadonlyArray1<'py, f64>>,
}

impl<'py, T: Number> Data<'py, T> {
    pub fn new(tuple: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (x, y, weights, times) = tuple.extract()?;
        Ok(Self { x, y, weights, times })
    }

    pub fn len(&self) -> usize {
        self.x.shape()[0]
    }

    pub fn features(&self) -> PyResult<Features<'_, T>> {
        Features::new(&self.x)
    }

    /// The rows, with `x` for their features.
    pub fn rows<'a>(&'a self, x: Matrix<'a, T>) -> PyResult<Rows<'a, T>> {
        let mut rows = Rows::new(x, matrix(&self.y)?);
        if let Some(weights) = &self.weights {
            rows = rows.weights(weights.as_slice()?);
        }
        if let Some(times) = &self.times {
            rows = rows.times(times.as_slice()?);
        }
        Ok(rows)
    }
}
