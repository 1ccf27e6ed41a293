// The first run: from no model to one that works.

import { get, post } from "./api.js";
import { fill, h } from "./dom.js";
import { capitalised, providerName } from "./format.js";
import { icon } from "./icons.js";
import {
  absent,
  button,
  callout,
  form,
  labelled,
  progressBar,
  reporting,
  select,
} from "./widgets.js";

const POLL_MILLISECONDS = 400;
const EMBEDDED = "local";

/** Show the choices in `root`, and resolve once a model is set. */
export function firstRun(root) {
  return new Promise((done, fail) => draw(root, done).catch(fail));
}

async function draw(root, done) {
  const { offers, providers, no_embedded } = await get("setup");
  const download = h(".download", { "aria-live": "polite" });
  const cancel = reporting(() => post("setup/cancel"));
  const bar = h("div");

  async function watch(first) {
    let job = await first;
    if (job.state === "running") fill(download, bar, button("", "Cancel", cancel));
    while (job.state === "running") {
      fill(bar, progressBar(job.progress ?? { label: "Starting" }));
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await get("setup/download");
    }
    fill(download, job.state === "failed" && callout("bad", job.error));
    if (job.state === "done") done();
  }

  const choose = reporting((model) => watch(post("setup/model", { model })));
  const rows = (embedded) =>
    offers.filter((o) => (o.model === EMBEDDED) === embedded).map((o) => offerRow(o, choose));
  const again = reporting(() => draw(root, done));
  const served = rows(false);
  const none = h(
    ".offer",
    h("p.muted", "Neither Ollama nor LM Studio is running with a model."),
    button("", "Look again", again),
  );

  fill(
    root,
    h(
      "main.welcome",
      h("img", { src: "icon.svg", alt: "", width: 48, height: 48 }),
      h("h1", "Welcome to Chimera"),
      h("p.lede", "Choose a model to begin. You can change it later in Settings."),
      choice("check", "Already on this machine", served.length ? served : none),
      choice("chip", "The embedded model", [
        no_embedded ? absent("Not installed", no_embedded) : rows(true),
        download,
      ]),
      choice("key", "A provider's key", keyForm(providers, done)),
      button("quiet", "Look around without a model", () => done()),
    ),
  );
  await watch(get("setup/download")); // One may have begun before a reload.
}

function choice(symbol, title, content) {
  return h("section.choice", h("h2", icon(symbol), title), h(".card", content));
}

function offerRow({ model, note, ready }, choose) {
  const name = model === EMBEDDED ? "No key, no server" : model.slice(model.indexOf("/") + 1);
  const verb = ready ? "Use" : "Download";
  return h(
    ".offer",
    h("div", h("strong", name), h("p.muted", capitalised(note))),
    button(ready ? "primary" : "", verb, () => choose(model), { "aria-label": `${verb} ${model}` }),
  );
}

function keyForm(providers, done) {
  const names = providers.map((provider) => [provider, providerName(provider)]);
  return form(
    "key-form",
    (values) => post("setup/key", values).then(done),
    labelled("Provider", select(names, "", { name: "provider" })),
    labelled(
      "Key",
      h("input", { name: "key", type: "password", autocomplete: "off", required: true }),
    ),
    h("button.button", "Connect"),
    h("p.muted", "One short call checks the key. It is kept in your own settings file."),
  );
}
