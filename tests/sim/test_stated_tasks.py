"""Tasks that a rig file states over its own scene: the conditions, the starts, and the mistakes."""

import itertools
import math

import mujoco
import numpy as np
import pytest

import kinecho
from kinecho import InputError
from kinecho.policies.grasp.pickup import find_pickup
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.sim.tasks import registry
from kinecho.sim.tasks.keys import Condition
from kinecho.sim.tasks.stated import all_hold
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose

SCENE = """
<mujoco><worldbody>
  <geom name="counter" type="box" pos="0.6 0 0.05" size="0.25 0.5 0.05"/>
  <site name="mark" type="cylinder" pos="0.7 -0.4 0.1" size="0.05 0.001"/>
  <body name="plate" pos="0.45 -0.3 0.11"><freejoint/><geom type="cylinder" size="0.07 0.01" mass="0.3"/></body>
  <body name="mug" pos="0.5 0 0.1">
    <freejoint/><geom type="box" pos="0 0 0.04" size="0.02 0.02 0.04" mass="0.1"/>
  </body>
  <body name="drawer" pos="0.72 0.25 0.102">
    <joint name="slide" type="slide" axis="-1 0 0" range="0 0.15" damping="5" frictionloss="0.2"/>
    <geom type="box" pos="0 0 0.005" size="0.08 0.08 0.005" mass="0.1"/>
    <geom type="box" pos="-0.07 0 0.02" size="0.01 0.08 0.02" mass="0.1"/>
    <geom type="box" pos="0.07 0 0.02" size="0.01 0.08 0.02" mass="0.1"/>
    <geom type="box" pos="0 0.07 0.02" size="0.08 0.01 0.02" mass="0.1"/>
    <geom type="box" pos="0 -0.07 0.02" size="0.08 0.01 0.02" mass="0.1"/>
    <geom name="handle" type="capsule" fromto="-0.16 -0.04 0.02 -0.16 0.04 0.02" size="0.006" mass="0.01"/>
  </body>
</worldbody></mujoco>
"""
TASK = {
    "description": "Open the drawer and shut it",
    "stages": {"opened": {"joint": "slide", "above": 0.1}},
    "success": {"joint": "slide", "below": 0.01},
}
LYING = rot.from_rpy((math.pi / 2, 0.0, 0.0))


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "kitchen.xml"
    path.write_text(SCENE)
    return Rig.load("panda", ["scene.task=none", f"scene.file={path}"]).changed(task=TASK)


@pytest.fixture(scope="module")
def world(rig):
    return build_world(rig, rig.home)


def stating(rig, **keys):
    return rig.changed(task=TASK | keys)


def settle(world, rig, ticks=10, **start):
    world.place_robots(rig.home)
    world.reset_task(start)
    for _ in range(ticks):
        world.send(rig.home)


@pytest.mark.parametrize(
    ("mug", "holding"),
    [
        (Pose((0.5, 0.0, 0.1)), {"on counter"}),
        (Pose((0.45, -0.3, 0.12)), {"on plate", "near plate"}),
        (Pose((0.45, -0.26, 0.14), LYING), {"on plate", "near plate"}),
        (Pose((0.45, -0.209, 0.1)), {"on counter"}),  # Against the plate's edge.
        (Pose((0.72, 0.25, 0.112)), {"inside drawer", "on drawer"}),  # It sticks out by more than half.
        (Pose((0.72, 0.29, 0.132), LYING), {"inside drawer", "on drawer"}),
        (Pose((0.65, 0.25, 0.142)), {"on drawer"}),  # On the rim.
        (Pose((0.6, 0.25, 0.1)), {"on counter"}),  # Between the drawer and its handle.
        (Pose((0.72, -0.38, 0.1)), {"on counter", "on mark"}),
        (Pose((0.745, -0.355, 0.1)), {"on counter"}),  # Within the square around the mark.
        (Pose((0.2, -0.3, 0.0)), {"on floor"}),
        (Pose((0.45, -0.3, 0.6)), set()),  # It is still falling.
    ],
)
def test_an_object_is_on_and_inside_what_a_person_would_say(world, rig, mug, holding):
    settle(world, rig, mug=mug)
    asked = ["on counter", "on plate", "on drawer", "on mark", "on floor", "inside drawer", "near plate"]
    conditions = {words: Condition(object="mug", **dict([words.split()])) for words in asked}
    conditions["near plate"] = Condition(object="mug", near="plate", within_m=0.06)
    assert {words for words, condition in conditions.items() if all_hold([condition], world.state)} == holding
    assert all_hold([Condition(object="mug", upright=True)], world.state) == (mug.wxyz != LYING)


