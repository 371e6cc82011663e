import csv
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from kinecho.base.sheets import write_sheet
from kinecho.batch.corpus.table import table_row
from kinecho.batch.jobs.job import JobResult, judged
from kinecho.retarget.body.quality import body_quality
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.retarget.review import carried_review
from kinecho.retarget.terrain import Terrain
from support.bodies import acted, play, times, walking
from support.body_faults import FAULTS, Planter, finger_overlaps_m, lowest_hand_m, over_limit
from support.humanoids import write_humanoid
from support.skeletons import SIDES, turn


@pytest.fixture(scope="module")
def planter(data, tmp_path_factory):
    return Planter(data, tmp_path_factory.mktemp("robots"), other_robots=False)


@pytest.fixture(scope="module")
def g1():
    return BodyRetargeter("g1")


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_rejected_for_its_cause_and_the_motion_without_it_is_kept(planter, fault):
    good, faulty = planter.plant(fault, seed=0)
    assert FAULTS[fault] in over_limit(faulty.quality())
    assert good.quality().causes == []
    if fault == "mesh_under_floor":
        assert lowest_hand_m(good.robot, good.motion) > -0.005
    if fault == "colliding_fingers":
        assert finger_overlaps_m(good.robot, good.motion).max() < 0.01


@pytest.mark.slow_after_first
def test_a_frozen_arm_is_named_with_its_figure_time_and_limit_in_the_table(g1, tmp_path):
    clip = replace(walking(), notes=["The first frame was dropped."])
    motion = g1.retarget(clip)
    arm = np.isin(motion.joint_names, g1.humanoid.groups["right_arm"])
    motion.q[60:, arm] = motion.q[60, arm]
    quality = body_quality(g1.floating, clip, motion)
    motion, outcome = judged(motion, JobResult(figures=quality.figures), quality.review)
    write_sheet(tmp_path / "figures.csv", [], lambda: [table_row(Path("walk.bvh"), Path("walk.npz"), outcome)])
    (row,) = csv.DictReader((tmp_path / "figures.csv").read_text("utf-8-sig").splitlines())
    assert row["cause"].startswith("the right arm is frozen")
    assert float(row["frozen_deg"]) > float(row["frozen_deg_limit"]) and float(row["frozen_deg_at_s"]) > 2.0
    assert row["notes"] == "The first frame was dropped."
    assert carried_review(motion).checks == quality.review.checks


def _played_in_place(clip):
    path = clip.points["pelvis"] * (1, 1, 0)
    return replace(clip, points={name: p - path for name, p in clip.points.items()})


def _seen_by_a_tilted_camera(clip):
    clip = acted(clip.t)
    R = turn("y", 20)[0]
    turns = {name: R @ own for name, own in clip.turns.items()}
    return replace(clip, points={name: p @ R.T + (0, 0, 0.05) for name, p in clip.points.items()}, turns=turns)


def _with_a_wrist_of_unknown_depth(clip):
    elbow, wrist = (clip.points[f"left_{part}"] for part in ("elbow", "wrist"))
    scales = 1.0 + 0.6 * np.sin(2 * np.pi * clip.t[:, None])
    return replace(clip, points=clip.points | {"left_wrist": elbow + scales * (wrist - elbow)})


def _at_a_guessed_rate(clip):
    return replace(clip, guesses=["its rate is a guess"])


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("misread", "figure"),
    [
        (_played_in_place, "glide_cm_s"),
        (_seen_by_a_tilted_camera, "lean_deg"),
        (_with_a_wrist_of_unknown_depth, "stretch_pct"),
        (_at_a_guessed_rate, "guesses"),
    ],
)
def test_a_recording_that_cannot_be_believed_is_rejected_however_well_it_is_followed(g1, misread, figure):
    clips = walking(), misread(walking())
    good, faulty = (body_quality(g1.floating, clip, g1.retarget(clip)) for clip in clips)
    assert good.keep and figure in good.figures
    assert figure in over_limit(faulty) and not faulty.keep


