"""Writing a first rig for a humanoid that stands on its own feet, and follows a person's whole body."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from kinecho.balance.body import FreeBody
from kinecho.balance.dynamics import Dynamics
from kinecho.balance.intent import stance
from kinecho.base.arrays import Array
from kinecho.human.samples import SIDES, Side
from kinecho.rig.config import parse_config
from kinecho.rig.new.draft import Draft, add_model, rounded, start_file
from kinecho.rig.rig import Rig
from kinecho.robots.catalog import load_robot
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from kinecho.robots.humanoid.recognise import Humanoid

_ROBOT = "humanoid"
"""Its name in the rig."""
_KNEE_RAD = 0.4
"""The bend at home. A straight knee cannot change the root's height, and so cannot balance."""
_ROUNDS = 4
"""Of bringing the feet under the centre of mass, which they also move."""
_STAY = 1e-3
"""The weight that keeps a leg's spare joints where they are."""


def draft_body_rig(robot_file: str, path: Path, known: HumanoidMap | None = None) -> Draft:
    """Return a rig with a `[body]` table, to be saved at `path`. `known` corrects what is found in the file."""
    robot = load_robot(robot_file)
    body = FreeBody(robot, known)
    home = home_pose(body)

    toml = start_file()
    toml.table("input").add("source", "natnet://127.0.0.1", "Motive's address, or a BVH or AMASS file.")
    body_table = toml.table("body")
    body_table.add("robot", _ROBOT)
    body_table.comment('policy = "policy.onnx"  # A learned balance controller. Without one, both feet stay planted.')
    if known is not None:
        body.humanoid.layout.write_keys(body_table.table("map", "Which part is which."))
    toml.table("safety").add("blend_s", 1.0, "From standing to the operator's pose, and back.")
    toml.table("scene").add("stand", False)
    robot_table = toml.table("robots", heading=False).table(_ROBOT)
    add_model(robot_table, robot_file, path)
    robot_table.add("max_speed", 20, "Of the reference. A stride needs far more than an arm's 5 and 30.")
    robot_table.add("max_accel", 600)
    home_table = robot_table.table("home", "How it stands.")
    for name, joint in body.robot.joints.items():
        # Rounding must not take a joint that rests on its stop out of its range.
        home_table.add(name, min(max(rounded([home[joint.slot]])[0], joint.lower), joint.upper))

    config = parse_config({"name": "draft", **tomllib.loads(toml.text())}, robot_file)
    Rig(config, robot_file, lambda _: robot)  # It refuses whatever a run would.
    return Draft(toml.text(), _lines(body, home))


def home_pose(body: FreeBody) -> Array:
    """Return the pose with an upright trunk, flat feet under its weight, bent knees, and arms clear of the hips."""
    humanoid = body.humanoid
    dynamics = Dynamics(body)
    ahead_m = 0.0
    for _round in range(_ROUNDS):
        q = humanoid.a_pose
        for side in SIDES:
            q = _bend_knee(humanoid, side, q, ahead_m)
        soles, (com_x, _, _) = dynamics.locate(body.standing(q))
        ahead_m += com_x - stance(soles)[0].real
    return q


def _bend_knee(humanoid: Humanoid, side: Side, straight: Array, ahead_m: float) -> Array:
    """Return the pose in which this knee is bent, and its foot has risen and gone this far ahead without turning."""
    model = humanoid.model
    foot = [humanoid.links[f"{side}_foot"]]
    node, _ = model.link(humanoid.links[f"{side}_knee"])
    knee = model.joint(model.node_joints[node])
    others = [model.joint(name) for name in humanoid.groups[f"{side}_leg"] if name != knee.name]
    others = [joint for joint in others if joint.lower < joint.upper]
    slots = [joint.slot for joint in others]
    q = straight.copy()
    room = knee.upper - q[knee.slot], q[knee.slot] - knee.lower  # It bends toward the farther end of its range.
    q[knee.slot] += min(_KNEE_RAD, room[0]) if room[0] >= room[1] else -min(_KNEE_RAD, room[1])
    T_base_wanted = model.link_poses(straight, foot)[0]

    def errors(angles: Array) -> Array:
        q[slots] = angles
        T_base_foot = model.link_poses(q, foot)[0]
        shift = (T_base_foot[:, 3] - T_base_wanted[:, 3]) @ humanoid.R_base_body
        turn = Rotation.from_matrix(T_base_foot[:, :3] @ T_base_wanted[:, :3].T).as_rotvec()
        return np.concatenate([shift[:2] - (ahead_m, 0.0), turn, _STAY * (angles - straight[slots])])

    bounds = [joint.lower for joint in others], [joint.upper for joint in others]
    q[slots] = least_squares(errors, straight[slots].clip(*bounds), bounds=bounds).x
    return q


def _lines(body: FreeBody, home: Array) -> list[str]:
    humanoid = body.humanoid
    mass_kg = body.model.body_subtreemass[0]
    height_m = body.standing(home)[2]
    return [
        f"It is a humanoid of {mass_kg:.0f} kg, and follows your whole body, in simulation.",
        *(f"  {line}" for line in humanoid.layout.lines()),
        *humanoid.doubts,
        f"At home it stands with its knees a little bent, and its root {height_m:.2f} m above the floor.",
        "It keeps both feet planted. To walk, it needs a learned balance controller: see docs/guides/balance.md.",
    ]
