// What `chimera features` lists.

import { get } from "../api.js";
import { fill, h, withCode } from "../dom.js";
import { counted } from "../format.js";
import { badge, callout, fold, progressBar } from "../widgets.js";

export function pluginList() {
  const element = h(".rows", h(".row", progressBar({ label: "Loading the plugins" })));
  get("plugins").then(
    ({ plugins, optional }) => fill(element, plugins.map(drawPlugin), drawOptional(optional)),
    (error) => fill(element, callout("bad", error.message)),
  );
  return element;
}

function drawPlugin({ name, distribution, version, error, gives }) {
  const heading = [
    h("strong", name),
    h("span.summary", `${distribution} ${version.split("!").pop()}`),
    error ? badge("bad", "Failed") : badge("good", "Loaded"),
  ];
  const facts = error ? { error: [error] } : gives;
  const row = ([hook, names]) => [h("dt", hook.replaceAll("_", " ")), h("dd", names.join(", "))];
  return fold("plugin", name, heading, h("dl", Object.entries(facts).map(row)), Boolean(error));
}

function drawOptional(findings) {
  const missing = findings.filter(({ state }) => state === "absent");
  const row = ({ subject, detail, remedy }) =>
    h("li.row", h("div", h("strong", subject), ` · ${detail}`, h("p.muted", withCode(remedy))));
  const heading = h("strong", `${counted(missing.length, "optional part")} not set up`);
  return missing.length > 0 && fold("plugin", "optional", heading, h("ul.rows", missing.map(row)));
}
