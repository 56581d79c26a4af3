//! Uncertainty under forgetting, the statistics of each row, and the textbook's matrices.

use leastwise::{Complex, Real, Rls, Rows, Scalar, Settings, Stat};

use crate::oracle::Gram;
use crate::random::Random;
use crate::{assert_close, fitted, terms};

#[test]
fn intervals_are_calibrated_under_forgetting() {
    let (k, rows, settled) = (8, 100_000, 500);
    let (x, y) = Random::new(0).regression(rows, k);
    let mut model = Rls::new(&Settings::new(k).forgetting(0.98)).unwrap();
    let trace = model
        .filter_with(Rows::new(&x, &y), &[Stat::Coef, Stat::Stderr, Stat::Interval(0.95)])
        .unwrap();
    let intervals = trace.stat(Stat::Interval(0.95)).unwrap().chunks(2).zip(&y).skip(settled);
    let predictions = intervals.filter(|(ends, y)| (ends[0]..ends[1]).contains(y)).count() as f64
        / (rows - settled) as f64;
    // Student's t at 0.975, on the 90 degrees of freedom that λ = 0.98 leaves.
    assert!((model.summary().degrees_of_freedom - 90.0).abs() < 1e-6);
    let estimates = trace
        .stat(Stat::Coef)
        .unwrap()
        .iter()
        .zip(trace.stat(Stat::Stderr).unwrap())
        .skip(settled * (k + 1));
    let coefficients =
        estimates.filter(|&(coef, stderr)| (coef - 1.0).abs() <= 1.98667 * stderr).count() as f64
            / ((rows - settled) * (k + 1)) as f64;
    println!("coverage: coefficients {coefficients:.4}, predictions {predictions:.4}");
    assert!(
        (0.935..=0.965).contains(&predictions) && (0.935..=0.965).contains(&coefficients),
        "{coefficients} {predictions}"
    );
}

#[test]
fn each_rows_statistics_follow_their_definitions() {
    for seed in 0..24 {
        let mut random = Random::new(seed);
        let (k, n, batch_size) = (random.pick(&[1, 3, 9]), 60, random.pick(&[1, 4]));
        let (forgetting, ridge): (f64, f64) = (random.pick(&[1.0, 0.97]), random.pick(&[0.0, 0.7]));
        let (x, first) = random.regression(n, k);
        let y: Vec<f64> = first.iter().flat_map(|&y| [random.normal(), y]).collect();
        let weights: Vec<f64> =
            (0..n).map(|_| random.pick(&[0.0, 0.5, 1.0, 1.0, 2.0, 3.0])).collect();
        let stats = [
            Stat::Stderr,
            Stat::Sigma,
            Stat::R2,
            Stat::PredStd,
            Stat::RecursiveResidual,
            Stat::Covariance,
        ];
        let mut model =
            Rls::new(&Settings::new(k).outputs(2).forgetting(forgetting).ridge(ridge)).unwrap();
        let trace = model
            .filter_with(Rows::new(&x, &y).weights(&weights).batch_size(batch_size), &stats)
            .unwrap();

        // The second output's fit of the first `end` rows, as they weigh in step `step`: σ and
        // W₂/W₁ too.
        let terms_of = |row: usize| [&[1.0], &x[row * k..][..k]].concat();
        let direct = |end: usize, step: usize| {
            let (mut gram, fade) = (Gram::new(k + 1, 1), |row: usize| {
                forgetting.powi((step - row / batch_size) as i32)
            });
            (0..end).for_each(|row| {
                gram.add(&[terms_of(row), vec![first[row]]].concat(), weights[row] * fade(row))
            });
            (1..=k).for_each(|j| {
                gram.add(
                    &(0..k + 2).map(|i| f64::from(i == j)).collect::<Vec<_>>(),
                    ridge * fade(0),
                )
            });
            let (solution, sum) = (gram.solve(), |term: &dyn Fn(usize) -> f64| {
                (0..end)
                    .filter(|&row| weights[row] > 0.0)
                    .map(|row| fade(row) * term(row))
                    .sum::<f64>()
            });
            let sse = sum(&|row| {
                weights[row] * (first[row] - solution.predict(0, &terms_of(row))).powi(2)
            });
            let mean = sum(&|row| weights[row] * first[row]) / sum(&|row| weights[row]);
            let (w1, w2) = (sum(&|_| 1.0), sum(&fade));
            let r2 = 1.0 - sse / sum(&|row| weights[row] * (first[row] - mean).powi(2));
            (solution, (sse / (w1 - (k + 1) as f64 * w2 / w1)).sqrt(), w2 / w1, r2)
        };
        for row in 28..n {
            let (step, terms) = (row / batch_size, terms_of(row));
            let ours = |stat: Stat, at: usize| {
                trace.stat(stat).unwrap()[row * stat.width(model.shape()) + at]
            };
            let (after, sigma, shrinkage, r2) = direct(row + 1, step);
            let (opening, sigma_before, shrinkage_before, _) = direct(step * batch_size, step - 1);
            let (earlier, variance) =
                (direct(row, step).0, if weights[row] > 0.0 { weights[row].recip() } else { 1.0 });
            let residual = (first[row] - earlier.predict(0, &terms))
                / (variance + earlier.inverse_form(&terms, &terms)).sqrt();
            let pairs = [
                (ours(Stat::Sigma, 1), sigma),
                (ours(Stat::R2, 1), r2),
                (ours(Stat::Stderr, 2 * k + 1), sigma * (after.inverse(k, k) * shrinkage).sqrt()),
                (
                    ours(Stat::Covariance, (k + 1) * (k + 1) + k),
                    sigma * sigma * after.inverse(0, k) * shrinkage,
                ),
                (
                    ours(Stat::PredStd, 1),
                    sigma_before
                        * (variance + opening.inverse_form(&terms, &terms) * shrinkage_before)
                            .sqrt(),
                ),
                (
                    ours(Stat::RecursiveResidual, 1),
                    if weights[row] > 0.0 { residual } else { f64::NAN },
                ),
            ];
            assert_close(&pairs.map(|pair| pair.0), &pairs.map(|pair| pair.1), 1e-10);
        }
        let by_blocks = Rls::new(&Settings::new(k).outputs(2).forgetting(forgetting).ridge(ridge))
            .unwrap()
            .fit(Rows::new(&x, &y).weights(&weights).batch_size(batch_size))
            .unwrap()
            .clone();
        assert_close(
            &[by_blocks.stderr(), by_blocks.r2()].concat(),
            &[model.stderr(), model.r2()].concat(),
            1e-10,
        );
    }
}

