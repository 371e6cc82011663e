// The slider, and under it a lane for each figure and for each kind of stretch. All share one window of time.

import { $, make, seconds, sentence } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg", WIDTH = 1000, HEIGHT = 100;
const ZOOM = 4, NARROWEST_S = 0.5, TICK_PX = 64;

export class Timeline {
  #clock;
  #onMove;
  #about;
  #from_s;
  #to_s;

  // `onMove(panel, act)` hears of a stretch whose end was dragged.
  constructor(clock, onMove) {
    this.#clock = clock;
    this.#onMove = onMove;
    this.#from_s = clock.start_s;
    this.#to_s = Math.max(clock.end_s, clock.start_s + 0.01);
    const slider = $("#time");
    slider.oninput = () => clock.seek(slider.valueAsNumber);
    slider.onpointerdown = () => clock.seek(slider.valueAsNumber); // Or playing would pull the knob from the pointer.
    $("#zoom-in").onclick = () => this.#zoom(1 / ZOOM);
    $("#zoom-out").onclick = () => this.#zoom(ZOOM);
  }

  show(about) {
    this.#about = about;
    this.#draw();
  }

  // Put the playhead at a time, and move the window there if it is outside.
  point(at_s) {
    const width_s = this.#to_s - this.#from_s;
    if (at_s < this.#from_s || at_s > this.#to_s) this.#setWindow(at_s - 0.1 * width_s, width_s);
    $("#time").value = at_s;
    $("#time").ariaValueText = seconds(at_s);
    $("#lanes").style.setProperty("--now", this.#percent(at_s));
  }

  #zoom(factor) {
    const width_s = Math.max(factor * (this.#to_s - this.#from_s), NARROWEST_S), at_s = this.#clock.at_s;
    this.#setWindow(at_s - width_s / 2, width_s);
    this.point(at_s);
  }

  #setWindow(from_s, width_s) {
    const { start_s, end_s } = this.#clock;
    width_s = Math.max(Math.min(width_s, end_s - start_s), 0.01);
    this.#from_s = Math.max(Math.min(from_s, end_s - width_s), start_s);
    this.#to_s = this.#from_s + width_s;
    this.#draw();
  }

  #share = (at_s) => (at_s - this.#from_s) / (this.#to_s - this.#from_s);
  #percent = (at_s) => `${100 * this.#share(at_s)}%`;
  #sees = (start_s, end_s) => end_s >= this.#from_s && start_s <= this.#to_s;

  #timeAt(track, event) {
    const { left, width } = track.getBoundingClientRect();
    return this.#from_s + Math.min(Math.max((event.clientX - left) / width, 0), 1) * (this.#to_s - this.#from_s);
  }

  #draw() {
    const { spans, causes, cards, curves, standing } = this.#about, width_s = this.#to_s - this.#from_s;
    Object.assign($("#time"), { min: this.#from_s, max: this.#to_s });
    $("#zoom-out").disabled = width_s >= this.#clock.end_s - this.#clock.start_s - 1e-6;
    $("#zoom-in").disabled = width_s <= NARROWEST_S + 1e-6;
    $("#ruler").replaceChildren(...this.#ticks());
    const problems = [...this.#spans(spans), ...causes.map(({ text, at_s }) => this.#pin(sentence(text), at_s, "bad", 50))];
    const isJudged = ["keep", "reject", "redo"].includes(standing);
    $("#lanes").replaceChildren(
      ...(isJudged ? [this.#lane("Problems", spans.length || causes.length ? "" : "none", problems)] : []),
      ...Object.entries(cards).filter(([, card]) => card.spans.length).map(([panel, card]) => this.#lane(card.title, "", this.#spans(card.spans, panel))),
      ...curves.map((curve) => this.#curveLane(curve)),
    );
  }

  #ticks() {
    const rough_s = ((this.#to_s - this.#from_s) * TICK_PX) / Math.max($("#ruler").clientWidth, 200);
    const power = 10 ** Math.floor(Math.log10(rough_s));
    const step_s = power * [1, 2, 5, 10].find((factor) => factor * power >= rough_s);
    const first = Math.ceil(this.#from_s / step_s), count = Math.floor(this.#to_s / step_s) - first + 1;
    return Array.from({ length: Math.min(count, 50) }, (_, index) => (first + index) * step_s).map((at_s) =>
      make("span", { style: `left: ${this.#percent(at_s)}` }, `${Number(at_s.toFixed(3))} s`));
  }

  #lane(name, remark, children, isBad = false) {
    const track = make("div", { className: "track" }, ...children);
    const scrub = (event) => this.#clock.seek(this.#timeAt(track, event));
    track.onpointerdown = (event) => {
      if (event.target.closest("button, .handle")) return;
      track.setPointerCapture(event.pointerId);
      scrub(event);
    };
    track.onpointermove = (event) => event.target === track && track.hasPointerCapture(event.pointerId) && scrub(event);
    const title = make("span", { className: "name" }, make("span", {}, name), make("small", { className: isBad ? "bad" : "" }, remark));
    return make("div", { className: "lane" }, title, track);
  }

  #spans(spans, panel) {
    return spans.filter(({ start_s, end_s }) => this.#sees(start_s, end_s)).map((span) => {
      const title = `${sentence(span.text)}, from ${seconds(span.start_s)} to ${seconds(span.end_s)}`;
      const element = make("span", { className: `span ${span.tone}`, title }, make("span", {}, sentence(span.text)));
      this.#place(element, span);
      if (span.movable) {
        const ends = ["start_s", "end_s"].filter((end) => this.#sees(span[end], span[end]));
        element.append(...ends.map((end) => this.#handle(element, span, end, panel)));
      }
      return element;
    });
  }

  #place(element, { start_s, end_s }) {
    const left = Math.max(this.#share(start_s), 0), right = Math.min(this.#share(end_s), 1);
    Object.assign(element.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  }

  // While an end is dragged, the picture shows that moment.
  #handle(element, span, end, panel) {
    const handle = make("i", { className: `handle ${end}`, title: "Drag to move this end" });
    let moved = null;
    handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
    handle.onpointermove = (event) => {
      if (!handle.hasPointerCapture(event.pointerId)) return;
      const at_s = this.#timeAt(element.parentElement, event);
      const limited_s = end === "start_s" ? Math.min(at_s, span.end_s) : Math.max(at_s, span.start_s);
      moved = { id: span.id, start_s: span.start_s, end_s: span.end_s, [end]: limited_s };
      this.#place(element, moved);
      this.#clock.seek(limited_s);
    };
    handle.onpointerup = () => (moved ? this.#onMove(panel, { action: "move", ...moved }) : this.#clock.seek(span[end]));
    handle.onpointercancel = () => this.#draw();
    return handle;
  }

  #pin(text, at_s, tone, topPercent) {
    if (!this.#sees(at_s, at_s)) return null;
    const title = `${text}, at ${seconds(at_s)}`, style = `left: ${this.#percent(at_s)}; top: ${topPercent}%`;
    return make("button", { className: `pin ${tone}`, title, ariaLabel: title, style, onclick: () => this.#clock.seek(at_s) });
  }

  // What is above the curve's tolerance is drawn in red.
  #curveLane({ name, amount, tolerance, t, values }) {
    const peak = Math.max(...values.map((value) => value ?? 0)), top = 1.25 * Math.max(peak, tolerance);
    const y = (value) => HEIGHT * (1 - value / top), x = (row) => (WIDTH * this.#share(t[row])).toFixed(1);
    const outline = values.map((value, row) => {
      if (value === null) return "";
      const opening = (values[row - 1] ?? null) === null ? `M${x(row)} ${HEIGHT}` : "";
      return `${opening}L${x(row)} ${y(value).toFixed(1)}${(values[row + 1] ?? null) === null ? `V${HEIGHT}` : ""}`;
    }).join("");
    const above = svg("svg", { class: "above", width: WIDTH, height: y(tolerance) }, svg("path", { d: outline }));
    const line = svg("line", { x2: WIDTH, y1: y(tolerance), y2: y(tolerance) });
    const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" }, svg("path", { d: outline }), above, line);
    const pin = peak > 0 && this.#pin(`${name}, ${amount}`, t[values.indexOf(peak)], peak > tolerance ? "bad" : "", y(peak));
    return this.#lane(name, peak > 0 ? amount : "none", [plot, pin], peak > tolerance);
  }
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
