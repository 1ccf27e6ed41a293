// Light or dark: the system's choice, unless the person has switched.

const STORED = "chimera.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORED) ?? "";
}

export function switchTheme() {
  if (localStorage.getItem(STORED)) localStorage.removeItem(STORED);
  else localStorage.setItem(STORED, system.matches ? "light" : "dark");
  applyTheme();
}
