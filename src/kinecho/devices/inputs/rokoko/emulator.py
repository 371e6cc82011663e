"""Two gloves, a Coil Pro and Rokoko's driver, as the bytes that they send. Sockets are in `server.py`.

Stream order and flag bits are shuffled, so that a client cannot come to depend on them. Frames are packed by this
file's own code, not the client's. The IMU streams carry gravity alone.
"""

import json
import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from kinecho.base.schema import Document
from kinecho.devices.inputs.rokoko import lights, rcsp
from kinecho.devices.inputs.rokoko.solver_emulator import SolverStream
from kinecho.devices.inputs.rokoko.wearer import FRAME_S, Wearer
from kinecho.human.calibration.gravity import HALF_TURN
from kinecho.human.samples import FINGERS, SIDES, Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

DROPOUT_PERIOD_S = 5.0
_DEFINITION = 1
_DATA = 2
_SATURATES_M = 0.43
_WARPS_M = 1.1
_T_HUB_ARM = Pose((0.0, 0.09, 0.0), rot.from_rpy((0.1, 0.0, 0.05)))
_SENSORS = [*(f"{finger}_finger" for finger in FINGERS), "arm"]
_IMU_BITS = ["is_data_valid", "is_accelerometer_saturated", "is_gyroscope_saturated"]
_SET_BITS = {"is_data_valid", "is_heading_reliable", "is_coil_pro_present", "emf_flip_decided"}
_SIZES = {"TRANSFORM": 7, "ORIENTATION": 4, "ANGULAR_VELOCITY": 3, "PROPER_ACCELERATION": 3, "CUSTOM": 1}

_Key = tuple[str, str, str | None]


class Conditions(Document):
    """The room, and the ways in which the gloves misbehave."""

    noise_mm: float = Field(default=0.2, ge=0, le=100)
    """Position noise. Orientations get 2 mrad for each millimetre."""
    loss: float = Field(default=0.0, ge=0, le=1)
    """The share of frames that are lost."""
    dropout_s: float = Field(default=0.0, ge=0, le=DROPOUT_PERIOD_S)
    """Go silent for this long, every five seconds."""
    saturation: float = Field(default=0.0, ge=0, le=1)
    """The share of frames that are saturated. Within 0.43 m of the Coil, all are."""
    warp: float = Field(default=0.0, ge=0, le=5)
    """Distances beyond 1.1 m stretch by this share. At 0.48, 15 cm reads as 22.2."""
    flip: Literal["none", "left", "right", "both", "random"] = "none"
    """Which gloves are half a turn round. With random, each picks again after every dropout."""
    tilt_deg: float = Field(default=30.0, ge=0, le=90)
    """How far the Coil is tilted."""
    distance_m: float = Field(default=0.7, gt=0, le=10)
    """From the hands to the Coil."""


@dataclass(slots=True)
class _Glove:
    side: Side
    device_id: int
    boot_us: int
    groups: list[list[tuple[_Key, dict[str, int]]]]
    flipped: bool = False


