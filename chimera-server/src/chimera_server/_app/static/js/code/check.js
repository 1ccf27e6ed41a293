// The command that decides a solve. It is always shown before it runs.

import { h } from "../dom.js";
import { absent, iconButton } from "../widgets.js";

const NO_CHECK = "Give the command that checks the work. For no check, send /solve and the task.";

export function checkRow(status, submit, leave) {
  const stored = `chimera.check.${status.workspace}`;
  const input = h("input", {
    placeholder: "pytest -q",
    spellcheck: "false",
    value: localStorage.getItem(stored),
    oninput: () => input.setCustomValidity(""),
    onkeydown(event) {
      if (event.isComposing || !["Escape", "Enter"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") close();
      else submit();
    },
  });
  const close = () => {
    element.hidden = true;
    leave();
  };
  const content = status.absent.solve
    ? absent("Solve is not installed", status.absent.solve)
    : h("label", h("span", "Keep it only if this passes"), input);
  const element = h(".check", { hidden: true }, content, iconButton("cross", "Close", close));
  return {
    element,
    close,
    /** Whether what is sent now is meant as a solve. */
    isOn: () => !element.hidden && !status.absent.solve,
    open() {
      element.hidden = false;
      input.focus();
    },
    /** Return the command, or ask for one and return "". */
    read() {
      const command = input.value.trim();
      input.setCustomValidity(command ? "" : NO_CHECK);
      if (input.reportValidity()) localStorage.setItem(stored, command);
      return command;
    },
  };
}
