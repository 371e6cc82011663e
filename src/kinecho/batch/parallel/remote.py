"""What runs on a cluster's worker: a run's processes, which are kept from one piece of work to the next."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from threading import Lock, Timer
from typing import Any, NamedTuple, TypeVar

from kinecho.base.errors import InputError
from kinecho.batch.parallel.child import Closable

_LINGER_S = 30.0
"""An idle process is kept only this long for the next piece, since a client may die without a word."""
_T = TypeVar("_T")
_C = TypeVar("_C", bound=Closable)


class _Idle(NamedTuple):
    run_id: str
    dismissal: Timer


_idle: dict[Closable, _Idle] = {}
_lock = Lock()


def hold(bundle: _T) -> _T:
    """Return the bundle. As a task's result, it goes to each worker once, and is made again if they all die."""
    return bundle


@contextmanager
def kept_worker(run_id: str, clients_version: str, start: Callable[[], _C]) -> Iterator[_C]:
    """Lend one of the run's idle workers, or else a new one."""
    if version("kinecho") != clients_version:
        cause = f"a worker has kinecho {version('kinecho')}, and this is {clients_version}"
        raise InputError("--scheduler", cause, "Install the same.")
    # Dask's nanny makes its worker a daemon, which may have no children. Ours end with their parent in any case.
    multiprocessing.current_process().daemon = False
    worker: _C = _take_idle(run_id) or start()
    try:
        yield worker
    finally:
        dismissal = Timer(_LINGER_S, _dismiss, [worker])
        dismissal.daemon = True
        with _lock:
            _idle[worker] = _Idle(run_id, dismissal)
            dismissal.start()


def release(run_id: str) -> None:
    """Stop the idle processes of a run that has ended."""
    for worker in iter(lambda: _take_idle(run_id), None):
        worker.close()


def _take_idle(run_id: str) -> Any:
    with _lock:
        worker = next((worker for worker, idle in _idle.items() if idle.run_id == run_id), None)
        if worker:
            _idle.pop(worker).dismissal.cancel()
        return worker


def _dismiss(worker: Closable) -> None:
    with _lock:
        was_idle = _idle.pop(worker, None)
    if was_idle:
        worker.close()
