// The Cost screen.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { compact, counted, dollars } from "../format.js";
import { empty, failure, page, select } from "../widgets.js";
import { dayChart, meter, rankChart } from "./charts.js";
import { costOf, MEASURES } from "./measures.js";

const PERIODS = ["7", "30", "90"].map((days) => [days, `Last ${days} days`]);

export function costScreen() {
  let found;
  const body = h(".stack");
  const names = Object.entries(MEASURES).map(([key, { name }]) => [key, name]);
  const measure = select(names, "usd", { "aria-label": "Measure", onchange: draw });
  const period = select(PERIODS, "30", { "aria-label": "Period", onchange: load });

  async function load() {
    try {
      const days = period.value;
      const answer = await get("cost", { days });
      if (days !== period.value) return;
      // Free or unpriced models would leave every chart of dollars blank.
      if (!found && answer.total.calls && !answer.total.usd) measure.value = "tokens";
      found = answer;
      draw();
    } catch (error) {
      fill(body, failure("Cost is not available", error));
    }
  }

  function draw() {
    if (found) fill(body, figures(found), charts(found, MEASURES[measure.value]));
  }

  load();
  return page(
    "Cost",
    "Every model call leaves a receipt. These are their sums.",
    h(".tools", measure, period),
    body,
  );
}

function figures({ total, day, daily_cap: cap }) {
  const today = day.at(-1);
  const figure = (label, value, ...notes) =>
    h(".card.figure", h("h2", label), h("strong", value), notes);
  const note = (text) => h("p.muted", text);
  const tokens = `${compact(total.input_tokens)} in · ${compact(total.output_tokens)} out`;
  const unpriced = total.unpriced_calls;
  return h(
    ".figures",
    figure("Spent", costOf(total), note(`in ${counted(total.calls - unpriced, "priced call")}`)),
    figure(
      "Today",
      costOf(today),
      note(cap === null ? "No daily ceiling is set" : `of the ${dollars(cap)} daily ceiling`),
      cap !== null && meter(today.usd, cap, "Today against the daily ceiling"),
    ),
    figure("Tokens", compact(MEASURES.tokens.of(total)), note(tokens)),
    figure(
      "Unpriced calls",
      unpriced.toLocaleString("en"),
      note(unpriced ? "Not counted in the dollars" : "Every call has a price"),
    ),
  );
}

function charts(found, measure) {
  if (!found.total.calls) {
    return h(
      ".card",
      empty(
        "cost",
        "No calls in this period",
        h("p", "Send a message, and its receipt appears here."),
      ),
    );
  }
  const card = (title, chart) =>
    h("section.card.padded", { "aria-label": title }, h("h2", title), chart);
  const cap = measure === MEASURES.usd ? found.daily_cap : null;
  return [
    card("By day", dayChart(found.day, measure, cap)),
    h(
      ".pair",
      card("By model", rankChart(found.model, measure, "No model")),
      card("By command", rankChart(found.command, measure, "Outside a command")),
    ),
    card("By thread", rankChart(found.thread, measure, "Outside a thread", found.thread_cap)),
  ];
}
