"""What a humanoid copies from a person. Limbs copy directions, which hold for any proportions."""

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.human.body import POINTS, TURNS
from kinecho.human.samples import SIDES
from kinecho.kinematics.terms import Direction, Orientation, Term, Vector
from kinecho.retarget.body._frames import BONE, HINGE_AXIS, REACH, TURN
from kinecho.retarget.body.puppet import Puppet, beside, frame

BONES = (("hip", "knee"), ("knee", "ankle"), ("shoulder", "elbow"), ("elbow", "wrist"))
W = dict(pelvis=1.0, chest=0.5, end=0.05, thigh=1.0, shin=1.5, arm=1.0, twist=0.03, huber=0.3, rest=0.003)


def limb_terms(puppet: Puppet) -> tuple[list[Term], Indices]:
    """Return the terms, and the row of `aims` that sets each one's target."""
    humanoid, rows = puppet.humanoid, list[tuple[Term, tuple[int, int, int]]]()

    def turn(part: str, weight: float) -> None:
        rows.append((Orientation(frame(part), weight, W["huber"]), (TURN, TURNS.index(part), 0)))

    def bone(side: str, start: str, end: str, weight: float, kind: int = BONE) -> None:
        a, b = f"{side}_{start}", f"{side}_{end}"
        term = (Direction if kind == BONE else Vector)(frame(b), weight, W["huber"], origin=frame(a))
        rows.append((term, (kind, POINTS.index(a), POINTS.index(b))))

    turn("pelvis", W["pelvis"])
    if "chest" in humanoid.links:
        turn("chest", W["chest"])
    if "head" in humanoid.links and "neck" in humanoid.groups:
        turn("head", W["end"])
    for side in SIDES:
        if humanoid.bird_legs:
            bone(side, "hip", "ankle", 4.0 / puppet.leg_m**2, REACH)
        else:
            bone(side, "hip", "knee", W["thigh"])
            bone(side, "knee", "ankle", W["shin"])
        if (elbow := f"{side}_elbow") in humanoid.links:
            bone(side, "shoulder", "elbow", W["arm"])
            bone(side, "elbow", "wrist", W["arm"])
            # A straight arm's directions leave its twist open.
            twist = Direction(beside(elbow), W["twist"], origin=frame(elbow))
            rows.append((twist, (HINGE_AXIS, TURNS.index(f"{side}_upper_arm"), 0)))
            if _wrist_joints(puppet, side):
                turn(f"{side}_hand", W["end"])
    return [term for term, _ in rows], np.array([aim for _, aim in rows], np.intp)


def stiffnesses(puppet: Puppet) -> Array:
    """Return roughly how hard the terms hold each value of `q`, so that smoothing slows all joints alike."""
    stiffness = np.ones(len(puppet.rest))
    stiffness[-7:] = 0.0
    for joint in [*puppet.humanoid.groups.get("neck", ()), *(j for s in SIDES for j in _wrist_joints(puppet, s))]:
        stiffness[puppet.model.joint(joint).slot] = 2.0 * W["end"]
    for loop in puppet.humanoid.loops:
        for joint in set(puppet.model.joints_to(loop.a.link)) ^ set(puppet.model.joints_to(loop.b.link)):
            stiffness[puppet.model.joint(joint).slot] = 0.2
    return stiffness


def _wrist_joints(puppet: Puppet, side: str) -> list[str]:
    if f"{side}_hand" not in puppet.humanoid.links:
        return []
    to_hand, to_elbow = (puppet.model.joints_to(frame(f"{side}_{part}")) for part in ("hand", "elbow"))
    return to_hand[len(to_elbow) :]
