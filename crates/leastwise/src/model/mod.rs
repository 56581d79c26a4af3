//! What [`Rls`](crate::Rls) and [`Regression`](crate::Regression) share: one model of one stream of
//! rows, and the one loop that teaches it.
//!
//! A call's rows go through these modules from top to bottom.
//!
//! | Module | Its job |
//! |---|---|
//! | `learn` | Takes the call a run of rows at a time: prepare, drive, finish |
//! | `bank` | Does the same for several small models, whose fits share the lanes |
//! | `prepare` | Cuts the next run, and weighs and queues its rows |
//! | `schedule` | Says where each step of a run ends, how much it fades, and which fit predicts it |
//! | `open_run` | Takes the fit, and then the observers, through the run |
//! | `fit`, `opening` | One fit, with its copy from before an open step |
//! | `driver`, `route`, `solved` | Take a run through the kernels, which leaves a record for each row |
//! | `cursor`, `lanes`, `replay_lists` | Move an engine along the run; replay parts of it side by side |
//! | `withholding` | Finds the predictions that are absurd |
//! | `observers` | Watch the errors, for `half_life="auto"`, `robust`, `coverage` and `cov_type` |
//! | `queue` | Keeps the rows of a window, and those that a delay holds back |

mod answers;
mod bank;
mod clock;
mod combine;
mod cursor;
mod distance;
mod driver;
mod fit;
mod interleaved;
mod lanes;
mod learn;
mod observers;
mod open_run;
mod opening;
mod parallel;
mod prepare;
mod queue;
mod replay_lists;
mod route;
mod saved;
mod schedule;
mod single;
mod solved;
mod state;
mod time;
mod timeline;
mod withholding;
mod workspace;

pub(crate) use self::answers::Answers;
pub(crate) use self::bank::{Lesson, learn_together, models_in_bank};
pub(crate) use self::clock::{Clock, Stepping};
pub(crate) use self::distance::Distance;
pub(crate) use self::lanes::ByLane;
pub(crate) use self::parallel::{RowMemory, Stream, StreamState};
pub use self::queue::MAX_WINDOW_VALUES;
pub(crate) use self::queue::Queue;
pub(crate) use self::route::row_nanoseconds;
pub(crate) use self::state::Model;
pub(crate) use self::time::{Stamp, Time};
pub(crate) use self::timeline::Timeline;
pub use self::withholding::Withheld;
pub(crate) use self::withholding::make_null;
pub(crate) use self::workspace::Workspace;
