// The keys that drive, and the buttons that stand for them. Each acts only while it is held.

import { isModified, keyName } from "./keys.js";

// Vectors are to the right, ahead and up, as the view has them. The page's own keys and any pedals come first.
export const CONTROLS = {
  up: { label: "Up", keys: ["i", "pageup"], move: [0, 0, 1] },
  away: { label: "Away", keys: ["up"], move: [0, 1, 0] },
  down: { label: "Down", keys: ["k", "pagedown"], move: [0, 0, -1] },
  left: { label: "Left", keys: ["left"], move: [-1, 0, 0] },
  nearer: { label: "Nearer", keys: ["down"], move: [0, -1, 0] },
  right: { label: "Right", keys: ["right"], move: [1, 0, 0] },
  rollLeft: { label: "Roll ↶", keys: ["u"], turn: [0, -1, 0] },
  tiltUp: { label: "Tilt ↑", keys: ["y"], turn: [1, 0, 0] },
  rollRight: { label: "Roll ↷", keys: ["o"], turn: [0, 1, 0] },
  turnLeft: { label: "Turn ↶", keys: ["j"], turn: [0, 0, 1] },
  tiltDown: { label: "Tilt ↓", keys: ["h"], turn: [-1, 0, 0] },
  turnRight: { label: "Turn ↷", keys: ["l"], turn: [0, 0, -1] },
  open: { label: "Open", keys: ["n"], grip: 0 },
  close: { label: "Close", keys: ["m"], grip: 1 },
};
export const OTHER_ARM_KEY = "b";
// A key starts slowly, so that a tap is a few millimetres. These are shares of the top speed.
const FIRST_SHARE = 0.12, LAST_SHARE = 0.6, RAMP_MS = 500;

export class Keys {
  #held = new Map(); // By key or pointer: which control, since when, and whether a command has had it yet.
  #slow = false;

  constructor({ isOn, isTaken, otherArm }) {
    this.isTaken = isTaken;
    window.addEventListener("keydown", (event) => {
      this.#slow = event.shiftKey;
      if (isModified(event)) return this.release(); // A shortcut may swallow the key's release.
      const name = keyName(event);
      const control = Object.keys(CONTROLS).find((each) => CONTROLS[each].keys.includes(name));
      if (!isOn() || isTaken(name) || !(control || name === OTHER_ARM_KEY)) return;
      event.preventDefault();
      if (event.repeat) return;
      if (control) this.hold(event.code, control);
      else otherArm();
    });
    window.addEventListener("keyup", (event) => {
      this.#slow = event.shiftKey;
      this.letGo(event.code);
    }, true);
    window.addEventListener("contextmenu", (event) => event.defaultPrevented || this.release());
  }

  hold(by, control) {
    this.#held.set(by, { control, since: performance.now(), wasRead: false, isUp: false });
  }

  // A tap that falls between two commands still counts for one.
  letGo(by) {
    const held = this.#held.get(by);
    if (held?.wasRead) this.#held.delete(by);
    else if (held) held.isUp = true;
  }

  release() {
    this.#held.clear();
  }

  isHeld(control) {
    return [...this.#held.values()].some((held) => held.control === control);
  }

  read() {
    const command = { move: [0, 0, 0], turn: [0, 0, 0], grip: null };
    for (const [by, held] of this.#held) {
      const control = CONTROLS[held.control];
      const ramp = this.#slow ? 0 : Math.min((performance.now() - held.since) / RAMP_MS, 1);
      const share = FIRST_SHARE + ramp * (LAST_SHARE - FIRST_SHARE);
      for (const kind of ["move", "turn"]) control[kind]?.forEach((value, axis) => (command[kind][axis] += share * value));
      if ("grip" in control) command.grip = Math.max(command.grip ?? 0, control.grip);
      held.wasRead = true;
      if (held.isUp) this.#held.delete(by);
    }
    return command;
  }
}
