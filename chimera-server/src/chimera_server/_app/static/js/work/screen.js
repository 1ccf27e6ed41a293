// The Work screen: parked approvals, the board and the cron jobs, kept fresh.

import { get, post } from "../api.js";
import { fill, h, keepingPlace } from "../dom.js";
import { button, failure, page, reporting } from "../widgets.js";
import { drawApprovals } from "./approvals.js";
import { addCard, drawBoard } from "./board.js";
import { drawJobs } from "./jobs.js";

const POLL_MILLISECONDS = 3000;

export function workScreen(signal) {
  let [seen, loads] = ["", 0];
  const body = h(".stack.loose");

  async function load() {
    const number = ++loads;
    try {
      const work = await get("work");
      const inUse = body.querySelector(".dragged, .menu:popover-open");
      if (number !== loads || inUse || seen === JSON.stringify(work)) return;
      seen = JSON.stringify(work);
      add.hidden = false;
      const move = reporting((id, column) => act("move", { id, column }));
      const sections = [drawApprovals(work, act), drawBoard(work, move), drawJobs(work)];
      keepingPlace(body, () => fill(body, sections));
    } catch (error) {
      if (seen !== error.message) fill(body, failure("Work is not installed", error));
      seen = error.message;
    }
  }

  async function act(verb, data) {
    const answer = await post(`work/${verb}`, data);
    await load();
    return answer;
  }

  const add = button("primary", "Add card", () => addCard(act), { symbol: "plus", hidden: true });
  const timer = setInterval(() => document.hidden || load(), POLL_MILLISECONDS);
  signal.addEventListener("abort", () => clearInterval(timer));
  load();
  return page("Work", "What Chimera does while you are away.", add, body);
}
