//! Pipes, signals and failures of the machine.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use leastwise::Regression;

use crate::{LINE, Shell};

#[test]
fn results_flow_before_the_input_ends_and_a_closed_pipe_is_quiet() {
    let shell = Shell::new();
    let mut child = shell.command("filter - -y y -x x").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let writer = std::thread::spawn(move || {
        stdin.write_all(b"x,y\n").unwrap();
        (0..1_000_000).take_while(|_| stdin.write_all(&b"1,2\n3,4\n".repeat(100)).is_ok()).count()
    });
    let lines = std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
    assert_eq!(lines.take(10_000).count(), 10_000);
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty() && writer.join().unwrap() < 10_000);
}

struct Live {
    child: Child,
    input: ChildStdin,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Live {
    /// A filter that has answered each of five rows before it was given the next.
    fn start(shell: &Shell, flags: &str) -> Self {
        let mut child = shell.command(&format!("filter - -y y -x x {flags}")).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let mut live = Self { child, input, lines: BufReader::new(output).lines() };
        live.input.write_all(b"# A sensor\nx,y\n2,1\n").unwrap();
        assert_eq!([live.next(), live.next()], ["x,y,y_pred,y_error", "2,1,,"]);
        for row in LINE.lines().skip(2) {
            writeln!(live.input, "{row}").unwrap();
            assert!(live.next().starts_with(row));
        }
        live
    }

    fn next(&mut self) -> String {
        self.lines.next().unwrap().unwrap()
    }
}

fn saved_rows(shell: &Shell) -> Option<u64> {
    Some(Regression::load(shell.path("m.lw")).ok()?.totals().learned[0])
}

fn wait_until(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(unix)]
fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[cfg(unix)]
#[test]
fn a_signal_saves_the_whole_rows_and_leaves_cleanly() {
    for (name, threads) in [("INT", 1), ("TERM", 3)] {
        let shell = Shell::new();
        let mut live = Live::start(&shell, &format!("--save m.lw --threads {threads}"));
        live.input.write_all(b"5,9").unwrap();
        signal(&live.child, name);
        let output = live.child.wait_with_output().unwrap();
        assert!(
            output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("first 5 rows")
        );
        assert_eq!(saved_rows(&shell), Some(5));
    }
}

#[test]
fn a_checkpoint_is_saved_while_the_input_is_silent_and_survives_a_kill() {
    let shell = Shell::new();
    let mut live = Live::start(&shell, "--save m.lw --checkpoint 20ms");
    wait_until(|| saved_rows(&shell) == Some(5));
    live.child.kill().unwrap();
    live.child.wait().unwrap();
    assert_eq!(saved_rows(&shell), Some(5));
}

#[test]
fn a_kill_leaves_the_earlier_files_whole() {
    let shell = Shell::new();
    shell.run("filter line.csv -y y -x x --save m.lw -o out.csv");
    let before = fs::read(shell.path("out.csv")).unwrap();
    let mut child = shell.command("filter - --resume m.lw --save m.lw -o out.csv").spawn().unwrap();
    let rows = format!("x,y\n{}", "1,2\n".repeat(500_000));
    child.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((fs::read(shell.path("out.csv")).unwrap(), saved_rows(&shell)), (before, Some(5)));
}

/// A limit on the size of files makes writes fail as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_earlier_files_whole() {
    let shell = Shell::new();
    for output in ["out.csv", "out.parquet"] {
        shell.run(&format!("filter line.csv -y y -x x --save m.lw -o {output}"));
        let before = fs::read(shell.path(output)).unwrap();
        let script = format!(
            "trap '' XFSZ; ulimit -f 8; \"$0\" filter macro.csv -y cpi --stats coef --save m.lw -o {output}"
        );
        let mut limited = std::process::Command::new("sh");
        let outcome = limited
            .args(["-c", &script, env!("CARGO_BIN_EXE_leastwise")])
            .current_dir(&shell.0)
            .output()
            .unwrap();
        assert!(
            outcome.status.code() == Some(1)
                && String::from_utf8_lossy(&outcome.stderr).contains(output)
        );
        assert_eq!((fs::read(shell.path(output)).unwrap(), saved_rows(&shell)), (before, Some(5)));
    }
}

#[test]
fn a_closed_pipe_still_saves() {
    let shell = Shell::new();
    let Live { child, mut input, lines } = Live::start(&shell, "--save m.lw");
    drop(lines);
    // Another test's child may hold the pipe open for a moment as it starts.
    while input.write_all(b"5,9\n").is_ok() {}
    assert!(child.wait_with_output().unwrap().status.success() && saved_rows(&shell) > Some(5));
}

#[test]
fn an_endless_line_is_refused() {
    let shell = Shell::new();
    for (start, message) in [
        ("x,y\n1,2\n", "line 3: it is longer than the limit of 16 MiB"),
        ("x,y\n1,2\n\"a\n", "line 3: a quote opens"),
        ("x", "line 1: it is longer"),
    ] {
        let mut child = shell.command("fit - -y y -x x").spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(start.as_bytes()).unwrap();
        let mebibytes = (0..200).take_while(|_| input.write_all(&[b'7'; 1 << 20]).is_ok()).count();
        drop(input);
        let error = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(mebibytes < 40 && error.contains(message), "{error}");
    }
}
