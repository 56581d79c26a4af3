//! Statistics. They read the records of fits, and never a kernel.

mod cusum;
mod distribution;
mod follow;
mod formulas;
mod needs;
mod observed;
mod optimum;
mod per_row;
mod record_mut;
mod records;
mod sink;
mod stat;
mod summary;
mod tile;

pub use self::cusum::Cusum;
pub(crate) use self::distribution::{Quantile, to_p_values};
pub(crate) use self::follow::OneStepAhead;
pub(crate) use self::formulas::{Record, RecordsView};
pub(crate) use self::needs::{Needs, StatRequest};
pub(crate) use self::optimum::predict_row;
pub(crate) use self::per_row::{FitOfRow, RowFits, RowResults, StatWriter};
pub(crate) use self::records::{Predictions, Records, lacks_intercept, leverages};
pub(crate) use self::sink::{ByRow, StatSink, Tile};
pub use self::stat::Stat;
pub use self::summary::{Coefficient, Summary, TargetSummary};
