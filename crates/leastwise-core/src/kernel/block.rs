//! Takes a block of rows through the factor together. It is the row kernel's recursion with the
//! loops exchanged, so every row still gets its exact one-step prediction.
//!
//! The terms are cut into panels one line wide. A panel's pivots are worked out with time in the
//! lanes, and tiles then apply them to the later panels. The terms left over and the targets ride
//! along in the lanes throughout; a narrow model is nothing but riders.

use fearless_simd::prelude::*;
use num_traits::{Float, Zero};

use super::backend::outlined;
use super::lanes::{self, Column, DEPTH, Rotations, TileRotations};
use super::pack::{Pack, unroll};
use super::stage;
use super::tile::{self, Form, Panel, STEEP};
use crate::factor::{FactorMut, line_start};
use crate::scalar::add_carrying;
use crate::storage::{Chunk, Line, Lines, chunks_for, take_mut};
use crate::{Matrix, Real, Scalar, Shape};

/// The rows of one block, and what is wanted from them.
pub struct Block<'a, T: Scalar> {
    pub x: Matrix<'a, T>,
    pub y: Matrix<'a, T>,
    /// Each row's weight, fade included. A row of weight 0 is only predicted.
    pub weights: &'a [T::Real],
    /// Whether to carry rounding errors; see [`Real::LONG_MEMORY`].
    pub carried: bool,
    /// Receives the predictions, row by row.
    pub predictions: Option<&'a mut [T]>,
    pub movement: Option<Movement<'a, T>>,
}

/// Sums that the guard asks for. Both are overwritten.
pub struct Movement<'a, T: Scalar> {
    /// The weights to sum with.
    pub weights: &'a [T::Real],
    /// Σw·|p|² for each term's innovations p.
    pub energies: &'a mut [T::Real],
    /// Σw·p̄·e for each term and each output's errors e.
    pub gradients: &'a mut [T],
}

/// The most rows in a block.
pub const fn capacity<T: Scalar>() -> usize {
    DEPTH * Line::<T>::LANES
}

const fn panels<T: Scalar>(shape: Shape) -> usize {
    let panels = shape.terms() / Line::<T>::LANES;
    if panels < 2 { 0 } else { panels }
}

/// The kernel's working memory.
struct Work<'a, T: Scalar> {
    /// The current panel, if the model has panels, then the riding terms, then the targets.
    columns: &'a mut [Column<T>],
    predictions: &'a mut [Column<T>],
    weights: &'a mut Column<T::Real>,
    rotations: &'a mut Rotations<T>,
    steps: &'a mut [Column<T>],
    keeps: &'a mut [Column<T::Real>],
    /// The panels after the first. As each panel is finished, [`Movement`] may keep its columns.
    strips: &'a mut [Line<T>],
    finished: &'a mut [Column<T>],
}

/// The widths of the current panel and of all panels together.
const fn widths<T: Scalar>(shape: Shape) -> (usize, usize) {
    let all = panels::<T>(shape) * Line::<T>::LANES;
    (if all == 0 { 0 } else { Line::<T>::LANES }, all)
}

/// The working memory that [`absorb`] needs.
pub const fn work_chunks<T: Scalar>(shape: Shape) -> usize {
    let (panel, all) = widths::<T>(shape);
    chunks_for::<Column<T>>(panel + shape.terms() + all + 2 * shape.outputs + 2)
        + chunks_for::<Column<T::Real>>(1 + panel)
}

impl<'a, T: Scalar> Work<'a, T> {
    #[inline(always)]
    fn new(shape: Shape, mut memory: &'a mut [Chunk]) -> Self {
        let ((panel, all), memory) = (widths::<T>(shape), &mut memory);
        Self {
            columns: take_mut(memory, panel + shape.terms() - all + shape.outputs),
            predictions: take_mut(memory, shape.outputs),
            weights: &mut take_mut(memory, 1)[0],
            rotations: &mut take_mut(memory, 1)[0],
            steps: take_mut(memory, panel),
            keeps: take_mut(memory, panel),
            strips: take_mut(memory, (all - panel) * DEPTH),
            finished: take_mut(memory, all),
        }
    }
}

