"""A child process that retargets clips, so that one which crashes takes nothing else with it."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path

from kinecho.batch.jobs.dispatcher import Dispatcher
from kinecho.batch.jobs.job import JobResult
from kinecho.batch.jobs.request import Request
from kinecho.batch.parallel.child import Child, CrashError


class Process(Child[JobResult]):
    """Solves one request's clips, one at a time."""

    def __init__(self, request: Request, say: Callable[[str], None] = lambda _: None, **texts: str) -> None:
        super().__init__(_Solver(request, texts), say)

    def run(self, source: Path, target: Path) -> JobResult:
        """Write one clip's motion."""
        try:
            return self.call(source, target)
        except CancelledError:
            return JobResult(error=f"{source}: the run was stopped first. Run it again.")
        except CrashError:
            cure = "If memory ran out, split the clip or lower --workers."
            return JobResult(error=f"{source}: it crashed its worker twice. {cure}")


class _Solver:
    """What runs in the child. A fault in kinecho fails only the clip that met it."""

    def __init__(self, request: Request, texts: dict[str, str]) -> None:
        self._request = request
        self._texts = texts
        self._dispatcher: Dispatcher | None = None

    def __call__(self, source: Path, target: Path) -> JobResult:
        try:
            self._dispatcher = self._dispatcher or Dispatcher(self._request)
            return self._dispatcher.run(source, target, **self._texts)  # type: ignore[arg-type]
        except Exception as error:
            self._dispatcher = None  # The fault may have left a solver in any state.
            cause = f"it met a fault in kinecho ({type(error).__name__}: {error!s:.300})"
            return JobResult(error=f"{source}: {cause}. Run it alone, and report what is shown.")
