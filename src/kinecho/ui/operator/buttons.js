// Which buttons are shown. One that would do nothing is not. The one for the usual next step is blue.

import { $, capital, write } from "./dom.js";
import { actionsOf } from "./keys.js";

export function showButtons(status) {
  const { useful, next } = (status.phase === "running" ? inRun : status.steps ? inCalibration : inWait)(status);
  for (const button of document.querySelectorAll("footer button, #quit")) {
    button.hidden = !useful.includes(button.id) || !status.actions.includes(button.dataset.action);
    button.classList.toggle("next", button.id === next);
  }
  $("#speed").hidden = status.phase !== "running" || status.shift || !status.actions.includes("faster");
  write($("#quit b"), status.steps && !status.story ? "Cancel" : "Quit");
  showKeys(status);
}

// Under a story, somebody else is driving, and the clutch takes over from them.
function nameClutch(status, text) {
  $("#clutch").dataset.action = status.following ? "freeze" : "clutch";
  write($("#clutch b"), status.story ? "Take over" : text);
}

function inWait(status) {
  nameClutch(status, "");
  return { useful: ["clutch", "quit", "stop"] };
}

function inCalibration(status) {
  const { phase, begun, story } = status;
  nameClutch(status, "");
  write($("#next b"), phase === "failed" ? "Try again" : begun ? "Take this pose now" : "Begin");
  if (story) return { useful: ["clutch", "quit"] };
  if (phase === "calibrated") return { useful: ["stop"] };
  return begun && phase !== "failed" ? { useful: ["next", "again", "quit"] } : { useful: ["next", "quit"], next: "next" };
}

function inRun(status) {
  const { cards, following, takes, story } = status;
  const isStopped = cards.some((card) => card.mode === "stopped");
  const policy = cards.find((card) => card.who === "policy");
  const isTaking = takes.seconds !== null;
  nameClutch(status, following ? "Pause" : policy?.mode === "following" ? "Take over" : "Engage");
  if (story) {
    const isOver = story.tone !== "plain";
    return { useful: ["clutch", "quit", isStopped ? "reset" : !isOver && "stop"], next: isStopped ? "reset" : isOver && "clutch" };
  }
  if (status.shift) return { useful: ["quit"] }; // It records by itself, and there is no robot to engage or stop.
  const useful = ["reset", "stop", "quit", ...(isTaking ? ["success", "failure", "discard"] : ["start"])];
  if (policy) useful.push("go");
  if (cards.some((card) => card !== policy)) useful.push("clutch");

  if (isStopped) return { useful, next: "reset" };
  if (policy) return { useful, next: policy.mode !== "following" && "go" };
  if (takes.spoiled) return { useful, next: "discard" };
  if (!following) return { useful, next: "clutch" };
  if (!isTaking) return { useful, next: "start" };
  return { useful, next: status.task.done !== false && "success" };
}

// Each button names the keys that would press it just now, so Enter and Space move with the focus.
function showKeys(status) {
  const isRunning = status.phase === "running";
  const meanings = {
    take: isRunning ? (status.takes.seconds === null ? "start" : "success") : "take",
    clutch: isRunning || status.story ? $("#clutch").dataset.action : "take",
  };
  for (const button of document.querySelectorAll("footer button, #quit")) {
    const presses = (key) => actionsOf(key, status).some((action) => (meanings[action] ?? action) === button.dataset.action);
    write($("kbd", button), Object.keys(status.keys).filter(presses).map(capital).join(" or "));
  }
}
