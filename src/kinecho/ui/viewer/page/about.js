// What is said about a clip as a whole: its verdict, its worst moments, its panels and its notes.

import { $, STANDINGS, make, seconds, sentence } from "./dom.js";

const WORST = 4;

// `seek(at_s)` shows a moment, and `act(panel, act)` does what a panel offers.
export function showAbout(about, seek, act) {
  document.title = $("#player h1").textContent = about.name;
  $("#subtitle").textContent = sentence(about.subtitle);
  showVerdict(about.standing, STANDINGS[about.standing], about.remark);
  const point = ({ text, at_s, is_bad }) =>
    make("li", {}, make("button", { className: is_bad ? "bad" : "", onclick: () => seek(at_s) }, make("time", {}, seconds(at_s)), make("span", {}, sentence(text))));
  $("#verdict ol").replaceChildren(...about.causes.map(point));
  $("#worst ol").replaceChildren(...about.worst.slice(0, WORST).map(point));
  $("#worst").hidden = !about.worst.length;
  showSentences("#guesses", about.guesses);
  showSentences("#notes", about.notes);
  $("#shapes").hidden = !about.has_robot;
  showCards(about.cards, act);
}

function showSentences(section, sentences) {
  $(`${section} div`).replaceChildren(...sentences.map((text) => make("p", {}, text)));
  $(section).hidden = !sentences.length;
}

export function showVerdict(standing, word, remark) {
  $("#verdict").className = standing;
  $("#verdict h2").textContent = word;
  $("#verdict p").textContent = remark;
}

export function clearAbout(name) {
  $("#player h1").textContent = name;
  showVerdict("judging", "Opening…", "");
  for (const id of ["#subtitle", "#verdict ol", "#cards", "#photos", "#lanes", "#ruler", "#lines", "#troubles", "#clock"]) $(id).replaceChildren();
  $("#worst").hidden = $("#guesses").hidden = $("#notes").hidden = true;
}

// A card that has not changed is left alone, and with it whatever is being typed there.
function showCards(cards, act) {
  const shown = [...$("#cards").children];
  Object.entries(cards).forEach(([panel, card], index) => {
    const source = JSON.stringify({ ...card, spans: null });
    if (shown[index]?.source === source) return;
    const element = Object.assign(cardElement(card, (values) => act(panel, values)), { source });
    if (shown[index]) shown[index].replaceWith(element);
    else $("#cards").append(element);
  });
}

function cardElement({ title, text, buttons, fields }, act) {
  const button = ({ text, action, is_pressed }) => make("button", { ariaPressed: is_pressed, onclick: () => act({ action }) }, text);
  return make("section", {},
    make("h3", {}, title),
    buttons.length && make("div", { className: "buttons" }, ...buttons.map(button)),
    ...fields.map((field) => fieldElement(field, act)),
    text && make("p", {}, text));
}

function fieldElement({ name, action, text, choices }, act) {
  const options = [...new Set([...choices, text])].map((choice) => make("option", { disabled: !choices.includes(choice) }, choice));
  const input = choices.length ? make("select", {}, ...options) : make("input", { maxLength: 1000 });
  Object.assign(input, { value: text, ariaLabel: name, onchange: () => act({ action, text: input.value }) });
  return make("label", {}, make("span", {}, name), input);
}
