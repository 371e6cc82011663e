// The connection, the keys and the buttons.

import { $, write } from "./dom.js";
import { View } from "./drawing/view.js";
import * as drive from "./drive.js";
import { actionsOf, haltsOf, isModified, isOurs, keyName } from "./keys.js";
import { show } from "./show.js";
import { announce, muted, play, unmute } from "./sounds.js";

const STALE_MS = 1500, RETRY_MS = 1000, CAMERA_MS = 400, LATE_MS = 4000, NOTICE_MS = 15000;
// A second click on these does no harm. On any other, the second half of a double click may land on a new meaning.
const REPEATABLE = ["stop", "freeze", "faster", "slower"];
const socketAt = (path) => new URL(path, location.href.replace(/^http/, "ws"));
const view = new View($("#view"));
let streaming = new AbortController();
let socket, status, heard = performance.now(), lost = "", lateAt = -Infinity, noticeAt = 0;
let lastKey = { name: "", at: -Infinity };
let clicked = null; // The button that has the focus from a click, and not from Tab.

function connect() {
  socket = new WebSocket(socketAt("control"));
  socket.onclose = () => setTimeout(connect, RETRY_MS);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.late) {
      lateAt = performance.now();
      return play("refused");
    }
    heard = performance.now();
    if (status && !message.ended) announce(status, message);
    else if (message.phase === "calibrated") play("good");
    if (message.notice !== status?.notice) noticeAt = heard;
    show((status = message));
    watch();
    socket.send("shown");
    drive.update(status);
  };
}

// Old data must never pass for new.
function watch() {
  const now = performance.now();
  const stop = "The robot may still be moving. Stop it in the terminal, or with the emergency stop.";
  let words = ["", ""];
  if (status?.ended) {
    const robot = status.real ? " The robot was left powered, and holding." : "";
    if (!status.steps || status.story) words = ["Finished", `kinecho has closed.${robot} The terminal has the rest.`];
  } else if (socket.readyState !== WebSocket.OPEN && (status || now - heard > STALE_MS)) words = ["NO CONNECTION", stop];
  else if (now - heard > STALE_MS) words = ["THIS PAGE IS OUT OF DATE", stop];
  else if (status?.stalled) words = ["THE CONTROL LOOP HAS STALLED", "The robot is getting no commands."];
  if (words[0] && !lost && !status?.ended) play("lost");
  lost = words[0];
  write($("#lost h1"), lost);
  write($("#lost p"), words[1]);
  $("#lost").hidden = !lost;
  document.body.classList.toggle("lost", Boolean(lost));
  document.body.classList.toggle("ended", Boolean(status?.ended));
  write($("#late"), now - lateAt < LATE_MS ? "That press arrived too late, and was ignored. Press again." : "");
  $("#notice").hidden = now - noticeAt > NOTICE_MS;
  $("#unfocused").hidden = document.hasFocus() || Boolean(status?.story);
  $("#muted").hidden = !muted() || Boolean(status?.story);
}

// Nothing is kept for later. A press says which status it answers and how long it waited, and the server judges it.
function press(action, event) {
  if (!status || socket.readyState !== WebSocket.OPEN) return;
  if (action === "clutch" && status.following) action = "freeze"; // Even if a fault has just beaten it to that.
  const waited_s = event ? Math.max(performance.now() - event.timeStamp, 0) / 1000 : 0;
  socket.send(JSON.stringify({ action, stamp: status.stamp, waited_s }));
}

function claim(event) {
  if (!status || !isOurs(event, status)) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function pressKey(event) {
  unmute();
  claim(event);
  const name = keyName(event);
  if (name === "tab") clicked = null;
  if (!status || !actionsOf(name, status).length) return;
  const repeated = event.repeat || (name === lastKey.name && event.timeStamp - lastKey.at < 1000 * status.repeat_s);
  lastKey = { name, at: event.timeStamp };
  const actions = repeated || isModified(event) ? haltsOf(name, status) : actionsOf(name, status);
  for (const action of actions) press(action, event);
  if (actions.includes("reset")) clicked?.blur();
}

// A click gives no button the focus, so Space stays the clutch. Only STOP takes it, and keeps it until a reset.
function focusByClick(event) {
  event.preventDefault();
  window.focus();
  document.activeElement?.blur();
  clicked = event.target.closest("#stop");
  clicked?.focus();
}

// Switched off, the 3D view costs neither this browser nor kinecho anything.
function switchView(isOn) {
  streaming.abort();
  streaming = new AbortController();
  if (isOn) view.stream(socketAt($("#shapes").ariaPressed === "true" ? "scene/collision" : "scene"), streaming.signal);
  view.visible = isOn;
  $("#switch").ariaChecked = isOn;
  $("#off").hidden = isOn;
  document.body.classList.toggle("flat", !isOn);
}

function toggleView() {
  const isOn = $("#switch").ariaChecked !== "true";
  switchView(isOn);
  localStorage.setItem("view", isOn ? "on" : "off");
}

async function refreshCameras() {
  for (const figure of lost ? [] : [...$("#cameras").children]) {
    const picture = await fetch(`camera/${encodeURIComponent($("figcaption", figure).textContent)}`)
      .then((response) => response.ok && response.blob())
      .catch(() => null);
    if (!picture) continue;
    URL.revokeObjectURL($("img", figure).src);
    $("img", figure).src = URL.createObjectURL(picture);
  }
  setTimeout(refreshCameras, CAMERA_MS);
}

for (const part of document.querySelectorAll("[data-in]")) part.hidden = true;
for (const button of document.querySelectorAll("button")) button.onmousedown = focusByClick;
for (const button of document.querySelectorAll("button[data-action]")) {
  button.onclick = (event) => {
    const { action } = button.dataset;
    if (event.detail < 2 || REPEATABLE.includes(action)) press(action, event);
  };
}
// STOP does not wait for the finger to lift, nor mind if it slides off.
$("#stop").onpointerdown = (event) => press("stop", event);
$("#switch").onclick = toggleView;
$("#shapes").onclick = ({ target }) => {
  target.ariaPressed = target.ariaPressed !== "true";
  switchView(true);
};
addEventListener("pointerup", unmute, true);
addEventListener("keyup", claim, true);
addEventListener("keydown", pressKey, true);
connect();
setInterval(watch, 200);
refreshCameras();
drive.mount({ panel: $("#drive"), pad: $("#pad"), view, press });
switchView(localStorage.getItem("view") !== "off");
