//! A long call, which goes through blocks and lanes, gives what a row at a time gives.
//!
//! A call of one row can only take the row kernel, so these never compare a route with itself.

use leastwise::{Backend, Drift, Rls, Rows, Settings, Stat, Trace, Window};

use crate::random::Random;

const STATS: [Stat; 15] = [
    Stat::Coef,
    Stat::CoefBefore,
    Stat::Stderr,
    Stat::T,
    Stat::P,
    Stat::Covariance,
    Stat::Sigma,
    Stat::R2,
    Stat::AdjR2,
    Stat::PredStd,
    Stat::Interval(0.9),
    Stat::RecursiveResidual,
    Stat::Residual,
    Stat::Rows,
    Stat::Held,
];

/// Those that a stream without times can have.
const TROUBLES_IN_VALUES: [Trouble; 6] = [
    Trouble::None,
    Trouble::Missing,
    Trouble::Duplicate,
    Trouble::Rare,
    Trouble::Idle,
    Trouble::Outliers,
];

/// What makes a stream leave the fast routes now and then.
#[derive(Clone, Copy, Debug)]
enum Trouble {
    None,
    Missing,
    /// The last column is a copy of the first.
    Duplicate,
    /// The last column is 0 but for a few rows.
    Rare,
    /// The last column stops moving for a third of the stream.
    Idle,
    /// Now and then a row is far out.
    Outliers,
    /// Now and then a long time passes.
    Gaps,
}

struct Stream {
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    times: Vec<f64>,
}

fn stream(random: &mut Random, features: usize, outputs: usize, trouble: Trouble) -> Stream {
    let rows = random.pick(&[150, 400, 1300]);
    let mut x: Vec<f64> = (0..rows * features).map(|_| random.normal() + 0.5).collect();
    for (row, values) in x.chunks_mut(features).enumerate() {
        values[features - 1] = match trouble {
            Trouble::Duplicate => values[0],
            Trouble::Rare if row % 97 != 50 => 0.0,
            Trouble::Idle if 3 * row / rows == 1 => 0.0,
            Trouble::Outliers if random.chance(0.01) => 300.0 * random.normal(),
            Trouble::Missing if random.chance(0.05) => f64::NAN,
            _ => values[features - 1],
        };
    }
    let mut y: Vec<f64> =
        (0..rows * outputs).map(|at| x[at / outputs * features] + random.normal()).collect();
    let mut time = 0.0;
    let mut times = Vec::new();
    for targets in y.chunks_mut(outputs) {
        if matches!(trouble, Trouble::Missing) && random.chance(0.05) {
            targets.fill(f64::NAN);
        }
        let is_gap = matches!(trouble, Trouble::Gaps) && random.chance(0.01);
        time += if is_gap { 150.0 } else { random.pick(&[0.0, 0.5, 1.0, 1.0, 1.0, 2.0]) };
        times.push(time);
    }
    Stream { x, y, weights: (0..rows).map(|_| random.uniform(0.5, 2.0)).collect(), times }
}

