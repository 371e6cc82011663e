// A 3D view inside an element. A worker does all the drawing, so however slow that is, no key or button waits for it.

import { Camera, along, dot } from "./camera.js";

const ORBIT_RAD_PER_PX = 0.006, ZOOM_PER_PX = 0.0012, MAX_PIXEL_RATIO = 2, RETRY_MS = 1000;
const CANNOT_DRAW = "This browser cannot draw the 3D view. Everything else works.";

export class View {
  #element;
  #camera = new Camera();
  #canvas = document.createElement("canvas");
  #labels = document.createElement("div");
  #worker = new Worker(new URL("renderer.js", import.meta.url), { type: "module" });
  #header = null; // That of the newest frame.
  #undrawn = []; // For each frame that the worker has, what to call once it is drawn.
  #isVisible = true;
  #pointers = new Map();
  #listening = new AbortController();
  #resizing = new ResizeObserver(() => this.#aim());

  // The element must be positioned. A drag on it orbits, a drag with Shift or two fingers pans, and the wheel zooms.
  // One that shares its machine with no robot need not rest after a slow frame.
  constructor(element, { rests = true } = {}) {
    this.#worker.postMessage({ rests });
    this.#element = element;
    this.#canvas.style.cssText = "position: absolute; width: 100%; height: 100%; object-fit: cover; touch-action: none; cursor: grab";
    this.#labels.style.cssText = "position: absolute; inset: 0; overflow: hidden; pointer-events: none";
    element.prepend(this.#canvas, this.#labels);
    this.#worker.onmessage = ({ data: frames }) => this.#undrawn.splice(0, frames).forEach((resolve) => resolve());
    this.#worker.onerror = () => this.#labels.replaceChildren(label(CANNOT_DRAW, "50%", "50%"));
    this.#resizing.observe(element);
    this.#listen();
  }

  // Draw a frame from `FrameEncoder`. The promise is kept once the view is ready for another.
  show(frame) {
    const length = new DataView(frame).getUint32(0, true);
    const header = JSON.parse(new TextDecoder().decode(new Uint8Array(frame, 4, length)));
    const changed = (key) => JSON.stringify(header[key]) !== JSON.stringify(this.#header?.[key]);
    if (!this.#header) {
      const canvas = this.#canvas.transferControlToOffscreen();
      this.#worker.postMessage({ canvas }, [canvas]);
    }
    const isNewView = changed("view"), hasNewLabels = changed("labels");
    this.#header = header;
    if (isNewView) this.recentre();
    else if (hasNewLabels) this.#placeLabels();
    this.#worker.postMessage({ header, frame, start: 4 + length }, [frame]);
    return new Promise((resolve) => this.#undrawn.push(resolve));
  }

  // Show the frames of a `PictureSocket`, until the signal is aborted. A hidden tab asks for none.
  stream(url, signal) {
    if (signal.aborted) return;
    const socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
    const close = () => socket.close();
    const askForMore = () => socket.readyState === WebSocket.OPEN && socket.send("drawn");
    signal.addEventListener("abort", close);
    socket.onmessage = ({ data }) => this.show(data).then(() => requestAnimationFrame(askForMore));
    socket.onclose = () => {
      signal.removeEventListener("abort", close);
      setTimeout(() => this.stream(url, signal), RETRY_MS);
    };
  }

  // A view that is not visible keeps its camera, and draws only the frames that it is still shown.
  set visible(isVisible) {
    this.#isVisible = isVisible;
    this.#canvas.hidden = this.#labels.hidden = !isVisible;
    this.#aim();
  }

  // Put the camera back where the picture first had it.
  recentre() {
    if (this.#header) this.#camera.place(this.#header.view.eye, this.#header.view.look_at);
    this.#aim();
  }

  // The camera's `right`, `up` and `forward` in the world, and `metres_per_px` at the point that it looks at.
  axes() {
    return this.#camera.frame(Math.max(this.#element.clientWidth, 1), Math.max(this.#element.clientHeight, 1));
  }

  // Where a point of the world is in the element, in pixels from its top left.
  project(point) {
    const { eye, right, up, forward, focal_px, width, height } = this.axes();
    const ray = along(along(point, this.#header?.origin ?? [0, 0, 0], -1), eye, -1);
    const scale = focal_px / Math.max(dot(ray, forward), 1e-6);
    return [width / 2 + scale * dot(ray, right), height / 2 - scale * dot(ray, up)];
  }

  close() {
    this.#listening.abort();
    this.#resizing.disconnect();
    this.#worker.terminate();
    this.#canvas.remove();
    this.#labels.remove();
  }

  #aim() {
    if (!this.#isVisible) return;
    this.#worker.postMessage({ camera: this.axes(), ratio: Math.min(devicePixelRatio, MAX_PIXEL_RATIO) });
    if (this.#header) this.#placeLabels();
  }

  #placeLabels() {
    const placed = ([text, point]) => label(text, ...this.project(point).map((px) => `${px}px`));
    this.#labels.replaceChildren(...Object.entries(this.#header.labels).map(placed));
  }

  #listen() {
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal: this.#listening.signal, passive: false });
    on(this.#element, "pointerdown", (event) => {
      if (!event.target.closest("button, a, input")) this.#pointers.set(event.pointerId, event);
    });
    on(window, "pointermove", (event) => this.#pointers.has(event.pointerId) && this.#drag(event));
    for (const type of ["pointerup", "pointercancel"]) on(window, type, (event) => this.#pointers.delete(event.pointerId));
    on(this.#element, "contextmenu", (event) => event.preventDefault());
    on(this.#canvas, "dblclick", () => this.recentre());
    on(this.#element, "wheel", (event) => {
      event.preventDefault();
      this.#camera.zoom(Math.exp(ZOOM_PER_PX * event.deltaY));
      this.#aim();
    });
  }

  #drag(now) {
    const before = this.#pointers.get(now.pointerId);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== before);
    this.#pointers.set(now.pointerId, now);
    const dx = now.clientX - before.clientX, dy = now.clientY - before.clientY;
    if (other) {
      const spread = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) + 1;
      this.#camera.zoom(spread(before) / spread(now));
      this.#pan(dx / 2, dy / 2);
    } else if (now.shiftKey) this.#pan(dx, dy);
    else this.#camera.orbit(-ORBIT_RAD_PER_PX * dx, ORBIT_RAD_PER_PX * dy);
    this.#aim();
  }

  #pan(dx, dy) {
    const { centre, right, up, metres_per_px } = this.axes();
    this.#camera.centre = along(along(centre, right, -dx * metres_per_px), up, dy * metres_per_px);
  }
}

function label(text, left, top) {
  const element = Object.assign(document.createElement("span"), { textContent: text, className: "label" });
  Object.assign(element.style, { position: "absolute", translate: "-50% -50%", left, top });
  return element;
}
