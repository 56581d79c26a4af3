//! Small inputs that other libraries have got wrong. Pairs are (intercept, slope).

use leastwise::{Rls, Rows, Settings, Stat, Window};

use crate::oracle::Gram;
use crate::random::Random;
use crate::{assert_close, fitted, predictions, terms};

const NULL: f64 = f64::NAN;

fn line() -> Settings<'static, f64> {
    Settings::new(1)
}

fn slope_only() -> Settings<'static, f64> {
    line().intercept(false)
}

/// Each row's prediction and coefficients.
fn filtered(settings: Settings<f64>, x: &[f64], y: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let trace = Rls::new(&settings).unwrap().filter_with(Rows::new(x, y), &[Stat::Coef]).unwrap();
    let plain = Rls::new(&settings).unwrap().filter(Rows::new(x, y)).unwrap();
    assert_close(&predictions(&plain), &predictions(&trace), 1e-9);
    (predictions(&trace), trace.stat(Stat::Coef).unwrap().to_vec())
}

#[test]
fn silence_does_not_overflow() {
    let (x, y) =
        ([&[1.0][..], &[0.0; 1100], &[1.0]].concat(), [&[2.0][..], &[0.0; 1100], &[3.0]].concat());
    for guard in [true, false] {
        let (predictions, slopes) = filtered(slope_only().forgetting(0.5).guard(guard), &x, &y);
        assert!(predictions[1..].iter().chain(&slopes).all(|value| value.is_finite()));
        assert_close(&[predictions[1101], slopes[1101]], &[2.0, 3.0], 1e-3 / 3.0);
    }
}

#[test]
fn a_stuck_input_is_held() {
    let x: Vec<f64> = (1..=2020).map(|t| if t <= 20 { f64::from(t % 5) } else { 3.0 }).collect();
    let y: Vec<f64> = (0..2020)
        .map(|t| 1.0 + 2.0 * x[t] + if t < 20 { 0.0 } else { [0.125, -0.125][t % 2] })
        .collect();
    let model = fitted(line().forgetting(0.9), &x, &y);
    assert!(
        (model.intercept()[0] - 1.0).abs() < 0.05 && (model.coef()[0] - 2.0).abs() < 0.05,
        "{:?}",
        terms(&model)
    );
    assert_eq!(model.held(), [true]);
    assert!(model.summary().to_string().contains("held"));
}

#[test]
fn single_precision_keeps_its_definiteness() {
    let x: Vec<f32> =
        (1..=100_000).flat_map(|t| [1.0, (1000 + t % 7) as f32, (t % 3) as f32]).collect();
    let y: Vec<f32> = x.chunks(3).map(|x| x[0] + 2.0 * x[1] - x[2]).collect();
    for stats in [&[][..], &[Stat::Coef]] {
        let mut model = Rls::<f32>::new(&Settings::new(3).intercept(false)).unwrap();
        let trace = model.filter_with(Rows::new(&x, &y), stats).unwrap();
        assert!(
            (10..y.len())
                .all(|row| trace.determined()[row] && trace.error()[row].abs() <= 1e-4 * y[row])
        );
        assert!((model.coef()[1] - 2.0).abs() < 1e-2 && (model.coef()[2] + 1.0).abs() < 1e-2);
    }
}

#[test]
fn a_million_ordinary_rows_do_not_diverge() {
    let (x, y) = Random::new(0).regression(1_000_000, 8);
    let mut model = Rls::<f64>::new(&Settings::new(8).forgetting(0.999)).unwrap();
    model.filter(Rows::new(&x, &y)).unwrap();
    // Older rows weigh less than 1e-34.
    let mut gram = Gram::new(9, 1);
    for row in 920_000..y.len() {
        gram.fade(0.999);
        gram.add(&[&[1.0], &x[row * 8..][..8], &[y[row]]].concat(), 1.0);
    }
    assert_close(&terms(&model), &gram.solve().coefficients[0], 1e-10);
    assert_close(
        &terms(&fitted(Settings::new(8).forgetting(0.999), &x, &y)),
        &gram.solve().coefficients[0],
        1e-10,
    );
}

#[test]
fn the_ridge_fades_unless_it_is_lasting() {
    let settings = slope_only().forgetting(0.5).ridge(2.0);
    assert_close(&fitted(settings, &[1.0; 100], &[1.0; 100]).coef(), &[1.0], 1e-12);
    assert_close(
        &fitted(settings.lasting_ridge(true), &[1.0; 100], &[1.0; 100]).coef(),
        &[0.5],
        1e-12,
    );
}

#[test]
fn there_is_nothing_to_forget_before_the_first_target() {
    let model = fitted(
        slope_only().forgetting(0.5),
        &[1.0, 1.0, 1.0, 1.0, 1.0, 2.0],
        &[NULL, NULL, NULL, NULL, NULL, 6.0],
    );
    assert_close(&model.coef(), &[3.0], 1e-15);
}

#[test]
fn an_outlier_leaves_the_window_without_a_trace() {
    let mut x: Vec<f64> = (1..=12).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|x| 4.0 - x).collect();
    x[2] = 1e9;
    let (_, path) = filtered(line().window(Window::Steps(4)), &x, &y);
    assert_close(&path[12..], &[4.0, -1.0].repeat(6), 1e-9 / 4.0);
}

#[test]
fn a_column_can_go_flat_in_a_window() {
    let x = [1.0, 2.0, 3.0, 3.0, 3.0, 4.0];
    let (_, path) = filtered(line().window(Window::Steps(3)), &x, &x.map(|x| 1.0 + 2.0 * x));
    assert_close(&path[4..], &[1.0, 2.0, 1.0, 2.0, 7.0, NULL, 1.0, 2.0], 1e-12);
}

