"""A scripted shift, as a tracker somewhere in the room would have measured it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.demo.shift.hand import RATE_HZ, Hand
from kinecho.demo.shift.truth import TrueCycle, Truth
from kinecho.demo.shift.worker import BOX_HEIGHT_M, BOX_INSIDE_M, CUBE_M, Worker
from kinecho.human.samples import SIDES, Side
from kinecho.human.work.motion import HandMotion
from kinecho.human.work.recording import WorkRecording
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

TASK = "Put the cube in the box"
SHORTEST_S = 10.0
LONGEST_S = 12 * 3600.0
_NOISE_M = 0.0005
"""Of each keypoint, in each sample."""
_DROPOUT_EVERY_S = 45.0
_DROPOUT_S = 0.15
_DROPOUT_SPREAD = 0.8
"""Each hand drops out this often. The lengths are log-normal about that median, and one in 15 is over 0.5 s."""
_SPIKE_EVERY_S = 60.0
_SPIKE_M = 0.3
_BLOCK = 4096


@dataclass(frozen=True, slots=True, eq=False)
class ScriptedShift:
    """A recording, and what really happened in it."""

    recording: WorkRecording
    truth: Truth

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the recording as an episode of the rig `no-robot`, and the truth beside it."""
        from kinecho.demo.shift.saving import save_shift

        save_shift(self.recording, self.truth, path, overwrite=overwrite)


def script_shift(duration_s: float, sides: Sequence[Side] = SIDES, seed: int = 0) -> ScriptedShift:
    """Script a person who puts cubes in a box, with rests, fumbles and dropouts.

    The seed chooses the size of their hands, their pace, where their station is in the room, and all that happens.
    """
    if not SHORTEST_S <= duration_s <= LONGEST_S:
        cure = f"Give from {SHORTEST_S:g} seconds to {LONGEST_S / 3600:g} hours."
        raise InputError("the shift's length", f"it is {duration_s:g} s", cure)
    if not sides or not set(sides) <= set(SIDES):
        raise InputError("sides", f"it is {sides!r:.60}", 'Give ["left"], ["right"] or both.')
    if seed < 0:
        raise InputError("seed", f"it is {seed}", "Give a whole number, from 0 up.")
    rng = np.random.default_rng(seed)
    xyz = rot.vec3(rng.uniform((-2.0, -2.0, 0.75), (2.0, 2.0, 1.0)))
    T_room_station = Pose(xyz, rot.from_rpy((0.0, 0.0, rng.uniform(-math.pi, math.pi))))
    worker = Worker(sides, duration_s, T_room_station, rng)
    worker.work()
    hands = {side: _tracked(hand, side, T_room_station, rng) for side, hand in worker.hands.items()}
    recording = WorkRecording(
        path=Path(f"scripted shift {seed}"),
        hands=hands,
        start_s=0.0,
        end_s=float(hands[sides[0]].t[-1]),
        task=TASK,
        operator="scripted",
        scripted=True,
    )
    gaps = {side: hand.gaps() for side, hand in hands.items()}
    truth = Truth(
        T_room_station=T_room_station,
        cube_m=CUBE_M,
        box_inside_m=BOX_INSIDE_M,
        box_height_m=BOX_HEIGHT_M,
        cycles=tuple(_marked(cycle, gaps[cycle.side]) for cycle in worker.cycles),
    )
    return ScriptedShift(recording, truth)


def _tracked(hand: Hand, side: Side, T_room_station: Pose, rng: np.random.Generator) -> HandMotion:
    """Measure a hand with noise, spikes and dropouts, which come whatever it is doing."""
    states = hand.states(rng)
    count = len(states)
    t = np.arange(count) / RATE_HZ
    wrist = np.empty((count, 7))
    keypoints = np.empty((count, 21, 3), np.float32)
    for first in range(0, count, _BLOCK):
        rows = slice(first, first + _BLOCK)
        points = hand.keypoints(states[rows]) @ rot.to_matrix(T_room_station.wxyz).T + T_room_station.xyz
        block = HandMotion.of_keypoints(t[rows], rng.normal(points, _NOISE_M), side)
        wrist[rows] = block.wrist
        keypoints[rows] = block.keypoints
    spikes = rng.integers(count, size=rng.poisson(t[-1] / _SPIKE_EVERY_S))
    wrist[spikes, :3] += rng.normal(0.0, _SPIKE_M, (len(spikes), 3))
    for first in rng.integers(count, size=rng.poisson(t[-1] / _DROPOUT_EVERY_S)).tolist():
        rows = slice(first, first + round(RATE_HZ * _DROPOUT_S * rng.lognormal(0.0, _DROPOUT_SPREAD)))
        wrist[rows] = np.nan
        keypoints[rows] = np.nan
    return HandMotion(t, wrist, keypoints)


def _marked(cycle: TrueCycle, gaps: Array) -> TrueCycle:
    drops_out = ((gaps[:, 0] < cycle.end_s) & (cycle.start_s < gaps[:, 1])).any()
    return cycle.model_copy(update={"spoiled": "dropout"}) if drops_out else cycle
