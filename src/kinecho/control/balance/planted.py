"""The built-in tracker: it follows a reference as far as it can with both feet where they are."""

import cmath
import math

import numpy as np

from kinecho.control.balance.body import FreeBody
from kinecho.control.balance.dynamics import GRAVITY, Dynamics
from kinecho.control.balance.intent import Intent, IntentReader, stance
from kinecho.control.balance.interfaces import PERIOD_S, Drive, State
from kinecho.control.balance.support import hull, nearest
from kinecho.control.balance.wholebody import WholeBodyQp, Wishes
from kinecho.robots.humanoidmap import SIDES
from kinecho.spatial import rotations as rot

P = dict(
    kd=120.0,
    legkd=0.06,
    kpr=20.0,
    core=0.3,
    cop=0.85,
    kdcm=4.0,
    kc=3.0,
    wh=30.0,
    wr=10.0,
    ww=3.0,
    wa=1.0,
    wl=0.02,
    akp=15.0,
    akd=40.0,
    rkp=6.0,
    rkd=20.0,
    hv=0.8,
    ha=4.0,
    rv=2.0,
    ra=15.0,
    knee=0.2,
    bar=20.0,
    fd=25.0,
    fk=200.0,
    air=0.015,
    lean=2.0,
    av=10.0,
    wv=3.0,
    roll=0.3,
    yaw=0.7,
    pitch=1.3,
    low=0.3,
    sv=2.5,
    dv=0.5,
    ff=0.5,
    skd=30.0,
    sk=12.0,
    out=0.05,
)


def _clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


def _shorten(value: complex, most: float) -> complex:
    return value if abs(value) <= most else value * most / abs(value)


