"""kinecho as a child process, and waiting for things that happen in other threads."""

import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def kinecho(*arguments, **options):
    command = [sys.executable, "-m", "kinecho", *map(str, arguments)]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    """Return the first line of output that holds `text`."""
    lines = []
    for line in process.stdout:
        if text in line:
            return line.strip()
        lines.append(line)
    raise AssertionError(f"The output ended without {text!r}:\n{''.join(lines)}")


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return result
