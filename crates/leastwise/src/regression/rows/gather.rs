//! Gathering some rows of one group into the layout that a model takes.

use std::ops::Range;

use leastwise_core::{Error, Matrix};

use super::lags::{Bridged, LagHistory, Latest};
use super::picks::{Picks, ScatteredRows};
use super::source::Source;
use crate::model::{Stepping, Time};
use crate::regression::plan::Plan;
use crate::regression::table::levels::NO_LEVEL;
use crate::settings::Slopes;

/// Consecutive rows of one group, with their lags.
#[derive(Clone, Copy)]
pub(crate) struct Gathered<'a> {
    pub x: Matrix<'a, f64>,
    pub y: Matrix<'a, f64>,
    /// The features in the user's terms. They are `x`, unless there are constraints.
    pub named: Matrix<'a, f64>,
    /// With constraints, the part of each row's targets that they fix, which `y` is without.
    pub offsets: &'a [f64],
    pub weights: Option<&'a [f64]>,
    /// The lags that are bridged. A slice has none.
    pub bridged: &'a [Bridged],
    pub stepping: Stepping<'a>,
}

impl Gathered<'_> {
    pub fn len(&self) -> usize {
        self.x.rows()
    }

    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self {
            x: self.x.slice(rows.clone()),
            y: self.y.slice(rows.clone()),
            named: self.named.slice(rows.clone()),
            offsets: self.offsets.get(rows.clone()).unwrap_or_default(),
            weights: self.weights.map(|weights| &weights[rows.clone()]),
            bridged: &[],
            stepping: self.stepping.slice(rows),
        }
    }
}

/// Memory for gathered rows, a column after another: the features, the targets, the weights, and the
/// columns that lags are taken from.
#[derive(Default)]
pub(crate) struct Gatherer {
    values: Vec<f64>,
    times: Vec<Time>,
    bridged: Vec<Bridged>,
    /// With constraints, the features that are fitted.
    fitted: Vec<f64>,
    offsets: Vec<f64>,
}

impl Gatherer {
    /// Gathers the rows, and moves `history` on past them.
    #[inline]
    pub fn gather(
        &mut self,
        plan: &Plan,
        source: &Source<'_>,
        picks: &Picks<'_>,
        history: &mut LagHistory,
        scattered: &mut ScatteredRows,
    ) -> Result<Gathered<'_>, Error> {
        let (shape, rows) = (plan.named_shape(), picks.len());
        // An odd number of cache lines keeps the columns out of each other's cache sets.
        let stride = rows.next_multiple_of(16) + 8;
        let size = stride * (shape.features + shape.outputs + 1 + source.lagged.len());
        self.values.resize(size.max(self.values.len()), 0.0);
        let (x, rest) = self.values.split_at_mut(stride * shape.features);
        let (y, rest) = rest.split_at_mut(stride * shape.outputs);
        let (weights, lagged) = rest.split_at_mut(stride);
        let (plain, _) = source.x.split_at(source.x.len() - plan.slopes.len());
        let columns = plain.iter().chain(&source.y).chain(&source.weight).chain(&source.lagged);
        let first = match *picks {
            Picks::Range(ref range) => range.start,
            Picks::List { rows, count } => scattered.find(rows, count, columns),
        };
        let mut number = 0;
        for (columns, room) in [
            (plain, &mut *x),
            (&source.y, &mut *y),
            (source.weight.as_slice(), &mut *weights),
            (&source.lagged, &mut *lagged),
        ] {
            for (index, column) in columns.iter().enumerate() {
                let from = match picks {
                    Picks::Range(_) => &column.values,
                    Picks::List { .. } => scattered.column(number),
                };
                room[index * stride..][..rows].copy_from_slice(&from[first..][..rows]);
                number += 1;
            }
        }
        if source.y.is_empty() {
            y.fill(f64::NAN);
        }
        self.times.clear();
        if let Some(times) = &source.times {
            self.times.extend((0..rows).map(|index| times.at(picks.at(index))));
        }
        self.bridged.clear();
        if !source.lagged.is_empty() {
            let latest = Latest { values: lagged, times: &self.times, rows, stride };
            history.advance(plan, latest, &mut x[stride * plain.len()..], &mut self.bridged);
        }
        self.offsets.clear();
        if !source.levels.is_empty() {
            fill_dummies(plan, source, picks, x, stride);
            if shape.features == 0 {
                // There is no feature to be missing, so the row's offset is.
                let lacks_level = |row| source.levels.iter().any(|codes| codes[row] == NO_LEVEL);
                let offset = |index| if lacks_level(picks.at(index)) { f64::NAN } else { 0.0 };
                self.offsets.extend((0..rows).map(offset));
            }
        }
        let features = &*x;
        let named = Matrix::strided(features, rows, shape.features, (1, stride))?;
        let mut x = if plan.is_series() { Matrix::row_major(&[], rows, 0)? } else { named };
        if let Some(constraints) = &plan.constraints {
            self.fitted.resize(stride * constraints.fitted.features, 0.0);
            self.offsets.resize(rows, 0.0);
            constraints.change_rows(features, &mut self.fitted, &mut self.offsets, stride);
            x = Matrix::strided(&self.fitted, rows, constraints.fitted.features, (1, stride))?;
        }
        for column in y.chunks_mut(stride) {
            column.iter_mut().zip(&self.offsets).for_each(|(y, offset)| *y -= offset);
        }
        Ok(Gathered {
            x,
            named,
            offsets: &self.offsets,
            bridged: &self.bridged,
            y: Matrix::strided(y, rows, shape.outputs, (1, stride))?,
            weights: source.weight.as_ref().map(|_| &weights[..rows]),
            // Rows that are not learned may come without their times.
            stepping: match source.times {
                None if plan.time.is_some() => Stepping::Whole,
                _ => plan.stepping(&self.times),
            },
        })
    }
}

/// Fills the last columns of `features` with the rows' dummies, and then their levels' slopes.
fn fill_dummies(
    plan: &Plan,
    source: &Source<'_>,
    picks: &Picks<'_>,
    features: &mut [f64],
    stride: usize,
) {
    let base = usize::from(plan.spec.intercept);
    let counts =
        || plan.spec.categorical.iter().map(|(_, levels)| levels.len().saturating_sub(base));
    let width = |slopes: &Slopes| {
        plan.spec.categorical[slopes.categorical].1.len().saturating_sub(slopes.first_level)
    };
    let mut first =
        plan.named_shape().features - counts().chain(plan.slopes.iter().map(width)).sum::<usize>();
    features[first * stride..].fill(0.0);
    for (codes, count) in source.levels.iter().zip(counts()) {
        for row in 0..picks.len() {
            match codes[picks.at(row)] {
                // The column may have no dummy yet, and any feature will do to make the row missing.
                NO_LEVEL if !features.is_empty() => features[row] = f64::NAN,
                NO_LEVEL => {}
                level if level as usize >= base => {
                    features[(first + level as usize - base) * stride + row] += 1.0;
                }
                _ => {}
            }
        }
        first += count;
    }
    let columns = &source.x[source.x.len() - plan.slopes.len()..];
    for (slopes, column) in plan.slopes.iter().zip(columns) {
        for row in 0..picks.len() {
            let level = source.levels[slopes.categorical][picks.at(row)];
            if level != NO_LEVEL && level as usize >= slopes.first_level {
                let feature = first + level as usize - slopes.first_level;
                features[feature * stride + row] += column.values[picks.at(row)];
            }
        }
        first += width(slopes);
    }
}
