// The small pieces that every screen uses.

import { ABSENT, LOCKED } from "./api.js";
import { h, withCode } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = { good: 3000, warn: 9000, bad: 9000 };

// A double click presses one button once. By its second half, another may lie under the pointer.
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", dropSecondClick, { capture: true });

export function button(kind, label, onclick, { symbol, ...attributes } = {}) {
  const content = [symbol && icon(symbol), h("span", label)];
  return h(`button.button.${kind}`, { type: "button", onclick, ...attributes }, content);
}

export function iconButton(symbol, label, onclick, attributes = {}) {
  const named = { type: "button", "aria-label": label, title: label, onclick, ...attributes };
  return h("button.button.quiet.square", named, icon(symbol));
}

export function badge(tone, text, symbol) {
  return h(`span.badge.${tone}`, symbol && icon(symbol), text);
}

export function select(options, chosen, attributes = {}) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, options.map(option));
}

export function labelled(label, control) {
  return h("label.labelled", h("span", label), control);
}

/** A section that opens. `key` lets `keepingPlace` find it again after a redraw. */
export function fold(kind, key, heading, content, open = false) {
  const summary = h("summary", { "data-key": key }, icon("chevron"), heading);
  return h(`details.fold.${kind}`, { open }, summary, content);
}

export function callout(tone, text) {
  return h(`.callout.${tone}`, icon(tone === "plain" ? "info" : "alert"), h("p", withCode(text)));
}

export function empty(symbol, title, ...rest) {
  return h(".empty", icon(symbol), h("h3", title), rest);
}

/** What to install, from the server's sentence about an absent plugin. */
export function absent(title, sentence) {
  const [, why, command] = sentence.match(/^(?:\S+ needs )?(.*?)(pip install \S+)?$/s);
  return empty("plug", title, h("p", withCode(`This needs ${why}`)), command && h("pre", command));
}

export function failure(title, error) {
  return error.status === ABSENT ? absent(title, error.message) : callout("bad", error.message);
}

export function toast(text, tone = "good") {
  const element = h(`.toast.${tone}`, icon(tone === "good" ? "check" : "alert"));
  element.append(h("p", withCode(text)));
  document.getElementById("toasts").replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS[tone]);
}

/** Wrap an action so that its failure is shown. */
export function reporting(act) {
  return async (...given) => {
    try {
      await act(...given);
    } catch (error) {
      if (error.status !== LOCKED) toast(error.message, "bad");
    }
  };
}

/** A form that shows its own failure, and cannot be sent twice at once. */
export function form(kind, submit, ...children) {
  const problem = h(".problem", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    problem.replaceChildren();
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      problem.replaceChildren(callout("bad", error.message));
    }
    element.ariaBusy = "false";
  };
  const element = h(`form.${kind}`, { onsubmit }, children, problem);
  return element;
}

/** Open a modal form. With no fields, the focus starts on Cancel. */
export function ask({ title, text, fields, verb, danger = false, submit }) {
  const confirm = async (values) => {
    await submit(values);
    dialog.close();
  };
  const actions = h(
    ".actions",
    button("", "Cancel", () => dialog.close()),
    h(`button.button.${danger ? "danger" : "primary"}`, verb),
  );
  const content = form(
    "stack",
    confirm,
    h("h2", title),
    text && h("p.muted", text),
    fields,
    actions,
  );
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, content);
  document.body.appendChild(dialog).showModal();
}

export function progressBar({ label, done, total }) {
  const share = total ? ` · ${Math.floor((100 * done) / total)}%` : "";
  const bar = total && h("progress", { value: done, max: total, "aria-label": label });
  return h(".progress", h("span.spinner"), h("span", label + share), bar);
}

export function page(title, lede, tools, ...content) {
  const heading = h("div", h("h1", { tabindex: -1 }, title), h("p.muted", lede));
  return h(".page", h(".page-body", h("header.page-head", heading, tools), content));
}
