// Completing a slash command while its name is typed.

import { fill, h } from "../dom.js";

const NEW = { name: "new", usage: "", help: "Start a fresh thread." };

export function commandMenu(text, write) {
  let [commands, matches, place] = [[], [], 0];
  const element = h("ul.commands", { id: "commands", role: "listbox", "aria-label": "Commands" });
  text.setAttribute("aria-controls", element.id);
  text.addEventListener("blur", () => draw([]));

  function draw(found) {
    matches = found;
    element.hidden = !matches.length;
    fill(element, matches.map(option));
    text.setAttribute("aria-activedescendant", element.children[place]?.id ?? "");
    element.children[place]?.scrollIntoView({ block: "nearest" });
  }

  function option({ name, usage, help }, number) {
    const onmousedown = (event) => {
      event.preventDefault();
      write(`/${name} `);
    };
    const attributes = { id: `command-${name}`, "aria-selected": `${number === place}` };
    const content = [h("code", `/${name} ${usage}`), h("span.muted", help)];
    return h("li", { role: "option", onmousedown, ...attributes }, content);
  }

  function update() {
    const typed = text.value.match(/^\/([\w-]*)$/)?.[1];
    place = 0;
    draw(typed === undefined ? [] : commands.filter(({ name }) => name.startsWith(typed)));
  }

  /** Act on a key if it is the menu's, and say whether it was. */
  function takes(event) {
    if (!matches.length) return false;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const whole = `/${matches[place].name}`;
    if (step) {
      place = (place + step + matches.length) % matches.length;
      draw(matches);
    } else if (event.key === "Escape") draw([]);
    else if (event.key === "Tab" || (event.key === "Enter" && text.value !== whole))
      write(`${whole} `);
    else return false;
    event.preventDefault();
    return true;
  }

  function offer(offered) {
    commands = [NEW, ...offered].sort((a, b) => a.name.localeCompare(b.name));
  }

  return { element, update, takes, offer };
}
