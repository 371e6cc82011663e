"""Building a rig's simulated world."""

from pathlib import Path

import mujoco
import numpy as np

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.rig.contacts import fixtures, has_floor
from kinecho.rig.rig import Rig
from kinecho.rig.scene_checks import check_start_is_clear
from kinecho.sim.scene import build_scene
from kinecho.sim.tasks.building import add_task
from kinecho.sim.tasks.layout import TaskLayout
from kinecho.sim.world import World


def build_world(rig: Rig, start: Array, *, seed: int = 0, real_time: bool = False) -> World:
    """Return the rig under physics. `real_time` says that the loop cannot wait for a learned balance controller."""
    model = scene_model(rig, rig.task_layout)
    if rig.scenery.moving:
        check_start_is_clear(rig, model)
    if rig.base.floating:
        return _legged_world(rig, model, real_time=real_time)
    task = rig.load_task()
    if task is not None and task.layout != rig.task_layout:
        cure = "Return the same furniture and objects at every call. Only reset() may be random."
        raise InputError(task.place, "its scene is not the one that the guard was given", cure)
    world = World(model, rig.assembly, start, rig.period_s, task, seed, rig.scenery)
    for name, joints in rig.assembly.spans.items():
        world.delay(joints, round(rig.config.robots[name].sim_delay_s / rig.period_s))
    for side, hand in rig.hands.items():
        robot = rig.fingers[side][0].partition("/")[0]
        if hand.gripper is not None:
            pads = hand.gripper.pads  # A jaw that is fixed to its file's world has no body of its own.
            fingers = [[] if pad.link == "world" else [model.body(f"{robot}/{pad.link}").id] for pad in pads]
        else:
            fingers = [[int(model.joint(f"{robot}/{j}").bodyid[0]) for j in finger.joints] for finger in hand.fingers]
        world.feel(rig.touch_name(side), fingers)
    for side in rig.config.sides:
        wrist = rig.assembly.model.joints_to(rig.tips[side].link)[-1:] if side in rig.tips else []
        world.state.name_hand(side, [*wrist, *rig.fingers.get(side, ())])
    if task is not None:
        task.check_goal(world.state)
        _check_first_start(rig, world, task.start_place, is_home=np.array_equal(start, rig.home))
    return world


def _legged_world(rig: Rig, model: mujoco.MjModel, *, real_time: bool) -> World:
    from kinecho.balance.choice import build_balance_controller  # These are slow to import.
    from kinecho.rig.legs import FloatingBase
    from kinecho.sim.legged import LeggedWorld

    assert isinstance(rig.base, FloatingBase)
    name = rig.base.keys.policy
    policy = Path(rig.place).parent / Path(name).expanduser() if name else None
    controller, _ = build_balance_controller(rig.base.body, policy, real_time=real_time)
    fixed = fixtures(rig.config, rig.assembly)
    return LeggedWorld(model, rig.assembly, rig.home, rig.base.body, controller, fixed, rig.scenery)


def _check_first_start(rig: Rig, world: World, place: str, *, is_home: bool) -> None:
    """Refuse a task that the robots are in the way of at home, and a stated one that needs no robot."""
    obstruction = world.referee.obstruction
    if obstruction is not None and is_home:
        raise InputError(place, f"with the robots at home, {obstruction.cause}", "Move that start, or the home.")
    if obstruction is None and rig.config.task is not None:
        world.referee.refuse_if_done_unaided()


def scene_model(rig: Rig, layout: TaskLayout | None) -> mujoco.MjModel:
    """Return the MuJoCo model of the rig with all around it, and of a task's layout. No task's code is run."""
    try:
        floor = has_floor(rig.config, rig.scenery)
        spec = build_scene(rig.assembly, rig.period_s, fixtures(rig.config, rig.assembly), floor)
        if layout is not None:
            add_task(spec, layout)
        rig.scenery.add_to(spec)
        return spec.compile()
    except ValueError as error:
        cause = f"MuJoCo cannot join its robots into one scene: {' '.join(str(error).split())}"
        raise InputError(rig.place, cause, "Give each robot a file that holds that robot alone.") from None
