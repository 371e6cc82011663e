// Building the page. Whatever comes from a file goes in as text, and never as markup.

export const $ = (selector) => document.querySelector(selector);

export const STANDINGS = {
  broken: "Broken", failed: "Failed", reject: "Reject", redo: "Redo",
  judging: "Judging…", unjudged: "Not judged", keep: "Keep", other: "Other",
};

// Children may be text. Those that are false or empty are left out.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// In seconds, as the terminal gives times.
export const seconds = (time) => `${time.toFixed(2)} s`;

export function duration(length) {
  const whole = Math.round(length);
  return length < 120 ? `${length.toFixed(1)} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

// Show a message until the next, or with no text, take it away.
export function warn(text = "") {
  Object.assign($("#alert"), { textContent: text, hidden: !text });
}
