"""The two passes that the methods are made of: following a person frame by frame, and projecting a motion."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import pairwise

import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.compiled import bind
from kinecho.human.samples import SIDES
from kinecho.kinematics.collisions import Collisions
from kinecho.kinematics.kernels import Scene, Table, scratch_for
from kinecho.kinematics.problem import Problem
from kinecho.kinematics.terms import Orientation, Point, Term, Vector
from kinecho.retarget.body.contacts import ANCHORED, GRIP, PLANTED
from kinecho.retarget.body.feet import FOOT
from kinecho.retarget.body.floating_humanoid import BASE_WXYZ, BASE_XYZ, BASE_Z, HIPS, FloatingHumanoid, frame
from kinecho.retarget.body.frame_steps import (
    BEFORE,
    LAST,
    MAX_SPEED,
    PIN_FIELDS,
    PIN_WEIGHT,
    REST,
    REST_WEIGHT,
    ROWS,
    STIFFNESS,
    STYLE,
    SWING_S,
    WATCHED,
    PassTables,
    project_frames,
    solve_frames,
)
from kinecho.retarget.body.object_scene import ObjectScene
from kinecho.retarget.body.pads import Pads
from kinecho.retarget.body.person import PELVIS, PELVIS_TURN, Person
from kinecho.retarget.body.pins import PINS
from kinecho.retarget.body.targets import HUBER, limb_terms, stiffnesses
from kinecho.retarget.body.touches import HANDS
from kinecho.retarget.body.unwind import Unwinder
from kinecho.spatial import rotations as rot

Progress = Callable[[float], None]
"""Is told what share of the work is done."""
_FRAMES_A_REPORT = 2000
_MAX_CONSTRAINTS = 64
"""The most clearance constraints that one step heeds."""
_REST_SHARE = 0.005
"""The weight of a joint's pull to rest, as a share of its stiffness."""
_WARM_UP = 4
"""How many times the first frame is solved with free feet, and then again with held ones."""
_WARM_UP_S = 0.2
"""The time that each of those is given."""
_BASE_POSITION_WEIGHT = 30.0
"""In 1/m^2: what it costs a projection to move the base. A joint's radian costs about one."""
_BASE_TURN_WEIGHT = 10.0
"""What it costs to turn it."""
_PINNED_TURN_WEIGHT = 8.0
"""That only damps each step. Pins pull for many steps, so against them the pelvis also has a spring of this weight."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """How a pass solves each frame. A limb's direction has a weight of about one."""

    iterations: int = 3
    """Steps beyond these are damped more and more."""
    tolerance: float = 0.04
    """A frame is solved once a step is shorter than this, in radians or metres."""
    strict: bool = False
    """Whether feet land on the person's footprints, and a frame that cannot hold them is dropped."""
    inertia_s2: float = 0.0
    """Resists a joint's acceleration, against its stiffness."""
    drag_s: float = 0.004
    """Resists its speed."""
    swing_weight: float = 15.0
    """How firmly a lifted foot is held, in 1/m^2."""


