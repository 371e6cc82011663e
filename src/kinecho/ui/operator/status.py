"""A run in words and numbers, as the browser shows them. It is all plain text: nothing here is markup."""

import math
import re
from typing import Any

import numpy as np

from kinecho.base.arrays import Array
from kinecho.control.clock import NEVER
from kinecho.control.input_checks import InputChecks
from kinecho.control.interfaces import Authority
from kinecho.control.modes import Mode
from kinecho.control.operator_feedback import MAX_AGE_NS
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.devices.inputs.rokoko.gloves import FAR_M, NEAR_M
from kinecho.episodes.tally import Tally
from kinecho.human.samples import SIDES, Flag, Side
from kinecho.rig.rig import Rig
from kinecho.ui.operator.log import Device, Log
from kinecho.ui.operator.takes import takes_status

Json = dict[str, Any]
_NEAR_LIMIT = 0.05
"""Of a joint's range."""
_COIL_MARGIN_M = 0.05
_OLD_S = 0.1
_OLD_CAMERA_S = 0.5
_DRIVERS = {
    Authority.TELEOPERATION: "You are in control",
    Authority.SUPERVISED: "The policy is in control, stage by stage",
    Authority.PARTIAL: "You and the policy share control",
    Authority.AUTONOMOUS: "The policy is in control",
    Authority.REPLAY: "A recording is in control",
}