def test_what_the_gripper_holds_is_lifted_and_is_not_yet_put_anywhere(world, rig):
    """The mug starts between the jaws, and the arm's second joint then raises it."""
    x, y, z = rig.assembly.model.pose(rig.home, rig.tips["right"].link).xyz
    jaws = rig.indices(rig.fingers["right"])
    q = rig.home.copy()
    q[jaws] = 0.02
    world.place_robots(q)
    world.reset_task({"mug": Pose((x, y, z - 0.065))})
    q[jaws] = 0.0
    for _ in range(30):
        q[1] -= 0.005
        world.send(q)
    state = world.state
    assert state.lifted_m("mug") == pytest.approx(world.data.body("mug").xipos[2] - (z - 0.025), abs=1e-6)
    assert state.lifted_m("mug") > 0.03
    assert state.held_by("mug") == {"right"}
    near_the_hand = {"object": "mug", "near": "arm/panda_hand", "within_m": 0.3}
    assert not all_hold([Condition(**near_the_hand)], state)
    assert all_hold([Condition(**near_the_hand, let_go=False), Condition(object="mug", held_by="either")], state)


def test_what_stands_higher_than_it_started_is_not_lifted(world, rig):
    settle(world, rig)
    world.place_objects({"mug": Pose((0.45, -0.3, 0.12))})
    world.send(rig.home)
    assert world.state.lifted_m("mug") == 0.0


def test_conditions_combine(world, rig):
    settle(world, rig, slide=0.05)
    true = {"joint": "slide", "above": 0.04, "below": 0.06}
    false = {"object": "mug", "touching": "plate"}
    cases = [
        ({"any_of": [false, true]}, True),
        ({"any_of": [false, [true, false]]}, False),
        ({"none_of": [true]}, False),
    ]
    for keys, holds in [*cases, ({"none_of": [false]}, True)]:
        assert all_hold([Condition(**keys)], world.state) == holds


def test_a_task_needs_its_stages_and_a_robots_touch(world, rig):
    def slide_to(value):
        world.place_joints({"slide": value})
        world.send(rig.home)
        return world.task_done()

    settle(world, rig)
    assert [slide_to(0.12), slide_to(0.0)] == [False, False]
    assert world.task_stages() == {"opened": True}
    settle(world, rig)
    world.state.was_touched = True
    assert [slide_to(0.0), slide_to(0.09), slide_to(0.0), slide_to(0.12), slide_to(0.0)] == [False] * 4 + [True]
    assert [(step.stage, step.object) for step in world.task_steps()] == [("opened", "drawer"), ("done", "drawer")]


