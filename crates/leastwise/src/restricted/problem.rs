//! The weighted rows that a restricted fit is solved from.

use std::array::from_fn;

use leastwise_core::{FactorRow, Real, Scalar};

use crate::engine::HeapEngine;
use crate::quads::{Quad, quads};

#[derive(Default)]
pub(crate) struct Problem {
    pub terms: usize,
    /// The quads in a row.
    width: usize,
    /// What follows a row's last term is finite, and is only ever multiplied by 0.
    rows: Vec<Quad>,
    pub(super) weights: Vec<f64>,
    /// For each output, each row's target.
    targets: Vec<f64>,
    /// The sum of the weights of the rows that these stand for.
    pub total_weight: f64,
    /// The same for each term, since a term that drifts has rows fade faster.
    pub(super) term_weights: Vec<f64>,
    /// Whether row i has zeros before a 1 in column i, as a factor's has.
    pub(super) is_triangular: bool,
    /// Whether every column adds something to those before it, so that there is one optimum.
    pub has_full_rank: bool,
    /// What is left of a column is rounding if it is under this share of its sum of squares.
    pub(super) faint_share: f64,
}

impl Problem {
    pub(super) fn of_equations(equations: &[Vec<f64>], terms: usize) -> Self {
        let width = quads(terms);
        let mut rows = vec![[0.0; 4]; equations.len() * width];
        for (row, equation) in rows.chunks_exact_mut(width).zip(equations) {
            row.as_flattened_mut()[..terms].copy_from_slice(&equation[..terms]);
        }
        Self {
            terms,
            width,
            rows,
            weights: vec![1.0; equations.len()],
            term_weights: vec![0.0; terms],
            targets: equations.iter().map(|equation| equation[terms]).collect(),
            faint_share: (64.0 * f64::EPSILON).powi(2),
            ..Self::default()
        }
    }

    /// Takes the rows of an engine's factor. Returns whether they differ from those that it had.
    #[inline(always)]
    pub fn load<T: Scalar>(&mut self, engine: &HeapEngine<T>) -> bool {
        let shape = engine.config().shape;
        let terms = shape.terms();
        let has_changed = (self.terms, self.targets.len()) != (terms, terms * shape.outputs);
        if has_changed {
            *self = Self {
                terms,
                width: quads(terms),
                rows: vec![[0.0; 4]; terms * quads(terms)],
                weights: vec![0.0; terms],
                term_weights: vec![0.0; terms],
                targets: vec![0.0; terms * shape.outputs],
                is_triangular: !engine.is_reordered(),
                faint_share: T::Real::FAINT_SHARE,
                ..Self::default()
            };
        }
        let total_weight = engine.weight_sums().weights;
        let mut changes = [u64::from(has_changed || total_weight != self.total_weight); 4];
        self.total_weight = total_weight;
        let drifts = engine.config().drifting > 0;
        // Rows and columns both go by term, whatever their places in the factor.
        for (place, FactorRow { pivot, first, values, .. }) in engine.factor_rows().enumerate() {
            let i = engine.term_at(place);
            let mut set = |to: &mut f64, value: f64| {
                changes[0] |= to.to_bits() ^ value.to_bits();
                *to = value;
            };
            set(&mut self.weights[i], pivot);
            set(
                &mut self.term_weights[i],
                if drifts { engine.weights_at(place) } else { total_weight },
            );
            for (output, value) in values[terms - first..][..shape.outputs].iter().enumerate() {
                set(&mut self.targets[output * terms + i], value.widen());
            }
            let row = &mut self.rows[i * self.width..][..self.width];
            if !self.is_triangular {
                for j in place..terms {
                    set(&mut row.as_flattened_mut()[engine.term_at(j)], values[j - first].widen());
                }
                continue;
            }
            for (to, from) in row[first / 4..].iter_mut().zip(values.as_chunks::<4>().0) {
                let (before, after) = (*to, from.map(Real::widen));
                changes =
                    from_fn(|lane| changes[lane] | before[lane].to_bits() ^ after[lane].to_bits());
                *to = after;
            }
        }
        self.has_full_rank = self.weights.iter().all(|&weight| weight > 0.0);
        changes != [0; 4]
    }

    /// Whether a term's column adds nothing to those before it.
    pub fn is_undetermined(&self, term: usize) -> bool {
        self.weights[term] == 0.0
    }

    #[inline(always)]
    pub(super) fn row(&self, index: usize) -> &[Quad] {
        &self.rows[index * self.width..][..self.width]
    }

    /// The first of a row's quads that may hold anything but 0.
    #[inline(always)]
    pub(super) fn first_quad(&self, row: usize) -> usize {
        if self.is_triangular { row / 4 } else { 0 }
    }

    #[inline(always)]
    pub(super) fn targets(&self, output: usize) -> &[f64] {
        &self.targets[output * self.weights.len()..][..self.weights.len()]
    }

    /// The root of a column's weighted sum of squares, over the rows from `first` on.
    #[inline(always)]
    pub(super) fn column_size(&self, term: usize, first: usize) -> f64 {
        let end = if self.is_triangular { term + 1 } else { self.weights.len() };
        let square = |row: usize| self.row(row).as_flattened()[term].energy(self.weights[row]);
        (first..end).map(square).sum::<f64>().sqrt()
    }
}
