//! A dictionary as a table of one row, for programs that learn an event at a time.

use std::slice;

use leastwise::{Column, Table};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString};

use crate::regression::Groups;
use crate::value_error;

enum Cell<'a> {
    Number(f64),
    Integer(i64),
    Text(Option<&'a str>),
}

impl<'a> Cell<'a> {
    /// `None` unless the value is of a plain type.
    fn of(value: &'a Bound<'_, PyAny>) -> Option<Self> {
        if let Ok(number) = value.cast::<PyFloat>() {
            Some(Self::Number(number.value()))
        } else if value.is_exact_instance_of::<PyInt>() {
            value.extract().ok().map(Self::Integer)
        } else if value.is_none() {
            Some(Self::Number(f64::NAN))
        } else {
            Some(Self::Text(Some(value.cast::<PyString>().ok()?.to_str().ok()?)))
        }
    }

    fn column(&self) -> Column<'_> {
        match self {
            Self::Number(number) => Column::Numbers(slice::from_ref(number)),
            Self::Integer(integer) => Column::Integers(slice::from_ref(integer)),
            Self::Text(text) => Column::Texts(slice::from_ref(text)),
        }
    }
}

/// Runs a call on the row, or returns `None` if it has a name or a value that needs converting.
fn with_row<R>(
    row: &Bound<'_, PyAny>,
    target: Option<(&str, &Bound<'_, PyAny>)>,
    call: impl FnOnce(&Table<'_>) -> R,
) -> Option<R> {
    let items: Vec<_> = row.cast::<PyDict>().ok()?.iter().collect();
    let mut cells = Vec::with_capacity(items.len() + 1);
    for (name, value) in &items {
        cells.push((name.cast::<PyString>().ok()?.to_str().ok()?, Cell::of(value)?));
    }
    if let Some((name, value)) = target {
        cells.retain(|cell| cell.0 != name);
        cells.push((name, Cell::of(value)?));
    }
    let table =
        cells.iter().fold(Table::new(1), |table, (name, cell)| table.with(name, cell.column()));
    Some(call(&table))
}

/// Learns the row, whose only target may be given apart. Returns false if it needs converting.
#[pyfunction]
pub fn learn_event(
    mut groups: PyRefMut<'_, Groups>,
    row: &Bound<'_, PyAny>,
    y: Option<&Bound<'_, PyAny>>,
) -> PyResult<bool> {
    let name = match (y, &groups.0.spec().y[..]) {
        (None, _) => None,
        (Some(_), [name]) => Some(name.clone()),
        _ => return Err(value_error("with several targets, give them all in the row")),
    };
    let learned =
        with_row(row, name.as_deref().zip(y), |table| groups.0.partial_fit(table).map(drop));
    Ok(learned.transpose().map_err(value_error)?.is_some())
}

/// Each target's prediction, and how many are withheld, or `None` if the row needs converting.
#[pyfunction]
pub fn predict_event(
    groups: PyRef<'_, Groups>,
    row: &Bound<'_, PyAny>,
) -> PyResult<Option<(Vec<Option<f64>>, u64)>> {
    let model = &groups.0;
    let mut predictions = vec![f64::NAN; model.spec().y.len()];
    let withheld = with_row(row, None, |table| match model.keys().len() {
        0 => Ok(0),
        _ => model.predict_into(table, &[], predictions.chunks_mut(1).collect(), &mut || true),
    });
    let predictions = predictions.into_iter().map(|value| (!value.is_nan()).then_some(value));
    Ok(withheld.transpose().map_err(value_error)?.map(|count| (predictions.collect(), count)))
}