class CommandSession:
    """One client of the command port."""

    def __init__(self, devices: dict[int, Side]) -> None:
        self.outbox = bytearray()
        self.lights: dict[Side, tuple[int, int, int]] = {}
        self.streaming: set[int] = set()
        self.listening: set[int] = set()
        self._devices = devices
        self._decoder = rcsp.Decoder()

    @property
    def calibration_light(self) -> lights.Rgb | None:
        """The colour that it has given the rings, if that says that it is calibrating."""
        return next((x for x in self.lights.values() if x in (lights.READY_TO_CALIBRATE, lights.CALIBRATING)), None)

    def feed(self, data: bytes) -> None:
        """Take a client's bytes, and add the replies to `outbox`."""
        for _, body in self._decoder.feed(data):
            reply = {"TrackId": body.get("TrackId")}
            try:
                response = self._answer(body["Command"], body.get("Arguments", {}))
                self.outbox += rcsp.encode(rcsp.OK, reply | {"Status": "Ok", "Response": response})
            except (KeyError, TypeError) as error:
                problem = {"Code": "InvalidRequest", "Message": f"Unknown or missing: {error}"}
                self.outbox += rcsp.encode(rcsp.ERROR, reply | {"Error": problem})

    def _answer(self, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if command == "ListDevices":
            return {"Devices": [{"DeviceId": device, "DeviceType": "Smartgloves"} for device in self._devices]}
        if command == "Subscribe":
            return {}
        device = arguments["DeviceId"]
        side = self._devices[device]
        if command == "GetDeviceInfo":
            return {"Smartgloves": {"IsLeft": side == "left"}}
        if command == "SubscribeToData":
            self.streaming.add(device)
        elif command in ("DeviceSubscribe", "DeviceUnsubscribe"):
            if any("ButtonPushed" in publisher["Topics"] for publisher in arguments["Publishers"]):
                if command == "DeviceSubscribe":
                    self.listening.add(device)
                else:
                    self.listening.discard(device)
        elif command == "SetColorLed":
            self.lights[side] = arguments["Red"], arguments["Green"], arguments["Blue"]
        elif command != "ReinitAlgo":
            raise KeyError(command)
        return {}


class Emulator:
    """The driver's three ports, advanced one frame at a time by `step`."""

    def __init__(self, wearer: Wearer, conditions: Conditions, seed: int = 0, sides: Iterable[Side] = SIDES) -> None:
        self.wearer = wearer
        self.conditions = conditions
        self.sessions: list[CommandSession] = []
        self._rng = rng = np.random.default_rng([seed, 1])
        self._frame = 0
        self._gloves = [
            _Glove(side, int(rng.integers(2**31, 2**32)), int(rng.integers(10**7, 10**10)), self._shuffled_groups())
            for side in sides
        ]
        self._heading, self._north = (rot.from_rpy((0.0, 0.0, rng.uniform(-math.pi, math.pi))) for _ in range(2))
        self._pick_flips()
        self._solver = [SolverStream(g.device_id, g.side, np.random.default_rng([seed, 2])) for g in self._gloves]
        self._live: list[_Glove] = []

    @property
    def T_world_coil(self) -> Pose:
        """In front of the wearer, facing any way, and with its z down as far as the tilt allows."""
        tilted = rot.from_rpy((math.pi, math.radians(self.conditions.tilt_deg), 0.0))
        return Pose((self.conditions.distance_m, 0.0, 0.0), rot.multiply(tilted, self._heading))

    def open_session(self) -> CommandSession:
        """Accept a client of the command port."""
        self.sessions.append(CommandSession({glove.device_id: glove.side for glove in self._gloves}))
        return self.sessions[-1]

    def definitions(self) -> bytes:
        """Return what the motion port first sends to a client."""
        return b"".join(_frame(_DEFINITION, json.dumps(self._definition(glove)).encode()) for glove in self._gloves)

    def step(self) -> bytes:
        """Advance by one frame, and return the motion port's bytes. The wearer waits until someone has subscribed."""
        self._frame += 1
        self._live = []
        streaming = set().union(*(session.streaming for session in self.sessions))
        calibrating = [session for session in self.sessions if session.calibration_light]
        self.wearer.light = next((session.calibration_light for session in calibrating), None) or lights.OFF
        if streaming:
            next(self.wearer.act, None)
        while self.wearer.presses:  # One that is meant for a calibration must not engage another client's robot.
            self._publish(*self.wearer.presses.pop(0), calibrating or self.sessions)
        if self._frame * FRAME_S % DROPOUT_PERIOD_S > DROPOUT_PERIOD_S - self.conditions.dropout_s:
            self._pick_flips()
            return b""
        self._live = [
            g for g in self._gloves if g.device_id in streaming and self._rng.random() >= self.conditions.loss
        ]
        return b"".join(self._data(glove) for glove in self._live)

    def solver_definitions(self) -> bytes:
        """Return what the hand solver first sends to a client."""
        return b"".join(
            _frame(_DEFINITION, json.dumps(stream.definition(1.0 / FRAME_S)).encode()) for stream in self._solver
        )

    def solver_frames(self) -> bytes:
        """Return the hand solver's bytes for the frame that `step` has just made."""
        frames = []
        for glove, stream in zip(self._gloves, self._solver, strict=True):
            if glove in self._live:
                R_world_hub = rot.to_matrix(self.wearer.trembling_pose(glove.side, self._frame * FRAME_S).wxyz)
                keypoints = self.wearer.keypoints(glove.side) @ R_world_hub.T
                frames.append(_frame(_DATA, stream.data(self._timestamp_us(glove), keypoints)))
        return b"".join(frames)

    def _timestamp_us(self, glove: _Glove) -> int:
        return glove.boot_us + round(1e6 * FRAME_S) * self._frame

    def _pick_flips(self) -> None:
        for glove in self._gloves:
            glove.flipped = bool(self._rng.random() < 0.5)

    def _publish(self, side: Side, press: str, sessions: list[CommandSession]) -> None:
        for glove in self._gloves:
            data = {"DeviceId": glove.device_id, "ButtonPushType": press}
            for session in sessions:
                if glove.side == side and glove.device_id in session.listening:
                    session.outbox += rcsp.encode(
                        rcsp.EVENT, {"Publisher": "DeviceEvents", "Topic": "ButtonPushed", "EventData": data}
                    )

    def _shuffled_groups(self) -> list[list[tuple[_Key, dict[str, int]]]]:
        flags: dict[_Key, list[str]] = {
            ("STATUS_FLAGS", f"{s}_sensor", None): [*_IMU_BITS, "is_emf_saturated"] for s in _SENSORS
        }
        shared: list[_Key] = [*flags, *(("TRANSFORM", f"{s}_sensor", "hub") for s in _SENSORS)]
        flags["STATUS_FLAGS", "hub", None] = [*_IMU_BITS, "is_magnetometer_saturated", "is_heading_reliable"]
        coil_bits = ["is_emf_saturated", "is_coil_pro_present", "emf_flip_decided", "not_is_accelerometer_used"]
        flags["STATUS_FLAGS", "arm_sensor", "coil_pro"] = _IMU_BITS + coil_bits
        default: list[_Key] = [*shared, ("ORIENTATION", "hub", "LTP_NED"), ("STATUS_FLAGS", "hub", None)]
        default += [
            (m, f"{s}_imu", None) for s in (*_SENSORS, "hub") for m in ("ANGULAR_VELOCITY", "PROPER_ACCELERATION")
        ]
        default += [(measure, "arm_sensor", "coil_pro") for measure in ("TRANSFORM", "CUSTOM", "STATUS_FLAGS")]
        emf_only: list[_Key] = [*shared, *(("CUSTOM", f"{s}_sensor", "hub") for s in _SENSORS)]
        shuffled = [[keys[i] for i in self._rng.permutation(len(keys))] for keys in (default, emf_only)]
        return [
            [(key, dict(zip(flags.get(key, ()), self._rng.permutation(32).tolist(), strict=False))) for key in keys]
            for keys in shuffled
        ]

    def _definition(self, glove: _Glove) -> dict[str, Any]:
        def stream(key: _Key, bits: dict[str, int]) -> dict[str, Any]:
            measure, target, reference = key
            size = _SIZES.get(measure)
            entry = {
                "data_type": {None: "UINT32", 1: "FLOAT"}.get(size, f"FLOAT[{size}]"),
                "measure_type": measure,
                "target_frame": target,
                "reference_frame": reference,
                "custom_label": "relative_emf_residual" if measure == "CUSTOM" else None,
                "bit_mapping": {str(bit): name for name, bit in bits.items()},
            }
            return {name: value for name, value in entry.items() if value}

        return {
            "protocol_name": "RGMP",
            "protocol_version": "2.0.0",
            "device_id": glove.device_id,
            "device_type": "Smartgloves II",
            "timestamp_epoch": "device_boot",
            "device_info": {"hand": glove.side, "friendly_name": f"Emulated {glove.side} glove"},
            "groups": [
                {"name": name, "expected_rate_hz": 1.0 / FRAME_S, "streams": [stream(*entry) for entry in group]}
                for name, group in zip(("default", "emf_only"), glove.groups, strict=True)
            ],
        }

    def _data(self, glove: _Glove) -> bytes:
        values, saturated = self._measure(glove)
        frames = []
        timestamp_us = self._timestamp_us(glove)
        for index, group in enumerate(glove.groups):
            parts = [struct.pack("<IIQ", glove.device_id, index, timestamp_us)]
            for key, bits in group:
                if bits:
                    word = sum(1 << bit for name, bit in bits.items() if name in _SET_BITS)
                    if saturated and key[2] == "coil_pro":
                        word |= 1 << bits["is_emf_saturated"]
                    parts.append(struct.pack("<I", word))
                else:
                    size = _SIZES[key[0]]
                    parts.append(struct.pack(f"<{size}f", *values.get(key, (0.0,) * size)))
            frames.append(_frame(_DATA, b"".join(parts)))
        return b"".join(frames)

    def _measure(self, glove: _Glove) -> tuple[dict[_Key, tuple[float, ...]], bool]:
        room = self.conditions
        rng = self._rng
        noise = iter((1e-3 * room.noise_mm * rng.standard_normal((8, 6)) * (1, 1, 1, 2, 2, 2)).tolist())
        sign = -1.0 if self._frame % 2 else 1.0  # Real gloves alternate between q and -q.

        def noisy(pose: Pose) -> tuple[float, ...]:
            x, y, z, roll, pitch, yaw = next(noise)
            qw, qx, qy, qz = rot.multiply(pose.wxyz, rot.from_rotvec((roll, pitch, yaw)))
            return *rot.add(pose.xyz, (x, y, z)), sign * qx, sign * qy, sign * qz, sign * qw

        T_world_hub = self.wearer.trembling_pose(glove.side, self._frame * FRAME_S)
        xyz, wxyz = self.T_world_coil.inverse() @ T_world_hub @ _T_HUB_ARM
        distance_m = math.hypot(*xyz)
        saturated = distance_m < _SATURATES_M or rng.random() < room.saturation
        stretch = rng.uniform(0.5, 1.5) if saturated else 1.0 + room.warp * max(0.0, 1.0 - _WARPS_M / distance_m)
        T_coil_arm = Pose(rot.scale(xyz, stretch), wxyz)
        if room.flip in (glove.side, "both") or (room.flip == "random" and glove.flipped):
            T_coil_arm = HALF_TURN @ T_coil_arm

        R_ned_hub = rot.multiply(rot.multiply((0.0, 1.0, 0.0, 0.0), self._north), T_world_hub.wxyz)
        up = rot.rotate(rot.inverse(T_world_hub.wxyz), (0.0, 0.0, 9.81))
        values: dict[_Key, tuple[float, ...]] = {
            ("TRANSFORM", "arm_sensor", "coil_pro"): noisy(T_coil_arm),
            ("ORIENTATION", "hub", "LTP_NED"): noisy(Pose(wxyz=R_ned_hub))[3:],
            ("PROPER_ACCELERATION", "hub_imu", None): up,
        }
        for name, pose in zip(_SENSORS, [*self.wearer.finger_sensors(glove.side), _T_HUB_ARM], strict=True):
            values["TRANSFORM", f"{name}_sensor", "hub"] = noisy(pose)
            values["PROPER_ACCELERATION", f"{name}_imu", None] = rot.rotate(rot.inverse(pose.wxyz), up)
        return values, saturated


def _frame(kind: int, payload: bytes) -> bytes:
    return struct.pack("<II", kind, len(payload)) + payload
