"""Keys from the terminal during a run, read without ever blocking the loop."""

import math
import os
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kinecho.human.samples import Action, Event
from kinecho.ui.operator.keys import KEYS, NAMED, REPEAT_S, REPEATED, Keys

_HELD_S = 0.15
_MAX_KEYS_AT_ONCE = 3
"""More different keys than this in one read were pasted, not pressed."""
KEY_HELP = (
    "Keys: Space engage or pause, Enter start a take, s success, f failure, a discard, c change a stuck arm's posture, "
    "+ and - speed, Esc stop, r reset, q quit."
)
SHIFT_KEY_HELP = "Keys: q ends the shift. Enter begins a new file, and so do s and f, which label this one."


@contextmanager
def keyboard(post: Callable[[Event], None], keys: Keys = KEYS) -> Iterator[bool]:
    """Post an event for each key, with no need for Enter. Yield whether there is a keyboard to read.

    Of the keys that were typed before, during start-up, a stop or a quit is posted at once. The rest are dropped.
    """
    if sys.platform == "win32" or not (sys.stdin and sys.stdin.isatty() and _in_foreground()):
        yield False
        return
    import termios
    import tty

    fd = sys.stdin.fileno()
    closing = threading.Event()
    thread = threading.Thread(target=_read_keys, args=(fd, keys, post, closing), name="keyboard", daemon=True)
    saved = termios.tcgetattr(fd)
    tty.setcbreak(fd, termios.TCSANOW)  # By default it would throw away what has been typed.
    try:
        mode = termios.tcgetattr(fd)
        mode[tty.IFLAG] &= ~termios.IXON  # Or Ctrl-S would silence every message while the robot goes on.
        termios.tcsetattr(fd, termios.TCSANOW, mode)
        for action in _halts_typed_ahead(fd, keys):
            post(Event(action))
        thread.start()
        yield True
    finally:
        closing.set()
        if thread.is_alive():
            thread.join()
        with suppress(termios.error):
            termios.tcsetattr(fd, termios.TCSANOW, saved)


def _halts_typed_ahead(fd: int, keys: Keys) -> list[Action]:
    typed = ""
    with suppress(OSError):
        if select.select([fd], [], [], 0.0)[0]:
            typed = _read(fd)
    actions = {keys.get(name) for name in _split(typed, keys)}
    return [action for action in (Action.STOP, Action.QUIT) if action in actions]


def _read_keys(fd: int, keys: Keys, post: Callable[[Event], None], closing: threading.Event) -> None:
    # A key that has been down since before now shows itself at once, and must not engage.
    typed_s = {key: time.monotonic() - REPEAT_S + _HELD_S for key in keys if keys[key] is Action.CLUTCH}
    pasted_s = -math.inf
    with suppress(OSError):
        while not closing.is_set():
            if not select.select([fd], [], [], 0.05)[0]:
                continue
            typed = _read(fd)
            if not typed:
                return
            names = list(_split(typed, keys))
            if len(set(names) - {"esc"}) > _MAX_KEYS_AT_ONCE:
                pasted_s = time.monotonic()
            for name in names:
                is_repeat = time.monotonic() - max(typed_s.get(name, -math.inf), pasted_s) < REPEAT_S
                typed_s = {name: time.monotonic()}
                action = keys.get(name)
                if action and is_repeat:
                    action = REPEATED.get(action)
                if action:
                    post(Event(action))


def _read(fd: int) -> str:
    return os.read(fd, 4096).decode(errors="ignore")


def _split(typed: str, keys: Keys) -> Iterator[str]:
    """Name the keys. An arrow is Esc and then letters: unless bound, it stops the robot, and its letters do nothing."""
    while typed:
        name = next((name for name, sent in NAMED.items() if name in keys and typed.startswith(sent)), None)
        if name is None and typed[0] == "\x1b":
            yield "esc"
            return
        yield name or typed[0].lower()
        typed = typed[len(NAMED[name]) if name else 1 :]


def _in_foreground() -> bool:
    """A background job that touched the terminal would be suspended."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # A terminal that does not control this process.
