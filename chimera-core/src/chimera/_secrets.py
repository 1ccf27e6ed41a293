"""Recognising configured credentials, and masking them in text."""

from __future__ import annotations

import re
from collections.abc import Iterable

MASK = re.compile(r"\[secret:\w+\]")

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEY|KEYS?|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|PAT|DSN)(?:$|_)"
    r"|PASSWORD$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _URL_PASSWORD.search(value))


def _distinctive(value: str) -> bool:
    # Masking a plain word, a number or a path would garble ordinary text.
    if value.startswith(("./", "~/")) or re.fullmatch(r"(/[a-z0-9_.-]+)+", value):
        return False
    return len(value) >= 20 or (len(value) >= 8 and not value.isalpha() and not value.isdigit())


class Masker:
    def __init__(self, variables: Iterable[tuple[str, str]]) -> None:
        names: dict[str, str] = {}
        for name, value in variables:
            parts = _URL_PASSWORD.findall(value)
            if _SECRET_NAME.search(name) and not name.endswith(("_URL", "_FILE", "_PATH")):
                parts += value.split(",") if name.endswith("_KEYS") else [value]
            names.update({part.strip(): name for part in parts if _distinctive(part.strip())})
        self._longest_first = sorted(names.items(), key=lambda pair: -len(pair[0]))

    def mask(self, text: str) -> str:
        for value, name in self._longest_first:
            text = text.replace(value, f"[secret:{name}]")
        return text
