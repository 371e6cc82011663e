// Driving from the page. Keys, drags and a gamepad become one command, which is sent sixty times a second.
// The robot moves only as each command arrives. Nothing is kept for later: what cannot be sent now is dropped.

import { Aim } from "./drive-aim.js";
import { Drag } from "./drive-drag.js";
import { Gamepads } from "./drive-gamepad.js";
import { Keys } from "./drive-keys.js";
import { Panel } from "./drive-panel.js";

const SEND_MS = 16, ONLOOKER_SEND_MS = 100, RETRY_MS = 500, CLAIM_MS = 400, MAX_UNSENT_BYTES = 1024;
let page, parts;
let status = null; // The page's.
let state = null; // What the server last said of the controls.
let socket = null, triedAt = -Infinity, sentAt = 0, claimUntil = 0, chosenSide = null;

const socketAt = (path) => new WebSocket(new URL(path, location.href.replace(/^http/, "ws")));
const isServed = (path) => Boolean(status?.sockets?.includes(path)) && !status.ended;
const canDrive = () => Boolean(state?.driving && state.following);

export function mount({ panel, pad, view, press }) {
  page = { panel, pad, view, press };
  const keys = new Keys({ isOn: () => Boolean(state), isTaken: (name) => name in (status?.keys ?? {}), otherArm });
  parts = {
    keys,
    drag: new Drag(pad, view, () => (canDrive() ? state.aim?.point : null), levelAxes),
    gamepads: new Gamepads({ press, otherArm, claim }),
    aim: new Aim(pad, view),
    panel: new Panel(panel, { keys, choose, takeOver, acceptOffer }),
  };
  for (const type of ["keydown", "pointerdown", "focus"]) window.addEventListener(type, claim, true);
  window.addEventListener("blur", leave);
  window.addEventListener("pagehide", leave);
  document.addEventListener("visibilitychange", () => document.hidden && leave());
  setInterval(step, SEND_MS);
  show();
}

export function update(newest) {
  status = newest;
  if (!state) show();
}

function step() {
  const now = performance.now();
  if (!isServed("drive")) return socket?.close();
  if (!socket && now - triedAt > RETRY_MS) connect();
  const gamepad = parts.gamepads.read();
  if (gamepad.wasLost || document.hidden || !document.hasFocus()) return leave();
  if (!state?.driving && now - sentAt < ONLOOKER_SEND_MS && now > claimUntil) return;

  const { right, ahead } = levelAxes();
  const inWorld = ([x, y, z]) => [0, 1].map((axis) => x * right[axis] + y * ahead[axis]).concat(z);
  const keys = parts.keys.read();
  const dragged = parts.drag.read((now - sentAt) / 1000, state);
  send({
    move: sum(inWorld(keys.move), inWorld(gamepad.move), dragged),
    turn: sum(inWorld(keys.turn), inWorld(gamepad.turn)),
    grip: keys.grip ?? gamepad.grip ?? parts.panel.wantedGrip,
    away: false,
  });
}

// Let go of everything, and have the robot paused.
function leave() {
  parts.keys.release();
  parts.drag.release();
  parts.panel.release();
  send({ move: [0, 0, 0], turn: [0, 0, 0], grip: null, away: true });
}

function send(command) {
  sentAt = performance.now();
  if (socket?.readyState !== WebSocket.OPEN || socket.bufferedAmount > MAX_UNSENT_BYTES) return;
  socket.send(JSON.stringify({ t: sentAt, ...command, claim: sentAt < claimUntil, side: chosenSide }));
}

function connect() {
  triedAt = performance.now();
  socket = socketAt("drive");
  socket.onmessage = ({ data }) => {
    state = JSON.parse(data);
    if (state.side === chosenSide || !state.driving) chosenSide = null;
    if (!canDrive()) parts.drag.release();
    show();
  };
  socket.onclose = () => {
    socket = state = null;
    leave();
    show();
  };
}

function show() {
  if (!parts) return;
  parts.panel.show({ state, isOffered: isServed("offer"), gamepad: parts.gamepads.note, isTaken: parts.keys.isTaken });
  page.pad.hidden = !state;
  page.pad.classList.toggle("driving", canDrive());
  parts.aim.show(state, parts.drag.pending);
}

// Right and ahead as the view has them, on the level.
function levelAxes() {
  const [x, y] = page.view.axes().right;
  return { right: [x, y, 0], ahead: [-y, x, 0] };
}

function sum(...vectors) {
  const total = [0, 1, 2].map((axis) => vectors.reduce((value, vector) => value + vector[axis], 0));
  return total.map((value) => Math.round(1e4 * Math.min(Math.max(value, -1), 1)) / 1e4);
}

function claim() {
  claimUntil = performance.now() + CLAIM_MS;
}

function takeOver() {
  page.press("freeze");
  claimUntil = performance.now() + 3 * CLAIM_MS;
}

function choose(side) {
  parts.panel.release();
  chosenSide = side;
}

function otherArm() {
  choose(state?.sides.find((side) => side !== state.side) ?? null);
}

function acceptOffer() {
  const offer = socketAt("offer");
  offer.onopen = () => offer.send("page");
}
