"""What runs in a `Child`."""

import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from threading import Thread
from typing import Any

from kinecho.base.compiled import announcing_compilation, cache_folder, taking_turns

_work: Callable[..., Any]
_parent: Connection


def start(work: Callable[..., Any], parent: Connection) -> None:
    """Set this process up. Messages go to `parent`, and the process ends as soon as the parent's end of that closes."""
    global _work, _parent
    os.dup2(2, 1)  # Whatever a library prints must stay out of the command's own output.
    Thread(target=_exit_with, args=[parent], name="parent watch", daemon=True).start()
    _work = work
    _parent = parent


def run(*arguments: object) -> Any:
    """Do one piece of the work. Children take turns to compile, so that each kernel is compiled once."""
    cache = cache_folder()
    turns = taking_turns(cache) if cache else nullcontext()  # With no cache, waiting for another gains nothing.
    with turns, announcing_compilation(_parent.send):
        return _work(*arguments)


def _exit_with(parent: Connection) -> None:
    with suppress(EOFError, OSError):
        parent.recv()  # The parent never sends anything.
    os._exit(1)