def run_status(rig: Rig, log: Log, record: TickRecord, tally: Tally | None, goal: int | None) -> Json:
    """Return all that the page says of a running loop, as of this tick."""
    loop = log.loop
    policy = record.policy
    limbs = sorted(record.limbs, key=lambda limb: ("left", "head", "body", "right").index(limb.side))
    cards = [_card(log, limb.side, limb.mode, limb.advice, has_cleared=limb.has_cleared) for limb in limbs]
    if loop.takes.is_shift:
        cards = [_shift_card(log, limb) for limb in limbs]
    following = any(limb.mode is Mode.FOLLOWING for limb in limbs)
    driver = ""
    if policy is not None:
        why = {Reason.PAUSED: "Press go to let it drive.", Reason.STOPPED: "Reset, then press go."}.get(policy.cause)
        cards.insert(len(cards) // 2, _card(log, "policy", policy.mode, why or policy.cause.text))
        driver = _DRIVERS[record.authority] if following or policy.mode is Mode.FOLLOWING else "Nobody is in control"
    return {
        "phase": "running",
        "real": bool(record.measured.devices),
        "pace": [record.pace, loop.controller.pace.wanted],
        "cards": cards,
        "steered": log.is_steered,
        "following": following,
        "shift": loop.takes.is_shift,
        "gloves": bool(limbs) and loop.source.spec.needs_calibration and not loop.source.spec.timing.recorded,
        "driver": driver,
        "refusals": log.refusals,
        "trouble": loop.source.status,
        "question": loop.takes.question,
        "takes": takes_status(log, record.now_ns, tally, goal),
        "task": log.task,
        "sides": [_gauges(rig, log, record, side) for side in SIDES if log.driven(side) in rig.config.sides],
        "devices": _devices(log, record),
        "cameras": list(loop.frames),
    }


def _card(log: Log, who: str, mode: Mode, why: str, *, has_cleared: bool = False) -> Json:
    notes = [note for note in log.notes(who) if note != why]
    note = notes[0] if notes else ""
    return {"who": who, "mode": mode, "why": why.removeprefix("Stopped. "), "note": note, "cleared": has_cleared}


def _shift_card(log: Log, limb: LimbRecord) -> Json:
    """In a shift nothing engages, so a card shows only whether its hand is tracked."""
    if limb.cause is Reason.PAUSED:
        return _card(log, limb.side, Mode.FOLLOWING, "Work as usual.") | {"label": "tracked"}
    return _card(log, limb.side, Mode.HOLDING, limb.explain(limb.cause)) | {"label": "not tracked"}


def _gauges(rig: Rig, log: Log, record: TickRecord, side: Side) -> Json:
    driven = log.driven(side)
    coil = None
    stamped = log.fresh_sample(side)
    if stamped and stamped.sample.pose and stamped.sample.down:
        distance_m = math.hypot(*stamped.sample.pose.xyz)
        flagged = {Flag.TOO_NEAR, Flag.TOO_FAR}.intersection(stamped.flags)
        near = not NEAR_M + _COIL_MARGIN_M < distance_m < FAR_M - _COIL_MARGIN_M
        coil = _gauge(
            "Coil", f"{distance_m:.2f} m away", (distance_m - NEAR_M) / (FAR_M - NEAR_M), near or bool(flagged)
        )
    hand = next((rig.touch_name(name) for name in rig.hands if name == driven), None)
    forces = _forces(record, hand) if hand else None
    jaws = next((len(gripper.pads) for name, gripper in rig.grippers.items() if name == driven), None)
    return {
        "side": side,
        "joint": _nearest_limit(rig, rig.tips[driven].joints, record.measured.q) if driven in rig.tips else None,
        "coil": coil,
        "forces": forces and forces[:jaws],
    }


def _forces(record: TickRecord, hand: str) -> list[float | None] | None:
    """Return the newtons on each fingertip, if the hand feels. A flagged pad's, or a silent hand's, are unknown."""
    if hand not in record.measured.forces_n:
        return None
    silent = any(x.robot == hand and record.now_ns - x.measured_ns > MAX_AGE_NS for x in record.measured.devices)
    forces_n = record.measured.forces_n[hand].tolist()
    return [round(force_n, 1) if math.isfinite(force_n) and not silent else None for force_n in forces_n]


def _nearest_limit(rig: Rig, names: list[str], q: Array) -> Json | None:
    """Return a gauge of the joint that has the least of its range left."""
    at = rig.indices(names)
    spans = (rig.limits.upper - rig.limits.lower)[at]
    bounded = np.flatnonzero(np.isfinite(spans + q[at]) & (spans > 0.0))
    if not len(bounded):
        return None
    shares = (q - rig.limits.lower)[at[bounded]] / spans[bounded]
    worst = np.abs(shares - 0.5).argmax()
    name = names[bounded[worst]]
    share = float(shares[worst])
    span = spans[bounded[worst]]
    room = max(min(share, 1.0 - share), 0.0)
    slides = rig.assembly.model.joint(name).kind == "slide"
    left = f"{1000 * room * span:.0f} mm" if slides else f"{math.degrees(room * span):.0f}°"
    return _gauge(re.sub(r".*/(left_|right_)?|_joint$", "", name), f"{left} to limit", share, room < _NEAR_LIMIT)


def _gauge(name: str, text: str, share: float, near: bool) -> Json:
    return {"name": name, "text": text, "share": round(min(max(share, 0.0), 1.0), 3), "near": near}


def _devices(log: Log, record: TickRecord) -> list[Json]:
    def row(device: Device, name: str, age_s: float | None, old_s: float, fault: bool = False) -> Json:
        rate = f"{log.rates_hz[device]:.0f} Hz" if device in log.rates_hz else ""
        return {"name": name, "rate": rate, "age": _age(age_s), "bad": fault or age_s is None or age_s > old_s}

    def since(then_ns: int) -> float | None:
        return None if then_ns == NEVER else (record.now_ns - then_ns) / 1e9

    def tracker(side: str, checks: InputChecks, age_s: float | None) -> Json:
        kind = "recording" if log.loop.source.spec.timing.recorded else checks.spec.name
        return row(("input", f"{side} {checks.feed}"), f"{side} {kind}", age_s, checks.spec.timing.max_age_s)

    limbs = list(zip(log.loop.controller.limbs, record.limbs, strict=True))
    return [
        *(tracker(limb.side, limb.checks, state.age_s) for limb, state in limbs),
        *(tracker(limb.side, x, since(x.captured_ns)) for limb, _ in limbs for x in limb.all_checks[1:]),
        *(
            row(("robot", x.robot), x.robot, since(x.measured_ns), _OLD_S, bool(x.fault))
            for x in record.measured.devices
        ),
        *(row(("camera", name), name, since(x.captured_ns), _OLD_CAMERA_S) for name, x in log.loop.frames.items()),
    ]


def _age(age_s: float | None) -> str:
    if age_s is None:
        return "silent"
    return f"{1000 * max(age_s, 0.0):.0f} ms" if age_s < 1.0 else f"{age_s:.0f} s"
