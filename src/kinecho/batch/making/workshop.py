"""Where episodes are made: in child processes on this machine, or on a cluster's workers."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

from loky import cpu_count

from kinecho.base.errors import InputError
from kinecho.batch.making.packed_rig import PackedRig
from kinecho.batch.parallel.child import Child, Children, CrashError
from kinecho.batch.parallel.remote import kept_worker
from kinecho.batch.parallel.scheduler import KEPT_DYING, Scheduler
from kinecho.rig.rig import Rig


class Made(NamedTuple):
    """What one job gave."""

    episodes: list[Path]
    figures: dict[str, Any]
    """Whatever JSON can hold. It is kept, for a later run that skips the job."""


class Maker(Protocol):
    """Does jobs. Each process builds one."""

    def make(self, order: Any, folder: Path, /) -> Made:
        """Do one job, and record its episodes in `folder`, which is empty and will be deleted."""


@dataclass(frozen=True)
class Workshop:
    """A rig, and what builds a `Maker` for it. That must be picklable, as a class or a `partial` of one is."""

    rig: Rig
    maker: Callable[[Rig], Maker]

    @cached_property
    def packed(self) -> PackedRig:
        """The rig, ready to go to another process."""
        return PackedRig.of(self.rig)

    @cached_property
    def digest(self) -> str:
        """It changes with the rig and with kinecho's version."""
        return hashlib.sha256(json.dumps([version("kinecho"), self.packed.digest]).encode()).hexdigest()


class Delivery(NamedTuple):
    """A job's result, as it comes back from another process."""

    episodes: tuple[bytes, ...] = ()
    figures: Mapping[str, Any] = {}
    error: str | None = None


class Runner(Protocol):
    """Somewhere that jobs are done."""

    def capacity(self) -> int:
        """Return how many jobs should be under way now."""

    def run(self, order: object) -> Delivery:
        """Wait for one job. Many threads call this at once."""

    def close(self) -> None:
        """Stop at once, which ends every `run`."""


def open_runner(workshop: Workshop, workers: int | None, scheduler: str | None, say: Callable[[str], None]) -> Runner:
    """Return the cluster at `scheduler`, or else so many processes: by default, one for each core."""
    bench = _Bench(workshop.packed, workshop.maker)
    if scheduler is not None:
        return _Cluster(scheduler, _Bundle(bench, workshop.packed.read_meshes(), version("kinecho")), say)
    return _Cores(Child(bench, say) for _ in range(workers or cpu_count()))


@dataclass
class _Bench:
    """What runs in a child. A fault in kinecho fails only the job that met it."""

    packed: PackedRig
    build: Callable[[Rig], Maker]
    _maker: Maker | None = field(default=None, init=False)

    def __call__(self, order: object) -> Delivery:
        try:
            self._maker = self._maker or self.build(self.packed.unpack())
            with TemporaryDirectory(prefix="kinecho-") as scratch:
                made = self._maker.make(order, Path(scratch))
                return Delivery(tuple(path.read_bytes() for path in made.episodes), made.figures)
        except InputError as error:
            return Delivery(error=str(error))
        except Exception as error:
            self._maker = None  # The fault may have left it in any state.
            return Delivery(error=f"it met a fault in kinecho ({type(error).__name__}: {error!s:.300}). Report this.")


def _call(child: Child[Delivery], order: object) -> Delivery:
    try:
        return child.call(order)
    except CrashError:
        return Delivery(error="it crashed its worker twice. If memory ran out, lower --workers.")


class _Cores(Children[Child[Delivery]]):
    def run(self, order: object) -> Delivery:
        with self.borrowed() as child:
            return _call(child, order)


class _Bundle(NamedTuple):
    bench: _Bench
    meshes: dict[Path, bytes]
    version: str


class _Cluster(Scheduler):
    def run(self, order: object) -> Delivery:
        try:
            return self.call(_make_remotely, order)
        except CrashError:
            return Delivery(error=KEPT_DYING)


class _RemoteBench:
    """A rig's meshes in a scratch folder on a cluster's worker, and the process that uses them."""

    def __init__(self, bundle: _Bundle) -> None:
        self._scratch = TemporaryDirectory(prefix="kinecho-")
        packed = bundle.bench.packed.moved(bundle.meshes, Path(self._scratch.name).resolve())
        self.child = Child(replace(bundle.bench, packed=packed))

    def close(self) -> None:
        self.child.close()
        self._scratch.cleanup()


def _make_remotely(run_id: str, bundle: _Bundle, order: object) -> Delivery:
    with kept_worker(run_id, bundle.version, lambda: _RemoteBench(bundle)) as bench:
        return _call(bench.child, order)
