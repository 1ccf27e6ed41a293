// The Settings screen.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { switchTheme } from "../theme.js";
import { button, callout, failure, page } from "../widgets.js";
import { drawAddresses } from "./addresses.js";
import { suggestModels } from "./fields.js";
import { decisionsForm, modelsForm, panelForm, reachForm } from "./forms.js";
import { keyList } from "./keys.js";
import { memoryList } from "./memory.js";
import { pluginList } from "./plugins.js";

export function settingsScreen() {
  const body = h(".stack.loose.settings");
  const file = h("span", "A change applies from the next turn or run, here and in workers.");
  const [warnings, addresses] = [h(".stack.tight.warnings"), h(".rows")];

  function follow(settings) {
    fill(
      warnings,
      settings.warnings.map((text) => callout("warn", text)),
    );
    fill(addresses, drawAddresses(settings));
  }

  async function load() {
    const settings = await get("settings");
    file.title = `Saved in ${settings.file}`;
    follow(settings);
    fill(
      body,
      warnings,
      section("Models", "Who answers, and what a day may cost.", modelsForm(settings)),
      section("Panel", "The models whose answers fusion compares and joins.", panelForm(settings)),
      section("Keys", "A key can be set or removed here, but never read.", keyList(settings)),
      section("Where calls go", "Who receives each key, and what you say.", addresses),
      section(
        "Decisions",
        "What answers typed questions and checks answers from documents.",
        decisionsForm(settings),
      ),
      section("Reach and sandbox", "What the model may touch.", reachForm(settings)),
      section("Memory", "The facts that Chimera recalls in later threads.", memoryList()),
      section("Plugins", "Everything that is installed, and what is not.", pluginList()),
    );
    await suggestModels(body.appendChild(h("datalist", { id: "models" })));
  }

  body.addEventListener("saved", ({ detail }) => follow(detail));
  load().catch((error) => fill(body, failure("Settings are not available", error)));
  const theme = button("narrow-only", "Theme", switchTheme, { symbol: "theme" });
  return page("Settings", file, theme, body);
}

function section(title, about, content) {
  const heading = h("header", h("h2", title), h("p.muted", about));
  return h("section.setting-group", { "aria-label": title }, heading, h(".card", content));
}
