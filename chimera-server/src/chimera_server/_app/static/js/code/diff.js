// A diff, file by file.

import { h } from "../dom.js";
import { badge, fold } from "../widgets.js";

const MOST_OPEN_LINES = 200;
const SIGNS = { added: "+", removed: "−", same: "", gap: "⋯" };

export function drawFiles(files = []) {
  return files.map((file) =>
    file.change === "remark" ? h("p.notice", file.path) : drawFile(file),
  );
}

function drawFile({ path, change, lines, totals }) {
  const count = (wanted) => totals?.[wanted] ?? lines.filter(([kind]) => kind === wanted).length;
  const heading = [
    h("span.path", path),
    change !== "modified" && badge("plain", change === "added" ? "New" : "Deleted"),
    h("span.badge.warn.if-undone", "Undone"),
    h("span.counts", h("ins", `+${count("added")}`), h("del", `−${count("removed")}`)),
  ];
  const table = h("table", { "aria-label": `Changes to ${path}` }, h("tbody", lines.map(drawLine)));
  return fold("diff", `file ${path}`, heading, table, lines.length <= MOST_OPEN_LINES);
}

function drawLine([kind, before, after, text]) {
  const numbers = [before, after].map((number) => h("td.number", `${number ?? ""}`));
  return h(`tr.${kind}`, numbers, h("td.sign", SIGNS[kind]), h("td", text));
}
