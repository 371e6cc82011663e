"""Motive, streaming a person as three rigid bodies or as a skeleton, in unicast on loopback."""

import socket
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from kinecho.base.errors import InputError
from kinecho.devices.natnet import codec
from kinecho.devices.natnet.bones import NAMES
from kinecho.devices.playback.performance import Moment
from kinecho.human import frames
from kinecho.human.samples import SIDES, TRACKED
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

_SKELETON, _NO_PARENT, _PATIENCE_S = 7, 2**32 - 1, 5.0
_CHAINS: list[tuple[str, ...]] = [("Hip", "Chest", "Head")]
_CHAINS += [("Chest", *(side + bone for bone in ("UArm", "FArm", "Hand"))) for side in "LR"]
_CHAINS += [("Hip", *(side + bone for bone in ("Thigh", "Shin", "Foot", "Toe"))) for side in "LR"]
_PARENTS: dict[str, str | None] = {"Hip": None} | {bone: parent for x in _CHAINS for parent, bone in pairwise(x)}
_PARENTS |= {
    f"{side}{finger}{joint}": f"{side}{finger}{joint - 1}" if joint > 1 else f"{side}Hand"
    for side in "LR"
    for finger in codec.FINGERS
    for joint in (1, 2, 3)
}
_IDS = {name: number for number, name in enumerate(_PARENTS, start=1)}


class Motive:
    """Its packets. `local` puts each bone in its parent, as one of Motive's settings does."""

    def __init__(
        self,
        first: Moment,
        *,
        skeleton: bool = True,
        local: bool = False,
        up: str = "y",
        version: Sequence[int] = (4, 1),
    ) -> None:
        self._skeleton, self._local, self._version = skeleton, local, tuple(version)
        self._T_stage_world, self._count = codec.T_WORLD_STAGE[up].inverse(), 0
        self._offsets = {name: pose.xyz for name, pose in _in_parents(self._bones(first)).items()}

    def answer(self, request: bytes) -> bytes | None:
        kind = int.from_bytes(request[:2], "little")
        if kind == codec.CONNECT:
            info = struct.pack("<256s8B", codec.EMULATOR.encode(), 3, 1, 0, 0, *self._version, 0, 0)
            return codec.packet(codec.SERVER_INFO, info)
        if kind != codec.ASK_DESCRIPTIONS:
            return None
        sets = [(1, self._described(f"{part} tracker", at, _NO_PARENT)) for at, part in enumerate(TRACKED, start=1)]
        if self._skeleton:
            bones = (self._described(name, _IDS[name], _IDS.get(parent or "", 0)) for name, parent in _PARENTS.items())
            sets = [(2, b"Person\0" + struct.pack("<II", _SKELETON, len(_PARENTS)) + b"".join(bones))]
        return codec.packet(codec.DESCRIPTIONS, _u32(len(sets)) + b"".join(self._sized(*each) for each in sets))

    def frame(self, moment: Moment) -> bytes:
        self._count += 1
        bodies, skeletons = list[bytes](), list[bytes]()
        if self._skeleton:
            bones = _in_parents(self._bones(moment)) if self._local else self._bones(moment)
            rows = [_body(_SKELETON << 16 | number, bones.get(name)) for name, number in _IDS.items()]
            skeletons = [struct.pack("<II", _SKELETON, len(rows)) + b"".join(rows)]
        else:
            poses = [pose and self._on_stage(pose) for pose in map(moment.poses.get, TRACKED)]
            bodies = [_body(number, pose) for number, pose in enumerate(poses, start=1)]
        sections = [[], [], bodies, skeletons, *[[]] * (4 if self._version >= (4, 1) else 3)]
        content = b"".join(self._sized(len(items), b"".join(items)) for items in sections)
        ending = struct.pack("<IIdQQQH", 0, 0, moment.t_s, 0, 0, 0, 0)
        return codec.packet(codec.FRAME, _u32(self._count) + content + ending)

    def _on_stage(self, pose: Pose) -> Pose:
        return self._T_stage_world @ pose @ self._T_stage_world.inverse()

    def _bones(self, moment: Moment) -> dict[str, Pose]:
        head = moment.poses.get("head")
        whole = frames.to_bones(moment.body)
        bones = {NAMES[joint]: pose for joint, pose in whole.items() if not joint.endswith(("head", "wrist"))}
        bones |= {"Head": head} if head else {}
        for side in (side for side in SIDES if side in moment.poses):
            letter, points = side[0].upper(), moment.keypoints(side)[1:].reshape(5, 4, 3)
            bones[f"{letter}Hand"] = moment.poses[side] @ codec.T_BONE_PALM[side].inverse()
            for finger, joints in zip(codec.FINGERS, points, strict=True):
                for joint in (1, 2, 3):  # Each bone lies along its own y.
                    x, y, z = (bone := joints[joint] - joints[joint - 1]) / np.linalg.norm(bone)
                    turn = rot.normalize((1.0 + y, z, 0.0, 1e-9 - x))
                    bones[f"{letter}{finger}{joint}"] = Pose(rot.vec3(joints[joint - 1]), turn)
        return {name: self._on_stage(pose) for name, pose in bones.items()}

    def _described(self, name: str, number: int, parent: int) -> bytes:
        offset, label = self._offsets.get(name, rot.ZERO), f"Person_{name}" if name in _IDS else name
        turn = struct.pack("<4f", 0, 0, 0, 1) * (self._version >= (4, 2))
        return label.encode() + b"\0" + struct.pack("<II3f", number, parent, *offset) + turn + _u32(0)

    def _sized(self, first: int, content: bytes) -> bytes:
        return _u32(first) + _u32(len(content)) * (self._version >= (4, 1)) + content


class Server:
    def __init__(self, motive: Motive, port: int) -> None:
        self._motive, self._heard_s = motive, dict[tuple[str, int], float]()
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(("127.0.0.1", port))
        except OSError as error:
            self._socket.close()
            raise InputError(f"port {port}", f"it cannot be served ({error.strerror})", "Choose another.") from None
        self._socket.setblocking(False)
        self.address = f"natnet://127.0.0.1:{self._socket.getsockname()[1]}"

    def send(self, moment: Moment) -> None:
        """Answer what has been asked, and send a frame to each client that keeps itself alive."""
        with suppress(BlockingIOError, ConnectionError):
            while True:
                request, client = self._socket.recvfrom(1024)
                self._heard_s[client] = time.monotonic()
                if answer := self._motive.answer(request):
                    self._socket.sendto(answer, client)
        self._heard_s = {
            client: at_s for client, at_s in self._heard_s.items() if time.monotonic() - at_s < _PATIENCE_S
        }
        frame = self._motive.frame(moment) if self._heard_s else b""
        for client in self._heard_s:
            with suppress(OSError):
                self._socket.sendto(frame, client)

    def close(self) -> None:
        self._socket.close()


def _in_parents(bones: dict[str, Pose]) -> dict[str, Pose]:
    return {name: bones[parent].inverse() @ x if (parent := _PARENTS[name]) else x for name, x in bones.items()}


def _body(number: int, pose: Pose | None) -> bytes:
    """One that is not tracked still has a pose."""
    xyz, (w, x, y, z) = pose or Pose()
    return struct.pack("<I8fH", number, *xyz, x, y, z, w, 0.0, pose is not None)


def _u32(value: int) -> bytes:
    return struct.pack("<I", value)
