//! Takes a block of rows through the factor together. It is the [row kernel's](super::givens)
//! recursion with the loops exchanged, so every row still gets its exact one-step prediction.
//!
//! ```text
//! load the block's columns and weights, with time in the lanes
//! for each term i:
//!     if i opens a panel: bring the panel's columns into the lanes
//!     pivot step: eliminate column i from the later columns in the lanes; update dᵢ and row i of R
//!     if i closes a panel: apply its pivots to the later panels, in tiles
//! add the squares of what is left of the targets to the residual sums
//! write out the predictions, leverages, coefficients and movement that are wanted
//! take any further targets through all the pivots, in tiles
//! ```
//!
//! A wide model's terms are cut into *panels* one vector wide, of which one is in the lanes at a
//! time. The terms left over and the targets stay there throughout, as does all of a narrow model.
//! Of many targets only the first few do, and the rest [follow in strips](super::targets).
//!
//! The kernel decides nothing. Where a row might determine a new column, a pivot surges or a number
//! overflows, it *declines*: it restores the factor, and the rows must go one at a time. A sliding window's
//! factor is rebuilt instead.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use num_traits::Float;

use super::backend::outlined;
use super::backup::Backup;
use super::gather::{self, RowOrder};
use super::lanes::{self, BlockColumn, DEPTH};
use super::pack::{Pack, Register};
use super::path::{CoefficientPath, RunningSums};
use super::pivot_step::PivotStep;
use super::prefetch::Prefetch;
use super::tile::{self, Panel, Strips, UpdateForm};
use super::workspace::{BlockMemory, BlockPlan, PanelCut, TargetCut};
use super::{start, targets};
use crate::factor::FactorMut;
use crate::storage::{Chunk, Vector, Vectors};
use crate::{Matrix, Real, Scalar, Shape};

/// The rows of one block, and what is wanted from them.
pub struct Block<'a, T: Scalar> {
    pub x: Matrix<'a, T>,
    pub y: Matrix<'a, T>,
    /// Each row's weight, fade included, is this times `unit`. A row of weight 0 is only predicted.
    /// The list is [`capacity`] long, so that whole vectors can be read from it.
    pub weights: &'a [T::Real],
    pub unit: T::Real,
    /// If the intercept drifts, what each row's weight is multiplied by at its pivot, in a list of the
    /// same length. There are then no `leverages`.
    pub level_growths: Option<&'a [T::Real]>,
    /// Whether to use compensated sums; see [`Real::LONG_MEMORY`].
    pub compensated: bool,
    /// The block is declined if it multiplies a pivot by more than this.
    pub steepest: T::Real,
    /// Whether it is to [start](super::start) a fit. There are then no `predictions`.
    pub starts: bool,
    /// Receives the predictions, row by row.
    pub predictions: Option<&'a mut [T]>,
    /// Receives each row's x·A⁻¹·xᴴ against the factor as that row meets it. It needs `predictions`.
    pub leverages: Option<&'a mut [T::Real]>,
    /// Receives the coefficients after each row. It needs `predictions`, and no `level_growths`.
    pub path: Option<CoefficientPath<'a>>,
    pub movement: Option<Movement<'a, T>>,
    /// Receives what the rows of negative weight take from each pivot. It needs `predictions`. A window can be
    /// rebuilt from its rows, so such a block leaves the factor spoilt if it is declined.
    pub losses: Option<&'a mut [T::Real]>,
    /// The features and targets of the rows that come next.
    pub ahead: [Matrix<'a, T>; 2],
}

/// Sums that the guard asks for. Both are overwritten.
pub struct Movement<'a, T: Scalar> {
    /// The weights to sum with, in a list of the same length.
    pub weights: &'a [T::Real],
    /// Σw·|p|² for each term's innovations p.
    pub energies: &'a mut [T::Real],
    /// Σw·p̄·e for each term and each output's errors e.
    pub gradients: &'a mut [T],
}

/// The most rows in a block.
pub const fn capacity<T: Scalar>() -> usize {
    DEPTH * Vector::<T>::LANES
}

/// The working memory that [`absorb`] needs.
pub const fn workspace_chunks<T: Scalar>(shape: Shape) -> usize {
    shape.factor_chunks::<T>() + BlockMemory::<T>::chunks(shape)
}

/// Absorbs the block. Returns its total weight, or `None` if it declines.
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
    if block.starts {
        start::seed(factor);
    }
    let total_weight = attempt(simd, factor, block, backup, memory)
        .filter(|_| !block.starts || start::is_clear(&factor.view(), cast_slice_mut(memory)));
    if total_weight.is_none() {
        backup.restore(factor);
    }
    total_weight
}

