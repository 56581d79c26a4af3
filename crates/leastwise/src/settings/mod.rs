//! The table of settings. Python, the command line and the model file all go through it by name.
//!
//! `spec` has the table, with a row for each setting. `setting` says what a row holds, and `value`
//! is what any setting's value looks like from outside.

mod lag;
mod length;
mod setting;
mod spec;
mod value;

pub use self::lag::Lag;
pub(crate) use self::length::DAY;
pub use self::length::Length;
pub(crate) use self::length::counts_in_time;
pub use self::setting::{Change, Scope, Setting};
pub(crate) use self::spec::declaring;
pub use self::spec::{MAX_LAG, MAX_LEVELS, Role, Spec};
pub use self::value::{Form, SettingValue};
