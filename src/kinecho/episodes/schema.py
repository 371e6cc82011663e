"""A tick's record, turned into the message of `tick.proto` and back."""

import struct
from importlib.resources import files
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from kinecho.base.arrays import Array
from kinecho.control.interfaces import Authority, Balance, DeviceState, Proposal, RobotState
from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, PolicyRecord, TickRecord
from kinecho.human.samples import (
    NOTHING,
    Action,
    BodySample,
    Event,
    FingertipSample,
    Flag,
    GloveSample,
    HandSample,
    HeadSample,
    JointSample,
    Sample,
    SolvedGloveSample,
    StampedSample,
)
from kinecho.spatial.poses import Pose

VERSION = 1
TICK_TOPIC = "/kinecho/tick"
TRANSFORM_TOPIC = "/tf"
CAMERA_TOPICS = "/camera/"
START_RECORD = "kinecho.start"
END_RECORD = "kinecho.end"
SUMMARY_RECORD = "kinecho.summary"

_SAMPLE_ARRAYS = {
    "finger_sensors": "finger_sensors",
    "keypoints": "keypoints",
    "fingertips": "fingertips",
    "q": "joints",
    "frame": "body",
}
"""The arrays that samples have, and the field in which each is stored."""


def _tick_class(*, arrays_as_bytes: bool = False) -> Any:
    """Load `tick.proto` as compiled into a descriptor. Unlike generated Python, that suits any version of protobuf.

    On the wire, packed doubles are just an array's bytes, and protobuf takes those far faster than a list of floats.
    """
    compiled = (files("kinecho.episodes") / "tick.binpb").read_bytes()
    (file,) = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
    for field in (field for message in file.message_type for field in message.field if arrays_as_bytes):
        if field.options.packed and field.type == field.TYPE_DOUBLE:
            field.ClearField("options")
            field.label = field.LABEL_OPTIONAL
            field.type = field.TYPE_BYTES
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("kinecho.Tick"))


TickMessage = _tick_class()
_WrittenTick = _tick_class(arrays_as_bytes=True)
_POSE = struct.Struct("<7d")
_VECTOR = struct.Struct("<3d")


def _bytes(values: Array) -> bytes:
    return values.astype("<f8", copy=False).tobytes()


def _pose_bytes(pose: Pose | None) -> bytes | None:
    return None if pose is None else _POSE.pack(*pose.xyz, *pose.wxyz)


def encode(record: TickRecord) -> bytes:
    """Return a record as a serialised `kinecho.Tick`."""
    tick = _WrittenTick(
        now_ns=record.now_ns,
        requested=_bytes(record.requested),
        sent=_bytes(record.sent),
        measured=_bytes(record.measured.q),
        authority=record.authority,
        pace=record.pace,
    )
    for stamped, dropped in zip(record.samples, record.dropped, strict=True):
        _encode_sample(tick, stamped, dropped)
    for event in record.events:
        tick.events.add(action=event.action, side=event.side)
    for limb in record.limbs:
        tick.limbs.add(
            side=limb.side,
            mode=limb.mode,
            cause=limb.cause or None,
            notes=limb.notes or None,
            refusal=limb.refusal or None,
            age_s=limb.age_s,
            target_xyz_wxyz=_pose_bytes(limb.target),
            ik_error_m=limb.ik_error_m,
            ik_error_rad=limb.ik_error_rad,
            stuck_joint=limb.stuck_joint or None,
            delay_s=limb.delay_s,
            details=[{"reason": key, "text": text} for key, text in limb.details.items()] if limb.details else None,
        )
    for joint, reason in record.clamps.items():
        tick.clamps.add(joint=joint, reason=reason)
    for name, pose in record.measured.objects.items():
        tick.objects.add(name=name, xyz_wxyz=_pose_bytes(pose))
    for name, value in record.measured.scene_joints.items():
        tick.scene_joints.add(name=name, value=value)
    for device in record.measured.devices:
        tick.devices.add(**{name: getattr(device, name) for name in DeviceState.__dataclass_fields__})
    for name, forces in record.measured.forces_n.items():
        tick.forces.add(robot=name, newtons=_bytes(forces))
    balance = record.measured.balance
    if balance is not None:
        tick.balance.notes[:] = balance.notes
        tick.balance.failure = balance.failure
    if record.policy is not None:
        _encode_policy(tick.policy, record.policy)
    return bytes(tick.SerializeToString())


def _encode_policy(stored: Any, policy: PolicyRecord) -> None:
    stored.mode = policy.mode
    stored.cause = policy.cause
    stored.refusal = policy.refusal
    if policy.proposal is not None:
        stored.authority = policy.proposal.authority
        stored.joints[:] = policy.proposal.joints.tolist()
        stored.proposed = _bytes(policy.proposal.q)


