// Bar charts, as plain elements whose sizes are custom properties.

import { threadAddress } from "../code/threads.js";
import { h } from "../dom.js";
import { counted, dollars, shortDay } from "../format.js";
import { badge, fold } from "../widgets.js";
import { costOf } from "./measures.js";

const TICKS = [1, 0.5, 0];

export function meter(value, max, label) {
  const attributes = { value, max: max || 1, "aria-label": label };
  return h(`progress.${value >= max * 0.9 ? "full" : ""}`, attributes);
}

/** The least round number that `value` fits under, and whose half is round too. */
function roundAbove(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

export function dayChart(days, measure, cap) {
  const most = Math.max(...days.map(measure.of));
  // A ceiling far above the bars would flatten them, so then only the legend names it.
  const drawsCap = cap !== null && cap <= most * 5;
  const top = roundAbove(Math.max(most, drawsCap ? cap * 1.05 : 0));
  const line = (kind, share, text) =>
    h(`.rule.${kind}`, { "--share": share }, text && h("span", text));
  const column = (day) => {
    const unpriced = day.unpriced_calls ? `, ${day.unpriced_calls} unpriced` : "";
    const title = `${shortDay(day.name)}: ${costOf(day)} · ${counted(day.calls, "call")}${unpriced}`;
    const full = cap !== null && day.usd >= cap * 0.9 ? "full" : "";
    const bar = measure.of(day) > 0 && h(`.bar.${full}`, { "--share": measure.of(day) / top });
    return h(".day", { title }, bar, unpriced && h("span.dot"));
  };
  const plot = h(
    ".plot",
    { role: "img", "aria-label": `${measure.name} by day. The table below has the figures.` },
    TICKS.map((share) => line("tick", share, measure.tick(top * share))),
    h(".days", days.map(column)),
    drawsCap && line("cap", cap / top),
  );
  const dates = [days[0], days[Math.floor(days.length / 2)], days.at(-1)];
  const legend = [
    cap !== null && h("span", drawsCap && h("span.dash"), `Daily ceiling, ${dollars(cap)}`),
    days.some((day) => day.unpriced_calls) && h("span", h("span.dot"), "Had unpriced calls"),
  ];
  return [
    plot,
    h(
      ".dates.muted",
      dates.map((day) => h("span", shortDay(day.name))),
    ),
    h(".legend.muted", legend),
    fold("aside", "table", "As a table", dayTable(days)),
  ];
}

function dayTable(days) {
  const row = (cell, values) =>
    h(
      "tr",
      values.map((value) => h(cell, `${value}`)),
    );
  const rows = days
    .filter((day) => day.calls)
    .map((day) => row("td", [shortDay(day.name), costOf(day), day.calls, day.unpriced_calls]));
  const head = row("th", ["Day", "Cost", "Calls", "Unpriced"]);
  return h("table.numbers", h("thead", head), h("tbody", rows.reverse()));
}

export function rankChart(rows, measure, unnamed, cap = null) {
  const most = Math.max(...rows.map(measure.of)) || 1;
  const draw = (row) => {
    const title = row.title || row.name || unnamed;
    const capped = cap !== null && row.own;
    return h(
      "li",
      row.own
        ? h("a.name", { href: threadAddress(row.name), title }, title)
        : h("span.name", { title }, title),
      row.unpriced_calls > 0 && badge("warn", `${row.unpriced_calls} unpriced`),
      capped &&
        h("span.muted", `${Math.round((100 * row.lifetime_usd) / (cap || 1))}% of ${dollars(cap)}`),
      h("strong", measure.label(row)),
      h(".track", h(".bar", { "--share": measure.of(row) / most })),
    );
  };
  return h("ul.ranks", rows.toSorted((a, b) => measure.of(b) - measure.of(a)).map(draw));
}
