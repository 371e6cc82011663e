// What shows depth over the 3D view: a ring where the fingers close, a line from it down to the table, and the spots
// of the nearest object and of the goal. The hand is straight over either when the line's foot is on its spot.

const OVER_M = 0.008, FOOT_M = 0.02;
const PLAN_M = 0.1; // From the middle of the plan to its edge.
const SVG = "http://www.w3.org/2000/svg";

export class Aim {
  #view;
  #svg = document.createElementNS(SVG, "svg");
  #plan = document.createElementNS(SVG, "svg");
  #paths = {};

  constructor(pad, view) {
    this.#view = view;
    for (const name of ["halo", "goal", "spot", "foot", "plumb", "pull", "ring"]) {
      this.#paths[name] = this.#svg.appendChild(document.createElementNS(SVG, "path"));
      this.#paths[name].classList.add(name);
    }
    this.#svg.id = "aim";
    this.#plan.id = "plan";
    this.#plan.setAttribute("viewBox", "-1 -1 2 2");
    this.#plan.innerHTML = `<circle class="goal" r="${FOOT_M / PLAN_M}"/><circle class="spot" r="${FOOT_M / PLAN_M}"/>
      <path d="M-1 0H1M0 -1V1"/><text y="-0.76">from above</text>`;
    pad.append(this.#svg, this.#plan);
  }

  // `pending` is how far a drag has yet to take the hand.
  show(state, pending) {
    this.#svg.style.display = this.#plan.style.display = state?.aim ? "" : "none";
    if (!state?.aim) return;
    const { point, table_m, goal, object } = state.aim;
    const onTable = ([x, y]) => [x, y, table_m];
    const [x, y] = this.#view.project(point).map((px) => Math.round(10 * px) / 10);
    const shapes = {
      ring: `M${x - 9} ${y}a9 9 0 1 0 18 0a9 9 0 1 0 -18 0`,
      plumb: this.#line([point, onTable(point)]),
      foot: this.#cross(onTable(point)),
      goal: goal ? this.#circle(goal) : "",
      spot: object ? this.#circle(onTable(object.at)) : "",
      pull: this.#line([point, point.map((value, axis) => value + pending[axis])]),
    };
    shapes.halo = Object.values(shapes).join("");
    for (const [name, shape] of Object.entries(shapes)) {
      if (this.#paths[name].getAttribute("d") !== shape) this.#paths[name].setAttribute("d", shape);
    }
    this.#placeOnPlan(".spot", object?.at, point);
    this.#placeOnPlan(".goal", goal, point);
    for (const svg of [this.#svg, this.#plan]) svg.classList.toggle("over", isOver(state.aim));
  }

  // The plan is a close-up from above, around the hand, and turned as the view is. What is beyond it waits at its edge.
  #placeOnPlan(selector, place, point) {
    const circle = this.#plan.querySelector(selector);
    circle.style.display = place ? "" : "none";
    if (!place) return;
    const [x, y] = this.#view.axes().right;
    const [dx, dy] = [place[0] - point[0], place[1] - point[1]];
    const scale = 1 / Math.max(PLAN_M, Math.hypot(dx, dy));
    circle.setAttribute("cx", (scale * (x * dx + y * dy)).toFixed(2));
    circle.setAttribute("cy", (scale * (y * dx - x * dy)).toFixed(2));
  }

  #line(points) {
    return `M${points.map((point) => this.#view.project(point).map((px) => px.toFixed(1)).join(" ")).join("L")}`;
  }

  #cross([x, y, z]) {
    return this.#line([[x - FOOT_M, y, z], [x + FOOT_M, y, z]]) + this.#line([[x, y - FOOT_M, z], [x, y + FOOT_M, z]]);
  }

  #circle([x, y, z]) {
    const angles = Array.from({ length: 25 }, (_, step) => (step * Math.PI) / 12);
    return this.#line(angles.map((angle) => [x + FOOT_M * Math.cos(angle), y + FOOT_M * Math.sin(angle), z]));
  }
}

const beside_m = ({ point, object }) => Math.hypot(point[0] - object.at[0], point[1] - object.at[1]);
const isOver = (aim) => Boolean(aim.object) && beside_m(aim) < OVER_M;

// The same in words, since the 3D view may be off.
export function describeAim(aim) {
  const cm = (metres) => `${Math.abs(100 * metres).toFixed(1)} cm`;
  if (!aim.object) return `The ring is ${cm(aim.point[2] - aim.table_m)} up.`;
  const above_m = aim.point[2] - aim.object.at[2];
  return `${aim.object.name}: ${cm(beside_m(aim))} aside, ${cm(above_m)} ${above_m < 0 ? "above" : "below"} the ring.`;
}
