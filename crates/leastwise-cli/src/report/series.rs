//! Any number of rows as a few buckets. Each keeps its lowest and highest values, so no spike is
//! lost.

/// The lowest and highest of some values. It is empty, with `low` above `high`, until there is one.
#[derive(Clone, Copy)]
pub struct Reach {
    pub low: f64,
    pub high: f64,
}

impl Reach {
    const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    /// NaN changes nothing.
    #[inline]
    fn join(self, other: Self) -> Self {
        Self {
            low: if other.low < self.low { other.low } else { self.low },
            high: if other.high > self.high { other.high } else { self.high },
        }
    }
}

/// Several lines over the same rows.
pub struct Series {
    lines: usize,
    /// The rows in a bucket, which is a power of two.
    pub width: u64,
    pub rows: u64,
    /// For each bucket, each line's reach.
    reaches: Vec<Reach>,
}

impl Series {
    pub fn new(lines: usize) -> Self {
        Self { lines, width: 1, rows: 0, reaches: Vec::new() }
    }

    pub fn lines(&self) -> usize {
        self.lines
    }

    fn buckets(&self) -> usize {
        self.reaches.len() / self.lines
    }

    /// Adds a row, keeping to at most `most` buckets.
    #[inline]
    pub fn push(&mut self, values: &[f64], most: usize) {
        if self.rows == self.buckets() as u64 * self.width {
            self.thin(most - 1);
        }
        if self.rows == self.buckets() as u64 * self.width {
            self.reaches.resize(self.reaches.len() + self.lines, Reach::EMPTY);
        }
        self.rows += 1;
        let last = self.reaches.len() - self.lines;
        for (reach, &value) in self.reaches[last..].iter_mut().zip(values) {
            *reach = reach.join(Reach { low: value, high: value });
        }
    }

    /// Joins neighbouring buckets until there are at most `most`.
    pub fn thin(&mut self, most: usize) {
        while self.buckets() > most.max(1) {
            let lines = self.lines;
            let pairs = self.reaches.chunks(2 * lines).flat_map(|pair| {
                (0..lines).map(move |line| {
                    pair[line].join(*pair.get(lines + line).unwrap_or(&Reach::EMPTY))
                })
            });
            (self.reaches, self.width) = (pairs.collect(), 2 * self.width);
        }
    }

    pub fn line(&self, line: usize) -> impl Iterator<Item = Reach> + Clone {
        self.reaches.iter().skip(line).step_by(self.lines).copied()
    }
}
