"""Short humanoid motions from real clips, each as kinecho makes it and with one fault planted in it.

Whether a fault took is settled by the way it is planted, or by MuJoCo, and never by kinecho's own figures.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.ndimage import median_filter

from kinecho.human.body.clip import BodyClip
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.retarget.body.quality import body_quality
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.retarget.motion import Motion
from kinecho.robots.catalog import load_robot
from kinecho.robots.humanoid.humanoid_map import HumanoidMap
from support.bodies import acted, ease, times
from support.skeletons import SIDES, turn

LIVELY = ["mocap/rokoko_dance_mixamo", "mocap/cmu_05_20_dance_daz", "mocap/xsens_boxing", "mocap/cmu_01_01_jumps"]
CLIMBS = ["bodies/cmu_01_02_climb", "bodies/cmu_03_01_uneven"]
ON_HANDS = ["bodies/deepmimic_getup_facedown", "mocap/deepmimic_getup_faceup", "bodies/deepmimic_cartwheel"]
OTHER_ROBOTS = ["AzureLoong.xml", "a2.urdf", "toddy_mocap.xml", "tienkung/mjcf/tienkung.xml"]
HAND_CORNERS = np.array([(x, y, z) for x in (0.04, 0.2) for y in (-0.02, 0.02) for z in (-0.04, 0.04)])


class Judged(NamedTuple):
    robot: BodyRetargeter
    clip: BodyClip
    motion: Motion

    def quality(self):
        return body_quality(self.robot.floating, self.clip, self.motion)


def write_g1(path, *, hands):
    """Write a G1 whose hands are "bare" wrists, "drawn" meshes that do not collide, or "revo2" hands."""
    spec = load_robot("g1").description.spec()
    spec.add_mesh(name="hand", uservert=HAND_CORNERS.ravel())
    for side in SIDES:
        wrist = spec.body(f"{side}_wrist_yaw_link")
        spec.delete(wrist.geoms[-1])
        if hands == "drawn":
            wrist.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="hand", contype=0, conaffinity=0, density=0)
        if hands == "revo2":
            mount = wrist.add_frame(pos=(0.05, 0, 0), zaxis=(1, 0, 0))
            spec.attach(load_robot(f"revo2-{side}").description.spec(), prefix=f"{side}/", frame=mount)
    spec.compile()
    path.write_text(spec.to_xml())
    return path


def posed(robot, motion, every=1):
    """Yield MuJoCo's state of the robot in each frame."""
    model = _free_model(robot)
    state = mujoco.MjData(model)
    slots = [model.joint(name).qposadr[0] for name in motion.joint_names]
    for i in range(0, len(motion.t), every):
        state.qpos[:7] = *motion.root_pos[i], *motion.root_wxyz[i]
        state.qpos[slots] = motion.q[i]
        mujoco.mj_kinematics(model, state)
        mujoco.mj_collision(model, state)
        yield state


def lowest_hand_m(robot, motion):
    """Return the least height of a "drawn" hand."""
    wrists = (state.body(f"{side}_wrist_yaw_link") for state in posed(robot, motion) for side in SIDES)
    return min((HAND_CORNERS @ wrist.xmat[6:]).min() + wrist.xpos[2] for wrist in wrists)


def finger_overlaps_m(robot, motion, every=1):
    """Return how deep any finger is in anything, in each frame. Shapes that overlap at rest are left out."""
    model = _free_model(robot)
    is_finger = np.array([model.joint(j).name in robot.floating.finger_joints for j in model.body_jntadr.clip(0)])
    counts = is_finger[model.geom_bodyid] | is_finger[model.geom_bodyid, None]
    resting = mujoco.MjData(model)
    mujoco.mj_forward(model, resting)
    counts[*resting.contact.geom.T] = False
    contacts = (state.contact for state in posed(robot, motion, every))
    return np.array([(-contact.dist[counts[*contact.geom.T]]).max(initial=0) for contact in contacts])


@cache
def _free_model(robot):
    spec = robot.humanoid.model.description.spec()
    spec.worldbody.first_body().add_freejoint()
    return spec.compile()


