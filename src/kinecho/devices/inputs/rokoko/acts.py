"""Things for a virtual wearer to do."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from kinecho.devices.inputs.rokoko import lights
from kinecho.devices.inputs.rokoko.wearer import CENTRES, FIST, OPEN, Act, Wearer
from kinecho.human.calibration.axes import MOVE_M, MOVES
from kinecho.human.hand.curl import CURLS
from kinecho.human.samples import SIDES, Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose


def perform(name: str, wearer: Wearer, sides: Sequence[Side]) -> Act:
    """The acts of `kinecho emulate rokoko`. None ever ends."""
    if name == "calibrate":
        return _calibrate_when_asked(wearer, sides)
    acts = [sway(wearer, side) for side in sides]
    if name == "takes":
        acts.append(_make_takes(wearer, sides))
    return together(*acts)


def together(*acts: Act) -> Act:
    """Run acts side by side, until the last has ended."""
    running = list(acts)
    while True:
        running = [act for act in running if next(act, StopIteration) is not StopIteration]
        if not running:
            return
        yield


def calibrate(wearer: Wearer, side: Side = "right") -> Act:
    """Begin a calibration, and go through it."""
    yield from _begin(wearer, side)
    yield from wearer.wait(1.9)
    yield from _make_the_moves(wearer, side)


def _calibrate_when_asked(wearer: Wearer, sides: Sequence[Side]) -> Act:
    """Sway, except while the rings show a calibration. At any other time, a press would engage a robot."""
    while True:
        light = wearer.light
        if light == lights.READY_TO_CALIBRATE:
            act: Act = chain(_come_to_rest(wearer), _begin(wearer, sides[-1]))
        elif light == lights.CALIBRATING:
            act = chain(_come_to_rest(wearer), wearer.wait(1.5), _make_the_moves(wearer, sides[-1]))
        else:
            act = together(*(sway(wearer, side) for side in sides))
        while wearer.light == light:
            next(act, None)
            yield


def _come_to_rest(wearer: Wearer) -> Act:
    return together(*(wearer.move(side, 0.3, CENTRES[side], OPEN) for side in SIDES))


def _begin(wearer: Wearer, side: Side) -> Act:
    yield from wearer.wait(0.3)
    wearer.press(side)


def _make_the_moves(wearer: Wearer, side: Side) -> Act:
    """Do what `kinecho calibrate` asks after the centre, each move a little off the mark."""
    centre = CENTRES[side]
    for direction in MOVES.values():
        step = rot.vec3(MOVE_M * np.array(direction) + wearer.rng.normal(0.0, 0.002, 3))
        yield from wearer.move(side, 0.45, Pose(rot.add(centre.xyz, step), centre.wxyz))
        yield from wearer.wait(0.7)
        yield from wearer.move(side, 0.45, centre)
    yield from wearer.wait(1.7)
    for curls in (FIST, OPEN):
        yield from together(*(wearer.move(hand, 0.4, curls=curls) for hand in SIDES))
        yield from wearer.wait(0.8 if curls is FIST else 0.2)


def sway(wearer: Wearer, side: Side) -> Act:
    """Wander about the centre for ever, opening and closing the hand. No button is pressed."""
    centre = CENTRES[side]
    rng = wearer.rng
    while True:
        turn = rot.from_rotvec(rot.vec3(rng.uniform(-0.15, 0.15, 3)))
        pose = Pose(rot.add(centre.xyz, rot.vec3(rng.uniform(-0.05, 0.05, 3))), rot.multiply(turn, centre.wxyz))
        yield from wearer.move(side, 1.5, pose, [rng.uniform(0.0, 0.8)] * len(CURLS))


def _make_takes(wearer: Wearer, sides: Sequence[Side]) -> Act:
    yield from wearer.wait(1.0)
    for side in sides:
        wearer.press(side)
    while True:
        for seconds in (1.0, 4.0):  # Between takes, then during one.
            yield from wearer.wait(seconds)
            wearer.press(sides[-1], "DoublePress")
