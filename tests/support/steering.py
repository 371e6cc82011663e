"""A rig that is steered on a simulated clock, through an input's real messages."""

from functools import cache

import numpy as np

from kinecho.drill.senders import PageSender
from kinecho.drill.steering import SteeredTrial
from kinecho.drill.trial import Removal, Subject
from kinecho.human.samples import Action
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world
from kinecho.spatial import rotations as rot


@cache
def subject(rig, sender=PageSender):
    return Subject(Rig.load(rig), Removal(), sender)


def engaged(rig="panda", sender=PageSender, seed=None):
    """With a seed, the rig's task is simulated."""
    steered = subject(rig, sender)
    world = None if seed is None else build_world(steered.rig, steered.rig.home, seed=seed)
    trial = SteeredTrial(steered, world=world)
    trial.run(0.1)
    trial.tick(Action.CLUTCH)
    trial.run(0.6)
    return trial


def push(trial, direction, seconds, then_s=0.0):
    trial.sender.push = direction
    records = trial.run(seconds)
    trial.sender.push = rot.ZERO
    return records + trial.run(then_s)


def grip(trial, toward, seconds=1.0):
    trial.sender.grip = toward
    trial.run(seconds)
    trial.sender.grip = None


def grasp_point(trial):
    tool = trial.sender.steering.hand.tool
    return np.array(tool.grasp_point(tool.tip_pose(trial.robots.commands[-1])))
