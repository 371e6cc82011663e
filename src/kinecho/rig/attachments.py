"""The files in which an episode carries its rig, its input and its calibration, so that it replays from itself."""

import json
from collections.abc import Sequence

from kinecho.base.errors import InputError
from kinecho.base.schema import validate
from kinecho.control.input_file import INPUT_FILE, spec_from_json, spec_to_json
from kinecho.control.input_spec import InputSpec
from kinecho.episodes.grippers import GRIPPERS_FILE
from kinecho.human.calibration.stored import Calibration
from kinecho.human.samples import SIDES
from kinecho.kinematics.collisions import Capsule
from kinecho.kinematics.description import Description
from kinecho.kinematics.model import Model
from kinecho.rig.config import RigConfig, parse_config
from kinecho.rig.furniture import RecordedFurniture
from kinecho.rig.grippers import grippers_text, recorded_grippers
from kinecho.rig.rig import Rig
from kinecho.sim.scenery.stored import SCENE_FILE, furnishings_text, recorded_furnishings
from kinecho.sim.tasks.layout import TASK_FILE
from kinecho.sim.tasks.registry import recorded_layout

_RIG_FILE = "rig.json"
_ROBOTS_FILE = "robots.json"
_CALIBRATION_FILE = "calibration.json"
_CURE = "The episode is damaged; use a copy."


def write_attachments(rig: Rig, spec: InputSpec, calibration: Calibration) -> dict[str, str]:
    """Return the text of each file, by its name."""
    robots = {}
    for name, model in rig.robots.items():
        robots[rig.config.robots[name].model] = {
            "xml": model.description.xml,
            "attached": model.description.attached,
            "capsules": rig.capsules[name],
        }
    files = {
        _RIG_FILE: _with_fingertips(rig).model_dump_json(),
        _ROBOTS_FILE: json.dumps(robots),
        INPUT_FILE: spec_to_json(spec),
        _CALIBRATION_FILE: calibration.model_dump_json(),
    }
    if rig.task_layout is not None:
        files[TASK_FILE] = rig.task_layout.model_dump_json()
    if rig.furnishings:
        files[SCENE_FILE] = furnishings_text(rig.furnishings)
    if rig.all_grippers:
        files[GRIPPERS_FILE] = grippers_text(rig.config, rig.all_grippers)
    return files


def read_attachments(
    files: dict[str, bytes], place: str, overrides: Sequence[str] = ()
) -> tuple[Rig, InputSpec, Calibration]:
    """Rebuild what `write_attachments` was given. Raises `KeyError` or `ValueError` if a file is missing or damaged."""
    return (
        _read_rig(files, place, overrides),
        spec_from_json(files[INPUT_FILE], f"{place}, {INPUT_FILE}", _CURE),
        validate(Calibration, json.loads(files[_CALIBRATION_FILE]), f"{place}, {_CALIBRATION_FILE}", _CURE),
    )


def _with_fingertips(rig: Rig) -> RigConfig:
    """Return the rig's settings, naming the fingertips that were found on meshes, since those stay behind."""
    config = rig.config
    for side, hand in rig.hands.items():
        drives = config.sides[side]
        if drives.fingers and hand.model.description.folder and not hand.is_gripper:
            fingers = drives.fingers.model_copy(update={"tips": hand.layout.tips})
            config = config.model_copy(update={side: drives.model_copy(update={"fingers": fingers})})
    return config


def _read_rig(files: dict[str, bytes], place: str, overrides: Sequence[str]) -> Rig:
    robots = json.loads(files[_ROBOTS_FILE])

    def load(name: str) -> Model:
        if name not in robots:
            raise InputError(name, "the episode does not carry this robot", "Replay with the robots that it has.")
        return Model(Description(name, robots[name]["xml"], None, robots[name]["attached"]))

    capsules = {}
    for name, robot in robots.items():
        stored = robot.get("capsules", ())
        capsules[name] = [Capsule(link, tuple(start), tuple(end), radius) for link, start, end, radius in stored]
    keys = json.loads(files[_RIG_FILE])
    keys["filter"].setdefault("dead_band_m", 0.0)  # An episode that states none was recorded with none.
    keys["filter"].setdefault("catch_up", 0.0)
    keys["safety"].setdefault("unfold", False)
    for wrist in filter(None, (keys[side]["wrist"] for side in SIDES)):
        wrist.setdefault("position_first", False)  # The same holds for this.
    furniture = RecordedFurniture(recorded_furnishings(files, place), parse_config(keys, place), place)
    config = parse_config(keys, place, overrides)
    return Rig(config, place, load, capsules, recorded_layout(files, place), recorded_grippers(files, place), furniture)
