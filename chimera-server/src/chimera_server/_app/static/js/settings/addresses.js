// Where each provider's calls go, and so who receives its key and what is said.

import { h } from "../dom.js";
import { providerName } from "../format.js";
import { badge } from "../widgets.js";

export function drawAddresses({ addresses }) {
  return addresses.length ? addresses.map(row) : h(".row", h("p.muted", "No model is set up."));
}

function row({ provider, address, yours, problem }) {
  const unknown = provider === "local" ? "This machine" : "Its plugin's own address";
  const where = problem ? h("p.invalid", problem) : h("p.muted.address", address || unknown);
  return h(
    ".row",
    h("div", h("strong", providerName(provider)), where),
    yours && badge("accent", "Custom address"),
  );
}
