//! Withholding, as far as it is particular to Rust. The Python tests hold the rule to an oracle.

use leastwise::{Column, Regression, Rls, Rows, Settings, Spec, Stat, Table, Withheld};
use leastwise_core::{Fixed, fixed_chunks};

use crate::assert_close;
use crate::random::Random;

#[test]
fn a_withheld_prediction_is_the_mean_and_spares_other_outputs() {
    let x = [0.0, 0.001, -0.001, 0.002, 0.0, 5.0];
    let y: Vec<f64> =
        [1.0, 3.0, 2.0, 1.0, 2.0, 2.0].into_iter().zip(x).flat_map(<[f64; 2]>::from).collect();
    let mut model = Rls::new(&Settings::new(1).outputs(2)).unwrap();
    let trace = model.filter(Rows::new(&x, &y)).unwrap();
    assert_eq!(trace.withheld(), [Withheld { row: 5, output: 0 }]);
    assert_close(&trace.prediction()[10..], &[1.8, 5.0], 1e-9);
    assert_eq!((trace.get(5), model.withheld()), (None, vec![1, 0]));
}

#[test]
fn a_fixed_model_withholds_what_filter_does() {
    let mut total = 0;
    for seed in 0..20 {
        let mut random = Random::new(seed);
        let settings = Settings::new(2)
            .intercept(random.chance(0.5))
            .forgetting(random.pick(&[0.7, 0.9, 1.0]));
        let x: Vec<f64> = (0..400).map(|_| random.normal().powi(-3)).collect();
        let y = random.normals(200);
        let mut heap = Rls::new(&settings).unwrap();
        let trace = heap.filter(Rows::new(&x, &y)).unwrap();
        let mut fixed = Fixed::<f64, { fixed_chunks::<f64>(2, 1) }>::new(&settings).unwrap();
        for (row, (x, y)) in x.chunks(2).zip(y.chunks(1)).enumerate() {
            let is_given = fixed.predict(x).unwrap().determined;
            let step = fixed.update(x, y).unwrap();
            assert_eq!([is_given, step.determined], [trace.determined()[row]; 2], "seed {seed}");
            if is_given || trace.withheld().contains(&Withheld { row, output: 0 }) {
                assert_close(step.prediction, &trace.prediction()[row..=row], 1e-6);
            }
        }
        assert_eq!(heap.withheld(), [fixed.withheld()]);
        total += fixed.withheld();
    }
    assert!(total > 20, "only {total} predictions were withheld");
}

#[test]
fn a_version_1_model_withholds_until_it_is_told_not_to() {
    let path = format!("{}/tests/models/v1-f64-window.lw", env!("CARGO_MANIFEST_DIR"));
    let mut model = Rls::<f64>::load(path).unwrap();
    let rows = [0.5, 0.75, 1e6, 0.75];
    assert_eq!(model.withheld(), [0, 0]);
    assert_eq!(model.predict(&rows).unwrap().determined(), [true, false]);
    model.change_setting("withhold", false.into()).unwrap();
    let saved = Rls::<f64>::from_bytes(&model.to_bytes()).unwrap();
    assert_eq!(saved.predict(&rows).unwrap().determined(), [true, true]);
}

#[test]
fn results_that_would_not_fit_in_memory_are_refused() {
    // The covariances would take terabytes.
    let zeros = vec![0.0; 1 << 20];
    let names: Vec<String> = (0..1000).map(|index| format!("x{index}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let with_zeros = |table, name| Table::with(table, name, Column::Numbers(&zeros));
    let table = names.iter().copied().chain(["y"]).fold(Table::new(zeros.len()), with_zeros);
    let mut regression = Regression::new(Spec::new(&["y"], &names)).unwrap();
    let refusal = regression.filter(&table, &[Stat::Covariance]).unwrap_err();
    assert!(refusal.to_string().contains("not enough memory"));

    let x = leastwise::Matrix::strided(&zeros, zeros.len(), 1000, (1, 0)).unwrap();
    let mut model = Rls::new(&Settings::new(1000)).unwrap();
    let refusal = model.filter_with(Rows::new(x, &zeros), &[Stat::Covariance]).unwrap_err();
    assert!(refusal.to_string().contains("not enough memory"));
}
