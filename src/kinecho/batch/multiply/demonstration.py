"""A recorded take, as the paths of its hands and objects and the handlings that join them."""

from dataclasses import dataclass, field
from pathlib import Path

import mujoco

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.batch.multiply import paths
from kinecho.batch.multiply.handling import Contacts, Handling, find_handlings, hand_name
from kinecho.control.interfaces import RobotState
from kinecho.episodes.labels import fingerprint
from kinecho.episodes.provenance import Provenance
from kinecho.human.samples import SIDES, Side
from kinecho.rig.recorded import EpisodeData
from kinecho.rig.rig import Rig
from kinecho.sim.names import ROBOT
from kinecho.sim.scenery.posing import pose_scene
from kinecho.sim.world import World
from kinecho.spatial.poses import Pose

MAX_TAKE_S = 300.0
_TOUCH_M = 0.002
"""A hand this near to an object touches it. A record does not hold how far a gripper's linkage gave way."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Demonstration:
    """A take that did its task, with one row a tick."""

    path: Path
    provenance: Provenance
    """What a take that is made from it says of its source."""
    task: str
    operator: str
    scripted: bool
    period_s: float
    t: Array = field(repr=False)
    q: Array = field(repr=False)
    """(T, J) the commands, since it is their lead over the joints that makes a grip or a push."""
    tips: dict[Side, Array] = field(repr=False)
    """(T, 4, 4) `T_world_tip` at those commands."""
    bodies: dict[str, Array] = field(repr=False)
    """(T, 4, 4) `T_world_body` of everything that moves."""
    handlings: list[Handling]

    def __len__(self) -> int:
        return len(self.t)


class DemonstrationReader:
    """Finds what touched what in a rig's takes, by posing its simulation as each tick recorded it."""

    def __init__(self, rig: Rig, world: World) -> None:
        """`world` is the rig's, and is of no other use afterwards."""
        self._rig = rig
        self._world = world
        model = self._world.model
        model.geom_margin[model.geom_contype == ROBOT] = _TOUCH_M
        bodies = list(self._world.read().objects)
        self._carriers = {body: _carrier(model, body, bodies) for body in bodies}
        self._sides: list[Side] = [side for side in SIDES if side in rig.tips]

    def read(self, episode: EpisodeData) -> Demonstration:
        """Return the take, or raise `InputError` if no take can be made from it."""
        if episode.t[-1] > MAX_TAKE_S:
            cause = f"it lasts {episode.t[-1]:.0f} s, over the limit of {MAX_TAKE_S:.0f}"
            raise InputError(episode.path, cause, "Record one cycle a take.")
        if not episode.info["task_done"] or episode.objects.keys() != self._carriers.keys():
            raise InputError(episode.path, "no physics saw it do the task", "Use takes that were made in simulation.")
        contacts = [self._contacts(episode, row) for row in range(len(episode))]
        handlings = find_handlings(contacts, self._sides, self._carriers, episode.period_s)
        if not handlings:
            raise InputError(episode.path, "no hand in it touches anything that moves", "Use takes that do the task.")
        provenance = Provenance(
            kind="generated",
            source=str(episode.path),
            source_id=fingerprint(episode.path),
            source_t=episode.t,
            source_rig=episode.info["rig"] or "",
            source_started=episode.info["started"] or "",
        )
        tips = {side: episode.link_poses(self._rig.tips[side].link, episode.sent) for side in self._sides}
        return Demonstration(
            path=episode.path,
            provenance=provenance,
            task=episode.labels.task,
            operator=episode.labels.operator,
            scripted=episode.file.scripted,
            period_s=episode.period_s,
            t=episode.t,
            q=episode.sent,
            tips={side: paths.to_matrices(rows) for side, rows in tips.items()},
            bodies={body: paths.to_matrices(rows) for body, rows in episode.objects.items()},
            handlings=handlings,
        )

    def _contacts(self, episode: EpisodeData, row: int) -> Contacts:
        world = self._world
        measured = RobotState(
            episode.measured[row],
            objects={body: Pose.from_flat(rows[row].tolist()) for body, rows in episode.objects.items()},
            scene_joints={joint: float(values[row]) for joint, values in episode.scene_joints.items()},
        )
        world.place_robots(measured.q)
        pose_scene(world.model, world.data, measured)
        mujoco.mj_fwdPosition(world.model, world.data)
        contacts = set()
        for body in self._carriers:
            contacts |= {(hand_name(side), body) for side in world.state.held_by(body)}
            contacts |= {(body, other) for other in world.state.touching(body) & self._carriers.keys()}
        return contacts


def _carrier(model: mujoco.MjModel, body: str, moving: list[str]) -> str | None:
    """Return the moving body that this one is jointed to, as a lid is to a loose pot."""
    parent = model.body_weldid[model.body(body).parentid[0]]
    name = str(model.body(parent).name)
    return name if name in moving else None
