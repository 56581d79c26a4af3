//! The guard against no guard, on streams in which no input goes idle but one may seem to.

use leastwise::{Rls, Rows, Settings, Stat};

use crate::random::Random;

/// The slopes after each row, with the guard and without it, and how often the guard acted.
struct Comparison {
    guarded: Vec<Vec<f64>>,
    unguarded: Vec<Vec<f64>>,
    actions: u64,
}

fn compare(half_life: f64, x: &[f64], y: &[f64]) -> Comparison {
    let (k, mut actions) = (x.len() / y.len(), 0);
    let [guarded, unguarded] = [true, false].map(|guard| {
        let mut model = Rls::new(&Settings::new(k).half_life(half_life).guard(guard)).unwrap();
        let trace = model.filter_with(Rows::new(x, y), &[Stat::Coef]).unwrap();
        actions += model.guard_actions();
        trace.stat(Stat::Coef).unwrap().chunks(k + 1).map(|row| row[1..].to_vec()).collect()
    });
    Comparison { guarded, unguarded, actions }
}

/// How much longer the guarded slope takes to come halfway back after `length` bad values of x. A
/// half-life of rows says about as much for the slope as one standard error.
fn weak_signal_delay(seed: u64, length: usize) -> f64 {
    let mut random = Random::new(seed);
    let first = 1000 + random.below(300);
    let mut x: Vec<f64> = (0..8000).map(|_| 0.01 * random.normal()).collect();
    let y: Vec<f64> = x.iter().map(|x| 0.5 * x + 0.04 * random.normal()).collect();
    x[first..first + length].fill(99.0);
    let Comparison { guarded, unguarded, .. } = compare(60.0, &x, &y);
    let rows_to_recover = |slopes: &[Vec<f64>]| {
        let row = (first + length..slopes.len()).find(|&row| slopes[row][0] > 0.25);
        row.map_or(f64::INFINITY, |row| (row - first) as f64)
    };
    rows_to_recover(&guarded) / rows_to_recover(&unguarded)
}

#[test]
fn a_weak_signal_recovers_from_bad_values() {
    for (length, limit) in [(1, 1.25), (20, 1.25), (200, 3.0)] {
        let slowest = (0..40).map(|seed| weak_signal_delay(seed, length)).fold(0.0, f64::max);
        println!("{length} bad values: {slowest:.2} times the unguarded time");
        assert!(slowest <= limit);
    }
}

/// The guarded slopes' root mean square error over the unguarded ones', where `spoil` has had its
/// way with inputs from `draw`. The true slopes drift.
fn error_ratio(
    random: &mut Random,
    half_life: f64,
    draw: impl Fn(&mut Random) -> f64,
    spoil: impl Fn(&mut Random, &mut [f64], &mut [f64]),
) -> (f64, u64) {
    let (rows, k) = ((100.0 * half_life) as usize, random.pick(&[1, 2, 5]));
    let (noise, drift) = (random.pick(&[0.1, 1.0, 8.0]), random.pick(&[0.0, 1e-3, 1e-2]));
    let (mut slopes, mut truth) = (vec![1.0; k], vec![]);
    let mut x: Vec<f64> = (0..rows * k).map(|_| draw(random)).collect();
    let mut y = vec![];
    for row in x.chunks(k) {
        slopes.iter_mut().for_each(|slope| *slope += drift * random.normal());
        y.push(
            row.iter().zip(&slopes).map(|(x, slope)| x * slope).sum::<f64>()
                + noise * random.normal(),
        );
        truth.push(slopes.clone());
    }
    spoil(random, &mut x, &mut y);
    let Comparison { guarded, unguarded, actions } = compare(half_life, &x, &y);
    let squared_error = |slopes: &[Vec<f64>]| -> f64 {
        let pairs = slopes.iter().flatten().zip(truth.iter().flatten()).skip(rows / 20 * k);
        pairs.map(|(slope, truth)| (slope - truth).powi(2)).sum()
    };
    ((squared_error(&guarded) / squared_error(&unguarded)).sqrt(), actions)
}

#[test]
fn outliers_and_short_bursts_never_make_the_guard_act() {
    for seed in 0..200 {
        let random = &mut Random::new(seed);
        let half_life = random.pick(&[20.0, 60.0, 150.0]);
        let (ratio, actions) = error_ratio(random, half_life, Random::normal, |random, x, y| {
            let (k, first) = (x.len() / y.len(), random.below(y.len() / 2));
            let (length, size) = (random.pick(&[1, 1, 2, 5]), 10f64.powf(random.uniform(1.0, 7.0)));
            let (column, is_sentinel) = (random.below(k), random.chance(0.5));
            let spoilt = if random.chance(0.3) { 0..k } else { column..column + 1 };
            let in_target = random.chance(0.3);
            for row in first..first + length {
                let value = if is_sentinel { -size } else { size * random.normal() };
                x[row * k..][spoilt.clone()].fill(value);
                y[row] = if in_target { value } else { y[row] };
            }
        });
        assert_eq!(actions, 0, "seed {seed}: {ratio} times the unguarded error");
    }
}

#[test]
fn heavy_tails_cost_the_guard_little() {
    let pareto = |random: &mut Random| (1.0 - random.uniform(0.0, 1.0)).powf(-1.0 / 1.16);
    let cauchy = |random: &mut Random| random.normal() / random.normal();
    let lognormal = |random: &mut Random| (2.0 * random.normal()).exp();
    type Draw = fn(&mut Random) -> f64;
    let draws: [(_, Draw); 3] = [("Pareto", pareto), ("Cauchy", cauchy), ("lognormal", lognormal)];
    for (name, draw) in draws {
        let ratio = |seed| error_ratio(&mut Random::new(seed), 69.0, draw, |_, _, _| {}).0;
        let worst = (0..40).map(ratio).fold(0.0, f64::max);
        println!("{name}: {worst:.3} times the unguarded error");
        assert!(worst <= 1.1);
    }
}

/// Each step begins with a row that looks like an outlier.
#[test]
fn an_input_that_moves_only_in_steps_is_still_guarded() {
    for (seed, half_life) in (0..12).zip([10, 30, 100].into_iter().cycle()) {
        let (mut random, gap) = (Random::new(seed), 40 * half_life + 7 * seed as usize);
        let level = |row: usize| (row / gap % 2) as f64;
        let x: Vec<f64> = (0..6 * gap).map(|row| level(row) + 1e-5 * random.normal()).collect();
        let y: Vec<f64> = x.iter().map(|x| 2.0 * x + 0.1 * random.normal()).collect();
        let settings = Settings::new(1).half_life(half_life as f64).withhold(false);
        let mut model = Rls::new(&settings).unwrap();
        let trace = model.filter(Rows::new(&x, &y)).unwrap();
        assert!(trace.error()[2 * gap..].iter().all(|error| error.abs() < 0.8), "seed {seed}");
    }
}