#[test]
fn a_window_fills_up() {
    let (predictions, slopes) =
        filtered(slope_only().window(Window::Steps(2)), &[1.0; 4], &[2.0, 4.0, 8.0, 16.0]);
    assert_close(&slopes, &[2.0, 3.0, 6.0, 12.0], 1e-14);
    assert_close(&predictions, &[NULL, 2.0, 3.0, 6.0], 1e-14);
}

#[test]
fn no_targets_at_all_is_no_error() {
    assert_close(&filtered(line(), &[1.0, 2.0, 3.0], &[NULL; 3]).0, &[NULL; 3], 0.0);
    let model = fitted(line(), &[1.0, 2.0, 3.0], &[NULL; 3]);
    assert_eq!((model.n_rows(), terms(&model)), (0, vec![0.0, 0.0]));
    assert!(model.summary().to_string().starts_with("0 rows"));
}

#[test]
fn fewer_rows_than_columns_still_predict_their_span() {
    let model = fitted(Settings::new(2).intercept(false), &[1.0, 2.0], &[5.0]);
    assert_eq!((model.undetermined(), model.coef()), (vec![false, true], vec![5.0, 0.0]));
    for copies in [1, 20] {
        let trace = model.predict(&[2.0, 4.0, 1.0, 0.0].repeat(copies)).unwrap();
        assert_close(&predictions(&trace), &[10.0, NULL].repeat(copies), 1e-15);
    }
}

#[test]
fn flat_columns_give_nulls() {
    for (level, copies) in [(7.0, 1), (0.7, 500)] {
        let flat_target =
            fitted(line(), &[1.0, 2.0, 3.0].repeat(copies), &[level; 3].repeat(copies));
        assert_close(&[terms(&flat_target), flat_target.r2()].concat(), &[level, 0.0, NULL], 1e-14);
    }
    let flat_feature = fitted(line(), &[2.0; 3], &[1.0, 2.0, 3.0]);
    assert_close(&terms(&flat_feature), &[2.0, 0.0], 1e-15);
    assert_eq!(flat_feature.undetermined(), [true]);
    assert!(
        flat_feature.summary().targets[0].terms[1].coef.is_none()
            && flat_feature.stderr()[0].is_nan()
    );
}

#[test]
fn collinear_first_rows() {
    let (predictions, path) =
        filtered(line(), &[2.0, 2.0, 2.0, 3.0, 4.0], &[1.0, 3.0, 2.0, 4.0, 7.0]);
    assert_close(&predictions, &[NULL, 1.0, 2.0, NULL, 6.0], 1e-14);
    assert_close(&path[8..], &[-2.9375, 2.4375], 1e-14);
}

#[test]
fn a_new_x_is_extrapolated() {
    let model = fitted(line(), &[0.0, 1.0, 2.0, 3.0], &[1.0, 3.0, 5.0, 7.0]);
    assert_close(&predictions(&model.predict(&[10.0]).unwrap()), &[21.0], 1e-14);
}

#[test]
fn calls_can_be_of_any_size() {
    let (x, y) = ([0.0, 1.0, 2.0], [0.0, 1.0, 4.0]);
    for cuts in [&[0, 3][..], &[0, 1, 3], &[0, 2, 3], &[0, 1, 2, 3], &[0, 0, 2, 2, 3]] {
        let mut model = Rls::new(&line().forgetting(0.5)).unwrap();
        for cut in cuts.windows(2) {
            model.partial_fit(Rows::new(&x[cut[0]..cut[1]], &y[cut[0]..cut[1]])).unwrap();
        }
        assert_close(&terms(&model), &[-8.0 / 13.0, 29.0 / 13.0], 1e-14);
    }
}

#[test]
fn no_intercept_means_one_coefficient() {
    assert_close(&terms(&fitted(slope_only(), &[1.0, 2.0], &[3.0, 5.0])), &[2.6], 1e-15);
}

#[test]
fn no_features_means_a_running_mean() {
    let y: Vec<f64> = (0..300).map(f64::from).collect();
    let expected: Vec<f64> =
        (0..300).map(|t| if t == 0 { NULL } else { f64::from(t - 1) / 2.0 }).collect();
    assert_close(&filtered(Settings::new(0), &[], &y).0, &expected, 1e-13);
    assert_close(
        &fitted(Settings::new(0).window(Window::Steps(10)), &[], &y).intercept(),
        &[294.5],
        1e-13,
    );
}

#[test]
fn merging_counts_the_ridge_once() {
    let (x, y) = ([0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 4.0, 9.0]);
    for (ridge, expected) in [(0.0, [-1.0, 3.0]), (5.0, [1.25, 1.5])] {
        let mut model = fitted(line().ridge(ridge), &x[..2], &y[..2]);
        model.merge(&fitted(line().ridge(ridge), &x[2..], &y[2..])).unwrap();
        assert_close(&terms(&model), &expected, 1e-14);
    }
}

#[test]
fn a_target_never_leaks_into_its_own_step_or_an_earlier_one() {
    for seed in 0..60 {
        let mut random = Random::new(seed);
        let (features, batch_size, changed) =
            (random.pick(&[1, 4, 9, 20, 35]), random.pick(&[1, 1, 7, 50]), random.below(400));
        let (x, mut y) = random.regression(400, features);
        let settings = Settings::new(features).forgetting(random.pick(&[1.0, 0.97]));
        let run = |y: &[f64]| {
            Rls::new(&settings).unwrap().filter(Rows::new(&x, y).batch_size(batch_size)).unwrap()
        };
        let before = run(&y);
        y[changed] = 1e12;
        let end = 400.min((changed / batch_size + 1) * batch_size);
        assert_eq!(run(&y).prediction()[..end], before.prediction()[..end]);
    }
}
