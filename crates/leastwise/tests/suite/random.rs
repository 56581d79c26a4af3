//! Seeded random data.

use rand::prelude::*;

pub struct Random(pub StdRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(rand_distr::StandardNormal)
    }

    pub fn normals(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.normal()).collect()
    }

    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Normal features, and a target that is 1 plus their sum plus noise of SD 0.1.
    pub fn regression(&mut self, rows: usize, features: usize) -> (Vec<f64>, Vec<f64>) {
        let x = self.normals(rows * features);
        let y = x
            .chunks(features)
            .map(|row| 1.0 + row.iter().sum::<f64>() + 0.1 * self.normal())
            .collect();
        (x, y)
    }

    /// Cuts `rows` into calls of very different lengths.
    pub fn cuts(&mut self, rows: usize) -> Vec<std::ops::Range<usize>> {
        let (mut cuts, mut first) = (Vec::new(), 0);
        while first < rows {
            let longest = self.pick(&[2, 12, 150, rows, rows]);
            let end = rows.min(first + 1 + self.below(longest));
            cuts.push(first..end);
            first = end;
        }
        cuts
    }
}
