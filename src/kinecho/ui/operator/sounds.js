// The operator is watching the robot, so every change has a sound of its own. Each note is [hertz, seconds].

const TUNES = {
  lost: ["sawtooth", [440, 0.3], [311, 0.3], [440, 0.3], [311, 0.3]],
  stopped: ["sawtooth", [165, 0.7]],
  holding: ["square", [988, 0.12], [0, 0.06], [988, 0.12], [0, 0.06], [988, 0.12]],
  unwritten: ["square", [392, 0.2], [262, 0.2], [392, 0.2], [262, 0.2]],
  refused: ["square", [196, 0.1], [0, 0.05], [196, 0.1]],
  following: ["sine", [523, 0.09], [784, 0.16]],
  paused: ["sine", [784, 0.09], [523, 0.16]],
  started: ["triangle", [1319, 0.3]],
  good: ["triangle", [659, 0.1], [831, 0.1], [988, 0.1], [1319, 0.25]],
  bad: ["triangle", [392, 0.18], [330, 0.18], [262, 0.3]],
  step: ["sine", [1047, 0.1]],
};
const audio = new AudioContext();

// A browser allows sound only after a click or a key.
export const unmute = () => audio.state === "running" || audio.resume();
export const muted = () => audio.state !== "running";

// Of several things that happen at once, only the most urgent is heard.
export function play(...names) {
  const name = Object.keys(TUNES).find((name) => names.includes(name));
  if (!name || muted()) return;
  const [type, ...notes] = TUNES[name];
  let at = audio.currentTime;
  for (const [frequency, seconds] of notes) {
    if (frequency) {
      const tone = new OscillatorNode(audio, { type, frequency });
      const volume = new GainNode(audio, { gain: 0.3 });
      volume.gain.setTargetAtTime(0, at + seconds - 0.03, 0.008);
      tone.connect(volume).connect(audio.destination);
      tone.start(at);
      tone.stop(at + seconds);
    }
    at += seconds;
  }
}

export function announce(before, now) {
  if (before.phase !== now.phase) {
    play({ calibrated: "good", failed: "bad" }[now.phase], before.phase === "calibrating" && now.notice && "good");
  } else if (now.phase === "calibrating") {
    play((now.done > before.done || now.distance?.[1] > before.distance?.[1]) && "step");
  } else if (now.phase === "running") {
    const changed = now.cards.filter(({ who, mode }) => before.cards.some((was) => was.who === who && was.mode !== mode));
    const [takes, earlier] = [now.takes, before.takes];
    play(
      ...changed.map((card) => card.mode),
      now.refusals > before.refusals && "refused",
      takes.started > earlier.started && "started",
      takes.spoiled && !earlier.spoiled && "bad",
      now.task.done && !before.task.done && "step",
      now.cards.some((card, index) => card.cleared && !before.cards[index]?.cleared) && "step",
      takes.recorded && takes.unwritten && !earlier.unwritten && "unwritten",
      now.question && !before.question && "refused",
      takes.saved > earlier.saved && (takes.last?.kept ? "good" : "bad"),
      takes.failures > earlier.failures && "bad",
      !takes.recorded && takes.seconds === null && earlier.seconds !== null && "step",
    );
  }
}
