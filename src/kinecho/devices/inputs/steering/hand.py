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
        self._was_shifted = False
        self._was_turned = False
        """What the last command that moved it did."""

    def observe(self, record: TickRecord) -> None:
        """Take in the newest tick."""
        limb = next((limb for limb in record.limbs if limb.side == self.side), None)
        was_following = self.is_following
        self.is_following = limb is not None and limb.mode is Mode.FOLLOWING
        self.is_blocked = False
        if not self.is_following:
            self.grip = self.tool.grip_at(record.sent)
        elif limb and limb.target and was_following:
            self._give_way(record, limb, limb.target)
        elif limb and limb.target:
            self._start_from(limb.target)

    def move(self, shift: Vec3, turn_wxyz: Quat) -> None:
        """Shift the point of grasp, and turn about it, along the world's axes."""
        if not self.is_following or (shift == rot.ZERO and turn_wxyz == rot.NO_TURN):
            return
        self._was_shifted = shift != rot.ZERO
        self._was_turned = turn_wxyz != rot.NO_TURN
        grasp = rot.add(self.tool.grasp_point(self._target), shift)
        wxyz = rot.normalize(rot.multiply(turn_wxyz, self._target.wxyz))
        self._target = Pose(rot.subtract(grasp, rot.rotate(wxyz, self.tool.p_tip_grasp)), wxyz)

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

    def _give_way(self, record: TickRecord, limb: LimbRecord, aimed_at: Pose) -> None:
        """`aimed_at` is the tick's target, which trails ours by the filter's delay."""
        slack_m = _TIGHT_M if self._was_shifted else _LOOSE_M
        slack_rad = _TIGHT_RAD if self._was_turned else _LOOSE_RAD
        if Reason.WORKSPACE_EDGE in limb.notes:
            self._pull_back(aimed_at, self._target, 0.0, math.inf)
            self.is_blocked = True
        if (limb.ik_error_m or 0.0) > slack_m / 2 or (limb.ik_error_rad or 0.0) > slack_rad / 2:
            self._pull_back(self.tool.tip_pose(record.requested), aimed_at, slack_m, slack_rad)
            self.is_blocked |= (limb.ik_error_m or 0.0) > _TIGHT_M / 2 and self._was_shifted
            self.is_blocked |= (limb.ik_error_rad or 0.0) > _TIGHT_RAD / 2 and self._was_turned
        if _BARRED.intersection(limb.notes):
            self._pull_back(self.tool.tip_pose(record.sent), aimed_at, 0.0, 0.0)
            self.is_blocked = True
        elif _SLOWED.intersection(limb.notes):
            self._pull_back(self.tool.tip_pose(record.sent), self._target, _LEAD_M, _LEAD_RAD)

    def _pull_back(self, reached: Pose, missed: Pose, slack_m: float, slack_rad: float) -> None:
        """Take back the part of the target that lies beyond `reached`, in the direction of `missed`."""
        target = self._target
        shift = _excess(rot.subtract(target.xyz, reached.xyz), rot.subtract(missed.xyz, reached.xyz), slack_m)
        turn = _excess(_turn(reached, target), _turn(reached, missed), slack_rad)
        wxyz = rot.multiply(rot.inverse(rot.from_rotvec(turn)), target.wxyz)
        self._target = Pose(rot.subtract(target.xyz, shift), wxyz)


def _turn(start: Pose, end: Pose) -> Vec3:
    """Return the rotation vector from one pose to another, along the world's axes."""
    return rot.to_rotvec(rot.multiply(end.wxyz, rot.inverse(start.wxyz)))


def _excess(lead: Vec3, miss: Vec3, slack: float) -> Vec3:
    """Return the part of `lead` that goes over `slack` along `miss`. A miss of under half the slack is none."""
    length = math.hypot(*miss)
    if length <= slack / 2:
        return rot.ZERO
    along = sum(a * b for a, b in zip(lead, miss, strict=True)) / length
    return rot.scale(miss, max(along - slack, 0.0) / length)