def _encode_sample(tick: Any, stamped: StampedSample, dropped: Reason) -> None:
    sample = stamped.sample
    added = tick.samples.add(
        side=stamped.side,
        device_ns=stamped.device_ns,
        arrived_ns=stamped.arrived_ns,
        wrist_xyz_wxyz=_pose_bytes(sample.pose),
        down=None if sample.down is None else _VECTOR.pack(*sample.down),
        flags=stamped.flags or None,
        dropped=dropped or None,
    )
    for attribute, field in _SAMPLE_ARRAYS.items():
        values = getattr(sample, attribute, None)
        if values is not None:
            setattr(added, field, _bytes(values))
    if stamped.transit_ns or stamped.feed:
        added.transit_ns = stamped.transit_ns
        added.feed = stamped.feed


def decode(data: bytes) -> TickRecord:
    """Return the record that a serialised `kinecho.Tick` holds."""
    tick = TickMessage.FromString(data)
    return TickRecord(
        now_ns=tick.now_ns,
        samples=[_decode_sample(sample) for sample in tick.samples],
        events=[Event(Action(event.action), event.side or None) for event in tick.events],
        measured=_decode_state(tick),
        dropped=[Reason(sample.dropped) for sample in tick.samples],
        limbs=[_decode_limb(limb) for limb in tick.limbs],
        requested=np.array(tick.requested[:]),
        sent=np.array(tick.sent[:]),
        clamps={clamp.joint: Reason(clamp.reason) for clamp in tick.clamps},
        authority=Authority(tick.authority or Authority.TELEOPERATION),
        pace=tick.pace or 1.0,
        policy=_decode_policy(tick.policy) if tick.HasField("policy") else None,
    )


def _decode_state(tick: Any) -> RobotState:
    devices = tuple(
        DeviceState(d.robot, d.measured_ns, d.count, d.written_ns, Reason(d.fault), d.detail, tuple(d.dead_joints))
        for d in tick.devices
    )
    objects = {item.name: Pose.from_flat(item.xyz_wxyz) for item in tick.objects}
    forces = {hand.robot: np.array(hand.newtons[:]) for hand in tick.forces}
    balance = None
    if tick.HasField("balance"):
        balance = Balance(tuple(map(Reason, tick.balance.notes)), tick.balance.failure)
    scene_joints = {joint.name: joint.value for joint in tick.scene_joints}
    return RobotState(np.array(tick.measured[:]), objects, devices, forces, balance, scene_joints)


def _decode_policy(policy: Any) -> PolicyRecord:
    proposal = None
    if policy.authority:
        joints = np.array(policy.joints[:], np.intp)
        proposal = Proposal(joints, np.array(policy.proposed[:]), Authority(policy.authority))
    return PolicyRecord(proposal, Mode(policy.mode), Reason(policy.cause), Reason(policy.refusal))


def _decode_sample(stored: Any) -> StampedSample:
    return StampedSample(
        side=stored.side,
        sample=_decode_values(stored),
        device_ns=stored.device_ns,
        arrived_ns=stored.arrived_ns,
        flags=tuple(map(Flag, stored.flags)),
        transit_ns=stored.transit_ns,
        feed=stored.feed,
    )


def _decode_values(stored: Any) -> Sample:
    """The fields that are filled say what type it is."""
    pose = Pose.from_flat(stored.wrist_xyz_wxyz) if stored.wrist_xyz_wxyz else None
    keypoints = _rows(stored.keypoints, 3) if stored.keypoints else None
    if stored.body:
        return BodySample(_rows(stored.body, 3), pose)
    if stored.joints:
        return JointSample(stored.joints[:], keypoints)
    if stored.fingertips:
        return FingertipSample(_rows(stored.fingertips, 3), pose)
    if stored.finger_sensors or stored.down:
        down = tuple(stored.down) or None
        sensors = _rows(stored.finger_sensors, 7) if stored.finger_sensors else None
        if keypoints is None:
            return GloveSample(pose, down, sensors)
        return SolvedGloveSample(pose, down, sensors, keypoints)
    if pose is not None and stored.side == "head":
        return HeadSample(pose)
    return NOTHING if pose is None and keypoints is None else HandSample(pose, keypoints)


def _rows(field: Any, width: int) -> Array:
    return np.array(field[:]).reshape(-1, width)


def _decode_limb(limb: Any) -> LimbRecord:
    optional = ("age_s", "ik_error_m", "ik_error_rad", "stuck_joint", "delay_s")
    given = {name: getattr(limb, name) for name in optional if limb.HasField(name)}
    target = Pose.from_flat(limb.target_xyz_wxyz) if limb.target_xyz_wxyz else None
    return LimbRecord(
        side=limb.side,
        mode=Mode(limb.mode),
        cause=Reason(limb.cause),
        notes=list(map(Reason, limb.notes)),
        refusal=Reason(limb.refusal),
        target=target,
        details={Reason(detail.reason): detail.text for detail in limb.details},
        **given,
    )
