//! Any number of rows as a bounded number of points. A point keeps the lowest and highest value of
//! each line over its rows, so no spike is lost.

use std::ops::Range;

/// Several lines over the same rows.
#[derive(Clone)]
pub struct Series {
    lines: usize,
    /// A point never spans a multiple of this power of two.
    width: u64,
    /// The rows of each point.
    spans: Vec<Range<u64>>,
    /// For each point, a value for each line. It is NaN if all the point's rows are.
    lows: Vec<f64>,
    highs: Vec<f64>,
    /// The latest rows, which are in no point yet.
    recent: Vec<f64>,
    rows: u64,
}

impl Series {
    pub fn new(lines: usize) -> Self {
        Self {
            lines,
            width: 1,
            spans: Vec::new(),
            lows: Vec::new(),
            highs: Vec::new(),
            recent: Vec::new(),
            rows: 0,
        }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn width(&self) -> u64 {
        self.width
    }

    pub fn spans(&self) -> &[Range<u64>] {
        &self.spans
    }

    /// Whether more than so many rows are waiting to be settled.
    #[inline]
    pub fn has_recent_over(&self, rows: usize) -> bool {
        self.recent.len() > rows * self.lines
    }

    /// Adds a row with a value for each line, and lends it back.
    #[inline]
    pub fn push(&mut self, values: impl Iterator<Item = f64>) -> &mut [f64] {
        let start = self.recent.len();
        self.recent.extend(values);
        debug_assert_eq!(self.recent.len(), start + self.lines);
        self.rows += 1;
        &mut self.recent[start..]
    }

    /// Adds lines, whose rows so far have the values `earlier`.
    pub fn add_lines(&mut self, earlier: &[f64]) {
        for values in [&mut self.lows, &mut self.highs, &mut self.recent] {
            let rows = values.chunks_exact(self.lines);
            *values = rows.flat_map(|row| row.iter().chain(earlier)).copied().collect();
        }
        self.lines += earlier.len();
    }

    /// Puts all but the last `spared` rows into about so many `points`. Each row in `whole` keeps a
    /// point of its own, unless it has lost it already.
    pub fn settle(&mut self, points: usize, whole: &[Range<u64>], spared: usize) {
        let lines = self.lines;
        let width = self.rows.div_ceil(points as u64).next_power_of_two().max(self.width);
        // Rows that were once kept whole also add up, until they are joined here.
        if width > self.width || self.spans.len() > 2 * points {
            self.width = width;
            let spans = std::mem::take(&mut self.spans);
            let lows = std::mem::take(&mut self.lows);
            let highs = std::mem::take(&mut self.highs);
            let ends = lows.chunks_exact(lines).zip(highs.chunks_exact(lines));
            for (span, (low, high)) in spans.into_iter().zip(ends) {
                self.append(span, low, high, whole);
            }
        }
        let mut recent = std::mem::take(&mut self.recent);
        let mut row = self.rows - (recent.len() / lines) as u64;
        let first = row;
        let end = self.rows.saturating_sub(spared as u64).max(first);
        let place = |row: u64| (row - first) as usize * lines;
        while row < end {
            let later = whole.iter().filter(|rows| rows.end > row);
            let stops = later.map(|rows| rows.start.max(row + 1));
            let stop = stops.fold(end.min((row | (width - 1)) + 1), u64::min);
            let values = &recent[place(row)..place(stop)];
            self.append(row..stop, values, values, whole);
            row = stop;
        }
        recent.drain(..place(end));
        self.recent = recent;
    }

    /// Gives back the memory that a finer series took.
    pub fn shrink(&mut self) {
        self.recent.shrink_to_fit();
    }

    /// Adds rows or points that belong together, joining them to the last point if they may.
    fn append(&mut self, span: Range<u64>, lows: &[f64], highs: &[f64], whole: &[Range<u64>]) {
        let is_whole = |span: &Range<u64>| {
            span.end - span.start == 1 && whole.iter().any(|rows| rows.contains(&span.start))
        };
        let is_alongside = |last: &Range<u64>| (last.start ^ span.start) < self.width;
        match self.spans.last_mut() {
            Some(last) if is_alongside(last) && !is_whole(last) && !is_whole(&span) => {
                last.end = span.end;
            }
            _ => {
                self.spans.push(span);
                self.lows.extend_from_slice(&lows[..self.lines]);
                self.highs.extend_from_slice(&highs[..self.lines]);
            }
        }
        let last = self.lows.len() - self.lines;
        fold_rows(&mut self.lows[last..], lows, f64::min);
        fold_rows(&mut self.highs[last..], highs, f64::max);
    }

    /// Each point's lowest and highest value of a line.
    pub fn line(&self, line: usize) -> impl Iterator<Item = [f64; 2]> {
        let places = (line..self.lows.len()).step_by(self.lines);
        places.map(|place| [self.lows[place], self.highs[place]])
    }
}

#[inline]
fn fold_rows(ends: &mut [f64], rows: &[f64], pick: impl Fn(f64, f64) -> f64) {
    for row in rows.chunks_exact(ends.len()) {
        ends.iter_mut().zip(row).for_each(|(end, &value)| *end = pick(*end, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_cover_every_row_once_with_its_true_extremes() {
        let value = |row: u64| if row % 7 == 3 { f64::NAN } else { (row * 7919 % 1009) as f64 };
        for (points, batch) in [(1, 1), (16, 5), (50, 64), (4000, 33)] {
            let whole = [700..720, 715..730, 2990..3010];
            let mut series = Series::new(1);
            for row in 0..3000 {
                series.push([value(row)].into_iter());
                if series.has_recent_over(batch + 3) {
                    series.settle(points, &whole, 3);
                }
            }
            series.settle(points, &whole, 0);
            assert!(series.spans().iter().cloned().flatten().eq(0..3000));
            assert!(series.spans().len() <= points + 44);
            assert!(whole[0].clone().all(|row| series.spans().contains(&(row..row + 1))));
            for (span, ends) in series.spans().iter().zip(series.line(0)) {
                let end = |pick| span.clone().map(value).fold(f64::NAN, pick);
                let picks: [fn(f64, f64) -> f64; 2] = [f64::min, f64::max];
                assert_eq!(ends.map(f64::to_bits), picks.map(end).map(f64::to_bits));
            }
        }
    }
}
