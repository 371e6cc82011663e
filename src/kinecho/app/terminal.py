"""The terminal during a run: messages out and keys in, neither of which may block the loop."""

import math
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Full, Queue

from kinecho.base.arrays import announcing_compilation
from kinecho.human.samples import Action, Event

KEYS = {
    " ": Action.CLUTCH,
    "\n": Action.TAKE,
    "s": Action.SUCCESS,
    "f": Action.FAILURE,
    "a": Action.ABORT,
    "\x1b": Action.STOP,
    "r": Action.RESET,
    "c": Action.RECONFIGURE,
    "+": Action.FASTER,
    "-": Action.SLOWER,
    "g": Action.GO,
    "q": Action.QUIT,
}
REPEAT_S = 0.8
"""A terminal does not report a key's release, and a key held down starts to repeat within this time."""
_REPEATED_KEYS = {" ": Action.FREEZE, "\x1b": Action.STOP, "q": Action.QUIT}
KEY_HELP = (
    "Keys: Space clutch, Enter start a take, s success, f failure, a abort, c change a stuck arm's posture, "
    "+ and - speed, Esc stop, r reset, q quit."
)


def plain(text: object) -> str:
    """Keep users' text from carrying control codes to a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


@contextmanager
def messages() -> Iterator[Callable[[str], None]]:
    """Yield a `print` that never waits. If the terminal is blocked for long, messages are lost, and ticks are not."""
    waiting: Queue[str | None] = Queue(1000)

    def write() -> None:
        while (text := waiting.get()) is not None:
            with suppress(OSError, ValueError):
                print(plain(text), flush=True)

    def say(text: str) -> None:
        with suppress(Full):
            waiting.put_nowait(text)

    thread = threading.Thread(target=write, name="messages", daemon=True)
    thread.start()
    try:
        with announcing_compilation(say):
            yield say
    finally:
        waiting.put(None)
        thread.join()


@contextmanager
def quit_on_signals(post: Callable[[Event], None]) -> Iterator[None]:
    """Turn Ctrl-C, a closed terminal and a polite kill into a request to quit, so that no tick is cut in half."""
    with ExitStack() as stack:
        for number in (getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: post(Event(Action.QUIT))))
        yield


@contextmanager
def keyboard(post: Callable[[Event], None]) -> Iterator[bool]:
    """Post an event for each key, with no need for Enter. Yield whether there is a keyboard to read."""
    if sys.platform == "win32" or not (sys.stdin and sys.stdin.isatty() and _in_foreground()):
        yield False
        return
    import termios
    import tty

    fd, closing = sys.stdin.fileno(), threading.Event()

    def read() -> None:
        typed_s: dict[str, float] = {}
        with suppress(OSError):
            while not closing.is_set():
                if select.select([fd], [], [], 0.05)[0]:
                    if not (typed := os.read(fd, 64).decode(errors="ignore").lower()):
                        return
                    # An arrow key is Esc and then letters. It stops the robot, and its letters must label nothing.
                    for key in "".join(typed.partition("\x1b")[:2]):
                        repeated = time.monotonic() - typed_s.get(key, -math.inf) < REPEAT_S
                        typed_s = {key: time.monotonic()}
                        if action := (_REPEATED_KEYS if repeated else KEYS).get(key):
                            post(Event(action))

    saved, thread = termios.tcgetattr(fd), threading.Thread(target=read, name="keyboard", daemon=True)
    tty.setcbreak(fd)
    thread.start()
    try:
        yield True
    finally:
        closing.set()
        thread.join()
        with suppress(termios.error):
            termios.tcsetattr(fd, termios.TCSANOW, saved)


def _in_foreground() -> bool:
    """A background job that touched the terminal would be suspended."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # A terminal that does not control this process.
