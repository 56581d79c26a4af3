"""The ``leastwise`` command that comes with the package, and ``python -m leastwise``."""

import os
import signal
import sys

from ._native import run_command


def main() -> None:
    """Sets the process up as a Rust program's would be, and hands it over to the command."""
    # Python's handler would only set a flag that nothing reads. If Ctrl-C is ignored, it stays so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A file would take the number of a closed standard stream, and get the messages meant for it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    run_command(["leastwise", *sys.argv[1:]])


if __name__ == "__main__":
    main()
