//! Going on after bad rows.

use crate::{Shell, assert_close, column};

const FILTER: &str = "filter - -y y -x x --time t --half-life 50";

#[test]
fn the_results_are_those_of_the_good_rows_alone() {
    let shell = Shell::new();
    let garbled: [&[u8]; 8] = [
        b"1e9,1,x,a",
        b"1e9,1",
        b"1e9,1,2,a,5",
        b"1e9,inf,2,a",
        b"0,1,2,a",
        b"\xff\xfe,1,2,a",
        b"1e9,\"1,2,a",
        b"1e9,\"1\"5,2,a",
    ];
    for (ending, threads) in [("\n", 1), ("\r\n", 3)] {
        let mut clean = format!("t,x,y,note{ending}").into_bytes();
        let mut dirty = clean.clone();
        let mut bad_lines = Vec::new();
        let mut line = 1;
        for t in 1..30_000_usize {
            let note = if t % 11 == 0 { format!("\"two{ending}lines\"") } else { "a".to_owned() };
            let row = format!("{t},{},{},{note}{ending}", t * t % 17, t % 13);
            clean.extend(row.bytes());
            dirty.extend(row.bytes());
            line += row.lines().count();
            if t % 499 == 0 || (20_000..20_300).contains(&t) || t == 29_999 {
                for _ in 0..=t % 2 {
                    dirty.extend([garbled[bad_lines.len() % 8], ending.as_bytes()].concat());
                    line += 1;
                    bad_lines.push(line);
                }
            }
        }
        let outcome = shell
            .pipe(dirty, &format!("{FILTER} --skip-bad-rows --threads {threads} --drop-input"));
        assert_eq!(outcome.status, 0, "{}", outcome.err);
        let expected = shell.pipe(clean, &format!("{FILTER} --drop-input")).out;
        assert_close(&column(&outcome.out, "y_pred"), &column(&expected, "y_pred"));
        let named = outcome.err.lines().filter_map(|note| {
            let place = note.strip_prefix("Left out standard input, line ")?;
            place.split([',', ':']).next()?.parse::<usize>().ok()
        });
        assert_eq!(named.collect::<Vec<_>>(), bad_lines);
        assert!(outcome.err.contains(&format!("Bad rows left out: {}.", bad_lines.len())));
    }
}

#[test]
fn parquet_and_memories_go_on_too() {
    let shell = Shell::new();
    let rows = (0..200).map(|t| format!("{},{t}\n", if t % 50 == 7 { "?" } else { "1" }));
    shell.put("rows.csv", format!("x,y\n{}", rows.collect::<String>()));
    shell.run("filter rows.csv -y y -x  -o rows.parquet");
    let outcome = shell.pipe("", "fit rows.parquet -y y -x x --skip-bad-rows");
    assert!(outcome.err.contains("row 158, column") && outcome.err.contains("196 learned"));
    let outcome = shell.pipe("a,b\n1,0\nNA,1\n0,1\n", "memory add m.lw - --skip-bad-rows");
    assert!(outcome.err.contains("holds 2 patterns"), "{}", outcome.err);
}

#[test]
fn nothing_but_bad_rows_is_a_failure() {
    let shell = Shell::new();
    let line = "fit - -y y -x x --skip-bad-rows --save m.lw";
    shell.refuses("x,y\n1,inf\n2,inf\n", line, 1, "every row is bad");
    assert!(!shell.path("m.lw").exists());
}
