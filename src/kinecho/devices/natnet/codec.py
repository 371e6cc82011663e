"""NatNet's packets, parsed by the `natnet` package, as samples of the hands and the head, or of the body."""

import math
import re
import struct
from typing import Any, Literal

import natnet
import numpy as np
from natnet.packet_buffer import PacketBuffer

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError, suggest
from kinecho.base.schema import Document
from kinecho.control.interfaces import Traits
from kinecho.devices.natnet.bones import find_joints
from kinecho.devices.receiver import MalformedError, nanoseconds
from kinecho.human import frames
from kinecho.human.samples import SIDES, TRACKED, Flag, Sample, Side, Tracked
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

COMMAND_PORT, DATA_PORT, GROUP = 1510, 1511, "239.255.42.99"
CONNECT, SERVER_INFO, ASK_DESCRIPTIONS, DESCRIPTIONS, FRAME, KEEP_ALIVE = 0, 1, 4, 5, 7, 10
EMULATOR = "kinecho emulator"
FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")
T_WORLD_STAGE = {
    "y": Pose(wxyz=rot.from_matrix(np.array([[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]))),
    "z": Pose(wxyz=rot.from_rotvec((0.0, 0.0, math.pi / 2))),
}
"""By Motive's up axis. A skeleton at rest faces +z when y is up, and that is our forward."""
T_BONE_PALM: dict[Side, Pose] = {
    side: Pose(wxyz=rot.from_matrix(np.array([[0.0, -out, 0.0], [0.0, 0.0, out], [-1.0, 0.0, 0.0]])))
    for side, out in zip(SIDES, (1.0, -1.0), strict=True)
}
"""At rest the arms are out to the sides, with the palms down."""
_LAST_BONE = 0.8
"""Motive has no fingertips. The last bone is taken as this share of the one before."""
_AT_OFFSET_M = 0.02


class Options(Document):
    left: str | None = None
    right: str | None = None
    head: str | None = None
    """Rigid bodies, by name. By default, those whose names hold these words, unless there is a skeleton."""
    skeleton: str | None = None
    up: Literal["y", "z"] = "y"
    multicast: str | None = None
    """This computer's address on Motive's network."""


def packet(kind: int, payload: bytes = b"\0") -> bytes:
    return struct.pack("<HH", kind, len(payload)) + payload


class _Buffer(PacketBuffer):  # type: ignore[misc]
    def read_float32_array(self, count: int) -> Any:
        return self.read(f"<{count}f")  # The package's own would first build a text as long as the count.

    def read_uint64(self) -> Any:
        return self.read("<Q")[0]

    def read_string(self, max_length: int | None = None, static_length: bool = False) -> Any:
        if self.pointer >= len(self.data):  # Or a damaged count would read empty names for ever.
            raise MalformedError("it is cut short")
        return super().read_string(max_length or 1024, static_length)


class Decoder:
    def __init__(self, options: Options, place: str, body: bool = False) -> None:
        self.server: Any = None
        self.scene: Scene | None = None
        self._options, self._place, self._body = options, place, body

    def feed(self, data: bytes, arrived_ns: int) -> list[Sample]:
        kind, message = self._parse(data)
        if kind == SERVER_INFO:
            self.server = message
        elif kind == DESCRIPTIONS and self.scene is None:
            self.scene = Scene(message, self._options, self._place, self._body)
        elif kind == FRAME and self.scene is not None:
            return self.scene.samples(message, arrived_ns)
        return []

    def _parse(self, data: bytes) -> tuple[int | None, Any]:
        readers = {SERVER_INFO: natnet.ServerInfo, DESCRIPTIONS: natnet.DataDescriptions, FRAME: natnet.DataFrame}
        try:
            kind, size = (buffer := _Buffer(data)).read("<HH")
            if size != len(data) - 4:
                raise MalformedError("its length is wrong")
            if kind not in readers or (kind != SERVER_INFO and self.server is None):
                return None, None
            return kind, readers[kind].read_from_buffer(buffer, self.server and self.server.nat_net_protocol_version)
        except (struct.error, ValueError, natnet.NatNetError) as error:
            raise MalformedError(str(error)) from None


class Scene:
    """Which of Motive's rigid bodies and bones are the operator's."""

    def __init__(self, described: Any, options: Options, place: str, body: bool = False) -> None:
        self._T_world_stage, self._place = T_WORLD_STAGE[options.up], place
        bodies, skeletons = ({x.name: x for x in found} for found in (described.rigid_bodies, described.skeletons))
        named = {part: name for part in TRACKED if (name := getattr(options, part)) and not body}
        skeleton = None
        if options.skeleton or (skeletons and not named):
            skeleton = self._choose("skeleton", options.skeleton, skeletons)
        elif not named:
            found = {part: [name for name in bodies if part in name.lower()] for part in TRACKED}
            named = {part: self._choose(part, None, {x: x for x in names}) for part, names in found.items() if names}
        self._bodies = {part: self._choose(part, name, bodies).id_num for part, name in named.items()}
        self._skeleton = skeleton and skeleton.id_num
        self._bones = {bone.id_num & 0xFFFF: bone for bone in skeleton.rigid_body_descriptions} if skeleton else {}
        ids = {_short_name(bone.name): number for number, bone in self._bones.items()}
        names: dict[Tracked, str] = {"left": "lhand", "right": "rhand", "head": "head"}
        self._parts = {part: ids[name] for part, name in names.items() if name in ids and part not in named}
        self._fingers = {
            side: [ids.get(f"{side[0]}{finger.lower()}{joint}") for finger in FINGERS for joint in (1, 2, 3)]
            for side in SIDES
        }
        self._joints = find_joints(ids, place) if body else {}
        sides = tuple(part for part in TRACKED if part in self._bodies or part in self._parts)
        sides = ("body",) if body else sides
        if not sides:
            cure = f"Name them, as in ?right=NAME. It streams: {', '.join([*bodies, *skeletons]) or 'nothing'}."
            raise InputError(place, "Motive streams no rigid body or bone for a hand or the head", cure)
        by_bones = not body and all(side in self._parts for side in SIDES if side in sides)
        fingered = by_bones and all(None not in self._fingers[side] for side in SIDES)
        self.traits = Traits(
            kind="natnet",
            sides=sides,
            wrist=True,
            fingers="keypoints" if fingered else None,
            max_age_s=0.1,
            repeats_mean_frozen=True,
            delay_s=0.014,
            palm_wxyz=rot.NO_TURN if by_bones else None,
            spiky=True,
        )

    def samples(self, frame: Any, arrived_ns: int) -> list[Sample]:
        device_ns, bodies = nanoseconds(frame.suffix.timestamp, 1e9), {x.id_num: x for x in frame.rigid_bodies}
        own = (skeleton for skeleton in frame.skeletons or () if skeleton.id_num == self._skeleton)
        bones = {bone.id_num & 0xFFFF: bone for skeleton in own for bone in skeleton.rigid_bodies}
        placed, samples = self._placed(bones), []
        if self._joints:
            return [self._whole(bones, placed, Sample("body", device_ns, arrived_ns))]
        for part in self.traits.sides:
            samples.append(sample := Sample(part, device_ns, arrived_ns))
            body = bodies.get(self._bodies[part]) if part in self._bodies else bones.get(self._parts[part])
            pose = body and (_pose(body) if part in self._bodies else placed.get(self._parts[part]))
            if body is None or pose is None or body.tracking_valid is False:
                sample.flags = (Flag.UNTRACKED,)
                continue
            sample.wrist = self._T_world_stage @ pose @ self._T_world_stage.inverse()
            if part in SIDES and part in self._parts:
                sample.wrist @= T_BONE_PALM[part]
                sample.keypoints = self._keypoints(part, pose, placed) if self.traits.fingers else None
        return samples

    def _whole(self, bones: dict[int, Any], placed: dict[int, Pose], sample: Sample) -> Sample:
        if any(number not in placed or bones[number].tracking_valid is False for number in self._joints.values()):
            sample.flags = (Flag.UNTRACKED,)
        elif not all(abs(math.hypot(*bones[number].rot) - 1.0) < 0.05 for number in self._joints.values()):
            sample.flags = (Flag.INVALID,)
        else:
            T_world_stage, T_stage_world = self._T_world_stage, self._T_world_stage.inverse()
            poses = {joint: T_world_stage @ placed[number] @ T_stage_world for joint, number in self._joints.items()}
            sample.body = frames.from_bones(poses)
            sample.wrist = frames.pelvis_of(sample.body)
        return sample

    def _choose(self, option: str, name: str | None, found: dict[str, Any]) -> Any:
        if name is None and len(found) > 1:
            cause = f"there is more than one {option}: {', '.join(found)}"
            raise InputError(self._place, cause, f"Choose one with ?{option}=NAME.")
        if name is not None and name not in found:
            cure = suggest(name, found) if found else "Switch its streaming on in Motive."
            raise InputError(f"{self._place}, at {option}", f"Motive streams no {name!r}", cure)
        return found[name or next(iter(found))]

    def _placed(self, bones: dict[int, Any]) -> dict[int, Pose]:
        """Motive streams bones on the stage, or each in its parent. Then they lie at their described offsets."""
        children = [
            (number, bone) for number, bone in self._bones.items() if bone.parent_id in bones and number in bones
        ]
        local = sum(math.dist(bones[n].pos, bone.pos) < _AT_OFFSET_M for n, bone in children) > len(children) / 2
        placed: dict[int, Pose] = {}
        for number, described in self._bones.items():  # Parents come first.
            if number not in bones:
                continue
            if not (local and described.parent_id in self._bones):
                placed[number] = _pose(bones[number])
            elif described.parent_id in placed:
                placed[number] = placed[described.parent_id] @ _pose(bones[number])
        return placed

    def _keypoints(self, side: Side, hand: Pose, placed: dict[int, Pose]) -> Array | None:
        points = [hand.xyz]
        for at, number in enumerate(self._fingers[side]):
            if number is None or (pose := placed.get(number)) is None:
                return None
            points.append(pose.xyz)
            if at % 3 == 2:
                points.append((pose @ Pose(rot.scale(self._bones[number].pos, _LAST_BONE))).xyz)
        return np.asarray(np.array(points) @ rot.to_matrix(self._T_world_stage.wxyz).T)


def _pose(body: Any) -> Pose:
    x, y, z, w = body.rot
    return Pose(tuple(body.pos), (w, x, y, z))


def _short_name(name: str) -> str:
    """Bring `Ada_LeftHandIndex1`, by Motive's other convention, to `lindex1`."""
    bone = re.split("[_:]", name)[-1].lower()
    return re.sub(r"^(l)eft(?:hand(?=.))?|^(r)ight(?:hand(?=.))?", r"\1\2", bone)