/// Absorbs the block. Returns `false`, with the factor spoilt, if a row might determine a new
/// column or a number overflows: those rows need the row kernel.
#[inline(always)]
pub(super) fn absorb<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    block: &mut Block<'_, T>,
    memory: &mut [Chunk],
) -> bool {
    let (shape, lanes) = (factor.shape, Line::<T>::LANES);
    let (depth, (panel, all)) = (block.x.rows.div_ceil(lanes), widths::<T>(shape));
    let work = &mut Work::new(shape, memory);
    load(simd, depth, shape, block, work);
    if !shape.intercept {
        add_squares(simd, depth, factor, work, |squares| &mut squares.total);
    }

    let mut steepest = T::Real::infinity();
    for i in 0..shape.terms() {
        let slot = if i < all { i % lanes } else { panel + i - all };
        let strip = i / lanes * lanes * depth;
        if slot == 0 && i > 0 {
            let (strip, columns) = (&work.strips[strip - lanes * depth..], &mut *work.columns);
            outlined!(simd, stage::strip_to_columns(simd, depth, strip, columns));
        }
        let (predicts, carried, tiled) =
            (block.predictions.is_some(), block.carried, i + panel < all);
        let turn = Turn { i, slot, depth, predicts, carried, tiled };
        let Some(keep) = turn.apply(simd, factor, work) else { return false };
        steepest = steepest.min(keep);
        if i == 0 && shape.intercept {
            add_squares(simd, depth, factor, work, |squares| &mut squares.total);
        }
        if slot + 1 != panel {
            continue;
        }
        if tiled {
            let form = match (steepest.widen() < STEEP, carried) {
                (true, _) => Form::Long,
                (_, true) if T::Real::LONG_MEMORY.is_finite() => Form::Carried,
                _ => Form::Short,
            };
            let (first, last) = (shape.row::<T>(i + 1 - lanes), shape.row::<T>(i));
            let mut rows = Panel {
                depth,
                innovations: work.columns,
                steps: work.steps,
                keeps: work.keeps,
                lines: &mut factor.lines[first.start..last.end],
                carries: factor.carries.get_mut(first.start..last.end).unwrap_or_default(),
                width: first.len(),
            };
            tile::apply(simd, &mut rows, &mut work.strips[strip..(all - panel) * depth], form);
            steepest = T::Real::infinity();
        }
        if block.movement.is_some() {
            work.finished[i + 1 - lanes..=i].copy_from_slice(&work.columns[..lanes]);
        }
    }

    add_squares(simd, depth, factor, work, |squares| &mut squares.residual);
    if let Some(values) = &mut block.predictions {
        let columns = &*work.predictions;
        outlined!(simd, stage::unstage(simd, depth, columns, values));
    }
    if let Some(movement) = &mut block.movement {
        measure(simd, depth, shape, movement, work);
    }
    factor.squares.iter().all(|squares| squares.residual.is_finite())
}

#[inline(always)]
fn stage_columns<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    (matrix, first): (&Matrix<'_, T>, usize),
    columns: &mut [Column<T>],
) {
    if !columns.is_empty() {
        outlined!(simd, stage::columns(simd, depth, matrix, first, columns));
    }
}

