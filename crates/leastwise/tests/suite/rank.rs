//! Dependent columns are always recognised, real ones never dropped, and units do not matter.

use leastwise::{Backend, Real, Rls, Rows, Settings, Stat, Window};
use rand::seq::SliceRandom;

use crate::oracle::Gram;
use crate::random::Random;
use crate::{assert_close, fitted, predictions, terms};

const KINDS: [&str; 4] = ["dummies", "spread", "temperatures", "duration"];

/// A row whose last column follows from the others and the intercept, as far as `T` can tell.
fn dependent_row<T: Real>(kind: &str, random: &mut Random, row: usize) -> Vec<f64> {
    let round = |value: f64| T::narrow(value).widen();
    match kind {
        "dummies" => {
            let level = random.below(30);
            (0..30).map(|j| f64::from(j == level)).collect()
        }
        "spread" => {
            let bid = round(100.0 + random.normal());
            let ask = round(bid + random.uniform(0.01, 0.2));
            vec![bid, ask, round(ask - bid)]
        }
        "temperatures" => {
            let celsius = round(15.0 + 8.0 * random.normal());
            vec![celsius, round(celsius + 273.15)]
        }
        _ => {
            // Single precision counts epoch seconds in steps of 128, so its events are longer.
            let unit = if size_of::<T>() == 4 { 1e4 } else { 1.0 };
            let start =
                round(1.7e9 + unit * 60.0 * ((row % 5000) as f64 + random.uniform(0.0, 1.0)));
            let end = round(start + unit * random.uniform(1.0, 3600.0));
            vec![start, end, round(end - start)]
        }
    }
}

fn check_dependent<T: Real>(kind: &str, seed: u64, rows: usize, tolerance: f64) {
    let mut random = Random::new(seed);
    let data: Vec<Vec<f64>> =
        (0..rows).map(|row| dependent_row::<T>(kind, &mut random, row)).collect();
    let k = data[0].len();
    let y: Vec<T> = random.normals(rows).into_iter().map(T::narrow).collect();
    let x: Vec<T> = data.iter().flatten().map(|&value| T::narrow(value)).collect();
    let backends: Vec<Backend> = Backend::available().collect();
    let mut model = Rls::<T>::new(&Settings::new(k).backend(random.pick(&backends))).unwrap();
    match seed % 3 {
        0 => drop(model.filter(Rows::new(&x, &y)).unwrap()),
        1 => assert!(model.fit(Rows::new(&x, &y)).is_ok()),
        _ => drop(model.filter_with(Rows::new(&x, &y), &[Stat::RecursiveResidual]).unwrap()),
    }
    let undetermined = model.undetermined();
    assert_eq!(
        undetermined.iter().filter(|flag| **flag).count(),
        1,
        "{kind}, seed {seed}: {undetermined:?}"
    );

    let independent: Vec<f64> = data.iter().flat_map(|row| row[..k - 1].to_vec()).collect();
    let solution =
        Gram::of(true, &independent, &y.iter().map(|y| y.widen()).collect::<Vec<_>>()).solve();
    let trace = model.predict(&x[..100 * k]).unwrap();
    for (row, values) in data[..100].iter().enumerate() {
        let expected = solution.predict(0, &[&[1.0], &values[..k - 1]].concat());
        let actual = trace.get(row).unwrap_or_else(|| panic!("{kind}, seed {seed}: no prediction"))
            [0]
        .widen();
        assert!(
            (actual - expected).abs() <= tolerance,
            "{kind}, seed {seed}: {actual} against {expected}"
        );
    }
}

#[test]
fn dependent_columns_are_recognised_for_a_thousand_seeds() {
    for (kind, seed) in KINDS.into_iter().flat_map(|kind| (0..1000).map(move |seed| (kind, seed))) {
        let rows = if kind == "dummies" { 600 } else { 300 };
        check_dependent::<f64>(kind, seed, rows, 1e-8);
        check_dependent::<f32>(kind, seed, rows, 2e-3);
    }
}

#[test]
fn dependent_columns_stay_recognised_in_long_runs() {
    for (kind, seed) in KINDS.into_iter().flat_map(|kind| (0..3).map(move |seed| (kind, seed))) {
        check_dependent::<f64>(kind, seed, 300_000, 1e-8);
        check_dependent::<f32>(kind, seed, 300_000, 2e-3);
    }
}

