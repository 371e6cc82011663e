"""What `kinecho retarget` was asked to do, before it is known what kind of input each file is."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from kinecho.base.errors import InputError, suggest
from kinecho.human.samples import Side
from kinecho.retarget.formats.formats import OURS

Physics = Literal["filter", "save", "refine"]
"""The values of `--track`: judge each motion under physics, also write what the robot did there, or refine it."""
_FILE_FIELDS = (
    "map_file",
    "body_model",
    "terrain",
    "object",
    "object_poses",
    "calibration",
    "policy",
    "policy_manifest",
)
_FILE_SETTINGS = ("weights",)
"""The keys of `--set` whose values are files."""
_VIEW = "view"
_FLAGS = {"map_file": "--map", "overrides": "--set", "physics": "--track", "policy_manifest": "--policy"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """Every flag that can change a motion. Each kind of job takes its own options from here."""

    robot: str | None = None
    method: str | None = None
    live: bool = False
    fps: float | None = None
    input_fps: float | None = None
    side: Side | None = None
    tip: str | None = None
    place: bool = False
    table: float | None = None
    touch: tuple[str, ...] = ()
    """Each is ROOM=BASE, as given to `--touch`."""
    map_file: Path | None = None
    overrides: tuple[str, ...] = ()
    """Each is KEY=VALUE, as given to `--set`."""
    body_model: Path | None = None
    terrain: Path | None = None
    scale_terrain: bool = False
    object: Path | None = None
    object_poses: Path | None = None
    calibration: Path | None = None
    views: tuple[Path, ...] = ()
    """With a calibration, the take's videos besides the input."""
    format: str = OURS
    physics: Physics | None = None
    policy: Path | None = None
    policy_manifest: Path | None = None

    def __post_init__(self) -> None:
        if self.scale_terrain and not self.terrain:
            raise InputError("--scale-terrain", "it is for a terrain that is given", "Add --terrain FILE.")
        if bool(self.object) != bool(self.object_poses):
            raise InputError("--object", "it and --object-poses go together", "Give the mesh, and a CSV of its poses.")
        if self.physics == "refine" and (self.policy or self.object):
            flag = "--policy" if self.policy else "--object"
            raise InputError(flag, "--track refine simulates the robot alone, with no controller", "Leave one out.")
        if self.policy and not self.physics:
            cure = "Add --track filter, or --track save."
            raise InputError("--policy", "it is the balance controller for --track", cure)

    @property
    def places(self) -> bool:
        """Whether work is to be placed. Pinning it implies that."""
        return self.place or self.table is not None or bool(self.touch)

    def given(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults."""
        defaults = {field.name: field.default for field in fields(self)}
        return {name: getattr(self, name) for name, default in defaults.items() if getattr(self, name) != default}

    def files(self) -> dict[str, Path]:
        """Return the files that it names, the robot aside, by their field or their key of `--set`."""
        named = {name: getattr(self, name) for name in _FILE_FIELDS}
        named |= {f"{_VIEW}{number}": view for number, view in enumerate(self.views)}
        settings = dict(map(_split, self.overrides))
        named.update({key: Path(settings[key]) for key in _FILE_SETTINGS if key in settings})
        return {name: path for name, path in named.items() if path is not None}

    def with_files(self, files: Mapping[str, Path]) -> "Request":
        """Return the request with these files, keyed as by `files`, in place of all of its own."""
        overrides = [override for override in self.overrides if _split(override)[0] not in _FILE_SETTINGS]
        overrides += [f"{key}={files[key]}" for key in _FILE_SETTINGS if key in files]
        named: dict[str, Any] = {name: files.get(name) for name in _FILE_FIELDS}
        views = tuple(path for name, path in files.items() if name.startswith(_VIEW))
        return replace(self, overrides=tuple(overrides), views=views, **named)


def flag_of(field: str) -> str:
    """Return the command's flag for a field of `Request`."""
    return _FLAGS.get(field, f"--{field.replace('_', '-')}")


def parse_settings(overrides: Collection[str], known: Collection[str]) -> dict[str, str | float]:
    """Return the values of `--set` by key, as numbers where they are."""
    settings: dict[str, str | float] = {}
    for override in overrides:
        key, value = _split(override)
        if "=" not in override or key not in known:
            raise InputError(f"--set {override}", "this is no setting for such an input", suggest(key, known))
        try:
            settings[key] = float(value)
        except ValueError:
            settings[key] = value
    return settings


def _split(override: str) -> tuple[str, str]:
    key, _, value = override.partition("=")
    return key.strip(), value.strip().strip("\"'")
