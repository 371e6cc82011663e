"""Figures for episodes, and for a collection as it went on.

A tick is clean when every limb that the take uses is following, its arm is within 5 mm and 2 degrees of the target,
and the guard passed the arm's joints unchanged. A clutch pause is not clean. Fingers at their motors' top speed are.
A tick's IK error is that of its worse arm, so that an idle arm does not flatter a working one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinecho.base.errors import InputError
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.episodes.reader import Episode, find_episodes

_UNCLEAN = frozenset(
    {Reason.OUT_OF_REACH, Reason.JOINT_LIMIT, Reason.SPEED_LIMIT, Reason.ACCEL_LIMIT, Reason.NOT_FINITE}
    | {Reason.OBSTACLE, Reason.COLLISION, Reason.RECONFIGURING}
)


@dataclass(frozen=True, slots=True)
class _Take:
    row: dict[str, Any]
    clean_ticks: int
    ik_errors_mm: NDArray[np.float32]


def report(path: str | Path) -> dict[str, Any]:
    """Return what `kinecho report --json` prints, for an episode or a folder of them."""
    return report_files(find_episodes(Path(path)), skip_bad=Path(path).is_dir())


def report_files(paths: Sequence[Path], *, skip_bad: bool = False) -> dict[str, Any]:
    takes, unreadable = [], []
    for path in paths:
        try:
            takes.append(_measure(Episode(path)))
        except InputError as error:
            if not skip_bad:
                raise
            unreadable.append({"file": str(path), "error": str(error)})
    quarters = np.array_split(np.arange(len(takes)), 4) if len(takes) >= 4 else []
    return {
        "episodes": [take.row for take in takes],
        "quarters": [_pool([takes[i] for i in quarter]) for quarter in quarters],
        "total": _pool(takes),
        "unreadable": unreadable,
    }


def _measure(episode: Episode) -> _Take:
    times, errors, delays_s, stuck = list[int](), list[float](), list[float](), Counter[str]()
    states = Counter[tuple[tuple[str, Reason, frozenset[Reason]], ...]]()  # Few ticks differ, so count each kind.
    used, dropped = set[str](), Counter[str]()
    for tick in episode.ticks():
        times[1:] = [tick.now_ns]
        states[tuple((limb.side, limb.cause, _UNCLEAN.intersection(limb.notes)) for limb in tick.limbs)] += 1
        used.update(limb.side for limb in tick.limbs if limb.mode is Mode.FOLLOWING)
        if arms := [limb.ik_error_m for limb in tick.limbs if limb.ik_error_m is not None]:
            errors.append(1e3 * max(arms))
        delays_s += [limb.delay_s for limb in tick.limbs if limb.delay_s is not None]
        stuck.update(limb.stuck_joint for limb in tick.limbs if limb.stuck_joint)
        dropped.update(reason.value for reason in tick.dropped if reason)
    clean, unclean = 0, Counter[str]()
    for limbs, count in states.items():
        reasons = {r for side, cause, notes in limbs if side in used or not used for r in (cause, *notes) if r}
        clean += 0 if reasons else count
        unclean.update({reason.value: count for reason in sorted(reasons)})

    info, ticks, errors_mm = episode.info, states.total(), np.array(errors, np.float32)
    duration_s = (times[-1] - times[0]) / 1e9 + episode.period_s if ticks else 0.0
    row = {
        "file": str(episode.path),
        "outcome": episode.outcome,
        **_figures(duration_s, ticks, clean, errors_mm),
        **{key: info.get(key) for key in ("started", "rig", "operator", "task", "source")},
        "scripted": info.get("scripted") == "true",
        "task_done": episode.task_done,
        "unclean_ticks": dict(unclean.most_common()),
        "out_of_travel_ticks": dict(stuck.most_common()),
        "added_delay_ms": round(1e3 * float(np.median(delays_s)), 1) if delays_s else None,
        "dropped_samples": dict(dropped.most_common()),
    }
    return _Take(row, clean, errors_mm)


def _pool(takes: list[_Take]) -> dict[str, Any]:
    """Pool the ticks, so that a long take counts for more than a short one."""
    duration_s, ticks = (sum(take.row[key] for take in takes) for key in ("duration_s", "ticks"))
    errors_mm = np.concatenate([np.zeros(0, np.float32), *(take.ik_errors_mm for take in takes)])
    return {
        "episodes": len(takes),
        "successes": sum(take.row["outcome"] == "success" for take in takes),
        **_figures(duration_s, ticks, sum(take.clean_ticks for take in takes), errors_mm),
    }


def _figures(duration_s: float, ticks: int, clean: int, errors_mm: NDArray[np.float32]) -> dict[str, Any]:
    median, p99 = (round(float(x), 6) for x in np.percentile(errors_mm, [50, 99])) if len(errors_mm) else (None, None)
    return {
        "duration_s": round(duration_s, 6),
        "ticks": ticks,
        "clean_tick_pct": 100 * clean / ticks if ticks else 0.0,
        "ik_error_mm_median": median,
        "ik_error_mm_p99": p99,
    }
