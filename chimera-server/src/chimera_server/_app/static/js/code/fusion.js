// A fused step: the panel's answers side by side, and what the judge found.

import { h, prose } from "../dom.js";
import { counted } from "../format.js";
import { icon } from "../icons.js";
import { badge, fold } from "../widgets.js";

const STAGES = {
  panel: "The panel is answering",
  judge: "The judge is comparing",
  synthesizer: "Writing one answer",
};
const OUTCOMES = {
  synthesized: "fused into one answer",
  majority: "the majority decided",
  judged: "the judge decided",
  best_member: "one answer was taken, not fused",
  single: "not fused",
};
const ABSENCES = {
  skipped: "Not needed: the others agreed.",
  cancelled: "Not waited for.",
  late: "Too slow, so it was left out.",
};
const FINDINGS = { consensus: "Agreed", contradictions: "Disputed", blind_spots: "Missed" };

export function drawFusion(round) {
  const answered = round.members.filter(({ status }) => status === "answered").length;
  const states = {
    running: STAGES[round.stage],
    stopped: "Stopped",
    done: `${answered} of ${counted(round.members.length, "model")} answered · ${OUTCOMES[round.outcome]}`,
  };
  const heading = [
    icon("fuse"),
    h("strong", "Panel"),
    h("span.summary", states[round.status]),
    round.status === "running" && h("span.spinner"),
  ];
  const letter = ({ label }) => label || "z";
  const seated = round.members.toSorted((a, b) => letter(a).localeCompare(letter(b)));
  const members = h(
    ".members",
    seated.map((member) => drawMember(member, round)),
  );
  return fold("fusion", "panel", heading, [
    members,
    round.status === "done" && drawFindings(round),
  ]);
}

function drawMember({ index, label, model, status, html, calls = [], error, seconds }, round) {
  const pending = status === "skipped" && round.status !== "done";
  const best = label && label === round.findings?.best;
  return h(
    "article.member",
    h("header", label && h("span.letter", label), h("strong", { title: model }, model)),
    h(
      "p.muted.marks",
      seconds > 0 && `${seconds.toFixed(1)} s`,
      best && badge("good", "Judged best"),
      index === round.chosen && index !== undefined && badge("accent", "Taken"),
    ),
    prose(html),
    calls.map((call) => h("pre", `${call.tool} ${call.arguments}`)),
    status !== "answered" && h("p.muted", pending ? "No answer yet." : error || ABSENCES[status]),
  );
}

function drawFindings({ findings, judge }) {
  if (!findings) return h("p.muted.findings", "No judge compared these answers.");
  const group = ([key, title]) =>
    findings[key].length > 0 &&
    h(
      `.finding.${key}`,
      h("h3", title),
      h(
        "ul",
        findings[key].map((line) => h("li", line)),
      ),
    );
  return h(
    "section.findings",
    h("h2", "The judge's findings ", h("span.muted", judge)),
    h(".finding-groups", Object.entries(FINDINGS).map(group)),
    findings.notes && h("p", findings.notes),
  );
}
