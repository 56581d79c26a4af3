//! A regression's columns and settings, as the dictionary that Python keeps them in.

use leastwise::{Length, Spec};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::value_error;

/// A number, or a duration as text.
#[derive(FromPyObject, IntoPyObject)]
pub enum Written {
    Text(String),
    Number(f64),
}

impl Written {
    pub fn read(self) -> PyResult<Length> {
        match self {
            Self::Text(text) => text.parse().map_err(value_error),
            Self::Number(number) => Ok(number.into()),
        }
    }
}

impl From<Length> for Written {
    fn from(length: Length) -> Self {
        match length {
            Length::Number(number) => Self::Number(number),
            duration => Self::Text(duration.to_string()),
        }
    }
}

/// Moves the fields that are alike on both sides between a dictionary and a [`Spec`].
macro_rules! conversions {
    (plain: $($plain:ident),*; lengths: $($length:ident),*) => {
        pub fn read(given: &Bound<'_, PyAny>) -> PyResult<Spec> {
            Ok(Spec {
                $($plain: given.get_item(stringify!($plain))?.extract()?,)*
                $($length: given
                    .get_item(stringify!($length))?
                    .extract::<Option<Written>>()?
                    .map(Written::read)
                    .transpose()?,)*
            })
        }

        pub fn describe<'py>(py: Python<'py>, spec: &Spec) -> PyResult<Bound<'py, PyDict>> {
            let described = PyDict::new(py);
            $(described.set_item(stringify!($plain), &spec.$plain)?;)*
            $(described.set_item(stringify!($length), spec.$length.map(Written::from))?;)*
            Ok(described)
        }
    };
}

conversions! {
    plain: y, x, by, time, weight, lags, min_rows, batch_size, forgetting, ridge, prior,
        lasting_ridge, intercept, guard;
    lengths: delay, half_life, window
}
