//! Statistics: arithmetic that only reads a factor.

mod cusum;
mod distribution;
mod fit;
mod noise;
mod recorder;
mod sample;
mod stat;
mod summary;

pub use self::cusum::Cusum;
pub(crate) use self::distribution::Quantile;
pub(crate) use self::fit::Fit;
pub(crate) use self::recorder::{Needs, Recorder};
pub(crate) use self::sample::Sample;
pub use self::stat::Stat;
pub use self::summary::{Coefficient, Summary, TargetSummary};

/// An engine whose memory is on the heap.
pub(crate) type HeapEngine<T> = leastwise_core::Engine<T, Vec<leastwise_core::Chunk>>;
