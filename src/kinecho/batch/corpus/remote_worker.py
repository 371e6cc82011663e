"""A clip on a cluster's worker. It arrives as bytes, is solved in a `Process` there, and leaves as bytes."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from kinecho.base.errors import InputError
from kinecho.base.files import write_bytes
from kinecho.batch.corpus.bundle import JobBundle
from kinecho.batch.corpus.process import Process
from kinecho.batch.jobs.job import JobResult
from kinecho.batch.parallel.remote import kept_worker
from kinecho.retarget.formats.companions import read_companions, write_companions
from kinecho.robots.catalog import load_robot
from kinecho.robots.files import mesh_files

Solved = tuple[JobResult, bytes, dict[str, bytes]]
"""An outcome, its motion's file, and the files that go beside that."""


class _RemoteWorker:
    """A job bundle unpacked in a scratch folder, and the process that solves its clips."""

    def __init__(self, bundle: JobBundle) -> None:
        self._bundle = bundle
        self._scratch = TemporaryDirectory(prefix="kinecho-")
        self._folder = Path(self._scratch.name).resolve()
        request = bundle.unpack(self._folder)
        if bundle.mesh_count and len(mesh_files(load_robot(str(request.robot)).description)) != bundle.mesh_count:
            self._scratch.cleanup()
            cure = "Name them by paths relative to the robot's file."
            raise InputError(bundle.request.robot, "a worker cannot find all of its meshes", cure)
        self._process = Process(request, robot_folder=bundle.robot_folder)

    def run(self, source: Path, content: bytes) -> Solved:
        clip = self._folder / "clip" / source.name
        target = self._folder / "motion"
        users_names = {str(clip): str(source), **self._bundle.own_names(self._folder)}

        def with_users_names(text: str) -> str:
            for here, there in users_names.items():
                text = text.replace(here, there)
            return text

        try:
            write_bytes(clip, content)
            outcome = self._process.run(clip, target)
            if outcome.error is not None:
                return JobResult(error=with_users_names(outcome.error)), b"", {}
            lines = list(map(with_users_names, outcome.lines))
            robot_lines = list(map(with_users_names, outcome.robot_lines))
            return replace(outcome, lines=lines, robot_lines=robot_lines), target.read_bytes(), read_companions(target)
        except InputError as error:
            return JobResult(error=f"{source}: on a worker, {error}"), b"", {}
        finally:
            clip.unlink(missing_ok=True)
            target.unlink(missing_ok=True)
            write_companions(target, {})

    def close(self) -> None:
        self._process.close()
        self._scratch.cleanup()


def solve(run_id: str, bundle: JobBundle, source: Path, content: bytes) -> Solved:
    """Retarget the clip that `content` holds, and return its outcome and its motion's file."""
    with kept_worker(run_id, bundle.version, lambda: _RemoteWorker(bundle)) as worker:
        return worker.run(source, content)
