// The background processes that are running, each with its ports and its last output.

import { post } from "../api.js";
import { fill, h, keepingPlace } from "../dom.js";
import { button, fold, reporting } from "../widgets.js";

export function processList() {
  const element = h("ul.processes", { "aria-label": "Background processes" });
  let shown = "";

  // A row is made once, so that output which keeps coming does not take a click from End.
  function show(processes) {
    const running = processes.filter((process) => process.running);
    const now = JSON.stringify(running.map(({ id, ports }) => [id, ports]));
    if (now !== shown) keepingPlace(element, () => fill(element, running.map(row)));
    shown = now;
    running.forEach(({ output }, place) => {
      const pre = element.children[place].querySelector("pre");
      const text = output || "No output yet.";
      if (pre.textContent !== text) pre.textContent = text;
    });
  }

  return { element, show };
}

function row({ id, command, ports }) {
  const link = (port) =>
    h("a", { href: `http://localhost:${port}/`, target: "_blank", rel: "noreferrer" }, `:${port}`);
  const heading = [h("strong", "Background"), h("span.summary", command), ports.map(link)];
  const stop = reporting(() => post("processes/stop", { id }));
  return h(
    "li",
    fold("tool", `process ${id}`, heading, h(".live-output", h("pre"))),
    button("quiet", "End", stop, { "aria-label": `End ${command}` }),
  );
}
