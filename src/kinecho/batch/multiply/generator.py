"""Making one new take: a placement, the nearest demonstrations bent to it and planned, and the physics as judge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinecho.batch.making.player import PlannedTake, Player
from kinecho.batch.making.workshop import Made
from kinecho.batch.multiply import paths
from kinecho.batch.multiply.bending import bend
from kinecho.batch.multiply.demonstration import Demonstration
from kinecho.batch.multiply.matching import Match, Matcher
from kinecho.control.interfaces import RobotState
from kinecho.human.samples import SIDES
from kinecho.retarget.placing.placement import Placement
from kinecho.retarget.placing.planner import plan
from kinecho.retarget.placing.stretch import Stretch
from kinecho.rig.planning import rig_arms
from kinecho.rig.rig import Rig
from kinecho.rig.simulation import build_world

_STREAM = 0x6D756C
"""Joins the seed, so that no placement is one that `kinecho demo` or `kinecho rollout` lays out."""
_SOURCES_TRIED = 4
_ARCH_M = 0.12
"""If the straight way from home is blocked, one that rises by this much is tried."""


class Failure(StrEnum):
    """Why a try gave no take."""

    OUT_OF_REACH = "the robot could not reach it, or something was in the way"
    NOT_DONE = "the task was not done under physics"
    NOT_CLEAN = "its verdict was redo"


class Order(NamedTuple):
    """Names a placement."""

    seed: int
    number: int


class Generator:
    """The `Maker` of new takes. A job's figures are its `failures`, one for each try, and any take's `source`."""

    def __init__(self, sources: Sequence[Demonstration], rig: Rig) -> None:
        assert rig.task_layout is not None
        self._rig = rig
        self._world = build_world(rig, rig.home)
        self._arms = rig_arms(rig)
        self._player = Player(rig)
        self._matcher = Matcher(sources, {item.name: item.symmetry for item in rig.task_layout.objects})
        model = rig.assembly.model
        self._home_tips = {
            side: model.pose(rig.home, rig.tips[side].link).matrix() for side in SIDES if side in rig.tips
        }

    def make(self, order: Order, folder: Path, /) -> Made:
        """Try a few demonstrations on one placement, so that the hard placements are not simply left out."""
        self._world.reseed(order.seed, order.number, _STREAM)
        self._world.reset_task()
        scene = self._world.read()
        failures = []
        for match in self._matcher.nearest({body: pose.matrix() for body, pose in scene.objects.items()})[
            :_SOURCES_TRIED
        ]:
            take = next(self._reachable_takes(match, scene), None)
            if take is None:
                failures.append(Failure.OUT_OF_REACH)
                continue
            played = self._player.record(take, folder)
            if played.task_done and played.verdict.keep:
                return Made([played.path], {"failures": failures, "source": match.source.path.name})
            failures.append(Failure.NOT_CLEAN if played.task_done else Failure.NOT_DONE)
        return Made([], {"failures": failures})

    def _reachable_takes(self, match: Match, scene: RobotState) -> Iterator[PlannedTake]:
        source = match.source
        home = self._rig.home
        for arch_m in (0.0, _ARCH_M):
            bent = bend(source, match.corrections, home, self._home_tips, arch_m)
            t = source.period_s * np.arange(len(bent.q), dtype=np.float64)
            poses = {str(side): paths.to_rows(path) for side, path in bent.tips.items()}
            planned = plan(self._arms, Stretch(t, poses, bent.q, bent.max_rate), Placement(), start=home)
            if not planned.missed:
                yield PlannedTake(
                    q=planned.q,
                    provenance=replace(source.provenance, source_t=np.interp(planned.source_t, t, bent.source_t)),
                    objects={**scene.objects, **scene.scene_joints},
                    targets={side: planned.targets[side] for side in bent.tips},
                    task=source.task,
                    operator=source.operator,
                    scripted=source.scripted,
                )
