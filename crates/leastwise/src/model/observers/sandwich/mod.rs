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
//! so a row takes O(k²) time at any L. Many rows of a wide model go in a [sweep] instead.
//!
//! Where `"hac"` has n rows in G steps, the covariance is further multiplied by G/(G − 1)·(n − 1)/n.

mod sweep;

use std::array::from_fn;

use leastwise_core::{Backend, Chunk, Config, CovType, Matrix, Scalar, StateVisitor, Window};

pub(super) use self::sweep::{SweepPart, SweepSpace};
use super::clusters::Clusters;
use super::parts::{FadingMean, SavedLimits, real, visit_reals};
use crate::model::distance::Distance;
use crate::model::time::Stamp;
use crate::quads::{Quad, add_multiple, dot, quads};
use crate::stats::Record;

/// New scores are scaled up, so that old ones need not be faded, until the scale reaches this.
const LARGEST_UNIT: f64 = 1e9;
/// The origin moves to the features' mean after every power of two of rows, and then about this often.
const ROWS_BETWEEN_MOVES: u64 = 256;
/// The sums are rebuilt once so many scores have left, and as many as remain.
const FEWEST_LEFT: usize = 32;
/// They are also rebuilt if a score that leaves a window, or a move of its origin, takes this many
/// times as much from M as remains.
const CANCELLATION: f64 = 1e4;
/// A variance that is a smaller share than this of the sizes of its parts is lost in rounding.
const ROUNDING: f64 = 1e-13;
/// So is one that is a smaller share than this of the classical variance: its term has no scores.
const NO_SCORES: f64 = 1e-18;

/// What the recent residuals' mean square keeps over a row.
const SQUARES_FADE: f64 = 0.98;

/// A row that has been learned, or skipped if its weight is 0.
#[derive(Clone, Copy)]
pub(super) struct ScoredRow<'a> {
    pub terms: &'a [Quad],
    pub weight: f64,
    /// Its recursive residual, or NaN.
    pub residual: f64,
    /// How much it outweighs the row before.
    pub growth: f64,
    pub stamp: Stamp,
    pub window: Option<&'a Distance>,
}

/// The scores of one output. Each vector, and each row of a matrix, is padded to whole quads.
#[derive(Clone)]
pub(super) struct Sandwich {
    terms: usize,
    has_intercept: bool,
    /// `None` for `"hc"`.
    lags: Option<Window>,
    /// L, which is 0 for `"hc"`.
    length: f64,
    /// 1/L, as far as that is finite.
    rate: f64,
    has_window: bool,
    /// What a score that has not faded is multiplied by.
    unit: f64,
    rows: u64,
    /// The mean square of the recent residuals.
    squares: FadingMean,
    /// Half of M: added to its transpose, it gives M. The features are measured from `origin`, so
    /// that a large offset costs no digits.
    half: Vec<Quad>,
    origin: Vec<Quad>,
    /// The faded and weighted sum of the rows' terms.
    totals: Vec<Quad>,
    /// Over the scores from `near` on: their sum, and that of each times its age at `now`.
    sum: Vec<Quad>,
    aged: Vec<Quad>,
    now: Stamp,
    /// The scores that may be needed again: for `"hac"` each step's sum, and otherwise each row's.
    scores: Vec<Quad>,
    stamps: Vec<Stamp>,
    /// The first that is still needed, and the first that is within the lags.
    oldest: usize,
    near: usize,
    clusters: Clusters,
    /// Working memory for g and c.
    score: Vec<Quad>,
    partner: Vec<Quad>,
    backend: Backend,
}

impl Sandwich {
    pub fn new(&Config { shape, cov_type, window, backend, .. }: &Config) -> Self {
        let zeros = vec![[0.0; 4]; quads(shape.terms())];
        let lags = match cov_type {
            CovType::Hac(Window::Steps(lags)) => Some(Window::Steps(lags.saturating_add(1))),
            CovType::Hac(span) => Some(span),
            CovType::Hc | CovType::Classical => None,
        };
        let length = match lags {
            Some(Window::Steps(length)) => length as f64,
            Some(Window::Span(length)) => length,
            _ => 0.0,
        };
        Self {
            terms: shape.terms(),
            has_intercept: shape.intercept,
            lags,
            length,
            rate: length.recip().min(f64::MAX),
            has_window: window.is_some(),
            unit: 1.0,
            rows: 0,
            squares: FadingMean::default(),
            half: zeros.repeat(shape.terms()),
            origin: zeros.clone(),
            totals: zeros.clone(),
            sum: zeros.clone(),
            aged: zeros.clone(),
            now: Stamp::default(),
            scores: Vec::new(),
            stamps: Vec::new(),
            oldest: 0,
            near: 0,
            clusters: Clusters::default(),
            score: zeros.clone(),
            partner: zeros,
            backend,
        }
    }

