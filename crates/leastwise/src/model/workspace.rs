//! Working memory, which any number of models can share.

use leastwise_core::{Chunk, Scalar, Shape, scratch_chunks};

use super::lanes::Lanes;
use super::observers::{ObserverSpace, Weights};
use super::queue::SpareLists;
use super::schedule::StepLists;
use super::time::Stamp;
use super::withholding::{Suspects, Withheld};
use crate::stats::Records;

/// Working memory for models with these features, and at most these outputs.
pub(crate) struct Workspace<T: Scalar> {
    pub scratch: Vec<Chunk>,
    pub(super) steps: StepLists,
    /// Under a delay, how many of the waiting rows are known to each row of the call.
    pub(super) matured: Vec<u32>,
    pub(super) queue: SpareLists<T>,
    pub(super) lanes: Lanes<T>,
    pub(super) records: Records<T>,
    pub(super) suspects: Suspects<T>,
    pub(super) observing: ObserverSpace<T>,
    /// For the observers: the step and the weight of each row that a run learns.
    pub(super) stamps: Vec<Stamp>,
    pub(super) weighed: Weights<T>,
    /// Their predictions in a call that gives no results.
    pub(super) predictions: Vec<T>,
    pub(super) determined: Vec<bool>,
    /// The predictions that the latest call has withheld.
    pub withheld: Vec<Withheld>,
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
        Self {
            scratch: vec![Chunk::ZERO; chunks],
            steps: StepLists::default(),
            matured: Vec::new(),
            queue: SpareLists::default(),
            lanes: Lanes::default(),
            records: Records::default(),
            suspects: Suspects::default(),
            observing: ObserverSpace::default(),
            stamps: Vec::new(),
            weighed: Weights::default(),
            predictions: Vec::new(),
            determined: Vec::new(),
            withheld: Vec::new(),
        }
    }
}
