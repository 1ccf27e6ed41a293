// A tool's call, with its output while it runs, and the plan that the model ticks off.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { badge, fold } from "../widgets.js";
import { drawFiles } from "./diff.js";

const NAMES = { delegate: "Sub-agent", ask_user: "Question" };
const STATUSES = {
  running: () => h("span.spinner", { role: "img", "aria-label": "Running" }),
  ok: () => h("span.ok", { role: "img", "aria-label": "Done" }, icon("check")),
  error: () => badge("bad", "Failed"),
  invalid: () => badge("bad", "Invalid"),
  refused: () => badge("warn", "Refused"),
  stopped: () => badge("warn", "Stopped"),
};

export function drawCall(call) {
  if (call.tool === "plan" && call.status === "ok") return null; // The plan itself follows.
  const heading = [
    h("strong", NAMES[call.tool] ?? call.tool),
    h("span.summary", call.summary),
    call.approved && badge("plain", "Approved"),
    call.untrusted && badge("plain", "Untrusted"),
    STATUSES[call.status](),
  ];
  const unfinished = ["running", "stopped"].includes(call.status);
  const result = call.output && !unfinished ? [["result", call.output]] : [];
  const inView = unfinished || call.tool === "ask_user" ? call.output : call.tail;
  const detail = [...call.arguments, ...result];
  const rows = detail.map(([name, value]) => [h("dt", name), h("dd", h("pre", value))]);
  return [
    fold("tool", "call", heading, h("dl", rows)),
    inView && h(".live-output", h("pre", inView)),
    drawFiles(call.files),
  ];
}

export function drawSteps({ steps, done, replaced }) {
  if (replaced) return null;
  const tick = h("span.tick", { role: "img", "aria-label": "Done" }, icon("check"));
  const step = (text, place) =>
    place < done
      ? h("li.done", tick.cloneNode(true), h("span", text))
      : h("li", h("span.tick"), h("span", text));
  return h(
    "section.card.steps",
    { "aria-label": "Plan" },
    h("header", h("strong", "Plan"), h("span.muted", `${done} of ${steps.length} done`)),
    h("ol", steps.map(step)),
  );
}
