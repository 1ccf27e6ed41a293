// Where a message is written, and sent as a chat turn or as a verified solve.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { button, iconButton, reporting, select, toast } from "../widgets.js";
import { checkRow } from "./check.js";
import { commandMenu } from "./commands.js";
import { uploads } from "./uploads.js";

const ROUTERS = [
  ["", "One model"],
  ["fusion", "Fusion"],
  ["cascade", "Cascade"],
];
const ASK = "Ask, or type / for commands";
const COMMAND = /^\s*\/[a-z][\w:-]*(\s|$)/i;
const IDLE = { running: false, attached: [] };
const draftOf = (thread) => `chimera.draft.${thread}`;

export function composer({ status, act, fresh }) {
  let [thread, lastSent, shownChips, state] = ["", "", "", IDLE];
  const files = uploads(showChips);

  const text = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    placeholder: ASK,
    oninput: () => write(text.value),
    onkeydown,
    onpaste(event) {
      // Cells or paragraphs from an office program come with a picture of themselves.
      const pasted = event.clipboardData;
      if (pasted.files.length && !pasted.types.includes("text/plain")) attach(event, pasted);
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
    sessionStorage.setItem(draftOf(thread), value);
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
    menu.update();
    showButtons();
  }

  function routed() {
    if (!router.value || !status.absent.fusion) return;
    router.value = "";
    toast(status.absent.fusion, "bad");
  }

  function onkeydown(event) {
    if (event.isComposing || menu.takes(event)) return;
    if (event.key === "ArrowUp" && !text.value) write(lastSent);
    else if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      if (state.running) send(false);
      else if (event.ctrlKey || event.metaKey) solve();
      else send(check.isOn() && !COMMAND.test(text.value));
    }
  }

  /** Put words back in a thread's box, before whatever has been typed there since. */
  function giveBack(to, words) {
    const whole = [words, sessionStorage.getItem(draftOf(to))].filter(Boolean).join("\n");
    if (to === thread) write(whole);
    else sessionStorage.setItem(draftOf(to), whole);
  }

  const send = reporting(async (solving) => {
    const [typed, to] = [text.value, thread];
    if (!typed.trim()) return text.focus();
    if (/^\/(new|reset)$/.test(typed.trim())) {
      write("");
      return fresh();
    }
    const message = { text: typed, verify: solving ? check.read() : null, router: router.value };
    if (message.verify === "") return;
    write("");
    text.focus();
    try {
      if (await deliver(to, message)) lastSent = typed;
      else giveBack(to, typed);
    } catch (error) {
      giveBack(to, typed);
      throw error;
    }
  });

  /** Send a message once its files are there, or steer with it. False if a file was refused. */
  async function deliver(to, message) {
    const query = { thread: to };
    if (state.running && message.verify === null) {
      if ((await act("steer", { text: message.text }, query)).steered) return true;
    }
    if (!(await files.arrived(to))) return false;
    await act("send", message, query);
    if (message.verify) check.close();
    return true;
  }

  const command = reporting(async (typed) => {
    text.focus();
    await act("send", { text: typed, router: router.value });
  });
  const stop = reporting(async () => {
    const to = thread;
    text.focus();
    const { unheard } = await act("stop");
    if (unheard.length) giveBack(to, unheard.join("\n"));
  });
  const solve = () => (check.isOn() ? send(true) : check.open());

  function attach(event, source) {
    event.preventDefault();
    files.add(thread, [...source.files]);
    picker.value = "";
  }
  picker.addEventListener("change", (event) => attach(event, picker));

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
  const steering = button("", "Steer", () => send(false), { symbol: "send", hidden: true });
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

  function showChips() {
    const coming = files.names(thread);
    const now = JSON.stringify([state.attached, coming]);
    const pending = (name) => h("li.chip", h("span.spinner"), h("span", name));
    if (now !== shownChips) fill(chips, state.attached.map(chip), coming.map(pending));
    shownChips = now;
  }

  function show(now) {
    if (now.title && !state.title) router.value = now.router;
    state = now;
    showChips();
    model.textContent = state.model || status.model || "No model";
    text.placeholder = state.running ? "Steer the turn: it reads this at its next step" : ASK;
    showButtons();
  }

  function showButtons() {
    sending.hidden = state.running;
    steering.hidden = !(state.running && text.value.trim());
    stopping.hidden = !state.running;
    stopping.disabled = state.stopping;
    solving.hidden = state.running;
    clip.disabled = state.running;
  }

  function open(opened) {
    if (opened !== thread) state = IDLE; // With no title, so that `show` takes its router.
    thread = opened;
    element.hidden = false;
    write(sessionStorage.getItem(draftOf(thread)) ?? "");
    showChips();
    text.focus();
  }

  function suggest(words, solves) {
    write(words);
    text.focus();
    if (solves) check.open();
  }

  const element = h(
    ".composer",
    { hidden: true },
    [menu.element, chips, text, check.element],
    h(".composer-bar", clip, picker, router, model, solving, sending, steering, stopping),
  );
  const isTyping = () => document.activeElement === text && text.value !== "";
  const focus = () => text.focus();
  return {
    element,
    show,
    open,
    suggest,
    command,
    stop,
    attach,
    isTyping,
    focus,
    offer: menu.offer,
  };
}
