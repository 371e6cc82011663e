"""One cycle of a person's work as targets for a rig: a pose for each arm's tip, and joints for its fingers.

A tool is fixed to the person's wrist so that its own pinch lies at the person's. It comes in open, and closes and opens
where the wrist is slowest. Away from a grasp, its fingers follow the person's by the rig's own method.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from kinecho.base.arrays import Array
from kinecho.batch.shifts.pinch import persons_pinch
from kinecho.batch.shifts.tools import Hold, Tool
from kinecho.human.samples import Side
from kinecho.human.work.cycles import Cycle, Grasp
from kinecho.human.work.motion import HandMotion
from kinecho.rig.rig import Rig
from kinecho.spatial.poses import Pose
from kinecho.spatial.resample import resample, resample_turns
from kinecho.spatial.splines import smoothstep

_SHORTEST_STEP_S = 0.008
_FINGER_STEP_S = 0.04
_SMOOTHING_S = 0.04
_SEARCH_S = (-0.1, 0.2)
"""Around the moment at which the person closes or opens, the robot does so where the wrist is slowest."""
_STROKE_S = 0.12
"""How much of the person's time a tool has to close or open in. The planner slows that to the tool's own speed."""
_SHAPE_S = 0.3
"""The person's pinch is averaged over this much of the start of a grasp."""
_READY_S = 0.4
"""A tool has its shape for a grasp this long before it closes, and keeps it this long after it opens."""
_BLEND_S = 0.4
_HOVER_M = 0.06
_FUNNEL_SLOPE = 3.0
_FUNNEL_FLOOR_M = 0.004
"""From above means: at least `min(HOVER, SLOPE * (distance - FLOOR))` over the grasp, until the tool has closed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pick:
    """One grasp, as the person made it."""

    side: Side
    """The robot's."""
    close_s: float
    open_s: float
    is_seen_closing: bool
    """False if the hand was already holding when the cycle began."""
    T_wrist_pinch: Pose
    width_m: float
    T_room_closing: Pose
    T_room_opening: Pose
    """Of the pinch."""
    p_room_wrist: tuple[float, float, float]
    """As it closes."""


@dataclass(frozen=True, slots=True)
class Style:
    """How the robot makes one pick, where that differs from how the person did."""

    T_pinch_own: Pose = Pose()  # noqa: RUF009  It is immutable.
    """From the person's pinch to the robot's."""
    width_m: float | None = None
    """Of the thing, if that is known better than the person's fingers show it."""
    off_a_table: bool = False
    """If so, it comes down from above, and keeps its spare fingers out of the way."""