#[test]
fn dependent_columns_stay_recognised_under_forgetting() {
    for (kind, seed) in KINDS.into_iter().flat_map(|kind| (0..20).map(move |seed| (kind, seed))) {
        let mut random = Random::new(seed);
        let x: Vec<f64> =
            (0..4000).flat_map(|row| dependent_row::<f64>(kind, &mut random, row)).collect();
        let mut model =
            Rls::new(&Settings::new(x.len() / 4000).forgetting(random.pick(&[0.97, 0.995])))
                .unwrap();
        let trace = model.filter(Rows::new(&x, &random.normals(4000))).unwrap();
        assert_eq!(
            model.undetermined().iter().filter(|flag| **flag).count(),
            1,
            "{kind}, seed {seed}"
        );
        assert!(
            (1000..4000)
                .all(|row| trace.get(row).is_some_and(|prediction| prediction[0].abs() < 6.0)),
            "{kind}, seed {seed}"
        );
    }
}

#[test]
fn dependent_columns_stay_recognised_in_f32_windows_and_under_forgetting() {
    for (kind, seed) in KINDS.into_iter().flat_map(|kind| (0..12).map(move |seed| (kind, seed))) {
        let mut random = Random::new(seed);
        let x = (0..4000).flat_map(|row| dependent_row::<f32>(kind, &mut random, row));
        let x: Vec<f32> = x.map(f32::narrow).collect();
        let y: Vec<f32> = random.normals(4000).into_iter().map(f32::narrow).collect();
        let (k, settings) = (x.len() / 4000, Settings::new(x.len() / 4000));
        let settings = [settings.forgetting(0.995), settings.window(Window::Steps(600))];
        let mut model = Rls::new(&settings[seed as usize % 2]).unwrap();
        let length = random.pick(&[1, 1000]);
        for (index, (x, y)) in x.chunks(length * k).zip(y.chunks(length)).enumerate() {
            let trace = model.filter(Rows::new(x, y)).unwrap();
            if index * length >= 1000 {
                let dropped = model.undetermined().iter().filter(|flag| **flag).count();
                let predicts = !trace.determined().contains(&false);
                assert!(dropped == 1 && predicts, "{kind}, seed {seed}, row {}", index * length);
            }
        }
    }
}

/// The slope and R² of `f32` rows, in the order given and shuffled, by blocks and row by row, must
/// be those of the direct solution, to a few roundings times the columns' size over their spread.
fn check_any_order(rows: usize, row: impl Fn(f64, f64) -> [f64; 2]) {
    let mut random = Random::new(0);
    let mut data: Vec<[f32; 2]> =
        (0..rows).map(|i| row(i as f64, random.normal()).map(f32::narrow)).collect();
    let [x, y] = [0, 1].map(|j| data.iter().map(|row| row[j].widen()).collect::<Vec<_>>());
    let direct = Gram::of(true, &x, &y).solve();
    let [x_squares, y_squares] = [&x, &y].map(|values| {
        let mean = values.iter().sum::<f64>() / rows as f64;
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    });
    let r2 = 1.0 - direct.objectives[0] / y_squares;
    let condition = direct.norms[1] / x_squares.sqrt() + direct.norms[2] / y_squares.sqrt();
    let tolerance = 1e-3 + 2.0 * f64::from(f32::EPSILON) * condition;
    for order in ["rising", "falling", "shuffled"] {
        let [x, y] = [0, 1].map(|j| data.iter().map(|row| row[j]).collect::<Vec<_>>());
        for call in ["fit", "filter", "update"] {
            let mut model = Rls::<f32>::new(&Settings::new(1)).unwrap();
            match call {
                "fit" => assert!(model.fit(Rows::new(&x, &y)).is_ok()),
                "filter" => assert!(model.filter(Rows::new(&x, &y)).is_ok()),
                _ => data
                    .iter()
                    .for_each(|&[x, y]| assert!(model.update(Rows::new(&[x], &[y])).is_ok())),
            }
            let actual = [model.coef()[0].widen() / direct.coefficients[0][1], model.r2()[0] / r2];
            let is_close = actual.iter().all(|ratio| (ratio - 1.0).abs() < tolerance);
            assert!(is_close, "{rows} rows, {order}, {call}: {actual:?} times the slope and R²");
        }
        if order == "rising" { data.reverse() } else { data.shuffle(&mut random.0) }
    }
}

#[test]
fn a_slow_f32_column_gives_the_same_fit_in_any_order() {
    check_any_order(5000, |i, noise| [1.7e9 + 60.0 * i, 1e-3 * i + 0.17 * noise]);
    check_any_order(1_000_000, |i, noise| [293.0 + 5e-7 * i, 1e-6 * i + 0.1 * noise]);
    // Too few rows for their number alone to call for compensated sums.
    for rise in [0.1, 0.5, 3.0, 20.0, 200.0] {
        check_any_order(60_000, |i, noise| [293.0 + rise * i / 6e4, i / 6e4 + 0.1 * noise]);
        check_any_order(60_000, |i, noise| [i / 6e4, 293.0 + rise * (i / 6e4 + 0.1 * noise)]);
    }
}

