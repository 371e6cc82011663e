import csv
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
from support.bodies import acted, times, walking
from support.body_faults import FAULTS, Planter, finger_overlaps_m, lowest_hand_m, over_limit
from support.humanoids import write_humanoid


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
