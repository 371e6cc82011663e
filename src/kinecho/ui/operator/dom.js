// Writing into the page. Words only ever become text, never markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function write(element, text, long = Infinity) {
  if (element.textContent !== text) element.textContent = text;
  element.classList.toggle("long", text.length > long);
}

// Keep one copy of a template for each item.
export function list(parent, template, items, fill) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append($(template).content.firstElementChild.cloneNode(true));
  items.forEach((item, index) => fill(parent.children[index], item, index));
}
