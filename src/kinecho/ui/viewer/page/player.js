// Playing one clip. It asks for the clock's moment, draws it, and only then asks for the next.

import { clearAbout, showAbout, showVerdict } from "./about.js";
import { Clock } from "./clock.js";
import { $, make, seconds, sentence, warn } from "./dom.js";
import { View } from "./drawing/view.js";
import { control, moments, sleep } from "./link.js";
import { Timeline } from "./timeline.js";

const POLL_MS = 500, FRAME_MS = 1000 / 60, LONGEST_DRAW_MS = 10_000, LATE_S = 0.25, LEAP_S = 1;

export async function showPlayer(key, signal) {
  clearAbout(new URLSearchParams(`name=${key}`).get("name"));
  let about;
  try {
    about = await control.ask({ ask: "about", key, is_first: true });
  } catch (error) {
    return signal.aborted || showVerdict("broken", "Cannot be opened", error.message);
  }
  if (!signal.aborted) await new Player(key, about, signal).run();
}

class Player {
  #key;
  #signal;
  #about;
  #aboutText = "";
  #clock;
  #timeline;
  #view = new View($("#view"), { rests: false });
  #drawn_s; // The time of the picture that is drawn.
  #isStale = true;
  #wake = () => {};

  constructor(key, about, signal) {
    this.#key = key;
    this.#signal = signal;
    this.#drawn_s = about.start_s;
    this.#clock = new Clock(about.start_s, about.end_s, () => this.#changed());
    this.#timeline = new Timeline(this.#clock, (panel, act) => this.#act(panel, act));
    this.#showAbout(about);
    this.#listen();
    signal.addEventListener("abort", () => {
      this.#view.close();
      this.#wake();
    });
  }

  run() {
    this.#clock.play(Number($("#speed").value));
    return Promise.all([this.#play(), this.#poll()]);
  }

  async #play() {
    for (let is_first = true; !this.#signal.aborted; is_first = false) {
      this.#isStale = false;
      const request = { ask: "moment", key: this.#key, at_s: this.#clock.at_s, collision: $("#shapes input").checked, is_first };
      const reply = await moments.ask(request).catch((error) => {
        this.#clock.seek(request.at_s); // A damaged stretch stops the playing. Other moments can still be chosen.
        this.#isStale = false;
        warn(error.message);
      });
      if (this.#signal.aborted) return;
      if (reply) await Promise.all([this.#showMoment(reply), sleep(FRAME_MS)]);
      if (this.#signal.aborted) return;
      $("#stage").ariaBusy = this.#isStale && !this.#clock.isPlaying;
      if (!this.#clock.isPlaying && !this.#isStale) await new Promise((resolve) => (this.#wake = resolve));
    }
  }

  async #poll() {
    while (this.#about.is_busy) {
      await sleep(POLL_MS);
      const about = this.#signal.aborted ? null : await control.ask({ ask: "about", key: this.#key });
      if (this.#signal.aborted) return;
      this.#showAbout(about);
    }
  }

  async #act(panel, act) {
    warn();
    const wasBusy = this.#about.is_busy;
    $("#cards").ariaBusy = true;
    try {
      const about = await control.ask({ ask: "act", key: this.#key, panel, act: { at_s: this.#clock.at_s, ...act } });
      if (!this.#signal.aborted) this.#showAbout(about);
    } catch (error) {
      warn(error.message);
      $("#cards").replaceChildren(); // What was typed or dragged was not saved, so it must not stay.
    }
    $("#cards").ariaBusy = false;
    if (this.#signal.aborted) return;
    this.#aboutText = "";
    this.#showAbout(this.#about);
    if (!wasBusy) await this.#poll();
  }

  #showAbout(about) {
    this.#about = about;
    const text = JSON.stringify({ ...about, is_busy: null });
    if (text === this.#aboutText) return;
    this.#aboutText = text;
    showAbout(about, (at_s) => this.#jump(at_s), (panel, act) => this.#act(panel, act));
    this.#timeline.show(about);
  }

  #jump(at_s) {
    this.#clock.seek(at_s);
    $("#stage").scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  #changed() {
    $("#play").textContent = this.#clock.isPlaying ? "Pause" : "Play";
    this.#timeline.point(this.#clock.at_s);
    $("#stage").ariaBusy = true; // A picture that is slow to follow fades, so that it does not pass for this moment's.
    this.#isStale = true;
    this.#wake();
  }

  // The time under the picture is that picture's own. The slider takes it too, unless a person has moved it since.
  #showMoment(bytes) {
    const length = new DataView(bytes).getUint32(0, true);
    const { at_s, troubles, lines, photos } = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length)));
    let start = 4 + length;
    photos.forEach((photo, index) => showPhoto(index, photo, bytes.slice(start, (start += photo.bytes))));
    this.#drawn_s = at_s;
    $("#clock").replaceChildren(make("b", {}, seconds(at_s)), ` of ${seconds(this.#clock.end_s)}`);
    if (!this.#isStale) this.#timeline.point(at_s);
    $("#lines").textContent = lines.map(sentence).join("\n");
    const chip = ([trouble, links]) => make("p", { className: trouble }, make("b", {}, sentence(trouble)), ` ${links.join(", ")}`);
    $("#troubles").replaceChildren(...Object.entries(troubles).map(chip));
    return start < bytes.byteLength && Promise.race([this.#view.show(bytes.slice(start)), sleep(LONGEST_DRAW_MS)]);
  }

  #listen() {
    const clock = this.#clock, on = (target, type, listener) => target.addEventListener(type, listener, { signal: this.#signal });
    const toggle = () => (clock.isPlaying ? clock.seek(this.#drawn_s) : clock.play(Number($("#speed").value)));
    on($("#play"), "click", toggle);
    on($("#speed"), "change", ({ target }) => clock.isPlaying && clock.play(Number(target.value)));
    on($("#shapes input"), "change", () => this.#changed());
    on(window, "resize", () => this.#timeline.show(this.#about));
    on(window, "keydown", (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select, #cards input")) return;
      if (direction) {
        const from_s = clock.isPlaying ? this.#drawn_s : clock.at_s;
        clock.seek(from_s + direction * (event.shiftKey ? LEAP_S : this.#about.step_s));
      } else if (event.key === " " && !event.target.matches("button, [type=checkbox]")) toggle();
      else return;
      event.preventDefault();
    });
  }
}

function showPhoto(index, { camera, away_s }, jpeg) {
  const photos = $("#photos");
  const figure = photos.children[index] ?? photos.appendChild(make("figure", {}, make("img", { alt: "This picture cannot be shown." }), make("figcaption")));
  const [image, caption] = figure.children;
  caption.textContent = away_s > LATE_S ? `${camera}: this picture is ${away_s.toFixed(1)} s away` : camera;
  if (jpeg.byteLength) {
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" }));
  }
}