class PlantedTracker:
    def __init__(self, body: FreeBody) -> None:
        self._dynamics = dynamics = Dynamics(body)
        self._qp, self._reader = WholeBodyQp(dynamics, body.max_torque), IntentReader(dynamics, body.upright_wxyz)
        self._max_torque, self._upright = body.max_torque, body.upright_wxyz
        model, standing = dynamics.model, body.humanoid.standing
        dynamics.update(State(body.standing(standing), np.zeros(model.nv)))
        self._tall_m = body.standing(standing)[2]
        self._legs = legs = [j for side in SIDES for j in dynamics.joints[f"{side}_leg"]]
        waist = [j for group, of in dynamics.joints.items() if group.startswith("torso") for j in of]
        inertia = 1.0 / np.diag(np.linalg.inv(dynamics.M))[6:]
        self._kd = P["kd"] * inertia
        self._kd[legs] = np.clip(P["legkd"] * dynamics.mass_kg, self._kd[legs], 500 * inertia[legs])
        self._kp = P["kpr"] * self._kd
        self._low, self._high = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], (-1e3, 1e3)).T.copy()
        for side in SIDES:
            node = body.humanoid.model.link(body.humanoid.links[f"{side}_knee"])[0]
            knee = body.joint_names.index(body.humanoid.model.node_joints[node])
            if self._low[knee] + self._high[knee] > 2.0 * standing[knee]:
                self._low[knee] = standing[knee] + P["knee"]
            else:
                self._high[knee] = standing[knee] - P["knee"]
        self._weights = np.r_[1e-3, 1e-3, P["wh"], [P["wr"]] * 3, np.full(len(standing), P["wa"])]
        self._weights[6:][legs], self._weights[6:][waist] = P["wl"], P["ww"]
        self._gain, self._rate, self._speed = np.array([np.full(len(standing), P[k]) for k in ("akp", "akd", "av")])
        self._gain[legs], self._rate[legs], self._speed[legs] = P["rkp"], P["rkd"], 2.0
        self._speed[waist] = P["wv"]
        self._follow = np.ones(len(standing))
        self._follow[legs] = 0
        self._last = None

    def reset(self, measured: State) -> None:
        self._reader.reset()
        self._last = None

    def step(self, reference: State, measured: State) -> Drive:
        dynamics, q, dq = self._dynamics, measured.qpos[7:], measured.qvel[6:]
        intent = self._reader.read(reference.qpos)
        dynamics.update(measured)
        solution = self._qp.solve(self._wish(intent, reference, measured), measured.qvel, dynamics.bias)
        self.failed = solution is None
        if solution is None:
            torque = self._kp * (np.clip(reference.qpos[7:], self._low, self._high) - q) - self._kd * dq
        else:
            ddq, torque = solution
            torque = (
                torque + self._kd * ddq * (PERIOD_S / 2) + self._kp * (dq * (PERIOD_S / 2) + ddq * (PERIOD_S**2 / 6))
            )
        torque = np.clip(torque, -self._max_torque, self._max_torque)
        return Drive(q + (torque + self._kd * dq) / self._kp, self._kp, self._kd, self._max_torque, intent.needs_step)

    def _wish(self, intent: Intent, reference: State, measured: State) -> Wishes:
        dynamics, (qpos, qvel) = self._dynamics, measured
        soles, size = dynamics.soles, dynamics.size_m
        q, dq, dofs = qpos[7:], qvel[6:], np.zeros(len(qvel))
        goal = np.minimum(np.maximum(reference.qpos[7:], self._low), self._high)
        speed = self._gain * (goal - q) + self._follow * reference.qvel[6:]
        dofs[6:] = self._rate * (np.minimum(np.maximum(speed, -self._speed), self._speed) - dq)
        w = P["bar"]
        upper = np.maximum(w * w * (self._high - q) - 2 * w * dq, -100.0)
        lower = np.minimum(w * w * (self._low - q) - 2 * w * dq, 100.0)

        middle, heading = stance(soles)
        rpy = _clip(intent.rpy[0], P["roll"]), min(max(intent.rpy[1], -0.4), P["pitch"]), _clip(intent.rpy[2], P["yaw"])
        height = max(intent.height_m, P["low"] * self._tall_m)
        now = np.array([height, *rpy, intent.com.real, intent.com.imag])
        if self._last is None:
            self._last, self._rates = now, np.zeros(6)
        self._rates += P["ff"] * ((now - self._last) / PERIOD_S * (not intent.needs_step) - self._rates)
        self._last = now
        rates = self._rates.tolist()
        dofs[2] = _clip(P["rkd"] * (_clip(P["rkp"] * (height - qpos[2]) + rates[0], P["hv"]) - qvel[2]), P["ha"])
        yaw = rot.from_rotvec((0.0, 0.0, cmath.phase(heading) + rpy[2]))
        lean = rot.multiply(rot.from_rotvec((rpy[0], 0.0, 0.0)), rot.from_rotvec((0.0, rpy[1], 0.0)))
        inverse = rot.inverse(tuple(qpos[3:7].tolist()))
        error = rot.to_rotvec(rot.multiply(inverse, rot.multiply(rot.multiply(yaw, lean), self._upright)))
        spin = rot.rotate(rot.multiply(inverse, yaw), tuple(rates[1:4]))
        for i in range(3):
            dofs[3 + i] = _clip(P["rkd"] * (_clip(P["rkp"] * error[i] + spin[i], P["rv"]) - qvel[3 + i]), P["ra"])

        planted = [sole.lowest_m < P["air"] * size for sole in soles]
        x, y, z = dynamics.com
        com, velocity = complex(x, y), complex(*(dynamics.M[:2] @ qvel)) / dynamics.mass_kg
        omega = math.sqrt(GRAVITY / max(z, 0.3 * size))
        capture = com + velocity / omega
        aim = nearest(hull(dynamics.outline(soles, P["core"])), middle + heading * intent.com)
        aim = middle + (aim - middle) * (0.5 if intent.needs_step else 1.0)
        cop = capture + P["kdcm"] / omega * (capture - aim)
        standing = [s for s, p in zip(soles, planted) if p] or soles
        cop = nearest(hull(dynamics.outline(standing, P["cop"])), cop)

        twist = dynamics.J_soles @ qvel
        feet = -P["fd"] * twist
        for i, sole in enumerate(soles):
            at = 6 * i
            feet[at + 3] += P["fk"] * sole.tilt[0]
            feet[at + 4] += P["fk"] * sole.tilt[1]
            if planted[i]:
                feet[at + 2] -= P["fk"] * max(sole.height_m, 0.0)
            else:
                other = soles[1 - i]
                side = 1 - 2 * i
                spot = capture + (velocity * 0.1 if not planted[1 - i] else (capture - cop) * 0.5)
                local = (spot - other.centre) / heading
                local = complex(local.real, side * max(side * local.imag + P["out"], 0.25 * size))
                spot = com + _shorten(other.centre + heading * local - com, 0.55 * size)
                gap = spot - sole.centre
                v = _shorten(P["sk"] * gap, P["sv"])
                feet[at : at + 3] = P["skd"] * (
                    np.array(
                        [
                            v.real,
                            v.imag,
                            max(-P["dv"] + 3 * abs(gap) * (sole.lowest_m < 0.05), -1) if abs(gap) > 0.1 else -P["dv"],
                        ]
                    )
                    - twist[at : at + 3]
                )
        return Wishes(dofs, self._weights, lower, upper, omega * omega * (com - cop), feet, planted)