/// The algorithm in this module's header. It leaves the factor spoilt if it declines.
#[inline(always)]
fn attempt<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    block: &mut Block<'_, T>,
    backup: &mut Backup<'_, T>,
    mut memory: &mut [Chunk],
) -> Option<T::Real> {
    let (shape, lanes) = (factor.shape, Vector::<T>::LANES);
    let plan @ BlockPlan { depth, panels, .. } = plan(shape, block);
    let work = &mut BlockMemory::new(shape, plan, &mut memory);
    let keeps_innovations = block.movement.is_some() || plan.targets.strips > 0;
    let total_weight = load(simd, plan, shape, block, work);
    if !shape.intercept {
        add_totals(simd, plan, factor, work);
    }

    let mut sums = block.path.as_mut().map(|path| RunningSums::new(shape, path.after(0)));
    Prefetch::new(&block.ahead[1], 1).next_part();
    let mut ahead = Prefetch::new(&block.ahead[0], shape.terms());
    for i in 0..shape.terms() {
        let step = PivotStep::new::<T>(plan, i);
        if i % lanes == 0 && block.losses.is_none() {
            backup.keep_rows(factor, i + lanes);
        }
        if step.slot == 0 && i > 0 {
            let (strip, columns) = (&work.strips[(i - lanes) * depth..], &mut *work.columns);
            outlined!(simd, gather::strip_to_columns(simd, depth, strip, columns));
        }
        ahead.next_part();
        let level_growths = block.level_growths.filter(|_| !T::COMPLEX && i == 0);
        let mut steepest = block.steepest;
        if let Some(growths) = level_growths {
            grow_weights(simd, depth, &growths[..block.x.rows], work);
            steepest = T::Real::infinity();
        }
        if let Some(sums) = &mut sums {
            let (factor, work) = (&factor.view(), &mut *work);
            outlined!(simd, sums.keep(simd, depth, factor, i, work));
        }
        if let Some(losses) = &mut block.losses {
            losses[i] = loss(simd, step, work);
        }
        step.apply(simd, factor, work, steepest)?;
        if let Some(growths) = level_growths {
            restore_weights(simd, depth, work);
            factor.scale_pivots(0..1, growths[block.x.rows - 1].widen().recip());
        }
        if block.leverages.is_some() && !factor.view().is_undetermined(i) {
            add_leverages(simd, step, work);
        }
        if i == 0 && shape.intercept {
            add_totals(simd, plan, factor, work);
        }
        if step.slot + 1 == panels.width {
            if step.tiled {
                apply_panel(simd, step, &block.weights[..block.x.rows], factor, work);
            }
            if keeps_innovations {
                work.finished[i + 1 - lanes..=i].copy_from_slice(&work.columns[..lanes]);
            }
        }
    }

    if let Some(sums) = &mut sums {
        let (rows, factor, spare) = (block.x.rows, &factor.view(), work.rotations.as_spare());
        outlined!(simd, sums.solve(simd, rows, factor, spare));
    }
    add_squares(simd, plan, work, factor.squares.lists_mut().residual);
    if keeps_innovations {
        let left_over = &work.columns[panels.width..][..shape.terms() - panels.terms];
        work.finished[panels.terms..].copy_from_slice(left_over);
    }
    write_results(simd, plan, shape, block, work);
    // This comes last, since it reorders the weights.
    if const { !T::COMPLEX } && plan.targets.strips > 0 && has_finite_residuals(factor) {
        let is_sure = !block.starts && targets::cannot_overflow(plan, block.x.rows, work);
        if !is_sure {
            backup.keep_strips(factor);
        }
        let (factor, block) = (&mut *factor, &mut *block);
        outlined!(simd, targets::absorb(simd, plan, factor, block, work));
        if is_sure {
            return Some(total_weight);
        }
    }
    has_finite_residuals(factor).then_some(total_weight)
}

#[inline(always)]
fn has_finite_residuals<T: Scalar>(factor: &FactorMut<'_, T>) -> bool {
    factor.squares.lists().residual.iter().fold(true, |all, residual| all & residual.is_finite())
}

#[inline(always)]
fn plan<T: Scalar>(shape: Shape, block: &Block<'_, T>) -> BlockPlan {
    debug_assert!((1..=capacity::<T>()).contains(&block.x.rows));
    debug_assert!(block.y.rows == block.x.rows && block.weights.len() == capacity::<T>());
    let predicts = block.predictions.is_some();
    let targets = TargetCut::new::<T>(shape);
    let is_ordered = predicts || block.movement.is_some() || block.level_growths.is_some();
    let reflects = !is_ordered && targets.strips == 0;
    let depth = block.x.rows.div_ceil(Vector::<T>::LANES);
    let panels =
        if block.path.is_some() { PanelCut::NONE } else { PanelCut::new::<T>(shape, reflects) };
    BlockPlan { depth, panels, targets, predicts, reflects, compensated: block.compensated }
}

