"""A LeRobot v3 dataset, read whole into memory. Its own loader would take far longer than a small model's step."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.base.extras import needing
from kinecho.base.files import MIB, read_text
from kinecho.base.schema import validate
from kinecho.datasets.folder import EXTRAS, MANIFEST, SI_VERSION, read_manifest
from kinecho.datasets.naming import Naming, si_naming
from kinecho.policies.rollout.inputs import object_features, pixels
from kinecho.policies.rollout.manifest import ACTION, IMAGES, OBJECTS, STATE, VERSION, PolicyManifest
from kinecho.policies.train.recipe import Recipe
from kinecho.sim.tasks.registry import builtin_symmetries

ACTION_FPS = 10.0
"""A chunk's actions are no closer than this. The rollout interpolates, and every row is still learned from."""
MAX_IMAGE_BYTES = 8192 * MIB
_CURE = "Make it with `kinecho export DIR --to lerobot -o DATASET`."


@dataclass(frozen=True, slots=True)
class Demonstrations:
    """A dataset, as training takes it."""

    manifest: PolicyManifest
    columns: dict[str, NDArray[Any]]
    """The network's inputs and the action, one row a frame. Joints are in radians or metres."""
    naming: Naming
    """The units that the joints had in the dataset."""
    chunks: Indices
    """For each row, the rows of its chunk. An episode's last action is repeated, which teaches the robot to stop."""
    episodes: int


def read_dataset(root: Path, recipe: Recipe) -> Demonstrations:
    """Read the columns and the pictures that the recipe asks for, and check that they are whole."""
    if not (root / "meta/info.json").is_file():
        raise InputError(root, "this is not a LeRobot dataset, since it has no meta/info.json", _CURE)
    with _reading(root):
        info = json.loads(read_text(root / "meta/info.json", max_bytes=16 * MIB))
        ours = read_manifest(root) if (root / MANIFEST).exists() else {}
        if info["codebase_version"] != "v3.0":
            raise InputError(root, f"its format is {info['codebase_version']}, not v3.0", _CURE)
        if ours.get("joint_names") == []:
            cause = "it holds a person alone, and a policy for `kinecho rollout` gives a robot's joints"
            raise InputError(root, cause, "Export what `kinecho retarget --rig RIG` makes of the shift.")
        action = ours.get("options", {}).get("action", "joints")
        if action != "joints":
            cause = f"it was exported with --action {action}, and a policy for `kinecho rollout` gives absolute joints"
            raise InputError(root, cause, "Export it again without --action.")
        stride = int(np.ceil(info["fps"] / ACTION_FPS))
        manifest = _manifest(root, info, ours, stride, recipe)
        naming = _naming(root, info, ours, manifest)
        rows = _table(root, "data", ["episode_index", STATE, ACTION])
        columns = {key: naming.to_si(_matrix(root, rows, key, len(manifest.joints))) for key in (STATE, ACTION)}
        if manifest.objects:
            objects = _table(root, "data" if OBJECTS in info["features"] else EXTRAS, [OBJECTS])
            rows = rows.append_column(OBJECTS, objects[OBJECTS])
            width = 7 * len(manifest.objects)
            scene = _matrix(root, rows, OBJECTS, width + len(ours.get("scene_joints", ())))
            poses = np.hsplit(scene[:, :width], len(manifest.objects))  # A drawer's pose holds its joint's value.
            columns[OBJECTS] = np.hstack([*map(object_features, poses, manifest.objects.values())])
        size = len(rows) * sum(3 * width * height for width, height in manifest.cameras.values())
        if size > MAX_IMAGE_BYTES:
            cause = f"its pictures would take {size // MIB} MiB of memory, over the limit of {MAX_IMAGE_BYTES // MIB}"
            raise InputError(root, cause, "Lower --image-width, or export it with a lower --fps.")
        images = {IMAGES + name: _video(root, info, IMAGES + name, size) for name, size in manifest.cameras.items()}
        if any(len(frames) != len(rows) for frames in images.values()) or len(rows) != info["total_frames"]:
            raise InputError(root, "some of its rows or pictures are missing", _CURE)
        episode = rows["episode_index"].to_numpy()
        last = np.searchsorted(episode, episode, "right") - 1
        chunks = np.minimum(np.arange(len(rows))[:, None] + stride * np.arange(manifest.chunk), last[:, None])
        return Demonstrations(manifest, columns | images, naming, chunks, len(np.unique(episode)))


