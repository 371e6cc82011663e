"""A hand that exists only as numbers. Commands move it, and the tick follows it as it would a tracked one."""

import math

from kinecho.control.modes import Mode
from kinecho.control.reasons import Reason
from kinecho.control.records import LimbRecord, TickRecord
from kinecho.devices.inputs.steering.tool import Tool
from kinecho.human.hand.grip import opening_keypoints
from kinecho.human.samples import HandSample, Side
from kinecho.spatial import rotations as rot
from kinecho.spatial.poses import Pose
from kinecho.spatial.rotations import Quat, Vec3

_TIGHT_M = 0.0015
_TIGHT_RAD = 0.008
"""How far the target may be beyond where the arm can go, in whichever of position and turn is being steered."""
_LOOSE_M = 0.0045
_LOOSE_RAD = 0.025
"""The same for the other, which gives way only if it must. Both are within what counts as on target."""
_LEAD_M = 0.02
_LEAD_RAD = 0.12
"""How far the target may lead an arm that its speed limits hold back."""
_MOST_M = 0.015
_MOST_RAD = 0.1
"""The most that is taken back at once, so that the tick never takes it for a jump."""
_STICKS = 0.25
"""A push stops dead if its cosine with the way that is barred is over this. A more glancing one slides along."""
_SLOWED = {Reason.SPEED_LIMIT, Reason.ACCEL_LIMIT}
_BARRED = {Reason.JOINT_LIMIT, Reason.COLLISION}