/// `R2` makes a call go a row at a time, which is what the test above checks.
fn check_noise_in_long_calls<T: Scalar>(tolerance: f64) {
    for seed in 0..60 {
        let random = &mut Random::new(seed);
        let (k, m, n) = (random.pick(&[0, 1, 4, 9, 20, 70]), random.pick(&[1, 3]), 700);
        let mut numbers = |count: usize| {
            let mut part = || T::Real::narrow(random.normal());
            (0..count).map(|_| T::from_parts(part(), part())).collect::<Vec<_>>()
        };
        let (mut x, mut y) = (numbers(n * k), numbers(n * m));
        if k > 1 && random.chance(0.3) {
            x.chunks_mut(k).for_each(|row| row[1] = row[0]);
        }
        for _ in 0..random.pick(&[0, 5, 100]) {
            y[random.below(n) * m..][..m].fill(T::from_f64(f64::NAN));
            x.iter_mut().skip(random.below(n) * k).take(1).for_each(|x| *x = T::from_f64(f64::NAN));
        }
        let (mut time, repeats) = (0.0, random.pick(&[0.0, 0.02, 0.5]));
        let (times, weights): (Vec<f64>, Vec<T::Real>) = (0..n)
            .map(|row| {
                time += if random.chance(repeats) { 0.0 } else { random.uniform(0.1, 2.0) };
                let odd = if row > 300 && row % 97 == 0 { random.pick(&[0.0, 1e-30]) } else { 1.0 };
                (time, T::Real::narrow(odd * random.uniform(0.2, 4.0)))
            })
            .unzip();
        let rows = Rows::new(&x, &y).weights(&weights);
        let rows = random.pick(&[rows, rows, rows.times(&times), rows.batch_size(3)]);
        let mut stats = vec![Stat::Sigma, Stat::RecursiveResidual];
        stats.extend(random.chance(0.5).then_some(Stat::CoefBefore));
        stats.extend(random.chance(0.5).then_some(Stat::PredStd));
        stats.extend((random.chance(0.3) && !T::COMPLEX).then_some(Stat::Interval(0.9)));
        let settings = Settings::new(k).outputs(m).forgetting(random.pick(&[1.0, 0.995]));
        // A call of one row can only take the row kernel.
        let [together, alone] = [n, 1].map(|length| {
            let mut model = Rls::new(&settings).unwrap();
            let mut lists = vec![Vec::new(); stats.len()];
            for first in (0..n).step_by(length) {
                let rows = rows.slice(model.shape(), first..first + length).unwrap();
                let trace = model.filter_with(rows, &stats).unwrap();
                for (list, &stat) in lists.iter_mut().zip(&stats) {
                    list.extend_from_slice(trace.stat(stat).unwrap());
                }
            }
            let settled = lists.iter().flat_map(|list| &list[list.len() / n * (2 * k + 20)..]);
            settled.flat_map(|value| [value.re().widen(), value.im().widen()]).collect::<Vec<_>>()
        });
        assert_close(&together, &alone, tolerance);
    }
}

