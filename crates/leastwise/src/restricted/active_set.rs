//! The primal active set method, for bounds and the lasso alike.
//!
//! A term is either *pinned* at a corner, which is a bound or the lasso's 0, or *free* between two
//! corners, where the penalty is linear. Each round fits the free terms, and moves towards that fit.
//! The first term to reach a corner on the way is pinned. If none does, the pinned term that the rows
//! pull hardest away from its corner is freed. If there is none, the fit is the optimum.
//!
//! Where columns are much alike, a real pull can be as small as rounding. Such a term is freed on trial,
//! and stays free only if that changes the fitted values by more than their own rounding.
//!
//! The objective never rises, and the answer is that of a direct solve. Where a move may have no length,
//! or the optimum may not be the only one, terms are freed in their order. That is Bland's rule, which
//! cannot go round in circles, and gives the weight to the earlier of two equal columns.

use leastwise_core::Scalar;

use super::free_fit::{Aim, FreeFit, zero};
use super::problem::Problem;
use super::restrictions::Restrictions;
use crate::quads::{Quad, add_multiple, dot, quads};

/// The share of its parts that rounding may add to a pull, where the factor is taken as exact.
pub(super) const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// A search takes a few rounds for each term. After so many, rounding has it going in circles.
const MOST_ROUNDS_A_TERM: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Pinned,
    /// It is free. Its sign matters only if the lasso weighs on it.
    Positive,
    Negative,
}

/// What the pulls on the pinned terms call for.
enum Verdict {
    Free(usize, Status),
    /// The same, though its pull may be only rounding.
    Try(usize, Status),
    Optimal,
    /// Other coefficients may be just as good.
    Tied,
}

/// One output's coefficients, from which its next solve starts.
#[derive(Clone, Default)]
pub(crate) struct ActiveSet {
    statuses: Vec<Status>,
    /// They always meet the restrictions.
    values: Vec<Quad>,
    /// What they add to the least value of the squared errors.
    pub excess: f64,
    aims: Vec<f64>,
    /// The objective's downward slope along each term, without the penalty.
    pulls: Vec<Quad>,
    /// The terms that were freed and could not move, since their pull was only rounding.
    stuck: Vec<usize>,
}

/// One output's problem.
#[derive(Clone, Copy)]
struct Task<'a> {
    problem: &'a Problem,
    output: usize,
    restrictions: &'a Restrictions,
    /// λ for the terms that do not drift, which is the largest.
    penalty: f64,
}

impl Task<'_> {
    #[inline(always)]
    fn slope(&self, term: usize, status: Status) -> f64 {
        let lasso =
            if self.restrictions.is_penalised(term) { self.restrictions.lasso } else { 0.0 };
        let size = lasso * self.problem.term_weights[term];
        if status == Status::Negative { -size } else { size }
    }

    /// The corners that a free term lies between.
    #[inline(always)]
    fn corners(&self, term: usize, status: Status) -> (f64, f64) {
        self.restrictions.corners(term, status == Status::Negative)
    }
}

fn free_at(value: f64) -> Status {
    if value < 0.0 { Status::Negative } else { Status::Positive }
}

impl ActiveSet {
    pub fn coefficients(&self) -> &[f64] {
        &self.values.as_flattened()[..self.statuses.len()]
    }

    /// Takes coefficients of which nothing is asked, and which therefore needed no search.
    #[inline(always)]
    pub fn take_free(&mut self, terms: usize, coefficients: impl Iterator<Item = f64>) {
        self.statuses.resize(terms, Status::Positive);
        self.values.resize(quads(terms), [0.0; 4]);
        let values = self.values.as_flattened_mut().iter_mut();
        values.zip(coefficients).for_each(|(to, value)| *to = value);
    }

    /// Finds the optimum, and leaves `fit` as that of its free terms. Returns `false` if rounding has
    /// kept it from doing so. Every solve must have the same restrictions.
    #[inline(always)]
    pub fn solve(
        &mut self,
        problem: &Problem,
        output: usize,
        restrictions: &Restrictions,
        fit: &mut FreeFit,
    ) -> bool {
        let penalty = restrictions.lasso * problem.total_weight;
        let task = Task { problem, output, restrictions, penalty };
        // Which of several optima is found must not depend on earlier solves.
        let mut is_afresh = self.statuses.is_empty();
        loop {
            if is_afresh {
                self.restart(restrictions);
            }
            match self.descend(task, fit) {
                Some(Verdict::Optimal) => return true,
                Some(_) if is_afresh => return true,
                None if is_afresh => {
                    self.restart(restrictions);
                    return false;
                }
                _ => is_afresh = true,
            }
        }
    }

