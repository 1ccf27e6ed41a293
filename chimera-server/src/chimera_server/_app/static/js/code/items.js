// How each type of item in a transcript is drawn.

import { h, prose, withCode } from "../dom.js";
import { icon } from "../icons.js";
import { callout, fold, iconButton, reporting, toast } from "../widgets.js";
import { drawCall, drawSteps } from "./calls.js";
import { drawFiles } from "./diff.js";
import { drawFusion } from "./fusion.js";
import { drawAttempt, drawSolved } from "./solve.js";
import { drawVerdict } from "./verdict.js";

const TONES = { warning: "warn", failure: "bad" };

const DRAW = {
  request({ text, attached, verify }) {
    const files = attached.map((name) => h("li.chip", icon("file"), h("span", name)));
    const solve =
      verify !== null && h("p.solving", icon("shield"), "Solve", verify && h("code", verify));
    return h(".request", solve, h("p", text), h("ul.chips", files));
  },

  reply({ html, text, reasoning, status, repeats }) {
    if (repeats) return null; // The solve's verdict says the same.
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

  steering({ text, waits }) {
    const label = waits ? "Waiting for the next step" : "Said during the turn";
    return h(".request.steering", h("small.muted", label), h("p", text));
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
  tool: drawCall,
  steps: drawSteps,
  attempt: drawAttempt,
  solved: drawSolved,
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
