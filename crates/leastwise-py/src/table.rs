//! A frame's columns, which Python has turned into NumPy arrays, as the library's table.

use leastwise::{Column, Table, TableError};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::long_call::{Signals, interrupted};
use crate::value_error;

#[derive(FromPyObject)]
enum Given<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Unread(PyBackedStr),
    Instants(PyReadonlyArray1<'py, i64>, i64, bool),
    Durations(PyReadonlyArray1<'py, i64>, i64),
    Categories(PyReadonlyArray1<'py, u32>, Vec<PyBackedStr>),
    Decimals(Vec<Option<PyBackedStr>>),
}

/// The number of rows, and the named columns.
#[derive(FromPyObject)]
pub struct Frame<'py>(usize, Vec<(PyBackedStr, Given<'py>)>);

impl Frame<'_> {
    pub fn with_table<R>(&self, run: impl FnOnce(&Table<'_>) -> PyResult<R>) -> PyResult<R> {
        let labels = self.1.iter().map(|(_, given)| match given {
            Given::Categories(_, labels) => labels.iter().map(|label| &**label).collect(),
            _ => Vec::new(),
        });
        let labels: Vec<Vec<&str>> = labels.collect();
        let digits = self.1.iter().map(|(_, given)| match given {
            Given::Decimals(texts) => texts.iter().map(Option::as_deref).collect(),
            _ => Vec::new(),
        });
        let digits: Vec<Vec<Option<&str>>> = digits.collect();
        let mut table = Table::new(self.0);
        for (index, (name, given)) in self.1.iter().enumerate() {
            let column = match given {
                Given::Numbers(values) => Column::Numbers(values.as_slice()?),
                Given::Integers(values) => Column::Integers(values.as_slice()?),
                Given::Unread(holds) => Column::Unread(holds),
                &Given::Instants(ref counts, unit, zoned) => {
                    Column::Instants { counts: counts.as_slice()?, unit, zoned }
                }
                Given::Durations(counts, unit) => {
                    Column::Durations { counts: counts.as_slice()?, unit: *unit }
                }
                Given::Categories(codes, _) => {
                    Column::Categories { codes: codes.as_slice()?, labels: &labels[index] }
                }
                Given::Decimals(_) => Column::Decimals(&digits[index]),
            };
            table = table.with(name, column);
        }
        run(&table)
    }
}

/// Runs a call on a table without the GIL, answering Ctrl-C.
pub fn long_call(
    py: Python<'_>,
    table: &Table<'_>,
    call: impl FnOnce(leastwise::Proceed<'_>) -> Result<(), TableError> + Send,
) -> PyResult<()> {
    let (mut signals, mut raised) = (Signals::new(), None);
    let mut proceed = || signals.check().map_err(|error| raised = Some(error)).is_ok();
    match (py.detach(|| call(&mut proceed)), raised) {
        (Err(TableError::Interrupted(done)), Some(error)) => {
            Err(interrupted(py, error, done, table.rows()))
        }
        (result, _) => result.map_err(value_error),
    }
}
