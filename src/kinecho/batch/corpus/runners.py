"""Where clips are solved, and keeping that place busy."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Protocol, TypeVar

from loky import cpu_count

from kinecho.batch.corpus.plan import Conversion
from kinecho.batch.corpus.process import Process
from kinecho.batch.jobs.job import JobResult
from kinecho.batch.jobs.request import Request
from kinecho.batch.parallel.child import Children
from kinecho.batch.parallel.scheduler import MAX_AT_ONCE

_T = TypeVar("_T")


class Runner(Protocol):
    """Somewhere that clips are solved."""

    def capacity(self) -> int:
        """Return how many clips should be under way now."""

    def run(self, conversion: Conversion) -> JobResult:
        """Wait until the output is written. Many threads call this at once."""

    def close(self) -> None:
        """Stop at once, which ends every `run`."""


class Cores(Children[Process]):
    """Solves clips in child processes on this machine, by default one for each core."""

    def __init__(self, request: Request, workers: int | None, say: Callable[[str], None]) -> None:
        super().__init__(Process(request, say) for _ in range(workers or cpu_count()))

    def run(self, conversion: Conversion) -> JobResult:
        with self.borrowed() as process:
            return process.run(*conversion)


def run_all(runner: Runner, conversions: Iterable[tuple[Conversion, _T]]) -> Iterator[tuple[Conversion, _T, JobResult]]:
    """Yield outcomes as they come, each with its conversion's label. Conversions are drawn only as there is room."""
    waiting = iter(conversions)
    threads = ThreadPoolExecutor(MAX_AT_ONCE)
    running: dict[Future[JobResult], tuple[Conversion, _T]] = {}
    try:
        while True:
            room = min(runner.capacity(), MAX_AT_ONCE) - len(running)
            for conversion, label in islice(waiting, max(room, 0)):
                running[threads.submit(runner.run, conversion)] = conversion, label
            if not running:
                return
            for future in wait(running, 1.0, FIRST_COMPLETED).done:
                yield *running.pop(future), future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
