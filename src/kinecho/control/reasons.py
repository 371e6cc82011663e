"""Why a limb holds, a sample was dropped or a command was clamped. Episodes store these names."""

from enum import StrEnum


class Reason(StrEnum):
    """A name, and what it means to the operator."""

    text: str

    def __new__(cls, value: str, text: str = "") -> "Reason":
        reason = str.__new__(cls, value)
        reason._value_ = value
        reason.text = text
        return reason

    NONE = "", ""

    PAUSED = "paused", "Engage to make the robot follow."
    STOPPED = "stopped", "Stopped. Reset, then engage."
    NO_INPUT = "no_input", "Nothing has been heard from its tracker."
    NO_HEAD = "no_head", "The hands are placed relative to the head, which is not being tracked."
    NOT_CALIBRATED = "not_calibrated", "This hand is not calibrated. Run `kinecho calibrate` wearing its glove."
    RECOVERING = "recovering", "A fault has only just cleared. Wait a moment, then press again."
    BRAKING = "braking", "The robot is still braking. Press again."
    BOUNCE = "bounce", "A press came right after another, and was ignored."

    STALE = "stale", "Tracking went silent, or is running late."
    FROZEN = "frozen", "The tracker keeps repeating one position. It may be out of range, or round its values."
    LINK_LOST = "link_lost", "The connection to the tracker was lost."
    JUMP = "jump", "The tracked hand jumped farther than a hand can move."
    REWOUND = "rewound", "The tracker went back in time, and may be repeating old samples."
    RELEASED = (
        "released",
        "The headset was recentred or covered, a controller was taken up or put down, or the camera lost its operator.",
    )
    LOOP_STALL = "loop_stall", "The computer fell behind. Close other programs."

    NO_FEEDBACK = "no_feedback", "It has stopped reporting. Check its power and cable."
    LAGGING = "lagging", "It is not following its command. Clear what blocks it, or reset to let it give way."
    DRIVER_ERROR = "driver_error", "Its link has failed. Check its cable, or end any other program and start again."
    ROBOT_FAULT = "robot_fault", "Clear that on the robot, then reset."
    DISARMED = "disarmed", "It is back, and takes no commands until you reset."
    ARMING = "arming", "It is being taken over. Wait a few seconds, then engage."
    HAND_LOST = "hand_lost", "The fingers are holding until you engage again. The arm goes on."
    DEAD_MOTOR = "dead_motor", "Its motor does not move. Repair it, or mask it in the device's address."

    FALLEN = "fallen", "The robot has fallen. Reset puts it back on its feet."
    NOT_UPRIGHT = "not_upright", "The skeleton is lying down. Stand up, or check the up axis: NatNet may need ?up=z."
    NEEDS_STEP = "needs_step", "This needs a step, and the robot keeps its feet planted. Keep yours still."
    EASING = "easing", "The robot is standing to regain its balance. Move more gently."
    LEFT_BEHIND = "left_behind", "The robot has fallen behind you, and will not make all of that up."
    HANDED_OVER = "handed_over", "The built-in controller has taken over, with both feet planted. Reset to try again."

    POLICY_LATE = "policy_late", "The policy has no action ready."
    TAKEN_OVER = "taken_over", "The operator has taken over. Press go to hand back."
    HALTED = "halted", "The operator has paused it."
    AWAITING_APPROVAL = "awaiting_approval", "Press go to approve the next stage."

    NOT_FINITE = "not_finite", "A value was NaN or infinite."
    BAD_ROTATION = "bad_rotation", "The tracker sent a quaternion that is no rotation."
    PLACEHOLDER = "placeholder", "The tracker sent a placeholder in place of a pose."
    TRUNCATED = "truncated", "A packet had the wrong length."
    INVALID = "invalid", "The tracker marks its own data as invalid."
    WRIST_INVALID = "wrist_invalid", "The tracker marks the wrist's pose as invalid."
    FINGER_INVALID = "finger_invalid", "A finger sensor's data is invalid or saturated."
    UNSOLVED = "unsolved", "The hand solver sends nothing for this hand."
    NO_TRACKER = "no_tracker", "The glove sees no Coil. Switch it on, and move into its range."
    UNDECIDED = "undecided", "The Coil cannot tell up from down yet. Give your hand a short, straight shake."
    SATURATED = "saturated", "The sensor is saturated. Move away from the Coil."
    TRACKER_MOVED = (
        "tracker_moved",
        "Gravity no longer matches the calibration. If the Coil was moved, calibrate again.",
    )
    UNTRACKED = "untracked", "The tracker cannot see it. Bring it back into view."
    SPIKE = "spike", "One pose leapt away from the rest, and was left out."
    OUT_OF_ORDER = "out_of_order", "A sample was no newer than the last."

    TOO_NEAR = "too_near", "Your hand is under 0.5 m from the Coil, where it may saturate."
    TOO_FAR = "too_far", "Your hand is over 1.1 m from the Coil, where distances warp."
    FLIP_REPAIRED = "flip_repaired", "The Coil reports this glove half a turn round. That is being corrected."
    CLOCK_RESET = "clock_reset", "The device's clock restarted, or was set back."
    SKEW = "skew", "One hand's samples are later than the other's."

    APPROACHING = "approaching", "The arm is coming gently to the leader's pose. Hold still."
    OUT_OF_REACH = "out_of_reach", "The arm cannot reach the target. Move back, or pause and reposition."
    OBSTACLE = "obstacle", "The arm is keeping clear of itself, or of something in its way."
    RECONFIGURING = "reconfiguring", "The arm is swinging to another posture, and will come back to your hand."
    NO_POSTURE = "no_posture", "No other posture was found that reaches the target, and that the arm can get to."
    WORKSPACE_EDGE = "workspace_edge", "The target is at the edge of the workspace."
    COLLISION = "collision", "The robot is braking to avoid a collision."
    JOINT_LIMIT = "joint_limit", "A joint is braking for the end of its travel."
    SPEED_LIMIT = "speed_limit", "A joint is at its speed limit."
    ACCEL_LIMIT = "accel_limit", "A joint is at its acceleration limit."
