// Putting a status on the page.

import { showButtons } from "./buttons.js";
import { $, capital, list, write } from "./dom.js";

const FULL_FORCE_N = 10;

const cells = (row, ...texts) => texts.forEach((text, index) => write(row.children[index], text));
const percent = (share) => `${Math.round(100 * share)}%`;

export function show(status) {
  const { phase, story } = status;
  const isRunning = phase === "running";
  document.body.dataset.phase = phase;
  for (const part of document.querySelectorAll("[data-in]")) part.hidden = !part.dataset.in.split(" ").includes(phase);
  for (const name of ["title", "operator", "driver", "question", "trouble", "notice"]) write($(`#${name}`), status[name] ?? "");
  write($("#badge"), { running: status.real ? "REAL ROBOT" : status.shift ? "No robot" : "Simulated", waiting: "" }[phase] ?? "No robot moves");
  $("#badge").classList.toggle("real", Boolean(status.real));
  $("#story").hidden = !story;
  $("#cards").hidden = Boolean(story) || !isRunning;
  $("#prompt").hidden = Boolean(story) || isRunning;
  $("#task").hidden = !status.task?.text;
  if (story) showStory(story);
  if (isRunning) showRun(status);
  else showPrompt(status);
  if (status.steps) showCalibration(status);
  showButtons(status);
}

function showStory({ heading, text, tone }) {
  write($("#story h1"), heading);
  write($("#story p"), text);
  $("#story").className = tone;
}

function showPrompt({ phase, prompt }) {
  const [first, ...rest] = prompt.split(/(?<=\.) /);
  const heading = { calibrated: "Calibrated", failed: "The calibration failed" }[phase];
  write($("#prompt h1"), heading ?? first, 45);
  write($("#prompt p"), heading ? prompt : rest.join(" "), 140);
}

function showCalibration({ phase, steps, done, begun, distance, findings }) {
  list($("#steps"), "#row", steps, (row, step, index) => {
    cells(row, index < done && phase !== "failed" ? "✓" : "", step.name, step.text);
    row.className = phase === "failed" ? "" : index < done ? "done" : index === done && begun ? "now" : "";
  });
  list($("#findings"), "#row", findings, (row, text) => cells(row, text));
  $("#findings").hidden = !findings.length;
  $("#distance").hidden = phase !== "calibrating";
  const [moved, wanted] = distance ?? [0, 0];
  write($("#distance h2"), wanted ? `${moved} of ${wanted} cm` : `${moved} cm`);
  $("#distance").style.setProperty("--share", Math.min(moved / 20, 1));
  $("#distance").classList.toggle("returning", !wanted);
}

function showRun(status) {
  const [pace, wanted] = status.pace;
  write($("#pace"), `Speed ${percent(pace)}${pace === wanted ? "" : ` (${percent(wanted)} once still)`}`);
  list($("#cards"), "#card", status.cards, (card, { who, mode, label, why, note, cleared }) => {
    card.classList.toggle("cleared", cleared);
    card.dataset.mode = mode;
    write($("small", card), capital(who));
    write($("span", card), label ?? (who === "policy" && mode === "following" ? "driving" : mode));
    write($("p", card), why, note ? 40 : 90);
    write($(".note", card), note);
  });
  showTask(status.task);
  showTakes(status.takes, status.shift);
  list($("#sides"), "#side", status.sides.filter(({ joint, coil, forces }) => joint || coil || forces), showSide);
  list($("#devices"), "#row", status.devices, (row, { name, rate, age, bad }) => {
    cells(row, name, rate, age);
    row.classList.toggle("bad", bad);
  });
  list($("#cameras"), "#camera", status.cameras, (figure, name) => write($("figcaption", figure), name));
  $("#help").hidden = !status.gloves || status.shift || Boolean(status.takes.started || status.story);
  Object.assign($("#stand-ins"), { hidden: !status.looks.length, title: status.looks.join("\n") });
  $("#legend span").hidden = status.steered; // Whoever steers has no hand to draw.
  $("#target").hidden = $("#shapes").hidden = status.shift;
}

function showTask({ text, stages, done }) {
  write($("#task b"), text);
  list($("#stages"), "#chip", stages, (chip, { name, reached }) => {
    write(chip, reached ? `✓ ${name}` : name);
    chip.classList.toggle("reached", reached);
  });
  write($("#done"), done === null ? "" : done ? "✓ Done" : "Not done");
  $("#done").classList.toggle("reached", Boolean(done));
}

function showTakes({ number, seconds, recorded, unwritten, spoiled, failures, kept, goal, last, remark }, isShift) {
  const clock = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  let take = ["running", `● Take ${number} · ${clock}`, ""];
  if (seconds === null) take = ["idle", "No take is running", `The next is take ${number + 1}.`];
  else if (unwritten) take = ["warning", "NOT RECORDING", `Take ${number}: ${unwritten}.`];
  else if (spoiled) take = ["warning", `● Take ${number} is spoiled · ${clock}`, `${capital(spoiled)}. Discard it, and start another.`];
  $("#take").className = take[0];
  cells($("#take"), ...take.slice(1));

  const count = goal ? `${kept} of ${goal} kept${kept >= goal ? " ✓" : ""}` : `${kept} kept`;
  write($("#tally h2"), !recorded ? "Not recording" : isShift ? "Cycles are cut afterward" : count);
  $("#tally .meter").hidden = !(goal && recorded);
  $("#tally .meter").style.setProperty("--share", Math.min(kept / (goal ?? 1), 1));
  const lost = failures ? `Takes that could not be written whole: ${failures}. ` : "";
  write($("#last"), lost + (last?.text ?? ""));
  $("#last").className = failures || !last?.kept ? "bad" : "kept";
  write($("#remark"), recorded ? remark : "To save takes, start with --record DIR.");
}

function showSide(element, { side, joint, coil, forces }) {
  write($("h3", element), side);
  for (const [part, gauge] of [[$(".joint", element), joint], [$(".coil", element), coil]]) {
    part.hidden = !gauge;
    if (!gauge) continue;
    cells(part, gauge.name, gauge.text);
    part.style.setProperty("--share", gauge.share);
    part.classList.toggle("near", gauge.near);
  }
  $(".touch", element).hidden = !forces;
  if (!forces) return;
  const known = forces.filter((force) => force !== null);
  const atLeast = known.length < forces.length ? "≥ " : "";
  write($(".touch span", element), known.length ? `${atLeast}${Math.max(...known).toFixed(1)} N` : "unknown");
  const asOnTheHand = side === "left" ? [...forces].reverse() : forces;
  list($(".bars", element), "#bar", asOnTheHand, (bar, force) => {
    bar.classList.toggle("unknown", force === null);
    bar.style.setProperty("--share", Math.min((force ?? 0) / FULL_FORCE_N, 1));
  });
}