def _manifest(root: Path, info: dict[str, Any], ours: dict[str, Any], stride: int, recipe: Recipe) -> PolicyManifest:
    features = info["features"]
    fps = info["fps"] / stride
    shapes = {key.removeprefix(IMAGES): x["shape"] for key, x in features.items() if x["dtype"] == "video"}
    poses = (ours.get("columns", {}) | features).get(OBJECTS, {"names": []})["names"]
    objects = [name.rpartition(".")[0] for name in poses[::7] if not name.endswith(".pos")]
    see = recipe.see or ("objects" if objects else "cameras")
    if see != "objects" and not shapes:
        raise InputError(root, "it has no camera's video to learn from", "Record with a [cameras.NAME] in the rig.")
    if see != "cameras" and not objects:
        raise InputError(root, "it has no objects' poses to learn from", "Use --see cameras.")
    joints = ours.get("joint_names") or [name.removesuffix(".pos") for name in features[ACTION]["names"]]
    widths = {name: min(recipe.image_width, shape[1]) for name, shape in shapes.items() if see != "objects"}
    tasks = _table(root, "meta/episodes", ["tasks"])["tasks"].to_pylist()
    symmetries = ours.get("symmetries") or builtin_symmetries()
    manifest = {
        "version": VERSION,
        "task": "".join(tasks[0][:1]),
        "joints": joints,
        "cameras": {name: (width, round(width * shapes[name][0] / shapes[name][1])) for name, width in widths.items()},
        "objects": {name: symmetries.get(name, "C1") for name in objects if see != "cameras"},
        "fps": fps,
        "chunk": max(4, round(recipe.chunk_s * fps)),
        "action_lead_s": ours.get("action_lead_s", [0.0] * len(joints)),
    }
    return validate(PolicyManifest, manifest, root, _CURE)


def _naming(root: Path, info: dict[str, Any], ours: dict[str, Any], manifest: PolicyManifest) -> Naming:
    """Return the joints' units. A dataset that states none is learned as it is."""
    if ours.get("version", SI_VERSION) == SI_VERSION:
        return si_naming(ours.get("rig", ""), manifest.joints)
    naming = validate(Naming, ours["naming"], root / MANIFEST, _CURE)
    names = [column.name for column in naming.columns]
    if tuple(naming.joints) != manifest.joints or any(
        info["features"][key]["names"] != names for key in (STATE, ACTION)
    ):
        raise InputError(root, f"its columns are not those that {MANIFEST} describes", _CURE)
    return naming


def _matrix(root: Path, rows: Any, key: str, width: int) -> Array:
    values = np.array(rows[key].to_pylist(), float).reshape(len(rows), width)
    bad = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(bad):
        raise InputError(f"{root}, episode {rows['episode_index'][int(bad[0])]}", f"its {key} is not finite", _CURE)
    return values


def _video(root: Path, info: dict[str, Any], key: str, size: tuple[int, int]) -> NDArray[np.uint8]:
    import av

    frames = np.empty((info["total_frames"], 3, size[1], size[0]), np.uint8)
    count = 0
    fields = [f"videos/{key}/{field}" for field in ("chunk_index", "file_index", "from_timestamp")]
    for episode in _table(root, "meta/episodes", [*fields, "length"]).to_pylist():
        chunk, file, from_s = (episode[field] for field in fields)
        path = root / f"videos/{key}/chunk-{chunk:03d}/file-{file:03d}.mp4"
        end = count + episode["length"]
        with _reading(path), path.open("rb") as content, av.open(content, "r", format="mp4") as video:
            video.seek(int(from_s * av.time_base))
            for frame in video.decode(video=0):
                if count == end:
                    break
                if frame.time > from_s - 0.5 / info["fps"]:
                    frames[count] = pixels(frame.to_image(), size)  # type: ignore[no-untyped-call]
                    count += 1
    return frames[:count]


def _table(root: Path, folder: str, columns: list[str]) -> Any:
    import pyarrow as pa
    from pyarrow import parquet

    paths = sorted((root / folder).glob("*/*.parquet"))
    if not paths:
        raise InputError(root / folder, "it holds no tables", _CURE)
    return pa.concat_tables(parquet.ParquetFile(path).read(columns).select(columns) for path in paths)


@contextmanager
def _reading(place: Path) -> Iterator[None]:
    try:
        with needing("datasets", place):
            yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, OSError, EOFError) as error:
        raise InputError(place, f"it is damaged or incomplete ({error!r:.150})", _CURE) from None
