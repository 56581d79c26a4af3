//! The optima of eight consecutive fits at once, which mostly pin the same terms.
//!
//! Each fit starts from the pins of the latest optimum. A round solves all eight, pins the terms that have passed
//! a corner, and frees those that are pulled from theirs. An answer stands only once a round has changed nothing,
//! so that the optimality conditions hold as they are written. Ties, equations and fits that lack rank are left to
//! the [active set method](super::active_set), and so are any eight that do not settle in a few rounds.

use bytemuck::{cast_slice, cast_slice_mut};
use leastwise_core::{Backend, EightFactors, Real, Scalar, Shape};

use super::restrictions::Restrictions;
use crate::engine::HeapEngine;
use crate::figure::{EightFits, Figure};

/// Changing every term at once can go round in circles. After so many rounds, only the first changes.
const BOLD_ROUNDS: usize = 4;
const MOST_ROUNDS: usize = 16;
/// With more terms, eight factors no longer stay in the cache.
const MOST_TERMS: usize = 64;
/// The active set method's work shrinks with the free terms. It is faster once so many more are pinned than
/// twice those that are free.
const MOST_SPARE_PINS: usize = 32;

/// The corners that a term lies between. They are equal if it is pinned.
#[derive(Clone, Copy)]
struct Corners {
    low: EightFits,
    high: EightFits,
}

impl Corners {
    /// `free` in the fits where the term is, and `pinned` in the others.
    #[inline(always)]
    fn if_free(self, free: EightFits, pinned: EightFits) -> EightFits {
        self.high.if_above(self.low, free, pinned)
    }

    /// The others where `excess` is above 0.
    #[inline(always)]
    fn or(self, excess: EightFits, others: Self) -> Self {
        let pick = |own, other| excess.if_above(ZERO, other, own);
        Self { low: pick(self.low, others.low), high: pick(self.high, others.high) }
    }
}

const ZERO: EightFits = EightFits([0.0; 8]);
const ONE: EightFits = EightFits([1.0; 8]);

#[derive(Default)]
pub(crate) struct EightOptima {
    factors: EightFactors,
    /// The sum of the rows' weights.
    total_weights: EightFits,
    /// How many of the fits have been loaded.
    count: usize,
    /// These are for each output, each term's.
    corners: Vec<Corners>,
    values: Vec<EightFits>,
    /// The factors with one output's pins.
    pinned: EightFactors,
    pulls: Vec<EightFits>,
    /// One feature's, for each target.
    prior: Vec<[f64; 8]>,
    /// The pivots before any ridge is added.
    own_pivots: Vec<f64>,
}

impl EightOptima {
    /// Whether it can solve the fits of a model whose terms do not drift.
    pub fn suits(restrictions: &Restrictions) -> bool {
        restrictions.equations.is_empty() && restrictions.bounds.len() <= MOST_TERMS
    }

