// The navigation, and which screen the address asks for.

import { codeScreen } from "./code/screen.js";
import { costScreen } from "./cost/screen.js";
import { fill, h } from "./dom.js";
import { capitalised } from "./format.js";
import { icon } from "./icons.js";
import { settingsScreen } from "./settings/screen.js";
import { switchTheme } from "./theme.js";
import { iconButton } from "./widgets.js";
import { workScreen } from "./work/screen.js";

const PAGES = { cost: costScreen, work: workScreen, settings: settingsScreen };
const WAITS = { asking: "Approval needed", inquiring: "Answer needed" };

export function openShell(root, status) {
  const link = (name) => h("a", { href: `#/${name}` }, icon(name), h("span", capitalised(name)));
  const links = Object.fromEntries(["code", ...Object.keys(PAGES)].map((n) => [n, link(n)]));
  const other = h(".screen");
  let leaving = new AbortController();
  let [current, asking] = ["code", ""];

  const entitle = () => {
    document.title = `${asking || capitalised(current)} · Chimera`;
  };
  // Code stays alive behind the other screens, so that a question is noticed from any of them.
  const code = codeScreen(status, (activity) => {
    asking = Object.values(activity)
      .map((doing) => WAITS[doing])
      .find(Boolean);
    links.code.classList.toggle("asking", Boolean(asking));
    entitle();
  });

  function route() {
    if (location.hash.startsWith("#ticket=")) return;
    const [, name, thread] = location.hash.match(/^#\/(\w+)\/?(.*)/) ?? [];
    current = Object.hasOwn(PAGES, name) ? name : "code";
    leaving.abort();
    leaving = new AbortController();
    for (const [own, a] of Object.entries(links)) a.ariaCurrent = own === current ? "page" : null;
    code.element.hidden = current !== "code";
    other.hidden = current === "code";
    fill(other, PAGES[current]?.(leaving.signal));
    if (current === "code") code.open(decodeURIComponent(thread ?? ""));
    else other.querySelector("h1").focus();
    entitle();
  }

  const logo = h("img", { src: "icon.svg", alt: "Chimera", width: 32, height: 32 });
  const theme = iconButton("theme", "Switch between light and dark", switchTheme);
  const rail = h("nav.rail", { "aria-label": "Screens" }, logo, Object.values(links), theme);
  fill(root, h(".shell", rail, h("main", code.element, other)));
  addEventListener("hashchange", route);
  route();
}