    fn restart(&mut self, restrictions: &Restrictions) {
        let start = &restrictions.start;
        zero(&mut self.values, quads(start.len()));
        self.values.as_flattened_mut()[..start.len()].copy_from_slice(start);
        let status = |(term, &value): (usize, &f64)| match restrictions.is_at_corner(term, value) {
            true => Status::Pinned,
            false => free_at(value),
        };
        self.statuses.splice(.., start.iter().enumerate().map(status));
        zero(&mut self.aims, start.len());
    }

    #[inline(always)]
    fn descend(&mut self, task: Task<'_>, fit: &mut FreeFit) -> Option<Verdict> {
        let Task { problem, output, restrictions, penalty } = task;
        let mut goes_in_order = !problem.has_full_rank;
        let (mut freed, mut is_trial) = (None, false);
        self.stuck.clear();
        for _ in 0..MOST_ROUNDS_A_TERM * problem.terms {
            let Self { statuses, values, aims, .. } = self;
            let values = values.as_flattened();
            let pinned = |term: usize| (statuses[term] == Status::Pinned).then(|| values[term]);
            if let Err(term) = fit.factor(problem, output, &restrictions.equations, pinned) {
                statuses[term] = free_at(values[term]);
                continue;
            }
            let slope = |term: usize| task.slope(term, statuses[term]);
            let aim = fit.solve(problem, (penalty, slope), values, aims);
            let is_futile =
                std::mem::take(&mut is_trial) && aim == Aim::Point && self.is_at_aims(task);
            if let Some(term) = freed.take_if(|_| is_futile) {
                self.statuses[term] = Status::Pinned;
                self.stuck.push(term);
                continue;
            }
            let (length, blocked) = self.advance(task, fit, aim)?;
            goes_in_order |= length == 0.0;
            match freed.take() {
                Some(term) if length == 0.0 && blocked == Some(term) => self.stuck.push(term),
                Some(_) => self.stuck.clear(),
                None => {}
            }
            if blocked.is_none() {
                match self.judge(task, fit, goes_in_order) {
                    verdict @ (Verdict::Free(term, status) | Verdict::Try(term, status)) => {
                        (self.statuses[term], freed) = (status, Some(term));
                        is_trial = matches!(verdict, Verdict::Try(..));
                    }
                    verdict => return Some(verdict),
                }
            }
        }
        None
    }

    /// Whether going to the aims would change the fitted values by no more than rounding.
    #[cold]
    fn is_at_aims(&self, task: Task<'_>) -> bool {
        let (problem, values) = (task.problem, self.coefficients());
        let free = || (0..values.len()).filter(|&term| self.statuses[term] != Status::Pinned);
        let square = |(index, weight): (usize, &f64)| {
            let row = problem.row(index).as_flattened();
            free().map(|it| row[it] * (self.aims[it] - values[it])).sum::<f64>().energy(*weight)
        };
        let change = problem.weights.iter().enumerate().map(square).sum::<f64>().sqrt();
        change <= problem.faint_share.sqrt().max(ROUNDING) * self.fitted_size(task, 0)
    }

    /// Moves the free terms towards their aims, and pins the first that reaches a corner. Returns the
    /// share of the way that they have gone, and that term.
    #[inline(always)]
    fn advance(&mut self, task: Task<'_>, fit: &FreeFit, aim: Aim) -> Option<(f64, Option<usize>)> {
        let Self { statuses, values, aims, .. } = self;
        let values = &mut values.as_flattened_mut()[..statuses.len()];
        for (equation, &basic) in fit.basics.iter().enumerate().filter(|_| aim == Aim::Point) {
            let (low, high) = task.corners(basic, statuses[basic]);
            let within = aims[basic].max(low).min(high);
            if (within - aims[basic]).abs() <= fit.rounding_of_basic(equation, values) {
                aims[basic] = within;
            }
        }
        let step =
            |term: usize, value: f64| aims[term] - if aim == Aim::Point { value } else { 0.0 };
        let free = || (0..statuses.len()).filter(|&term| statuses[term] != Status::Pinned);
        let mut first = None;
        let mut length = f64::INFINITY;
        for term in free() {
            let (low, high) = task.corners(term, statuses[term]);
            if !aims[term].is_finite() {
                return None;
            } else if aim == Aim::Direction || aims[term] < low || aims[term] > high {
                let step = step(term, values[term]);
                let corner = if step > 0.0 { high } else { low };
                let own = ((corner - values[term]) / step).abs();
                if own < length {
                    (length, first) = (own, Some((term, corner)));
                }
            }
        }
        let Some((blocked, corner)) = first else {
            free().for_each(|term| values[term] = aims[term]);
            return (aim == Aim::Point).then_some((1.0, None));
        };
        for term in free() {
            let (low, high) = task.corners(term, statuses[term]);
            values[term] = (values[term] + length * step(term, values[term])).max(low).min(high);
        }
        (values[blocked], statuses[blocked]) = (corner, Status::Pinned);
        Some((length, Some(blocked)))
    }

