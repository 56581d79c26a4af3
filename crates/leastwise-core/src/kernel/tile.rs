//! A panel of pivots applied to the later columns of a block, with columns in the lanes.
//!
//! A tile of R stays in registers while the block's rows stream past it, at two fused
//! multiply-adds an element: `x −= p·r; r += step·x`. A row that is only predicted needs just the first.

use core::ops::Range;

use fearless_simd::prelude::*;
use num_traits::Zero;

use super::backend::outlined;
use super::lanes::{BlockColumn, DEPTH};
use super::pack::{Pack, is_roomy, unroll};
use super::row::STEEP;
use crate::factor::FactorMut;
use crate::scalar::add_compensated;
use crate::storage::Vector;
use crate::{Real, Scalar};

/// How an element of R takes in a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum UpdateForm {
    /// `r += step·x′`, with the new x. A column that the fit explains exactly leaves r untouched.
    Short,
    /// `r = keep·r + step·x`, for rows that multiply a pivot, where the short form cancels.
    Long,
    /// The short form, summed apart from r so that rounding cannot swallow it.
    Compensated,
}

impl UpdateForm {
    /// The form for pivots with these least values of d/d′.
    #[inline(always)]
    pub fn new<R: Real>(least_keeps: &[R], compensated: bool) -> Self {
        match (least_keeps.iter().any(|keep| keep.widen() < STEEP), compensated) {
            (true, _) => Self::Long,
            (_, true) if R::LONG_MEMORY.is_finite() => Self::Compensated,
            _ => Self::Short,
        }
    }
}

/// Consecutive pivots whose diagonal elements share a vector, and what each does to each row of the block.
pub(super) struct Panel<'a, T: Scalar> {
    pub depth: usize,
    /// One for each row, as the block gives it.
    pub weights: &'a [T::Real],
    pub pivots: Range<usize>,
    pub form: UpdateForm,
    pub innovations: &'a [BlockColumn<T>],
    /// w·p̄/d′
    pub steps: &'a [BlockColumn<T>],
    /// d/d′
    pub keeps: &'a [BlockColumn<T::Real>],
}

/// Neighbouring strips, each a vector of columns for every row of the block.
pub(super) struct Strips<'a, T: Scalar> {
    /// Which vector of a whole row the first one is.
    pub vector: usize,
    pub values: &'a mut [Vector<T>],
    /// Receives what is subtracted from the values, unless it is empty.
    pub predictions: &'a mut [Vector<T>],
}

/// Applies the panel to the strips.
#[inline(always)]
pub(super) fn apply<T: Scalar, S: Simd>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    panel: &Panel<'_, T>,
    Strips { mut vector, mut values, mut predictions }: Strips<'_, T>,
) {
    let height = panel.depth * Vector::<T>::LANES;
    let predicts = !T::COMPLEX && !predictions.is_empty();
    while !values.is_empty() {
        macro_rules! tiles {
            ($pivots:literal, $strips:literal, $form:ident, $predicts:literal) => {{
                let part = ..$strips * height;
                let strips = &mut Strips {
                    vector,
                    values: values.split_off_mut(part).unwrap_or_default(),
                    predictions: predictions.split_off_mut(part).unwrap_or_default(),
                };
                const FORM: u8 = UpdateForm::$form as u8;
                tiles::<T, S, $pivots, $strips, FORM, $predicts>(simd, factor, panel, strips);
                vector += $strips;
            }};
        }
        // The largest tiles that fit in the registers.
        let left = values.len() / height;
        if const { T::Real::LONG_MEMORY.is_finite() } && panel.form == UpdateForm::Compensated {
            if const { is_roomy::<S>() } {
                tiles!(8, 1, Compensated, true)
            } else {
                tiles!(2, 1, Compensated, true)
            }
        } else if panel.form == UpdateForm::Long {
            if const { is_roomy::<S>() } {
                tiles!(8, 1, Long, true)
            } else {
                tiles!(2, 1, Long, true)
            }
        } else if const { T::COMPLEX } {
            if const { is_roomy::<S>() } {
                tiles!(8, 1, Short, false)
            } else {
                tiles!(2, 1, Short, false)
            }
        } else if const { is_roomy::<S>() } {
            match (left, predicts) {
                (1, _) => tiles!(8, 1, Short, true),
                (_, true) => tiles!(8, 2, Short, true),
                (2 | 4, _) => tiles!(8, 2, Short, false),
                _ => tiles!(8, 3, Short, false),
            }
        } else if predicts {
            tiles!(4, 1, Short, true);
        } else {
            tiles!(4, 1, Short, false);
        }
    }
}

