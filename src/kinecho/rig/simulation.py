"""A rig's simulated world."""

from kinecho.base.arrays import Array
from kinecho.base.errors import InputError
from kinecho.rig.contacts import fixtures
from kinecho.rig.rig import Rig
from kinecho.sim.cube import CubeInBox
from kinecho.sim.world import World


def build_world(rig: Rig, start: Array, *, seed: int = 0) -> World:
    scene, task = rig.config.scene, None
    if scene.task == "cube-in-box":
        task = CubeInBox(scene.table_xyz, tuple(1.0 if side == "left" else -1.0 for side in rig.config.sides))
    try:
        world = World(rig.assembly, start, rig.period_s, task, seed, fixtures(rig.config, rig.assembly), scene.floor)
    except ValueError as error:
        cause = f"MuJoCo cannot join its robots into one scene: {' '.join(str(error).split())}"
        raise InputError(rig.place, cause, "Give each robot a file that holds that robot alone.") from None
    for name, joints in rig.assembly.spans.items():
        world.delay(joints, round(rig.config.robots[name].sim_delay_s / rig.period_s))
    for side, drives in rig.config.sides.items():
        if drives.fingers:
            world.feel(drives.fingers.robot, [finger.joints for finger in rig.hands[side].fingers])
    return world
