//! The table of settings, and their values by name. `_spec.py` makes those plain beforehand.

use leastwise::{Change, Form, Lag, Length, Scope, Setting, SettingValue, Spec};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyString};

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

/// For each setting, the fields of Python's `Setting`.
#[pyfunction]
pub fn settings_table(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let (table, defaults) = (PyDict::new(py), describe(py, &Spec::default())?);
    for setting in Spec::SETTINGS {
        let row = PyDict::new(py);
        let (form, least) = match setting.form {
            Form::Count { least } => ("Count".to_owned(), least),
            form => (format!("{form:?}"), 0),
        };
        row.set_item("form", form)?;
        row.set_item("least", least)?;
        row.set_item("default", defaults.get_item(setting.name)?)?;
        row.set_item("is_for_arrays", setting.scope == Scope::Model)?;
        row.set_item("is_free", setting.change == Change::Free)?;
        table.set_item(setting.name, row)?;
    }
    Ok(table)
}

/// The settings in a dictionary. Those that it lacks have their defaults.
pub fn read(given: &Bound<'_, PyDict>) -> PyResult<Spec> {
    let mut spec = Spec::default();
    for (name, value) in given {
        let name = name.cast::<PyString>()?.to_str()?;
        spec.set(name, read_value(name, &value)?).map_err(value_error)?;
    }
    Ok(spec)
}

/// A value for the setting called `name`.
pub fn read_value(name: &str, value: &Bound<'_, PyAny>) -> PyResult<SettingValue> {
    Ok(if value.is_none() {
        SettingValue::None
    } else if value.is_instance_of::<PyBool>() {
        SettingValue::Flag(value.extract()?)
    } else if value.is_instance_of::<PyInt>() {
        SettingValue::Count(value.extract()?)
    } else if value.is_instance_of::<PyFloat>() {
        SettingValue::Number(value.extract()?)
    } else if !value.is_instance_of::<PyString>() {
        if name == "lags"
            && let Ok((_, lags)) = value.extract::<(String, Vec<Written>)>()
        {
            // The setting itself would say only that it cannot take the value.
            for lag in lags {
                if let Written::Text(text) = lag {
                    text.parse::<Lag>().map_err(value_error)?;
                }
            }
        }
        let items = value.try_iter()?.map(|item| read_value(name, &item?));
        SettingValue::List(items.collect::<PyResult<_>>()?)
    } else if Setting::named(name).is_some_and(|setting| setting.form == Form::Length) {
        Written::Text(value.extract()?).read()?.into()
    } else {
        SettingValue::Text(value.extract()?)
    })
}

/// Every setting, by name.
pub fn describe<'py>(py: Python<'py>, spec: &Spec) -> PyResult<Bound<'py, PyDict>> {
    let described = PyDict::new(py);
    for Setting { name, .. } in Spec::SETTINGS {
        described.set_item(name, spec.get(name).map(|value| to_python(py, value)).transpose()?)?;
    }
    Ok(described)
}

fn to_python(py: Python<'_>, value: SettingValue) -> PyResult<Bound<'_, PyAny>> {
    match value {
        SettingValue::None => Ok(py.None().into_bound(py)),
        SettingValue::Flag(flag) => flag.into_bound_py_any(py),
        SettingValue::Count(count) => count.into_bound_py_any(py),
        SettingValue::Number(number) => number.into_bound_py_any(py),
        SettingValue::Nanoseconds(count) => {
            Length::Nanoseconds(count).to_string().into_bound_py_any(py)
        }
        SettingValue::Text(text) => text.into_bound_py_any(py),
        SettingValue::List(items) => {
            let items = items.into_iter().map(|item| to_python(py, item));
            items.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
    }
}
