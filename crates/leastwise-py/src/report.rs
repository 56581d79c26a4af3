//! The page behind `leastwise.report`.

use std::io::Write;
use std::path::PathBuf;

use leastwise::{FileError, PendingFile, TableError};
use pyo3::prelude::*;

use crate::long_call::Signals;
use crate::regression::Groups;
use crate::table::Frame;
use crate::{file_error, value_error};

/// Has the model filter the frame, and gives the page.
#[pyfunction]
pub fn report_page(
    py: Python<'_>,
    model: &mut Groups,
    frame: Frame<'_>,
    groups: Vec<String>,
    zone: Option<&str>,
) -> PyResult<String> {
    let mut signals = Signals::new();
    let mut raised = None;
    let mut proceed = || signals.check().map_err(|error| raised = Some(error)).is_ok();
    let page: Result<String, TableError> = frame.with_table(|table| {
        Ok(py.detach(|| {
            leastwise_report::of_table(&mut model.0, table, &groups, zone, &mut proceed)
        }))
    })?;
    page.map_err(|error| raised.unwrap_or_else(|| value_error(error)))
}

/// Writes a page, replacing any earlier file only once it is whole.
#[pyfunction]
pub fn save_page(py: Python<'_>, path: PathBuf, page: &str) -> PyResult<()> {
    let save = || {
        let mut file = PendingFile::create(&path)?;
        file.write_all(page.as_bytes())?;
        file.commit()
    };
    py.detach(save).map_err(|error| file_error(&path, FileError::Io(error)))
}
