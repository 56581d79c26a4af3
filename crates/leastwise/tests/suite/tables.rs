//! `Regression` in model files, and with very many groups. Python's tests check it against direct
//! solves.

use leastwise::{
    Column, FileError, Kind, Regression, Rls, Rows, Settings, Spec, Stat, Table, Totals,
};

use crate::random::Random;
use crate::saved::{fixture, forge};
use crate::{assert_close, predictions};

const KINDS: [&str; 2] = ["pooled", "waiting"];

/// Rows `rows` of a table that is the same in every release. `z` has gaps from row 40 on.
fn feed(model: &mut Regression, rows: std::ops::Range<usize>) -> Option<Vec<f64>> {
    let column = |salt: usize| -> Vec<f64> {
        let value = |t: usize| {
            if salt == 3 && t >= 40 && t.is_multiple_of(7) {
                f64::NAN
            } else {
                ((t * t * salt + t) % 101) as f64 / 32.0
            }
        };
        rows.clone().map(value).collect()
    };
    let [u, y, z, w] = [1, 2, 3, 5].map(column);
    let keys: Vec<_> = rows.clone().map(|t| [Some("Zürich"), None, Some("7")][t % 3]).collect();
    let times: Vec<i64> = rows.clone().map(|t| 1_700_000_000_000_000_001 + t as i64 / 3).collect();
    let table = [("u", &u), ("y", &y), ("z", &z), ("w", &w)]
        .into_iter()
        .fold(Table::new(rows.len()), |table, (name, values)| {
            table.with(name, Column::Numbers(values))
        })
        .with("site", Column::Texts(&keys))
        .with("at", Column::Instants { counts: &times, unit: 1, zoned: true });
    model.filter(&table, &[Stat::Sigma]).ok().map(|results| results.columns.concat())
}

fn example(kind: &str) -> Regression {
    example_with(kind, None)
}

/// `cov_type` is for the kind that has a delay.
fn example_with(kind: &str, cov_type: Option<String>) -> Regression {
    let spec = Spec {
        time: Some("at".into()),
        weight: Some("w".into()),
        min_rows: 5,
        ..Spec::new(&["y", "z"], &["u"])
    };
    let spec = match kind {
        "pooled" => Spec {
            x: None,
            half_life: Some(9.0.into()),
            ridge: vec![2.0],
            prior: vec![1.0],
            ..spec
        },
        _ => Spec {
            by: vec!["site".into()],
            lags: vec![("y".into(), vec![2.into(), 3.into()])],
            delay: Some(2.0.into()),
            cov_type,
            half_life: "30ns".parse().ok(),
            window: "12ns".parse().ok(),
            ..spec
        },
    };
    let mut model = Regression::new(spec).unwrap();
    feed(&mut model, 0..100).unwrap();
    model
}

/// The files in `tests/models` are never rewritten.
#[test]
fn version_1_files_still_open_whole() {
    for kind in KINDS {
        let path = format!("{}/tests/models/v1-table-{kind}.lw", env!("CARGO_MANIFEST_DIR"));
        let mut loaded = Regression::load(&path).unwrap();
        let mut fresh = example_with(kind, Some("classical".into()));
        assert!(
            loaded.spec() == fresh.spec()
                && loaded.keys().eq(fresh.keys())
                && loaded.totals()
                    == Totals { withheld: vec![0; fresh.spec().y.len()], ..fresh.totals() }
        );
        loaded.continue_step();
        assert_close(
            &feed(&mut loaded, 100..160).unwrap(),
            &feed(&mut fresh, 100..160).unwrap(),
            1e-10,
        );
        assert!(matches!(
            Rls::<f64>::load(&path),
            Err(FileError::Kind { saved: Kind::Regression, .. })
        ));
    }
}

#[test]
fn forged_files_never_panic_or_allocate_much() {
    let originals =
        KINDS.map(|kind| [example(kind).to_bytes(), fixture(&format!("v1-table-{kind}"))]);
    let mut opened = [0; 2];
    for seed in 0..2 * crate::saved::forgeries() {
        let mut random = Random::new(seed);
        let version = seed as usize % 2;
        let bytes = forge(&originals[random.below(2)][version], &mut random);
        let mut result = None;
        let allocated =
            allocation_counter::measure(|| result = Regression::from_bytes(&bytes).ok()).bytes_max;
        assert!(allocated < 1 << 20, "seed {seed}: {allocated} bytes");
        if let Some(mut model) = result {
            model.continue_step();
            opened[version] +=
                feed(&mut model, 100..200).iter().count() * model.summaries().count().min(1);
        }
    }
    assert!(opened.iter().all(|&count| count > 100), "{opened:?}");
}

/// Past a budget, groups are packed between calls.
#[test]
fn the_last_of_very_many_groups_is_fitted_like_the_first() {
    let (groups, steps, mut random) = (40_000, 12, Random::new(0));
    let spec = Spec {
        by: vec!["g".into()],
        time: Some("t".into()),
        half_life: Some(4.0.into()),
        ..Spec::new(&["y", "z"], &["x"])
    };
    let (mut model, ((x, y), mut z)) =
        (Regression::new(spec).unwrap(), (random.regression(steps, 1), random.normals(steps)));
    z[5] = f64::NAN;
    let times: Vec<f64> = (0..steps).map(|row| (row / 2) as f64).collect();
    let expected = [&y, &z].map(|target| {
        let mut alone = Rls::new(&Settings::new(1).half_life(4.0)).unwrap();
        predictions(&alone.filter(Rows::new(&x, target).times(&times)).unwrap())
    });
    let keys: Vec<i64> = (0..groups as i64).collect();
    for row in 0..steps {
        let columns = [("x", &x), ("y", &y), ("z", &z), ("t", &times)]
            .map(|(name, values)| (name, vec![values[row]; groups]));
        let table = Table::new(groups).with("g", Column::Integers(&keys));
        let table = columns
            .iter()
            .fold(table, |table, (name, values)| table.with(name, Column::Numbers(values)));
        let results = model.filter(&table, &[]).unwrap();
        for (name, expected) in ["y_pred", "z_pred"].into_iter().zip(&expected) {
            assert_close(results.get(name).unwrap(), &vec![expected[row]; groups], 1e-12);
        }
        if row == 6 {
            model = Regression::from_bytes(&model.to_bytes()).unwrap();
            model.continue_step();
        }
    }
}
