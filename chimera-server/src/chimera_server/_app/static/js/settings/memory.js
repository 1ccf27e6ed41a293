// Remembered facts, to search and forget.

import { get, post } from "../api.js";
import { ago } from "../clock.js";
import { debounced, fill, h, withCode } from "../dom.js";
import { ask, badge, button, failure } from "../widgets.js";

const ORIGINS = {
  user: "You said it",
  agent: "Noted by the agent",
  solve: "From a solve",
  import: "Imported",
};

export function memoryList() {
  const list = h("ul.rows.facts");
  const label = { placeholder: "Search memory", "aria-label": "Search memory" };
  const search = h("input", { type: "search", ...label, oninput: debounced(load) });
  const element = h(".rows", h(".row", search), list);

  async function load() {
    const query = search.value;
    try {
      const { facts } = await get("memory", { query });
      if (query !== search.value) return;
      const none = query
        ? "No fact matches."
        : "Nothing yet. Type `/remember` and a fact in a thread.";
      fill(list, facts.length ? facts.map(row) : h("li.row", h("p.muted", withCode(none))));
    } catch (error) {
      fill(element, failure("Memory is not installed", error));
    }
  }

  function forget({ id, text }) {
    ask({
      title: "Forget this fact?",
      text: `“${text}” is erased, with the older facts that it replaced.`,
      verb: "Forget",
      danger: true,
      submit: () => post("memory/forget", { id }).then(load),
    });
  }

  function row(fact) {
    const about = [
      `${ORIGINS[fact.origin] ?? fact.origin} · `,
      ago(Date.parse(fact.created) / 1000),
    ];
    return h(
      "li.row",
      h("div", h("p", fact.text), h("p.muted", about)),
      !fact.trusted && badge("warn", "Untrusted"),
      button("quiet", "Forget", () => forget(fact), { "aria-label": `Forget: ${fact.text}` }),
    );
  }

  load();
  return element;
}
