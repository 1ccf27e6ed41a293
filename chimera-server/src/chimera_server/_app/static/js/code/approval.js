// The open question. The focus, Escape and silence all mean No.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { button, reporting } from "../widgets.js";
import { inquiry } from "./inquiry.js";

// A click that was meant for whatever was here a moment ago must not approve.
const GUARD_MILLISECONDS = 500;

export function approval(act, composer) {
  const element = h("div");
  let [shown, ticking] = [];

  function show(question) {
    if (question?.id === shown?.id) return;
    const hadFocus = element.contains(document.activeElement);
    shown = question;
    clearInterval(ticking);
    fill(element, question && (question.choices ? inquiry(question, reply) : card(question)));
    const first = element.querySelector("input") ?? element.querySelector("button");
    if (question && !composer.isTyping()) first.focus();
    else if (hadFocus) composer.focus();
  }

  const reply = (text) => act("reply", { question: shown.id, text });
  const refuse = reporting(() =>
    shown.choices ? reply("") : act("answer", { question: shown.id, answer: "no" }),
  );

  function card({ id, action, reason, deadline, plain, keep }) {
    const answering = (answer) => reporting(() => act("answer", { question: id, answer }));
    const yes = (label, answer) => button("", label, answering(answer), { disabled: true });
    const allowing = plain
      ? [yes("Yes", "once")]
      : [yes("Allow once", "once"), yes("Allow for this thread", "thread")];
    if (keep) allowing.push(yes("Always allow", "project"));
    setTimeout(() => {
      for (const choice of allowing) choice.disabled = false;
    }, GUARD_MILLISECONDS);

    const countdown = h("span.muted");
    const tick = () => {
      countdown.textContent = `No in ${Math.max(0, Math.ceil(deadline - Date.now() / 1000))} s`;
    };
    tick();
    ticking = setInterval(tick, 500);

    const title = plain ? "Go ahead?" : "Allow this?";
    return h(
      "section.approval",
      { role: "alertdialog", "aria-label": title, "aria-describedby": "asked" },
      h("header", icon("shield"), h("h2", title), countdown),
      h("pre", { id: "asked" }, action),
      h("p.muted", `Asking because: ${reason}`),
      keep ? h("p.muted", `Always would allow, in this project: ${keep}`) : null,
      h(".choices", button("primary", "No", answering("no")), allowing),
    );
  }

  return { element, show, refuse };
}
