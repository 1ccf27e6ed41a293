// Where a message is written, and sent as a chat turn or as a verified solve.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { absent, button, iconButton, reporting, select, toast } from "../widgets.js";
import { commandMenu } from "./commands.js";

const ROUTERS = [
  ["", "One model"],
  ["fusion", "Fusion"],
  ["cascade", "Cascade"],
];
const MAX_FILE_BYTES = 20_000_000;

export function composer({ status, act, fresh }) {
  let [draft, lastSent, state] = ["", "", { running: false, attached: [] }];

  const text = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    placeholder: "Ask, or type / for commands",
    oninput: () => write(text.value),
    onkeydown,
    onpaste(event) {
      // Cells or paragraphs from an office program come with a picture of themselves.
      const { files, types } = event.clipboardData;
      if (files.length && !types.includes("text/plain")) upload(event, { files });
    },
  });
  const menu = commandMenu(text, write);
  const check = checkRow(
    status,
    () => send(true),
    () => text.focus(),
  );
  const chips = h("ul.chips", { "aria-label": "Attached" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const router = select(ROUTERS, "", { "aria-label": "How to answer", onchange: routed });
  const model = h("span.model.muted");

  function write(value) {
    if (text.value !== value) text.value = value;
    sessionStorage.setItem(draft, value);
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
    menu.update();
  }

  function routed() {
    if (!router.value || !status.absent.fusion) return;
    router.value = "";
    toast(status.absent.fusion, "bad");
  }

  function onkeydown(event) {
    if (event.isComposing || menu.takes(event)) return;
    if (event.key === "Escape" && state.running) stop();
    else if (event.key === "ArrowUp" && !text.value) write(lastSent);
    else if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      if (event.ctrlKey || event.metaKey) solve();
      else send(false);
    }
  }

  const send = reporting(async (solving) => {
    const typed = text.value;
    if (!typed.trim()) return text.focus();
    if (/^\/(new|reset)$/.test(typed.trim())) {
      write("");
      return fresh();
    }
    const verify = solving ? check.take() : null;
    write("");
    text.focus();
    try {
      await act("send", { text: typed, verify, router: router.value });
      lastSent = typed;
    } catch (error) {
      write(typed + text.value);
      throw error;
    }
  });
  const command = reporting(async (typed) => {
    text.focus();
    await act("send", { text: typed, router: router.value });
  });
  const stop = reporting(async () => {
    text.focus();
    await act("stop");
  });
  const solve = () => (check.isOpen() && !status.absent.solve ? send(true) : check.open());

  const upload = reporting(async (event, { files }) => {
    event.preventDefault();
    const chosen = [...files];
    picker.value = "";
    for (const file of chosen) {
      if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is larger than 20 MB.`);
      await act("attach", file, { name: file.name });
    }
  });
  picker.addEventListener("change", (event) => upload(event, picker));

  const clip = iconButton("clip", "Attach documents", () => picker.click());
  const solving = button("", "Solve", solve, {
    symbol: "shield",
    "data-sends": "solve",
    title: "Keep the change only if a check passes (Ctrl+Enter)",
  });
  const sending = button("primary", "Send", () => send(false), {
    symbol: "send",
    "data-sends": "chat",
  });
  const stopping = button("primary", "Stop", stop, { symbol: "stop", hidden: true });

  function chip(name, place) {
    const detach = reporting(() => act("detach", { place }));
    return h(
      "li.chip",
      icon("file"),
      h("span", name),
      iconButton("cross", `Remove ${name}`, detach),
    );
  }

  function show(now) {
    if (`${now.attached}` !== `${state.attached}`) fill(chips, now.attached.map(chip));
    if (now.title && !state.title) router.value = now.router;
    state = now;
    model.textContent = state.model || status.model || "No model";
    sending.hidden = state.running;
    stopping.hidden = !state.running;
    stopping.disabled = state.stopping;
    solving.disabled = state.running;
    clip.disabled = state.running;
  }

  function open(thread) {
    const own = `chimera.draft.${thread}`;
    if (own !== draft) state = { ...state, title: "" }; // So that `show` takes its router.
    draft = own;
    element.hidden = false;
    write(sessionStorage.getItem(draft) ?? "");
    text.focus();
  }

  function suggest(words, solves) {
    write(words);
    text.focus();
    if (solves) check.open();
  }

  const element = h(
    ".composer",
    {
      hidden: true,
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => event.dataTransfer.files.length && upload(event, event.dataTransfer),
    },
    [menu.element, chips, text, check.element],
    h(".composer-bar", clip, picker, router, model, solving, sending, stopping),
  );
  const isTyping = () => document.activeElement === text && text.value !== "";
  const focus = () => text.focus();
  return { element, show, open, suggest, command, isTyping, focus, offer: menu.offer };
}

/** The command that decides a solve. It is always shown before it runs. */
function checkRow(status, submit, leave) {
  const stored = `chimera.check.${status.workspace}`;
  const input = h("input", {
    placeholder: "pytest -q",
    spellcheck: "false",
    value: localStorage.getItem(stored),
    onkeydown(event) {
      if (event.key === "Escape") close();
      if (event.key !== "Enter") return;
      event.preventDefault();
      submit();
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
    isOpen: () => !element.hidden,
    open() {
      element.hidden = false;
      input.focus();
    },
    take() {
      localStorage.setItem(stored, input.value);
      element.hidden = true;
      return input.value.trim();
    },
  };
}
