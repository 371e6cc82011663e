// What a key does. The server says what each is bound to. Enter and Space go to the focused button, if there is one.

const KEY_NAMES = { " ": "space", escape: "esc" };
const PRESSING_KEYS = ["enter", "space"];
// With Ctrl, these open a find bar or a dialog, which would take Esc and Space away from the page.
const DIALOG_KEYS = ["d", "f", "g", "o", "p", "s"];
// The buttons that set nothing going.
const CALMING = ["success", "failure", "abort", "slower"];

export function keyName(event) {
  const typed = event.key.toLowerCase().replace(/^arrow/, "");
  return KEY_NAMES[typed] ?? typed;
}

export const isModified = (event) => event.ctrlKey || event.metaKey || event.altKey;

export function focusedButton() {
  const element = document.activeElement;
  return element?.matches("button:enabled") && !element.closest("[hidden]") ? element : null;
}

// Enter and Space work the 3D view's switch if it has the focus, unless they are needed to halt the robot.
function isOnSwitch(name, status) {
  const bound = status.keys[name];
  const halts = bound === "stop" || (isMoving(status) && status.repeated[bound] === "freeze");
  return PRESSING_KEYS.includes(name) && focusedButton()?.role === "switch" && !halts;
}

const isMoving = (status) => status.cards?.some((card) => card.mode === "following");

// Whether the browser must not see this key. It would click a button, or open a dialog.
export function isOurs(event, status) {
  const name = keyName(event);
  if (isOnSwitch(name, status)) return false;
  if (name === "esc" || PRESSING_KEYS.includes(name)) return true;
  if (!isModified(event)) return name in status.keys;
  return status.phase === "running" && !event.altKey && DIALOG_KEYS.includes(name);
}

// The actions of a deliberate press, in order. Whatever has the focus, a key that halts the robot still does.
export function actionsOf(name, status) {
  if (isOnSwitch(name, status)) return [];
  const bound = status.keys[name];
  const focused = PRESSING_KEYS.includes(name) && focusedButton()?.dataset.action;
  if (!focused || bound === "stop") return bound ? [bound] : [];
  const halts = isMoving(status) && status.repeated[bound] === "freeze";
  if (!halts || ["stop", "freeze", "clutch"].includes(focused)) return [focused];
  return CALMING.includes(focused) ? [focused, "freeze"] : ["freeze"];
}

// The actions of a key that is held down, or is part of a shortcut. It can only halt the robot.
export function haltsOf(name, status) {
  const halts = [...actionsOf(name, status), status.keys[name]].map((action) => status.repeated[action]);
  return halts.filter(Boolean).slice(0, 1);
}
