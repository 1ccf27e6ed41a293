// The Code screen: one thread, followed live.

import { follow, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { dollars } from "../format.js";
import { button, callout, iconButton, reporting } from "../widgets.js";
import { approval } from "./approval.js";
import { composer } from "./composer.js";
import { processList } from "./processes.js";
import { threadAddress, threadList } from "./threads.js";
import { transcript } from "./transcript.js";

export function codeScreen(status, onActivity) {
  let thread = "";
  let following = new AbortController();
  let busy = false;
  let shown = {};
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
  const moved = h(".trouble");
  const background = processList();
  const dock = h(".dock", trouble, moved, background.element, question.element, box.element);
  const element = h(".code", threads.element, h("section.thread", head.element, log.element, dock));

  function onFrame({ whole, items, state, activity, turn_count, processes }) {
    busy = Object.keys(activity).length > 0;
    fill(trouble);
    if (state.last_workspace !== shown.last_workspace) showWorkspace(state.last_workspace);
    shown = state;
    head.show(state);
    box.show(state);
    background.show(processes);
    question.show(state.question);
    log.show(items, state, whole);
    threads.show(thread, activity, state.title, turn_count);
    onActivity(activity);
  }

  function showWorkspace(last) {
    const text = `This thread last worked in \`${last}\`. A turn here works in \`${status.workspace}\`.`;
    fill(moved, last && last !== status.workspace && callout("warn", text));
  }

  // Escape answers the open question, and only with none does it stop the turn.
  document.addEventListener("keydown", (event) => {
    const taken = event.defaultPrevented || event.isComposing || event.repeat;
    if (event.key !== "Escape" || taken || element.hidden) return;
    if (event.target.closest("dialog")) return;
    if (shown.question) question.refuse();
    else if (shown.running && event.target.type !== "search") box.stop();
  });

  // Wherever a file is dropped, the browser must not leave the app to show it.
  const bringsFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => bringsFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!bringsFiles(event)) return;
    event.preventDefault();
    if (!element.hidden) box.attach(event, event.dataTransfer);
  });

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
    if (id !== thread) {
      log.clear();
      question.show(null);
      shown = {};
    }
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
    const busy = state.running || state.elsewhere;
    changes.disabled = busy || !state.can_undo;
    undo.disabled = changes.disabled;
    redo.disabled = busy || !(state.undone.length || Object.keys(state.put_back).length);
  }

  return { element: h("header.thread-head", menu, title, cost, changes, undo, redo), show };
}
