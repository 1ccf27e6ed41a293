"""The settings of chimera-lab."""

from chimera.settings import Setting, number


def share(text: str) -> float:
    if text.lower() == "off":
        return 0.0
    if (value := number(text)) > 1:
        raise ValueError("use a number from 0 to 1, such as 0.8")
    return value


MIN_PROCESS = Setting(
    "CHIMERA_SFT_MIN_PROCESS",
    share,
    0.0,
    "The share of tool steps that must have succeeded in an exported example.",
    harmless=True,
)
TUNED_PROMPT = Setting(
    "CHIMERA_TUNED_PROMPT", str, "", "Text that `evolve tune` added to the system prompt."
)