    /// Works out the pulls, with the basic terms moving so as to keep the equations.
    #[inline(always)]
    fn find_pulls(&mut self, task: Task<'_>, fit: &FreeFit, first_row: usize) {
        let problem = task.problem;
        zero(&mut self.pulls, self.values.len());
        self.excess = 0.0;
        let rows = problem.weights.iter().zip(problem.targets(task.output));
        for (index, (&weight, &target)) in rows.enumerate().skip(first_row) {
            let skipped = problem.first_quad(index);
            let row = &problem.row(index)[skipped..];
            let residual = target - dot(row, &self.values[skipped..]);
            self.excess += weight * residual * residual;
            add_multiple(&mut self.pulls[skipped..], weight * residual, row);
        }
        let pulls = &mut self.pulls.as_flattened_mut()[..problem.terms];
        for (&basic, equation) in fit.basics.iter().zip(&fit.equations) {
            let multiplier = pulls[basic] - task.slope(basic, self.statuses[basic]);
            pulls.iter_mut().zip(equation).for_each(|(pull, factor)| *pull -= multiplier * factor);
        }
    }

    /// Looks for a pinned term to free, once the free ones are at their best.
    #[inline(always)]
    fn judge(&mut self, task: Task<'_>, fit: &FreeFit, goes_in_order: bool) -> Verdict {
        let Task { problem, restrictions, .. } = task;
        // A free intercept leaves its row no residual, so the means' rounding can be kept out.
        let first_row = usize::from(problem.is_triangular && restrictions.has_free_intercept());
        self.find_pulls(task, fit, first_row);
        let values = self.coefficients();
        let is_at_start = |term: usize| values[term] == restrictions.start[term];
        let is_absent = |term: usize| {
            fit.basics.is_empty() && is_at_start(term) && problem.column_size(term, 0) == 0.0
        };
        let is_settled = |term| (is_at_start(term) && restrictions.spares(term)) || is_absent(term);
        let mut is_tied = !fit.dependent_terms().all(is_settled);
        let (mut best, mut hardest, mut doubtful, mut fitted_size) = (None, 0.0, None, None);
        for (term, &value) in values.iter().enumerate() {
            if self.statuses[term] != Status::Pinned {
                continue;
            }
            let (pull, (low, high)) = (self.pulls.as_flattened()[term], restrictions.bounds[term]);
            let (above, below) = (free_at(value), free_at(value.next_down()));
            let up = if value < high { pull - task.slope(term, above) } else { f64::NEG_INFINITY };
            let down = if value > low { task.slope(term, below) - pull } else { f64::NEG_INFINITY };
            let (gain, status) = if up >= down { (up, above) } else { (down, below) };
            if gain <= 0.0 && problem.has_full_rank {
                continue;
            }
            // A column that depends on others does so only to the rounding of its values.
            let (share, from) = match problem.has_full_rank {
                true => (ROUNDING, first_row),
                false => (problem.faint_share.sqrt(), 0),
            };
            let basics = fit.basics.iter().zip(&fit.equations);
            let moved =
                basics.map(|(&it, factors)| factors[term].abs() * problem.column_size(it, from));
            let size = problem.column_size(term, from) + moved.sum::<f64>();
            let fitted = *fitted_size.get_or_insert_with(|| self.fitted_size(task, first_row));
            let rounding = share * (size * fitted + task.penalty);
            if gain <= rounding || self.stuck.contains(&term) {
                is_tied |= !problem.has_full_rank && gain >= -rounding && !is_absent(term);
                if gain > 0.0 && !self.stuck.contains(&term) {
                    doubtful.get_or_insert(Verdict::Try(term, status));
                }
            } else if goes_in_order {
                return Verdict::Free(term, status);
            } else if gain / size > hardest {
                (best, hardest) = (Some(Verdict::Free(term, status)), gain / size);
            }
        }
        best.or(doubtful).unwrap_or(if is_tied { Verdict::Tied } else { Verdict::Optimal })
    }

    /// The size of the products in the residuals, which their rounding is relative to.
    #[inline(always)]
    fn fitted_size(&self, Task { problem, output, .. }: Task<'_>, first_row: usize) -> f64 {
        let mut squares = 0.0;
        for (index, target) in problem.targets(output).iter().enumerate().skip(first_row) {
            let mut sums = [target.abs(), 0.0, 0.0, 0.0];
            let pairs = problem.row(index).iter().zip(&self.values);
            for (row, values) in pairs.skip(problem.first_quad(index)) {
                sums = std::array::from_fn(|i| sums[i] + (row[i] * values[i]).abs());
            }
            squares += sums.iter().sum::<f64>().energy(problem.weights[index]);
        }
        squares.sqrt()
    }
}