    /// Starts each output from the pins of some coefficients that meet its restrictions.
    pub fn start<'a>(
        &mut self,
        shape: Shape,
        restrictions: &Restrictions,
        outputs: impl Iterator<Item = &'a [f64]>,
    ) {
        self.factors.resize(shape.terms(), shape.outputs / restrictions.copies());
        self.values.resize(shape.terms() * shape.outputs, ZERO);
        self.pulls.resize(shape.terms(), ZERO);
        self.corners.clear();
        self.corners.extend(outputs.flat_map(|values| values.iter().enumerate()).map(
            |(term, &value)| {
                let is_pinned = restrictions.is_at_corner(term, value);
                let (low, high) = if is_pinned {
                    (value, value)
                } else {
                    restrictions.corners(term, value < 0.0)
                };
                Corners { low: EightFits::all(low), high: EightFits::all(high) }
            },
        ));
    }

    /// Whether, from that start, it is likely to be faster than the active set method.
    pub fn pays(&self) -> bool {
        let pins =
            self.corners.iter().filter(|corners| corners.if_free(ONE, ZERO).is_zero()).count();
        let outputs = self.corners.len() / self.pulls.len();
        pins <= 2 * (self.corners.len() - pins) + MOST_SPARE_PINS * outputs
    }

    /// Takes an engine's fit as the one with this number, after all those before it. Returns `false` unless it
    /// determines every term.
    #[inline(never)]
    pub fn load<T: Scalar>(
        &mut self,
        fit: usize,
        engine: &HeapEngine<T>,
        restrictions: &Restrictions,
    ) -> bool {
        let is_determined = self.factors.load(fit, engine, restrictions.copies());
        if !restrictions.added_ridges.is_empty() {
            restrictions.alarm.check_guard(engine);
        }
        self.total_weights.0[fit] = engine.weight_sums().weights;
        self.count = fit + usize::from(is_determined);
        is_determined
    }

    /// An output's coefficients in the fit with this number.
    #[inline]
    pub fn coefficients(&self, fit: usize, output: usize) -> impl Iterator<Item = f64> {
        let terms = self.pulls.len();
        self.values[output * terms..][..terms].iter().map(move |value| value.0[fit])
    }

    /// Finds the optima of the fits that have been loaded from this engine. Returns whether all have settled.
    pub fn solve<T: Scalar>(
        &mut self,
        engine: &HeapEngine<T>,
        restrictions: &Restrictions,
    ) -> bool {
        let (backend, shape) = (engine.config().backend, engine.config().shape);
        let (lassos, copies) = (restrictions.lassos(), restrictions.copies());
        if !restrictions.added_ridges.is_empty() {
            self.own_pivots.splice(.., self.factors.pivots());
        }
        let mut all_times = 0.0;
        (0..copies / lassos).all(|turn| {
            if let Some(&times) = restrictions.added_ridges.get(turn).filter(|&&times| times > 0.0)
            {
                self.add_to_ridge(engine, times, copies);
                all_times += times;
                let pivots = self.own_pivots.iter().copied().zip(self.factors.pivots());
                restrictions.alarm.check_pivots(engine, all_times, pivots);
            }
            let mut outputs = (0..shape.outputs).filter(|output| output % copies / lassos == turn);
            outputs.all(|output| {
                self.search(backend, output, output / copies, restrictions.of_output(output))
            })
        })
    }

    /// Adds the rows of an engine's ridge once more, with so many `times` their weight.
    fn add_to_ridge<T: Scalar>(&mut self, engine: &HeapEngine<T>, times: f64, copies: usize) {
        let shape = engine.config().shape;
        let features = engine.ridge().iter().zip(engine.prior().chunks_exact(shape.outputs));
        for (feature, (ridge, prior)) in features.enumerate().rev().filter(|(_, it)| *it.0 > 0.0) {
            let (term, inverse_weight) =
                (feature + usize::from(shape.intercept), (ridge * times).recip());
            self.prior
                .splice(.., prior.iter().step_by(copies).map(|value| [value.re().widen(); 8]));
            self.factors.absorb(
                engine.config().backend,
                term,
                ONE.0,
                [inverse_weight; 8],
                &self.prior,
            );
        }
    }

    /// Finds one output's optima. It is compiled here once for each back end.
    #[inline(never)]
    fn search(
        &mut self,
        backend: Backend,
        output: usize,
        target: usize,
        restrictions: &Restrictions,
    ) -> bool {
        let terms = self.pulls.len();
        let Self { factors, total_weights, count, corners, values, pinned, pulls, .. } = self;
        let mut search = Search {
            backend,
            factors,
            target,
            restrictions,
            penalty: EightFits::all(restrictions.lasso) * *total_weights,
            corners: &mut corners[output * terms..][..terms],
            values: &mut values[output * terms..][..terms],
            pinned,
            pulls,
        };
        backend.vectorize(
            #[inline(always)]
            || search.settle(*count),
        )
    }
}

/// One output's problems.
struct Search<'a> {
    backend: Backend,
    factors: &'a EightFactors,
    target: usize,
    restrictions: &'a Restrictions,
    /// λ
    penalty: EightFits,
    corners: &'a mut [Corners],
    values: &'a mut [EightFits],
    pinned: &'a mut EightFactors,
    pulls: &'a mut [EightFits],
}

