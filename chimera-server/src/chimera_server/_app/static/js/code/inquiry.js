// A question from the model, which is answered by a choice or in the person's own words.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { button, form, reporting } from "../widgets.js";

export function inquiry({ text, choices }, reply) {
  const choose = (words) => reporting(() => reply(words));
  const own = form(
    "choices",
    ({ words }) => reply(words),
    h("input", { name: "words", required: true, autocomplete: "off", "aria-label": "Your answer" }),
    h("button.button.primary", "Answer"),
    button("quiet", "Skip", choose("")),
  );
  return h(
    "section.approval.inquiry",
    { role: "group", "aria-label": "The model's question" },
    h("header", icon("info"), h("h2", "The model asks")),
    h("p.asked", text),
    choices.length > 0 &&
      h(
        ".choices",
        choices.map((choice) => button("", choice, choose(choice))),
      ),
    own,
  );
}
