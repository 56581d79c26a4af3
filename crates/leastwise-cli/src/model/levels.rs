//! Finding the levels of categorical columns ahead of the rows, for results that name the terms.

use leastwise::Regression;

use super::open::open;
use crate::args::TableFlags;
use crate::failure::Failure;
use crate::input::{Input, Request, Use, Wanted};

/// Gives the model every level in the files. `needs` is what needs them, for the error if the input
/// cannot be read twice. Any fault in the files is left for the real reading to report.
pub fn read_levels_ahead(
    model: &mut Regression,
    input: &Input,
    table: &TableFlags,
    needs: &str,
) -> Result<(), Failure> {
    let declared = model.check_levels_declared(needs);
    if declared.is_ok() || input.is_live() {
        return declared.map_err(Failure::usage);
    }
    let columns = model.spec().categorical.iter();
    let wanted = columns.map(|(name, _)| Wanted { name: name.clone(), usage: Use::Level });
    let request = Request::new(wanted.collect());
    if let Ok((_, raws)) = open(model.spec(), table).and_then(|input| input.read(request)) {
        for raw in raws.map_while(Result::ok) {
            if raw.parse().with_table(|rows| model.expect_levels(rows)).is_err() {
                break;
            }
        }
    }
    Ok(())
}
