"""Which input becomes which output, and by which kind of job."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from kinecho.base.errors import InputError
from kinecho.human.clips import SUFFIXES, TABLE_SUFFIXES
from kinecho.human.tracks import is_wrist_track
from kinecho.runtime.jobs.arms import ArmJob
from kinecho.runtime.jobs.hands import HandJob
from kinecho.runtime.jobs.options import Options, Progress, Result


class _Worker(Protocol):
    def run(self, source: Path, progress: Progress) -> Result: ...


_Kind = Callable[[Options], _Worker]


class Job:
    def __init__(self, options: Options) -> None:
        self.options, self._workers = options, dict[_Kind, _Worker]()

    def prepare(self, sources: Iterable[Path]) -> None:
        """Load the robot for the first input that can be told apart, so that a fault in the options is named once."""
        for source in sources:
            with suppress(InputError):
                kind = self._kind(source)
                break
        else:
            return
        self._worker(kind)

    def run(self, source: Path, target: Path, progress: Progress) -> Result:
        result = self._worker(self._kind(source)).run(source, progress)
        result.motion.save(target)
        return result

    def _kind(self, source: Path) -> _Kind:
        if source.suffix.lower() in TABLE_SUFFIXES and self.options.method != "gex":
            return ArmJob if self.options.tip or is_wrist_track(source) else HandJob
        return HandJob

    def _worker(self, kind: _Kind) -> _Worker:
        if kind not in self._workers:
            self._workers[kind] = kind(self.options)
        return self._workers[kind]


def plan(inputs: Sequence[Path], out: Path, options: Options, save_map: Path | None) -> dict[Path, Path]:
    """Return each clip's output file. No input is ever written over, and no two share an output."""
    if not inputs:
        raise InputError("retarget", "no clip was given", "Name one or more clips, or a folder.")
    clips: list[Path] = []
    for path in inputs:
        found = (
            [p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."]
            if path.is_dir()
            else [path]
        )
        if not found:
            raise InputError(path, "it holds no clips", f"Clips end in {', '.join(SUFFIXES)}.")
        clips += found
    into_folder = len(inputs) > 1 or inputs[0].is_dir() or out.is_dir()
    targets = {clip: out / f"{clip.stem}.npz" if into_folder else out for clip in clips}
    taken = {Path(path).resolve(): Path(path) for path in (*targets, options.robot, options.map_file) if path}
    outputs = list(targets.items())
    if save_map is not None and (
        options.map_file is None or save_map.suffix != ".toml" or save_map.resolve() != options.map_file.resolve()
    ):
        outputs.append((Path("--save-map"), save_map))
    for clip, target in outputs:
        if other := taken.get(target.resolve()):
            what = f"the input {other}" if other.resolve() == target.resolve() else f"that of {other}"
            raise InputError(clip, f"its output would replace {what}", "Choose another name for it.")
        taken[target.resolve()] = clip
    return targets