#[test]
fn every_route_gives_the_same_statistics_and_withholds_the_same_rows() {
    let troubles = [&TROUBLES_IN_VALUES[..], &[Trouble::Gaps]].concat();
    let mut withheld = 0;
    for seed in 0..420 {
        let random = &mut Random::new(seed);
        let trouble = troubles[seed as usize % troubles.len()];
        let features = random.pick(&[1, 2, 2, 3, 4, 5, 6, 7, 8, 11, 14]);
        let outputs = random.pick(&[1, 1, 2]);
        // These seeds are wide enough for strips of targets, and for interleaved rows.
        let is_wide = (210..280).contains(&seed) || seed >= 350;
        let wide = [(2, 37), (7, 16), (9, 27), (17, 1), (18, 21)];
        let (features, outputs) = if is_wide { random.pick(&wide) } else { (features, outputs) };
        let data = stream(random, features, outputs, trouble);
        let length = random.pick(&[4, 12]) * (features + 1);
        let settings = Settings::new(features).outputs(outputs).intercept(random.chance(0.8));
        let has_ridge = random.pick(&[false, false, true]);
        let settings = if has_ridge { settings.ridge(0.5) } else { settings };
        let fades = random.pick(&[false, true]);
        let settings = if fades { settings.half_life(length as f64) } else { settings };
        let windows = [Window::Steps(length as u64), Window::Span(length as f64)];
        let settings =
            random.pick(&[settings, settings.window(windows[0]), settings.window(windows[1])]);
        let is_timed = matches!(trouble, Trouble::Gaps) || random.chance(0.3);
        let batch_size = if is_timed { 1 } else { random.pick(&[1, 1, 1, 3, 30]) };
        let batch_size = if is_wide && !is_timed { random.pick(&[1, 3, 16]) } else { batch_size };
        let is_weighted = random.chance(0.3);
        let share = if is_wide { 0.0 } else { random.pick(&[0.0, 0.2, 1.0]) };
        let mut stats: Vec<Stat> = STATS.into_iter().filter(|_| random.chance(share)).collect();
        if stats.is_empty() && (random.chance(if is_wide { 0.2 } else { 0.6 }) || seed >= 350) {
            // These alone need no lanes.
            stats = vec![Stat::Sigma, Stat::Interval(0.9), Stat::RecursiveResidual, Stat::Rows];
        }
        if (280..350).contains(&seed) {
            // Nor do these, which the block kernel gives as a path.
            let all = [Stat::Coef, Stat::CoefBefore, Stat::Residual, Stat::PredStd];
            stats = all[..random.pick(&[1, 3, 4])].to_vec();
        }

        let rows = Rows::new(&data.x, &data.y).batch_size(batch_size);
        let rows = if is_timed { rows.times(&data.times) } else { rows };
        let rows = if is_weighted { rows.weights(&data.weights) } else { rows };
        let mut slow = Rls::<f64>::new(&settings).unwrap();
        let shape = slow.shape();
        let count = data.times.len();
        let one_row =
            |row| slow.filter_with(rows.slice(shape, row..row + 1).unwrap(), &stats).unwrap();
        let steps: Vec<_> = (0..count).map(one_row).collect();
        for backend in Backend::available() {
            let mut fast = Rls::new(&settings.backend(backend)).unwrap();
            let trace = fast.filter_with(rows, &stats).unwrap();
            assert_eq!(fast.withheld(), slow.withheld(), "seed {seed}");
            withheld += trace.withheld().len();
            for (row, step) in steps.iter().enumerate() {
                let check = |what: &dyn std::fmt::Debug, actual: &[f64], expected: &[f64]| {
                    let scale = expected.iter().fold(1.0, |most, value| value.abs().max(most));
                    let is_close = |(a, e): (&f64, &f64)| {
                        a == e || (a.is_nan() && e.is_nan()) || (a - e).abs() <= 1e-7 * scale
                    };
                    assert!(
                        actual.len() == expected.len() && actual.iter().zip(expected).all(is_close),
                        "seed {seed}, {trouble:?}, row {row}, {what:?}: {actual:?}, not {expected:?}"
                    );
                };
                check(
                    &"prediction",
                    trace.get(row).unwrap_or_default(),
                    step.get(0).unwrap_or_default(),
                );
                for &stat in &stats {
                    let width = stat.width(shape);
                    let actual = &trace.stat(stat).unwrap()[row * width..][..width];
                    check(&stat, actual, step.stat(stat).unwrap());
                }
            }
        }
    }
    assert!(withheld > 20, "only {withheld} predictions were withheld");
}

/// The coefficients and t values of each row, from one call and from a call for each row.
fn by_both_routes(
    settings: &Settings<'_, f64>,
    rows: Rows<'_, f64>,
    count: usize,
) -> [Vec<f64>; 2] {
    let values = |model: &mut Rls<f64>, rows| {
        let trace = model.filter_with(rows, &[Stat::Coef, Stat::T]).unwrap();
        let width = Stat::Coef.width(model.shape());
        let lists = [Stat::Coef, Stat::T].map(|stat| trace.stat(stat).unwrap().chunks(width));
        let [coefficients, ts] = lists;
        coefficients.zip(ts).flat_map(|(coef, t)| [coef, t].concat()).collect::<Vec<_>>()
    };
    let mut slow = Rls::new(settings).unwrap();
    let shape = slow.shape();
    let steps =
        (0..count).flat_map(|row| values(&mut slow, rows.slice(shape, row..row + 1).unwrap()));
    [values(&mut Rls::new(settings).unwrap(), rows), steps.collect()]
}

