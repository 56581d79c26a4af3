//! Taking rows into the variables that constraints leave free, and results back out of them.

use leastwise_core::Shape;

use crate::Stat;
use crate::regression::constraints::Constraints;

/// A fit's lists of statistics, and the statistics that they are of.
#[derive(Clone, Copy)]
pub(super) struct Fitted<'a> {
    pub stats: &'a [Stat],
    pub lists: &'a [Vec<f64>],
    pub shape: Shape,
}

impl Fitted<'_> {
    pub fn row(&self, stat: Stat, row: usize) -> &[f64] {
        let index = self.stats.iter().position(|&other| other == stat);
        let width = stat.width(self.shape);
        &self.lists[index.expect("it is among the fitted statistics")][row * width..][..width]
    }
}

/// The statistics of the free terms that those of the user's terms are made from.
pub(super) fn fitted_stats(stats: &[Stat]) -> Vec<Stat> {
    let mut fitted = Vec::new();
    for stat in stats {
        let needed = match stat {
            Stat::Stderr => &[Stat::Covariance][..],
            Stat::T => &[Stat::Coef, Stat::Covariance],
            Stat::P => &[Stat::Coef, Stat::Covariance, Stat::Freedom],
            _ => std::slice::from_ref(stat),
        };
        for stat in needed {
            if !fitted.contains(stat) {
                fitted.push(*stat);
            }
        }
    }
    fitted
}

impl Constraints {
    /// Sets `fitted` to x·N and `offsets` to x·θ₀. The columns of `named` and `fitted` are `stride`
    /// apart.
    pub(super) fn change_rows(
        &self,
        named: &[f64],
        fitted: &mut [f64],
        offsets: &mut [f64],
        stride: usize,
    ) {
        fitted.fill(0.0);
        offsets.fill(0.0);
        let rows = offsets.len();
        for term in usize::from(self.fitted.intercept)..self.named.terms() {
            let add = |factor: f64, sums: &mut [f64]| match term
                .checked_sub(self.named.intercept.into())
            {
                Some(feature) => {
                    let values = &named[feature * stride..][..rows];
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
                }
                None => sums.iter_mut().for_each(|sum| *sum += factor),
            };
            // Even a factor of 0 carries a missing value through.
            add(self.fixed[term], offsets);
            for share in &self.shares[term] {
                let feature = share.free - usize::from(self.fitted.intercept);
                add(share.factor, &mut fitted[feature * stride..][..rows]);
            }
        }
    }

    /// Writes one row's values of a statistic, in the user's terms. `offset` is the row's x·θ₀. A
    /// p value is left as a t value.
    pub(super) fn restore(
        &self,
        stat: Stat,
        fitted: Fitted<'_>,
        row: usize,
        offset: f64,
        to: &mut [f64],
    ) {
        let outputs = fitted.shape.outputs;
        let terms = self.named.terms();
        let free = self.free.len();
        let coefficient = |stat: Stat, term: usize, output: usize| {
            let values = fitted.row(stat, row);
            let parts = self.shares[term]
                .iter()
                .map(|share| share.factor * values[share.free * outputs + output]);
            self.fixed[term] + parts.sum::<f64>()
        };
        let covariance = |output: usize, first: usize, second: usize| {
            let values = &fitted.row(Stat::Covariance, row)[output * free * free..];
            let mut sum = 0.0;
            for a in &self.shares[first] {
                for b in &self.shares[second] {
                    sum += a.factor * b.factor * values[a.free * free + b.free];
                }
            }
            sum
        };
        let stderr = |term, output| covariance(output, term, term).abs().sqrt();
        // A coefficient that the constraints fix has nothing to test.
        let t = |term: usize, output| match self.shares[term][..] {
            [] => f64::NAN,
            _ => coefficient(Stat::Coef, term, output) / stderr(term, output),
        };
        for (index, value) in to.iter_mut().enumerate() {
            let term = index / outputs;
            let output = index % outputs;
            *value = match stat {
                Stat::Coef | Stat::CoefBefore => coefficient(stat, term, output),
                Stat::Stderr => stderr(term, output),
                Stat::T | Stat::P => t(term, output),
                Stat::Covariance => {
                    covariance(index / (terms * terms), index / terms % terms, index % terms)
                }
                Stat::Held => {
                    let held = self.shares[term]
                        .iter()
                        .map(|share| fitted.row(stat, row)[share.free * outputs]);
                    held.reduce(f64::max).unwrap_or(0.0)
                }
                Stat::Interval(_) => fitted.row(stat, row)[index] + offset,
                Stat::PredStd | Stat::Leverage if offset.is_nan() => f64::NAN,
                _ => fitted.row(stat, row)[index],
            };
        }
    }
}
