"""A demonstration's paths keep their relations to its objects, wherever those are put."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kinecho.batch.multiply.bending import bend
from kinecho.batch.multiply.demonstration import Demonstration
from kinecho.batch.multiply.handling import Handling, Touch, find_handlings, hand_name
from kinecho.batch.multiply.matching import Matcher

ROWS = 200
GRASP = 60
RELEASE = 140


def pose(x, y, z, yaw=0.0):
    T = np.eye(4)
    T[:3, :3] = Rotation.from_euler("z", yaw).as_matrix()
    T[:3, 3] = x, y, z
    return T


def through(*keys):
    """Return a path of straight lines through (row, x, y, z)."""
    rows, *xyz = np.transpose(keys)
    return np.array([pose(*(np.interp(row, rows, values) for values in xyz)) for row in range(ROWS)])


@pytest.fixture(scope="module")
def source():
    """Two hands come down on a tray, and put it on a stand."""
    tray = through((GRASP, 0.4, 0, 0), (80, 0.4, 0, 0.2), (120, 0.7, 0, 0.2), (RELEASE, 0.7, 0, 0.1))
    above = through((0, 0, 0, 0.4), (GRASP, 0, 0, 0), (RELEASE, 0, 0, 0), (ROWS, 0, 0, 0.2))
    touches = tuple(Touch(side, "tray", GRASP, RELEASE) for side in ("left", "right"))
    return Demonstration(
        path=Path("take.mcap"),
        provenance=None,
        task="",
        operator="",
        scripted=True,
        period_s=0.02,
        t=0.02 * np.arange(ROWS),
        q=np.ones((ROWS, 2)),
        tips={"left": tray @ pose(0, 0.2, 0) @ above, "right": tray @ pose(0, -0.2, 0) @ above},
        bodies={"tray": tray, "stand": through((0, 0.7, 0, 0))},
        handlings=[Handling("tray", touches, "stand")],
    )


@pytest.mark.parametrize("seed", range(3))
def test_two_hands_take_a_tray_where_it_is_and_put_it_where_the_stand_is(source, seed):
    rng = np.random.default_rng(seed)
    placed = {body: pose(*rng.uniform(0.2, 0.8, 2), 0.0, rng.uniform(-1, 1)) for body in source.bodies}
    home_tips = {"left": pose(0, 0.3, 0.5), "right": pose(0, -0.3, 0.5)}
    (match,) = Matcher([source], {}).nearest(placed)
    bent = bend(source, match.corrections, np.zeros(2), home_tips, 0.0)
    left = bent.tips["left"][-ROWS + GRASP :]
    right = bent.tips["right"][-ROWS + GRASP :]
    np.testing.assert_allclose(left[0], placed["tray"] @ pose(0, 0.2, 0), atol=1e-9)
    np.testing.assert_allclose(right[RELEASE - GRASP], placed["stand"] @ pose(0, -0.2, 0.1), atol=1e-9)
    assert np.abs(np.linalg.inv(right) @ left - pose(0, 0.4, 0)).max() < 1e-9
    np.testing.assert_allclose(bent.tips["left"][0], home_tips["left"], atol=1e-9)
    assert np.linalg.norm(np.diff(bent.tips["left"][:, :3, 3], axis=0), axis=1).max() < 0.04
    assert not bent.q[0].any() and (np.diff(bent.source_t) >= 0).all()


def test_a_thing_that_looks_the_same_when_turned_is_taken_the_usual_way(source):
    placed = {"tray": pose(0.4, 0, 0, np.pi - 0.1), "stand": pose(0.7, 0, 0)}
    for symmetries, yaw in (({}, np.pi - 0.1), ({"tray": "C2"}, -0.1)):
        (match,) = Matcher([source], symmetries).nearest(placed)
        np.testing.assert_allclose(match.corrections["tray"][:3, :3], pose(0, 0, 0, yaw)[:3, :3], atol=1e-9)


def test_a_handover_is_one_handling_and_a_brush_or_a_slip_is_none():
    contacts = [set() for _ in range(ROWS)]
    spans = {
        (hand_name("left"), "mug"): [*range(10, 40), *range(45, 70)],
        (hand_name("right"), "mug"): range(60, 120),
        (hand_name("right"), "plate"): range(110, 114),
        ("mug", "plate"): range(115, ROWS),
    }
    for pair, rows in spans.items():
        for row in rows:
            contacts[row].add(pair)
    found = find_handlings(contacts, ["left", "right"], {"plate": None, "mug": None}, 0.02)
    assert found == [Handling("mug", (Touch("left", "mug", 10, 69), Touch("right", "mug", 60, 119)), "plate")]
