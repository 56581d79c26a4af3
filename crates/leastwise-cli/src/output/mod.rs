//! Writing results and saving files.

mod claim;
pub mod coefficients;
mod columns;
mod csv;
mod destination;
mod flags;
mod parquet;
mod sheet;
mod stdout;

pub use self::claim::Claim;
pub use self::columns::{Kind, Printed, ResultColumn, page_rows};
pub use self::destination::{Destination, check_apart};
pub use self::flags::{OutputFlags, SheetFlags};
pub use self::sheet::{Page, Printer, Sheet, open, write_all};
pub use self::stdout::{print, print_json};
