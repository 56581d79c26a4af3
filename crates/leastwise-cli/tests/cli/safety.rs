//! Limits, text that other programs would obey, and flags that would do nothing.

use leastwise::{Column, Regression, Spec, Table};

use crate::{Shell, column};

#[cfg(target_os = "linux")]
#[test]
fn what_would_not_fit_in_memory_is_refused() {
    let shell = Shell::new();
    let row = |cell: &dyn Fn(usize) -> String| (0..16_000).map(cell).collect::<Vec<_>>().join(",");
    shell.put("wide.csv", row(&|c| format!("c{c}")) + "\n" + &row(&|c| c.to_string()) + "\n");
    shell.run("fit macro.csv -y infl -x  --lags infl:2 --save ahead.lw");
    let groups: String = (0..1_000_000).map(|group| format!("{group},1,2\n")).collect();
    shell.put("groups.csv", format!("g,x,y\n{groups}"));
    for (line, message) in [
        ("filter wide.csv -y c0 --stats covariance", "result columns"),
        ("filter wide.csv -y c0 --stats coef,stderr -o out.parquet", "Parquet results can have"),
        ("forecast ahead.lw --steps 100000000", "a forecast can have at most"),
        ("tune groups.csv -y y -x x --by g", "fewer half-lives"),
    ] {
        let script = format!("ulimit -v 4000000; leastwise {line} --threads 2");
        let outcome = shell.script(&script).output().unwrap();
        let error = String::from_utf8_lossy(&outcome.stderr);
        assert!(outcome.status.code() == Some(2) && error.contains(message), "{line}: {error}");
    }
}

#[test]
fn a_long_forecast_keeps_its_keys_and_steps_from_page_to_page() {
    let shell = Shell::new();
    shell.pipe("g,y\n1,3\n2,8\n", "fit - -y y -x  --by g --save m.lw");
    let table = shell.run("forecast m.lw --steps 50000");
    let each = |first: f64, second: f64| [vec![first; 50_000], vec![second; 50_000]].concat();
    assert_eq!(column(&table, "g"), each(1.0, 2.0));
    assert_eq!(column(&table, "y_pred"), each(3.0, 8.0));
    assert!(column(&table, "step").into_iter().eq((1..=50_000).chain(1..=50_000).map(f64::from)));
}

#[cfg(unix)]
#[test]
fn control_characters_are_shown_escaped() {
    let shell = Shell::new();
    shell.put("a\x1b[2J.csv", "label;x\x1b[2J;y\x1b[2J\nk\x1b[2J\u{9b};1;2\nk\x1b[2J\u{9b};2;5\n");
    for line in [
        "fit a\x1b[2J.csv -y y\x1b[2J --by label --save m.lw",
        "show m.lw",
        "show m.lw --json",
        "fit absent\x1b[2J.csv -y y",
        "fit line.csv --min-rows \x1b[2J",
        "memory add places.lw a\x1b[2J.csv",
        "memory show places.lw",
    ] {
        let outcome = shell.pipe("", line);
        let said = outcome.out + &outcome.err;
        assert!(!said.contains(['\x1b', '\u{9b}']), "{line:?}: {said:?}");
        assert!(said.contains("\\u") || line.contains("min-rows"), "{line:?}: {said:?}");
    }
    let json: serde_json::Value = serde_json::from_str(&shell.run("show m.lw --json")).unwrap();
    assert_eq!(json[0]["label"], "k\x1b[2J\u{9b}");
}

#[test]
fn formulas_from_a_model_or_parquet_get_an_apostrophe_that_reading_drops() {
    let shell = Shell::new();
    let keys = ["=1+1", "@x", "-5", "+a,b", "'=2", "'t Hooft", "-"];
    let written = ["'=1+1", "'@x", "-5", "\"'+a,b\"", "''=2", "'t Hooft", "-"];
    let targets = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    let texts = keys.map(Some);
    let table =
        Table::new(7).with("=g", Column::Texts(&texts)).with("@y", Column::Numbers(&targets));
    let spec = Spec { by: vec!["=g".into()], ..Spec::new(&["@y"], &[]) };
    Regression::new(spec).unwrap().fit(&table).unwrap().save(shell.path("m.lw")).unwrap();

    let ahead = shell.run("forecast m.lw --steps 1");
    let rows = written.iter().zip(targets).map(|(key, y)| format!("{key},1,{y:?}\n"));
    assert_eq!(ahead, format!("'=g,step,'@y_pred\n{}", rows.collect::<String>()));
    assert!(shell.run("forecast m.lw --steps 1 --raw-text").starts_with("=g,step,@y_pred\n=1+1,"));
    assert_eq!(column(&shell.pipe(&ahead, "predict m.lw - --drop-input").out, "'@y_pred"), targets);

    shell.run("forecast m.lw --steps 1 -o ahead.parquet");
    let passed = shell.run("filter ahead.parquet -y step -x ");
    assert!(passed.lines().zip(ahead.lines()).all(|(line, start)| line.starts_with(start)));

    let as_written = shell.pipe("=g\n=1+1\n", "predict m.lw -").out;
    assert_eq!(as_written, "=g,'@y_pred\n=1+1,1.0\n");

    shell.put("places.csv", "label,a,b\n=A1,1,0\n");
    shell.run("memory add places.lw places.csv");
    let answers = shell.run("memory query places.lw places.csv --threshold 0");
    assert!(answers.contains("\n=A1,1,0,'=A1,"), "{answers}");
}

#[test]
fn a_flag_that_would_do_nothing_is_refused() {
    let shell = Shell::new();
    shell.run("fit line.csv -y y -x x --save m.lw");
    shell.run("memory observe gaze.lw line.csv -x x --position y");
    for (line, message) in [
        ("filter line.csv -y y --level 0.5", "needs --stats interval"),
        ("predict m.lw line.csv --level 0.5 --stats pred_std", "needs --stats interval"),
        ("tune line.csv -y y --half-life 3", "--half-lives"),
        ("tune line.csv -y y --forgetting 0.5", "--half-lives"),
        ("fit line.csv --resume m.lw --continue-step", "for a model with times"),
        ("cusum line.csv -y y --save m.lw --checkpoint 1s", "takes no --checkpoint"),
        ("filter line.csv -y y --save m.lw --checkpoint 1s -o a.parquet", "needs CSV"),
        ("memory observe gaze.lw line.csv -x x --position y --seed 7", "--seed cannot change"),
    ] {
        shell.refuses("", line, 2, message);
    }
}

#[test]
fn forgetting_that_hardly_acts_is_pointed_out() {
    let shell = Shell::new();
    let rows = (0..2000).map(|t| format!("{},{},{}\n", f64::from(t) / 1000.0, t % 7, t % 5));
    let input = format!("seconds,x,y\n{}", rows.collect::<String>());
    let says = |flags: &str| {
        let outcome = shell.pipe(&input, &format!("fit - -y y -x x {flags}"));
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        outcome.err.contains("Little was forgotten")
    };
    assert!(says("--time seconds --forgetting 0.99") && says("--time seconds --half-life 69"));
    assert!(!says("--time seconds --half-life 0.069"));
    assert!(!says("--time seconds") && !says("--forgetting 0.99"));
}