#[inline(always)]
fn load<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    shape: Shape,
    block: &Block<'_, T>,
    work: &mut Work<'_, T>,
) {
    let ((panel, all), constant) = (widths::<T>(shape), usize::from(shape.intercept));
    let (terms, targets) = work.columns.split_at_mut(panel + shape.terms() - all);
    if panel == 0 {
        stage_columns(simd, depth, (&block.x, 0), &mut terms[constant..]);
    } else {
        stage_columns(simd, depth, (&block.x, 0), &mut terms[constant..panel]);
        let (x, strips) = (&block.x, &mut work.strips[..(all - panel) * depth]);
        outlined!(simd, stage::strips(simd, depth, x, panel - constant, strips));
        stage_columns(simd, depth, (&block.x, all - constant), &mut terms[panel..]);
    }
    if shape.intercept {
        for (l, line) in terms[0][..depth].iter_mut().enumerate() {
            Pack::splat(simd, T::one()).first((block.x.rows - l).div_ceil(depth)).store(line);
        }
    }
    stage_columns(simd, depth, (&block.y, 0), targets);
    stage_columns(
        simd,
        depth,
        (&Matrix::column(block.weights), 0),
        core::slice::from_mut(work.weights),
    );
    if block.predictions.is_some() {
        work.predictions.as_flattened_mut().clear();
    }
}

/// Adds the weighted squares of what is left of each target to one of its sums.
#[inline(always)]
fn add_squares<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    factor: &mut FactorMut<'_, T>,
    work: &Work<'_, T>,
    sum: impl Fn(&mut crate::factor::Squares) -> &mut f64,
) {
    let targets = &work.columns[work.columns.len() - factor.shape.outputs..];
    for (squares, target) in factor.squares.iter_mut().zip(targets) {
        *sum(squares) += lanes::energies(simd, depth, target, work.weights).reduce_sum().widen();
    }
}

#[inline(always)]
fn measure<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    shape: Shape,
    movement: &mut Movement<'_, T>,
    work: &mut Work<'_, T>,
) {
    let weights = Matrix::column(movement.weights);
    stage_columns(simd, depth, (&weights, 0), core::slice::from_mut(work.weights));
    let (terms, errors) = work.columns.split_at(work.columns.len() - shape.outputs);
    for (i, p) in work.finished.iter().chain(&terms[widths::<T>(shape).0..]).enumerate() {
        movement.energies[i] = lanes::energies(simd, depth, p, work.weights).reduce_sum();
        for (output, e) in errors.iter().enumerate() {
            let mut sum = Pack::zero(simd);
            for l in 0..depth.min(DEPTH) {
                let wp = Pack::load(simd, &p[l]).times(Pack::load(simd, &work.weights[l]).re);
                sum = sum.plus_product(wp.conjugate(), Pack::load(simd, &e[l]));
            }
            movement.gradients[i * shape.outputs + output] = sum.sum();
        }
    }
}

/// The turn of pivot `i`, whose innovations are in `columns[slot]`.
#[derive(Clone, Copy)]
struct Turn {
    i: usize,
    slot: usize,
    depth: usize,
    predicts: bool,
    carried: bool,
    tiled: bool,
}

