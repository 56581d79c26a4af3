//! `cov_type`: standard errors that allow for unequal noise, and for errors that are correlated.
//!
//! A row's *score* is g = w·e·x times its fade, where e is its recursive residual. Then
//!
//! ```text
//! Cov θ = A⁻¹·M·A⁻¹·n/(n − k)        M = Σᵢ Σⱼ K(i, j)·gᵢ·gⱼᵀ
//! ```
//!
//! For `"hc"`, K is 1 where i = j and otherwise 0. For `"hac"` it is Bartlett's 1 − age/L, between
//! rows that are less than L apart, so it is 1 within a step. A new row adds g·cᵀ + c·gᵀ to M, where
//! c = g/2 + Σ K·gⱼ over the earlier rows. That sum follows from the running sums of gⱼ and of age·gⱼ,
//! so a row takes O(k²) time at any L.

use leastwise_core::{CovType, Real, Scalar, Shape, StateVisitor, Window};

use super::run::{FadingMean, real, visit_reals};
use crate::model::time::Stamp;
use crate::stats::Fit;

/// New scores are scaled up, so that old ones need not be faded, until the scale reaches this.
const LARGEST_UNIT: f64 = 1e9;
/// The origin moves to the features' mean after every power of two of rows, and then this often.
const ROWS_BETWEEN_MOVES: u64 = 256;
/// The sums are rebuilt once so many scores have left, and as many as remain.
const FEWEST_LEFT: usize = 32;
/// They are also rebuilt if a score that leaves a window is this many times what remains of M.
const CANCELLATION: f64 = 1e4;
/// A variance that is a smaller share than this of the sizes of its parts is lost in rounding.
const ROUNDING: f64 = 1e-13;

/// What the recent residuals' mean square keeps over a row.
const SQUARES_FADE: f64 = 0.98;

/// The scores of one output.
#[derive(Clone)]
pub(super) struct Sandwich {
    has_intercept: bool,
    /// `None` for `"hc"`.
    lags: Option<Window>,
    window: Option<Window>,
    /// What a score that has not faded is multiplied by.
    unit: f64,
    rows: u64,
    /// The mean square of the recent residuals.
    squares: FadingMean,
    /// Half of M: added to its transpose, it gives M. The features are measured from `origin`, so
    /// that a large offset costs no digits.
    half: Vec<f64>,
    origin: Vec<f64>,
    /// The faded and weighted sum of the rows' terms.
    totals: Vec<f64>,
    /// Over the scores from `near` on: their sum, and that of each times its age at `now`.
    sum: Vec<f64>,
    aged: Vec<f64>,
    now: Stamp,
    /// The scores that may be needed again: for `"hac"` each step's sum, and otherwise each row's.
    scores: Vec<f64>,
    stamps: Vec<Stamp>,
    /// The first that is still needed, and the first that is within the lags.
    oldest: usize,
    near: usize,
    /// Working memory for g and c.
    score: Vec<f64>,
    partner: Vec<f64>,
}

impl Sandwich {
    pub fn new(shape: Shape, cov_type: CovType, window: Option<Window>) -> Self {
        let zeros = vec![0.0; shape.terms()];
        Self {
            has_intercept: shape.intercept,
            lags: match cov_type {
                CovType::Hac(Window::Steps(lags)) => Some(Window::Steps(lags.saturating_add(1))),
                CovType::Hac(span) => Some(span),
                CovType::Hc | CovType::Classical => None,
            },
            window,
            unit: 1.0,
            rows: 0,
            squares: FadingMean::default(),
            half: vec![0.0; shape.terms() * shape.terms()],
            origin: zeros.clone(),
            totals: zeros.clone(),
            sum: zeros.clone(),
            aged: zeros.clone(),
            now: Stamp::default(),
            scores: Vec::new(),
            stamps: Vec::new(),
            oldest: 0,
            near: 0,
            score: zeros.clone(),
            partner: zeros,
        }
    }

