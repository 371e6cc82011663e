"""AMASS, SMPL-X, SMPL-H and SMPL clips: a rotation vector for each joint of a fixed tree, in an `.npz`."""

import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.files import MAX_ARRAY_BYTES, MIB
from kinecho.human.body.capture import Capture, Reading
from kinecho.human.body.skeleton import NUDGE, ROTVEC, Skeleton
from kinecho.human.body.skeleton_map import PARTS
from kinecho.human.formats.times import MAX_DURATION_S, MAX_RATE_HZ, MIN_RATE_HZ
from kinecho.human.samples import SIDES

_BODY = {  # The parent, and a typical adult's offset from it in metres: x left, y up, z forward. Right mirrors left.
    "pelvis": ("", (0.0, -0.35, 0.01)),
    "left_hip": ("pelvis", (0.06, -0.095, -0.02)),
    "right_hip": None,
    "spine1": ("pelvis", (0.0, 0.11, -0.025)),
    "left_knee": ("left_hip", (0.045, -0.38, -0.005)),
    "right_knee": None,
    "spine2": ("spine1", (0.0, 0.135, -0.005)),
    "left_ankle": ("left_knee", (-0.025, -0.405, -0.03)),
    "right_ankle": None,
    "spine3": ("spine2", (0.0, 0.055, 0.025)),
    "left_foot": ("left_ankle", (0.04, -0.06, 0.12)),
    "right_foot": None,
    "neck": ("spine3", (0.0, 0.17, -0.03)),
    "left_collar": ("spine3", (0.045, 0.085, -0.01)),
    "right_collar": None,
    "head": ("neck", (0.0, 0.155, 0.02)),
    "left_shoulder": ("left_collar", (0.12, 0.055, -0.015)),
    "right_shoulder": None,
    "left_elbow": ("left_shoulder", (0.26, -0.05, -0.035)),
    "right_elbow": None,
    "left_wrist": ("left_elbow", (0.25, 0.015, 0.0)),
    "right_wrist": None,
}
_FINGERS = {  # In the files' order: a left hand's knuckle from the wrist, then the next two joints.
    "index": ((0.1, -0.008, 0.02), (0.032, 0.0, 0.003), (0.023, -0.002, 0.0)),
    "middle": ((0.108, -0.006, -0.004), (0.031, 0.0, -0.004), (0.024, -0.002, -0.004)),
    "pinky": ((0.084, -0.014, -0.044), (0.016, -0.001, -0.011), (0.016, -0.002, -0.011)),
    "ring": ((0.097, -0.009, -0.027), (0.028, 0.0, -0.005), (0.023, -0.002, -0.007)),
    "thumb": ((0.04, -0.018, 0.026), (0.018, 0.0, 0.026), (0.022, -0.005, 0.015)),
}
AMASS_JOINTS = {part: part.replace("toe", "foot").replace("chest", "spine3") for part in PARTS}
_FIRST_FINGER = {52: 22, 55: 25}
"""By the number of joints. SMPL-X has a jaw and eyes before the fingers, and SMPL-H does not."""
_KEYS = {
    "poses": ("poses", "fullpose"),
    "root": ("root_orient", "global_orient"),
    "body": ("pose_body", "body_pose"),
    "trans": ("trans", "transl"),
    "rate": ("mocap_frame_rate", "mocap_framerate", "fps", "frame_rate"),
}
_HAND_KEYS = ("pose_hand", "left_hand_pose", "right_hand_pose")
_LAYOUT = "Save `poses` (frames, 165 or 156), `trans` (frames, 3) and `mocap_frame_rate`, as AMASS does."
_DAMAGE = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError, TokenError)


def is_amass(path: Path) -> bool:
    """Whether an `.npz` holds a body's poses, judged by its keys alone."""
    try:
        with zipfile.ZipFile(path) as archive:
            keys = {name.removesuffix(".npy") for name in archive.namelist()}
    except (OSError, *_DAMAGE):
        return False
    return "keypoints" not in keys and not keys.isdisjoint(_KEYS["poses"] + _KEYS["body"])


def read_amass(path: Path, reading: Reading) -> Capture:
    """Read a clip. Its bones are those of the body model, or else an average adult's."""
    arrays = _read(path, [*(key for keys in _KEYS.values() for key in keys), *_HAND_KEYS, "betas"], _LAYOUT)
    return smpl_capture(path, arrays, reading)