class Planter:
    """Each fault's method draws a motion, and returns it good and faulty. It returns None if the fault did not take."""

    def __init__(self, data, folder, *, other_robots=True):
        self._data = data
        self._folder = folder
        self._robots = ["g1", *(data / "robots/gmr_humanoids" / name for name in OTHER_ROBOTS if other_robots)]
        self._robot = cache(lambda robot, **groups: BodyRetargeter(robot, map=HumanoidMap(groups=groups)))
        self._clip = cache(lambda name: read_body_clip(data / f"{name}.bvh", fps=30))

    def plant(self, fault, seed):
        rng = np.random.default_rng(seed)
        for _ in range(200):
            if pair := getattr(self, fault)(rng):
                return pair
        raise AssertionError(f"{fault} never took")

    def frozen_limb(self, rng):
        good = self._made(self._robot(rng.choice(self._robots)), self._excerpt(rng, LIVELY))
        group = f"{rng.choice(SIDES)}_{rng.choice(['arm', 'arm', 'leg'])}"
        columns = [good.motion.joint_names.index(joint) for joint in good.robot.humanoid.groups[group]]
        q = good.motion.q.copy()
        if np.ptp(q[:, columns[:4]], axis=0).max() < 0.7:
            return None
        q[:, columns] = q[rng.integers(len(q)), columns]
        return good, good._replace(motion=replace(good.motion, q=q))

    def missing_limb(self, rng):
        robot = rng.choice(self._robots)
        clip = self._excerpt(rng, [*LIVELY, "mocap/cmu_12_01_walk", "mocap/fair_wave_hello"])
        return self._made(self._robot(robot), clip), self._made(self._robot(robot, left_arm=(), right_arm=()), clip)

    def flattened_height(self, rng):
        clip = self._excerpt(rng, CLIMBS, seconds=4)
        lower = median_filter(np.minimum(*(clip.points[f"{side}_ankle"][:, 2] for side in SIDES)), 31, mode="mirror")
        if np.ptp(lower) < 0.25:
            return None
        good = self._made(self._robot("g1"), clip)
        return good, good._replace(motion=good.robot.retarget(replace(clip, floor=lower - 0.08)))

    def sliding_hands(self, rng):
        good = self._made(self._robot("g1"), self._excerpt(rng, ON_HANDS, seconds=2))
        wrists = np.array([good.clip.points[f"{side}_wrist"] for side in SIDES])
        is_still = np.linalg.norm(np.gradient(wrists, good.clip.t, axis=1), axis=2) < 0.25
        if (is_still & (wrists[..., 2] < 0.1)).any(axis=0).sum() < 5:
            return None
        is_down = (wrists[..., 2] < 0.2).any(axis=0)
        heading = rng.uniform(0, 2 * np.pi)
        velocity = rng.uniform(0.18, 0.48) * np.array([np.cos(heading), np.sin(heading), 0])
        root_pos = good.motion.root_pos + np.outer(np.cumsum(is_down) / 30, velocity)
        return good, good._replace(motion=replace(good.motion, root_pos=root_pos))

    def mesh_under_floor(self, rng):
        clip = self._excerpt(rng, ON_HANDS, seconds=2)
        drawn = self._g1("drawn")
        blind = self._g1("bare").retarget(clip)
        return (self._made(drawn, clip), Judged(drawn, clip, blind)) if lowest_hand_m(drawn, blind) < -0.03 else None

    def colliding_fingers(self, rng):
        clip = self._excerpt(rng, LIVELY, seconds=2)
        frames = rng.integers(2000) + 2 * np.arange(len(clip.t))
        hands = {side: np.load(self._data / f"hands/visionpro_{side}.npz")["keypoints"][frames] for side in SIDES}
        good = self._made(self._g1("revo2"), replace(clip, hands=hands))
        lower, upper = np.array([joint.span for joint in good.robot.floating.scalars]).T
        for _ in range(40):
            is_arm = np.isin(good.motion.joint_names, good.robot.humanoid.groups[f"{rng.choice(SIDES)}_arm"])
            motion = replace(
                good.motion, q=(good.motion.q + is_arm * rng.normal(0, 0.4, len(lower))).clip(lower, upper)
            )
            if np.mean(finger_overlaps_m(good.robot, motion, every=4) > 0.02) > 0.15:
                return good, good._replace(motion=motion)
        return None

    def parted_hands(self, rng):
        """No sample clip has hands that meet, so this person is made up."""
        t = times(2)
        pitch = rng.uniform(15, 60)
        inward = np.degrees(np.arcsin(0.15 / (0.3 * np.sin(np.radians(pitch)) + 0.345))) * ease(t, 0.1, 0.8)
        turns = {}
        for side, y in zip(SIDES, (1, -1), strict=True):
            turns[f"{side}_upper_arm"] = turn("z", -y * inward) @ turn("y", -pitch)
            turns[f"{side}_forearm"] = turn("z", -y * inward) @ turn("y", -90)
        good = self._made(self._robot("g1"), acted(t, **turns))
        q = good.motion.q.copy()
        for side, y in zip(SIDES, (1, -1), strict=True):
            q[:, good.motion.joint_names.index(f"{side}_shoulder_yaw_joint")] += y * rng.uniform(0.25, 0.4)
        return good, good._replace(motion=replace(good.motion, q=q))

    def _g1(self, hands):
        path = self._folder / f"g1-{hands}.xml"
        return self._robot(path if path.exists() else write_g1(path, hands=hands))

    def _excerpt(self, rng, names, seconds=3):
        clip = self._clip(rng.choice(names))
        first = rng.integers(max(len(clip.t) - 30 * seconds, 1))
        return clip.at(clip.t[first : first + 30 * seconds])

    def _made(self, robot, clip):
        return Judged(robot, clip, robot.retarget(clip))


FAULTS = {
    "frozen_limb": "frozen_deg",
    "missing_limb": "missing_limbs",
    "flattened_height": "height_lost_cm",
    "sliding_hands": "hand_slide_cm_s",
    "mesh_under_floor": "penetration_cm",
    "colliding_fingers": "finger_collision_pct",
    "parted_hands": "hands_apart_cm",
}
"""The figure that must give each fault away."""


def over_limit(quality):
    return [check.name for check in quality.review.checks if check.value > check.limit]