class Aiming:
    """A cycle's hands on an even clock. `hands` says which of the person's each side of the robot follows."""

    def __init__(
        self,
        rig: Rig,
        tools: Mapping[Side, Tool],
        motions: Mapping[Side, HandMotion],
        cycle: Cycle,
        hands: Mapping[Side, Side],
    ) -> None:
        self._rig = rig
        self._tools = tools
        self._hands = hands
        step_s = max(min(motions[hand].period_s for hand in hands.values()), _SHORTEST_STEP_S)
        self.t = np.linspace(cycle.start_s, cycle.end_s, max(round((cycle.end_s - cycle.start_s) / step_s), 3) + 1)
        self._step_s = float(self.t[1] - self.t[0])
        self._stroke_s = max(_STROKE_S, 3.0 * self._step_s)
        self._motions = {side: motions[hand].at(self.t) for side, hand in hands.items()}
        self.picks = [
            self._pick(side, grasp)
            for grasp in cycle.grasps
            for side, hand in hands.items()
            if hand == grasp.side and side in tools and motions[hand].keypoints is not None
        ]

    @property
    def free_tools(self) -> list[Side]:
        """The arms for which nothing says how the tip is turned in the person's hand."""
        return [side for side in self.arms if not self._motions[side].is_palm or side not in self._tools]

    def poses(self, styles: Mapping[Pick, Style]) -> dict[str, Array]:
        """Return `T_room_tip` at each of `t`, for each arm that works. A pick with no style is made as it was."""
        styled = self._styled(styles)
        return {side: self._tip_poses(side, [each for each in styled if each[0].side == side]) for side in self.arms}

    def joints(self, styles: Mapping[Pick, Style]) -> Array:
        """Return the rig's home at each of `t`, with the fingers' joints filled in."""
        q = np.tile(self._rig.home, (len(self.t), 1))
        for side, rows in self._followed.items():
            q[:, self._tools[side].joints] = rows
        for pick, style, hold in self._styled(styles):
            tool = self._tools[pick.side]
            if tool.is_driven:
                own = np.ones_like(hold.pinching) if style.off_a_table else hold.pinching
                q[:, tool.joints[own]] = self._gripping(q[:, tool.joints], pick, hold)[:, own]
        return q

    def _styled(self, styles: Mapping[Pick, Style]) -> list[tuple[Pick, Style, Hold]]:
        pairs = ((pick, styles.get(pick, Style())) for pick in self.picks)
        return [(pick, style, self._tools[pick.side].hold(style.width_m or pick.width_m)) for pick, style in pairs]

    @property
    def arms(self) -> list[Side]:
        """The sides whose arms work in this cycle."""
        return [side for side, motion in self._motions.items() if side in self._rig.tips and motion.is_located]

    @cached_property
    def _followed(self) -> dict[Side, Array]:
        """Each tool's joints, if they did nothing but follow the person's fingers."""
        rows = slice(None, None, max(round(_FINGER_STEP_S / self._step_s), 1))
        followed = {}
        for side, motion in self._motions.items():
            if side in self._tools and self._tools[side].is_driven and motion.keypoints is not None:
                keypoints = self._smooth(motion.keypoints.astype(float))[rows]
                joints = self._tools[side].follow(self.t[rows], keypoints, self._hands[side])
                followed[side] = self._smooth(resample(self.t[rows], joints, self.t))
        return followed

    def _smooth(self, rows: Array) -> Array:
        return np.asarray(gaussian_filter1d(rows, _SMOOTHING_S / self._step_s, axis=0, mode="nearest"))

    def _pick(self, side: Side, grasp: Grasp) -> Pick:
        t = self.t
        motion = self._motions[side]
        assert motion.keypoints is not None
        shaped_s = min(grasp.start_s + _SHAPE_S, grasp.end_s)
        first, last = np.searchsorted(t, [grasp.start_s, shaped_s]).clip(0, len(t) - 1)
        pinch = persons_pinch(motion.keypoints[first : last + 1].mean(axis=0, dtype=np.float64))
        path = composed(motion.wrist, np.array(pinch.pose.flat()))
        speed = np.linalg.norm(np.gradient(self._smooth(path[:, :3]), axis=0), axis=1)

        def slowest_near(at_s: float) -> float:
            first, last = np.searchsorted(t, np.add(at_s, _SEARCH_S)).clip(0, len(t) - 1)
            return float(t[first + np.argmin(speed[first : last + 1])])

        def pose_near(rows: Array, at_s: float) -> Pose:
            near = rows[np.abs(t - at_s) <= self._stroke_s / 2]
            turn = Rotation.from_quat(near[:, 3:], scalar_first=True).mean().as_quat(scalar_first=True)
            return Pose.from_flat([*near[:, :3].mean(axis=0).tolist(), *turn.tolist()])

        close_s = slowest_near(grasp.start_s)
        open_s = max(slowest_near(grasp.end_s), close_s)
        is_seen_closing = grasp.start_s > t[0]
        return Pick(
            side=side,
            close_s=close_s if is_seen_closing else t[0] - self._stroke_s,
            open_s=max(open_s, close_s + self._stroke_s) if grasp.end_s < t[-1] else t[-1] + self._stroke_s,
            is_seen_closing=is_seen_closing,
            T_wrist_pinch=pinch.pose,
            width_m=pinch.width_m,
            T_room_closing=pose_near(path, close_s),
            T_room_opening=pose_near(path, open_s),
            p_room_wrist=pose_near(motion.wrist, close_s).xyz,
        )

    def _tip_poses(self, side: Side, styled: list[tuple[Pick, Style, Hold]]) -> Array:
        """The tip is rigid with the wrist during each pick, and passes from one pick's offset to the next between."""
        wrist = self._motions[side].wrist
        if side in self.free_tools:
            return wrist
        if not styled:
            return composed(wrist, np.array(self._tools[side].tip_in_wrist(self._hands[side]).flat()))
        offsets = np.array([(p.T_wrist_pinch @ s.T_pinch_own @ h.T_tip_pinch.inverse()).flat() for p, s, h in styled])
        number = np.zeros(len(self.t))
        for (before, _, _), (after, _, _) in pairwise(styled):
            span_s = max(after.close_s - before.open_s, self._stroke_s)
            number += smoothstep(((self.t - before.open_s) / span_s).clip(0.0, 1.0))
        numbers = np.arange(len(styled), dtype=np.float64)
        offset = np.c_[resample(numbers, offsets[:, :3], number), resample_turns(numbers, offsets[:, 3:], number)]
        poses = composed(wrist, offset)
        since_s = -np.inf
        for pick, style, _ in styled:
            if style.off_a_table:
                poses[:, 2] += self._lift_m(wrist, pick, since_s)
            since_s = pick.open_s
        return poses

    def _lift_m(self, wrist: Array, pick: Pick, since_s: float) -> Array:
        """Return how far to raise the way to a grasp, so that the tool comes down around the thing and not into it."""
        away = self._smooth(composed(wrist, np.array(pick.T_wrist_pinch.flat()))[:, :3]) - pick.T_room_closing.xyz
        height_m = (_FUNNEL_SLOPE * (np.hypot(away[:, 0], away[:, 1]) - _FUNNEL_FLOOR_M)).clip(0.0, _HOVER_M)
        is_on_the_way = (since_s < self.t) & (self.t < pick.close_s - self._stroke_s)
        return self._smooth(np.maximum(height_m - np.maximum(away[:, 2], 0.0), 0.0) * is_on_the_way)

    def _gripping(self, rows: Array, pick: Pick, hold: Hold) -> Array:
        """Return a tool's joints with one pick laid over them."""

        def rising(middle_s: float, span_s: float) -> Array:
            return smoothstep(((self.t - middle_s) / span_s + 0.5).clip(0.0, 1.0))[:, None]

        closed = rising(pick.close_s, self._stroke_s) - rising(pick.open_s, self._stroke_s)
        lead_s = _READY_S + _BLEND_S / 2
        share = rising(pick.close_s - lead_s, _BLEND_S) - rising(pick.open_s + lead_s, _BLEND_S)
        for earlier in self.picks:
            if earlier.side == pick.side and earlier.close_s < pick.close_s:  # It keeps its grip until it is done.
                share = share * rising(earlier.open_s, self._stroke_s)
        return np.asarray(rows + share * (hold.ready + closed * (hold.closed - hold.ready) - rows))


def pair_hands(rig: Rig, cycle: Cycle, *, resting: str | None) -> dict[Side, Side] | None:
    """Return which of the person's hands each side of the robot follows, or None if the robot has too few.

    A robot with one side does the work of whichever hand grasps, or if neither does, of its own side's. A `resting`
    side follows only a hand that grasps, or that works alone.
    """
    sides = list(rig.config.sides)
    grasping = {grasp.side for grasp in cycle.grasps}
    if set(cycle.sides) <= set(sides):
        return {side: side for side in cycle.sides if side != resting or side in grasping or len(cycle.sides) == 1}
    (only,) = sides
    if len(grasping) > 1:
        return None
    return {only: grasping.pop() if grasping else only if only in cycle.sides else cycle.sides[0]}


def composed(T_a_b: Array, T_b_c: Array) -> Array:
    """Return (N, 7) `T_a_c`. Either argument is one pose or N of them, as xyz and wxyz."""
    first = Rotation.from_quat(T_a_b[..., 3:], scalar_first=True)
    second = Rotation.from_quat(T_b_c[..., 3:], scalar_first=True)
    return np.hstack([T_a_b[..., :3] + first.apply(T_b_c[..., :3]), (first * second).as_quat(scalar_first=True)])