    /// Makes room for so many terms, with the features so far at `places` among the new ones.
    pub fn widen(&mut self, terms: usize, places: &[usize]) {
        let constant = usize::from(self.has_intercept);
        let old: Vec<usize> = (0..constant).chain(places.iter().map(|at| at + constant)).collect();
        let spread = |vector: &[f64]| {
            let mut wide = vec![0.0; terms];
            old.iter().zip(vector).for_each(|(&place, &value)| wide[place] = value);
            wide
        };
        let mut half = vec![0.0; terms * terms];
        for (&place, row) in old.iter().zip(self.half.chunks_exact(old.len())) {
            half[place * terms..][..terms].copy_from_slice(&spread(row));
        }
        self.half = half;
        self.scores = self.scores.chunks_exact(old.len()).flat_map(spread).collect();
        let Self { origin, totals, sum, aged, score, partner, .. } = self;
        for vector in [origin, totals, sum, aged, score, partner] {
            *vector = spread(vector);
        }
    }

    fn terms(&self) -> usize {
        self.origin.len()
    }

    /// From now on, rows outweigh those so far by a further `growth`.
    #[inline]
    pub fn fade(&mut self, growth: f64) {
        self.unit *= growth;
        if self.unit > LARGEST_UNIT {
            let scale = std::mem::replace(&mut self.unit, 1.0).recip();
            let lists = [&mut self.totals, &mut self.sum, &mut self.aged, &mut self.scores];
            lists.into_iter().flatten().for_each(|value| *value *= scale);
            self.half.iter_mut().for_each(|value| *value *= scale * scale);
        }
    }

    /// Moves on to a step, and lets go of the scores that are then too old.
    #[inline]
    pub fn pass_to(&mut self, now: Stamp) {
        if now.step == self.now.step {
            return;
        }
        let mut is_accurate = true;
        while let Some(window) = self.window
            && self.stamps.get(self.oldest).is_some_and(|&stamp| now.is_past(stamp, window))
        {
            is_accurate &= self.remove_oldest();
        }
        self.age_to(now, self.stamps.len());
        if self.window.is_none() {
            self.oldest = self.near;
        }
        if !is_accurate || self.oldest >= FEWEST_LEFT.max(self.stamps.len() - self.oldest) {
            self.rebuild();
        }
    }

    /// Adds a row of the latest step. `residual` is its recursive residual, or NaN.
    #[inline]
    pub fn add<T: Scalar>(&mut self, x: impl Iterator<Item = T>, weight: f64, residual: f64) {
        let constant = usize::from(self.has_intercept);
        self.score[0] = 1.0;
        self.score[constant..].iter_mut().zip(x).for_each(|(to, from)| *to = real(from));
        add_multiple(&mut self.totals, weight * self.unit, &self.score);
        self.rows += 1;
        if self.rows.is_power_of_two() || self.rows.is_multiple_of(ROWS_BETWEEN_MOVES) {
            self.move_origin();
        }
        // A row that determines a term is fitted exactly, but is as noisy as any other. Without a
        // score, a category that has come up once would seem to be known precisely.
        let residual = if residual.is_nan() {
            self.squares.mean.sqrt()
        } else {
            self.squares.add(SQUARES_FADE, residual * residual, 1.0);
            residual
        };
        let size = residual * weight.sqrt() * self.unit;
        self.score.iter_mut().for_each(|value| *value *= size);
        if self.lags.is_some() && self.stamps.last().is_some_and(|last| *last == self.now) {
            let last = self.scores.len() - self.terms();
            add_multiple(&mut self.scores[last..], 1.0, &self.score);
        } else if self.lags.is_some() || self.window.is_some() {
            self.scores.extend_from_slice(&self.score);
            self.stamps.push(self.now);
        }
        self.include_score();
    }

    /// Adds `score` to the running sums and to M.
    #[inline]
    fn include_score(&mut self) {
        let sums = self.sum.iter().zip(&self.aged);
        for ((partner, score), (sum, aged)) in self.partner.iter_mut().zip(&self.score).zip(sums) {
            *partner = 0.5 * score + (sum - aged);
        }
        if self.lags.is_some() {
            add_multiple(&mut self.sum, 1.0, &self.score);
        }
        self.add_product(1.0);
    }

