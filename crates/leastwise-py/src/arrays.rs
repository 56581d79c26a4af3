//! NumPy arrays as the library's matrices, and its results as NumPy arrays.

use leastwise::{Matrix, Scalar, Trace};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PySlice;

use crate::arguments::python;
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

/// Results of fewer values than this are too small to find no room.
const FEW_RESULTS: usize = 1024;

/// A NumPy array whose values are all about to be written.
pub fn blank<T: Number>(py: Python<'_>, length: usize) -> PyResult<Bound<'_, PyArray1<T>>> {
    if length < FEW_RESULTS {
        return Ok(PyArray1::zeros(py, length, false));
    }
    // NumPy's own function raises MemoryError where the constructors would panic.
    Ok(python!(py, "numpy", "empty").call1((length, numpy::dtype::<T>(py)))?.cast_into()?)
}

/// A result of so many bytes has memory of its own, which can be freed without the others'.
pub const LARGE_RESULT: usize = 4 << 20;

/// Arrays of these lengths, all of whose values `fill` writes.
///
/// Touching new memory a small page at a time can take longer than working the results out, and NumPy
/// asks for huge pages only for large arrays. So results that are large only together share one.
pub fn filled_arrays<'py, T: Number>(
    py: Python<'py>,
    lengths: &[usize],
    fill: impl FnOnce(Vec<&mut [T]>) -> PyResult<()>,
) -> PyResult<Vec<Bound<'py, PyArray1<T>>>> {
    let huge = LARGE_RESULT / size_of::<T>();
    let shared_length: usize = lengths.iter().filter(|&&length| length < huge).sum();
    let shared = (shared_length >= huge).then(|| blank::<T>(py, shared_length)).transpose()?;
    let is_shared = |length: usize| shared.is_some() && length < huge;
    let own = lengths.iter().map(|&length| (!is_shared(length)).then(|| blank::<T>(py, length)));
    let own: Vec<_> = own.map(Option::transpose).collect::<PyResult<_>>()?;
    {
        // The shared array is borrowed whole, since NumPy's borrows check each view against all others.
        let mut whole = shared.as_ref().map(PyArrayMethods::readwrite);
        let mut rest = whole.as_mut().map_or(Ok(&mut [][..]), |whole| whole.as_slice_mut())?;
        let mut borrows =
            Vec::from_iter(own.iter().map(|own| own.as_ref().map(|it| it.readwrite())));
        let lists = borrows.iter_mut().zip(lengths).map(|(own, &length)| match own {
            Some(own) => own.as_slice_mut(),
            None => Ok(rest.split_off_mut(..length).unwrap_or_default()),
        });
        fill(lists.collect::<Result<_, _>>()?)?;
    }
    let mut end = 0;
    let array = |(own, &length): (Option<_>, &usize)| match (own, &shared) {
        (None, Some(shared)) => {
            end += length as isize;
            Ok(shared.get_item(PySlice::new(py, end - length as isize, end, 1))?.cast_into()?)
        }
        (own, _) => Ok(own.expect("a result that is not shared has an array")),
    };
    own.into_iter().zip(lengths).map(array).collect()
}

/// Raises `MemoryError` unless there is room for a result with these axes. The library would abort
/// the process in making one that does not fit.
pub fn check_room<T: Scalar>(axes: &[usize]) -> PyResult<()> {
    let length = axes.iter().fold(1, |length: usize, &axis| length.saturating_mul(axis));
    if Trace::<T>::has_room_for(length) {
        return Ok(());
    }
    let gibibytes = length as f64 * size_of::<T>() as f64 / f64::from(1 << 30);
    Err(PyMemoryError::new_err(format!("there is no room for a result of {gibibytes:.1} GiB")))
}
