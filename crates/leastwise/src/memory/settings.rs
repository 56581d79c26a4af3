//! A memory's settings and a query's, and the checks on them.

use leastwise_core::{Backend, Decay, Error};

use crate::Threads;

/// The settings of a [`Memory`](crate::Memory).
///
/// ```
/// use leastwise::MemorySettings;
///
/// let settings = MemorySettings { forgetting: 0.999, ..MemorySettings::default() };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MemorySettings {
    /// ρ, which never fades. A direction that the patterns give much more than ρ of their summed
    /// squares counts for less in a comparison. 30 by default, which suits patterns of length 1.
    pub ridge: f64,
    /// Whether to scale patterns to length 1. On by default.
    pub normalize: bool,
    /// λ in (0, 1]: each pattern added multiplies the others' weights by it. 1 by default.
    pub forgetting: f64,
    /// The least confidence that counts as known. 0.8 by default; 0 always names a place.
    pub threshold: f64,
    /// Not saved.
    pub threads: Threads,
    /// The instruction set, by default the fastest. Not saved.
    pub backend: Backend,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self {
            ridge: 30.0,
            normalize: true,
            forgetting: 1.0,
            threshold: 0.8,
            threads: Threads::default(),
            backend: Backend::best(),
        }
    }
}

impl MemorySettings {
    pub(super) fn check(&self) -> Result<Decay, Error> {
        let Self { ridge, threshold, .. } = *self;
        Error::require(
            (1e-60..=1e60).contains(&ridge),
            "ridge",
            ridge,
            "positive, from 1e-60 to 1e60",
        )?;
        Error::require(threshold <= 1.0, "threshold", threshold, "at most 1")?;
        Decay::from_forgetting(self.forgetting)
    }
}

/// How to answer one query.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueryOptions {
    /// A threshold in place of the memory's.
    pub threshold: Option<f64>,
    /// How many of the latest patterns to leave out. An agent's last few views look like the
    /// present one, and would hide the older view that closes a loop. A
    /// [`Tracker`](crate::Tracker) leaves those out by itself.
    pub skip_recent: usize,
}
