"""Solving clips on a Dask cluster, whose machines need not share a disk with this one."""

from kinecho.base.errors import InputError
from kinecho.base.files import MAX_ARRAY_BYTES, read_bytes, write_bytes
from kinecho.batch.corpus import remote_worker
from kinecho.batch.corpus.plan import Conversion
from kinecho.batch.jobs.job import JobResult
from kinecho.batch.parallel.child import CrashError
from kinecho.batch.parallel.scheduler import KEPT_DYING, Scheduler
from kinecho.retarget.formats.companions import write_companions


class Cluster(Scheduler):
    """A `Runner` that sends each clip to a Dask scheduler, and writes the motion that comes back."""

    def run(self, conversion: Conversion) -> JobResult:
        try:
            content = read_bytes(conversion.source, max_bytes=MAX_ARRAY_BYTES)
        except InputError as error:
            return JobResult(error=str(error))
        try:
            outcome, motion, companions = self.call(remote_worker.solve, conversion.source, content)
        except CrashError:
            return JobResult(error=f"{conversion.source}: {KEPT_DYING}")
        try:
            if outcome.error is None:
                write_bytes(conversion.target, motion)
                write_companions(conversion.target, companions)
        except InputError as error:
            return JobResult(error=str(error))
        return outcome