def test_starts_repeat_from_a_seed_and_overlap_nothing(rig):
    start = {
        "mug": {"x": [0.3, 0.7], "y": [-0.1, 0.3], "yaw": [-3, 3]},  # Partly off the counter, and in the drawer's way.
        "plate": {"on": "counter", "y": [-0.1, 0.1]},
        "slide": [0.0, 0.05],
    }
    crowded = stating(rig, start=start)
    low = crowded.home.copy()
    low[[1, 3, 5]] = 0.32, -2.3, 2.62  # The fingers are just over the counter.
    world = build_world(crowded, crowded.home)
    world.place_robots(low)
    model, data = world.model, world.data
    others = np.flatnonzero(model.geom_contype | model.geom_conaffinity)
    starts = []
    for seed in [*range(12), 0]:
        world.reseed(seed)
        world.reset_task()
        starts.append(world.read())
        assert world.pose("mug").xyz[0] > 0.35
        for name, other in itertools.product(("mug", "plate"), others):
            own = model.body(name).geomadr[0]
            least_m = 0.02 if model.body(model.geom_bodyid[other]).name in ("mug", "plate") else -0.0005
            assert other == own or mujoco.mj_geomDistance(model, data, own, other, 0.1, None) >= least_m
    assert (starts[0].objects, starts[0].scene_joints) == (starts[-1].objects, starts[-1].scene_joints)
    assert (
        len({start.objects["mug"] for start in starts}) == len({start.scene_joints["slide"] for start in starts}) == 12
    )


def test_an_object_starts_on_another_that_starts_at_random(rig):
    stacked = stating(rig, start={"mug": {"on": "plate"}, "plate": {"x": [0.45, 0.55], "y": [-0.2, 0.0]}})
    world = build_world(stacked, stacked.home)
    settle(world, stacked)
    assert world.state.touching("mug") >= {"plate"} and "counter" not in world.state.touching("mug")


def test_the_scene_is_not_put_back_into_a_robot(world, rig):
    moved = Pose((0.5, -0.1, 0.1))
    settle(world, rig, mug=moved)
    low = rig.home.copy()
    low[[1, 3, 5, 7]] = 0.32, -2.3, 2.62, 0.0
    world.place_robots(low)
    world.reset_task()
    world.send(low)
    assert world.pose("mug").xyz[1] == pytest.approx(-0.1, abs=1e-3)
    world.place_robots(rig.home)
    world.send(rig.home)
    assert world.pose("mug").xyz == pytest.approx((0.5, 0.0, 0.1), abs=1e-3)


@pytest.mark.slow
def test_a_take_cannot_pass_by_its_label_or_by_what_was_done_before_it(rig, tmp_path):
    opening = rig.changed(task={"description": "Open the drawer", "success": {"joint": "slide", "above": 0.1}})
    world = build_world(opening, opening.home)
    with kinecho.Session(opening, world=world, record=tmp_path) as session:
        for is_early, opened_m in ((False, 0.05), (True, 0.12), (False, 0.12)):
            world.state.was_touched = True
            world.place_joints({"slide": opened_m if is_early else 0.0})
            session.start_take(None if is_early else "pull")
            session.step(joints=rig.home)
            world.place_joints({"slide": opened_m})
            session.step(joints=rig.home)
            session.end_take("success")
    assert kinecho.read_episode(session.takes[1].path).labels.task == "Open the drawer"
    assert [take.task_done for take in session.takes] == [False, False, True]
    assert ["simulation says no" in str(row) for row in kinecho.report(tmp_path)["episodes"]] == [True, True, False]


