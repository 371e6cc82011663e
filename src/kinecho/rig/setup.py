"""A rig, a source's traits and a calibration: all that a controller is built from, and all that an episode carries."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.control.clutch import FingerFollower, WristFollower
from kinecho.control.guard import Guard
from kinecho.control.intake import Intake
from kinecho.control.interfaces import RobotState, Traits
from kinecho.control.modes import Modes
from kinecho.control.reasons import Reason
from kinecho.control.tick import Controller, Limb
from kinecho.human.calibration import Calibration
from kinecho.human.curl import CurlMeter, KeypointCurls
from kinecho.human.samples import Action, Event, Sample, Side
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.retarget.curl import CurlRetargeter
from kinecho.retarget.dexpilot import DexPilotRetargeter
from kinecho.retarget.method import FingerMethod
from kinecho.retarget.methods import build_method, choose_method
from kinecho.retarget.pinch import PinchRetargeter
from kinecho.rig.config import FingersConfig, SideConfig, parse_config
from kinecho.rig.rig import Rig
from kinecho.spatial.filters import OneEuro
from kinecho.spatial.poses import Pose


@dataclass(frozen=True)
class Setup:
    rig: Rig
    traits: Traits
    calibration: Calibration

    def controller(self, start: Array) -> Controller:
        """Build a disengaged controller that holds the joints at `start`."""
        rig, traits = self.rig, self.traits
        limbs = [self._limb(side, drives) for side, drives in rig.config.sides.items() if side in traits.sides]
        limbs = [limb for limb in limbs if limb.wrist or limb.fingers or limb.unusable]
        if not limbs:
            parts = " and ".join(
                part for part, given in (("wrist", traits.wrist), ("fingers", traits.fingers)) if given
            )
            cause = f"the input gives only the {' and '.join(traits.sides)} {parts}, which drives nothing in this rig"
            raise InputError(rig.place, cause, "Use another input, or add that table to the rig.")
        return Controller(
            limbs, Guard(rig.limits, start, rig.period_s), rig.config.safety, rig.period_s, traits.delay_s
        )

    def warm_up(self) -> None:
        """Run a spare controller, so that every kernel is compiled before a robot depends on one."""
        controller, rng, state = self.controller(self.rig.home), np.random.default_rng(0), RobotState(self.rig.home)
        sensors = np.c_[rng.uniform(0.0, 0.1, (5, 3)), np.tile(Pose().wxyz, (5, 1))]
        flat_hand = [(0.0, 0.04 - 0.02 * finger, 0.09 + 0.03 * bone) for finger in range(5) for bone in range(4)]
        wrist, down, keypoints = Pose((0.5, 0.0, 0.0)), self.calibration.down, np.array([(0.0, 0.0, 0.0), *flat_hand])
        samples = [Sample(side, 0, 0, wrist, down, sensors, keypoints) for side in self.traits.sides]
        controller.tick(0, samples, [Event(Action.CLUTCH)], state)

    @cached_property
    def files(self) -> dict[str, str]:
        config, parts = self.rig.config, self.rig.assembly.parts
        descriptions = {config.robots[name].model: part.model.description for name, part in parts.items()}
        return {
            "rig.json": config.model_dump_json(),
            "robots.json": json.dumps(
                {name: {"xml": d.xml, "attached": d.attached} for name, d in descriptions.items()}
            ),
            "source.json": self.traits.model_dump_json(),
            "calibration.json": self.calibration.model_dump_json(),
        }

    @staticmethod
    def from_files(files: dict[str, bytes], place: str, overrides: Sequence[str] = ()) -> "Setup":
        """Rebuild from an episode alone. Raises `KeyError` or `ValueError` if its files are missing or damaged."""
        robots, cure = json.loads(files["robots.json"]), "The episode is damaged; use a copy."

        def load(name: str) -> Model:
            if name not in robots:
                raise InputError(name, "the episode does not carry this robot", "Replay with the robots that it has.")
            return Model(Description(name, robots[name]["xml"], None, robots[name]["attached"]))

        return Setup(
            Rig(parse_config(json.loads(files["rig.json"]), place, overrides), place, load),
            validate(Traits, json.loads(files["source.json"]), f"{place}, source.json", cure),
            validate(Calibration, json.loads(files["calibration.json"]), f"{place}, calibration.json", cure),
        )

    def _limb(self, side: Side, drives: SideConfig) -> Limb:
        rig, config, assembly = self.rig, self.rig.config, self.rig.assembly
        wrist, fingers, unusable = None, None, Reason.NONE
        if drives.wrist and self.traits.wrist:
            robot, axes = drives.wrist.robot, self.calibration.world_from_tracker_wxyz
            first, T_world_base = assembly.spans[robot].start, assembly.parts[robot].T_mount_base
            wrist = WristFollower(rig.arm_solver(drives.wrist), first, T_world_base, axes, config.filter)
        if drives.fingers and self.traits.fingers:
            if retargeter := self._finger_retargeter(side, drives.fingers):
                joints = assembly.indices(drives.fingers.robot, retargeter.joints)
                smooth = isinstance(retargeter, PinchRetargeter | DexPilotRetargeter)
                smoothing = None if smooth else OneEuro(config.filter.finger_cutoff_hz, config.filter.finger_beta)
                fingers = FingerFollower(retargeter, joints, smoothing, config.safety.blend_s)
            else:
                unusable = Reason.NOT_CALIBRATED
        used = self.traits.model_copy(
            update={"wrist": bool(wrist), "fingers": self.traits.fingers if fingers else None}
        )
        intake = Intake(used, config.safety, self.calibration.down)
        return Limb(side, intake, Modes(config.safety.debounce_s), wrist, fingers, rig.joints[side], unusable)

    def _finger_retargeter(self, side: Side, fingers: FingersConfig) -> FingerMethod | None:
        hand, drives = self.rig.hands[side], self.rig.curls[side]
        if self.traits.fingers == "keypoints":
            if (name := choose_method(fingers.method, hand)) == "curl":
                return CurlRetargeter(hand, KeypointCurls(side).measure, drives)
            return build_method(name, hand, side, fingers.scale)
        if hand.is_gripper and not drives:
            cure = "Add a `curl` table, or take the fingers from the hand solver: rokoko://HOST?solver"
            raise InputError(f"{self.rig.place}, at {side}.fingers", "a glove's curls mean nothing to a gripper", cure)
        if (known := self.calibration.hands.get(side)) is None:
            return None
        return CurlRetargeter(hand, CurlMeter(np.array(known.open), np.array(known.fist), side).measure, drives)
