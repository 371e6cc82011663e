// The head, hands and controllers of one frame, and vibration.

const PULSE_MS = 100, PULSE_EVERY_MS = 45;
const matrices = new Float32Array(25 * 16);
let pulsedAt = 0;

const short = (value) => Math.round(value * 1e6) / 1e6;

// A position that the headset only guesses is no position.
export function flat(pose) {
  if (!pose || pose.emulatedPosition) return null;
  const { position: p, orientation: q } = pose.transform;
  return [p.x, p.y, p.z, q.x, q.y, q.z, q.w].map(short);
}

export function read(frame, space, viewer) {
  const message = { t: performance.now(), head: flat(viewer), left: null, right: null };
  for (const { handedness, hand, gripSpace, gamepad } of frame.session.inputSources) {
    if (handedness !== "left" && handedness !== "right") continue;
    if (hand) {
      const wrist = flat(frame.getJointPose(hand.get("wrist"), space));
      if (!wrist || !frame.fillPoses([...hand.values()], space, matrices)) continue;
      message[handedness] = { wrist, joints: [...matrices].filter((_, at) => at % 16 >= 12 && at % 16 < 15).map(short) };
    } else if (gripSpace && gamepad) {
      const buttons = gamepad.buttons.map((button) => button?.value || Number(Boolean(button?.pressed)));
      message[handedness] ??= { grip: flat(frame.getPose(gripSpace, space)), buttons };
    }
  }
  return message;
}

// Each pulse is short, so that the vibration ends by itself when the feedback does.
export function vibrate(session, touch) {
  if (performance.now() - pulsedAt < PULSE_EVERY_MS) return;
  pulsedAt = performance.now();
  for (const { handedness, gamepad } of session.inputSources) {
    if (touch[handedness] > 0) gamepad?.hapticActuators?.[0]?.pulse(touch[handedness], PULSE_MS);
  }
}
