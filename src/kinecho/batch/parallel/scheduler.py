"""A run's connection to a Dask cluster, whose machines need not share a disk with this one."""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar
from uuid import uuid4

from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.batch.parallel import remote
from kinecho.batch.parallel.child import CrashError

MAX_AT_ONCE = 1024
"""The most pieces of work that are under way, however large the cluster."""
KEPT_DYING = "workers kept dying while they held it. Look for the cause in their logs, and run the command again."
_CONNECT_S = 10.0
_RECOUNT_S = 2.0
_TRIES = 3
_R = TypeVar("_R")


class Scheduler:
    """Calls functions on a cluster's workers. `bundle` is what all the calls share, and goes to each worker once."""

    def __init__(self, address: str, bundle: object, say: Callable[[str], None]) -> None:
        with needing("cluster", "--scheduler"):
            import distributed
        self._address = address
        self._say = say
        self._killed_worker = distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            cure = "Start one with `dask scheduler`, and give the address that it prints, as in tcp://127.0.0.1:8786."
            raise InputError(address, f"no Dask scheduler answers ({error})", cure) from None
        warnings.filterwarnings("ignore", "Sending large graph")  # Data that is scattered instead dies with its worker.
        self._run_id = uuid4().hex
        self._bundle = self._client.submit(remote.hold, bundle, key=f"bundle-{self._run_id}")
        self._threads: int | None = None
        self._counted_s = -_RECOUNT_S

    def capacity(self) -> int:
        """Two pieces a thread, so that none waits for the network. Workers may come and go."""
        if time.monotonic() > self._counted_s + _RECOUNT_S:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception as error:
                raise self._fault(error) from None
            if threads == 0 and self._threads != 0:
                self._say(f"Waiting for workers. Start them with `dask worker {self._address}`.")
            self._threads = threads
            self._counted_s = time.monotonic()
        return 2 * (self._threads or 1)

    def call(self, function: Callable[..., _R], *arguments: object) -> _R:
        """Return `function(run_id, bundle, *arguments)`, from a worker. Raises `CrashError` if they keep dying."""
        for _ in range(_TRIES):
            try:
                result: _R = self._client.submit(function, self._run_id, self._bundle, *arguments, pure=False).result()
                return result
            except self._killed_worker:  # Dask blames every piece that was waiting on a worker when it died.
                continue
            except InputError:
                raise
            except Exception as error:
                raise self._fault(error) from None
        raise CrashError

    def close(self) -> None:
        """Stop at once, which ends every call."""
        with suppress(Exception):  # The scheduler may be gone, and idle workers leave by themselves.
            self._client.run(remote.release, self._run_id, on_error="ignore", callback_timeout=_CONNECT_S)
        self._client.close()

    def _fault(self, error: Exception) -> InputError:
        cure = (
            "Check that it is up, with this kinecho on the scheduler and every worker. Then run this again to resume."
        )
        detail = str(error).partition("\n")[0]
        return InputError(self._address, f"the cluster failed ({type(error).__name__}: {detail:.200})", cure)
