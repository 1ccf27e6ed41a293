// The list of threads, which at phone width is a drawer.

import { get, post } from "../api.js";
import { ago } from "../clock.js";
import { debounced, fill, h, keepingPlace } from "../dom.js";
import { ask, button, iconButton, reporting } from "../widgets.js";

const ACTIVITY = { running: "Working", asking: "Needs approval", inquiring: "Has a question" };

export function threadAddress(thread) {
  return `#/code/${encodeURIComponent(thread)}`;
}

export function threadList({ workspace, fresh }) {
  let [current, activity, seen, loads] = ["", {}, "", 0];
  const list = h("ul");

  const load = reporting(async () => {
    const number = ++loads;
    const { threads, more } = await get("threads", { query: search.value });
    if (number !== loads) return;
    const none = search.value ? "No thread matches." : "Your threads will appear here.";
    const note = more ? "Search to find older threads." : !threads.length && none;
    keepingPlace(list, () => fill(list, threads.map(row), note && h("li.muted.note", note)));
  });

  function row({ id, title, updated }) {
    const here = id === current && "true";
    const link = { href: threadAddress(id), "aria-current": here, "data-key": id };
    const when = h(`small.${activity[id] ?? ""}`, ACTIVITY[activity[id]] ?? ago(updated));
    return h(
      "li",
      h("a", { ...link, onclick: () => toggle(false) }, h("span", title), when),
      iconButton("trash", `Delete the thread: ${title}`, () => remove(id, title)),
    );
  }

  function remove(thread, title) {
    ask({
      title: "Delete this thread?",
      text: `“${title}” and its snapshots are removed for good. Its receipts stay.`,
      verb: "Delete",
      danger: true,
      async submit() {
        await post("thread/delete", {}, { thread });
        await (thread === current ? fresh() : load());
      },
    });
  }

  function toggle(open) {
    element.classList.toggle("open", open);
    if (open) create.focus();
  }

  function show(...news) {
    [current, activity] = news;
    if (seen !== JSON.stringify(news)) load();
    seen = JSON.stringify(news);
  }

  const create = button("", "New thread", fresh, { symbol: "plus" });
  const label = { placeholder: "Search threads", "aria-label": "Search threads" };
  const search = h("input", { type: "search", ...label, oninput: debounced(load) });
  const place = h("p.workspace", { title: workspace }, workspace.split("/").pop() || workspace);
  const element = h(
    "aside.threads",
    {
      "aria-label": "Threads",
      onclick: (event) => event.target === element && toggle(false),
      onkeydown(event) {
        if (event.key !== "Escape" || !element.classList.contains("open")) return;
        event.preventDefault();
        toggle(false);
      },
    },
    h(".threads-body", place, create, search, list),
  );
  return { element, show, toggle };
}
