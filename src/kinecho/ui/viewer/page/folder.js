// A folder's list, worst first.

import { $, STANDINGS, duration, make, sentence, warn } from "./dom.js";
import { control, sleep } from "./link.js";

const PAGE_ROWS = 100, POLL_MS = 700;
const FILTERS = { All: [], "With problems": ["broken", "failed", "reject", "redo"], "To keep": ["keep"] };
const LABELS = [["Keep", "keep", true], ["Redo", "redo", false]];
const TALLY = {
  broken: "broken", failed: "failed", reject: "rejected", redo: "to redo",
  keep: "to keep", unjudged: "not judged", other: "other", judging: "still being read",
};

const query = { standings: [], search: "", start: 0 };
let rows = [], shownText = "";

// The playable rows on either side of one, in the list as it was last seen.
export function neighbours(key) {
  const keys = rows.filter((row) => row.can_play).map((row) => row.key), at = keys.indexOf(key);
  return { previous: at < 0 ? undefined : keys[at - 1], next: at < 0 ? undefined : keys[at + 1] };
}

export async function showFolder(signal) {
  let isBusy = await refresh({ is_first: true });
  while (isBusy) {
    await sleep(POLL_MS);
    if (signal.aborted) return;
    // Rows must not move under a pointer that is about to press one of their buttons.
    if (!$("#rows .labels:hover")) isBusy = await refresh();
  }
}

async function refresh(more = {}) {
  const reply = await control.ask({ ask: "list", ...query, ...more });
  rows = reply.rows;
  document.title = $("#folder h1").textContent = reply.folder;
  showTally(reply.counts);
  $("#checking").hidden = !reply.is_busy || Boolean(reply.counts.judging);
  const text = JSON.stringify(rows);
  if (text !== shownText) {
    $("#rows").replaceChildren(...(rows.length ? rows.map(rowElement) : [make("li", { className: "empty" }, "Nothing matches.")]));
  }
  shownText = text;
  $("#pages").hidden = reply.total <= PAGE_ROWS && !query.start;
  $("#pages span").textContent = `${query.start + 1} to ${query.start + rows.length} of ${reply.total}`;
  $("#earlier").disabled = !query.start;
  $("#later").disabled = query.start + PAGE_ROWS >= reply.total;
  return reply.is_busy;
}

function showTally(counts) {
  const parts = Object.entries(TALLY).filter(([standing]) => counts[standing]).map(([standing, words]) => `${counts[standing]} ${words}`);
  $("#tally").textContent = `${parts.join(", ")}. The worst come first.`;
}

function rowElement(row) {
  const link = make(row.can_play ? "a" : "div", { className: "file" },
    make("span", { className: `standing ${row.standing}` }, STANDINGS[row.standing]),
    make("span", { className: "words" },
      make("b", {}, row.name),
      row.cause && make("span", { className: "cause" }, sentence(row.cause)),
      row.detail && make("small", {}, sentence(row.detail))),
    make("small", { className: "length" }, row.duration_s !== null && duration(row.duration_s)));
  if (row.can_play) link.href = `#${row.key}`;
  const element = make("li", {}, link);
  if (row.is_take) {
    const buttons = LABELS.filter(([, , label]) => !label || row.standing !== "broken").map(([text, action, label]) =>
      make("button", { ariaPressed: row.label === label, ariaLabel: `${text} ${row.name}`, onclick: () => relabel(element, row, action) }, text));
    element.append(make("span", { className: "labels" }, make("small", {}, "Label"), ...buttons));
  }
  return element;
}

// The row stays where it is, so that the next one does not slip under the pointer.
async function relabel(element, { key }, action) {
  warn();
  element.inert = true;
  try {
    const { row, counts } = await control.ask({ ask: "label", key, act: { action } });
    element.replaceWith(rowElement(row));
    shownText = "";
    showTally(counts);
  } finally {
    element.inert = false;
  }
}

function change(values) {
  Object.assign(query, { start: 0 }, values);
  for (const button of $("#filters").children) button.ariaPressed = `${FILTERS[button.textContent]}` === `${query.standings}`;
  refresh();
}

function turnPage(by) {
  change({ start: query.start + by * PAGE_ROWS });
  scrollTo(0, 0);
}

$("#filters").append(...Object.entries(FILTERS).map(([text, standings]) =>
  make("button", { ariaPressed: !standings.length, onclick: () => change({ standings }) }, text)));
$("#search").oninput = ({ target }) => change({ search: target.value });
$("#earlier").onclick = () => turnPage(-1);
$("#later").onclick = () => turnPage(1);
