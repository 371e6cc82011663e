"""A rig file with its robots loaded, and every name in it checked against them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from kinecho.base.arrays import Array, Indices
from kinecho.base.errors import InputError
from kinecho.human.samples import Side, Tracked
from kinecho.kinematics.collisions import Capsule, Collisions
from kinecho.kinematics.limits import Limits
from kinecho.kinematics.model import Model
from kinecho.retarget.hand.method import HandMethod, HandSetup
from kinecho.retarget.hand.methods import rig_method
from kinecho.rig.bases import Base, FixedBase
from kinecho.rig.config import (
    FingersConfig,
    RigConfig,
    SideConfig,
    builtin_rigs,
    find_rig,
    follows_input,
    parse_config,
    read_config,
)
from kinecho.rig.contacts import check_contact_names, collisions_without_task
from kinecho.rig.furniture import Furniture, FurnitureFiles, gather
from kinecho.rig.grippers import find_rig_grippers, with_grippers
from kinecho.rig.limits import fit_gripper, home_and_limits
from kinecho.rig.parts import at_key, load_parts
from kinecho.rig.scene_checks import check_scene_fits, check_scene_names
from kinecho.rig.tasks import check_stated_task, stated_task
from kinecho.rig.tips import Assignment, assign, with_tip_points
from kinecho.robots.assembly import Assembly, Part
from kinecho.robots.catalog import load_robot
from kinecho.robots.gripper.as_hand import as_hand
from kinecho.robots.gripper.model import Gripper
from kinecho.robots.hand.hand_map import HandKeys, HandMap
from kinecho.robots.hand.model import Hand
from kinecho.robots.hand.recognise import recognise_hand
from kinecho.robots.shapes.capsules import fit_capsules
from kinecho.sim.tasks.checked import CheckedTask
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.tasks.registry import NO_TASK, load_task, needs_workspace


class Rig:
    """Robots, where they are mounted, and which part of the operator drives which of their joints.

    All the joints form one vector, in the order of `assembly.joint_names`. By name they are `robot/joint`.
    """

    def __init__(
        self,
        config: RigConfig,
        place: str,
        load: Callable[[str], Model],
        capsules: Mapping[str, list[Capsule]] | None = None,
        recorded_task: TaskLayout | None = None,
        recorded_grippers: Mapping[Side, Gripper] | None = None,
        furniture: Furniture | None = None,
    ) -> None:
        """`load` returns the model that a robot's `model` key names. `furniture` reads its scenery.

        A rig that is rebuilt from an episode is also given each robot's `capsules`, its task's layout and its grippers.
        """
        self.config = config
        self.place = place
        self.period_s = 1.0 / config.rate_hz
        self._load = load
        self._furniture = furniture or FurnitureFiles(Path())
        self._known_capsules = capsules or {}
        self._recorded_task = recorded_task
        self._recorded_grippers = recorded_grippers
        if not config.sides and not config.body:
            raise InputError(place, "nothing is driven", f"Add a [{config.only or 'right'}.wrist] or a fingers table.")
        if self._lacks_workspace():
            from kinecho.rig.workspace import fit_task  # It builds the solvers, whose module imports this one.

            scene = fit_task(self.changed(f"scene.task={NO_TASK}"), config.scene.task)
            self.config = config = config.model_copy(update={"scene": scene})

        parts = load_parts(config, place, load, self._furniture)
        self.all_grippers = find_rig_grippers(config, parts, place, recorded_grippers)
        """Each side's gripper, even if `only` leaves that side out. Its names have no `robot/` before them."""
        self.grippers = {side: gripper for side, gripper in self.all_grippers.items() if side in config.sides}
        """Those that are driven."""
        parts = with_tip_points(config, with_grippers(config, parts, self.all_grippers), place)
        self.base: Base = _base(config, place, parts)
        self.assembly = Assembly(self.base.parts)
        self.robots = {part.name: part.model for part in self.base.parts if part.name in config.robots}
        """The models of the rig's own robots, without any part that the base adds."""

        self.tips: dict[Tracked, Assignment] = {}
        """The link that each wrist or the head leads, and the joints that move it."""
        self.hands: dict[Side, Hand] = {}
        self.curls: dict[Side, dict[str, list[str]]] = {}
        """Each side's `curl` table."""
        self.fingers: dict[Tracked, list[str]] = {}
        """Each side's finger joints."""
        self._assign_joints()
        self._check_sharing()
        self.task_layout = self._task_layout()
        """The furniture and loose objects of its task, if there is one."""
        self.scenery, self.furnishings = gather(self._furniture, config, self.assembly, self.task_layout)
        """What MJCF files put around the robots, and each file's part of that as an episode carries it."""
        check_scene_names(self)
        if config.task is not None:
            check_stated_task(config, self.scenery, place)
        check_contact_names(config, self.assembly, self.task_layout, self.scenery, place)

        self.joints = self._joints_by_part()
        """The joints that each side, the head, or the body drives."""
        self.robot_joints = self._joints_by_robot()
        """The driven joints of each robot that has any."""
        self.arm_joints = np.unique(self.indices(self.base.arm_joints(self)))
        self.home, self.limits = self._home_and_limits()

    @staticmethod
    def load(name_or_file: str | Path, overrides: Sequence[str] = ()) -> "Rig":
        """Load a built-in rig or a rig file. Each override is `KEY=VALUE`, as `--set` takes it.

        A scene's file that is given to a built-in rig starts at the working directory, and replaces that rig's task.
        """
        path = find_rig(name_or_file)
        is_builtin = name_or_file in builtin_rigs()
        if is_builtin and read_config(path, str(name_or_file), overrides).scene.file:
            overrides = [f"scene.task={NO_TASK}", *overrides]
        place = str(name_or_file)
        load = cache(lambda model: load_robot(model, path.parent))
        furniture = FurnitureFiles(Path.cwd() if is_builtin else path.parent.absolute())
        rig = Rig(read_config(path, place, overrides), place, load, furniture=furniture)
        check_scene_fits(rig)
        for side, drives in rig.config.sides.items():
            if drives.hand and follows_input(drives.hand):
                rig.hand_method(side)  # Not in `__init__`, since an episode must open without its method's package.
        return rig

    def changed(self, *overrides: str, **tables: object) -> "Rig":
        """Return a copy with these overrides, and with whole tables replaced."""
        config = parse_config(self.config.model_dump() | tables, self.place, overrides)
        recorded = self._known_capsules, self._recorded_task, self._recorded_grippers
        return Rig(config, self.place, self._load, *recorded, self._furniture)

    def without_task(self) -> "Rig":
        """Return the rig with no task, and with none of its own collision rules that name the task's furniture."""
        scenery, _ = gather(self._furniture, self.config, self.assembly, None)
        collisions = collisions_without_task(self.config, self.assembly, scenery)
        return self.changed(f"scene.task={NO_TASK}", collisions=collisions, task=None)

    def for_real(self) -> "Rig":
        """Return the rig as it stands in the room: without a task that was laid out only to suit its reach."""
        scene = self.config.scene
        is_made_up = scene.workspace is not None and needs_workspace(scene.task, self._task_place)
        return self.without_task() if is_made_up else self

    def load_task(self) -> CheckedTask | None:
        """Return a new instance of the task that the rig states, or that `scene.task` names and is installed."""
        scene = self.config.scene
        if self.config.task is not None:
            return stated_task(self.config, self.place)
        if scene.task == NO_TASK:
            return None
        return load_task(scene.task, scene.table_xyz, list(self.config.sides), self._task_place, scene.workspace)

    def hand_method(self, side: Side) -> type[HandMethod]:
        """Return the method that `fingers.method` names for this side of the robot, which must be installed."""
        drives = self.config.sides[side]
        assert drives.hand is not None
        with at_key(self.place, f"{side}.{drives.hand_key}"):
            return rig_method(drives.hand.method, self.hand_setup(side, side))

    def hand_setup(self, side: Side, operators_side: Side) -> HandSetup:
        """Return what a method is built from, for one of the operator's hands to drive this side of the robot."""
        fingers = self.config.sides[side].fingers
        return HandSetup(self.hands[side], operators_side, fingers.scale if fingers else None, self.curls[side])

    def touch_name(self, side: Side) -> str:
        """Return the name under which a side's hand reports forces: its robot's, or its motor's if there are two."""
        keys = self.config.sides[side].hand
        assert keys is not None
        return self.fingers[side][0] if len(self.assembly.parts[keys.robot].grippers) > 1 else keys.robot

    def wrists_only(self, sides: Iterable[Side]) -> "Rig":
        """Return the rig with these sides' fingers left alone by every input, so that a policy may have them."""
        return self.changed(*(f"{side}.{self.config.sides[side].hand_key}.method=wrist" for side in sides))

    def indices(self, joints: Sequence[str]) -> Indices:
        """Return where joints, named `robot/joint`, are among the rig's."""
        return np.array([self.assembly.model.joint(joint).slot for joint in joints], np.intp)

    @property
    def follows_upper_body(self) -> bool:
        """Whether it places its arms from the operator's head, and has no fingers or gripper to drive."""
        return self.config.mapping.mode == "head" and not self.hands

    @property
    def follows_body(self) -> bool:
        """Whether it follows a person's whole body, in place of hands and a head."""
        return "body" in self.joints

    @property
    def loose_objects(self) -> list[str]:
        """The names of the task's loose objects, and of the scenery's."""
        return [*(self.task_layout.object_names if self.task_layout else ()), *self.scenery.objects]

    @property
    def finger_joints(self) -> list[str]:
        """The names of both hands' driven joints."""
        return [joint for joints in self.fingers.values() for joint in joints]

    @cached_property
    def capsules(self) -> dict[str, list[Capsule]]:
        """Each robot's collision shapes. They are fitted to its meshes, so an episode carries them."""
        return {
            name: self._known_capsules.get(self.config.robots[name].model) or fit_capsules(model)
            for name, model in self.robots.items()
        }

    @cached_property
    def collisions(self) -> Collisions:
        """The pairs of shapes that the guard keeps apart."""
        return self.base.collisions(self)

    @property
    def _task_place(self) -> str:
        return f"{self.place}, at scene.task"

    def _lacks_workspace(self) -> bool:
        """An episode's own task is not looked up, since it need not be installed."""
        scene = self.config.scene
        is_recorded = self._recorded_task is not None and self._recorded_task.name == scene.task
        return scene.workspace is None and not is_recorded and needs_workspace(scene.task, self._task_place)

    def _task_layout(self) -> TaskLayout | None:
        scene = self.config.scene
        recorded = self._recorded_task
        if recorded is not None and (recorded.name, recorded.table_xyz) == (scene.task, scene.table_xyz):
            return recorded
        task = self.load_task()
        if task is None:
            return None
        for name in task.layout.object_names:
            if name in scene.boxes:
                cause = f"the task has a loose object that is also called {name!r}"
                raise InputError(f"{self.place}, at scene.boxes.{name}", cause, "Rename the box.")
        return task.layout

    def _assign_joints(self) -> None:
        config = self.config
        if config.head:
            with at_key(self.place, "head"):
                self.tips["head"] = assign(self.robots[config.head.robot], config.head)
        for side, drives in config.sides.items():
            if drives.wrist:
                with at_key(self.place, f"{side}.wrist"):
                    self.tips[side] = assign(self.robots[drives.wrist.robot], drives.wrist)
            if side in self.grippers:
                self.fingers[side] = self._check_gripper(side, drives)
            elif drives.fingers:
                self.fingers[side] = self._check_fingers(side, drives.fingers)

    def _check_sharing(self) -> None:
        """Tips may share a joint, such as a waist's, if each names it."""
        exclusive = self.finger_joints
        for side, drives in self.config.sides.items():
            if drives.wrist and drives.wrist.moves is None:
                exclusive += self.tips[side].moves
        drivers = Counter(self.finger_joints)
        for tip in self.tips.values():
            drivers.update(tip.joints)
        for joint in exclusive:
            if drivers[joint] > 1:
                cure = "Give each hand joints of its own, and say with `moves` which each wrist may move."
                raise InputError(self.place, f"{joint} is driven twice", cure)

    def _check_gripper(self, side: Side, drives: SideConfig) -> list[str]:
        """Present a side's gripper as a hand, and return its one joint."""
        assert drives.hand is not None
        gripper = self.grippers[side]
        motor = f"{drives.hand.robot}/{gripper.motor}"
        if side in self.tips and motor in self.tips[side].joints:
            cause = f"the gripper's own motor moves {self.tips[side].link}"
            raise InputError(f"{self.place}, at {side}.wrist.tip", cause, f"Name {gripper.base!r}, which carries it.")
        self.curls[side] = {curl: [gripper.motor] for curl in drives.fingers.curl} if drives.fingers else {}
        with at_key(self.place, f"{side}.{drives.hand_key}"):
            self.hands[side] = as_hand(self.robots[drives.hand.robot], gripper, side, drives.fingers)
        return [motor]

    def _check_fingers(self, side: Side, fingers: FingersConfig) -> list[str]:
        """Recognise a side's hand, and return the joints that drive its fingers."""
        model = self.robots[fingers.robot]
        self.curls[side] = {curl: [to] if isinstance(to, str) else list(to) for curl, to in fingers.curl.items()}
        joints = [joint for joints in self.curls[side].values() for joint in joints]
        with at_key(self.place, f"{side}.fingers"):
            for joint in map(model.joint, joints):
                if not math.isfinite(joint.upper - joint.lower) or joints.count(joint.name) > 1:
                    raise InputError(joint.name, "it has no range, or is named twice", "Leave it out of `curl`.")
            known = HandMap(**{key: getattr(fingers, key) for key in HandKeys.model_fields})
            self.hands[side] = hand = recognise_hand(model, known, side)
        joints += hand.joints
        return [f"{fingers.robot}/{joint}" for joint in dict.fromkeys(joints)]

    def _joints_by_part(self) -> dict[Tracked, Indices]:
        names = {part: tip.joints for part, tip in self.tips.items()}
        for side, fingers in self.fingers.items():
            names[side] = names.get(side, []) + fingers
        if self.config.body:
            names["body"] = self.assembly.joint_names
        return {part: self.indices(joints) for part, joints in names.items()}

    def _joints_by_robot(self) -> dict[str, Indices]:
        driven = np.unique(np.concatenate([self.indices(()), *self.joints.values()]))
        by_robot = {}
        for name in self.robots:
            span = self.assembly.spans[name]
            joints = driven[(span.start <= driven) & (driven < span.stop)]
            if len(joints):
                by_robot[name] = joints
        return by_robot

    def _home_and_limits(self) -> tuple[Array, Limits]:
        columns = {
            name: home_and_limits(self.assembly.parts[name], self.config.robots[name], self.finger_joints, self.place)
            for name in self.robots
        }
        for side, gripper in self.grippers.items():
            drives = self.config.sides[side]
            assert drives.hand is not None
            name = drives.hand.robot
            column = columns[name][:, self.robots[name].joint(gripper.motor).slot]
            fit_gripper(column, gripper, drives.gripper.stroke_s if drives.gripper else None)
        robots = np.hstack([np.zeros((5, 0)), *columns.values()])
        home, *limits = np.ascontiguousarray(np.hstack([self.base.own_limits(robots[0]), robots]))
        return home, Limits(*limits)


def _base(config: RigConfig, place: str, parts: list[Part]) -> Base:
    if config.body is None:
        return FixedBase(parts)
    from kinecho.rig.legs import FloatingBase  # It is slow to import.

    return FloatingBase(config, config.body, place, parts[0].model)