fn assert_agree([fast, slow]: [Vec<f64>; 2], what: &str) {
    assert!(slow.iter().filter(|value| value.is_finite()).count() > slow.len() * 9 / 10, "{what}");
    for (place, (a, e)) in fast.iter().zip(&slow).enumerate() {
        let is_close = (a.is_nan() && e.is_nan()) || (a - e).abs() <= 1e-6 * e.abs();
        assert!(is_close, "{what}, value {place}: {a}, not {e}");
    }
}

#[test]
fn the_routes_agree_in_any_units() {
    let data = stream(&mut Random::new(1), 3, 1, Trouble::None);
    for power in [-440, -300, -250, -100, 100, 200, 250, 460] {
        let x: Vec<f64> = data.x.iter().map(|value| value * 2f64.powi(power)).collect();
        let plain = Settings::new(3);
        for settings in [plain, plain.half_life(30.0), plain.window(Window::Steps(25))] {
            let both = by_both_routes(&settings, Rows::new(&x, &data.y), data.y.len());
            assert_agree(both, &format!("2^{power}"));
        }
    }
}

#[test]
fn the_routes_agree_when_thousands_of_rows_leave_a_window_at_once() {
    let random = &mut Random::new(2);
    let count = 16_000;
    let x: Vec<f64> = (0..count).map(|_| random.normal()).collect();
    let y: Vec<f64> = x.iter().map(|x| 1.0 + x + random.normal()).collect();
    // After the gap, 5,000 of the window's 9,000 rows are too old.
    let times: Vec<f64> = (0..count).map(|row| (row + row / 12_000 * 5000) as f64).collect();
    let settings = Settings::new(1).window(Window::Span(9000.0));
    assert_agree(by_both_routes(&settings, Rows::new(&x, &y).times(&times), count), "a gap");
}

#[test]
fn the_leverages_of_many_rows_are_those_of_each_alone() {
    for (seed, features) in (0..).zip([1, 2, 7, 8, 15, 16, 21]) {
        let random = &mut Random::new(seed);
        let trouble = [Trouble::Missing, Trouble::Duplicate][seed as usize % 2];
        let data = stream(random, features, 1, trouble);
        for backend in Backend::available() {
            let settings = Settings::new(features).intercept(seed % 3 > 0).half_life(80.0);
            let mut model = Rls::<f64>::new(&settings.backend(backend)).unwrap();
            model.fit(Rows::new(&data.x, &data.y)).unwrap();
            let x = &data.x[..101 * features];
            for (row, together) in x.chunks(features).zip(model.leverage(x).unwrap()) {
                let alone = model.leverage(row).unwrap()[0];
                assert!(
                    (alone.is_nan() && together.is_nan()) || (together / alone - 1.0).abs() < 1e-12
                );
            }
        }
    }
}

