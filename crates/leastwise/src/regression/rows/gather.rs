//! Gathering some rows of one group into the layout that a model takes.

use std::ops::Range;

use leastwise_core::{Error, Matrix};

use super::lags::{LagHistory, Latest};
use super::source::{Numbers, Source};
use crate::model::{Stepping, Time};
use crate::regression::plan::Plan;
use crate::regression::table::levels::NO_LEVEL;

/// Rows of a table.
#[derive(Clone)]
pub(crate) enum Picks<'a> {
    Range(Range<usize>),
    /// The first `count` of a list. The rest are likely to be asked for next.
    List {
        rows: &'a [u32],
        count: usize,
    },
}

impl Picks<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(rows) => rows.len(),
            Self::List { count, .. } => *count,
        }
    }

    pub fn at(&self, index: usize) -> usize {
        match self {
            Self::Range(rows) => rows.start + index,
            Self::List { rows, .. } => rows[index] as usize,
        }
    }

    /// Takes at most so many rows off the front, unless there are none.
    #[inline]
    pub fn split_off(&mut self, most: usize) -> Option<Self> {
        let count = Some(most.min(self.len())).filter(|&count| count > 0)?;
        match self {
            Self::Range(rows) => {
                rows.start += count;
                Some(Self::Range(rows.start - count..rows.start))
            }
            Self::List { rows, count: left } => {
                let front = Self::List { rows, count };
                *rows = &rows[count..];
                *left -= count;
                Some(front)
            }
        }
    }
}

/// The numbers of some scattered rows, which are those of several groups in turn.
///
/// Where groups take turns in a table, one group's rows are each on a page of their own. Reading the
/// neighbouring groups' rows too, a column at a time, visits those pages once for all of them.
#[derive(Default)]
struct Band {
    rows: Vec<u32>,
    /// A column after another.
    values: Vec<f64>,
    /// The first of the rows that has not been asked for.
    next: usize,
}

impl Band {
    /// Makes the band hold the first `count` of some rows, and returns their place in it.
    fn find<'a>(
        &mut self,
        rows: &[u32],
        count: usize,
        columns: impl Iterator<Item = &'a Numbers<'a>> + Clone,
    ) -> usize {
        const GROUPS: usize = 16;
        const FEWEST_ROWS: usize = 256;
        const MOST_VALUES: usize = 1 << 15;
        if !self.rows[self.next..].starts_with(&rows[..count]) {
            let most = MOST_VALUES / columns.clone().count().max(1);
            let length = (GROUPS * count).max(FEWEST_ROWS).min(most).next_multiple_of(count);
            self.rows.clear();
            self.rows.extend_from_slice(&rows[..length.max(count).min(rows.len())]);
            self.values.clear();
            for column in columns {
                let values = &*column.values;
                self.values.extend(self.rows.iter().map(|&row| values[row as usize]));
            }
            self.next = 0;
        }
        self.next += count;
        self.next - count
    }
}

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
            stepping: self.stepping.slice(rows),
        }
    }
}

/// Memory for gathered rows, a column after another: the features, the targets, the weights, and the
/// columns that lags are taken from.
#[derive(Default)]
pub(crate) struct Gatherer {
    values: Vec<f64>,
    band: Band,
    times: Vec<Time>,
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
    ) -> Result<Gathered<'_>, Error> {
        let (shape, rows) = (plan.named_shape(), picks.len());
        // An odd number of cache lines keeps the columns out of each other's cache sets.
        let stride = rows.next_multiple_of(16) + 8;
        let size = stride * (shape.features + shape.outputs + 1 + source.lagged.len());
        self.values.resize(size.max(self.values.len()), 0.0);
        let (x, rest) = self.values.split_at_mut(stride * shape.features);
        let (y, rest) = rest.split_at_mut(stride * shape.outputs);
        let (weights, lagged) = rest.split_at_mut(stride);
        let columns = source.x.iter().chain(&source.y).chain(&source.weight).chain(&source.lagged);
        let mut place = match *picks {
            Picks::Range(ref range) => range.start,
            Picks::List { rows, count } => self.band.find(rows, count, columns),
        };
        for (columns, room) in [
            (&source.x[..], &mut *x),
            (&source.y, &mut *y),
            (source.weight.as_slice(), &mut *weights),
            (&source.lagged, &mut *lagged),
        ] {
            for (index, column) in columns.iter().enumerate() {
                let from = match picks {
                    Picks::Range(_) => &column.values[place..],
                    Picks::List { .. } => {
                        place += self.band.rows.len();
                        &self.band.values[place - self.band.rows.len()..]
                    }
                };
                room[index * stride..][..rows].copy_from_slice(&from[..rows]);
            }
        }
        if source.y.is_empty() {
            y.fill(f64::NAN);
        }
        self.times.clear();
        if let Some(times) = &source.times {
            self.times.extend((0..rows).map(|index| times.at(picks.at(index))));
        }
        if !source.lagged.is_empty() {
            let latest = Latest { values: lagged, times: &self.times, rows, stride };
            history.advance(plan, latest, &mut x[stride * source.x.len()..]);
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
        let mut x = named;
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

/// Fills the last columns of `features` with the rows' dummies.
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
    let mut first = plan.shape().features - counts().sum::<usize>();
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
}
