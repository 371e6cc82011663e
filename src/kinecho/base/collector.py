"""Keeping Python's collector out of work that makes many objects and little garbage, as importing and compiling do."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Collect no cycles meanwhile."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def starting_up() -> Iterator[None]:
    """Collect no cycles meanwhile, and never look at what was made. It is for what a command keeps until it ends."""
    with collector_paused():
        yield
        gc.freeze()
