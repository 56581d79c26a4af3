//! Result columns as an Arrow record batch, which Polars and PyArrow take whole and without copying.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::ffi::to_ffi;
use arrow_array::{Array, ArrayRef, Float64Array, StructArray};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::{DataType, Field};
use leastwise::Backend;
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::value_error;

type Capsule<'py> = Bound<'py, PyCapsule>;

/// Arrays of one length, with NaN for null. Nothing may change them afterwards. Their names are their
/// numbers, since this interface cannot carry every name that a frame can.
#[pyclass(frozen, module = "leastwise._native")]
pub struct ArrowColumns(StructArray);

#[pymethods]
impl ArrowColumns {
    #[new]
    fn new(columns: Vec<Bound<'_, PyArray1<f64>>>) -> PyResult<Self> {
        let fields =
            (0..columns.len()).map(|it| Field::new(it.to_string(), DataType::Float64, true));
        let arrays = columns.iter().map(with_nulls);
        let all = StructArray::try_new(fields.collect(), arrays.collect::<PyResult<_>>()?, None);
        all.map(Self).map_err(value_error)
    }

    #[pyo3(signature = (requested_schema=None))]
    #[allow(unused_variables, reason = "the protocol lets a producer keep its own schema")]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        let (array, schema) = to_ffi(&self.0.to_data()).map_err(value_error)?;
        let schema = PyCapsule::new_with_value(py, schema, c"arrow_schema")?;
        Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
    }
}

/// Keeps an array alive for another library.
struct Owner(Option<Py<PyArray1<f64>>>);

impl Drop for Owner {
    /// Otherwise the array would be freed only at the next call into this module.
    fn drop(&mut self) {
        Python::try_attach(|_| self.0 = None);
    }
}

fn with_nulls(array: &Bound<'_, PyArray1<f64>>) -> PyResult<ArrayRef> {
    let owner = Arc::new(AssertUnwindSafe(Owner(Some(array.clone().unbind()))));
    // SAFETY: the buffer keeps the array alive, and nothing else has it to change or resize it. NumPy's borrow
    // tracking would check each view of a shared array against all the others.
    #[allow(unsafe_code)]
    let buffer = unsafe {
        let values = array.as_slice()?;
        Buffer::from_custom_allocation(NonNull::from(values).cast(), size_of_val(values), owner)
    };
    let nulls = NullBuffer::new(numbers_among(buffer.typed_data()));
    let nulls = (nulls.null_count() > 0).then_some(nulls);
    Ok(Arc::new(Float64Array::new(buffer.into(), nulls)))
}

/// A bit for each value that is not NaN.
fn numbers_among(values: &[f64]) -> BooleanBuffer {
    let mut words = vec![0; values.len().div_ceil(64)];
    let (runs, rest) = values.as_chunks::<64>();
    Backend::best().vectorize(
        #[inline(always)]
        || {
            for (to, run) in words.iter_mut().zip(runs) {
                *to = word(run);
            }
        },
    );
    words[runs.len()..].fill(word(rest));
    BooleanBuffer::new(words.into(), 0, values.len())
}

#[inline(always)]
fn word(run: &[f64]) -> u64 {
    let bits = run.iter().enumerate().map(|(place, value)| u64::from(!value.is_nan()) << place);
    bits.fold(0, |word, bit| word | bit).to_le()
}