    /// Adds a multiple of `score` times `partner` to half of M. It leaves both centred.
    #[inline]
    fn add_product(&mut self, sign: f64) {
        for vector in [&mut self.score, &mut self.partner] {
            let constant = vector[0];
            add_multiple(vector, -constant, &self.origin);
        }
        for (row, score) in self.half.chunks_exact_mut(self.origin.len()).zip(&self.score) {
            add_multiple(row, sign * score, &self.partner);
        }
    }

    /// The time between two steps, as a share of L.
    #[inline]
    fn age(&self, earlier: Stamp, later: Stamp) -> f64 {
        match self.lags {
            Some(Window::Steps(length)) => (later.step - earlier.step) as f64 / length as f64,
            Some(Window::Span(length)) => later.time.since(earlier.time) / length,
            _ => f64::INFINITY,
        }
    }

    /// Ages the running sums, which have the scores up to `end`.
    #[inline]
    fn age_to(&mut self, now: Stamp, end: usize) {
        while self.near < end && self.age(self.stamps[self.near], now) >= 1.0 {
            self.drop_nearest();
        }
        if self.near < end {
            let elapsed = self.age(self.now, now);
            add_multiple(&mut self.aged, elapsed, &self.sum);
        } else {
            self.sum.fill(0.0);
            self.aged.fill(0.0);
        }
        self.now = now;
    }

    #[inline]
    fn drop_nearest(&mut self) {
        if self.lags.is_some() {
            let age = self.age(self.stamps[self.near], self.now);
            let score = &self.scores[self.near * self.terms()..];
            add_multiple(&mut self.sum, -1.0, score);
            add_multiple(&mut self.aged, -age, score);
        }
        self.near += 1;
    }

    /// Takes the oldest score of a window out of M. Returns whether that is still accurate.
    fn remove_oldest(&mut self) -> bool {
        let terms = self.terms();
        self.score.copy_from_slice(&self.scores[self.oldest * terms..][..terms]);
        self.partner.iter_mut().zip(&self.score).for_each(|(to, from)| *to = 0.5 * from);
        for later in self.oldest + 1..self.stamps.len() {
            let age = self.age(self.stamps[self.oldest], self.stamps[later]);
            if age >= 1.0 {
                break;
            }
            add_multiple(&mut self.partner, 1.0 - age, &self.scores[later * terms..]);
        }
        self.add_product(-1.0);
        if self.near == self.oldest {
            self.drop_nearest();
        }
        self.oldest += 1;
        let diagonal = self.half.iter().step_by(terms + 1);
        self.score.iter().zip(diagonal).all(|(score, rest)| score * score <= CANCELLATION * rest)
    }

    /// Drops the scores that are done with, and sums the others afresh, so that rounding errors
    /// cannot build up.
    fn rebuild(&mut self) {
        let terms = self.terms();
        let now = self.now;
        self.scores.drain(..self.oldest * terms);
        self.stamps.drain(..self.oldest);
        self.oldest = 0;
        self.near = 0;
        if self.window.is_some() {
            self.half.fill(0.0);
        }
        for index in 0..self.stamps.len() {
            self.age_to(self.stamps[index], index);
            self.score.copy_from_slice(&self.scores[index * terms..][..terms]);
            if self.window.is_some() {
                self.include_score();
            } else {
                add_multiple(&mut self.sum, 1.0, &self.score);
            }
        }
        self.age_to(now, self.stamps.len());
    }

    /// Moves the origin to the mean of the recent rows, if there is an intercept.
    fn move_origin(&mut self) {
        let terms = self.terms();
        for term in 1..if self.has_intercept && self.totals[0] > 0.0 { terms } else { 0 } {
            let mean = self.totals[term] / self.totals[0];
            let shift = mean - std::mem::replace(&mut self.origin[term], mean);
            let (first, rest) = self.half.split_at_mut(term * terms);
            add_multiple(&mut rest[..terms], -shift, first);
            self.half.chunks_exact_mut(terms).for_each(|row| row[term] -= shift * row[0]);
        }
        // A window's mean must move on with it.
        if self.window.is_some() {
            self.totals.fill(0.0);
        }
    }

