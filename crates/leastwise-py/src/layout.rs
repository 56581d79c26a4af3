//! The shape, type and names of a model's columns, which its first data fix.

use leastwise::{AnyRls, Complex, Names, Rls, Scalar};
use numpy::PyArrayDescr;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::arguments::{mistyped, python};
use crate::with_any;

/// The number type of a model.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dtype {
    F64,
    F32,
    Complex64,
    Complex32,
}

impl Dtype {
    pub fn of_model(model: &AnyRls) -> Self {
        match model {
            AnyRls::F64(_) => Self::F64,
            AnyRls::F32(_) => Self::F32,
            AnyRls::Complex64(_) => Self::Complex64,
            AnyRls::Complex32(_) => Self::Complex32,
        }
    }

    /// `None` unless a model can have this type.
    pub fn from_numpy(dtype: &Bound<'_, PyArrayDescr>) -> Option<Self> {
        let all = [Self::F64, Self::F32, Self::Complex64, Self::Complex32];
        all.into_iter().find(|ours| ours.to_numpy(dtype.py()).is_equiv_to(dtype))
    }

    pub fn to_numpy(self, py: Python<'_>) -> Bound<'_, PyArrayDescr> {
        match self {
            Self::F64 => numpy::dtype::<f64>(py),
            Self::F32 => numpy::dtype::<f32>(py),
            Self::Complex64 => numpy::dtype::<Complex<f64>>(py),
            Self::Complex32 => numpy::dtype::<Complex<f32>>(py),
        }
    }

    /// The type of its weights.
    pub fn real(self) -> Self {
        match self {
            Self::F64 | Self::Complex64 => Self::F64,
            Self::F32 | Self::Complex32 => Self::F32,
        }
    }

    pub fn read(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::from_numpy(value.cast()?).ok_or_else(|| mistyped("dtype", "a model's", value))
    }
}

/// Python's `Layout`.
#[derive(FromPyObject)]
pub struct Layout {
    pub features: usize,
    pub outputs: usize,
    /// Whether results have an axis for the outputs.
    pub target_table: bool,
    #[pyo3(from_py_with = Dtype::read)]
    pub dtype: Dtype,
    pub feature_names: Vec<String>,
    pub target_names: Vec<String>,
}

impl Layout {
    pub fn of(any: &AnyRls) -> Self {
        with_any!(any, model => Self {
            features: model.shape().features,
            outputs: model.shape().outputs,
            target_table: !is_flat(model),
            dtype: Dtype::of_model(any),
            feature_names: model.names().features.clone(),
            target_names: model.names().targets.clone(),
        })
    }

    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Self { features, outputs, target_table, dtype, feature_names, target_names } = self;
        let dtype = dtype.to_numpy(py);
        let fields = (features, outputs, target_table, dtype, feature_names, target_names);
        python!(py, "leastwise._setup", "Layout").call1(fields)
    }

    pub fn into_names(self) -> Names {
        Names {
            features: self.feature_names,
            targets: self.target_names,
            weight: None,
            target_table: self.target_table,
        }
    }
}

/// Whether a row's result is a bare number.
#[inline]
pub fn is_flat<T: Scalar>(model: &Rls<T>) -> bool {
    model.shape().outputs == 1 && !model.names().target_table
}