def smpl_capture(path: Path, arrays: dict[str, Any], reading: Reading) -> Capture:
    """Return the skeleton that a clip's arrays move."""
    known = reading.known
    joints = ({} if known.mirrored else AMASS_JOINTS) | known.joints
    known = known.model_copy(update={"joints": joints, "unit_m": known.unit_m or 1.0})
    return Capture(_skeleton(path, arrays, reading), known)


def _skeleton(path: Path, arrays: dict[str, Any], reading: Reading) -> Skeleton:
    body_model = reading.body_model
    notes = reading.notes
    key = {role: next((key for key in keys if key in arrays), "") for role, keys in _KEYS.items()}
    if not (key["poses"] or (key["root"] and key["body"])):
        raise InputError(path, "it has neither `poses`, nor `root_orient` and `pose_body`", _LAYOUT)
    frames = len(np.atleast_1d(arrays[key["poses"] or key["body"]]))

    def rows(key: str, *widths: int) -> Array:
        values = arrays[key]
        if not frames or values.shape[:1] != (frames,) or values.size // frames not in widths:
            cause = (
                f"it has shape {values.shape}, where {frames} frames of {' or '.join(map(str, widths))} are expected"
            )
            raise InputError(f"{path}, at {key}", cause if frames else "it holds no frames", _LAYOUT)
        values = values.reshape(frames, -1).astype(float)
        usable = (np.abs(values) < 1e9).all(axis=1)
        if not usable.all():
            place = f"{path}, at {key}, frame {usable.argmin()}"
            raise InputError(place, "a value is NaN, or absurdly large", "Fill the gap, or cut the clip there.")
        return np.asarray(values)

    if key["poses"]:
        poses = rows(key["poses"], 165, 156, 72, 66)
        start = _FIRST_FINGER.get(poses.shape[1] // 3)
        rotations = [poses[:, :66], *([poses[:, 3 * start :]] if start else [])]
    else:
        rotations = [rows(key["root"], 3), rows(key["body"], 63, 69)[:, :63]]
        hands = [name for name in _HAND_KEYS if name in arrays][: 1 if "pose_hand" in arrays else 2]
        if sum(arrays[name].size for name in hands) == 90 * frames:
            rotations += [rows(name, 90 // len(hands)) for name in hands]
        elif hands:
            notes.append("The hands are not given as 15 rotations each, so the fingers are left out.")
    if not key["trans"]:
        notes.append("The clip has no `trans`, so the person stays on one spot.")
    table = np.hstack([rows(key["trans"], 3) if key["trans"] else np.zeros((frames, 3)), *rotations])

    rate_hz = _rate(path, key["rate"], arrays, reading)
    if frames > MAX_DURATION_S * rate_hz:
        raise InputError(path, f"{frames} frames at {rate_hz:g} a second would last over a day", "Split it.")

    count = table.shape[1] // 3 - 1
    names, parents, offsets = _average_body(count)
    if body_model is None:
        notes.append("No body model was given, so the bones have average lengths, and the feet may slide a little.")
    else:
        joints = _model_joints(body_model, arrays.get("betas", np.zeros(0)), path)[:count]
        offsets[: len(joints)] = joints - np.vstack([joints, np.zeros(3)])[parents[: len(joints)]]
    ends = [joint for joint in range(len(_BODY), count) if names[joint].endswith("3")]  # The models have no fingertips.
    channels = [(0, NUDGE + i, i) for i in range(3)] + [(joint, ROTVEC, 3 + 3 * joint) for joint in range(count)]
    return Skeleton(
        path,
        names=names + [f"{names[joint]} end" for joint in ends],
        parents=parents + ends,
        offsets=np.vstack([offsets, offsets[ends]]),
        sites=frozenset(range(count, count + len(ends))),
        channels=np.array(channels, np.intp),
        table=np.ascontiguousarray(table),
        frame_s=1.0 / rate_hz,
        place=str(path),
    )


def _rate(path: Path, key: str, arrays: dict[str, Any], reading: Reading) -> float:
    if not key:
        return reading.rate_hz()
    if arrays[key].size != 1 or not MIN_RATE_HZ <= arrays[key].item() <= MAX_RATE_HZ:
        cure = f"Give the frames a second, from {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g}."
        raise InputError(f"{path}, at {key}", f"it is {arrays[key]!s:.40}", cure)
    return float(arrays[key].item())


def _average_body(count: int) -> tuple[list[str], list[int], Array]:
    """Return the names, parents and offsets of a typical adult's first `count` joints."""
    bones = dict(_BODY)
    for side in SIDES:
        for finger, steps in _FINGERS.items():
            for i, step in enumerate(steps):
                parent = f"left_{finger}{i}" if i else "left_wrist"
                bones[f"{side}_{finger}{i + 1}"] = (parent, step) if side == "left" else None
    names = list(bones)[:count]
    parents = []
    offsets = []
    for name in names:
        bone = bones[name.replace("right", "left")]
        assert bone
        parent, (x, y, z) = bone
        if name.startswith("right"):
            parent = parent.replace("left", "right")
            x = -x
        parents.append(names.index(parent) if parent else -1)
        offsets.append((x, y, z))
    return names, parents, np.array(offsets)


def _model_joints(path: Path, betas: Array, clip: Path) -> Array:
    """Return the shaped model's joints at zero pose: the body's, then the fingers' if it has them."""
    stamp = None
    with suppress(OSError):  # Reading it will say why.
        status = path.stat()
        stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    joints, shifts = _joint_model(path, stamp)
    if not np.isfinite(betas).all():
        raise InputError(f"{clip}, at betas", "a value is NaN or infinite", "Correct it, or remove the key.")
    betas = np.atleast_1d(betas)
    betas = betas.reshape(-1, betas.shape[-1]).mean(axis=0)[: shifts.shape[2]] if betas.size else np.zeros(0)
    return np.asarray(joints + shifts[..., : len(betas)] @ betas)


@lru_cache(maxsize=4)
def _joint_model(path: Path, stamp: object) -> tuple[Array, Array]:
    """Return the joints, and how far each beta moves them. `stamp` tells the cache when the file has changed."""
    cure = "Give the model's own .npz, such as SMPLX_NEUTRAL.npz. A .pkl is never read."
    keys = ("v_template", "shapedirs", "J_regressor")
    model = _read(path, keys, cure)
    missing = [key for key in keys if key not in model]
    if missing:
        raise InputError(path, f"it has no `{missing[0]}`", cure)
    template, shapes, regressor = (model[key] for key in keys)
    if not (
        (template.shape[1:], shapes.ndim, shapes.shape[:2]) == ((3,), 3, template.shape)
        and regressor.shape in [(count, len(template)) for count in (24, *_FIRST_FINGER)]
    ):
        cause = f"its arrays have shapes {template.shape}, {shapes.shape} and {regressor.shape}, unlike any SMPL model"
        raise InputError(path, cause, cure)
    rows = np.r_[: len(_BODY), _FIRST_FINGER.get(len(regressor), len(regressor)) : len(regressor)]
    joints, shifts = (np.tensordot(regressor[rows], values, 1).astype(float) for values in (template, shapes))
    if not (np.isfinite(joints).all() and np.isfinite(shifts).all()):
        raise InputError(path, "it holds NaN or infinite values", cure)
    return joints, shifts


def _read(path: Path, keys: Iterable[str], cure: str) -> dict[str, Any]:
    """Return those of the keys that the file has. Others may hold pickled objects, and are never opened."""
    arrays = {}
    place = str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
            wanted = [key for key in keys if f"{key}.npy" in sizes]
            if sum(sizes[f"{key}.npy"] for key in wanted) > MAX_ARRAY_BYTES:
                raise InputError(path, f"it unpacks to over {MAX_ARRAY_BYTES // MIB} MiB", "Split it.")
            for key in wanted:
                place = f"{path}, at {key}"
                with archive.open(f"{key}.npy") as file:
                    arrays[key] = np.lib.format.read_array(file, allow_pickle=False)
                if arrays[key].dtype.kind not in "fiu":
                    raise InputError(place, f"it holds {arrays[key].dtype}, not numbers", cure)
    except InputError:
        raise
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path and its permissions.") from None
    except _DAMAGE as error:
        raise InputError(place, f"this is not a whole .npz of plain arrays ({error})", cure) from None
    return arrays
