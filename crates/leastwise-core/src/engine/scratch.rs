//! The layout of an engine's working memory.

use super::blocks::BlockScratch;
use crate::kernel::Row;
use crate::storage::{Chunk, Line, chunks_for, take_mut};
use crate::{Scalar, Shape};

/// The working memory, in chunks, for an engine of this shape. Without room for `blocks` it takes
/// rows one at a time, and needs only O(k).
#[inline]
pub const fn scratch_chunks<T: Scalar>(shape: Shape, blocks: bool) -> usize {
    let rows = Row::<T>::chunks(shape) + Solver::<T>::chunks(shape);
    if blocks { rows + BlockScratch::<T>::chunks(shape) } else { rows }
}

pub(super) struct Scratch<'a, T: Scalar> {
    pub row: Row<'a, T>,
    /// Memory for a [`Solver`], which most rows do not need.
    pub rest: &'a mut [Chunk],
}

impl<'a, T: Scalar> Scratch<'a, T> {
    #[inline(always)]
    pub fn new(shape: Shape, mut memory: &'a mut [Chunk]) -> Self {
        Self { row: Row::take(shape, &mut memory), rest: memory }
    }
}

/// Working memory for solving with a factor.
pub(super) struct Solver<'a, T: Scalar> {
    pub solution: &'a mut [Line<T>],
    pub spare: &'a mut [Line<T>],
    pub innovations: &'a mut [T],
    /// At least a line's worth.
    pub rest: &'a mut [Chunk],
}

impl<'a, T: Scalar> Solver<'a, T> {
    const fn chunks(shape: Shape) -> usize {
        chunks_for::<Line<T>>(2 * shape.lines::<T>() + 1) + chunks_for::<T>(shape.terms())
    }

    #[inline(always)]
    pub fn new(shape: Shape, mut memory: &'a mut [Chunk]) -> Self {
        Self {
            solution: take_mut(&mut memory, shape.lines::<T>()),
            spare: take_mut(&mut memory, shape.lines::<T>()),
            innovations: take_mut(&mut memory, shape.terms()),
            rest: memory,
        }
    }
}
