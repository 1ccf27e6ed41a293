// The start: redeem the link, see the first run through, and open the screens.

import { enter, get, LOCKED } from "./api.js";
import { fill, h } from "./dom.js";
import { firstRun } from "./first-run.js";
import { openShell } from "./shell.js";
import { applyTheme } from "./theme.js";
import { callout } from "./widgets.js";

const root = document.getElementById("app");
const ticket = () => location.hash.match(/^#ticket=(.+)/)?.[1];

async function start() {
  const given = ticket();
  if (given) {
    history.replaceState(null, "", "/");
    await enter(given).catch(() => {}); // This browser may have a key already; the next call tells.
  }
  if (!(await get("status")).model) await firstRun(root);
  openShell(root, await get("status"));
}

addEventListener("locked", () => {
  for (const element of [root, ...document.querySelectorAll("dialog")]) element.remove();
  document.getElementById("locked").hidden = false;
});
addEventListener("hashchange", () => ticket() && location.reload());

applyTheme();
start().catch((error) => {
  if (error.status !== LOCKED) fill(root, h("main.welcome", callout("bad", error.message)));
});
