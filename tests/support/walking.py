"""The g1-body rig under physics on a simulated clock, fed with the NatNet emulator's bytes."""

import math
from functools import cache
from unittest.mock import patch

import numpy as np

from kinecho.balance.network import Network
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.standing import Z
from kinecho.devices.inputs.natnet import codec
from kinecho.devices.inputs.natnet.emulator import Motive
from kinecho.devices.inputs.playback.performance import Performance
from kinecho.human.calibration.stored import Calibration
from kinecho.human.formats.body_clips import read_body_clip
from kinecho.human.samples import Action, Event
from kinecho.retarget.body.retargeter import BodyRetargeter
from kinecho.rig.rig import Rig
from kinecho.rig.setup import Setup
from kinecho.rig.simulation import build_world
from kinecho.spatial.rotations import NO_TURN
from support.bench import assert_within_limits

TWIST2, WALK = "policies/twist2_1017_25k.onnx", "mocap/cmu_12_01_walk.bvh"
performance_of = cache(Performance.load)


@cache
def body_rig(policy=None, name="g1-body"):
    rig = Rig.load(name)
    return rig.changed(body=rig.config.body.model_dump() | {"policy": str(policy)}) if policy else rig


def g1_motions(data):
    retargeter = BodyRetargeter("g1")
    return {path.stem: retargeter.retarget(read_body_clip(path)) for path in sorted((data / "mocap").glob("*.bvh"))}


class Walk:
    """`change` alters each moment, and `cut` silences the stream."""

    def __init__(self, clip=None, policy=None, rig="g1-body", **motive):
        self.rig, self.performance = body_rig(policy, rig), performance_of(clip)
        self.motive = Motive(self.performance.moment(0), **motive)
        self.decoder = codec.Decoder(codec.Options(up=motive.get("up", "y")), "natnet://", True)
        for request in (codec.CONNECT, codec.ASK_DESCRIPTIONS):
            self.decoder.feed(self.motive.answer(codec.packet(request)), 0)
        setup = Setup(self.rig, self.decoder.scene.spec, Calibration.for_frame(NO_TURN, ""))
        self.world = build_world(self.rig, self.rig.home)
        self.controller, self.records = setup.controller(self.rig.home), []
        self.now_ns, self.frame, self.cut, self.change = 0, 0, False, lambda moment: moment

    def tick(self, *actions):
        self.now_ns, samples = self.now_ns + round(1e9 * self.rig.period_s), []
        while (sent_ns := round(1e9 * self.frame * self.performance.period_s)) <= self.now_ns:
            if not self.cut:
                packet = self.motive.frame(self.change(self.performance.moment(self.frame)))
                samples += self.decoder.feed(packet, sent_ns)
            self.frame += 1
        record = self.controller.tick(self.now_ns, samples, list(map(Event, actions)), self.world.read())
        if Action.RESET in actions:
            self.world.arm()
        self.world.send(record.sent)
        self.records.append(record)
        if len(self.records) >= 3:
            assert_within_limits([x.sent for x in self.records[-3:]], self.rig.limits, self.rig.period_s)
        return record

    def run(self, seconds):
        return [self.tick() for _ in range(math.ceil(seconds / self.rig.period_s - 1e-9))]

    def engaged(self):
        self.run(0.1)
        assert self.tick(Action.CLUTCH).limbs[0].mode is Mode.FOLLOWING
        return self

    @property
    def stands(self):
        """By MuJoCo's own state: at full height, upright and still, and never fallen."""
        qpos, qvel = self.world.floor.read()
        upright = 1.0 - 2.0 * (qpos[4] ** 2 + qpos[5] ** 2) > math.cos(0.2)
        fell = any(Reason.FALLEN in record.measured.balance.notes for record in self.records)
        return bool(qpos[2] > 0.9 * self.rig.home[Z] and upright and np.linalg.norm(qvel[:3]) < 0.15 and not fell)


def stands_after_a_cut(clip, policy, at_s):
    walk = Walk(clip, policy).engaged()
    walk.run(at_s)
    followed, walk.cut = walk.records[-1].limbs[0].mode is Mode.FOLLOWING, True
    walk.run(4.0)
    return followed and walk.stands


def after_a_failure(clip, policy, at_s, from_s=0.0):
    """Engage `from_s` into the clip. The network returns NaN from `at_s` later, while the person walks on.

    Return whether the robot is upright with both feet on the floor three seconds on, and its speed at the failure.
    """
    walk = Walk(clip, policy)
    walk.now_ns, walk.frame = round(1e9 * from_s), int(from_s / walk.performance.period_s)
    walk.engaged().run(at_s)
    floor, links = walk.world.floor, walk.rig.base.body.humanoid.links
    speed = math.hypot(*floor.read().qvel[:2])
    with patch.object(Network, "run", return_value=np.full(29, np.nan)):
        notes = {note for record in walk.run(3.0) for note in record.measured.balance.notes}
    touching = set(floor.model.geom_bodyid[floor.data.contact.geom].ravel().tolist())
    on_its_feet = touching == {0, *(floor.model.body(links[f"{side}_foot"]).id for side in ("left", "right"))}
    return Reason.HANDED_OVER in notes and Reason.FALLEN not in notes and on_its_feet, speed
