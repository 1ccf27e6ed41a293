// How each type of item in a transcript is drawn.

import { h, prose, withCode } from "../dom.js";
import { capitalised } from "../format.js";
import { icon } from "../icons.js";
import { badge, callout, fold, iconButton, reporting, toast } from "../widgets.js";
import { drawFiles } from "./diff.js";
import { drawFusion } from "./fusion.js";
import { drawVerdict } from "./verdict.js";

const TONES = { warning: "warn", failure: "bad" };
const STATUSES = {
  running: () => h("span.spinner", { role: "img", "aria-label": "Running" }),
  ok: () => h("span.ok", { role: "img", "aria-label": "Done" }, icon("check")),
  error: () => badge("bad", "Failed"),
  invalid: () => badge("bad", "Invalid"),
  refused: () => badge("warn", "Refused"),
  stopped: () => badge("warn", "Stopped"),
};

const DRAW = {
  request({ text, attached, verify }) {
    const files = attached.map((name) => h("li.chip", icon("file"), h("span", name)));
    const solve =
      verify !== null && h("p.solving", icon("shield"), "Solve", verify && h("code", verify));
    return h(".request", solve, h("p", text), h("ul.chips", files));
  },

  reply({ html, text, reasoning, status }) {
    const copy = reporting(async () => {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    });
    return h(
      ".reply",
      reasoning && fold("aside", "reasoning", "Reasoning", h("p.reasoning", reasoning)),
      prose(html),
      status === "done" && text && iconButton("copy", "Copy this reply", copy),
    );
  },

  tool(call) {
    const heading = [
      h("strong", call.tool),
      h("span.summary", call.summary),
      call.approved && badge("plain", "Approved"),
      call.untrusted && badge("plain", "Untrusted"),
      STATUSES[call.status](),
    ];
    const unfinished = ["running", "stopped"].includes(call.status);
    const result = call.output && !unfinished ? [["result", call.output]] : [];
    const live = unfinished && call.output && h(".live-output", h("pre", call.output));
    const detail = [...call.arguments, ...result];
    const rows = detail.map(([name, value]) => [h("dt", name), h("dd", h("pre", value))]);
    return [fold("tool", "call", heading, h("dl", rows)), live, drawFiles(call.files)];
  },

  attempt({ number, passed, outcome, reason, output, files }) {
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
      files.length > 0 && fold("part", "changes", "What it changed", drawFiles(files)),
    );
  },

  solved({ verified, kept, outcome }) {
    if (verified) return badge("good", "Verified and kept", "shield");
    if (outcome) {
      const fate = kept ? "the change was kept" : "nothing was kept";
      return badge(kept ? "warn" : "bad", `${capitalised(outcome)}: ${fate}`);
    }
    return kept ? badge("warn", "Kept without a check") : badge("bad", "Nothing was kept");
  },

  notice({ text, level }) {
    return TONES[level] ? callout(TONES[level], text) : h("p.notice", withCode(text));
  },

  ending({ lines, receipt }) {
    return h(
      "footer.ending",
      lines.map((line) => h("p", line)),
      receipt && h("p.receipt", receipt),
    );
  },

  heading: ({ text }) => h("h2.divider", text),
  plan: ({ html }) => fold("aside", "plan", "Plan", prose(html), true),
  output: ({ text }) => (text.includes("\n") ? h("pre.output", text) : callout("plain", text)),
  diff: ({ files }) => drawFiles(files),
  fusion: drawFusion,
  verdict: drawVerdict,
  tier: (item) => item.text && DRAW.notice(item),
  check: () => null, // The attempt that follows has the whole output.
  gone: () => null,
};

export function drawItem(item) {
  try {
    return DRAW[item.type](item);
  } catch {
    return DRAW.notice({ text: item.text || `A ${item.type} could not be drawn.` });
  }
}
