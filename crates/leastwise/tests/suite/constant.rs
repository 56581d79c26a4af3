//! R² is about the mean if a model with no intercept has a constant among its features.

use leastwise::{Rls, Rows, Settings, Stat, Window};

use crate::oracle::Gram;
use crate::random::Random;
use crate::{assert_close, fitted};

const ROWS: usize = 700;
const FEATURES: usize = 5;
/// The ways to have a constant, and then two near misses.
const KINDS: [&str; 5] = ["column", "dummies", "proportions", "one dummy short", "one row off"];

struct Case {
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    has_constant: bool,
}

impl Case {
    fn new(kind: &str, seed: u64) -> Self {
        let (mut random, mut x, mut y) = (Random::new(seed), vec![], vec![]);
        for row in 0..ROWS {
            // The last level turns up late.
            let level = random.below(if row < 200 { 2 } else { 3 });
            let [a, b] = [(); 2].map(|()| 0.1 * (1 + random.below(4)) as f64);
            let middle = match kind {
                "column" => [random.normal(), -2.5, random.normal()],
                "dummies" => [2, 0, 1].map(|j| f64::from(j == level)),
                "proportions" => [a, b, 1.0 - a - b],
                "one dummy short" => [f64::from(level == 0), f64::from(level == 2), a],
                _ => [a, if row == 50 { 1.01 } else { 1.0 }, random.normal()],
            };
            let features = [&[1e6 * random.normal()], &middle[..], &[random.normal()]].concat();
            y.push(100.0 + features[4] + random.normal());
            x.extend(features);
        }
        let weights = (0..ROWS).map(|_| random.uniform(0.5, 2.0)).collect();
        Self { x, y, weights, has_constant: KINDS[..3].contains(&kind) }
    }

    fn rows(&self, rows: std::ops::Range<usize>) -> Rows<'_, f64> {
        let x = &self.x[rows.start * FEATURES..rows.end * FEATURES];
        Rows::new(x, &self.y[rows.clone()]).weights(&self.weights[rows])
    }

    fn r2(&self, rows: std::ops::Range<usize>, forgetting: f64) -> f64 {
        let (mut fit, mut null) = (Gram::new(FEATURES, 1), Gram::new(1, 1));
        for row in rows.clone() {
            let weight = self.weights[row] * forgetting.powi((rows.end - row) as i32);
            fit.add(&[&self.x[row * FEATURES..][..FEATURES], &[self.y[row]]].concat(), weight);
            null.add(&[f64::from(self.has_constant), self.y[row]], weight);
        }
        1.0 - fit.solve().objectives[0] / null.solve().objectives[0]
    }
}

fn cases() -> impl Iterator<Item = Case> {
    KINDS.into_iter().flat_map(|kind| (0..3).map(move |seed| Case::new(kind, seed)))
}

fn settings() -> Settings<'static, f64> {
    Settings::new(FEATURES).intercept(false)
}

#[test]
fn a_column_of_ones_gives_the_r2_of_an_intercept() {
    let x = [3.0, 4.0, 6.0, 7.0, 9.0].map(|x| [1.0, x]).concat();
    let y = [101.0, 99.0, 102.0, 98.0, 100.0];
    let model = fitted(Settings::new(2).intercept(false), &x, &y);
    assert_close(&model.r2(), &[9.0 / 228.0], 1e-12);
    // A ridge barely changes the fit, and does not hide the constant.
    let model = fitted(Settings::new(2).intercept(false).ridge(1e-6), &x, &y);
    assert_close(&model.r2(), &[9.0 / 228.0], 1e-6);
}

#[test]
fn through_any_calls_and_saving() {
    let mut random = Random::new(0);
    for case in cases() {
        let forgetting = random.pick(&[1.0, 0.99, 0.9]);
        let mut model = Rls::new(&settings().forgetting(forgetting).guard(false)).unwrap();
        for cut in random.cuts(ROWS) {
            model.partial_fit(case.rows(cut)).unwrap();
            model = Rls::from_bytes(&model.to_bytes()).unwrap();
        }
        assert_close(&model.r2(), &[case.r2(0..ROWS, forgetting)], 1e-10);
    }
}

#[test]
fn through_merging_and_removal() {
    for (case, cut) in cases().zip([1, 40, 150, 400].into_iter().cycle()) {
        let [mut model, later] = [0..cut, cut..ROWS].map(|rows| {
            let mut part = Rls::new(&settings()).unwrap();
            part.fit(case.rows(rows)).unwrap();
            part
        });
        model.merge(&later).unwrap();
        assert_close(&model.r2(), &[case.r2(0..ROWS, 1.0)], 1e-10);
        model.remove(case.rows(500..ROWS)).unwrap();
        assert_close(&model.r2(), &[case.r2(0..500, 1.0)], 1e-10);
    }
}

#[test]
fn parts_with_different_constants_have_none_together() {
    let part = |x| fitted(Settings::new(1).intercept(false), &[x; 2], &[1.0, 3.0]);
    let mut model = part(1.0);
    model.merge(&part(2.0)).unwrap();
    // The slope is 1.2, which explains 14.4 of the targets' 20.
    assert_close(&model.r2(), &[0.72], 1e-14);
}

#[test]
fn in_a_window() {
    for case in cases() {
        let mut model = Rls::new(&settings().window(Window::Steps(120))).unwrap();
        let trace = model.clone().filter_with(case.rows(0..ROWS), &[Stat::R2]).unwrap();
        for first in (0..ROWS).step_by(140) {
            let end = first + 140;
            model.filter(case.rows(first..end)).unwrap();
            let actual = [model.r2()[0], trace.stat(Stat::R2).unwrap()[end - 1]];
            assert_close(&actual, &[case.r2(end - 120..end, 1.0); 2], 1e-9);
        }
    }
}

#[test]
fn a_window_gives_the_same_whether_or_not_it_learns_every_row() {
    for case in cases() {
        let mut model = Rls::new(&settings().window(Window::Steps(120))).unwrap();
        model.fit(case.rows(0..ROWS)).unwrap();
        assert_close(&model.r2(), &[case.r2(ROWS - 120..ROWS, 1.0)], 1e-9);
    }
}

#[test]
fn adjusted_r2_counts_the_constant_for_as_long_as_it_lasts() {
    let case = Case::new("one row off", 0);
    let mut model = Rls::new(&settings()).unwrap();
    let trace = model.filter_with(case.rows(0..ROWS), &[Stat::R2, Stat::AdjR2]).unwrap();
    for (rows, constants) in [(50, 1), (51, 0), (ROWS, 0)] {
        let [r2, adjusted] =
            [Stat::R2, Stat::AdjR2].map(|stat| trace.stat(stat).unwrap()[rows - 1]);
        let expected = 1.0 - (1.0 - r2) * (rows - constants) as f64 / (rows - FEATURES) as f64;
        assert_close(&[adjusted], &[expected], 1e-12);
    }
}
