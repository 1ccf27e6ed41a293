"""Characters that stand for text that exists only when the command runs.

Words, variables, pipes and files are all plain strings to the analyser. A mark inside one
therefore travels through concatenation, substitution and nested shells with no bookkeeping.
"""

UNKNOWN = "\ue000"
"""Text that cannot be foreseen, such as an unset variable or most programs' output."""
DOWNLOADED = "\ue001"
"""The text came from the network."""
SECRET = "\ue002"
"""The text holds a key or a password."""

_BLANK = str.maketrans({UNKNOWN: "_", DOWNLOADED: "_", SECRET: "_"})
_SHOWN = str.maketrans({UNKNOWN: "…", DOWNLOADED: "", SECRET: "$"})


def derived(*sources: str) -> str:
    """Unknown text computed from `sources`, carrying their marks."""
    result = UNKNOWN
    for mark in (DOWNLOADED, SECRET):
        if any(mark in source for source in sources):
            result += mark
    return result


def unmarked(text: str) -> str:
    """Input with forged marks made ordinary."""
    return text.translate(_BLANK)


def shown(text: str, limit: int = 80) -> str:
    """`text` as it may appear in a reason."""
    text = " ".join(text.replace(UNKNOWN + SECRET, SECRET).translate(_SHOWN).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