class FrameSolver:
    """Follows a person frame by frame. It never reads ahead, and gives the same rows however the frames are split."""

    STATE = ("_started", "bits")

    def __init__(self, floating: FloatingHumanoid, collisions: Collisions, style: Style) -> None:
        limbs, aims = limb_terms(floating)
        foot_turns = [Orientation(frame(f"{side}_foot"), huber=HUBER) for side in SIDES]
        terms = [*_foot_holds(), *foot_turns, Point(HIPS), *limbs]
        self._floating = floating
        self._tables = _build_tables(floating, terms, collisions, style)
        arms = [side for side in SIDES if f"{side}_elbow" in floating.humanoid.links]
        self._unwinders = [Unwinder(floating, side, terms) for side in arms]
        joints = self._tables.joints
        joints[REST] = floating.rest
        joints[STIFFNESS] = stiffnesses(floating)
        joints[REST_WEIGHT] = _REST_SHARE * joints[STIFFNESS]
        for unwinder in self._unwinders:
            joints[WATCHED, unwinder.shoulder] = 1.0
        self._aims = aims
        self.bits = [table.view(np.int64) for table in (self._tables.feet, self._tables.styles, joints)]
        """The tables that change between frames, as whole numbers, so that an episode can store them."""
        self._on_flat_floor = self._bound_to(self._tables.scene)
        self.reset()

    def reset(self, scene: Scene | None = None) -> None:
        """Forget the motion so far. A `scene` takes the place of its own collision tables until the next reset."""
        self._solve_frames = self._bound_to(scene) if scene else self._on_flat_floor
        self._started = False

    def _bound_to(self, scene: Scene) -> Callable[..., int]:
        example = np.zeros((1, 1, 1)), np.zeros((1, 1, 1, 1)), np.zeros(1), np.zeros((1, 1, 1)), np.zeros((1, 1))
        return bind(solve_frames, self._tables._replace(scene=scene), self._aims, example=example)

    def solve(self, person: Person, contacts: Array, progress: Progress) -> Array:
        """Return one `q` a frame, or NaN for a frame that is not finite or was dropped."""
        parts = []
        for start in range(0, len(contacts), _FRAMES_A_REPORT):
            rows = slice(start, start + _FRAMES_A_REPORT)
            parts.append(self._solve_run(person.rows(rows), contacts[rows]))
            progress(min(rows.stop / len(contacts), 1.0))
        return np.concatenate(parts)

    def _solve_run(self, person: Person, contacts: Array) -> Array:
        rows = np.full((len(contacts), len(self._floating.rest)), np.nan)
        first = 0
        while not self._started and first < len(rows):
            rows[first] = self._start(person.rows(slice(first, first + 1)), contacts[first])
            first += 1
        while True:
            done = self._solve_frames(*person.rows(slice(first, None)), contacts[first:], rows[first:])
            if not done:
                return rows
            first += done
            for unwinder in self._unwinders:
                unwinder.review(self._tables.problem.terms["target"], self._tables.joints)

    def _start(self, person: Person, contact: Array) -> Array:
        """Ease from the rest pose into the first frame. The feet are free until the legs have found their places."""
        floating = self._floating
        row = np.full((1, len(floating.rest)), np.nan)
        if not np.isfinite(person.whole()[0]):
            return np.array(row[0])
        self._tables.styles["started"] = 0
        self._tables.styles["unreviewed_s"] = 0.0
        self._tables.feet["pivot"] = 0
        self._tables.feet["planted"] = 0.0
        joints = self._tables.joints
        joints[SWING_S] = 0.0
        joints[LAST] = floating.rest
        joints[LAST, BASE_XYZ] = person.points[0, PELVIS] * (floating.stride_m, floating.stride_m, floating.leg_m)
        joints[LAST, BASE_Z] += 0.2 * floating.leg_m
        joints[LAST, BASE_WXYZ] = rot.from_matrix(person.turns[0, PELVIS_TURN] @ floating.humanoid.R_base_body.T)
        held = contact[None].copy()
        free = held.copy()
        free[:, :, [PLANTED, GRIP]] = 0.0
        for contacts in [free] * _WARM_UP + [held] * _WARM_UP:
            joints[BEFORE] = joints[LAST]
            self._solve_frames(person.points, person.turns, np.full(1, _WARM_UP_S), contacts, row)
        joints[BEFORE] = joints[LAST]
        self._started = bool(np.isfinite(row[0, 0]))
        return np.array(row[0])