impl Turn {
    /// Applies the pivot to every column in the lanes. Returns the least share of it that a row kept.
    #[inline(always)]
    fn apply<T: Scalar, S: Simd>(
        self,
        simd: S,
        factor: &mut FactorMut<'_, T>,
        work: &mut Work<'_, T>,
    ) -> Option<T::Real> {
        let Self { i, slot, depth, .. } = self;
        let (shape, pivot) = (factor.shape, factor.pivots[i]);
        let (done, later) = work.columns.split_at_mut(slot + 1);
        let innovations = &mut done[slot];
        if { pivot.value }.is_zero() {
            let is_noise = lanes::is_within(simd, depth, innovations, pivot.noise);
            innovations.clear();
            if self.tiled {
                work.steps[slot].clear();
                work.keeps[slot]
                    .iter_mut()
                    .for_each(|line| line.parts_mut().fill(num_traits::one()));
            }
            return is_noise.then_some(num_traits::one());
        }

        let (weights, rotations) = (&mut *work.weights, &mut *work.rotations);
        let (gain, keep) = if self.tiled {
            let tiles =
                TileRotations { steps: &mut work.steps[slot], keeps: &mut work.keeps[slot] };
            lanes::rotate(simd, depth, pivot.value, innovations, weights, rotations, Some(tiles))
        } else {
            lanes::rotate(simd, depth, pivot.value, innovations, weights, rotations, None)
        };
        let (mut grown, mut carry) = (pivot.value, pivot.carry);
        add_carrying(&mut grown, &mut carry, gain);
        (factor.pivots[i].value, factor.pivots[i].carry) = (grown, carry);

        let (panel, all) = widths::<T>(shape);
        let row = shape.row::<T>(i);
        let mut row = RowUpdate {
            lines: &mut factor.lines[row.clone()],
            carries: factor.carries.get_mut(row).unwrap_or_default(),
            pivot: pivot.value,
            gain,
            inverse: grown.recip(),
            carried: self.carried,
            next: i + 1 - line_start::<T>(i),
            skip: if i < all { (panel, all - panel - line_start::<T>(i)) } else { (0, 0) },
        };
        let predicted = if self.predicts { shape.outputs } else { 0 };
        let (plain, targets) = &mut later.split_at_mut(later.len() - predicted);
        let predictions = &mut &mut *work.predictions;
        if !T::COMPLEX {
            row.sweep::<S, 4>(simd, depth, rotations, plain, None);
            row.sweep::<S, 3>(simd, depth, rotations, plain, None);
        }
        row.sweep::<S, 2>(simd, depth, rotations, plain, None);
        row.sweep::<S, 1>(simd, depth, rotations, plain, None);
        if !T::COMPLEX {
            row.sweep::<S, 4>(simd, depth, rotations, targets, Some(predictions));
        }
        row.sweep::<S, 1>(simd, depth, rotations, targets, Some(predictions));
        grown.is_finite().then_some(keep)
    }
}

/// Brings a row of R up to date, a few columns at a time from left to right.
struct RowUpdate<'a, T: Scalar> {
    lines: &'a mut [Line<T>],
    carries: &'a mut [Line<T>],
    pivot: T::Real,
    gain: T::Real,
    inverse: T::Real,
    carried: bool,
    /// The next column, counted from the start of `lines` and leaving out those that tiles own.
    next: usize,
    /// Where the columns that tiles own begin, and how many they are.
    skip: (usize, usize),
}

impl<T: Scalar> RowUpdate<'_, T> {
    /// Sweeps `N` columns at a time for as long as that many are left.
    #[inline(always)]
    fn sweep<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        depth: usize,
        rotations: &Rotations<T>,
        columns: &mut &mut [Column<T>],
        mut predictions: Option<&mut &mut [Column<T>]>,
    ) {
        while let Some(group) = take_group::<_, N>(columns) {
            let (mut places, mut starts) = ([0; N], [T::zero(); N]);
            unroll!(c in N => {
                places[c] = self.next + if self.next >= self.skip.0 { self.skip.1 } else { 0 };
                starts[c] = self.lines.at(places[c]).times(self.pivot);
                self.next += 1;
            });
            let gains = match &mut predictions {
                Some(predictions) => {
                    let Some(predictions) = take_group(predictions) else { return };
                    lanes::sweep(simd, depth, rotations, group, Some(predictions), starts)
                }
                None => lanes::sweep(simd, depth, rotations, group, None, starts),
            };
            unroll!(c in N => self.commit(places[c], starts[c], gains[c]));
        }
    }

    #[inline(always)]
    fn commit(&mut self, place: usize, start: T, gained: T) {
        let mut r = self.lines.at(place);
        let change = (gained - r.times(self.gain)).times(self.inverse);
        let mut carry = T::zero();
        if (self.pivot * self.inverse).widen() < STEEP {
            r = (start + gained).times(self.inverse);
        } else if T::Real::LONG_MEMORY.is_finite() && self.carried {
            carry = self.carries.at(place);
            add_carrying(&mut r, &mut carry, change);
        } else {
            r += change;
        }
        self.lines.put(place, r);
        if T::Real::LONG_MEMORY.is_finite() && self.carried {
            self.carries.put(place, carry);
        }
    }
}

#[inline(always)]
fn take_group<'a, E, const N: usize>(items: &mut &'a mut [E]) -> Option<&'a mut [E; N]> {
    items.split_off_mut(..N)?.first_chunk_mut()
}