#[inline(always)]
fn load_columns<T: Scalar, S: Simd>(
    simd: S,
    layout: RowOrder,
    matrix: &Matrix<'_, T>,
    first: usize,
    columns: &mut [BlockColumn<T>],
) {
    if !columns.is_empty() {
        outlined!(simd, gather::columns(simd, layout, matrix, first, columns));
    }
}

/// Fills the workspace from the block, and returns its total weight.
#[inline(always)]
fn load<T: Scalar, S: Simd>(
    simd: S,
    BlockPlan { depth, panels, targets, reflects, .. }: BlockPlan,
    shape: Shape,
    block: &Block<'_, T>,
    work: &mut BlockMemory<'_, T>,
) -> T::Real {
    let layout = RowOrder { depth, by_lane: !reflects || panels.width > 0 };
    let (x, constant) = (&block.x, usize::from(shape.intercept));
    let (terms, targets) = work.columns.split_at_mut(work.columns.len() - targets.in_lanes);
    if panels.width == 0 {
        load_columns(simd, layout, x, 0, &mut terms[constant..]);
    } else {
        load_columns(simd, layout, x, 0, &mut terms[constant..panels.width]);
        let strips = &mut work.strips[..(panels.terms - panels.width) * depth];
        outlined!(simd, gather::strips(simd, depth, x, panels.width - constant, strips));
        load_columns(simd, layout, x, panels.terms - constant, &mut terms[panels.width..]);
    }
    if shape.intercept {
        for vector in &mut terms[0] {
            Pack::splat(simd, T::one()).store(vector);
        }
        gather::pad(simd, layout, block.x.rows, &mut terms[..1]);
    }
    load_columns(simd, layout, &block.y, 0, targets);
    let weights = &Matrix::column(block.weights).slice(0..block.x.rows);
    load_columns(simd, layout, weights, 0, core::slice::from_mut(work.weights));
    let mut total = Pack::zero(simd);
    for vector in &mut work.weights[..depth] {
        let weights = Pack::load(simd, vector).times(SimdBase::splat(simd, block.unit));
        weights.store(vector);
        total = total + weights;
    }
    if block.predictions.is_some() {
        work.predictions.as_flattened_mut().clear();
    }
    if block.leverages.is_some() {
        work.leverages.clear();
    }
    total.sum()
}

/// Multiplies the rows' weights by their `growths`, which are kept in the place of the leverages.
#[inline(always)]
fn grow_weights<T: Scalar, S: Simd>(
    simd: S,
    depth: usize,
    growths: &[T::Real],
    work: &mut BlockMemory<'_, T>,
) {
    let layout = RowOrder { depth, by_lane: true };
    load_columns(simd, layout, &Matrix::column(growths), 0, core::slice::from_mut(work.leverages));
    for (weight, growth) in work.weights.iter_mut().zip(&*work.leverages).take(depth) {
        Pack::load(simd, weight).times(Pack::load(simd, growth).re).store(weight);
    }
}

/// Undoes [`grow_weights`]. A lane with no row has a growth of 0, and any other's is at least 1.
#[inline(always)]
fn restore_weights<T: Scalar, S: Simd>(simd: S, depth: usize, work: &mut BlockMemory<'_, T>) {
    let one = Register::<T, S>::splat(simd, T::Real::narrow(1.0));
    for (weight, growth) in work.weights.iter_mut().zip(&*work.leverages).take(depth) {
        Pack::load(simd, weight).times(one / Pack::load(simd, growth).re.max(one)).store(weight);
    }
}

/// Applies the panel that `step` has closed to the later panels.
#[inline(always)]
fn apply_panel<T: Scalar, S: Simd>(
    simd: S,
    PivotStep { i, plan, kept_at, .. }: PivotStep,
    weights: &[T::Real],
    factor: &mut FactorMut<'_, T>,
    work: &mut BlockMemory<'_, T>,
) {
    let lanes = Vector::<T>::LANES;
    let (first, kept) = (i + 1 - lanes, kept_at.map_or(0, |last| last + 1 - lanes));
    let panel = &Panel {
        depth: plan.depth,
        weights,
        pivots: first..i + 1,
        form: UpdateForm::new(&work.least_keeps[kept..][..lanes], plan.compensated),
        innovations: work.columns,
        steps: &work.steps[kept..],
        keeps: &work.keeps[kept..],
    };
    let later = first * plan.depth..(plan.panels.terms - plan.panels.width) * plan.depth;
    let values = &mut work.strips[later];
    tile::apply(
        simd,
        factor,
        panel,
        Strips { vector: i / lanes + 1, values, predictions: &mut [] },
    );
}