class SteeredHand:
    """It moves only while its side follows, and gives way where the robot cannot go, so that nothing winds up.

    While its side does not follow, its grip copies the robot's. Engaging then neither opens nor closes the fingers.
    """

    def __init__(self, side: Side, tool: Tool) -> None:
        self.side = side
        self.tool = tool
        self.grip = tool.grip_at(tool.home)
        """From 0 for open to 1 for closed."""
        self.is_following = False
        self.is_blocked = False
        """Whether the arm could not go where it was last sent."""
        self._target = tool.tip_pose(tool.home)
        """`T_world_tip`, as it is asked for."""
        self._p_wrist_target = rot.ZERO
        self._wrist_from_target_wxyz = rot.NO_TURN
        """These two are what the tick's relative mapping adds to the wrist. Each engage sets them anew."""
        self._is_swinging = False
        """Whether the arm is on its way to another posture. The target waits for it."""
        self._last_shift = rot.ZERO
        self._last_turn = rot.ZERO
        """What the last command that moved it did."""

    def observe(self, record: TickRecord) -> None:
        """Take in the newest tick."""
        limb = next((limb for limb in record.limbs if limb.side == self.side), None)
        was_following = self.is_following
        self.is_following = limb is not None and limb.mode is Mode.FOLLOWING
        self._is_swinging = limb is not None and Reason.RECONFIGURING in limb.notes
        self.is_blocked = False
        if not self.is_following:
            self.grip = self.tool.grip_at(record.sent)
        elif limb and limb.target and not was_following:
            self._start_from(limb.target)
        elif limb and limb.target and not self._is_swinging:
            self._give_way(record, limb, limb.target)

    def move(self, shift: Vec3, turn_wxyz: Quat) -> None:
        """Shift the point of grasp, and turn about it, along the world's axes."""
        if not self.is_following or self._is_swinging or (shift == rot.ZERO and turn_wxyz == rot.NO_TURN):
            return
        self._last_shift = shift
        self._last_turn = rot.to_rotvec(turn_wxyz)
        self._move(shift, turn_wxyz)

    def squeeze(self, toward: float, most: float) -> None:
        """Change the grip toward a value, by no more than `most`."""
        if self.is_following:
            self.grip += min(max(toward - self.grip, -most), most)

    def sample(self) -> HandSample:
        """Return it as a tracker would see it."""
        return HandSample(self._wrist(), opening_keypoints(self.side, 1.0 - self.grip))

    def _wrist(self) -> Pose:
        xyz = rot.subtract(self._target.xyz, self._p_wrist_target)
        return Pose(xyz, rot.multiply(self._target.wxyz, rot.inverse(self._wrist_from_target_wxyz)))

    def _start_from(self, target: Pose) -> None:
        """The wrist has been still since before the engage, so this tick's target is just where the wrist leads."""
        wrist = self._wrist()
        self._target = target
        self._p_wrist_target = rot.subtract(target.xyz, wrist.xyz)
        self._wrist_from_target_wxyz = rot.multiply(rot.inverse(wrist.wxyz), target.wxyz)

    def _move(self, shift: Vec3, turn_wxyz: Quat) -> None:
        grasp = rot.add(self.tool.grasp_point(self._target), shift)
        wxyz = rot.normalize(rot.multiply(turn_wxyz, self._target.wxyz))
        self._target = Pose(rot.subtract(grasp, rot.rotate(wxyz, self.tool.p_tip_grasp)), wxyz)

    def _give_way(self, record: TickRecord, limb: LimbRecord, aimed_at: Pose) -> None:
        """`aimed_at` is the tick's target, which trails ours by the filter's delay."""
        is_turning = self._last_turn != rot.ZERO
        slack_m = _TIGHT_M if self._last_shift != rot.ZERO else _LOOSE_M
        slack_rad = _TIGHT_RAD if is_turning else _LOOSE_RAD
        if Reason.WORKSPACE_EDGE in limb.notes:
            self._pull_back(aimed_at, self._target, 0.0, math.inf)
        if _BARRED.intersection(limb.notes):
            self._pull_back(self.tool.tip_pose(record.sent), aimed_at, 0.0, 0.0 if is_turning else slack_rad)
        elif is_turning or (limb.ik_error_m or 0.0) > slack_m / 2 or (limb.ik_error_rad or 0.0) > slack_rad / 2:
            # An arm with few joints reports no error for a turn that it cannot make, so any turn is looked at.
            self._pull_back(self.tool.tip_pose(record.requested), aimed_at, slack_m, slack_rad)
        if _SLOWED.intersection(limb.notes):
            was_blocked = self.is_blocked
            self._pull_back(self.tool.tip_pose(record.sent), self._target, _LEAD_M, _LEAD_RAD)
            self.is_blocked = was_blocked

    def _pull_back(self, reached: Pose, missed: Pose, slack_m: float, slack_rad: float) -> None:
        """Take back the part of the target that lies beyond `reached`, in the direction of `missed`."""
        turn = _excess(_turn(reached, self._target), _turn(reached, missed), self._last_turn, slack_rad, _MOST_RAD)
        back_wxyz = rot.inverse(rot.from_rotvec(turn))
        if _dot(turn, self._last_turn) > 0.0 and math.hypot(*turn) < _MOST_RAD / 2:  # It undoes the operator's turn.
            self._move(rot.ZERO, back_wxyz)
        else:
            self._target = Pose(self._target.xyz, rot.multiply(back_wxyz, self._target.wxyz))
        lead = rot.subtract(self._target.xyz, reached.xyz)
        shift = _excess(lead, rot.subtract(missed.xyz, reached.xyz), self._last_shift, slack_m, _MOST_M)
        self._move(rot.scale(shift, -1.0), rot.NO_TURN)
        self.is_blocked |= _dot(shift, self._last_shift) > 0.0 or _dot(turn, self._last_turn) > 0.0


def _turn(start: Pose, end: Pose) -> Vec3:
    """Return the rotation vector from one pose to another, along the world's axes."""
    return rot.to_rotvec(rot.multiply(end.wxyz, rot.inverse(start.wxyz)))


def _excess(lead: Vec3, miss: Vec3, push: Vec3, slack: float, most: float) -> Vec3:
    """Return what to take from `lead`, so that it goes no farther than `slack` along `miss`.

    A miss of under half the slack is none. It is taken back the way that `push` went, unless that only glances.
    """
    if math.hypot(*miss) <= slack / 2:
        return rot.ZERO
    barred = _unit(miss)
    back = _unit(push) if push != rot.ZERO and _dot(_unit(push), barred) > _STICKS else barred
    over = max(_dot(lead, barred) - slack, 0.0)
    return rot.scale(back, min(over / _dot(back, barred), most))


def _unit(vector: Vec3) -> Vec3:
    return rot.scale(vector, 1.0 / math.hypot(*vector))


def _dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
