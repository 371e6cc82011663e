"""Carry a person's motion onto a robot, safely, and record every take.

The names in `__all__` are the public API, which docs/reference/api.md describes. All else is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinecho.base.errors import InputError
    from kinecho.batch.body_clips import read_body_clip
    from kinecho.batch.body_videos import read_body_video
    from kinecho.batch.multiply.run import multiply
    from kinecho.batch.shifts.api import retarget_recordings
    from kinecho.control.input_spec import InputSpec, Timing
    from kinecho.datasets.result import ExportResult
    from kinecho.devices.inputs.input import Input, Reading
    from kinecho.devices.robots.driver import Driver, Feedback
    from kinecho.episodes.analysis.report import report
    from kinecho.episodes.labelling import label
    from kinecho.human.samples import BodySample, HandSample, HeadSample, JointSample
    from kinecho.policies.train.grasp.making import grasp_env
    from kinecho.policies.train.tracker.training import train_tracker
    from kinecho.refining.refiner import refine
    from kinecho.retarget.arm.retargeter import ArmRetargeter
    from kinecho.retarget.body.retargeter import BodyRetargeter
    from kinecho.retarget.hand.method import HandMethod, HandSetup
    from kinecho.retarget.hand.retargeter import HandRetargeter
    from kinecho.retarget.motion import Motion
    from kinecho.retarget.object_files import read_object
    from kinecho.retarget.terrain import Terrain
    from kinecho.rig.export import export
    from kinecho.rig.recorded import EpisodeData, read_episode
    from kinecho.sim.scenery.terrain_files import read_terrain
    from kinecho.sim.tasks.state import TaskState
    from kinecho.sim.tasks.task import Furniture, Goal, LooseObject, Region, Step, Task
    from kinecho.teleop.replay import replay
    from kinecho.teleop.session import Session
    from kinecho.teleop.tick import Tick

__all__ = [
    "ArmRetargeter",
    "BodyRetargeter",
    "BodySample",
    "Driver",
    "EpisodeData",
    "ExportResult",
    "Feedback",
    "Furniture",
    "Goal",
    "HandMethod",
    "HandRetargeter",
    "HandSample",
    "HandSetup",
    "HeadSample",
    "Input",
    "InputError",
    "InputSpec",
    "JointSample",
    "LooseObject",
    "Motion",
    "Reading",
    "Region",
    "Session",
    "Step",
    "Task",
    "TaskState",
    "Terrain",
    "Tick",
    "Timing",
    "export",
    "grasp_env",
    "label",
    "multiply",
    "read_body_clip",
    "read_body_video",
    "read_episode",
    "read_object",
    "read_terrain",
    "refine",
    "replay",
    "report",
    "retarget_recordings",
    "train_tracker",
]

_HOMES = {
    "ArmRetargeter": "retarget.arm.retargeter",
    "BodyRetargeter": "retarget.body.retargeter",
    "BodySample": "human.samples",
    "HandSample": "human.samples",
    "HeadSample": "human.samples",
    "JointSample": "human.samples",
    "InputSpec": "control.input_spec",
    "Timing": "control.input_spec",
    "Input": "devices.inputs.input",
    "Reading": "devices.inputs.input",
    "Driver": "devices.robots.driver",
    "Feedback": "devices.robots.driver",
    "grasp_env": "policies.train.grasp.making",
    "train_tracker": "policies.train.tracker.training",
    "read_body_clip": "batch.body_clips",
    "read_body_video": "batch.body_videos",
    "read_object": "retarget.object_files",
    "read_terrain": "sim.scenery.terrain_files",
    "Terrain": "retarget.terrain",
    "HandMethod": "retarget.hand.method",
    "HandSetup": "retarget.hand.method",
    "HandRetargeter": "retarget.hand.retargeter",
    "Motion": "retarget.motion",
    "InputError": "base.errors",
    "Furniture": "sim.tasks.task",
    "Goal": "sim.tasks.task",
    "LooseObject": "sim.tasks.task",
    "Region": "sim.tasks.task",
    "Step": "sim.tasks.task",
    "Task": "sim.tasks.task",
    "TaskState": "sim.tasks.state",
    "refine": "refining.refiner",
    "replay": "teleop.replay",
    "Session": "teleop.session",
    "Tick": "teleop.tick",
    "multiply": "batch.multiply.run",
    "retarget_recordings": "batch.shifts.api",
    "report": "episodes.analysis.report",
    "read_episode": "rig.recorded",
    "EpisodeData": "rig.recorded",
    "export": "rig.export",
    "ExportResult": "datasets.result",
    "label": "episodes.labelling",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `import kinecho` does not wait for numba and MuJoCo."""
    if name not in _HOMES:
        raise AttributeError(f"module 'kinecho' has no attribute {name!r}")
    return getattr(import_module(f"kinecho.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
