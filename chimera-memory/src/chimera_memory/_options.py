"""The settings of memory and learning."""

from __future__ import annotations

from chimera.settings import Setting, boolean, choice, count, number


def _share(text: str) -> float:
    if (value := number(text)) >= 1:
        raise ValueError("use a share below 1, such as 0.5")
    return value


RECALL = Setting(
    "CHIMERA_MEMORY_K", count, 40, "The most facts that match a request to recall.", harmless=True
)
MEANING = Setting(
    "CHIMERA_MEMORY_MEANING", boolean, True, "Recall by meaning too, with a model of 23 MB."
)
PERSONAL: Setting[bool | None] = Setting(
    "CHIMERA_MEMORY_PERSONAL",
    boolean,
    None,
    "Keep personal facts in your data folder. Default: on, unless CHIMERA_HOME is set.",
)
LESSON_TOKENS = Setting(
    "CHIMERA_LESSON_TOKENS",
    count,
    500,
    "The most tokens of lessons from earlier runs in a solve's prompt.",
    harmless=True,
)
ACCEPT_MODE = Setting(
    "CHIMERA_SKILL_ACCEPT_MODE",
    choice("point", "wilson"),
    "point",
    "Judge a skill's transfer by its raw rate (point) or its lower confidence bound (wilson).",
)
MIN_TRANSFER = Setting(
    "CHIMERA_SKILL_MIN_TRANSFER", _share, 0.5, "The transfer that a fused skill must exceed."
)
CARDS = Setting("CHIMERA_SKILL_CARDS", boolean, False, "Put reasoning cards in a solve's prompt.")
CARDS_K = Setting(
    "CHIMERA_SKILL_CARDS_K", count, 3, "The most reasoning cards in one prompt.", harmless=True
)

SETTINGS: list[Setting[object]] = [
    RECALL,
    MEANING,
    PERSONAL,
    LESSON_TOKENS,
    ACCEPT_MODE,
    MIN_TRANSFER,
    CARDS,
    CARDS_K,
]
