// The cron jobs, each with its last result.

import { ticking } from "../clock.js";
import { h, withCode } from "../dom.js";
import { capitalised, dollars, fromNow, wallClock } from "../format.js";
import { badge, callout, empty, fold } from "../widgets.js";

const TONES = { done: "good", failed: "bad", denied: "bad", parked: "warn", running: "accent" };

export function drawJobs({ jobs, workers }) {
  const idle = !workers && jobs.some((job) => job.enabled);
  const none = empty(
    "work",
    "No jobs yet",
    h("p", withCode("Schedule one with `chimera cron add`.")),
  );
  return h(
    "section.stack.tight",
    h("header.section-head", h("h2", "Cron jobs")),
    idle && callout("warn", "No worker is running, so these will not start. Run `chimera worker`."),
    h(".card.rows", jobs.length ? jobs.map(drawJob) : none),
  );
}

function upcoming(time, zone) {
  const due = wallClock(time, zone);
  return Date.parse(time) > Date.now() ? `Next ${due}` : `Overdue since ${due}`;
}

function outcome({ time, reason, output }) {
  return `${capitalised(fromNow(Date.parse(time) / 1000))}: ${reason || output || "no output"}`;
}

function drawJob({ id, name, schedule, timezone, webhook, enabled, next, last, action, verify }) {
  const heading = [
    h("strong", name),
    h("code", webhook ? `webhook ${schedule}` : schedule),
    h(
      "span.muted.next",
      enabled ? next && ticking(() => upcoming(next, timezone)) : "Switched off",
    ),
    last
      ? badge(TONES[last.state] ?? "plain", capitalised(last.state))
      : badge("plain", "Not run yet"),
    last && ticking(() => outcome(last), "span.muted.last"),
  ];
  const facts = {
    action,
    check: verify,
    "last run":
      last &&
      [wallClock(last.time, timezone), last.trigger, last.usd > 0 && dollars(last.usd)]
        .filter(Boolean)
        .join(" · "),
    reason: last?.reason,
    result: last?.output,
  };
  const rows = Object.entries(facts).map(
    ([term, text]) => text && [h("dt", term), h("dd", h("pre", text))],
  );
  return fold("job", `job ${id}`, heading, h("dl", rows));
}
