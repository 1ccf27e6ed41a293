// Text that depends on the time, and stays true while the page is open.

import { h } from "./dom.js";
import { fromNow } from "./format.js";

const TICK_MILLISECONDS = 5000;
const wordings = new WeakMap();

/** An element that shows `wording()`, now and as time passes. */
export function ticking(wording, selector = "span") {
  const element = h(`${selector}.ticking`, wording());
  wordings.set(element, wording);
  return element;
}

/** "3 hours ago", from seconds since the epoch. */
export function ago(seconds) {
  return ticking(() => fromNow(seconds));
}

setInterval(() => {
  for (const element of document.querySelectorAll(".ticking")) {
    const text = wordings.get(element)();
    if (text !== element.textContent) element.textContent = text;
  }
}, TICK_MILLISECONDS);
