//! Working memory, which any number of models can share.

use leastwise_core::{Chunk, Scalar, Shape, scratch_chunks};

use super::lanes::Lanes;
use super::observers::{ObserverSpace, Weights};
use super::queue::StoredRows;
use super::schedule::StepLists;
use super::time::Stamp;
use super::withholding::{Suspects, Withheld};
use crate::stats::{Predictions, Records, StatWriter};

/// Working memory for models with these features, and at most these outputs.
#[derive(Default)]
pub(crate) struct Workspace<T: Scalar> {
    pub scratch: Vec<Chunk>,
    pub(super) lists: RunLists<T>,
    /// A queue borrows this for a long call, so that its own lists stay as short as its window.
    pub(super) spare_rows: StoredRows<T>,
    pub(super) has_lent_rows: bool,
    pub(super) lanes: Lanes<T>,
    pub(super) records: Records<T>,
    pub(super) writer: StatWriter,
    pub(super) suspects: Suspects<T>,
    pub(super) observing: ObserverSpace<T>,
    /// For the observers, in a call that gives no results.
    pub(super) unasked: Predictions<T>,
    /// The predictions that the latest call has withheld.
    pub withheld: Vec<Withheld>,
}

/// The lists that a run's schedule borrows.
#[derive(Default)]
pub(super) struct RunLists<T: Scalar> {
    pub steps: StepLists,
    pub stamps: Vec<Stamp>,
    /// Under drift, how long after the row before it each row that is learned came.
    pub elapsed: Vec<f64>,
    pub robust: Weights<T>,
    /// Under a delay, how many of the waiting rows are known to each row of the call.
    pub matured: Vec<u32>,
}

impl<T: Scalar> Workspace<T> {
    pub fn new(shape: Shape) -> Self {
        Self::with_scratch(scratch_chunks::<T>(shape, true))
    }

    /// Makes room for steps of so many rows, so that `update` need not allocate.
    pub fn reserve(&mut self, shape: Shape, rows: usize) {
        self.suspects.reserve(shape.outputs, rows * shape.outputs);
        self.withheld.reserve(rows * shape.outputs);
    }

    /// A smaller one, for predicting so many rows at a time or for working on factors.
    pub fn for_reading(shape: Shape, rows: usize) -> Self {
        // The engine gathers products in whatever it is given beyond what it needs.
        let spare = (rows * size_of::<T>() / size_of::<Chunk>()).min(512);
        Self::with_scratch(scratch_chunks::<T>(shape, false) + spare)
    }

    fn with_scratch(chunks: usize) -> Self {
        Self { scratch: vec![Chunk::ZERO; chunks], ..Self::default() }
    }
}
