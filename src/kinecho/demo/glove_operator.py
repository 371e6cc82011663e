"""The scripted operator for a rig with hands. It wears emulated gloves, and has practised with a Revo2."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from kinecho.control.interfaces import SampleStream
from kinecho.demo.operator import ScriptedOperator
from kinecho.devices.inputs.input_thread import InputThread
from kinecho.devices.inputs.rokoko.acts import calibrate
from kinecho.devices.inputs.rokoko.emulator import Conditions, Emulator
from kinecho.devices.inputs.rokoko.input import RokokoInput
from kinecho.devices.inputs.rokoko.server import EmulatedGloves, EmulatorServer
from kinecho.devices.inputs.rokoko.wearer import OPEN, Act, Wearer
from kinecho.human.calibration.wizard import CalibrationResult, Wizard
from kinecho.human.samples import Side
from kinecho.rig.rig import Rig
from kinecho.sim.tasks.cube import CUBE_M
from kinecho.sim.tasks.moves import Drop
from kinecho.sim.tasks.registry import NO_TASK
from kinecho.sim.world import World
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Vec3
from kinecho.teleop.calibrate import run_wizard

# What practice with a Revo2 teaches. Curls are thumb, index, middle, ring, little and thumb opposition.
_READY = (0.0, 0.16, 0.16, 0.05, 0.05, 0.96)
_PINCH = (0.42, 0.56, 0.56, 0.1, 0.1, 0.96)
_P_PALM_PINCH = (0.073, 0.015, 0.08)
_PITCH_RAD = 0.6
_INWARD_RAD = 0.95
_MAX_YAW_RAD = 0.4
_PALM_DOWN = rot.from_rpy((0.0, math.pi / 2, 0.0))
_OVER_MIDDLE_M = (0.0, 0.0, 0.002)
_HOVER_M = 0.075
_CARRY_M = 0.105


class GloveOperator(ScriptedOperator):
    """Calibrates the gloves, and pinches things between the thumb and two fingers."""

    INPUT_NAME = "rokoko emulator"
    DEFAULT_TASK = NO_TASK

    def __init__(self, wearer: Wearer, rig: Rig, world: World, episodes: int) -> None:
        super().__init__(wearer, rig, world, episodes)
        self._T_pinch_wrist: dict[Side, Pose] = {}
        for side in self._rest:
            fingers = rig.config.sides[side].fingers
            assert fingers is not None
            x, y, z = _P_PALM_PINCH
            T_wrist_palm = rig.assembly.parts[fingers.robot].T_mount_base
            self._T_pinch_wrist[side] = (T_wrist_palm @ Pose((x, -_leftward(side) * y, z))).inverse()

    @staticmethod
    def sides_of(rig: Rig) -> list[Side]:
        return [side for side, drives in rig.config.sides.items() if drives.wrist and drives.fingers]

    @contextmanager
    def open_input(self, seed: int, *, fast: bool) -> Iterator[SampleStream]:
        """In real time, the gloves are served over loopback sockets."""
        emulator = Emulator(self._wearer, Conditions(flip="random"), seed)
        with ExitStack() as stack:
            if fast:
                source: SampleStream = EmulatedGloves(emulator)
            else:
                server = EmulatorServer(emulator)
                stack.callback(server.close)
                source = InputThread(RokokoInput(str(server.address)))
            stack.callback(source.close)
            yield source

    def calibrate(
        self, source: SampleStream, ticks: Iterable[int], say: Callable[[str], None], guide: Callable[[Wizard], None]
    ) -> CalibrationResult:
        wizard = Wizard("scripted")
        guide(wizard)
        return run_wizard(wizard, source, ticks, say)

    def _prepare(self) -> Act:
        return calibrate(self._wearer)

    def _wrist_pose(self, side: Side) -> Pose:
        wrist = self._rig.config.sides[side].wrist
        assert wrist is not None
        return self._world.pose(f"{wrist.robot}/{wrist.tip}")

    def _distance_m(self, side: Side, grip: Pose) -> float:
        return _leftward(side) * (self._table[1] - grip.xyz[1])

    def _withdraw(self, side: Side) -> Act:
        return self._reach(side, self._rest[side], 1.0, OPEN, tolerance_m=0.02)

    def _drop(self, side: Side, move: Drop) -> Act:
        yaw = self._grasp_yaw(side, move.cube)
        at = rot.add(move.cube.xyz, _OVER_MIDDLE_M)
        yield from self._take_hold(side, self._wrist_for(side, at, 0.0, yaw))
        yield from self._reach(side, self._wrist_for(side, at, _CARRY_M, yaw), 0.8, tolerance_m=0.02)
        if self._has_risen(2.0 * CUBE_M):
            x, y = self._wearer.rng.uniform(-0.012, 0.012, 2).tolist()
            over_box = rot.add(move.goal.xyz, (x, y + 0.01 * _leftward(side), 0.5 * CUBE_M))
            inward = -_leftward(side) * (_INWARD_RAD + 0.1)
            yield from self._reach(side, self._wrist_for(side, over_box, _CARRY_M, inward), 1.2, tolerance_m=0.01)
            yield from self._reach(side, self._wrist_for(side, over_box, _HOVER_M, inward), 0.4, tolerance_m=0.01)
        yield from self._release(side)

    def _wrist_at(self, side: Side, grip: Pose, *, is_round: bool) -> Pose:
        yaw = -_leftward(side) * _INWARD_RAD if is_round else self._grasp_yaw(side, grip)
        return self._wrist_for(side, rot.add(grip.xyz, _OVER_MIDDLE_M), 0.0, yaw)

    def _take_hold(self, side: Side, wrist: Pose) -> Act:
        wearer = self._wearer
        yield from self._reach(side, Pose((0.0, 0.0, _HOVER_M)) @ wrist, 1.0, _READY, tolerance_m=0.006)
        yield from self._reach(side, wrist, 0.8, tolerance_m=0.003)
        yield from wearer.move(side, 0.8, curls=_PINCH)
        yield from wearer.wait(wearer.rng.uniform(0.1, 0.25))

    def _lead(self, side: Side, wrist: Pose) -> Act:
        return self._reach(side, wrist, 1.0, tolerance_m=0.005)

    def _release(self, side: Side) -> Act:
        wearer = self._wearer
        yield from self._engage(side)
        self.let_go()
        yield from wearer.move(side, 0.6, curls=_READY)
        yield from wearer.wait(wearer.rng.uniform(0.5, 0.7))

    def _grasp_yaw(self, side: Side, cube: Pose) -> float:
        """Face the cube's nearest side, as far as the wrist turns with ease. The pinch squares up the rest."""
        level_axis = min(rot.to_matrix(cube.wxyz).T, key=lambda axis: abs(axis[2]))
        easy = -_leftward(side) * _INWARD_RAD
        turn = (math.atan2(level_axis[1], level_axis[0]) - easy + math.pi / 4) % (math.pi / 2) - math.pi / 4
        return easy + min(max(turn, -_MAX_YAW_RAD), _MAX_YAW_RAD)

    def _wrist_for(self, side: Side, point: Vec3, above_m: float, yaw: float) -> Pose:
        turn = rot.multiply(rot.from_rpy((0.0, _PITCH_RAD, yaw)), _PALM_DOWN)
        return Pose(rot.add(point, (0.0, 0.0, above_m)), turn) @ self._T_pinch_wrist[side]


def _leftward(side: Side) -> float:
    return 1.0 if side == "left" else -1.0
