//! Takes a block of rows through the factor together. It is the row kernel's recursion with the
//! loops exchanged, so every row still gets its exact one-step prediction.
//!
//! The terms are cut into panels one line wide. A panel's pivots are worked out with time in the
//! lanes, and tiles then apply them to the later panels. The terms left over and the targets ride
//! along in the lanes throughout; a narrow model is nothing but riders.

use fearless_simd::prelude::*;
use num_traits::Float;

use super::backend::outlined;
use super::backup::Backup;
use super::lanes::{self, Column, DEPTH, Rotations};
use super::pack::Pack;
use super::path::{History, Path};
use super::prefetch::Prefetch;
use super::removal;
use super::stage::{self, Layout};
use super::tile::{self, Form, Panel, STEEP};
use super::turn::Turn;
use crate::factor::{FactorMut, Squares};
use crate::storage::{Chunk, Line, Lines, chunks_for, take_mut};
use crate::{Matrix, Real, Scalar, Shape};

/// The rows of one block, and what is wanted from them.
pub struct Block<'a, T: Scalar> {
    pub x: Matrix<'a, T>,
    pub y: Matrix<'a, T>,
    /// Each row's weight, fade included, is this times `unit`. A row of weight 0 is only predicted.
    pub weights: &'a [T::Real],
    pub unit: T::Real,
    /// Whether to carry rounding errors; see [`Real::LONG_MEMORY`].
    pub carried: bool,
    /// Receives the predictions, row by row.
    pub predictions: Option<&'a mut [T]>,
    pub movement: Option<Movement<'a, T>>,
    pub path: Option<Path<'a, T>>,
    /// Receives the weights that the rows have left after the last pivot.
    pub leftovers: Option<&'a mut [T::Real]>,
    /// If set, every second row is being taken out, and the block is declined if that could magnify
    /// rounding errors more than this many times.
    pub removal_limit: Option<f64>,
    /// The features and targets of the rows that come next.
    pub ahead: [Matrix<'a, T>; 2],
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

/// Up to this many terms, reflections are faster in the lanes than rotations are in tiles.
const MOST_REFLECTED: usize = 31;

/// The kernel's working memory.
pub(super) struct Work<'a, T: Scalar> {
    widths: (usize, usize),
    /// The current panel, if the model has panels, then the riding terms, then the targets.
    pub columns: &'a mut [Column<T>],
    /// A number for each of those.
    pub sums: &'a mut [T],
    pub predictions: &'a mut [Column<T>],
    pub weights: &'a mut Column<T::Real>,
    /// The weights as they came, if rows are being taken out.
    first_weights: &'a mut Column<T::Real>,
    pub rotations: &'a mut Rotations<T>,
    pub steps: &'a mut [Column<T>],
    pub keeps: &'a mut [Column<T::Real>],
    /// The panels after the first.
    strips: &'a mut [Line<T>],
    /// The innovations of the panels that are finished, if [`Movement`] needs them.
    finished: &'a mut [Column<T>],
}

/// The widths of the current panel and of all panels together.
const fn widths<T: Scalar>(shape: Shape, reflects: bool) -> (usize, usize) {
    let (lanes, terms) = (Line::<T>::LANES, shape.terms());
    if terms < 2 * lanes || (reflects && terms <= MOST_REFLECTED) {
        (0, 0)
    } else {
        (lanes, terms - terms % lanes)
    }
}

/// The working memory that [`absorb`] needs.
pub const fn work_chunks<T: Scalar>(shape: Shape) -> usize {
    let (panel, all) = widths::<T>(shape, false);
    shape.factor_chunks::<T>()
        + chunks_for::<Column<T>>(panel + shape.terms() + all + 2 * shape.outputs + 2)
        + chunks_for::<Column<T::Real>>(2 + panel)
        + chunks_for::<Line<T>>(shape.lines::<T>())
}

impl<'a, T: Scalar> Work<'a, T> {
    #[inline(always)]
    fn new(shape: Shape, (panel, all): (usize, usize), mut memory: &'a mut [Chunk]) -> Self {
        let memory = &mut memory;
        Self {
            widths: (panel, all),
            columns: take_mut(memory, panel + shape.terms() - all + shape.outputs),
            sums: take_mut(memory, shape.lines::<T>() * Line::<T>::LANES),
            predictions: take_mut(memory, shape.outputs),
            weights: &mut take_mut(memory, 1)[0],
            first_weights: &mut take_mut(memory, 1)[0],
            rotations: &mut take_mut(memory, 1)[0],
            steps: take_mut(memory, panel),
            keeps: take_mut(memory, panel),
            strips: take_mut(memory, (all - panel) * DEPTH),
            finished: take_mut(memory, all),
        }
    }
}

