"""The public way to retarget a whole body."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.base.arrays import Array, Flags
from kinecho.base.errors import InputError
from kinecho.human.body.clip import BodyClip
from kinecho.human.samples import SIDES, Side
from kinecho.retarget.body.finger_clearance import FingerClearance
from kinecho.retarget.body.fingers import Fingers, find_fingers
from kinecho.retarget.body.floating_humanoid import BASE_WXYZ, BASE_XYZ, FloatingHumanoid, carried
from kinecho.retarget.body.footing import Footing
from kinecho.retarget.body.gaps import count_missing
from kinecho.retarget.body.holding import held_object, without_holds
from kinecho.retarget.body.method import Live
from kinecho.retarget.body.methods import find_method
from kinecho.retarget.body.pads import pads_of
from kinecho.retarget.body.passes import Progress
from kinecho.retarget.body.person import Person
from kinecho.retarget.body.touches import CONTACT_NAMES, contact_flags, find_touches
from kinecho.retarget.motion import Motion, robot_texts
from kinecho.retarget.objects import MovingObject
from kinecho.retarget.terrain import Terrain
from kinecho.robots.catalog import load_robot
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.robots.humanoid.recognise import recognise_humanoid
from kinecho.spatial.resample import hold


class BodyPose(NamedTuple):
    """One row of a `Motion`."""

    q: Array
    root_pos: Array
    root_wxyz: Array
    ball_wxyz: Array


class BodyRetargeter:
    """Turns a person's motion into a humanoid's, frame by frame or a clip at a time. For one thread at a time.

    `robot` is a built-in name, or a URDF or MJCF file. `map` corrects what was found in it.
    """

    def __init__(
        self, robot: str | Path, *, method: str | None = None, map: HumanoidMap | str | Path | None = None
    ) -> None:
        self._method = find_method(method)
        self.method = self._method.name
        known = HumanoidMap.load(Path(map)) if isinstance(map, str | Path) else map
        self.humanoid = recognise_humanoid(load_robot(robot), known)
        self.floating = FloatingHumanoid(self.humanoid)
        self.joint_names = [joint.name for joint in self.floating.scalars]
        self.ball_names = [joint.name for joint in self.floating.balls]
        self._clip_solver = self._method.clip_solver(self.floating)
        self._slots = np.array([joint.slot for joint in self.floating.scalars])
        self._live: Live | None = None
        self._last_row: Array | None = None
        self._live_clearances: dict[Side, FingerClearance] = {}

    def reset(self) -> None:
        """Forget the motion so far."""
        self._last_row = None
        self._live_clearances = {}
        if self._live is not None:
            self._live.reset()
            for fingers in self._fingers.values():
                fingers.reset()

    def step(
        self,
        points: Mapping[str, Array],
        turns: Mapping[str, Array],
        leg_m: float,
        dt: float = 1 / 30,
        hands: Mapping[Side, Array] | None = None,
    ) -> BodyPose:
        """Return the pose for the next frame, `dt` seconds after the last. A frame with NaN holds the last pose.

        The arguments are one frame of a `BodyClip`'s, with the floor at z = 0.
        """
        if not 0.0 < dt < math.inf:
            raise InputError("dt", f"it is {dt}", "Pass the seconds since the last frame.")
        if self._live is None:
            self._live = self._method.live_form(self.floating)
        person = Person.stacked(points, turns, floor=0.0, leg_m=leg_m, steps_s=np.full(1, float(dt)))
        row = self._live.advance(person)[0]
        is_first = self._last_row is None
        last = self.floating.rest if self._last_row is None else self._last_row
        if math.isnan(row[0]):
            row = last.copy()
        for side, fingers in self._fingers.items():
            row[fingers.slots] = last[fingers.slots]
            if hands and side in hands:
                row[fingers.slots] = fingers.step(hands[side], last[fingers.slots], dt, is_first)
                if side not in self._live_clearances and self._method.avoids_collisions:
                    self._live_clearances[side] = FingerClearance(self.floating, fingers.joints)
        self._last_row = row.copy()
        for clearance in self._live_clearances.values():
            clearance.give_way(row, dt)
        return BodyPose(*(values[0] for values in self._split(row[None])))

    def retarget(
        self,
        clip: BodyClip,
        *,
        live: bool = False,
        terrain: Terrain | None = None,
        scale_terrain: bool = False,
        object: MovingObject | None = None,
        progress: Progress = lambda share: None,
    ) -> Motion:
        """Return one row for each frame of the clip. With `live`, they are the poses that `step` gives.

        `terrain` is what the person moved on, in the clip's world. The robot meets it at its true size, or with
        `scale_terrain`, shrunk as the person is. By default, a terrain is inferred at the robot's size.
        `object` is what the person handles, with its poses in the axes of the clip's file. It keeps its true size.
        """
        if live and terrain is not None:
            raise InputError("live", "the live form knows only a flat floor", "Leave out the terrain, or --live.")
        if live and object is not None:
            raise InputError("live", "the live form holds no object", "Leave out the object, or --live.")
        footing = self._footing(clip, terrain, scale_terrain)
        person = footing.person
        touches = find_touches(footing)
        if object is not None:
            object = held_object(object, clip, pads_of(self.floating), footing)
            touches = without_holds(touches, object)
        if live:
            rows = self._method.live_form(self.floating).advance(person, progress)
            missing = count_missing(rows)
            rows = hold(rows, self.floating.rest)
        else:
            rows, missing, terrain = self._clip_solver.solve(footing, touches, object, progress)
        contacts = contact_flags(footing, touches)
        self._move_fingers(rows, clip, person.steps_s, live, terrain, contacts)
        q, root_pos, root_wxyz, ball_wxyz = self._split(rows)
        texts = {"method": self.method, "humanoid_map": self.humanoid.layout.model_dump_json()}
        progress(1.0)
        return Motion(
            clip.t.copy(),
            self.joint_names,
            q,
            root_pos=root_pos,
            root_wxyz=root_wxyz,
            missing_frames=missing,
            texts=texts | robot_texts(self.humanoid.model.description),
            ball_names=self.ball_names,
            ball_wxyz=ball_wxyz if self.ball_names else None,
            body_points=person.points * clip.leg_m,
            terrain=terrain,
            object=object,
            contact_names=list(CONTACT_NAMES),
            contacts=contacts,
        )

    def _footing(self, clip: BodyClip, terrain: Terrain | None, scale_terrain: bool) -> Footing:
        person = Person.of(clip)
        if terrain is not None:
            leg_m = self.floating.leg_m if scale_terrain else clip.leg_m
            return Footing.on(terrain.transformed(leg_m / clip.leg_m * np.eye(3)), person, self.floating, leg_m)
        if clip.floor.any():  # The ground is known to be level, so what is left of its drift is no step.
            return Footing.flat(person, self.floating)
        return Footing.inferred(person, self.floating)

    def _move_fingers(
        self, rows: Array, clip: BodyClip, steps_s: Array, live: bool, terrain: Terrain | None, contacts: Flags
    ) -> None:
        """Give the fingers in `rows` the clip's motion, as far as they have room for it."""
        hands = {side: self._fingers[side] for side in SIDES if side in clip.hands and side in self._fingers}
        for side, fingers in hands.items():
            rows[:, fingers.slots] = fingers.retarget(clip.t, np.ascontiguousarray(clip.hands[side]), live)
        if self._method.avoids_collisions:
            for side, fingers in hands.items():
                presses, grips = (contacts[:, CONTACT_NAMES.index(f"{side}_{how}")] for how in ("hand", "grip"))
                clearance = FingerClearance(self.floating, fingers.joints, terrain)
                for row, step_s, is_held in zip(rows, steps_s.tolist(), presses | grips, strict=True):
                    clearance.give_way(row, step_s, is_held=is_held and not live)

    def _split(self, rows: Array) -> tuple[Array, Array, Array, Array]:
        """Return the fields of `BodyPose`, for each row of the floating humanoid's `q`."""
        root_pos, root_wxyz = carried(rows[:, BASE_XYZ], rows[:, BASE_WXYZ], self.floating.T_base_root)
        return rows[:, self._slots], root_pos, root_wxyz, rows[:, self.floating.ball_slots]

    @cached_property
    def _fingers(self) -> dict[Side, Fingers]:
        return find_fingers(self.humanoid, self.floating.max_speeds)