/// Applies the panel to `N` strips, `P` pivots at a time as far as they go.
#[inline(always)]
fn tiles<
    T: Scalar,
    S: Simd,
    const P: usize,
    const N: usize,
    const FORM: u8,
    const PREDICTS: bool,
>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    panel: &Panel<'_, T>,
    strips: &mut Strips<'_, T>,
) {
    let mut done = 0;
    while done < panel.pivots.len() {
        let (factor, strips) = (&mut *factor, &mut *strips);
        // Only the targets of a real model meet panels that are not whole.
        if const { T::COMPLEX } || done + P <= panel.pivots.len() {
            outlined!(
                simd,
                tile::<T, S, P, N, FORM, PREDICTS>(simd, factor, panel, strips, done..done + P)
            );
        } else {
            let rest = done..panel.pivots.len();
            outlined!(simd, tile::<T, S, P, N, FORM, PREDICTS>(simd, factor, panel, strips, rest));
        }
        done += P;
    }
}

/// Applies some of the panel's pivots, at most `P`, to `N` strips. Only if it `PREDICTS` does it
/// look whether their predictions are wanted.
#[inline(always)]
fn tile<
    T: Scalar,
    S: Simd,
    const P: usize,
    const N: usize,
    const FORM: u8,
    const PREDICTS: bool,
