"""kinecho as a child process, and waiting for things that happen in other threads."""

import itertools
import os
import pty
import socket
import subprocess
import sys
import threading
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


def free_udp_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def performing(sender, moments):
    """Have an emulator send on a thread. A list of moments is repeated."""
    done = threading.Event()

    def perform():
        for moment in itertools.cycle(moments) if isinstance(moments, list) else moments:
            if done.wait(0.01 * isinstance(moments, list)):
                return
            sender.send(moment)

    (thread := threading.Thread(target=perform)).start()
    try:
        yield sender
    finally:
        done.set()
        thread.join()
        sender.close()


@contextmanager
def terminal():
    keys, device = pty.openpty()
    try:
        yield (lambda text: os.write(keys, text.encode())), device
    finally:
        os.close(keys)
        os.close(device)
