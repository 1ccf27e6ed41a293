// The open question. The focus, Escape and silence all mean No.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { button, reporting } from "../widgets.js";

// A click that was meant for whatever was here a moment ago must not approve.
const GUARD_MILLISECONDS = 500;

export function approval(act, composer) {
  const element = h("div");
  let [shown, ticking] = [];

  function show(question) {
    if (question?.id === shown) return;
    const hadFocus = element.contains(document.activeElement);
    shown = question?.id;
    clearInterval(ticking);
    fill(element, question && card(question));
    if (question && !composer.isTyping()) element.querySelector("button").focus();
    else if (hadFocus) composer.focus();
  }

  function card({ id, action, reason, deadline, plain }) {
    const answering = (answer) => reporting(() => act("answer", { question: id, answer }));
    const yes = (label, answer) => button("", label, answering(answer), { disabled: true });
    const allowing = plain
      ? [yes("Yes", "once")]
      : [yes("Allow once", "once"), yes("Allow for this thread", "thread")];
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
    const onkeydown = (event) => event.key === "Escape" && answering("no")();
    return h(
      "section.approval",
      { role: "alertdialog", "aria-label": title, "aria-describedby": "asked", onkeydown },
      h("header", icon("shield"), h("h2", title), countdown),
      h("pre", { id: "asked" }, action),
      h("p.muted", `Asking because: ${reason}`),
      h(".choices", button("primary", "No", answering("no")), allowing),
    );
  }

  return { element, show };
}
