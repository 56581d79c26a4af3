//! The report of a table that is all in memory.

use leastwise::{Proceed, Regression, Table, TableError};

use crate::{GroupFit, OneStepErrors, Outcome, Part, Report, Zone};

/// The values of the results that are held at once.
const PART_VALUES: usize = 1 << 21;

/// Has the model filter the table, and gives the page. `groups` is as for [`Report::new`], and
/// `zone` as for [`Zone::Named`]. Now and then `proceed` is asked whether to go on.
///
/// # Errors
/// As [`Regression::filter`] and [`Report::page`]. The model may then have learned some rows.
pub fn of_table(
    model: &mut Regression,
    table: &Table<'_>,
    groups: &[String],
    zone: Option<&str>,
    proceed: Proceed<'_>,
) -> Result<String, TableError> {
    let mut report = Report::new(model.spec(), groups, 0.95)?;
    let mut errors = OneStepErrors::new(model.spec());
    let before = model.totals();
    let columns = model.result_names(table, report.stats(), true)?.len();
    let length = (PART_VALUES / columns).max(1);
    for first in (0..table.rows().max(1)).step_by(length) {
        if !proceed() {
            return Err(TableError::Interrupted(first));
        }
        let table = &table.slice(first..table.rows().min(first + length));
        let results =
            &model.filter(table, report.stats()).map_err(|error| after_rows(error, first))?;
        let groups = &model.groups_of(table)?;
        let spec = model.spec();
        errors.add(spec, table, groups, results);
        report.add(Part { spec, table, groups, results, zone: zone.map(Zone::Named) });
    }
    let outcome = Outcome {
        spec: model.spec(),
        sources: &[],
        before: &before,
        after: &model.totals(),
        bad_rows: 0,
        errors: &errors,
    };
    report.page(&outcome, || model.summaries().map(GroupFit::from))
}

/// The same error, in a table that has so many more rows before it.
fn after_rows(mut error: TableError, rows: usize) -> TableError {
    if let TableError::Cell { row, .. } | TableError::SameStep { row, .. } = &mut error {
        *row += rows;
    }
    error
}
