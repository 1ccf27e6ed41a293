// Which settings the screen offers, and in what words.

import { fill, h } from "../dom.js";
import { absent, badge } from "../widgets.js";
import { field, listBox, oneOf, onOff, settingsForm, suggestModels, textBox } from "./fields.js";

const modelBox = (automatic = []) => textBox(automatic[0] ?? "provider/model", { list: "models" });

function fields(settings, rows) {
  return rows.map((row) => field(settings, ...row));
}

export function modelsForm(settings) {
  const ceiling = textBox("None", { inputmode: "decimal" });
  return settingsForm(
    fields(settings, [
      [
        "CHIMERA_DEFAULT_MODEL",
        "Default model",
        "Blank takes a cheap model of your first key.",
        modelBox(settings.roles.default),
      ],
      [
        "CHIMERA_FALLBACK_MODELS",
        "Fallbacks",
        "Tried in order if a call fails. Separate them with commas.",
        textBox("None"),
      ],
      [
        "CHIMERA_DAILY_USD_CAP",
        "Daily ceiling",
        "In dollars, for every process on this home.",
        ceiling,
      ],
    ]),
  );
}

export function panelForm(settings) {
  if (settings.no_fusion) return absent("Fusion is not installed", settings.no_fusion);
  const { panel = [], judge, synthesizer } = settings.roles;
  const modes = oneOf({ selective: "Stop early when they agree", full: "Always ask everyone" });
  return settingsForm(
    fields(settings, [
      [
        "CHIMERA_FUSION_PANEL",
        "Members",
        "One on each line. Blank chooses from your keys.",
        listBox(panel.join("\n")),
      ],
      ["CHIMERA_FUSION_JUDGE", "Judge", "Compares the answers.", modelBox(judge)],
      [
        "CHIMERA_FUSION_SYNTHESIZER",
        "Synthesizer",
        "Writes the fused answer.",
        modelBox(synthesizer),
      ],
      ["CHIMERA_FUSION_MODE", "Mode", "Stopping early costs less.", modes],
    ]),
  );
}

export function decisionsForm(settings) {
  if (settings.no_fusion) return absent("Decisions are not installed", settings.no_fusion);
  const backends = { "": "Automatic", ...Object.fromEntries(settings.backends.map((b) => [b, b])) };
  const element = settingsForm(
    fields(settings, [
      ["CHIMERA_DECISION_BACKEND", "Backend", "A chosen backend has no fallback.", oneOf(backends)],
      [
        "CHIMERA_DECISION_MODEL",
        "Backend's model",
        "Blank leaves it to the backend.",
        textBox("Its own", { list: "deciding" }),
      ],
      [
        "CHIMERA_VERIFIED_ANSWERS",
        "Verified answers",
        "Withhold an answer that the documents do not support.",
        onOff(),
      ],
    ]),
  );
  const { CHIMERA_DECISION_BACKEND: backend, CHIMERA_DECISION_MODEL: model } = element.elements;
  const list = h("datalist", { id: "deciding" });
  model.addEventListener("focus", () => backend.value && suggestModels(list, backend.value));
  backend.addEventListener("input", () => {
    if (!model.disabled) model.value = ""; // It was the last backend's.
    fill(list);
  });
  return [element, list];
}

export function reachForm(settings) {
  const inForce = h(".field");
  const show = ({ sandbox: { name, passed_over } }) => {
    const reasons = Object.entries(passed_over).map(([one, why]) => h("p.muted", `${one}: ${why}`));
    const state = name ? badge("good", name, "shield") : badge("warn", "No sandbox", "alert");
    fill(inForce, h("div", h("strong", "In force now"), reasons), state);
  };
  show(settings);
  const reach = oneOf({
    read_only: "Read only",
    workspace: "Read and write files",
    workspace_shell: "Files and shell commands",
  });
  const sandbox = oneOf({
    auto: "Automatic",
    bubblewrap: "bubblewrap",
    landlock: "landlock",
    seatbelt: "seatbelt",
    off: "Off",
  });
  const unconfined = oneOf({ ask: "Ask each time", allow: "Allow", deny: "Deny" });
  const rows = fields(settings, [
    ["CHIMERA_REACH", "Reach", "What its tools may do in the workspace.", reach],
    ["CHIMERA_SANDBOX", "Sandbox", "Confines its shell commands.", sandbox],
    [
      "CHIMERA_SANDBOX_NETWORK",
      "Network in the sandbox",
      "Give every command the network.",
      onOff(),
    ],
    ["CHIMERA_HOST_EXEC", "With no sandbox", "Its commands would run unconfined.", unconfined],
  ]);
  return settingsForm([inForce, rows], show);
}
