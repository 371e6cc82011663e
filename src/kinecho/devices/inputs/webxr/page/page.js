// The session: starting it, each frame, and letting go.

import { read, vibrate } from "./inputs.js";
import { connect, freshFeedback, link, send } from "./link.js";
import { View } from "./view.js";

const STOP_BUTTON = 5;
const button = document.querySelector("button"), trouble = document.querySelector("#trouble");
const supports = async (mode) => Boolean(await navigator.xr?.isSessionSupported(mode).catch(() => false));
const [vr, ar] = await Promise.all(["immersive-vr", "immersive-ar"].map(supports));
let session = null, failure = "", released = true, stopSent = false;

// Until the server has been told, no pose is sent.
function release() {
  released = send({ release: true });
}

async function enter() {
  try {
    // With no cameras to show, the operator looks at the robot itself.
    const mode = ar && !(vr && link.feedback.eyes) ? "immersive-ar" : "immersive-vr";
    session = await navigator.xr.requestSession(mode, { requiredFeatures: ["local-floor"], optionalFeatures: ["hand-tracking"] });
  } catch (error) {
    failure = `The headset refused to start a session: ${error.message}`;
    return send({ failed: "session" });
  }
  if (session.interactionMode === "screen-space") {
    await session.end();
    [session, failure] = [null, "This is a phone. Start kinecho with phone:// in place of webxr://, and reload this page."];
    return send({ failed: "handheld" });
  }
  const view = new View(), space = await session.requestReferenceSpace("local-floor");
  session.updateRenderState({ baseLayer: new XRWebGLLayer(session, view.gl, { antialias: false, depth: false }) });
  space.addEventListener("reset", release);
  session.addEventListener("visibilitychange", release);
  session.addEventListener("end", () => {
    [session, failure] = [null, ""];
    release();
  });
  session.requestAnimationFrame(function step(_, frame) {
    if (link.taken) return frame.session.end();
    frame.session.requestAnimationFrame(step);
    const viewer = frame.getViewerPose(space), feedback = freshFeedback();
    if (!released) release();
    if (released && frame.session.visibilityState === "visible") {
      const message = read(frame, space, viewer);
      stopSent ||= [message.left, message.right].some((hand) => hand?.buttons?.[STOP_BUTTON] > 0.7);
      send({ ...message, stop: stopSent }); // Any one message may be dropped.
    }
    if (feedback?.stop && feedback.stop !== "asked") stopSent = false;
    if (link.picture) {
      view.show(link.picture);
      link.picture.eyes.forEach((eye) => eye.close());
      link.picture = null;
    }
    view.draw(frame.session.renderState.baseLayer, viewer, feedback, stopSent);
    vibrate(frame.session, feedback?.touch ?? {});
  });
}

function explain() {
  if (!isSecureContext) return "WebXR needs the https address that kinecho printed.";
  if (!vr && !ar) return "This browser has no WebXR. Use the headset's own, with WebXR switched on.";
  if (link.taken) return "Another operator has this rig. It is free once they have left, and it has been stopped.";
  return link.feedback ? failure : "kinecho does not answer.";
}

button.onclick = enter;
link.onopen = () => vr || ar || send({ failed: "browser" });
connect();
setInterval(() => {
  button.disabled = Boolean(session) || !(vr || ar) || !link.feedback || link.taken;
  if (!session) trouble.textContent = explain();
}, 200);
