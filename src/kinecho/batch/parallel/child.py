"""A child process that does pieces of work, so that one which crashes takes nothing else with it."""

import multiprocessing
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from queue import LifoQueue
from threading import Lock, Thread
from typing import Generic, Protocol, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.process_executor import ShutdownExecutorError

from kinecho.batch.parallel import in_child

_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_ENVIRONMENT = {"PYTHONSAFEPATH": "1", **dict.fromkeys(_ONE_THREAD, "1")}
_TRIES = 2
"""A piece gets a second try, since it may not have been the cause of a crash."""
_R = TypeVar("_R")


class Closable(Protocol):
    """Anything that has to be released."""

    def close(self) -> None:
        """Release it."""


_C = TypeVar("_C", bound=Closable)


class CrashError(Exception):
    """The processes that were given a piece of work kept dying."""


class Child(Generic[_R]):
    """A pool of one worker, since a crash breaks a whole pool and fails all that is in it.

    It starts on the first call, and again after a crash. One thread may `call` while another calls `close`.
    """

    def __init__(self, work: Callable[..., _R], say: Callable[[str], None] = lambda _: None) -> None:
        """`work` is sent to the process once, and may keep things between calls."""
        self._work = work
        self._say = say
        self._pool: ProcessPoolExecutor | None = None
        self._closed = False
        self._lock = Lock()

    def call(self, *arguments: object) -> _R:
        """Return what the work makes of these arguments. Raises `CrashError`, or `CancelledError` once closed."""
        for _ in range(_TRIES):
            try:
                with self._lock:
                    if self._closed:
                        raise CancelledError
                    self._pool = self._pool or self._start()
                    with _deaf_to_ctrl_c():  # The first call starts the child, which inherits this.
                        future = self._pool.submit(in_child.run, *arguments)
                result: _R = future.result()
                return result
            except BrokenProcessPool:
                self._stop()
            except ShutdownExecutorError:
                raise CancelledError from None
        raise CrashError

    def close(self) -> None:
        """Stop at once, even in the middle of a call."""
        self._closed = True
        self._stop()

    def _start(self) -> ProcessPoolExecutor:
        ours, self._theirs = multiprocessing.Pipe()
        Thread(target=self._relay, args=[ours], name="worker messages", daemon=True).start()
        return ProcessPoolExecutor(1, initializer=in_child.start, initargs=(self._work, self._theirs), env=_ENVIRONMENT)

    def _relay(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError), pipe:
            while True:
                self._say(pipe.recv())

    def _stop(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.shutdown(kill_workers=True)
                self._pool = None
                self._theirs.close()


class Children(Generic[_C]):
    """Several processes, of which each thread borrows one that is idle."""

    def __init__(self, children: Iterable[_C]) -> None:
        self._all = list(children)
        self._idle = LifoQueue[_C]()  # The last one used has already started.
        for child in self._all:
            self._idle.put(child)

    def capacity(self) -> int:
        """Return how many can work at once."""
        return len(self._all)

    @contextmanager
    def borrowed(self) -> Iterator[_C]:
        """Wait for an idle one."""
        child = self._idle.get()
        try:
            yield child
        finally:
            self._idle.put(child)

    def close(self) -> None:
        """Stop them all at once."""
        for child in self._all:
            child.close()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Block Ctrl-C in this thread. A terminal sends it to children too, but it is for the parent, which stops them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
