"""The settings of chimera-fusion."""

from __future__ import annotations

from chimera.settings import Setting, boolean, choice, count, items, number, url

_LARGEST_PANEL = 16


def _share(text: str) -> float:
    if (value := number(text)) > 1:
        raise ValueError("use a number from 0 to 1, such as 0.8")
    return value


def _panel(text: str) -> tuple[str, ...]:
    if len(models := items(text)) > _LARGEST_PANEL:
        raise ValueError(f"name at most {_LARGEST_PANEL} models")
    return models


def _probes(text: str) -> int:
    if (value := count(text)) < 2:
        raise ValueError("use 2 or more, since one answer has nothing to agree with")
    return value


PANEL: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_FUSION_PANEL", _panel, (), "The models that answer, separated by commas."
)
JUDGE = Setting("CHIMERA_FUSION_JUDGE", str, "", "The model that compares the panel's answers.")
SYNTHESIZER = Setting(
    "CHIMERA_FUSION_SYNTHESIZER", str, "", "The model that writes the fused answer."
)
MODE = Setting(
    "CHIMERA_FUSION_MODE",
    choice("selective", "full"),
    "selective",
    "`selective` stops when the first answers agree; `full` runs everything.",
)
PROBE_K = Setting("CHIMERA_FUSION_PROBE_K", _probes, 2, "How many members are asked first.")
AGREEMENT = Setting(
    "CHIMERA_FUSION_AGREEMENT", _share, 0.8, "How alike answers must be to agree, from 0 to 1."
)
GRACE = Setting(
    "CHIMERA_FUSION_GRACE", number, 2.0, "The fewest seconds that a slow member is waited for."
)
AUTO_FUSE = Setting(
    "CHIMERA_AUTO_FUSE", boolean, False, "Fuse deep or error-sensitive turns in `solve` and `crew`."
)
WEAK_MODEL = Setting("CHIMERA_WEAK_MODEL", str, "", "The cascade's first tier.")
MID_MODEL = Setting("CHIMERA_MID_MODEL", str, "", "The cascade's second tier.")

BACKEND = Setting(
    "CHIMERA_DECISION_BACKEND", str, "", "What answers typed questions; unset, `local_logprob`."
)
DECISION_MODEL = Setting("CHIMERA_DECISION_MODEL", str, "", "The decision backend's model.")
DECISIONS_BASE = Setting(
    "CHIMERA_OPENROUTER_DECISIONS_BASE",
    url,
    "https://openrouter.ai/api",
    "The address above OpenRouter's `/alpha/decisions` and `/v1/models`.",
)
DECIDE_TOOL = Setting("CHIMERA_DECIDE_TOOL", boolean, False, "Give the agent the `decide` tool.")
DECIDE_REVIEW = Setting(
    "CHIMERA_DECIDE_REVIEW",
    boolean,
    False,
    "Put the shell analyser's REVIEW band to the decision backend.",
)
REVIEW_THRESHOLD = Setting(
    "CHIMERA_DECIDE_REVIEW_THRESHOLD",
    _share,
    0.95,
    "How sure the backend must be to spare you the shell analyser's question.",
)

VERIFIED = Setting(
    "CHIMERA_VERIFIED_ANSWERS", boolean, True, "Check answers against the attached documents."
)
THRESHOLD = Setting(
    "CHIMERA_VERIFIED_ANSWERS_THRESHOLD",
    _share,
    0.8,
    "The probability of support at which an answer goes out.",
)
ESCALATE_MODEL = Setting(
    "CHIMERA_VERIFIED_ANSWERS_ESCALATE_MODEL",
    str,
    "",
    "The model that answers again when an answer is unsupported.",
)

ALL: list[Setting[object]] = [v for v in list(globals().values()) if isinstance(v, Setting)]