def test_feet_are_judged_against_the_terrain(g1):
    clip = acted(times(0.5))
    motion = g1.retarget(clip)
    step = Terrain((np.array([(x, y, z) for x in (0.0, 1.0) for y in (-1.0, 1.0) for z in (0.0, 0.3)]),))

    def figures(lift_m, terrain):
        raised = replace(motion, root_pos=motion.root_pos + np.array([0.0, 0.0, lift_m]), terrain=terrain)
        found = body_quality(g1.floating, clip, raised).figures
        return found["penetration_cm"], found["floating_pct"], found["airborne_s"] > 0

    assert figures(0.3, step) == pytest.approx((0, 0, False), abs=0.2)  # The heels are over its edge.
    assert figures(0.3, None) == (0, 100, True)
    assert figures(0.27, step)[0] == pytest.approx(3, abs=0.3)


@pytest.mark.slow
def test_a_joint_that_nothing_drives_is_named_and_is_no_cause(tmp_path):
    parts, groups = write_humanoid(path := tmp_path / "robot.xml")
    tail = '<body pos="-0.1 0 0"><joint name="tail"/><geom type="capsule" fromto="0 0 0 -0.4 0 0" size="0.02"/></body>'
    thigh = f'<body name="{parts["left_hip"]}"'
    path.write_text(path.read_text().replace(thigh, tail + thigh))
    robot = BodyRetargeter(path)
    quality = body_quality(robot.floating, walking(), robot.retarget(walking()))
    assert f"Nothing drives {', '.join(['tail', *groups['left_hand'], *groups['right_hand']])}." in quality.review.notes
    assert quality.figures["undriven_joints"] == 7 and quality.keep


def changed_humanoid(path, change):
    parts, _ = write_humanoid(path)
    tree = ET.parse(path)
    named = {element.get("name"): element for element in tree.iter()}
    change(tree.getroot(), {part: named[name] for part, name in parts.items()})
    tree.write(path)
    return BodyRetargeter(path)


def _reverse_one_knee(root, parts):
    parts["left_knee"].find("joint").set("range", "-2.5 0")


def _lock_one_arm(root, parts):
    for joint in parts["left_shoulder"].iter("joint"):
        joint.set("range", "0 1e-9")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause", "note"),
    [(_reverse_one_knee, "the left leg is", "Only its left knee"), (_lock_one_arm, "the left arm is", "no range")],
)
def test_a_limb_whose_ranges_are_wrong_in_the_file_is_rejected(tmp_path, change, cause, note):
    robot = changed_humanoid(tmp_path / "robot.xml", change)
    crouch = {f"{side}_{part}": turn("y", deg) for side in SIDES for part, deg in (("thigh", -45), ("shin", 45))}
    clip = acted(times(0.5), **crouch)
    quality = body_quality(robot.floating, clip, robot.retarget(clip))
    assert cause in quality.review.line and note in " ".join(quality.review.notes)


def _add_welded_knee_motors(root, parts):
    """A crank at the thigh's middle bends the knee through a rod, as in a parallelogram."""

    def link(parent, name, pos, **options):
        body = ET.SubElement(parent, "body", name=name, pos=pos, **options)
        ET.SubElement(body, "joint", name=name, axis="0 1 0")
        ET.SubElement(body, "geom", size="0.008", contype="0", conaffinity="0")
        return body

    equality = ET.SubElement(root, "equality")
    for side in SIDES:
        crank = link(parts[f"{side}_hip"], f"{side}_crank", "0 0 -0.2")
        link(crank, f"{side}_rod", "0.03 0 0.02")
        link(parts[f"{side}_knee"], f"{side}_bearing", "0.03 0 0.02", euler="0 0.7 0")
        ET.SubElement(equality, "weld", body1=f"{side}_rod", body2=f"{side}_bearing")


@pytest.mark.slow
def test_a_chain_that_a_weld_closes_stays_closed(tmp_path):
    robot = changed_humanoid(path := tmp_path / "robot.xml", _add_welded_knee_motors)
    motion = robot.retarget(walking())
    crank = motion.q[:, motion.joint_names.index("left_crank")]
    assert np.ptp(crank) > 0.5 and play(path.read_text(), motion).loop_gap.max() < 0.002
