"""One episode's row of the report, from one pass over its file.

A tick's IK error is that of its worse arm, so that an idle arm does not flatter a working one.
"""

import math
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.control.cameras import Frame
from kinecho.control.clock import NEVER
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import TickRecord
from kinecho.episodes.analysis.autonomy import Autonomy
from kinecho.episodes.analysis.ending import Ending
from kinecho.episodes.analysis.verdict import Judge, Verdict
from kinecho.episodes.labels import Labels, recorded_labels
from kinecho.episodes.reader import Episode
from kinecho.human.samples import FINGERS

CELL_M = 0.02
AGES = ("input", "feedback", "frame")
_NONE = -1.0
"""The largest of no errors or ages."""
Cell = tuple[float, float, float]
"""A cube of the workspace, by its place in `CELL_M` steps."""


class Measurement:
    """Reads an episode, and keeps its figures."""

    def __init__(self, episode: Episode) -> None:
        self.errors_mm = array("f")
        self.ages_ms = {name: array("f") for name in AGES}
        self.cells: set[Cell] = set()
        """Those that a wrist's target passed through."""
        self._episode = episode
        self._autonomy = Autonomy()
        self._delays_s = array("d")
        self._stuck = Counter[str]()
        self._dropped = Counter[str]()
        self._unknown_touch = Counter[str]()
        self._frames = Counter[str]()
        self._first_ns = NEVER
        self._last_ns = NEVER
        self._no_robot = not episode.joint_names
        self._judge = Judge.of(episode)
        for item in episode.stream():
            self._judge.see(item)
            if isinstance(item, Frame):
                self._frames[item.camera] += 1
                self.ages_ms["frame"].append((self._last_ns - item.captured_ns) / 1e6)
            else:
                self._see(item)
        self._ticks = self._judge.tick_counts()
        self.clean_ticks = self._ticks.clean

    def verdict(self, labels: Labels) -> Verdict:
        """Return the verdict for this outcome and task, before any label overrules it."""
        return self._judge.verdict(Ending.of(self._episode, labels))

    def row(self, labels: Labels) -> dict[str, Any]:
        """Return the episode's row of the report, under these labels."""
        episode = self._episode
        info = episode.info
        ticks = self._ticks.total
        autonomy = self._autonomy
        duration_s = (self._last_ns - self._first_ns) / 1e9 + episode.period_s if ticks else 0.0
        verdict = self.verdict(labels)
        findings = verdict.findings
        recorded = asdict(recorded_labels(episode)) | {"keep": verdict.keep}
        keep = verdict.overruled_by(labels.keep).keep
        cause = None
        if not keep:
            cause = findings[0].cause if findings else "overruled"
        ages_ms: dict[str, float | None] = {}
        for name, ages in self.ages_ms.items():
            ages_ms |= _spread(f"{name}_age_ms", ages, digits=1)
        return {
            "file": str(episode.path),
            "outcome": labels.outcome,
            "verdict": "keep" if keep else "redo",
            "cause": cause,
            **figures(duration_s, ticks, self.clean_ticks, np.array(self.errors_mm, np.float32)),
            **{key: info.get(key) for key in ("started", "rig", "operator", "task", "source")},
            "robot": None if self._no_robot else info.get("robot"),
            **{key: getattr(labels, key) for key in ("operator", "task") if key in labels.corrected},
            **{key: info.get(key) or None for key in ("policy", "retargeted_from", "generated_from")},
            "scripted": episode.scripted,
            "task_done": episode.task_done,
            "stages": episode.stages,
            "kind": autonomy.kind(info),
            "authority_ticks": dict(autonomy.ticks.most_common()),
            "interventions": autonomy.interventions,
            "scene_resets": autonomy.resets,
            "findings": [asdict(finding) for finding in findings],
            "corrected": {key: recorded[key] for key in labels.corrected},
            "unclean_ticks": dict(self._ticks.unclean.most_common()),
            "spare_side_ticks": dict(self._ticks.spare_side.most_common()),
            "unknown_touch_ticks": dict(self._unknown_touch.most_common()),
            "out_of_travel_ticks": dict(self._stuck.most_common()),
            "added_delay_ms": round(1e3 * float(np.median(self._delays_s)), 1) if self._delays_s else None,
            "dropped_samples": dict(self._dropped.most_common()),
            "frames": dict.fromkeys(episode.cameras, 0) | self._frames,
            **ages_ms,
        }

    def _see(self, tick: TickRecord) -> None:
        if self._first_ns == NEVER:
            self._first_ns = tick.now_ns
        self._last_ns = tick.now_ns
        self._autonomy.see(tick)
        errors_m = []
        ages_s = []
        for limb in tick.limbs:
            if self._no_robot and limb.cause is Reason.PAUSED:
                ages_s.append(limb.age_s or 0.0)
            if limb.mode is not Mode.FOLLOWING:
                continue
            ages_s.append(limb.age_s or 0.0)
            if limb.delay_s is not None:
                self._delays_s.append(limb.delay_s)
            if limb.stuck_joint:
                self._stuck[limb.stuck_joint] += 1
            if limb.ik_error_m is not None and limb.target is not None:
                errors_m.append(limb.ik_error_m)
                x, y, z = limb.target.xyz
                self.cells.add((x // CELL_M, y // CELL_M, z // CELL_M))
        for robot, forces_n in tick.measured.forces_n.items():
            for finger, force_n in zip(FINGERS, forces_n.tolist(), strict=False):
                if not math.isfinite(force_n):
                    self._unknown_touch[f"{robot}/{finger}"] += 1
        error_m = max([_NONE, *errors_m])
        if error_m >= 0.0:
            self.errors_mm.append(1e3 * error_m)
        age_s = max([_NONE, *ages_s])
        if age_s >= 0.0:
            self.ages_ms["input"].append(1e3 * age_s)
        heard = [device.measured_ns for device in tick.measured.devices if device.measured_ns != NEVER]
        if heard:
            self.ages_ms["feedback"].append((tick.now_ns - min(heard)) / 1e6)
        if any(tick.dropped):
            self._dropped.update(reason.value for reason in tick.dropped if reason)


def figures(duration_s: float, ticks: int, clean: int, errors_mm: NDArray[np.float32]) -> dict[str, Any]:
    """Return the figures that one take and a pool of takes both have."""
    return {
        "duration_s": round(duration_s, 6),
        "ticks": ticks,
        "clean_tick_pct": 100 * clean / ticks if ticks else 0.0,
        **_spread("ik_error_mm", errors_mm, digits=6),
    }


def _spread(name: str, values: Sequence[float] | NDArray[np.float32], digits: int) -> dict[str, float | None]:
    if not len(values):
        return {f"{name}_median": None, f"{name}_p99": None}
    median, p99 = np.percentile(values, [50, 99]).tolist()
    return {f"{name}_median": round(median, digits), f"{name}_p99": round(p99, digits)}
