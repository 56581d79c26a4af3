//! What happened to one group's fit of one target: its series, and the events in it.

use std::ops::Range;

use leastwise::Cusum;
use serde_json::{Map, Value, json};

use crate::clock::Clock;
use crate::lines::{ACTUAL, ERROR, HELD, Lines, PREDICTED, TERM_LINES, UNDETERMINED};
use crate::pack;
use crate::series::Series;

const MOST_ERRORS: usize = 10;
const MOST_HOLDS: usize = 20;

/// How finely a series is kept.
#[derive(Clone, Copy, PartialEq)]
pub struct Detail {
    pub points: usize,
}

impl Detail {
    /// The rows that are kept whole on each side of a large error.
    pub fn reach(self) -> usize {
        (self.points / 16).clamp(2, 20)
    }

    /// How many errors have such rows. They add at most half to the points.
    fn errors(self) -> usize {
        (self.points / (4 * self.reach() + 2)).max(1)
    }
}

/// A row of the group, counted from 0, and its time.
#[derive(Clone, Copy)]
struct Moment {
    row: u64,
    time: f64,
    offset: f64,
}

impl Moment {
    fn describe(self, clock: &Clock) -> Value {
        if self.time.is_nan() {
            return json!([self.row]);
        }
        json!([self.row, self.time, clock.offset(self.time, self.offset)])
    }
}

struct LargeError {
    at: Moment,
    actual: f64,
    predicted: f64,
    error: f64,
}

/// Consecutive rows through which the guard held a term.
#[derive(Clone, Copy)]
struct Hold {
    term: usize,
    first: Moment,
    last: Moment,
}

/// The holds so far. Only the longest are kept.
#[derive(Clone, Default)]
struct Holds {
    /// The latest of each term that has had one.
    latest: Vec<Hold>,
    earlier: Vec<Hold>,
    count: u64,
}

impl Holds {
    fn add(&mut self, term: usize, at: Moment) {
        let new = Hold { term, first: at, last: at };
        match self.latest.iter_mut().find(|hold| hold.term == term) {
            Some(hold) if hold.last.row + 1 == at.row => {
                hold.last = at;
                return;
            }
            Some(hold) => self.earlier.push(std::mem::replace(hold, new)),
            None => self.latest.push(new),
        }
        self.count += 1;
        if self.earlier.len() > 2 * MOST_HOLDS {
            keep_longest(&mut self.earlier);
        }
    }

    fn longest(&self) -> Vec<Hold> {
        let mut holds = [&self.earlier[..], &self.latest].concat();
        keep_longest(&mut holds);
        holds.sort_by_key(|hold| hold.first.row);
        holds
    }
}

fn keep_longest(holds: &mut Vec<Hold>) {
    holds.sort_by_key(|hold| std::cmp::Reverse(hold.last.row - hold.first.row));
    holds.truncate(MOST_HOLDS);
}

#[derive(Default)]
struct Residuals {
    count: f64,
    sum: f64,
    squares: f64,
}

pub struct History {
    pub series: Series,
    /// The largest comes first.
    errors: Vec<LargeError>,
    /// An error must be larger than this to join them.
    least_error: f64,
    holds: Holds,
    residuals: Residuals,
    /// The rows that had an interval and a target, and those whose target was inside.
    intervals: u64,
    covered: u64,
    latest_time: f64,
}

impl History {
    pub fn new(lines: &Lines) -> Self {
        Self {
            series: Series::new(lines.count()),
            errors: Vec::new(),
            least_error: 0.0,
            holds: Holds::default(),
            residuals: Residuals::default(),
            intervals: 0,
            covered: 0,
            latest_time: f64::NAN,
        }
    }

    /// Adds a row, given each line's value from its source.
    #[inline]
    pub fn push(&mut self, lines: &Lines, values: impl Iterator<Item = f64>) {
        let mut at = Moment { row: self.series.rows(), time: f64::NAN, offset: f64::NAN };
        let values = self.series.push(values);
        let actual = values[ACTUAL];
        let error = values[ERROR];
        if let Some(place) = lines.time {
            at.time = values[place];
            at.offset = values[place + 2];
            values[place + 1] = at.time - std::mem::replace(&mut self.latest_time, at.time);
        }
        if let Some(place) = lines.cusum.filter(|&place| !values[place].is_nan()) {
            self.residuals.count += 1.0;
            self.residuals.sum += values[place];
            self.residuals.squares += values[place] * values[place];
            values[place] = self.residuals.sum;
            values[place + 1] = self.residuals.count;
        }
        if let Some(place) = lines.interval.filter(|&place| !(values[place] - actual).is_nan()) {
            self.intervals += 1;
            self.covered += u64::from((values[place]..=values[place + 1]).contains(&actual));
            values[place + 2] = 100.0 * self.covered as f64 / self.intervals as f64;
        }
        if error.abs() > self.least_error {
            let place = self.errors.partition_point(|other| other.error.abs() >= error.abs());
            self.errors
                .insert(place, LargeError { at, actual, predicted: values[PREDICTED], error });
            self.errors.truncate(MOST_ERRORS);
            self.least_error =
                self.errors.get(MOST_ERRORS - 1).map_or(0.0, |last| last.error.abs());
        }
        let terms = values[lines.leading.len()..].chunks_exact_mut(TERM_LINES);
        for (term, values) in terms.enumerate() {
            if values[0].is_nan() {
                values[2] = UNDETERMINED;
            } else if values[2] == HELD {
                self.holds.add(term, at);
            }
        }
    }