#[test]
fn each_of_very_many_targets_gets_what_it_would_get_alone() {
    let drift = [Drift::feature(2, 10.0)];
    let plain = Settings::new(3).guard(false);
    let cases = [
        (plain.half_life(40.0), &STATS[..]),
        (plain.window(Window::Steps(30)), &STATS[..]),
        (plain.window(Window::Steps(30)), &[]),
        (plain.drift(&drift), &[Stat::Coef, Stat::Sigma]),
    ];
    let troubles = [Trouble::None, Trouble::Missing, Trouble::Duplicate];
    for (seed, (outputs, trouble)) in
        (0..).zip([9, 259].into_iter().flat_map(|count| troubles.map(|trouble| (count, trouble))))
    {
        let data = stream(&mut Random::new(seed), 3, outputs, trouble);
        for (settings, stats) in cases {
            let mut together = Rls::new(&settings.outputs(outputs)).unwrap();
            let all = together.filter_with(Rows::new(&data.x, &data.y), stats).unwrap();
            let own = |values: &[f64], output: usize| -> Vec<f64> {
                values.iter().skip(output).step_by(outputs).copied().collect()
            };
            for output in [0, 5, outputs - 1] {
                let (mut model, y) = (Rls::new(&settings).unwrap(), own(&data.y, output));
                let alone = model.filter_with(Rows::new(&data.x, &y), stats).unwrap();
                let mut pairs = vec![(own(all.prediction(), output), alone.prediction())];
                // The others keep each output's values together.
                for &stat in stats
                    .iter()
                    .filter(|&&stat| !matches!(stat, Stat::Covariance | Stat::Interval(_)))
                {
                    pairs.push((own(all.stat(stat).unwrap(), output), alone.stat(stat).unwrap()));
                }
                for (index, (actual, expected)) in pairs.into_iter().enumerate() {
                    assert_eq!(actual.len(), expected.len());
                    for (place, (a, e)) in actual.iter().zip(expected).enumerate() {
                        assert!(
                            a == e
                                || (a.is_nan() && e.is_nan())
                                || (a - e).abs() <= 1e-7 * e.abs().max(1.0),
                            "seed {seed}, {settings:?}, result {index}, value {place}: {a}, not {e}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn one_prediction_that_overflows_among_many_targets_leaves_its_row_undetermined() {
    const TARGETS: usize = 45;
    for backend in Backend::available() {
        for steep in [0, 20, TARGETS - 1] {
            let settings = Settings::new(1).outputs(TARGETS).intercept(false).withhold(false);
            let mut model = Rls::<f32>::new(&settings.backend(backend)).unwrap();
            let mut y = [1.0; TARGETS];
            y[steep] = 9e13;
            model.update(Rows::new(&[1e-11], &y)).unwrap();
            let mut x = [1.0; 20];
            x[13] = 9e13;
            let trace = model.predict(&x[..]).unwrap();
            assert!(trace.prediction().iter().all(|value| value.is_finite()));
            assert_eq!(trace.determined(), x.map(|x| x == 1.0), "target {steep}");
        }
    }
}

#[test]
fn a_block_is_undone_if_any_one_of_many_targets_overflows() {
    const TARGETS: usize = 40;
    const ROWS: usize = 20;
    for steep in [0, 16, 39] {
        for (weight, backend) in Backend::available().flat_map(|it| [(0.0, it), (1.0, it)]) {
            let settings = Settings::new(1).outputs(TARGETS).intercept(false).backend(backend);
            let mut slow = Rls::<f32>::new(&settings).unwrap();
            // Enough rows that no check of the rank cuts the next block short.
            let mut y = vec![1e-11; 200 * TARGETS];
            y[steep..].iter_mut().step_by(TARGETS).for_each(|y| *y = 9e13);
            slow.fit(Rows::new(&[1e-11; 200], &y)).unwrap();
            let mut fast = slow.clone();
            let (mut x, mut weights) = ([1.0; ROWS], [1.0; ROWS]);
            (x[0], weights[0]) = (9e13, weight);
            let rows = Rows::new(&x, &[2.0; ROWS * TARGETS]).weights(&weights);
            fast.partial_fit(rows).unwrap();
            for row in 0..ROWS {
                slow.update(rows.slice(slow.shape(), row..row + 1).unwrap()).unwrap();
            }
            assert!(fast.coef().iter().all(|coef| coef.is_finite()), "target {steep}");
            assert_eq!(fast.coef(), slow.coef(), "target {steep}");
        }
    }
}

#[test]
fn the_routes_agree_in_a_wide_window_that_fades() {
    const FEATURES: usize = 48;
    let troubles = [Trouble::None, Trouble::Missing, Trouble::Outliers, Trouble::Gaps];
    for (seed, trouble) in (0..).zip(troubles.repeat(3)) {
        let random = &mut Random::new(seed);
        let data = std::iter::repeat_with(|| stream(random, FEATURES, 1, trouble))
            .find(|data| data.y.len() > 1000)
            .unwrap();
        let settings = Settings::new(FEATURES).half_life([15.0, 60.0, 900.0][seed as usize / 4]);
        let settings = settings.window(Window::Steps(200));
        let rows = Rows::new(&data.x, &data.y).weights(&data.weights);
        let rows = if matches!(trouble, Trouble::Gaps) { rows.times(&data.times) } else { rows };
        let (mut slow, mut fast) = (Rls::new(&settings).unwrap(), Rls::new(&settings).unwrap());
        let (shape, trace) = (slow.shape(), fast.filter(rows).unwrap());
        for row in 0..data.y.len() {
            let step = slow.filter(rows.slice(shape, row..row + 1).unwrap()).unwrap();
            assert_eq!(trace.determined()[row], step.determined()[0], "seed {seed}, row {row}");
            let (actual, expected) = (trace.prediction()[row], step.prediction()[0]);
            let is_close = (actual - expected).abs() <= 1e-7 * expected.abs().max(1.0);
            assert!(is_close || !step.determined()[0], "seed {seed}, row {row}");
        }
        // The statistics of the next row rest on the sums that the blocks have kept.
        let next = Rows::new(&data.x[..FEATURES], &[1.0]);
        let time = [data.times[data.y.len() - 1] + 1.0];
        let next = if matches!(trouble, Trouble::Gaps) { next.times(&time) } else { next };
        let stats = [Stat::Sigma, Stat::R2, Stat::Rows, Stat::Freedom];
        let [actual, expected] = [fast, slow].map(|mut it| it.filter_with(next, &stats).unwrap());
        for stat in stats {
            let (a, e) = (actual.stat(stat).unwrap()[0], expected.stat(stat).unwrap()[0]);
            assert!((a.is_nan() && e.is_nan()) || (a - e).abs() <= 1e-9 * e, "{seed}, {stat:?}");
        }
    }
}

#[test]
fn fits_that_are_solved_eight_at_once_are_those_solved_alone() {
    for (seed, trouble) in (0..).zip(TROUBLES_IN_VALUES.repeat(12)) {
        let random = &mut Random::new(seed);
        let (features, outputs) = (random.pick(&[1, 2, 5, 9, 17]), random.pick(&[1, 1, 3]));
        let mut data = stream(random, features, outputs, trouble);
        if random.chance(0.2) {
            // Without noise, every pull on a pinned term is rounding, and eight fits do not settle.
            data.y.iter_mut().enumerate().for_each(|(at, y)| *y = data.x[at / outputs * features]);
        }
        let plain = Settings::new(features).outputs(outputs).intercept(random.chance(0.8));
        let settings = random.pick(&[
            plain.lasso(0.05),
            plain.bounds(&[(0.0, f64::INFINITY)]),
            plain.bounds(&[(-0.05, 0.9)]).lasso(0.01),
            plain.bounds(&[(0.1, 0.1)]).lasso(0.1),
            plain.lasso(0.02).ridge(2.0).lasting_ridge(true),
        ]);
        let length = 8 * (features + 1);
        let settings = random.pick(&[
            settings,
            settings.half_life(length as f64),
            settings.window(Window::Steps(length as u64)),
        ]);
        let stats = random.pick(&[&[][..], &[Stat::Coef], &[Stat::CoefBefore]]);
        let rows =
            Rows::new(&data.x, &data.y).weights(&data.weights).batch_size(random.pick(&[1, 1, 3]));
        let mut slow = Rls::<f64>::new(&settings).unwrap();
        let shape = slow.shape();
        let values = |trace: Trace<f64>| {
            let mut predictions = trace.prediction().to_vec();
            trace.make_null(&mut predictions);
            [
                predictions,
                stats.iter().flat_map(|&stat| trace.stat(stat).unwrap()).copied().collect(),
            ]
        };
        let one_row = |row| {
            values(slow.filter_with(rows.slice(shape, row..row + 1).unwrap(), stats).unwrap())
        };
        let steps: Vec<_> = (0..data.times.len()).map(one_row).collect();
        for backend in Backend::available() {
            let fast = values(
                Rls::new(&settings.backend(backend)).unwrap().filter_with(rows, stats).unwrap(),
            );
            for (part, actual) in fast.iter().enumerate() {
                for (place, (a, e)) in
                    actual.iter().zip(steps.iter().flat_map(|step| &step[part])).enumerate()
                {
                    let is_close =
                        (a.is_nan() && e.is_nan()) || (a - e).abs() <= 1e-7 * e.abs().max(1.0);
                    assert!(
                        is_close,
                        "seed {seed}, {trouble:?}, list {part}, value {place}: {a}, not {e}"
                    );
                }
            }
        }
    }
}