    /// Writes the covariance matrix of a fit that has these scores: all of it if it is `whole`, and
    /// otherwise its diagonal. `vectors` is working memory.
    pub fn covariance<T: Scalar>(
        &self,
        fit: Fit<'_, T>,
        output: usize,
        whole: bool,
        matrix: &mut [f64],
        vectors: &mut Vec<f64>,
    ) {
        let terms = self.terms();
        vectors.resize(terms * (terms + 2), 0.0);
        let (columns, rest) = vectors.split_at_mut(terms * terms);
        let (product, sizes) = rest.split_at_mut(terms);
        for (term, column) in columns.chunks_exact_mut(terms).enumerate() {
            for (index, to) in column.iter_mut().enumerate() {
                let value = real(fit.inverse(term * terms + index));
                *to = if value.is_nan() { 0.0 } else { value / self.unit };
            }
            column[0] += dot(column, &self.origin);
            sizes[term] = self.half[term * (terms + 1)].abs().sqrt();
        }
        let is_null = |term: usize| fit.inverse(term * (terms + 1)).is_missing();
        let scale = fit.effective_rows() / fit.degrees_of_freedom();
        let rounding = ROUNDING.max(T::Real::EPSILON * T::Real::EPSILON);
        matrix.fill(0.0);
        for (term, column) in columns.chunks_exact(terms).enumerate() {
            product.fill(0.0);
            for (row, &value) in self.half.chunks_exact(terms).zip(column) {
                add_multiple(product, value, row);
            }
            for other in if whole { 0..terms } else { term..term + 1 } {
                let value = scale * dot(product, &columns[other * terms..]);
                let value = if is_null(other) { f64::NAN } else { value };
                matrix[term * terms + other] += value;
                matrix[other * terms + term] += value;
            }
            let size: f64 = column.iter().zip(&*sizes).map(|(a, b)| a.abs() * b).sum();
            let variance = &mut matrix[term * (terms + 1)];
            if fit.held(term) > 0.0 {
                // The guard keeps what the fit knows of the term, while its scores fade away.
                let classical =
                    real(fit.inverse(term * (terms + 1))) * fit.covariance_scale(output);
                *variance = variance.max(classical);
            } else if *variance < rounding * size * size || variance.is_infinite() {
                *variance = f64::NAN;
            }
        }
    }

    /// Visits the state, which takes at most `words` words. Returns whether it is valid.
    pub fn visit(&mut self, visitor: &mut impl StateVisitor, words: usize) -> bool {
        let mut counts = [self.stamps.len(), self.near, self.oldest].map(|count| count as u64);
        counts.iter_mut().for_each(|count| visitor.count(count));
        let [count, near, oldest] = counts;
        if count > (words / (self.terms() + 3)) as u64 || near > count || oldest > near {
            return false;
        }
        self.near = near as usize;
        self.oldest = oldest as usize;
        self.stamps.resize(count as usize, Stamp::default());
        self.scores.resize(count as usize * self.terms(), 0.0);
        visitor.count(&mut self.rows);
        for value in [&mut self.unit, &mut self.squares.mean, &mut self.squares.weight] {
            visitor.real(value);
        }
        let Self { half, origin, totals, sum, aged, scores, .. } = self;
        for list in [half, origin, totals, sum, aged, scores] {
            visit_reals(list, visitor);
        }
        let mut is_valid = self.rows < 1 << 60;
        for stamp in self.stamps.iter_mut().chain([&mut self.now]) {
            visitor.count(&mut stamp.step);
            is_valid &= stamp.time.visit(visitor, true);
        }
        is_valid && self.stamps.iter().chain([&self.now]).is_sorted_by(|a, b| a.leads_to(b))
    }

    /// Whether its latest step is no later than this one.
    pub fn precedes(&self, stamp: Stamp) -> bool {
        self.now.step <= stamp.step
    }
}

#[inline(always)]
fn add_multiple(to: &mut [f64], factor: f64, from: &[f64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

#[inline(always)]
fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}