#[test]
fn rescaling_a_column_changes_no_prediction() {
    for seed in 0..60 {
        let mut random = Random::new(seed);
        let k = random.pick(&[2, 5, 19, 33]);
        let (mut x, y) = random.regression(700, k);
        if random.chance(0.5) {
            x.chunks_mut(k).for_each(|row| row[k - 1] = 3.0 * row[0] + 0.3);
        }
        let scales: Vec<f64> = (0..k).map(|_| random.pick(&[1e-100, 1.0, 1e100])).collect();
        let scaled: Vec<f64> =
            x.iter().zip(scales.iter().cycle()).map(|(x, scale)| x * scale).collect();
        let (target_scale, batch_size) =
            (random.pick(&[1e-100, 1.0, 1e100]), random.pick(&[1, 1, 30]));
        let settings = Settings::new(k).forgetting(random.pick(&[1.0, 0.99, 0.8]));
        let run = |x: &[f64], scale: f64| {
            let y: Vec<f64> = y.iter().map(|y| y * scale).collect();
            let trace = Rls::new(&settings)
                .unwrap()
                .filter(Rows::new(x, &y).batch_size(batch_size))
                .unwrap();
            predictions(&trace).iter().map(|prediction| prediction / scale).collect::<Vec<_>>()
        };
        assert_close(&run(&scaled, target_scale), &run(&x, 1.0), 1e-9);
    }
}

#[test]
fn one_huge_or_heavy_row_does_not_hide_the_other_columns() {
    let (mut x, y) = Random::new(0).regression(600, 3);
    for at in [20, 200, 259] {
        let mut weights = vec![1.0; 600];
        weights[at] = 1e40;
        let mut model = Rls::new(&Settings::new(3)).unwrap();
        model.fit(Rows::new(&x, &y).weights(&weights)).unwrap();
        // Beyond a weight of 1e13 the row is a constraint, to more digits than are checked.
        let mut gram = Gram::of(true, &x, &y);
        gram.add(&[&[1.0], &x[at * 3..][..3], &[y[at]]].concat(), 1e14);
        assert_close(&terms(&model), &gram.solve().coefficients[0], 1e-10);
    }
    x[60..63].fill(1e30);
    assert_eq!(fitted(Settings::new(3).intercept(false), &x, &y).undetermined(), [false; 3]);
}

#[test]
fn a_light_row_in_a_new_direction_is_not_predicted() {
    let mut model = fitted(Settings::new(1), &[2.0; 50], &[1.0; 50]);
    for weight in [0.0, 1e-60] {
        assert_eq!(
            model.update(Rows::new(&[3.0], &[1.0]).weights(&[weight])).unwrap().get(0),
            None
        );
    }
}

#[test]
fn a_column_too_small_to_square_is_undetermined_rather_than_wrong() {
    let (x, y) = Random::new(0).regression(200, 1);
    let mut model = Rls::new(&Settings::new(1).forgetting(0.9)).unwrap();
    let trace =
        model.filter(Rows::new(&x.iter().map(|x| x * 1e-170).collect::<Vec<_>>(), &y)).unwrap();
    assert_eq!(model.undetermined(), [true]);
    assert!(!trace.determined().contains(&true));
}

#[test]
fn wild_magnitudes_never_give_a_number_that_is_not_finite() {
    fn run<T: Real>(seed: u64, exponent: f64) {
        let mut random = Random::new(seed);
        let k = random.pick(&[1, 3, 17, 34]);
        let settings = Settings::<T>::new(k)
            .forgetting(random.pick(&[1.0, 0.9, 1e-3, 1e-300]))
            .ridge(random.pick(&[0.0, 1e-20, 1.0]));
        let mut model = Rls::new(&settings.guard(random.chance(0.5))).unwrap();
        for _ in 0..12 {
            let rows = random.pick(&[1, 10, 300]);
            let scales: Vec<f64> = (0..=k)
                .map(|_| {
                    random.pick(&[0.0, 1.0, 1.0, 1.0])
                        * 10f64.powf(random.uniform(-1.2 * exponent, exponent))
                })
                .collect();
            let x: Vec<T> =
                (0..rows * k).map(|at| T::narrow(random.normal() * scales[at % k])).collect();
            let y: Vec<T> = (0..rows).map(|_| T::narrow(random.normal() * scales[k])).collect();
            let trace =
                model.filter(Rows::new(&x, &y).batch_size(random.pick(&[1, 1, 20]))).unwrap();
            assert!(trace.prediction().iter().all(|value| value.is_finite()), "seed {seed}");
            model = Rls::from_bytes(&model.to_bytes())
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
    }
    for seed in 0..300 {
        run::<f64>(seed, 144.0);
        run::<f32>(seed, 13.0);
    }
}