    fn whole_rows(&self, detail: Detail) -> Vec<Range<u64>> {
        let reach = detail.reach() as u64;
        let around =
            |error: &LargeError| error.at.row.saturating_sub(reach)..error.at.row + reach + 1;
        self.errors.iter().take(detail.errors()).map(around).collect()
    }

    /// Thins the rows so far, but for those that may yet come just before a large error.
    pub fn settle(&mut self, detail: Detail) {
        self.series.settle(detail.points, &self.whole_rows(detail), detail.reach());
    }

    /// The page's data. `level` is that of the CUSUM bounds.
    pub fn describe(&self, lines: &Lines, clock: &Clock, detail: Detail, level: f64) -> Value {
        let mut series = self.series.clone();
        // A point of two rows would be no smaller than they are.
        let points = if series.rows() <= 2 * detail.points as u64 { 2 } else { 1 } * detail.points;
        series.settle(points, &self.whole_rows(detail), 0);

        let counts: Vec<f64> =
            series.spans().iter().map(|span| (span.end - span.start) as f64).collect();
        // Each point's lowest value, and then the highest of those that have several rows.
        let packed = |ends: Vec<[f64; 2]>, digits: Option<i32>| {
            let highs =
                ends.iter().zip(&counts).filter(|(_, rows)| **rows > 1.0).map(|(ends, _)| ends[1]);
            let values: Vec<f64> = ends.iter().map(|ends| ends[0]).chain(highs).collect();
            digits.map_or_else(|| pack::exact(&values), |digits| pack::rounded(&values, digits))
        };
        let mut leading = Map::new();
        for (place, line) in lines.leading.iter().enumerate() {
            let ends = match lines.time {
                Some(time) if place == time + 2 => {
                    let pairs = series.line(time).zip(series.line(place));
                    pairs.map(|(times, own)| times.map(|time| clock.offset(time, own[0]))).collect()
                }
                _ => series.line(place).collect(),
            };
            leading.insert(line.name.into(), packed(ends, line.digits));
        }
        let term = |term: usize| {
            let first = lines.leading.len() + TERM_LINES * term;
            let line = |line: usize, digits| packed(series.line(first + line).collect(), digits);
            json!([line(0, Some(5)), line(1, Some(4)), line(2, None)])
        };
        let errors = &self.errors[..self.errors.len().min(1 + series.rows() as usize / 10)];
        let figures = |part: fn(&LargeError) -> f64, digits| {
            pack::rounded(&errors.iter().map(part).collect::<Vec<_>>(), digits)
        };
        let hold =
            |hold: &Hold| json!([hold.term, hold.first.describe(clock), hold.last.describe(clock)]);
        json!({
            "width": series.width(),
            "counts": pack::exact(&counts),
            "lines": leading,
            "terms": (0..lines.terms.len()).map(term).collect::<Vec<_>>(),
            "errors": [
                errors.iter().map(|error| error.at.describe(clock)).collect::<Vec<_>>(),
                figures(|error| error.actual, 6),
                figures(|error| error.predicted, 6),
                figures(|error| error.error, 4),
            ],
            "holds": [self.holds.count, self.holds.longest().iter().map(hold).collect::<Vec<_>>()],
            "cusum": lines.cusum.and_then(|place| self.cusum(&series, place, level)),
        })
    }

    /// The scale and bounds of the CUSUM, and the points between which it first leaves them. Within
    /// a point the bounds widen, so there may be one that is only perhaps outside.
    fn cusum(&self, series: &Series, place: usize, level: f64) -> Option<Value> {
        let Residuals { count, sum, squares } = self.residuals;
        let sd = ((squares - sum * sum / count) / (count - 1.0)).sqrt();
        // The residuals of an exact fit are rounding errors, which are evidence of nothing.
        let size = series.line(ACTUAL).flatten().map(f64::abs).fold(0.0, f64::max);
        let [first, last] =
            Cusum::bound_ends(count as u64, level).ok().filter(|_| sd > 1e-14 * size)?;
        let first_outside = |end: usize| {
            series.line(place).zip(series.line(place + 1)).position(|([low, high], counts)| {
                high.max(-low) / sd > first + (last - first) * counts[end] / count
            })
        };
        Some(json!({
            "sd": sd,
            "count": count,
            "bounds": [first, last],
            "perhaps": first_outside(0),
            "surely": first_outside(1),
        }))
    }
}