impl Search<'_> {
    /// Returns whether the first `count` fits have settled. All are then left with the pins of the last of those.
    #[inline(always)]
    fn settle(&mut self, count: usize) -> bool {
        for round in 0..MOST_ROUNDS {
            self.solve();
            let changes = self.move_pins(round < BOLD_ROUNDS);
            if (0..count).all(|fit| changes.0[fit] == 0.0) {
                for Corners { low, high } in self.corners.iter_mut() {
                    (*low, *high) =
                        (EightFits::all(low.0[count - 1]), EightFits::all(high.0[count - 1]));
                }
                return true;
            }
        }
        false
    }

    /// The lasso's slope along a term: upward where `side` is above 0, and otherwise downward.
    #[inline(always)]
    fn slope(&self, term: usize, side: EightFits) -> EightFits {
        let size = if self.restrictions.is_penalised(term) { self.penalty } else { ZERO };
        side.if_above(ZERO, size, ZERO - size)
    }

    /// Fits the free terms, and finds the pulls on those that are pinned.
    #[inline(always)]
    fn solve(&mut self) {
        let mut has_pins = false;
        for (term, &corners) in self.corners.iter().enumerate().rev() {
            self.values[term] = self.slope(term, corners.high);
            let is_pinned = corners.if_free(ZERO, ONE);
            if is_pinned.is_zero() {
                continue;
            } else if !std::mem::replace(&mut has_pins, true) {
                self.pinned.copy_from(self.factors, self.target);
            }
            let value = corners.if_free(ZERO, corners.low);
            self.pinned.absorb(self.backend, term, is_pinned.0, (ONE - is_pinned).0, &[value.0]);
        }
        let (factors, target) =
            if has_pins { (&*self.pinned, 0) } else { (self.factors, self.target) };
        factors.solve(self.backend, target, cast_slice_mut(self.values));
        if has_pins {
            // Rounding must not move a term that is pinned.
            for (value, corners) in self.values.iter_mut().zip(&*self.corners) {
                *value = corners.if_free(*value, corners.low);
            }
            // A free intercept leaves its row no residual, so the means' rounding can be kept out.
            let first = usize::from(self.restrictions.has_free_intercept());
            let (values, pulls) = (cast_slice(self.values), cast_slice_mut(self.pulls));
            self.factors.find_pulls(self.backend, self.target, first, values, pulls);
        } else {
            self.pulls.fill(ZERO);
        }
    }

    /// Pins and frees the terms that break the optimality conditions: all of them if it `is_bold`, and otherwise
    /// each fit's first. Returns how many those are, or NaN for a fit whose numbers are not finite.
    #[inline(always)]
    fn move_pins(&mut self, is_bold: bool) -> EightFits {
        let mut changes = ZERO;
        for term in 0..self.corners.len() {
            let (own, value, pull) = (self.corners[term], self.values[term], self.pulls[term]);
            let span = |is_negative| {
                let (low, high) = self.restrictions.corners(term, is_negative);
                Corners { low: EightFits::all(low), high: EightFits::all(high) }
            };
            let above = span(false).or(ZERO - value, span(true));
            let below = span(true).or(value, span(false));
            let up = above.high.if_above(value, pull - self.slope(term, above.high), ZERO);
            let down = value.if_above(below.low, self.slope(term, below.high) - pull, ZERO);
            let moves = [
                (own.if_free(value - own.high, ZERO), Corners { low: own.high, ..own }),
                (own.if_free(own.low - value, ZERO), Corners { high: own.low, ..own }),
                (own.if_free(ZERO, up), above),
                (own.if_free(ZERO, down), below),
            ];
            for (excess, corners) in moves {
                let excess = if is_bold { excess } else { changes.if_above(ZERO, ZERO, excess) };
                self.corners[term] = self.corners[term].or(excess, corners);
                changes = changes + excess.if_above(ZERO, ONE, ZERO);
            }
            changes = changes + (value + pull) * ZERO;
        }
        changes
    }
}
