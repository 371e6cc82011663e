// The address's fragment names the file that is open. With none, the folder is listed.

import { $, warn } from "./dom.js";
import { neighbours, showFolder } from "./folder.js";
import { control } from "./link.js";
import { showPlayer } from "./player.js";

let leaving = new AbortController();

async function show(hasFolder) {
  leaving.abort();
  leaving = new AbortController();
  const key = hasFolder ? location.hash.slice(1) : "", isList = hasFolder && !key;
  warn();
  $("#folder").hidden = !isList;
  $("#player").hidden = isList;
  $("#back").hidden = !hasFolder;
  for (const [id, other] of Object.entries(neighbours(key))) {
    Object.assign($(`#${id}`), { href: `#${other}`, hidden: !other });
  }
  await (isList ? showFolder(leaving.signal) : showPlayer(key, leaving.signal));
}

addEventListener("unhandledrejection", ({ reason }) => warn(reason.message));
const { folder } = await control.ask({ ask: "list" });
addEventListener("hashchange", () => show(folder !== null));
show(folder !== null);
