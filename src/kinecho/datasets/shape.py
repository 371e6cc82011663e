"""What all of a dataset's episodes must have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from kinecho.base.errors import InputError, suggest
from kinecho.datasets.options import ExportOptions
from kinecho.episodes.reader import Episode
from kinecho.sim.tasks.registry import recorded_layout


@dataclass(frozen=True, slots=True, kw_only=True)
class Shape:
    """A dataset's rig, joints, objects and cameras."""

    rig: str
    joint_names: list[str]
    models: dict[str, str]
    """For each robot, its model's name without any folder."""
    objects: list[str]
    scene_joints: list[str]
    cameras: dict[str, tuple[int, int]]
    """Height and width."""
    symmetries: dict[str, str]
    """Of each of the objects, as its task states it."""


def shape_of(episode: Episode, options: ExportOptions) -> Shape:
    """Return the shape of a dataset that held only this episode."""
    known = episode.cameras
    names = list(known) if options.cameras is None else options.cameras
    for name in names:
        if name not in known:
            cure = suggest(name, known) if known else "It has none: move it elsewhere, or add --no-cameras."
            raise InputError(episode.path, f"it has no camera {name!r}", cure)
    robots = episode.attached("rig.json").get("robots", {})
    measured = next(episode.ticks()).measured
    objects = sorted(measured.objects)
    layout = recorded_layout(episode.files, episode.path) if objects else None
    return Shape(
        rig=episode.info.get("rig", ""),
        joint_names=episode.joint_names,
        models={name: PureWindowsPath(robot["model"]).name for name, robot in robots.items()},  # Either kind of slash.
        objects=objects,
        scene_joints=sorted(measured.scene_joints),
        symmetries={item.name: item.symmetry for item in layout.objects} if layout else {},
        cameras={name: (known[name]["height"], known[name]["width"]) for name in sorted(names)},
    )


def check_alike(episode: Episode, shape: Shape, first: Episode, expected: Shape) -> None:
    """Refuse an episode that does not fit the dataset that `first` began."""
    other = first.path.name
    cure = "A dataset has one rig: put each rig's takes in a folder of their own."
    if shape.rig != expected.rig:
        raise InputError(episode.path, f"its rig is {shape.rig!r}, but that of {other} is {expected.rig!r}", cure)
    pairs: dict[str, tuple[Sequence[object], Sequence[object]]] = {
        "joint names": (shape.joint_names, expected.joint_names),
        "models": (sorted(shape.models.items()), sorted(expected.models.items())),
        "objects": (shape.objects, expected.objects),
        "scene's joints": (shape.scene_joints, expected.scene_joints),
    }
    for what, (mine, theirs) in pairs.items():
        if mine != theirs:
            odd = set(mine) ^ set(theirs)
            how = f"{min(odd, key=str)!r} is in only one" if odd else "their order differs"
            raise InputError(episode.path, f"its {what} are not those of {other}: {how}", cure)

    cure = "Move it elsewhere, or choose what all takes have with --camera NAME or --no-cameras."
    for name in sorted(shape.cameras.keys() | expected.cameras.keys()):
        if name not in shape.cameras:
            raise InputError(episode.path, f"it has no camera {name!r}, which {other} has", cure)
        if name not in expected.cameras:
            raise InputError(first.path, f"it has no camera {name!r}, which {episode.path.name} has", cure)
        if shape.cameras[name] != expected.cameras[name]:
            sizes = f"{size_text(shape.cameras[name])}, but {size_text(expected.cameras[name])}"
            raise InputError(episode.path, f"its camera {name!r} is {sizes} in {other}", cure)


def size_text(size: tuple[int, int]) -> str:
    """Return a picture's height and width as people write them, such as `640x480`."""
    height, width = size
    return f"{width}x{height}"


def usual_fps(episode: Episode, shape: Shape) -> int:
    """Return the rate of the ticks or of the slowest camera, at which no picture is repeated."""
    rates = [1 / episode.period_s, *(episode.cameras[name]["fps"] for name in shape.cameras)]
    return max(1, round(min(rates)))