/// Absorbs the block. Returns its total weight, or `None`, with the factor as it was, if a row
/// might determine a new column or a number overflows: those rows need the row kernel.
#[inline(always)]
pub(super) fn absorb<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    block: &mut Block<'_, T>,
    mut memory: &mut [Chunk],
) -> Option<T::Real> {
    // Small devices take a row at a time, and have no flash to spare for this kernel.
    if const { !cfg!(feature = "std") } {
        return None;
    }
    let backup = &mut Backup::new(factor, &mut memory);
    let total_weight = attempt(simd, factor, block, backup, memory);
    if total_weight.is_none() {
        backup.restore(factor);
    }
    total_weight
}

#[inline(always)]
fn attempt<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    block: &mut Block<'_, T>,
    backup: &mut Backup<'_, T>,
    memory: &mut [Chunk],
) -> Option<T::Real> {
    let (shape, lanes) = (factor.shape, Line::<T>::LANES);
    let (predicts, carried) = (block.predictions.is_some(), block.carried);
    let reflects = !predicts && block.movement.is_none();
    let (limit, rows_a_step) =
        (block.removal_limit, 1 + usize::from(block.removal_limit.is_some()));
    let depth = block.x.rows.div_ceil(lanes).next_multiple_of(rows_a_step);
    let (panel, all) = if block.path.is_some() { (0, 0) } else { widths::<T>(shape, reflects) };
    let work = &mut Work::new(shape, (panel, all), memory);
    let total_weight =
        load(simd, Layout { depth, by_lane: !reflects || panel > 0 }, shape, block, work);
    if limit.is_some() {
        *work.first_weights = *work.weights;
    }
    let mut path = block.path.as_mut().map(|path| {
        (History::new(shape, (depth, rows_a_step), path.memory), &mut *path.coefficients)
    });
    if !shape.intercept {
        add_squares(simd, depth, factor, work, limit, Squares::total_mut)?;
    }

    Prefetch::new(&block.ahead[1], 1).next_part();
    let mut ahead = Prefetch::new(&block.ahead[0], shape.terms());
    let mut steepest = T::Real::infinity();
    for i in 0..shape.terms() {
        let slot = if i < all { i % lanes } else { panel + i - all };
        let strip = i / lanes * lanes * depth;
        if i % lanes == 0 {
            backup.keep_rows(factor, i + lanes);
        }
        if slot == 0 && i > 0 {
            let (strip, columns) = (&work.strips[strip - lanes * depth..], &mut *work.columns);
            outlined!(simd, stage::strip_to_columns(simd, depth, strip, columns));
        }
        if let (Some(limit), false) = (limit, factor.view().is_undetermined(i)) {
            let (pivot, rows) =
                (&mut factor.pivots[i], (&work.columns[slot][..depth], &*work.weights));
            let mut high = { pivot.high }.widen();
            removal::stays_accurate(simd, rows, { pivot.value }.widen(), &mut high, limit)
                .then_some(())?;
            pivot.high = T::Real::narrow(high);
        }
        if let Some((history, _)) = &mut path {
            let (factor, columns, weights, spare) =
                (&factor.view(), &work.columns[slot..], &*work.weights, &mut work.rotations.0[0]);
            outlined!(simd, history.record(simd, (factor, i), columns, weights, spare));
        }
        let tiled = i + panel < all;
        ahead.next_part();
        let turn = Turn { i, slot, depth, predicts, reflects, carried, tiled };
        steepest = steepest.min(turn.apply(simd, factor, work)?);
        if i == 0 && shape.intercept {
            add_squares(simd, depth, factor, work, limit, Squares::total_mut)?;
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

    add_squares(simd, depth, factor, work, limit, Squares::residual_mut)?;
    if let Some(limit) = limit {
        removal::weights_stay_within(simd, &work.first_weights[..depth], work.weights, limit)
            .then_some(())?;
    }
    if let Some((history, values)) = &mut path {
        let (factor, spare) = (&factor.view(), core::slice::from_mut(work.rotations));
        let out = (bytemuck::cast_slice_mut(spare), &mut **values);
        outlined!(simd, history.solve(simd, factor, out));
    }
    if let Some(values) = &mut block.predictions {
        let (columns, spare) = (&*work.predictions, core::slice::from_mut(work.rotations));
        let values = (bytemuck::cast_slice_mut(spare), &mut **values);
        outlined!(simd, stage::unstage(simd, depth, columns, values));
    }
    if let Some(values) = &mut block.leftovers {
        let (column, spare) = (core::slice::from_ref(work.weights), &mut work.rotations.0[..]);
        let values = (bytemuck::cast_slice_mut(spare), &mut **values);
        outlined!(simd, stage::unstage(simd, depth, column, values));
    }
    if let Some(movement) = &mut block.movement {
        measure(simd, depth, shape, movement, work);
    }
    factor.squares.iter().all(|squares| squares.residual.is_finite()).then_some(total_weight)
}

#[inline(always)]
fn stage_columns<T: Scalar, S: Simd>(
    simd: S,
    layout: Layout,
    (matrix, first): (&Matrix<'_, T>, usize),
    columns: &mut [Column<T>],
) {
    if !columns.is_empty() {
        outlined!(simd, stage::columns(simd, layout, matrix, first, columns));
    }
}

/// Stages the block, and returns its total weight.
#[inline(always)]
fn load<T: Scalar, S: Simd>(
    simd: S,
    layout @ Layout { depth, .. }: Layout,
    shape: Shape,
    block: &Block<'_, T>,
    work: &mut Work<'_, T>,
) -> T::Real {
    let ((panel, all), constant) = (work.widths, usize::from(shape.intercept));
    let (terms, targets) = work.columns.split_at_mut(panel + shape.terms() - all);
    if panel == 0 {
        stage_columns(simd, layout, (&block.x, 0), &mut terms[constant..]);
    } else {
        stage_columns(simd, layout, (&block.x, 0), &mut terms[constant..panel]);
        let (x, strips) = (&block.x, &mut work.strips[..(all - panel) * depth]);
        outlined!(simd, stage::strips(simd, depth, x, panel - constant, strips));
        stage_columns(simd, layout, (&block.x, all - constant), &mut terms[panel..]);
    }
    if shape.intercept {
        for line in &mut terms[0] {
            Pack::splat(simd, T::one()).store(line);
        }
        stage::pad(simd, layout, block.x.rows, &mut terms[..1]);
    }
    stage_columns(simd, layout, (&block.y, 0), targets);
    stage_columns(
        simd,
        layout,
        (&Matrix::column(block.weights), 0),
        core::slice::from_mut(work.weights),
    );
    let mut total = Pack::zero(simd);
    for line in &mut work.weights[..depth] {
        let weights = Pack::load(simd, line).times(SimdBase::splat(simd, block.unit));
        weights.store(line);
        total = total + weights;
    }
    if block.predictions.is_some() {
        work.predictions.as_flattened_mut().clear();
    }
    total.sum()
}

/// Adds the weighted squares of what is left of each target to one of its sums. `None` if that
/// cancels more than `limit` allows.
#[inline(always)]
fn add_squares<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    factor: &mut FactorMut<'_, T>,
    work: &Work<'_, T>,
    limit: Option<f64>,
    pick: fn(&mut Squares) -> (&mut f64, &mut f64),
) -> Option<()> {
    let targets = &work.columns[work.columns.len() - factor.shape.outputs..];
    for ((sum, high), target) in factor.squares.iter_mut().map(pick).zip(targets) {
        if let Some(limit) = limit {
            removal::stays_accurate(simd, (&target[..depth], work.weights), *sum, high, limit)
                .then_some(())?;
        }
        *sum += lanes::energies(simd, depth, target, work.weights).reduce_sum().widen();
    }
    Some(())
}

#[inline(always)]
fn measure<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    shape: Shape,
    movement: &mut Movement<'_, T>,
    work: &mut Work<'_, T>,
) {
    let (weights, layout) = (Matrix::column(movement.weights), Layout { depth, by_lane: true });
    stage_columns(simd, layout, (&weights, 0), core::slice::from_mut(work.weights));
    let (terms, errors) = work.columns.split_at(work.columns.len() - shape.outputs);
    for (i, p) in work.finished.iter().chain(&terms[work.widths.0..]).enumerate() {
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