#[test]
fn long_calls_give_the_statistics_of_single_rows() {
    check_noise_in_long_calls::<f64>(1e-11);
    check_noise_in_long_calls::<Complex<f64>>(1e-11);
    check_noise_in_long_calls::<f32>(1e-3);
}

#[test]
fn the_inverse_gram_matrix_is_the_inverse() {
    let (x, y) = Random::new(0).regression(200, 10);
    let (model, direct) = (fitted(Settings::new(10), &x, &y), Gram::of(true, &x, &y).solve());
    let expected: Vec<f64> = (0..121).map(|at| direct.inverse(at / 11, at % 11)).collect();
    assert_close(&model.inverse_gram(), &expected, 1e-15);
    assert_close(
        &fitted(Settings::new(1), &[2.0; 4], &[1.0; 4]).inverse_gram(),
        &[0.25, 0.0, 0.0, 0.0],
        0.0,
    );
}

#[test]
fn a_step_adds_the_gain_times_its_errors() {
    let mut random = Random::new(0);
    let mut numbers = |count: usize| {
        (0..count).map(|_| Complex::new(random.normal(), random.normal())).collect::<Vec<_>>()
    };
    let mut model = Rls::new(&Settings::new(5).forgetting(0.9).ridge(0.1)).unwrap();
    model.fit(Rows::new(&numbers(100), &numbers(20))).unwrap();
    for rows in [1, 3, 40] {
        let (x, y, weights) = (
            numbers(5 * rows),
            numbers(rows),
            numbers(rows).iter().map(|w| w.norm_sqr()).collect::<Vec<_>>(),
        );
        let (gain, before) = (model.gain(&x, Some(&weights)).unwrap(), terms(&model));
        let errors = model.update(Rows::new(&x, &y).weights(&weights)).unwrap().error().to_vec();
        for ((gain, before), after) in gain.chunks(rows).zip(before).zip(terms(&model)) {
            let change: Complex<f64> =
                gain.iter().zip(&errors).map(|(gain, error)| gain * error).sum();
            assert!((before + change - after).norm_sqr() < 1e-26);
        }
    }
}

#[test]
fn complex_p_values_are_uniform_when_there_is_no_effect() {
    let (mut random, mut below) = (Random::new(0), 0);
    for _ in 0..4000 {
        let [x, y] = [16, 8].map(|count| {
            (0..count).map(|_| Complex::new(random.normal(), random.normal())).collect::<Vec<_>>()
        });
        let summary =
            Rls::new(&Settings::new(2)).unwrap().fit(Rows::new(&x, &y)).unwrap().summary();
        below += u32::from(summary.targets[0].terms[2].p < 0.1);
    }
    assert!((340..460).contains(&below), "{below}");
}

#[test]
fn the_summary_is_a_readable_table() {
    let model =
        fitted(Settings::new(2), &[0.0, 5.0, 1.0, 5.0, 2.0, 5.0, 3.0, 5.0], &[0.0, 1.0, 4.0, 9.0]);
    let expected = "\
4 rows

y: sigma 1.41421, R² 0.9184
  term           coef  stderr        t       p
  intercept  -1.00000   1.183  -0.8452   0.487
  x1          3.00000  0.6325    4.743  0.0417
  x2                -       -        -       -  undetermined
";
    assert_eq!(model.summary().to_string(), expected);
}
