// The panel of controls: every key as a button that can be held, the grip, the choice of arm, and what to do next.

import { write } from "./dom.js";
import { describeAim } from "./drive-aim.js";
import { CONTROLS, OTHER_ARM_KEY } from "./drive-keys.js";

const ARROWS = { up: "↑", down: "↓", left: "←", right: "→", pageup: "PgUp", pagedown: "PgDn" };
const GRIP_REACHED = 0.004;
const MARKUP = `
  <div class="offer">
    <p>No tracker has been found. You can use mouse, keys or a gamepad instead.</p>
    <button>Drive from this page</button>
  </div>
  <div class="controls">
    <p class="hint" aria-live="polite"></p>
    <button class="take-over">Pause, and drive from here</button>
    <div class="keys"><div class="move"></div><div class="turn"></div></div>
    <div class="row">
      <div class="grip"><input type="range" min="0" max="1" step="any" tabindex="-1" aria-label="Grip" /></div>
      <button class="arm" tabindex="-1"><b></b><kbd></kbd></button>
    </div>
    <p class="aim"></p>
    <p class="gamepad"></p>
  </div>`;

export class Panel {
  wantedGrip = null; // Where the slider was put, until the grip is there.
  #element;
  #keys;
  #buttons = {};
  #state = null;

  constructor(element, { keys, choose, takeOver, acceptOffer }) {
    this.#element = element;
    this.#keys = keys;
    element.innerHTML = MARKUP;
    for (const [name, control] of Object.entries(CONTROLS)) this.#buttons[name] = this.#holdButton(name, control);
    const slider = this.#find("input");
    slider.before(this.#buttons.open);
    slider.after(this.#buttons.close);
    slider.oninput = () => (this.wantedGrip = slider.valueAsNumber);
    slider.onfocus = () => setTimeout(() => slider.blur()); // The arrows are for the arm.
    this.#find(".arm").onclick = () => choose(this.#state.sides.find((side) => side !== this.#state.side));
    this.#find(".take-over").onclick = takeOver;
    this.#find(".offer button").onclick = acceptOffer;
    // No button takes the focus, so Space still engages and pauses.
    element.addEventListener("mousedown", (event) => {
      if (!event.target.closest("button")) return;
      event.preventDefault();
      window.focus();
    });
  }

  release() {
    this.wantedGrip = null;
  }

  show({ state, isOffered, gamepad, isTaken }) {
    this.#state = state;
    this.#element.hidden = !state && !isOffered;
    this.#find(".offer").hidden = Boolean(state);
    this.#find(".controls").hidden = !state;
    if (!state) return;

    const canDrive = state.driving && state.following;
    const isGripThere = Math.abs(this.wantedGrip - state.grip) < GRIP_REACHED;
    // The slider cannot be let go, so while it asked for anything the controls would never be seen at rest.
    if (!canDrive || !state.armed || isGripThere || this.#keys.isHeld("open") || this.#keys.isHeld("close")) this.release();
    this.#element.classList.toggle("idle", !canDrive);
    this.#write(".hint", hint(state));
    this.#find(".hint").classList.toggle("warning", !state.driving || (canDrive && state.blocked));
    this.#find(".take-over").hidden = state.driving;
    this.#find(".keys").hidden = !state.aim || !state.driving;
    this.#find(".grip").hidden = state.grip === null;
    this.#find("input").value = this.wantedGrip ?? state.grip;
    this.#find(".arm").hidden = state.sides.length < 2;
    this.#write(".arm b", state.side === "left" ? "Left arm" : "Right arm");
    this.#write(".arm kbd", isTaken(OTHER_ARM_KEY) ? "change" : `${OTHER_ARM_KEY.toUpperCase()} changes`);
    this.#write(".aim", state.aim ? describeAim(state.aim) : "");
    this.#write(".gamepad", gamepad);
    for (const [name, button] of Object.entries(this.#buttons)) {
      const key = CONTROLS[name].keys.find((each) => !isTaken(each)) ?? "";
      write(button.lastChild, ARROWS[key] ?? key.toUpperCase());
      button.classList.toggle("held", this.#keys.isHeld(name));
    }
  }

  #holdButton(name, control) {
    const button = document.createElement("button");
    button.append(Object.assign(document.createElement("b"), { textContent: control.label }), document.createElement("kbd"));
    button.tabIndex = -1;
    button.dataset.control = name;
    button.onpointerdown = (event) => {
      if (event.button !== 0) return;
      button.setPointerCapture(event.pointerId);
      this.#keys.hold(event.pointerId, name);
    };
    // While another of the mouse's buttons is down, the first one's release comes only as a move.
    button.onpointermove = (event) => event.buttons & 1 || this.#keys.letGo(event.pointerId);
    button.onlostpointercapture = (event) => this.#keys.letGo(event.pointerId);
    button.oncontextmenu = (event) => event.preventDefault(); // A long touch is a hold.
    this.#find(control.turn ? ".turn" : ".move").append(button);
    return button;
  }

  #find(selector) {
    return this.#element.querySelector(selector);
  }

  #write(selector, text) {
    write(this.#find(selector), text);
  }
}

function hint(state) {
  if (!state.driving) return "Another tab has the controls.";
  if (!state.following) return "Press Engage. Then drag in the view, or hold these keys.";
  if (!state.armed) return "Let go of every control, then go on.";
  if (state.blocked) return "The arm can go no farther that way.";
  if (!state.aim || document.body.classList.contains("flat")) return "Hold these keys.";
  if (matchMedia("(pointer: coarse)").matches) return "Drag in the view to move, or hold these buttons.";
  return "Drag to move. Shift-drag lifts. Right-drag looks around.";
}
