//! Bad input gets an error that says where, and leaves the model as it was.

use leastwise::{Error, Fault, Matrix, Place, Rls, Rows, Settings, Stat, Window};

use crate::fitted;
use crate::random::Random;

#[test]
fn a_bad_value_is_located_and_nothing_is_learned() {
    for seed in 0..200 {
        let mut random = Random::new(seed);
        let (k, n) = (random.pick(&[1, 3, 20]), random.pick(&[1, 40, 3000]));
        let ((mut x, mut y), mut weights) = (random.regression(n, k), vec![1.0; n]);
        let settings = if seed % 5 == 0 {
            Settings::new(k).window(Window::Steps(30))
        } else {
            Settings::new(k).forgetting(0.99)
        };
        let mut model = fitted(settings, &x, &y);
        let (row, column, size) =
            (random.below(n), random.below(k), random.pick(&[f64::INFINITY, -1e200, 1e146]));
        x[random.below(n * k)] = f64::NAN;
        let place = random.pick(&[Place::Feature(column), Place::Target(0), Place::Weight]);
        match place {
            Place::Feature(_) => x[row * k + column] = size,
            Place::Target(_) => y[row] = size,
            _ => weights[row] = random.pick(&[-1.0, f64::INFINITY, 1e300]),
        }
        let (rows, before) = (Rows::new(&x, &y).weights(&weights), model.to_bytes());
        let mut errors = vec![
            model.update(rows).unwrap_err(),
            model.filter(rows).unwrap_err(),
            model.filter_with(rows, &[Stat::Coef]).unwrap_err(),
            model.fit(rows).unwrap_err(),
            model.partial_fit(rows.batch_size(3)).unwrap_err(),
        ];
        errors.extend(matches!(place, Place::Feature(_)).then(|| model.predict(&x).unwrap_err()));
        for error in errors {
            assert!(
                matches!(error, Error::Data { row: r, place: p, .. } if (r, p) == (row, place)),
                "{error}"
            );
        }
        assert_eq!(model.to_bytes(), before);
    }
}

#[test]
fn messages_say_what_and_where() {
    let mut model = Rls::<f64>::new(&Settings::new(2).outputs(2)).unwrap();
    let mut message = |rows: Rows<f64>| model.filter(rows).unwrap_err().to_string();
    let (x, y) = ([1.0, 2.0, 3.0, 4.0], [1.0; 4]);
    assert!(
        message(Rows::new(&[1.0, 2.0, 3.0, f64::INFINITY], &y))
            .starts_with("row 1, column 1 of X: the value is infinite")
    );
    assert!(
        message(Rows::new(&x, &[1.0, 1.0, f64::NAN, 1.0]))
            .starts_with("row 1, column 0 of y: this target is missing but")
    );
    assert!(
        message(Rows::new(&[1.0, 1e100, 3.0, 4.0], &y).weights(&[1e200, 1.0]))
            .starts_with("row 0, column 1 of X: a value of size 1e100")
    );
    assert!(
        message(Rows::new(&x, &y).times(&[5.0, 4.0]))
            .starts_with("row 1, time: time goes backwards, from 5 to 4")
    );
    assert_eq!(message(Rows::new(&x[..3], &y)), "wrong number of values in X: expected 4, got 3");
    assert_eq!(message(Rows::new(&x, &y[..2])), "wrong number of rows in y: expected 2, got 1");
    assert_eq!(
        message(Rows::new(&x, &y).weights(&[1.0])),
        "wrong number of weights: expected 2, got 1"
    );
    assert_eq!(
        message(Rows::new(Matrix::row_major(&x, 1, 4).unwrap(), &y)),
        "wrong number of columns in X: expected 2, got 4"
    );
    assert_eq!(message(Rows::new(&x, &y).batch_size(0)), "batch_size must be at least 1, not 0.0");
    assert!(
        Matrix::strided(&x, 2, 2, (3, 1)).is_err()
            && Matrix::strided(&x, 3, 2, (usize::MAX, 1)).is_err()
    );
}

