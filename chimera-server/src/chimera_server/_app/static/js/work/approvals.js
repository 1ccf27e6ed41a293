// The questions that parked jobs wait on.

import { ago } from "../clock.js";
import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, reporting, toast } from "../widgets.js";

export function drawApprovals({ approvals }, act) {
  const none = h("p.muted", "No job is waiting for an answer.");
  return h(
    "section.stack.tight",
    h("header.section-head", h("h2", "Approvals"), !approvals.length && none),
    approvals.map((question) => drawQuestion(question, act)),
  );
}

function drawQuestion({ id, kind, job, action, reason, created }, act) {
  const answering = (answer) =>
    reporting(async () => {
      const { workers } = await act("answer", { id, answer });
      toast(workers ? "Answered." : "Answered. The job goes on once `chimera worker` runs.");
    });
  const choice = (style, label, answer) =>
    button(style, label, answering(answer), { "data-key": `${answer} ${id}` });
  return h(
    "article.approval",
    { "aria-label": job },
    h("header", icon("shield"), h("h3", job), h("span.muted", ago(created))),
    h("pre", action),
    h("p.muted", `Asking because: ${reason}`),
    h(
      ".choices",
      choice("primary", "No", "deny"),
      choice("", "Approve", "approve"),
      kind === "repeat" && choice("", "Skip: it was done", "skip"),
    ),
  );
}
