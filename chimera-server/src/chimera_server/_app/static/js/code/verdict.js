// Whether the documents bear an answer out, with the passage that does.

import { h } from "../dom.js";
import { capitalised } from "../format.js";
import { badge, fold } from "../widgets.js";

const VERDICTS = {
  supported: ["good", "Supported", "check"],
  unsupported: ["bad", "Unsupported, so withheld", "cross"],
  refusal: ["plain", "Not in the documents", "info"],
  unverified: ["warn", "Unverified", "alert"],
  exempt: ["plain", "Not checked", "info"],
};

export function drawVerdict(found) {
  const { verdict, probability, passage, quote, verifier } = found;
  const scale = found.calibrated ? "calibrated" : "raw";
  const facts = [
    probability !== null && `${probability.toFixed(2)} ${scale}`,
    verifier && `checked by ${verifier}`,
  ];
  const why = found.exempt ?? (verdict !== "supported" && found.why);
  const skipped = found.skipped.map((one) => h("p.muted", `${one.verifier}: ${one.reason}`));
  const source = h("figcaption.muted", `${found.document}, page ${found.page}`);
  return h(
    "section.card.verdict",
    { "aria-label": "Verdict" },
    h("header", badge(...VERDICTS[verdict]), h("span.muted", facts.filter(Boolean).join(" · "))),
    why && h("p.why", capitalised(why)),
    found.working && h("figure", h("pre", found.working)),
    passage && h("figure", h("blockquote", quote), source),
    passage &&
      passage.trim() !== quote &&
      fold("part", "passage", "The whole passage", h("p.passage", passage)),
    skipped.length > 0 &&
      fold("part", "skipped", "Verifiers that were skipped", h(".passage", skipped)),
  );
}
