// Dragging the hand in the 3D view: on the level, or with Shift up and down. It stops where it is as the button comes up.

const CATCH_UP_S = 0.07, LONGEST_STEP_S = 0.06, ARRIVED_M = 0.0002, MAX_PENDING_M = 0.4;
const LEAST_SLOPE = 0.35; // Seen edge-on, a pixel would be a long way. This is the least foreshortening that counts.
const PROBE_M = 0.01;

export class Drag {
  pending = [0, 0, 0]; // How far the hand has yet to go, in metres.
  #last = null;

  // `point` gives the hand's place while it can be driven. Otherwise a drag is left to turn the view.
  constructor(pad, view, point, levelAxes) {
    pad.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !point()) return;
      event.stopPropagation();
      if (this.#last) return;
      pad.setPointerCapture(event.pointerId);
      this.#last = event;
    });
    pad.addEventListener("pointermove", (event) => {
      if (event.pointerId !== this.#last?.pointerId) return;
      if (!(event.buttons & 1) || !point()) return this.release();
      const pixels = [event.clientX - this.#last.clientX, event.clientY - this.#last.clientY];
      const shift = inWorld(pixels, event.shiftKey, point(), view, levelAxes());
      this.pending = capped(this.pending.map((value, axis) => value + shift[axis]), MAX_PENDING_M);
      this.#last = event;
    });
    for (const type of ["pointerup", "pointercancel", "lostpointercapture"]) {
      pad.addEventListener(type, (event) => event.pointerId === this.#last?.pointerId && this.release());
    }
  }

  release() {
    this.#last = null;
    this.pending = [0, 0, 0];
  }

  // Return the share of the top speed at which to go on, and count that much as done.
  read(elapsed_s, state) {
    if (!state?.top_m_s || !(Math.hypot(...this.pending) > ARRIVED_M)) return [0, 0, 0];
    const velocity = capped(this.pending.map((value) => value / CATCH_UP_S), state.top_m_s);
    this.pending = this.pending.map((value, axis) => value - velocity[axis] * Math.min(elapsed_s, LONGEST_STEP_S));
    return velocity.map((value) => value / state.top_m_s);
  }
}

// Return the shift that keeps a point under a pointer which has moved by these pixels.
function inWorld([dx, dy], isVertical, point, view, { right, ahead }) {
  const from = view.project(point);
  const pixelsPerMetre = (direction) =>
    view.project(point.map((value, axis) => value + PROBE_M * direction[axis])).map((px, axis) => (px - from[axis]) / PROBE_M);
  const [scale] = pixelsPerMetre(right);
  const [slant, rise] = pixelsPerMetre(isVertical ? [0, 0, 1] : ahead);
  const far = -dy / Math.max(-rise, LEAST_SLOPE * scale);
  if (isVertical) return [0, 0, far];
  const across = (dx - far * slant) / scale;
  return right.map((value, axis) => across * value + far * ahead[axis]);
}

function capped(vector, most) {
  const length = Math.hypot(...vector);
  return length > most ? vector.map((value) => (value * most) / length) : vector;
}