def test_the_learned_grasp_finds_its_object_and_its_goal_in_a_stated_task(rig):
    pickup = find_pickup(stating(rig, success={"object": "mug", "inside": "drawer"}), "grasp.npz")
    objects = {"mug": Pose((0.5, 0.0, 0.1)), "drawer": Pose((0.6, 0.25, 0.102))}
    assert pickup.pose(objects).xyz == pytest.approx((0.5, 0.0, 0.14))
    assert (pickup.solid.width_m, pickup.solid.height_m, pickup.surface_m) == pytest.approx((0.04, 0.08, 0.1))
    goal = pickup.destination(objects)
    assert (*goal.xyz, goal.rim_m) == pytest.approx((0.6, 0.25, 0.112, 0.03), abs=0.005)


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"success": {"object": "mugg", "on": "plate"}}, "success.object: .*'mugg'. Did you mean 'mug'.*plate"),
        ({"success": {"object": "counter", "on": "plate"}}, "no body or shape that moves called 'counter'"),
        ({"success": {"object": "mug", "on": "<b>"}}, "success.on: .*'<b>'.*counter.*mark"),
        ({"success": {"object": "mug", "onto": "plate"}}, "success.0.onto: there is no such key. Did you mean 'on'"),
        ({"success": {"object": "mug"}}, "asks nothing"),
        ({"success": {"object": "mug", "inside": "plate"}}, "'plate' is solid"),
        ({"success": {"object": "handle", "lifted_m": 0.1}}, "'handle' is not loose"),
        ({"success": {"object": "mug", "held_by": "both"}}, "only a right hand"),
        ({"success": {"joint": "drawer", "above": 0.1}}, "success.joint: .*Use one of: slide"),
        ({"success": {"joint": "slide", "above": 10}}, "never gets above 10.*0 to 0.15 metres"),
        ({"success": {"joint": "slide"}}, "needs `above` or `below`"),
        ({"success": {"none_of": [{"joint": "door", "above": 0.1}]}}, "no hinge or slide called 'door'"),
        ({"success": [], "stages": {}}, "nothing says when it is done"),
        ({"stages": {}}, "start: the task is already done at its start"),
        ({"start": {"counter": {"x": 0.5}}}, "start.counter: .*no loose object"),
        ({"start": {"slide": [0.0, 0.2]}}, "cannot be at"),
        ({"start": {"mug": [0.5, 0.1]}}, "'mug' is a loose object"),
        ({"start": {"mug": {"x": [450, 550]}}}, "start.mug.x"),
        ({"start": {"mug": {"x": [1.0, 1.1]}}}, "no place was found for 'mug'.*would fall"),
        ({"start": {"mug": {"x": 0.45, "y": -0.3}}}, "'mug'.*inside each other"),
        ({"start": {"mug": {"on": "plate"}, "plate": {"on": "mug"}}}, "stands on what stands on it"),
    ],
)
def test_a_mistake_in_a_stated_task_is_named_with_its_cure(rig, keys, message):
    with pytest.raises(InputError, match=f"panda, at task.*{message}"):
        build_world(stating(rig, **keys), rig.home)


def test_a_task_in_python_uses_the_scenes_objects_and_joints(rig, monkeypatch):
    class Tidy(kinecho.Task):
        description = "Shut the drawer on the mug"

        def reset(self, rng):
            return {"slide": 0.1, "mug": kinecho.Region(on="drawer", x=(0.6, 0.64), y=(0.25, 0.25))}

        def success(self, state):
            return state.joint("slide") < 0.01 and state.is_inside("mug", "drawer")

    monkeypatch.setattr(registry, "find_task", lambda name: Tidy)
    world = build_world(rig.changed("scene.task=tidy", task=None), rig.home)
    assert world.read().scene_joints == {"slide": 0.1}
    assert world.pose("mug").xyz[2] == pytest.approx(0.112)
    assert not world.task_done()
    settle(world, rig, slide=0.0, mug=Pose((0.72, 0.25, 0.112)))
    assert world.task_done()


def test_a_rig_has_one_task(rig):
    with pytest.raises(InputError, match=r"both a \[task\] table and scene"):
        rig.changed("scene.task=cube-in-reach")
    assert rig.without_task().task_layout is None


def test_a_task_that_does_itself_is_refused(rig, tmp_path):
    (tmp_path / "slope.xml").write_text(SCENE.replace('axis="-1 0 0"', 'axis="-1 0 0" stiffness="20" springref="0.15"'))
    sprung = rig.changed(f"scene.file={tmp_path / 'slope.xml'}", task=TASK | {"success": TASK["stages"]["opened"]})
    with pytest.raises(InputError, match="gets done while the robots keep still"):
        build_world(sprung, rig.home)