    /// The same with other terms. For each, `sources` has the one that it was, unless it is new.
    pub fn with_terms(&self, sources: &[Option<usize>]) -> Self {
        let spread = |vector: &[Quad]| {
            let mut wide = vec![[0.0; 4]; quads(sources.len())];
            for (to, source) in wide.as_flattened_mut().iter_mut().zip(sources) {
                *to = source.map_or(0.0, |term| vector.as_flattened()[term]);
            }
            wide
        };
        let zeros = vec![[0.0; 4]; self.width()];
        let row = |source: &Option<usize>| {
            source.map_or(&zeros[..], |term| &self.half[term * self.width()..])
        };
        let mut new = Self { terms: sources.len(), ..self.clone() };
        new.half = sources.iter().map(row).flat_map(spread).collect();
        new.scores = self.scores.chunks_exact(self.width()).flat_map(spread).collect();
        let Self { origin, totals, sum, aged, score, partner, .. } = &mut new;
        for vector in [origin, totals, sum, aged, score, partner] {
            *vector = spread(vector);
        }
        new
    }

    /// The quads in a vector.
    #[inline]
    fn width(&self) -> usize {
        self.origin.len()
    }

    /// The quads from one row's terms to the next's, which make whole cache lines.
    #[inline]
    pub fn stride(&self) -> usize {
        self.width().next_multiple_of(2)
    }

    /// Element (i, i) of `half`.
    fn diagonal(&self, i: usize) -> f64 {
        self.half[i * self.width()..].as_flattened()[i]
    }

    /// From now on, rows outweigh those so far by a further `growth`.
    #[inline]
    pub fn fade(&mut self, growth: f64) {
        let rescales = self.will_rescale(growth);
        self.unit *= growth;
        if rescales {
            let scale = std::mem::replace(&mut self.unit, 1.0).recip();
            let lists = [&mut self.totals, &mut self.sum, &mut self.aged, &mut self.scores];
            lists.into_iter().flatten().flatten().for_each(|value| *value *= scale);
            self.half.iter_mut().flatten().for_each(|value| *value *= scale * scale);
            self.clusters.scale(scale);
        }
    }

    #[inline(always)]
    fn will_rescale(&self, growth: f64) -> bool {
        self.unit * growth > LARGEST_UNIT
    }

    /// Takes in the next row.
    #[inline(always)]
    pub fn learn(&mut self, row: ScoredRow<'_>) {
        // A narrow model spends most of its time on loop counters unless its width is a constant.
        match self.width() {
            1 => self.learn_sized(row, 1),
            2 => self.learn_sized(row, 2),
            width => self.learn_sized(row, width),
        }
    }

    #[inline(always)]
    fn learn_sized(&mut self, row: ScoredRow<'_>, width: usize) {
        self.fade(row.growth);
        self.pass_to(row.stamp, row.window, width);
        if row.weight > 0.0 {
            self.add(row, width);
        }
    }

    /// Moves on to a step, and lets go of the scores that are then too old.
    #[inline(always)]
    fn pass_to(&mut self, now: Stamp, window: Option<&Distance>, width: usize) {
        if now.step == self.now.step {
            return;
        }
        let mut is_accurate = true;
        while let Some(window) = window
            && self.stamps.get(self.oldest).is_some_and(|&stamp| now.has_passed(window)(stamp))
        {
            is_accurate &= self.remove_oldest();
        }
        self.age_to(now, self.stamps.len(), width);
        if !self.has_window {
            self.oldest = self.near;
        }
        if !is_accurate || self.oldest >= FEWEST_LEFT.max(self.stamps.len() - self.oldest) {
            self.rebuild();
        }
    }

