//! The model that a command works with.

mod arrays;
mod errors;
mod interface;
mod open;

pub use self::errors::{OneStepErrors, numbers, significant};
pub use self::interface::{GroupFit, TableModel, terms};
pub use self::open::{Saved, load, open, plan};
