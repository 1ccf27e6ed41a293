// A diff, file by file.

import { h } from "../dom.js";
import { badge, button, fold } from "../widgets.js";

const MOST_OPEN_LINES = 200;
const MOST_OPEN_FILES = 20;
const LINES_AT_ONCE = 500;
const SIGNS = { added: "+", removed: "−", same: "", gap: "⋯" };

export function drawFiles(files = []) {
  return files.map((file, place) =>
    file.change === "remark" ? h("p.notice", file.path) : drawFile(file, place),
  );
}

function drawFile({ path, change, lines, totals }, place) {
  const count = (wanted) => totals?.[wanted] ?? lines.filter(([kind]) => kind === wanted).length;
  const heading = [
    h("span.path", path),
    change !== "modified" && badge("plain", change === "added" ? "New" : "Deleted"),
    h("span.badge.warn.if-undone", "Undone"),
    h("span.counts", h("ins", `+${count("added")}`), h("del", `−${count("removed")}`)),
  ];

  // Rows are made only when they are wanted: thousands of them would freeze the page.
  const rows = h("tbody");
  const more = button("quiet", "Show more", addRows, { hidden: true });
  function addRows() {
    const drawn = rows.childElementCount;
    rows.append(...lines.slice(drawn, drawn + LINES_AT_ONCE).map(drawLine));
    more.hidden = rows.childElementCount === lines.length;
  }

  const table = h("table", { "aria-label": `Changes to ${path}` }, rows);
  const open = lines.length <= MOST_OPEN_LINES && place < MOST_OPEN_FILES;
  const element = fold("diff", `file ${path}`, heading, [table, more], open);
  element.dataset.path = path;
  if (open) addRows();
  else element.addEventListener("toggle", addRows, { once: true });
  return element;
}

function drawLine([kind, before, after, text]) {
  const numbers = [before, after].map((number) => h("td.number", `${number ?? ""}`));
  return h(`tr.${kind}`, numbers, h("td.sign", SIGNS[kind]), h("td", text));
}
