// A solve's attempts, and its verdict with the evidence that it rests on.

import { h, withCode } from "../dom.js";
import { capitalised } from "../format.js";
import { badge, fold } from "../widgets.js";
import { drawFiles } from "./diff.js";

export function drawAttempt({ number, passed, outcome, reason, output, files, evidence = [] }) {
  const [tone, word, symbol] = {
    true: ["good", "Passed", "check"],
    false: ["bad", "Failed", "cross"],
    null: ["warn", "Not checked", "alert"],
  }[passed];
  const plain = !outcome || ["verified", "failed"].includes(outcome);
  const mark = plain ? badge(tone, word, symbol) : badge("warn", capitalised(outcome), "alert");
  const heading = [h("strong", `Attempt ${number}`), mark];
  return h(
    "section.card.attempt",
    { "aria-label": `Attempt ${number}` },
    h("header", heading, h("span.muted", withCode(capitalised(reason)))),
    output && fold("part", "output", "Verifier's output", h(".tail", h("pre", output)), true),
    evidence.length > 0 && fold("part", "evidence", "Evidence", drawEvidence(evidence)),
    files.length > 0 && fold("part", "changes", "What it changed", drawFiles(files)),
  );
}

export function drawSolved(solved) {
  const [headline, ...evidence] = solved.summary.split("\n  ");
  return h(
    "section.card.solved",
    { "aria-label": "Verdict of the solve" },
    h("header", verdict(solved)),
    headline && h("p.why", withCode(headline)),
    evidence.length > 0 && drawEvidence(evidence),
  );
}

function verdict({ verified, kept, outcome }) {
  // `verified` says only that the check passed, which a disputed change also does.
  if (outcome === "verified" || (verified && !outcome)) {
    return badge("good", "Verified and kept", "shield");
  }
  if (outcome) {
    const fate = kept ? "the change was kept" : "nothing was kept";
    return badge(kept ? "warn" : "bad", `${capitalised(outcome)}: ${fate}`);
  }
  return kept ? badge("warn", "Kept without a check") : badge("bad", "Nothing was kept");
}

function drawEvidence(lines) {
  return h(
    "ul.evidence",
    lines.map((line) => h("li", withCode(line))),
  );
}