/// Σ|w|·|p|² over the rows of negative weight, for the pivot that is about to be applied.
#[inline(always)]
fn loss<T: Scalar, S: Simd>(simd: S, step: PivotStep, work: &BlockMemory<'_, T>) -> T::Real {
    let zero = Pack::<T, S>::zero(simd).re;
    let mut sum = zero;
    for (p, weights) in work.columns[step.slot].iter().zip(&*work.weights).take(step.plan.depth) {
        sum = Pack::load(simd, p).add_energy((-Pack::load(simd, weights).re).max(zero), sum);
    }
    sum.reduce_sum()
}

/// Adds |p|²/d for the pivot that has just been applied, whose rotations hold p/d.
#[inline(always)]
fn add_leverages<T: Scalar, S: Simd>(simd: S, step: PivotStep, work: &mut BlockMemory<'_, T>) {
    let pairs = work.columns[step.slot].iter().zip(&work.rotations.0[1]);
    for (leverage, (p, scaled)) in work.leverages.iter_mut().zip(pairs).take(step.plan.depth) {
        let sum = Pack::<T, S>::real(Pack::load(simd, leverage).re);
        let sum = sum.plus_product(Pack::load(simd, p).conjugate(), Pack::load(simd, scaled));
        Pack::<T::Real, S>::real(sum.re).store(leverage);
    }
}

/// Adds to the targets' total sums of squares, once any intercept has taken their means out.
#[inline(always)]
fn add_totals<T: Scalar, S: Simd>(
    simd: S,
    plan: BlockPlan,
    factor: &mut FactorMut<'_, T>,
    work: &mut BlockMemory<'_, T>,
) {
    add_squares(simd, plan, work, factor.squares.lists_mut().total);
    if plan.targets.strips > 0 {
        *work.centred_weights = *work.weights;
    }
}

/// Adds the weighted squares of what is left of each target in the lanes to one of its sums.
#[inline(always)]
fn add_squares<T: Scalar, S: Simd>(
    simd: S,
    BlockPlan { depth, targets, .. }: BlockPlan,
    work: &BlockMemory<'_, T>,
    sums: &mut [f64],
) {
    let targets = &work.columns[work.columns.len() - targets.in_lanes..];
    for (sum, target) in sums.iter_mut().zip(targets) {
        *sum += lanes::energies(simd, depth, target, work.weights).reduce_sum().widen();
    }
}

/// Writes out what is wanted for each row, and the guard's sums.
#[inline(always)]
fn write_results<T: Scalar, S: Simd>(
    simd: S,
    BlockPlan { depth, targets, .. }: BlockPlan,
    shape: Shape,
    block: &mut Block<'_, T>,
    work: &mut BlockMemory<'_, T>,
) {
    if let Some(values) = block.predictions.as_deref_mut() {
        let (columns, spare) = (&*work.predictions, work.rotations.as_spare());
        outlined!(simd, gather::scatter(simd, depth, columns, spare, values, shape.outputs));
    }
    if let Some(values) = block.leverages.as_deref_mut() {
        let (column, spare) = (core::slice::from_ref(work.leverages), work.rotations.as_spare());
        outlined!(simd, gather::scatter(simd, depth, column, spare, values, 1));
    }
    let Some(movement) = &mut block.movement else { return };
    let (layout, weights) =
        (RowOrder { depth, by_lane: true }, Matrix::column(&movement.weights[..block.x.rows]));
    load_columns(simd, layout, &weights, 0, core::slice::from_mut(work.movement_weights));
    let weights = &*work.movement_weights;
    let errors = &work.columns[work.columns.len() - targets.in_lanes..];
    for (i, p) in work.finished.iter().enumerate() {
        movement.energies[i] = lanes::energies(simd, depth, p, weights).reduce_sum();
        for (e, gradient) in
            errors.iter().zip(movement.gradients.iter_mut().skip(i * shape.outputs))
        {
            let mut sum = Pack::zero(simd);
            for l in 0..depth.min(DEPTH) {
                let wp = Pack::load(simd, &p[l]).times(Pack::load(simd, &weights[l]).re);
                sum = sum.plus_product(wp.conjugate(), Pack::load(simd, &e[l]));
            }
            *gradient = sum.sum();
        }
    }
}
