// A phone's session: its pose on each frame, and the controls on its screen.

import { flat } from "./inputs.js";
import { connect, freshFeedback, link, send } from "./link.js";

const GRIP_REACHED = 0.004;
const STOPS = { asked: "No reply yet.", braking: "The robot is not yet still.", confirmed: "The robot is still. Reset, then engage." };
const $ = (selector) => document.querySelector(selector);
const hasAr = Boolean(await navigator.xr?.isSessionSupported("immersive-ar").catch(() => false));
let session = null, failure = "", released = true, stopSent = false;
let holder = null, wantedGrip = null, presses = []; // The pointer on the pad, where the slider was put, and what was tapped.

// Let go of everything. Until the server has been told, no pose is sent.
function release() {
  [holder, wantedGrip, presses] = [null, null, []];
  released = send({ release: true });
}

async function start() {
  $("#controls").hidden = false;
  try {
    session = await navigator.xr.requestSession("immersive-ar", { optionalFeatures: ["dom-overlay"], domOverlay: { root: $("#controls") } });
  } catch (error) {
    $("#controls").hidden = true;
    failure = `The phone refused to start a session: ${error.message}`;
    return send({ failed: "session" });
  }
  const gl = document.createElement("canvas").getContext("webgl", { xrCompatible: true }); // Without a layer, no frames come.
  session.updateRenderState({ baseLayer: new XRWebGLLayer(session, gl, { antialias: false, depth: false }) });
  const space = await session.requestReferenceSpace("local");
  space.addEventListener("reset", release);
  session.addEventListener("visibilitychange", release);
  session.addEventListener("end", () => {
    [session, failure] = [null, ""];
    $("#controls").hidden = true;
    release();
  });
  session.requestAnimationFrame(function step(_, frame) {
    if (link.taken) return frame.session.end();
    frame.session.requestAnimationFrame(step);
    if (!released) release();
    if (released && frame.session.visibilityState === "visible") {
      const phone = flat(frame.getViewerPose(space));
      send({ t: performance.now(), phone, hold: holder !== null, grip: wantedGrip, presses, stop: stopSent });
    }
    presses = [];
  });
}

function show() {
  const feedback = freshFeedback();
  const part = feedback?.parts.find(({ name }) => name === feedback.side);
  const isFollowing = part?.mode === "following";
  if (feedback?.stop && feedback.stop !== "asked") stopSent = false;
  if (!isFollowing || !feedback.armed || Math.abs(wantedGrip - feedback.grip) < GRIP_REACHED) wantedGrip = null;

  const [mode, heading, why] = describe(feedback, part);
  $("#state").dataset.mode = mode;
  $("#state b").textContent = heading;
  $("#state span").textContent = why;
  $("#engage").textContent = isFollowing ? "Pause" : "Engage";
  $("#engage").dataset.press = isFollowing ? "freeze" : "clutch";
  $("#arm").hidden = !(feedback?.parts.length > 1);
  $("#arm").textContent = feedback?.side === "left" ? "Left arm" : "Right arm";
  $("#take").textContent = feedback?.recording ? "Success" : "Start take";
  $("#hold").classList.toggle("held", holder !== null);
  $("#gripping").hidden = feedback?.grip === null;
  if (feedback) $("#grip").value = wantedGrip ?? feedback.grip;
  $("#welcome").hidden = Boolean(session);
  $("#start").disabled = !hasAr || !link.feedback || link.taken;
  $("#trouble").textContent = explain();
}

function describe(feedback, part) {
  const stop = feedback?.stop || (stopSent ? "asked" : "");
  if (stop) return ["stopped", stop === "confirmed" ? "Stopped" : "Stopping", STOPS[stop]];
  if (!feedback) return ["holding", "No connection", "The robot holds by itself."];
  if (!part) return ["holding", "Not running", "See the computer."];
  if (part.mode !== "following") return [part.mode, part.mode, part.why];
  return [part.mode, feedback.recording ? "Following, recording" : part.mode, feedback.armed ? "" : "Let go, then hold again."];
}

function explain() {
  if (!isSecureContext) return "WebXR needs the https address that kinecho printed.";
  if (!hasAr) return "This browser has no WebXR for AR. Use Chrome on Android, or drive by touch: start kinecho with page://";
  if (link.taken) return "Another operator has this rig. It is free once they have left, and it has been stopped.";
  return link.feedback ? failure : "kinecho does not answer.";
}

$("#start").onclick = start;
// Buttons act as they are touched, since a second finger gives no click.
$("#stop").onpointerdown = () => {
  stopSent = true;
  send({ t: performance.now(), phone: null, hold: false, grip: null, presses: [], stop: true }); // Even if no frame comes.
};
for (const button of document.querySelectorAll(".row button")) button.onpointerdown = () => presses.push(button.dataset.press);
$("#hold").onpointerdown = (event) => {
  $("#hold").setPointerCapture(event.pointerId);
  holder = event.pointerId;
};
$("#hold").onlostpointercapture = (event) => event.pointerId === holder && (holder = null);
$("#grip").oninput = () => (wantedGrip = $("#grip").valueAsNumber);
$("#controls").oncontextmenu = (event) => event.preventDefault();
$("#controls").addEventListener("beforexrselect", (event) => event.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden && release());
link.onopen = () => hasAr || send({ failed: "browser" });
connect();
setInterval(show, 50);
