//! The settings that learn from a model's errors.

use crate::{Shell, assert_close, column};

/// Rows near a line, of which number 150 is an outlier.
fn rows(numbers: std::ops::Range<i32>) -> String {
    let row = |number: i32| {
        let x = number * 7 % 11;
        let noise = if number == 150 { -9999.0 } else { f64::from(number * number % 13) / 13.0 };
        format!("{x},{}\n", f64::from(2 * x) + noise)
    };
    format!("x,y\n{}", numbers.map(row).collect::<String>())
}

#[test]
fn a_resumed_model_carries_on_at_its_own_coverage() {
    let shell = Shell::new();
    shell.put("all.csv", rows(0..200));
    shell.put("first.csv", rows(0..100));
    shell.put("rest.csv", rows(100..200));
    let model = "-y y -x x --half-life auto --robust --coverage 0.8 --delay 3";
    let stats = "--stats interval,weight,half_life";
    let whole = shell.run(&format!("filter all.csv {model} {stats} --report all.html"));
    assert!(column(&whole, "y_weight")[150] < 1e-6);
    assert!(column(&whole, "y_error")[151..].iter().all(|error| error.abs() < 2.0));

    shell.run(&format!("fit first.csv {model} --save m.lw"));
    let rest = shell.run(&format!("filter rest.csv --resume m.lw --half-life auto {stats}"));
    for name in ["y_pred", "y_pred_low", "y_weight", "y_half_life"] {
        assert_close(&column(&rest, name), &column(&whole, name)[100..]);
    }
    let resumed = "filter - --resume m.lw --stats";
    shell.refuses(rows(0..3), &format!("{resumed} interval --level 0.95"), 2, "coverage");
    shell.refuses(rows(0..3), &format!("{resumed} t"), 2, "fixed half_life");
    shell.refuses(rows(0..3), "fit - -y y -x x --window auto", 2, "window must be");
}