class Projector:
    """Moves a motion that was smoothed or bridged as little as it takes to meet the constraints again."""

    def __init__(
        self,
        floating: FloatingHumanoid,
        collisions: Collisions,
        style: Style,
        pads: Pads | None = None,
        least_stiffness: float = 0.0,
    ) -> None:
        """With `pads`, it can hold pins too. No joint's radian costs less than `least_stiffness`."""
        self._plain = _projection_tables(floating, [], collisions, style, least_stiffness)
        self._pinning = None
        if pads is not None:
            left, right = (pads.links[hand] for hand in HANDS)
            pins = [*map(Point, pads.links), Vector(left, origin=right)]
            pelvis = Orientation(frame("pelvis"), _PINNED_TURN_WEIGHT)
            pinning = _projection_tables(floating, [*pins, pelvis], collisions, style, least_stiffness)
            terms = pinning.problem.terms[len(SIDES) :]
            terms["origin_frame"][len(pins) - 1, :, 3] = pads.middles[HANDS[1]]
            terms["frame"][len(pins)] = np.eye(3, 4)
            # The two take turns through a clip, so they share what a pass remembers.
            self._pinning = pinning._replace(
                feet=self._plain.feet, styles=self._plain.styles, joints=self._plain.joints
            )

    def project(
        self,
        rows: Array,
        steps_s: Array,
        contacts: Array,
        pins: Array | None = None,
        scene: Scene | None = None,
        moving: ObjectScene | None = None,
    ) -> None:
        """Move `rows`, in place, back onto the planted feet, the closed chains, the clearances and the limits.

        `pins` are as `plan_pins` gives them. A `scene` takes the place of its own collision tables, and
        those of a `moving` object take the place of both.
        """
        if pins is not None and (self._pinning is None or pins.shape != (len(rows), PINS, PIN_FIELDS)):
            raise ValueError(f"Pins need a projector with pads, and the shape {(len(rows), PINS, PIN_FIELDS)}.")
        self._plain.styles["started"] = 0
        self._plain.feet["pivot"] = 0
        contacts = contacts.copy()
        contacts[:, :, PLANTED] **= 8  # A foot that is only partly planted was slowed and lowered once already.
        contacts[:, :, ANCHORED] = 0.0  # And it has been brought to its place.
        no_pins = np.empty((len(rows), 0, PIN_FIELDS))
        is_pinned = np.zeros(len(rows), bool) if pins is None else np.asarray(pins[:, :, PIN_WEIGHT].any(axis=1))
        for start, end in pairwise([0, *np.flatnonzero(np.diff(is_pinned)) + 1, len(rows)]):
            tables, own_pins = (self._pinning, pins) if is_pinned[start] else (self._plain, no_pins)
            assert tables is not None and own_pins is not None
            run = tuple(array[start:end] for array in (steps_s, contacts, own_pins, rows))
            tables = tables._replace(scene=moving.scene if moving else scene or tables.scene)
            project_run = bind(project_frames, tables, example=run)
            if moving is None:
                project_run(*run)
                continue
            for index in range(end - start):
                moving.place(start + index)
                project_run(*(array[index : index + 1] for array in run))


def _projection_tables(
    floating: FloatingHumanoid, pins: list[Term], collisions: Collisions, style: Style, least_stiffness: float
) -> PassTables:
    tables = _build_tables(floating, [*_foot_holds(), *pins], collisions, style)
    weights = np.maximum(stiffnesses(floating), least_stiffness)
    weights[BASE_XYZ] = _BASE_POSITION_WEIGHT
    weights[BASE_WXYZ] = _BASE_TURN_WEIGHT
    columns = tables.problem.columns
    columns["posture_weight"] = weights[columns["slot"]]
    return tables


def _foot_holds() -> list[Term]:
    return [Point(frame(f"{side}_foot")) for side in SIDES]


def _build_tables(floating: FloatingHumanoid, terms: list[Term], collisions: Collisions, style: Style) -> PassTables:
    problem = Problem(floating.model, [*terms, *floating.loops], floating.joints, _MAX_CONSTRAINTS)
    styles = np.zeros(1, STYLE)
    for name, value in asdict(style).items():
        styles[name] = value
    styles["leg_m"] = floating.leg_m
    styles["stride_m"] = floating.stride_m
    styles["loops"] = len(floating.loops)
    joints = np.zeros((ROWS, len(floating.rest)))
    joints[MAX_SPEED] = floating.max_speeds
    return PassTables(
        problem=problem.tables,
        scratch=scratch_for(problem.tables.terms, problem.tables.movers, len(problem.slots)),
        scene=collisions.scene,
        movable=collisions.movable(problem),
        feet=_build_feet(floating),
        styles=styles,
        joints=joints,
    )


def _build_feet(floating: FloatingHumanoid) -> Table:
    humanoid = floating.humanoid
    hips = (floating.standing_points["left_hip"] + floating.standing_points["right_hip"]) / 2.0
    feet = np.zeros(2, FOOT)
    for foot, side in zip(feet, SIDES, strict=True):
        link = humanoid.links[f"{side}_foot"]
        ankle = floating.standing_points[f"{side}_ankle"]
        _, T_node_link = floating.model.link(link)
        T_world_link = floating.model.link_poses(floating.rest, [link])[0]
        foot["radius"] = floating.sole_radii[side]
        sole = humanoid.soles[side] + foot["radius"] * humanoid.R_link_part[f"{side}_foot"][:, 2]
        foot["corners"] = sole @ T_node_link[:3, :3].T + T_node_link[:3, 3]
        foot["from_ankle"] = sole @ T_world_link[:, :3].T + T_world_link[:, 3] - ankle
        foot["stance"] = ankle - hips * (1.0, 1.0, 0.0)
    return feet
