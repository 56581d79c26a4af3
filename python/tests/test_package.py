"""What installing the package gives: a light import, and the same command as the Rust program."""

import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import leastwise as lw

posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals and a POSIX shell")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def packages_loaded_by(code):
    script = f"import sys; had = {{*sys.modules}}; {code}; print(*{{*sys.modules}} - had)"
    added = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    return {name.split(".")[0] for name in added} - set(sys.stdlib_module_names)


def test_the_package_needs_only_numpy_and_the_command_not_even_that():
    assert packages_loaded_by("import leastwise.__main__") == {"leastwise"}
    everything = "import numpy; had = {*sys.modules}; from leastwise import *"
    assert packages_loaded_by(everything) <= {"leastwise", "numpy"}


def test_every_name_is_listed_and_found():
    assert set(lw.__all__) <= set(dir(lw))
    assert all(hasattr(lw, name) for name in lw.__all__)
    assert not hasattr(lw, "absent")


@pytest.fixture(params=["script", "module"])
def installed(request, tmp_path, monkeypatch):
    """The words that start the package's command, in a directory with a small file."""
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text("x,y\n2,1\n2,3\n3,4\n4,7\n")
    if request.param == "module":
        return [sys.executable, "-m", "leastwise"]
    return [str(Path(sysconfig.get_path("scripts"), "leastwise"))]


def in_shell(command, script):
    """Runs a script in which "$@" is the command. Returns its status, output and messages."""
    done = subprocess.run(["sh", "-c", script, "sh", *command], capture_output=True, timeout=60)
    return done.returncode, done.stdout, done.stderr


def test_the_readmes_first_command_runs(installed, binary, root):
    readme = (root / "README.md").read_text(encoding="utf-8")
    words = shlex.split(re.search(r"--bin leastwise -- (.*)", readme)[1])
    output = subprocess.check_output([*installed, *words], cwd=root)
    assert output.count(b"\n") > 200
    assert output == subprocess.check_output([binary, *words], cwd=root)


@posix
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ('"$@" --help', 0),
        ('"$@" filter --nonsense', 2),
        ('"$@" fit absent.csv -y y', 1),
        ('"$@" filter line.csv -y y -o out.parquet && "$@" fit out.parquet -y y -x x', 0),
        ('"$@" filter - -y y <&-', 1),
        ('"$@" filter line.csv -y y --save m.lw >&- && "$@" show m.lw', 0),
        ('echo 5,? | cat line.csv - | "$@" filter - -y y --skip-bad-rows -o o 2>&-; cat o', 0),
        ('(echo x,y; yes 1,2) | ("$@" filter - -y y -x x; echo $? >&2) | head -n 3', 0),
    ],
)
def test_the_command_answers_as_the_program_does(installed, binary, script, status):
    outcome = in_shell(installed, script)
    assert outcome[0] == status, outcome
    assert outcome == in_shell([binary], script)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_a_file_name_need_not_be_unicode(installed, locale, monkeypatch):
    monkeypatch.setenv("LC_ALL", locale)
    name = b"caf\xe9 \xc3\xa9.csv"
    subprocess.run([*installed, "filter", "line.csv", "-y", "y", "-o", name], check=True)
    assert name in os.listdir(b".")


def start(command, *words, interrupt=signal.SIG_DFL):
    """Starts the command with Ctrl-C handled in this way, however the tests were started."""
    return subprocess.Popen(
        [*command, *words], preexec_fn=lambda: signal.signal(signal.SIGINT, interrupt), **PIPES
    )


def feed(process, rows):
    """Sends lines to a filter, and waits for the answer to each."""
    process.stdin.write(rows)
    process.stdin.flush()
    for row in rows.splitlines():
        assert process.stdout.readline().startswith(row)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_saves_the_rows_of_a_pipe(installed, name):
    with start(installed, "filter", "-", "-y", "y", "--save", "m.lw") as process:
        feed(process, b"x,y\n2,1\n3,4\n")
        process.send_signal(getattr(signal, name))
        assert process.wait(timeout=60) == 0
        assert b"first 2 rows" in process.stderr.read()
    assert lw.load("m.lw").coefficients("polars")["coef"].to_list() == pytest.approx([-5, 3])


@posix
def test_ctrl_c_ends_a_command_that_is_waiting_for_its_header(installed):
    os.mkfifo("pipe")
    # Opening a named pipe waits for its reader, so the command has started by then.
    with start(installed, "filter", "pipe", "-y", "y") as process, open("pipe", "wb"):
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == -signal.SIGINT
        assert process.stderr.read() == b""


@posix
def test_an_ignored_ctrl_c_stays_ignored(installed):
    with start(installed, "filter", "-", "-y", "y", interrupt=signal.SIG_IGN) as process:
        feed(process, b"x,y\n2,1\n")
        process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(timeout=0.6)
        feed(process, b"3,4\n")
        process.stdin.close()
        assert process.wait(timeout=60) == 0
