// A gamepad with the standard mapping. A stick or a button does nothing until it has been seen at rest, STOP apart.

const DEAD_ZONE = 0.15, PAD_SHARE = 0.5, DOWN = 0.5, UP = 0.25;
const A = 0, B = 1, X = 2, Y = 3, LEFT_TRIGGER = 6, RIGHT_TRIGGER = 7, BACK = 8, START = 9;
const PAD_UP = 12, PAD_DOWN = 13, PAD_LEFT = 14, PAD_RIGHT = 15;
const ACTIONS = { [A]: "clutch", [B]: "stop", [X]: "reset", [START]: "take", [BACK]: "failure" };
const LEGEND =
  "Gamepad: left stick moves, right stick lifts and turns, cross tilts and rolls, triggers grip. " +
  "A engages, B stops, X resets, Y changes arm, Start is a take, Back a failure.";

export class Gamepads {
  note = ""; // What to tell the operator of it.
  #handlers;
  #inUse = null; // Its index, which sticks have been centred, and which buttons have been up and are now down.

  constructor(handlers) {
    this.#handlers = handlers;
  }

  // Vectors are to the right, ahead and up. `wasLost` says that the gamepad in use has just gone.
  read() {
    const rest = { move: [0, 0, 0], turn: [0, 0, 0], grip: null, wasLost: false };
    const connected = [...(navigator.getGamepads?.() ?? [])].filter((pad) => pad?.connected);
    const usable = connected.filter((pad) => pad.mapping === "standard");
    const pad = this.#inUse ? usable.find(({ index }) => index === this.#inUse.index) : usable[0];
    if (!pad) {
      const wasLost = Boolean(this.#inUse);
      this.#inUse = null;
      this.note = connected.length ? "This browser does not know that gamepad's layout, so it is not used." : "";
      return { ...rest, wasLost };
    }
    this.#inUse ??= { index: pad.index, centred: new Set(), seenUp: new Set([B]), down: new Set() };
    this.#readButtons(pad);
    const [right, back] = this.#stick(pad, 0), [turnRight, down] = this.#stick(pad, 2);
    const held = (button) => Number(this.#inUse.down.has(button));
    const isOffCentre = this.#inUse.centred.size < 2;
    this.note = isOffCentre ? "A stick of the gamepad is off centre, and is ignored until you let it go." : LEGEND;
    return {
      move: [right, -back, -down],
      turn: [PAD_SHARE * (held(PAD_UP) - held(PAD_DOWN)), PAD_SHARE * (held(PAD_RIGHT) - held(PAD_LEFT)), -turnRight],
      grip: held(RIGHT_TRIGGER) ? 1 : held(LEFT_TRIGGER) ? 0 : null,
      wasLost: false,
    };
  }

  #readButtons(pad) {
    const { seenUp, down } = this.#inUse;
    pad.buttons.forEach(({ value }, button) => {
      if (value < UP) {
        seenUp.add(button);
        down.delete(button);
      } else if (value > DOWN && seenUp.has(button) && !down.has(button)) {
        down.add(button);
        this.#pressed(button);
      }
    });
  }

  #pressed(button) {
    if (button !== B && (document.hidden || !document.hasFocus())) return;
    this.#handlers.claim();
    if (button === Y) this.#handlers.otherArm();
    else if (button in ACTIONS) this.#handlers.press(ACTIONS[button]);
  }

  // Beyond the dead zone an axis is squared, so that a light touch is slow. NaN is passed on, for the server to refuse.
  #stick(pad, first) {
    const values = [pad.axes[first], pad.axes[first + 1]];
    if (values.every((value) => Math.abs(value) <= DEAD_ZONE)) this.#inUse.centred.add(first);
    if (!this.#inUse.centred.has(first)) return [0, 0];
    const shaped = (value) => Math.sign(value) * (Math.max(Math.abs(value) - DEAD_ZONE, 0) / (1 - DEAD_ZONE)) ** 2;
    return values.map((value) => (Math.abs(value) <= 1.01 ? shaped(value) : NaN));
  }
}
