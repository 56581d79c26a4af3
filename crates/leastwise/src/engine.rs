//! The core's engine, with its memory on the heap.

use leastwise_core::{Chunk, Engine};

pub(crate) type HeapEngine<T> = Engine<T, HeapMemory>;

/// Chunks, among a few more numbers than they take. Asking the allocator to align them would cut up the heap,
/// and take a good part of a small group's time.
pub(crate) struct HeapMemory(Box<[f64]>);

/// The memory for a new engine.
pub(crate) fn allocate(chunks: usize) -> HeapMemory {
    const NUMBERS: usize = size_of::<Chunk>() / size_of::<f64>();
    HeapMemory(vec![0.0; (chunks + 1) * NUMBERS - 1].into())
}

impl AsRef<[Chunk]> for HeapMemory {
    #[inline(always)]
    fn as_ref(&self) -> &[Chunk] {
        bytemuck::pod_align_to(&self.0).1
    }
}

impl AsMut<[Chunk]> for HeapMemory {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut [Chunk] {
        bytemuck::pod_align_to_mut(&mut self.0).1
    }
}

impl Clone for HeapMemory {
    fn clone(&self) -> Self {
        let mut copy = allocate(self.as_ref().len());
        copy.as_mut().copy_from_slice(self.as_ref());
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        if self.0.len() == source.0.len() {
            self.as_mut().copy_from_slice(source.as_ref());
        } else {
            *self = source.clone();
        }
    }
}