#[test]
fn time_must_be_consistent_across_calls() {
    let (mut model, row) = (Rls::<f64>::new(&Settings::new(1)).unwrap(), Rows::new(&[1.0], &[1.0]));
    model.update(row.time(5.0)).unwrap();
    assert!(matches!(
        model.update(row.time(4.0)),
        Err(Error::Data { fault: Fault::Backwards { .. }, .. })
    ));
    assert!(matches!(
        model.update(row.time(f64::NAN)),
        Err(Error::Data { fault: Fault::Missing, .. })
    ));
    assert!(matches!(model.update(row), Err(Error::Incompatible(_))));
    assert!(matches!(
        model.update(Rows::new(&[1.0; 2], &[1.0; 2]).times(&[6.0, 7.0])),
        Err(Error::Incompatible(_))
    ));
    assert_eq!(model.fit(row).unwrap().n_rows(), 1);
    assert!(matches!(model.update(row.time(9.0)), Err(Error::Incompatible(_))));
}

#[test]
fn bad_settings_are_named() {
    let line = Settings::<f64>::new(1);
    let cases = [
        (line.forgetting(0.0), "forgetting must be"),
        (line.forgetting(1.01), "forgetting must be"),
        (line.forgetting(f64::NAN), "forgetting must be"),
        (line.half_life(-1.0), "half_life must be"),
        (line.half_life(3.0).forgetting(0.9), "give forgetting or half_life, not both"),
        (line.ridge(-1.0), "ridge must be"),
        (line.ridge(f64::INFINITY), "ridge must be"),
        (line.ridges(&[1.0, 2.0]), "wrong number of ridge values"),
        (line.prior(&[1.0]), "a prior needs a ridge"),
        (line.ridge(1.0).prior(&[f64::NAN]), "prior must be"),
        (line.outputs(0), "outputs must be"),
        (Settings::new(0).intercept(false), "features must be"),
        (line.window(Window::Steps(0)), "window must be"),
        (line.window(Window::Span(f64::NAN)), "window must be"),
    ];
    for (settings, start) in cases {
        let message = Rls::new(&settings).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn sizes_past_the_limits_are_refused_with_the_memory_that_they_would_need() {
    let message = |settings: Settings<f64>| Rls::new(&settings).unwrap_err().to_string();
    assert_eq!(
        message(Settings::new(100_000)),
        "100000 features would need 111.8 GiB of memory; the limit is 16384"
    );
    assert_eq!(
        message(Settings::new(4).window(Window::Steps(1_000_000_000))),
        "1000000000 rows in a window would need 134.1 GiB of memory; the limit is 33554432"
    );
    for settings in [
        Settings::new(usize::MAX),
        Settings::new(1).outputs(usize::MAX),
        Settings::new(5000).outputs(5000),
        Settings::new(1).window(Window::Steps(u64::MAX)),
    ] {
        assert!(message(settings).contains("GiB"));
    }
    // A window in time meets its limit only when the rows come.
    let (mut model, zero) = (Rls::new(&Settings::new(4).window(Window::Span(1.0))).unwrap(), [0.0]);
    let [x, y] = [4, 1].map(|columns| Matrix::strided(&zero, 1 << 26, columns, (0, 0)).unwrap());
    assert!(matches!(model.update(Rows::new(x, y).time(0.0)), Err(Error::Limit { .. })));
}

#[test]
fn no_rows_is_no_step() {
    let mut model = fitted(Settings::new(1).forgetting(0.5), &[1.0, 2.0], &[1.0, 2.0]);
    let before = model.to_bytes();
    assert!(
        model.update(Rows::new(&[], &[])).unwrap().is_empty()
            && model.filter(Rows::new(&[], &[])).unwrap().is_empty()
    );
    assert!(model.predict(&[]).unwrap().is_empty());
    assert_eq!(model.to_bytes(), before);
}