>(
    simd: S,
    factor: &mut FactorMut<'_, T>,
    panel: &Panel<'_, T>,
    strips: &mut Strips<'_, T>,
    own: Range<usize>,
) {
    let (depth, lanes) = (panel.depth.min(DEPTH), Vector::<T>::LANES);
    let (first, pivots) = (own.start, own.end.wrapping_sub(own.start));
    let innovations = &panel.innovations[first..][..pivots];
    let (steps, keeps) = (&panel.steps[first..][..pivots], &panel.keeps[first..][..pivots]);
    let predicts = PREDICTS && !T::COMPLEX && !strips.predictions.is_empty();
    let top = panel.pivots.start + first;
    let (corner, pitch) =
        (factor.shape.place::<T>(top, strips.vector), factor.shape.row::<T>(top).len());
    let vectors = &mut factor.vectors[corner..][..(pivots - 1) * pitch + N];
    // The `min` changes nothing, but spares each row of the tile its bounds check.
    let last = vectors.len().checked_sub(N).expect("a tile has a row");
    let place = |i: usize| (i * pitch).min(last);
    let mut r = [[Pack::zero(simd); N]; P];
    let mut change = r;
    unroll!(i in P => if i < pivots {
        let row = &vectors[place(i)..][..N];
        unroll!(c in N => r[i][c] = Pack::load(simd, &row[c]));
    });
    let count = panel.weights.len();
    let rows = first_rows::<T, N>(strips.values, depth * lanes, count);
    let mut sums = predicts.then(|| first_rows::<T, N>(strips.predictions, depth * lanes, count));
    let (mut lane, mut l) = (0, 0);
    for (row, weight) in panel.weights.iter().enumerate() {
        let (innovations, steps) =
            (RowOfColumns::new(innovations, l, lane), RowOfColumns::new(steps, l, lane));
        let (mut x, mut predicted) = ([Pack::zero(simd); N], [Pack::zero(simd); N]);
        unroll!(c in N => x[c] = Pack::load(simd, &rows[c][row]));
        if let Some(sums) = &sums {
            unroll!(c in N => predicted[c] = Pack::load(simd, &sums[c][row]));
        }
        if const { FORM == UpdateForm::Short as u8 } && weight.is_zero() {
            unroll!(i in P => if i < pivots {
                let p = Pack::splat(simd, innovations.get(i));
                unroll!(c in N => {
                    x[c] = x[c].minus_product(p, r[i][c]);
                    if predicts {
                        predicted[c] = predicted[c].plus_product(p, r[i][c]);
                    }
                });
            });
        } else {
            unroll!(i in P => if i < pivots {
                let p = Pack::splat(simd, innovations.get(i));
                let step = Pack::splat(simd, steps.get(i));
                unroll!(c in N => {
                    let before = x[c];
                    x[c] = before.minus_product(p, r[i][c]);
                    if predicts {
                        predicted[c] = predicted[c].plus_product(p, r[i][c]);
                    }
                    if const { FORM == UpdateForm::Short as u8 } {
                        r[i][c] = r[i][c].plus_product(step, x[c]);
                    } else if const { FORM == UpdateForm::Long as u8 } {
                        let keep = SimdBase::splat(simd, RowOfColumns::new(keeps, l, lane).get(i));
                        r[i][c] = r[i][c].times(keep).plus_product(step, before);
                    } else {
                        x[c] = x[c].minus_product(p, change[i][c]);
                        if predicts {
                            predicted[c] = predicted[c].plus_product(p, change[i][c]);
                        }
                        change[i][c] = change[i][c].plus_product(step, x[c]);
                    }
                });
            });
        }
        unroll!(c in N => x[c].store(&mut rows[c][row]));
        if let Some(sums) = &mut sums {
            unroll!(c in N => predicted[c].store(&mut sums[c][row]));
        }
        (lane, l) = if l + 1 == depth { (lane + 1, 0) } else { (lane, l + 1) };
    }
    unroll!(i in P => if i < pivots {
        let row = &mut vectors[place(i)..][..N];
        unroll!(c in N => {
            let at = corner + i * pitch + c;
            if const { FORM == UpdateForm::Compensated as u8 } {
                let mut correction = Pack::load(simd, &factor.corrections[at]);
                add_compensated(&mut r[i][c], &mut correction, change[i][c]);
                correction.store(&mut factor.corrections[at]);
            } else if const { FORM == UpdateForm::Long as u8 && T::Real::LONG_MEMORY.is_finite() } {
                Pack::zero(simd).store(&mut factor.corrections[at]);
            }
            r[i][c].store(&mut row[c]);
        });
    });
}

/// One row's number in each of some columns. They are a constant distance apart, so one register addresses them all.
#[derive(Clone, Copy)]
struct RowOfColumns<'a, T: Scalar>(&'a [T::Real]);

impl<'a, T: Scalar> RowOfColumns<'a, T> {
    const PARTS: usize = size_of::<Vector<T>>() / size_of::<T::Real>();

    #[inline(always)]
    fn new(columns: &'a [BlockColumn<T>], l: usize, lane: usize) -> Self {
        let start = l % DEPTH * Self::PARTS + lane % Vector::<T>::LANES;
        Self(&bytemuck::cast_slice(columns)[start..])
    }

    #[inline(always)]
    fn get(self, column: usize) -> T {
        let re = column * DEPTH * Self::PARTS;
        T::from_parts(self.0[re], self.0[re + Self::PARTS - Vector::<T>::LANES])
    }
}

/// The first `count` rows in each of `N` strips of this `height`.
#[inline(always)]
fn first_rows<T: Scalar, const N: usize>(
    mut strips: &mut [Vector<T>],
    height: usize,
    count: usize,
) -> [&mut [Vector<T>]; N] {
    let mut rows: [&mut [Vector<T>]; N] = core::array::from_fn(|_| Default::default());
    for rows in &mut rows {
        let (strip, later) = strips.split_at_mut(height);
        (*rows, strips) = (&mut strip[..count], later);
    }
    rows
}
