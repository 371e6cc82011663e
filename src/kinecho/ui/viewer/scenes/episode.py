"""One tick of an episode: the robots as measured, the scene and the targets. Without a robot, the operator's hands."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.kinematics.collisions import FLOOR, Capsule
from kinecho.kinematics.description import Description
from kinecho.retarget.review import Trouble
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import scene_model
from kinecho.spatial import rotations as rot
from kinecho.ui.drawing.drawn_rig import DrawnRig
from kinecho.ui.drawing.picture import Picture, View
from kinecho.ui.viewer.scenes.operator import bones_of
from kinecho.ui.viewer.scenes.robot import TINTS, Style, bounds, draw_axes
from kinecho.ui.viewer.scenes.sticks import FINGER_RADIUS_M, draw_sticks

_OVERLAP_M = 0.005
"""Capsules are larger than their links, and servos lag, so an overlap counts beyond this."""
_AT_MARGIN_M = 0.003
_HELD_OFF = frozenset({Reason.COLLISION, Reason.OBSTACLE})


class EpisodeScene:
    """Draws an episode's ticks."""

    def __init__(
        self, rig: Rig, robots: Mapping[str, Description], some_ticks: list[TickRecord], some_hands: list[Array]
    ) -> None:
        """`robots` know where their meshes are. The first view takes in `some_ticks` and the points `some_hands`."""
        self._rig = rig
        self._drawn = DrawnRig(scene_model(rig, rig.task_layout), rig.assembly, robots)
        self.looks = self._drawn.looks
        self._view = self._first_view(some_ticks, some_hands)

    def picture(self, record: TickRecord, hands: Iterable[Array], style: Style) -> Picture:
        """Draw a tick, and the points of the operator's hands."""
        picture = Picture(self._view, origin=self._origin(record))
        tints = {link: colour for trouble, colour in TINTS.items() for link in style.troubles.get(trouble, ())}
        self._drawn.draw(picture, record.measured, collision=style.collision, tints=tints)
        for limb in record.limbs:
            if limb.target is not None:
                draw_axes(picture, limb.target, 0.1, 0.003)
        for points in hands:
            draw_sticks(picture, points, bones_of(points), FINGER_RADIUS_M)
        return picture

    def troubles(self, record: TickRecord) -> dict[Trouble, list[str]]:
        """Return the links that are in something, or that the guard is holding off something."""
        if not self._rig.config.robots or not np.isfinite(record.measured.q).all():
            return {}
        collisions = self._rig.collisions
        hit = collisions.distances(record.measured.q) < np.minimum(collisions.margins, 0.0) - _OVERLAP_M
        if (
            any(_HELD_OFF.intersection(limb.notes) for limb in record.limbs)
            or Reason.COLLISION in record.clamps.values()
        ):
            room_m = collisions.distances(record.sent) - collisions.margins
            hit |= room_m < room_m.min(initial=np.inf) + _AT_MARGIN_M
        found = defaultdict[Trouble, set[str]](set)
        for index in np.flatnonzero(hit):
            pair = collisions.pairs[index]
            shapes = (collisions.shapes[pair.a], collisions.shapes[pair.b])
            trouble: Trouble = "sinking" if FLOOR.name in collisions.names(pair) else "colliding"
            found[trouble].update(shape.link for shape in shapes if isinstance(shape, Capsule))
        return {trouble: sorted(links) for trouble, links in found.items()}

    def _origin(self, record: TickRecord) -> rot.Vec3:
        """The view follows a robot that walks."""
        if not self._rig.base.floating:
            return rot.ZERO
        return rot.vec3(np.nan_to_num(record.measured.q[:3]) * (1.0, 1.0, 0.0))

    def _first_view(self, ticks: list[TickRecord], hands: list[Array]) -> View:
        rig = self._rig
        points = list(hands)
        for record in ticks:
            poses = [pose for _, pose in rig.assembly.link_poses(np.nan_to_num(record.measured.q))]
            poses += record.measured.objects.values() if record is ticks[0] else ()
            points += [np.subtract([pose.xyz], self._origin(record)) for pose in poses]
        middle, size_m = bounds(np.concatenate(points or [np.zeros((1, 3))]), 0.35)
        eye = middle + size_m * np.array([1.2, 0.55, 0.65])
        return View(rot.vec3(eye), rot.vec3(middle), bool(rig.config.robots) and rig.config.scene.floor)


def mode_lines(record: TickRecord) -> list[str]:
    """Say who chose the action, and what each limb and any policy was doing."""
    if not len(record.sent):  # With no robot, nothing is controlled, and only the tracking matters.
        return [f"{x.side}: {x.explain(x.cause)}" for x in record.limbs if x.cause not in (Reason.NONE, Reason.PAUSED)]
    lines = [f"Control: {record.authority}"]
    for limb in record.limbs:
        reasons = [limb.explain(reason) for reason in (limb.cause, *limb.notes) if reason]
        lines.append(" ".join([f"{limb.side}: {limb.mode}.", *reasons]))
    return lines + ([f"policy: {record.policy.mode}."] if record.policy else [])
