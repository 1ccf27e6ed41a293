// Controls that are bound to a setting, and the form that saves those which changed.

import { get, post } from "../api.js";
import { fill, h, withCode } from "../dom.js";
import { form, select, toast } from "../widgets.js";

/** Fill a `datalist` with the models within reach, or with those of one decision backend. */
export async function suggestModels(list, backend = "") {
  const { models } = await get("settings/models", { backend }).catch(() => ({ models: [] }));
  fill(
    list,
    models.map((value) => h("option", { value })),
  );
}

export function textBox(placeholder, attributes = {}) {
  const plain = { placeholder, spellcheck: "false", autocomplete: "off", ...attributes };
  return (value) => h("input", { ...plain, value: [value ?? ""].flat().join(", ") });
}

export function listBox(placeholder) {
  const shape = { placeholder, spellcheck: "false", rows: 3 };
  return (value) => h("textarea", shape, [value ?? ""].flat().join("\n"));
}

export function oneOf(options) {
  // A value from a file or a plugin that is none of the usual ones must still show.
  return (value) => select(Object.entries({ ...options, [value]: options[value] ?? value }), value);
}

export function onOff() {
  return (value) =>
    h("input.switch", { type: "checkbox", role: "switch", checked: value === true });
}

export function field(settings, name, label, help, control) {
  const { value, problem, fixed_by } = settings.values[name];
  const input = Object.assign(control(value), { name, id: name, disabled: Boolean(fixed_by) });
  input.setAttribute("aria-describedby", `${name}-help`);
  const notes = [
    h("p.muted", { id: `${name}-help` }, help),
    fixed_by && h("p.fixed", withCode(`Locked: it is set by ${fixed_by}.`)),
    h("p.invalid", { id: `${name}-problem` }, withCode(problem)),
  ];
  return h(".field", h("div", h("label", { for: name, title: name }, label), notes), input);
}

/** Save settings or keys, and let the whole screen follow what the server then says. */
export async function save(values) {
  const settings = await post("settings", { values });
  for (const [name, { problem }] of Object.entries(settings.values)) {
    document.getElementById(`${name}-problem`)?.replaceChildren(...withCode(problem));
  }
  document
    .querySelector(".settings")
    ?.dispatchEvent(new CustomEvent("saved", { detail: settings }));
  return settings;
}

function spelt(input) {
  if (input.type === "checkbox") return input.checked ? "on" : "off";
  return input.value.trim().replace(/[\s,]*\n[\s,]*/g, ",");
}

export function settingsForm(fields, onSaved = () => {}) {
  const submitter = h("button.button.primary", "Save");
  const footer = h("footer", { hidden: true }, h("span.muted", "Not saved yet"), submitter);
  const read = () =>
    [...element.querySelectorAll("[name]")].map((input) => [input.name, spelt(input)]);
  const changed = () => read().filter(([name, value]) => value !== saved[name]);

  async function submit() {
    const values = Object.fromEntries(changed());
    const settings = await save(values);
    onSaved(settings);
    Object.assign(saved, values);
    if (document.activeElement === submitter)
      document.getElementById(Object.keys(values).at(-1)).focus();
    footer.hidden = !changed().length;
    const doubt = Object.keys(values)
      .map((name) => settings.values[name].problem)
      .find(Boolean);
    if (doubt) toast(`Saved, with a warning. ${doubt}`, "warn");
    else toast("Saved.");
  }

  const element = form("fields", submit, fields, footer);
  const saved = Object.fromEntries(read());
  element.addEventListener("input", () => {
    footer.hidden = !changed().length;
  });
  return element;
}
