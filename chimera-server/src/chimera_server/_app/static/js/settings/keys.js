// The providers' keys. The server says only whether each is set.

import { fill, h, keepingPlace } from "../dom.js";
import { providerName } from "../format.js";
import { ask, badge, button, labelled, select, toast } from "../widgets.js";
import { save } from "./fields.js";

export function keyList(settings) {
  const element = h(".rows");

  async function store(name, value) {
    const saved = await save({ [name]: value });
    keepingPlace(element, () => draw(saved));
    toast(value ? "Key saved." : "Key removed.");
  }

  function enter(keys) {
    const names = keys.map(({ name, provider }) => [name, providerName(provider)]);
    const secret = h("input", {
      name: "key",
      type: "password",
      autocomplete: "off",
      required: true,
    });
    ask({
      title: "Set a key",
      text: `One short call checks it. If it works, it is kept in ${settings.file}, and never shown again.`,
      fields: [labelled("Provider", select(names, "", { name: "name" })), labelled("Key", secret)],
      verb: "Save key",
      submit: ({ name, key }) => store(name, key),
    });
  }

  function remove({ name, provider }) {
    ask({
      title: `Remove the ${providerName(provider)} key?`,
      text: "Its models stop working until you set another.",
      verb: "Remove",
      danger: true,
      submit: () => store(name, ""),
    });
  }

  function row(key) {
    const name = providerName(key.provider);
    const action = (verb, act) =>
      button("quiet", verb, act, { "aria-label": `${verb} the ${name} key` });
    return h(
      ".row",
      h(
        "div",
        h("p.named", h("strong", name), badge("good", "Set", "check")),
        h("p.muted", key.name),
      ),
      key.fixed_by
        ? h("span.muted", `From ${key.fixed_by}`)
        : [action("Replace", () => enter([key])), action("Remove", () => remove(key))],
    );
  }

  function draw({ keys }) {
    const free = keys.filter((key) => !key.set && !key.fixed_by);
    const set = keys.filter((key) => key.set);
    const add = button("", "Add a key", () => enter(free), { symbol: "plus", "data-key": "add" });
    const note = set.length ? "Keys from several providers widen the panel." : "No key is set.";
    fill(element, set.map(row), free.length > 0 && h(".row", h("p.muted", note), add));
  }

  draw(settings);
  return element;
}
