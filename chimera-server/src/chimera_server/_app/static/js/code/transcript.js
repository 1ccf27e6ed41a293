// The thread's items, kept in step with the server's, and scrolled as they grow.

import { fill, h, keepingPlace } from "../dom.js";
import { icon } from "../icons.js";
import { progressBar } from "../widgets.js";
import { drawItem } from "./items.js";

const NEAR_THE_END = 60;
const STARTERS = [
  ["code", "Explain this project", "Explain how this project is laid out.", false],
  ["shield", "Fix the failing tests", "Fix the failing tests.", true],
  ["fuse", "Ask the whole panel", "/task ", false],
];

export function transcript(status, suggest) {
  let [follows, working, undone, unheard] = [true, "", "", ""];
  const list = h(".items", { role: "log", "aria-label": "Conversation" });
  const progress = h(".working");
  const waiting = h(".unheard");
  const blank = blankPage(status.workspace, suggest);
  const column = h(".column", blank, list, waiting, progress);
  const element = h(".log", { tabindex: 0, onscroll }, column);
  let lastTop = 0;

  // Only a move upwards lets go of the end: new content also moves the end away.
  function onscroll() {
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_THE_END;
    follows = atEnd || (follows && element.scrollTop >= lastTop);
    lastTop = element.scrollTop;
  }

  function keepUp() {
    if (follows) element.scrollTop = element.scrollHeight;
  }
  new ResizeObserver(keepUp).observe(element);

  function show(items, state, whole) {
    for (const item of items) {
      follows ||= item.type === "request" && !list.children[item.id];
      const slot = list.children[item.id] ?? list.appendChild(h(".item"));
      slot.dataset.turn = item.turn;
      keepingPlace(slot, () => fill(slot, drawItem(item)));
      markUndone(slot, state);
    }
    while (whole && list.children.length > items.length) list.lastChild.remove();
    const nowUndone = JSON.stringify([state.undone, state.put_back]);
    if (nowUndone !== undone) for (const slot of list.children) markUndone(slot, state);
    undone = nowUndone;
    showUnheard(state.unheard);
    list.ariaBusy = `${state.running && !state.question}`;
    blank.hidden = list.children.length > 0;
    showProgress(state);
    if (items.length || state.running) keepUp();
  }

  function showUnheard(texts) {
    const draw = (text) => h(".item", drawItem({ type: "steering", text, waits: true }));
    if (JSON.stringify(texts) !== unheard) fill(waiting, texts.map(draw));
    unheard = JSON.stringify(texts);
  }

  function showProgress({ running, elsewhere, stopping, question, progress: given }) {
    let shown = given ?? { label: elsewhere ? "Working in another window" : "Working" };
    if (stopping) shown = { label: "Stopping" };
    const now = (running || elsewhere) && !question ? JSON.stringify(shown) : "";
    if (now !== working) fill(progress, now && progressBar(shown));
    working = now;
  }

  function clear() {
    fill(list);
    follows = true;
  }

  return { element, show, clear };
}

/** Mark the files whose change in this item's turn has been taken back. */
function markUndone(slot, { undone, put_back }) {
  const turn = Number(slot.dataset.turn);
  for (const file of slot.querySelectorAll(".diff")) {
    const isBack = undone.includes(turn) || put_back[turn]?.includes(file.dataset.path);
    file.classList.toggle("undone", Boolean(isBack));
  }
}

function blankPage(workspace, suggest) {
  const starter = ([symbol, label, words, solves]) =>
    h(
      "button.starter",
      { type: "button", onclick: () => suggest(words, solves) },
      icon(symbol),
      label,
    );
  return h(
    ".blank",
    { hidden: true },
    h("h2", "What shall we work on?"),
    h(
      "p.muted",
      "Chimera works in ",
      h("code", { title: workspace }, workspace.split("/").pop() || "/"),
      ". You can undo what it changes there.",
    ),
    h(".starters", STARTERS.map(starter)),
  );
}
