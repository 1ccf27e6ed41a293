// The Code screen: one thread, followed live.

import { follow, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { dollars } from "../format.js";
import { button, callout, iconButton, reporting } from "../widgets.js";
import { approval } from "./approval.js";
import { composer } from "./composer.js";
import { threadAddress, threadList } from "./threads.js";
import { transcript } from "./transcript.js";

export function codeScreen(status, onActivity) {
  let thread = "";
  let following = new AbortController();
  let busy = false;
  const act = (verb, data, query) => post(`thread/${verb}`, data, { thread, ...query });
  const fresh = reporting(async () => {
    location.hash = threadAddress((await post("threads")).thread);
  });

  const threads = threadList({ workspace: status.workspace, fresh });
  const box = composer({ status, act, fresh });
  const log = transcript(status, box.suggest);
  const question = approval(act, box);
  const head = header(threads.toggle, box.command);
  const trouble = h(".trouble", { role: "alert" });
  const dock = h(".dock", trouble, question.element, box.element);
  const element = h(".code", threads.element, h("section.thread", head.element, log.element, dock));

  function onFrame({ whole, items, state, activity }) {
    busy = Object.keys(activity).length > 0;
    fill(trouble);
    head.show(state);
    box.show(state);
    question.show(state.question);
    log.show(items, state, whole);
    threads.show(thread, activity, state.title);
    onActivity(activity);
  }

  function connect() {
    following.abort();
    following = new AbortController();
    const onError = (error) => fill(trouble, callout("bad", error.message));
    follow("thread/events", { thread }, { signal: following.signal, onFrame, onError });
  }

  // A browser allows few connections to one server, so an idle tab in the background holds none.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden && thread) connect();
    else if (!busy) following.abort();
  });

  const open = reporting(async (wanted) => {
    const id = wanted || thread || (await post("threads")).thread;
    if (element.hidden) return;
    history.replaceState(null, "", threadAddress(id));
    threads.toggle(false);
    if (id !== thread) log.clear();
    thread = id;
    box.open(thread);
    connect();
    Object.assign(status, await get("status"));
    box.offer((await get("thread/commands", { thread })).commands);
  });

  return { element, open };
}

function header(toggleThreads, command) {
  const title = h("h1");
  const cost = h("span.muted.spent");
  const tool = (label, symbol, typed) =>
    button("quiet", label, () => command(typed), { symbol, "aria-label": label });
  const changes = tool("Changes", "diff", "/diff");
  const undo = tool("Undo", "undo", "/undo");
  const redo = tool("Redo", "redo", "/redo");
  const menu = iconButton("menu", "Threads", () => toggleThreads(true));
  menu.classList.add("narrow-only");

  function show(state) {
    const left = state.budget_left === null ? "" : `${dollars(state.budget_left)} left`;
    const spent = state.cost === "unavailable" ? "cost unknown" : state.cost;
    title.textContent = state.title || "New thread";
    cost.textContent = [spent, left].filter(Boolean).join(" · ");
    changes.disabled = state.running || !state.can_undo;
    undo.disabled = changes.disabled;
    redo.disabled = state.running || !state.undone.length;
  }

  return { element: h("header.thread-head", menu, title, cost, changes, undo, redo), show };
}
