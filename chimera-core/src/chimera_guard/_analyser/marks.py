"""Characters that stand for text that exists only when the command runs.

Words, variables, pipes and files are all plain strings to the kernel. A mark inside one therefore
travels through concatenation, substitution and nested shells with no further bookkeeping.
"""

UNKNOWN = "\ue000"
DOWNLOADED = "\ue001"
SECRET = "\ue002"

_BLANK = str.maketrans({UNKNOWN: "_", DOWNLOADED: "_", SECRET: "_"})
_SHOWN = str.maketrans({UNKNOWN: "…", DOWNLOADED: "", SECRET: "$"})


def derived(*sources: str) -> str:
    """Unknown text computed from `sources`, carrying their marks."""
    return UNKNOWN + "".join(m for m in (DOWNLOADED, SECRET) if any(m in s for s in sources))


def unmarked(text: str) -> str:
    """Input with forged marks made ordinary."""
    return text.translate(_BLANK)


def shown(text: str, limit: int = 80) -> str:
    """`text` as it may appear in a reason."""
    text = " ".join(text.replace(UNKNOWN + SECRET, SECRET).translate(_SHOWN).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"
