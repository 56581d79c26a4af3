//! Agreement with NIST's certified values, and with R, Stata and statsmodels.

use leastwise::{Backend, Cusum, Rls, Rows, Settings, Stat};
use serde_json::Value;

use crate::data::{bundled, column, table};
use crate::{assert_close, fitted, terms};

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(
        || vec![value.as_f64().unwrap()],
        |values| values.iter().flat_map(numbers).collect(),
    )
}

/// The correct digits of the worst value.
fn digits(actual: &[f64], certified: &[f64]) -> f64 {
    assert_eq!(actual.len(), certified.len());
    let errors = actual
        .iter()
        .zip(certified)
        .map(|(a, &c)| (a - c).abs() / if c == 0.0 { 1.0 } else { c.abs() });
    errors.map(|error| if error.is_nan() { 0.0 } else { -error.log10() }).fold(15.0, f64::min)
}

#[test]
fn nist_coefficients_and_their_standard_deviations() {
    let certified: Value = serde_json::from_str(&bundled("nist/certified.json")).unwrap();
    let sets = [
        ("Norris", 11.5),
        ("Pontius", 11.5),
        ("Wampler2", 11.5),
        ("Longley", 10.5),
        ("NoInt1", 14.0),
        ("NoInt2", 14.0),
        ("Wampler1", 9.0),
        ("Wampler3", 9.0),
        ("Wampler4", 7.3),
        ("Filip", 6.5),
        ("Wampler5", 5.3),
    ];
    let mut failures = vec![];
    for (name, wanted) in sets {
        let (rows, certified) = (table(&bundled(&format!("nist/{name}.csv"))), &certified[name]);
        let (y, x) =
            (column(&rows, 0), rows.iter().flat_map(|row| row[1..].to_vec()).collect::<Vec<_>>());
        let features = x.len() / y.len();
        for (backend, call) in Backend::available()
            .flat_map(|backend| ["update", "filter", "fit", "batch"].map(|call| (backend, call)))
        {
            let settings =
                Settings::new(features).intercept(certified["intercept"] == true).backend(backend);
            let mut model = Rls::<f64>::new(&settings).unwrap();
            match call {
                "update" => rows
                    .iter()
                    .for_each(|row| assert!(model.update(Rows::new(&row[1..], &row[..1])).is_ok())),
                "filter" => drop(model.filter(Rows::new(&x, &y)).unwrap()),
                "fit" => assert!(model.fit(Rows::new(&x, &y)).is_ok()),
                _ => assert!(model.update(Rows::new(&x, &y)).is_ok()),
            }
            let stderr: Vec<f64> =
                model.summary().targets[0].terms.iter().map(|term| term.stderr).collect();
            let found = [
                digits(&terms(&model), &numbers(&certified["coef"])),
                digits(&stderr, &numbers(&certified["coef_sd"])),
                digits(&model.sigma(), &numbers(&certified["residual_sd"])),
                digits(&model.r2(), &numbers(&certified["r_squared"])),
            ];
            println!("{name} {backend} {call}: {found:.1?}");
            if found.iter().any(|&digits| digits < wanted) {
                failures.push(format!(
                    "{name} on {backend} by {call}: {found:.1?} digits, wanted {wanted}"
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

fn macro_data(columns: &[usize]) -> Vec<f64> {
    table(&bundled("reference/macrodata.csv"))
        .iter()
        .flat_map(|row| columns.iter().map(|&j| row[j]).collect::<Vec<_>>())
        .collect()
}

/// `cpi` on `m1`: each row's coefficients and recursive residual.
fn cpi_on_money() -> (Vec<f64>, Vec<f64>) {
    let mut model = Rls::<f64>::new(&Settings::new(1)).unwrap();
    let trace = model
        .filter_with(
            Rows::new(&macro_data(&[8]), &macro_data(&[7])),
            &[Stat::Coef, Stat::RecursiveResidual],
        )
        .unwrap();
    (
        trace.stat(Stat::Coef).unwrap().to_vec(),
        trace.stat(Stat::RecursiveResidual).unwrap().to_vec(),
    )
}

#[test]
fn recursive_coefficients_residuals_and_cusum_equal_rs() {
    let (r, (coefficients, residuals)) =
        (table(&bundled("reference/results_rls_R.csv")), cpi_on_money());
    for (row, (ours, theirs)) in coefficients.chunks(2).skip(2).zip(&r).enumerate() {
        assert!(digits(ours, &theirs[..2]) >= 8.0, "row {row}");
        let by_blocks =
            fitted(Settings::new(1), &macro_data(&[8])[..row + 3], &macro_data(&[7])[..row + 3]);
        assert!(digits(&terms(&by_blocks), &theirs[..2]) >= 8.0, "row {row}");
    }
    assert!(residuals[..2].iter().all(|residual| residual.is_nan()));
    assert_close(&residuals[2..], &column(&r, 2), 1e-9);
    let cusum: Vec<f64> = Cusum::new(residuals, 0.95).unwrap().cusum[2..]
        .iter()
        .map(|value| value / 201f64.sqrt())
        .collect();
    assert_close(&cusum, &column(&r, 3), 1e-9);
}

#[test]
fn cusum_and_its_bounds_equal_statas() {
    // Stata starts one observation later, and keeps about seven digits.
    let (stata, residuals) =
        (&table(&bundled("reference/results_rls_stata.csv"))[3..], &cpi_on_money().1[3..]);
    let test = Cusum::new(residuals.iter().copied(), 0.95).unwrap();
    assert_close(residuals, &column(stata, 0), 2e-5);
    assert_close(&test.cusum, &column(stata, 1), 2e-5);
    assert_close(&test.squares, &column(stata, 2), 2e-5);
    assert!(test.first_crossing().is_some() && test.first_crossing_of_squares().is_some());
    assert_close(&test.bound, &column(stata, 3), 1e-6);
    // Stata takes this bound's width from a table, where ours is from a fitted formula.
    assert_close(&[test.squares_high[199], test.squares_low[199]], &stata[199][5..], 1e-3);
}

#[test]
fn statistics_equal_statsmodels_wls() {
    let expected: Value = serde_json::from_str(&bundled("reference/statsmodels_wls.json")).unwrap();
    let (x, y) = (macro_data(&[2, 8, 10]), macro_data(&[7]));
    let weights: Vec<f64> = macro_data(&[9]).iter().map(|rate| rate.max(0.5).recip()).collect();
    let rows = Rows::new(&x, &y).weights(&weights);
    let mut model = Rls::<f64>::new(&Settings::new(3)).unwrap();
    let stats = [
        ("coef", Stat::Coef),
        ("stderr", Stat::Stderr),
        ("t", Stat::T),
        ("p", Stat::P),
        ("covariance", Stat::Covariance),
        ("sigma", Stat::Sigma),
        ("r2", Stat::R2),
    ];
    let trace = model.filter_with(rows, &stats.map(|(_, stat)| stat)).unwrap();
    let check = |name: &str, actual: &[f64]| {
        assert!(digits(actual, &numbers(&expected[name])) > 9.0, "{name}: {actual:?}")
    };
    for (name, stat) in stats {
        check(name, trace.stat(stat).unwrap().rchunks(stat.width(model.shape())).next().unwrap());
    }

    let summary = model.fit(rows).unwrap().summary();
    let list = |read: fn(&leastwise::Coefficient<f64>) -> f64| {
        summary.targets[0].terms.iter().map(read).collect::<Vec<_>>()
    };
    check("t", &list(|term| term.t));
    check("p", &list(|term| term.p));
    check("stderr", &[model.intercept_stderr(), model.stderr()].concat());
    check("covariance", &model.covariance());
    check("sigma", &model.sigma());
    check("r2", &model.r2());
    let new = numbers(&expected["new_rows"]);
    let (low, high) = model.predict_interval(&new, 0.9).unwrap();
    check("prediction_std", &model.predict_std(&new).unwrap());
    check("interval_90", &[low, high].concat());
    check(
        "r2_without_intercept",
        &Rls::new(&Settings::new(3).intercept(false)).unwrap().fit(rows).unwrap().r2(),
    );
}
