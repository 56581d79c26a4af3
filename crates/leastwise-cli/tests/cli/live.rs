//! Pipes, signals and failures of the machine.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command};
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
        Self::of(shell.command(&format!("filter - -y y -x x {flags}")))
    }

    fn of(mut command: Command) -> Self {
        let mut child = command.spawn().unwrap();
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

pub fn saved_rows(shell: &Shell) -> Option<u64> {
    Some(Regression::load(shell.path("m.lw")).ok()?.totals().learned[0])
}

pub fn wait_until(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[cfg(unix)]
pub fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// Has children heed signals even if the tests were started with them ignored. A signal that is
/// handled here is back to its default there.
#[cfg(unix)]
fn heed_signals() {
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, std::sync::Arc::new(true.into()))
            .unwrap();
    }
}

#[cfg(unix)]
#[test]
fn a_signal_saves_the_whole_rows_and_leaves_cleanly() {
    heed_signals();
    for (name, threads) in [("INT", 1), ("TERM", 3), ("HUP", 2)] {
        let shell = Shell::new();
        let mut live = Live::start(&shell, &format!("--save m.lw --threads {threads}"));
        live.input.write_all(b"5,8\n5,9").unwrap();
        signal(&live.child, name);
        let output = live.child.wait_with_output().unwrap();
        assert!(
            output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("first 6 rows")
        );
        assert_eq!(saved_rows(&shell), Some(6));
    }
}

#[cfg(unix)]
#[test]
fn an_ignored_signal_stays_ignored() {
    let shell = Shell::new();
    let script = "trap '' INT HUP; exec leastwise filter - -y y -x x --save m.lw";
    let mut live = Live::of(shell.script(script));
    signal(&live.child, "INT");
    signal(&live.child, "HUP");
    std::thread::sleep(Duration::from_millis(600));
    live.input.write_all(b"5,9\n").unwrap();
    assert!(live.next().starts_with("5,9"));
    drop(live.input);
    let output = live.child.wait_with_output().unwrap();
    assert!(
        output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("Stopped")
    );
}

/// A directory whose `m.lw` and `out.csv` are those of five rows, with a file that takes a while.
#[cfg(unix)]
fn with_earlier_files() -> Shell {
    let shell = Shell::new();
    shell.run("filter line.csv -y y -x x --save m.lw -o out.csv");
    shell.put("long.csv", format!("x,y\n{}", "1,2\n3,5\n".repeat(5_000_000)));
    shell
}

fn result_rows(shell: &Shell) -> u64 {
    shell.text("out.csv").matches('\n').count() as u64 - 1
}

/// Waits until a run has written some results that are not yet in place.
#[cfg(unix)]
fn wait_for_results(shell: &Shell) {
    wait_until(|| {
        fs::read_dir(&shell.0).unwrap().flatten().any(|entry| {
            entry.file_name().to_string_lossy().starts_with('.')
                && entry.metadata().is_ok_and(|about| about.len() > 10_000)
        })
    });
}

#[cfg(unix)]
#[test]
fn a_signal_while_reading_a_file_leaves_the_earlier_files() {
    let shell = with_earlier_files();

    for line in [
        "filter long.csv -y y -x x --save m.lw -o out.csv",
        "filter - -y y -x x --save m.lw -o out.csv < long.csv",
        "predict m.lw long.csv -o out.csv",
    ] {
        let mut child = shell.script(&format!("exec leastwise {line}")).spawn().unwrap();
        wait_for_results(&shell);
        signal(&child, "TERM");
        assert_eq!(child.wait().unwrap().code(), Some(143));
        assert_eq!(
            (result_rows(&shell), saved_rows(&shell), shell.hidden_files()),
            (5, Some(5), 0)
        );
    }
}

#[cfg(unix)]
#[test]
fn a_signal_with_checkpoints_keeps_a_files_first_rows() {
    let shell = with_earlier_files();
    let line = "filter long.csv -y y -x x --save m.lw -o out.csv --checkpoint 1h";
    let mut child = shell.command(line).spawn().unwrap();
    wait_for_results(&shell);
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(result_rows(&shell) > 5 && saved_rows(&shell) == Some(result_rows(&shell)));
}

#[cfg(unix)]
#[test]
fn results_that_nobody_reads_change_no_file_and_do_not_hold_up_a_signal() {
    let shell = with_earlier_files();
    for is_closed in [true, false] {
        let mut child = shell.command("filter long.csv -y y -x x --save m.lw").spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        lines.nth(1).unwrap().unwrap();
        if is_closed {
            drop(lines)
        } else {
            signal(&child, "TERM")
        }
        assert_eq!(child.wait().unwrap().code(), Some(if is_closed { 141 } else { 143 }));
        assert_eq!(saved_rows(&shell), Some(5));
    }
}

#[test]
fn after_a_kill_every_saved_row_has_its_result() {
    for round in 0..6 {
        let shell = Shell::new();
        let line = "filter - -y y -x x --save m.lw -o out.csv --checkpoint 1ms --threads 3";
        let mut child = shell.command(line).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let writer = std::thread::spawn(move || {
            input.write_all(b"x,y\n").unwrap();
            while input.write_all(&b"1,2\n3,5\n".repeat(1000)).is_ok() {}
        });
        wait_until(|| saved_rows(&shell) > Some(round * 20_000));
        child.kill().unwrap();
        child.wait().unwrap();
        writer.join().unwrap();
        assert!(Some(result_rows(&shell)) >= saved_rows(&shell));
        // The dead command's lock keeps nobody waiting.
        shell.run("fit line.csv --resume m.lw --save m.lw");
    }
}

#[test]
fn with_checkpoints_the_whole_rows_outlast_a_bad_or_unfinished_line() {
    for (last, status, message) in [
        ("5,?\n5,9\n", 1, "They are saved"),
        ("5", 0, "Left out line 7"),
        ("5,5", 0, "Left out line 7"),
    ] {
        let shell = Shell::new();
        let line = "filter - -y y -x x --save m.lw -o out.csv --checkpoint 1h";
        let mut child = shell.command(line).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "{LINE}{last}").unwrap();
        let output = child.wait_with_output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && error.contains(message), "{error}");
        assert_eq!((result_rows(&shell), saved_rows(&shell)), (5, Some(5)));
    }
    let shell = Shell::new();
    shell.put("whole.csv", LINE.trim_end());
    shell.run("fit whole.csv -y y -x x --save m.lw --checkpoint 1h");
    assert_eq!(saved_rows(&shell), Some(5));
}

#[test]
fn a_live_run_can_go_on_after_garbled_lines() {
    let shell = Shell::new();
    let mut live = Live::start(&shell, "--skip-bad-rows");
    live.input.write_all(b"5,\x00?\n6,9\n").unwrap();
    assert!(live.next().starts_with("6,9,"));
    write!(live.input, "5,\"\n{}", "7,9\n".repeat(70)).unwrap();
    assert!((0..70).all(|_| live.next().starts_with("7,9,")));
    drop(live.input);
    let output = live.child.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("Bad rows left out: 2."));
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
            "trap '' XFSZ; ulimit -f 8; leastwise filter macro.csv -y cpi --stats coef --save m.lw -o {output}"
        );
        let outcome = shell.script(&script).output().unwrap();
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