    /// Copies the terms of some rows to `spare`, a [stride](Sandwich::stride) apart.
    #[inline(always)]
    pub fn terms_of<'a, T: Scalar>(
        &self,
        x: Matrix<'_, T>,
        spare: &'a mut Vec<Chunk>,
    ) -> &'a [Quad] {
        spare.clear();
        spare.resize(x.rows() * self.stride() / 2, Chunk::ZERO);
        let (values, width) = (bytemuck::cast_slice_mut(spare), 4 * self.stride());
        values.iter_mut().step_by(width).for_each(|constant| *constant = 1.0);
        x.convert_rows_to(values, width, usize::from(self.has_intercept), real);
        bytemuck::cast_slice(spare)
    }

    /// Adds a row of the latest step.
    #[inline(always)]
    fn add(&mut self, row: ScoredRow<'_>, width: usize) {
        let (terms, joins) = (&row.terms[..width], self.joins(self.stamps.last()));
        add_multiple(&mut self.totals[..width], row.weight * self.unit, terms);
        let size = self.count_row(row, joins);
        if self.is_move_due() {
            self.move_origin();
        }
        self.score[..width]
            .iter_mut()
            .zip(terms)
            .for_each(|(to, from)| *to = from.map(|term| term * size));
        if joins {
            let last = self.scores.len() - width;
            add_multiple(&mut self.scores[last..], 1.0, &self.score);
        } else if self.lags.is_some() || self.has_window {
            self.scores.extend_from_slice(&self.score[..width]);
            self.stamps.push(self.now);
        }
        self.include_score(width);
    }

    /// Whether the latest row is one that moves the origin.
    #[inline(always)]
    fn is_move_due(&self) -> bool {
        self.rows.is_power_of_two() || self.rows.is_multiple_of(ROWS_BETWEEN_MOVES)
    }

    /// Whether a new score is to be added to the `last` one, being of its step.
    #[inline(always)]
    fn joins(&self, last: Option<&Stamp>) -> bool {
        self.lags.is_some() && last == Some(&self.now)
    }

    /// Counts a row of the latest step. Returns the multiple of its terms that is its score.
    #[inline(always)]
    fn count_row(&mut self, ScoredRow { weight, residual, .. }: ScoredRow<'_>, joins: bool) -> f64 {
        self.rows += 1;
        if joins {
            self.clusters.join(self.now.step, self.unit, self.has_window);
        }
        // A row that determines a term is fitted exactly, but is as noisy as any other. Without a
        // score, a category that has come up once would seem to be known precisely.
        let residual = if residual.is_nan() {
            self.squares.mean.sqrt()
        } else {
            self.squares.add(SQUARES_FADE, residual * residual, 1.0);
            residual
        };
        residual * weight.sqrt() * self.unit
    }

    /// Adds `score` to the running sums and to M.
    #[inline(always)]
    fn include_score(&mut self, width: usize) {
        let share = f64::from(self.lags.is_some());
        let sums = self.sum[..width].iter_mut().zip(&self.aged[..width]);
        for ((partner, &score), (sum, &aged)) in
            self.partner[..width].iter_mut().zip(&self.score[..width]).zip(sums)
        {
            let before = *sum;
            *partner = from_fn(|i| 0.5 * score[i] + (before[i] - aged[i]));
            *sum = from_fn(|i| before[i] + share * score[i]);
        }
        self.add_product(1.0, width);
    }

    /// Adds a multiple of `score` times `partner` to half of M. It leaves both centred.
    #[inline(always)]
    fn add_product(&mut self, sign: f64, width: usize) {
        for vector in [&mut self.score[..width], &mut self.partner[..width]] {
            let constant = vector[0][0];
            add_multiple(vector, -constant, &self.origin);
        }
        let mut rows = &mut self.half[..];
        for score in &self.score.as_flattened()[..self.terms] {
            let row;
            (row, rows) = rows.split_at_mut(width);
            add_multiple(row, sign * score, &self.partner);
        }
    }

    /// The time between two steps, in the unit of L.
    #[inline(always)]
    fn elapsed(&self, earlier: Stamp, later: Stamp) -> f64 {
        match self.lags {
            Some(Window::Span(_)) => later.time.since(earlier.time),
            _ => (later.step - earlier.step) as i64 as f64,
        }
    }

    /// The same as a share of L. It is exactly 1 from L on.
    #[inline(always)]
    fn age(&self, earlier: Stamp, later: Stamp) -> f64 {
        let time = self.elapsed(earlier, later);
        if time < self.length { time * self.rate } else { 1.0 }
    }

    /// Ages the running sums, which have the scores up to `end`.
    #[inline(always)]
    fn age_to(&mut self, now: Stamp, end: usize, width: usize) {
        while self.near < end && self.age(self.stamps[self.near], now) >= 1.0 {
            self.drop_nearest(width);
        }
        if self.near < end {
            let elapsed = self.age(self.now, now);
            add_multiple(&mut self.aged[..width], elapsed, &self.sum);
        } else {
            self.sum[..width].fill([0.0; 4]);
            self.aged[..width].fill([0.0; 4]);
        }
        self.now = now;
    }

    #[inline(always)]
    fn drop_nearest(&mut self, width: usize) {
        if self.lags.is_some() {
            let age = self.age(self.stamps[self.near], self.now);
            let score = &self.scores[self.near * width..];
            add_multiple(&mut self.sum[..width], -1.0, score);
            add_multiple(&mut self.aged[..width], -age, score);
        }
        self.near += 1;
    }

    /// Takes the oldest score of a window out of M. Returns whether that is still accurate.
    fn remove_oldest(&mut self) -> bool {
        let width = self.width();
        self.score.copy_from_slice(&self.scores[self.oldest * width..][..width]);
        self.partner.iter_mut().zip(&self.score).for_each(|(to, from)| *to = from.map(|g| 0.5 * g));
        for later in self.oldest + 1..self.stamps.len() {
            let age = self.age(self.stamps[self.oldest], self.stamps[later]);
            if age >= 1.0 {
                break;
            }
            add_multiple(&mut self.partner, 1.0 - age, &self.scores[later * width..]);
        }
        self.add_product(-1.0, width);
        if self.near == self.oldest {
            self.drop_nearest(width);
        }
        self.clusters.leave(self.stamps[self.oldest].step);
        self.oldest += 1;
        let mut scores = self.score.as_flattened()[..self.terms].iter().enumerate();
        scores.all(|(term, score)| score * score <= CANCELLATION * self.diagonal(term))
    }

    /// Drops the scores that are done with, and sums the others afresh, so that rounding errors
    /// cannot build up.
    fn rebuild(&mut self) {
        let width = self.width();
        let now = self.now;
        self.scores.drain(..self.oldest * width);
        self.stamps.drain(..self.oldest);
        self.oldest = 0;
        self.near = 0;
        if self.has_window {
            self.half.fill([0.0; 4]);
        }
        for index in 0..self.stamps.len() {
            self.age_to(self.stamps[index], index, width);
            self.score.copy_from_slice(&self.scores[index * width..][..width]);
            if self.has_window {
                self.include_score(width);
            } else {
                add_multiple(&mut self.sum, 1.0, &self.score);
            }
        }
        self.age_to(now, self.stamps.len(), width);
    }

    /// Moves the origin to the mean of the recent rows, if there is an intercept.
    fn move_origin(&mut self) {
        let is_accurate = !(self.has_intercept && self.totals[0][0] > 0.0) || self.centre_on_mean();
        // A window's mean must move on with it.
        if self.has_window {
            self.totals.fill([0.0; 4]);
            if !is_accurate {
                self.rebuild();
            }
        }
    }

    /// Moves the origin by some s, which takes s·vᵀ + v·sᵀ from M. Here v is M's first column less s times half its
    /// first element. Returns whether M is still accurate.
    fn centre_on_mean(&mut self) -> bool {
        let width = 4 * self.width();
        let Self { half, origin, totals, score: shifts, partner: v, terms, backend, .. } = self;
        let [half, origin, totals, shifts, v] =
            [half, origin, totals, shifts, v].map(|it| it.as_flattened_mut());
        for term in 0..*terms {
            let mean = if term == 0 { 0.0 } else { totals[term] / totals[0] };
            shifts[term] = mean - std::mem::replace(&mut origin[term], mean);
            v[term] = (half[term] + half[term * width]) - half[0] * shifts[term];
        }
        let mut is_accurate = true;
        backend.vectorize(
            #[inline(always)]
            || {
                // Only the sum of `half` and its transpose matters, so one triangle can take all the change.
                for (term, row) in half.chunks_exact_mut(width).enumerate() {
                    let (before, own_shift, own_v) = (row[term], shifts[term], v[term]);
                    for (element, (shift, v)) in row[..term].iter_mut().zip(shifts.iter().zip(&*v))
                    {
                        *element -= own_shift * v + own_v * shift;
                    }
                    row[term] -= own_shift * own_v;
                    is_accurate &= before <= CANCELLATION * row[term];
                }
            },
        );
        is_accurate
    }

    /// The effective number of steps in a fit that has these scores, or for `"hc"` that of rows.
    pub fn effective_steps(&self, fit: Record<'_>) -> f64 {
        // A file from before steps were counted has each of its rows for a step.
        let most = if self.lags.is_some() { self.now.step as f64 } else { f64::INFINITY };
        self.clusters.effective_steps(fit, self.unit).min(most)
    }

    /// Writes the covariance matrix of a fit that has these scores: all of it if it is `whole`, and
    /// otherwise its diagonal. `vectors` is working memory.
    pub fn covariance(
        &self,
        fit: Record<'_>,
        output: usize,
        whole: bool,
        matrix: &mut [f64],
        vectors: &mut Vec<Quad>,
    ) {
        let terms = self.terms;
        let width = self.width();
        vectors.resize(width * (terms + 2), [0.0; 4]);
        let (columns, rest) = vectors.split_at_mut(terms * width);
        let (product, sizes) = rest.split_at_mut(width);
        let shrinkage = self.unit.recip();
        for term in 0..terms {
            let element = |index: usize| {
                let value = if index < terms {
                    fit.inverse_part(output, term * terms + index, 0)
                } else {
                    0.0
                };
                if value.is_nan() { 0.0 } else { value * shrinkage }
            };
            let column = &mut columns[term * width..][..width];
            for (index, quad) in column.iter_mut().enumerate() {
                *quad = from_fn(|i| element(4 * index + i));
            }
            column[0][0] += dot(column, &self.origin);
            sizes.as_flattened_mut()[term] = self.diagonal(term).abs().sqrt();
        }
        let is_null = |term: usize| fit.inverse_part(output, term * (terms + 1), 0).is_nan();
        let steps = self.effective_steps(fit);
        let clustering = if steps > 1.0 + 1e-6 { steps / (steps - 1.0) } else { f64::NAN };
        let scale = clustering * (fit.effective_rows() - 1.0) / fit.degrees_of_freedom(output);
        matrix.fill(0.0);
        for term in 0..terms {
            let column = &columns[term * width..][..width].as_flattened()[..terms];
            for (index, quad) in product.iter_mut().enumerate() {
                *quad = column.iter().enumerate().fold([0.0; 4], |sum, (row, value)| {
                    let elements = self.half[row * width + index];
                    from_fn(|i| sum[i] + value * elements[i])
                });
            }
            for other in if whole { 0..terms } else { term..term + 1 } {
                let value = scale * dot(product, &columns[other * width..]);
                let value = if is_null(other) { f64::NAN } else { value };
                matrix[term * terms + other] += value;
                matrix[other * terms + term] += value;
            }
            let size: f64 = column.iter().zip(sizes.as_flattened()).map(|(a, b)| a.abs() * b).sum();
            let variance = &mut matrix[term * (terms + 1)];
            let classical =
                fit.inverse_part(output, term * (terms + 1), 0) * fit.covariance_scale(output);
            let least = ROUNDING * size * size + NO_SCORES * classical;
            if fit.held(term) > 0.0 {
                // The guard keeps what the fit knows of the term, while its scores fade away.
                *variance = variance.max(classical);
            } else if *variance < least || variance.is_infinite() {
                *variance = f64::NAN;
            }
        }
    }

    /// Visits the state, and returns whether it is valid.
    pub fn visit(
        &mut self,
        visitor: &mut impl StateVisitor,
        SavedLimits { words, now, .. }: SavedLimits,
    ) -> bool {
        let mut counts = [self.stamps.len(), self.near, self.oldest].map(|count| count as u64);
        counts.iter_mut().for_each(|count| visitor.count(count));
        let [count, near, oldest] = counts;
        if count > (words / (self.terms + 3)) as u64 || near > count || oldest > near {
            return false;
        }
        self.near = near as usize;
        self.oldest = oldest as usize;
        self.stamps.resize(count as usize, Stamp::default());
        self.scores.resize(count as usize * self.width(), [0.0; 4]);
        visitor.count(&mut self.rows);
        for value in [&mut self.unit, &mut self.squares.mean, &mut self.squares.weight] {
            visitor.real(value);
        }
        let width = self.width();
        let Self { terms, half, origin, totals, sum, aged, scores, .. } = self;
        for list in [half, origin, totals, sum, aged, scores] {
            for vector in list.chunks_exact_mut(width) {
                visit_reals(&mut vector.as_flattened_mut()[..*terms], visitor);
            }
        }
        let mut is_valid = self.rows < 1 << 60;
        for stamp in self.stamps.iter_mut().chain([&mut self.now]) {
            visitor.count(&mut stamp.step);
            is_valid &= stamp.time.visit(visitor, true);
        }
        if self.lags.is_some() {
            is_valid &= visitor.section(b"clu", |visitor| self.clusters.visit(visitor, words))
                != Some(false);
        }
        let is_in_order = self.stamps.iter().chain([&self.now]).is_sorted_by(|a, b| a.leads_to(b));
        is_valid && is_in_order && self.now.step <= now.step
    }
}
