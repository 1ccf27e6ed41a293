// The kanban board. A card moves by drag and drop, or by its menu.

import { h, withCode } from "../dom.js";
import { capitalised } from "../format.js";
import { ask, badge, button, fold, iconButton, labelled } from "../widgets.js";

const CARD = "application/x-chimera-card";

export function drawBoard({ columns, cards }, move) {
  const draw = (column) => {
    const own = cards.filter((card) => card.column === column);
    return drawColumn(
      column,
      own.map((card) => drawCard(card, columns, move)),
      move,
    );
  };
  const hint = withCode("`chimera kanban run` works through the backlog.");
  return h(
    "section",
    h("header.section-head", h("h2", "Board"), h("p.muted", hint)),
    h(".board", columns.map(draw)),
  );
}

function drawColumn(column, cards, move) {
  const element = h(
    "section.lane",
    {
      "aria-label": capitalised(column),
      ondragover(event) {
        if (!event.dataTransfer.types.includes(CARD)) return;
        event.preventDefault();
        element.classList.add("over");
      },
      ondragleave: () => element.classList.remove("over"),
      ondrop(event) {
        event.preventDefault();
        element.classList.remove("over");
        move(Number(event.dataTransfer.getData(CARD)), column);
      },
    },
    h("h3", capitalised(column), h("span.muted", `${cards.length}`)),
    h("ul", cards),
  );
  return element;
}

function drawCard(card, columns, move) {
  const { id, title, action, verify, reason, output } = card;
  const detail = [action !== title && h("p", action), output && h("pre", output)];
  const element = h(
    "li.card.task",
    {
      draggable: "true",
      ondragstart(event) {
        event.dataTransfer.setData(CARD, id);
        element.classList.add("dragged");
      },
      ondragend: () => element.classList.remove("dragged"),
    },
    h("header", h("strong", title), moveMenu(card, columns, move)),
    reason && h("p.reason", withCode(capitalised(reason))),
    verify && h("code", { title: "The check" }, verify),
    h(
      "footer.muted",
      `#${id}`,
      badge("plain", card.lane),
      card.denied && badge("bad", "Denied"),
      card.project && badge("accent", card.project),
    ),
    detail.some(Boolean) && fold("aside", `card ${id}`, "Details", detail),
  );
  return element;
}

function moveMenu({ id, title, column }, columns, move) {
  const choice = (to) =>
    button("quiet", `Move to ${capitalised(to)}`, () => {
      menu.hidePopover();
      move(id, to);
    });
  const others = columns.filter((other) => other !== column);
  const menu = h(".menu", { popover: "auto", id: `menu-${id}` }, others.map(choice));
  const place = () => {
    const { bottom, right } = opener.getBoundingClientRect();
    menu.style.setProperty("--top", `${bottom}px`);
    menu.style.setProperty("--right", `${right}px`);
  };
  const attributes = { popovertarget: menu.id, "data-key": `move ${id}` };
  const opener = iconButton("more", `Move: ${title}`, place, attributes);
  return [opener, menu];
}

export function addCard(act) {
  ask({
    title: "Add a card",
    fields: [
      labelled("Title", h("input", { name: "title", required: true, autocomplete: "off" })),
      labelled(
        "What to do, if the title does not say it all",
        h("textarea", { name: "action", rows: 3 }),
      ),
      labelled(
        "The check that must pass",
        h("input", { name: "verify", placeholder: "pytest -q" }),
      ),
      labelled("Lane", h("input", { name: "lane", value: "solve", required: true })),
    ],
    verb: "Add to backlog",
    submit: (values) => act("add", values),
  });
}
