// Line icons on a grid of 24.

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9.5 6 6 6-6 6",
  chip: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  clip: "m19 11.5-7 7a4.6 4.6 0 0 1-6.5-6.5l7.5-7.5a3 3 0 0 1 4.3 4.3L10 16a1.45 1.45 0 0 1-2-2l6.5-6.5",
  code: "m8 7-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  cost: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  cross: "m6.5 6.5 11 11M17.5 6.5l-11 11",
  diff: "M12 4v10M7 9h10M7 19h10",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  fuse: "M3 6c8 0 6 6 13 6M3 18c8 0 6-6 13-6M3 12h18",
  info: `${RING}M12 11v5M12 8v.1`,
  key: "M8 11a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM11 12l9-8M16.5 7.5 19 10",
  menu: "M4 7h16M4 12h16M4 17h16",
  more: "M5.5 11.5v1M12 11.5v1M18.5 11.5v1",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  plus: "M12 5v14M5 12h14",
  redo: "m15 5 5 5-5 5M20 10H9a4.5 4.5 0 0 0 0 9h3",
  send: "M12 19V5M6 11l6-6 6 6",
  settings:
    "M4 7h8M16 7h4M4 17h4M12 17h8M12 7a2 2 0 1 0 4 0 2 2 0 0 0-4 0M8 17a2 2 0 1 0 4 0 2 2 0 0 0-4 0",
  shield: "M12 3 5 6v6c0 4.5 3 7.5 7 9 4-1.5 7-4.5 7-9V6zM9 12l2.2 2.2L15 10",
  stop: "M7 7h10v10H7z",
  theme: `${RING}M12 3v18M12 8l7.5-1M12 12.5l8.8-1.2M12 17l8-1.2`,
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  undo: "m9 5-5 5 5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  work: "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon", `icon-${name}`);
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
