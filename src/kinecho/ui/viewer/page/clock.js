// The one clock of a clip. The picture, the slider and the timeline all follow it, so that they cannot disagree.

export class Clock {
  speed = 1;
  #at_s;
  #since = null; // While it plays, when it was at `#at_s`.
  #onChange;

  constructor(start_s, end_s, onChange) {
    Object.assign(this, { start_s, end_s });
    this.#at_s = start_s;
    this.#onChange = onChange;
  }

  get isPlaying() {
    return this.#since !== null;
  }

  // At its end, it starts over.
  get at_s() {
    if (!this.isPlaying) return this.#at_s;
    const played_s = this.#at_s - this.start_s + (this.speed * (performance.now() - this.#since)) / 1000;
    return this.start_s + (played_s % (this.end_s - this.start_s || 1));
  }

  play(speed = this.speed) {
    this.#at_s = this.at_s;
    this.speed = speed;
    this.#since = performance.now();
    this.#onChange();
  }

  // Stop at a time.
  seek(at_s) {
    this.#at_s = Math.min(Math.max(at_s, this.start_s), this.end_s);
    this.#since = null;
    this.#onChange();
  }
}
