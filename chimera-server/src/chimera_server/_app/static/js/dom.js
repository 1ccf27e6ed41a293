// Building elements. A string is always text; only `prose` takes markup, from the server's renderer.

const policy = globalThis.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });

/** Make an element: `h("a.chip", { href, onclick }, "text", child)`. Empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Number.POSITIVE_INFINITY).filter(Boolean));
  return element;
}

/** Run a redraw, then give the focus and the open sections back to elements of the same `data-key`. */
export function keepingPlace(root, redraw) {
  const focused = root.contains(document.activeElement) && document.activeElement.dataset.key;
  const sections = [...root.querySelectorAll("summary[data-key]")];
  const opened = sections.map((summary) => [summary.dataset.key, summary.parentElement.open]);
  redraw();
  const find = (key) => root.querySelector(`[data-key="${CSS.escape(key)}"]`);
  for (const [key, open] of opened) find(key)?.parentElement.toggleAttribute("open", open);
  if (focused) find(focused)?.focus({ preventScroll: true });
}

export function prose(html) {
  const element = h(".prose");
  element.innerHTML = policy ? policy.createHTML(html) : html;
  return element;
}

/** Text whose `backticks` mark code, as Chimera's own messages do. */
export function withCode(text) {
  return text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));
}

export function debounced(act, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, milliseconds);
  };
}
