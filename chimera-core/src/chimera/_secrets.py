"""Recognising configured credentials, and masking them in text."""

from __future__ import annotations

import re
from collections.abc import Iterable

MASK = re.compile(r"\[secret:\w+\]")

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEY|KEYS?|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|PAT|DSN)(?:$|_)"
    r"|(?:PASSWORD|SECRET|TOKEN)$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Whoever has one of these addresses can post with it, whatever the variable is called.
_WEBHOOK_TOKEN = re.compile(
    r"(?:hooks\.slack(?:-gov)?\.com/\w+/(?:\w+/)+|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/)"
    r"([\w-]+)"
)
# A bare KEY may be a column to sort by, and TOKEN_TYPE or PASSWORD_FIELD only describes a secret.
_SURELY_A_KEY = re.compile(
    r"API|SECRET|TOKEN|PASS|CREDENTIAL|PRIVATE|ACCESS|AUTH|SIGN|CRYPT|MASTER|LICENSE|KEYS|PAT\b|DSN"
)
_DESCRIBES = (
    *("_NAME", "_FIELD", "_COLUMN", "_TYPE", "_HEADER", "_PREFIX", "_MODE", "_MODEL", "_COOKIE"),
    *("_BACKEND", "_PROVIDER", "_CLASS", "_LOCATION", "_SCOPE", "_ISSUER", "_AUDIENCE"),
)
_NEVER_THE_SECRET = (
    *("_URL", "_FILE", "_PATH", "_DIR", "_TEMPLATE", "_REGION", "_ALGORITHM", "_HASHER"),
    *("_EXPIRY", "_EXPIRES_IN", "_LIFETIME", "_TIMEOUT", "_TTL"),
)
_WORDS = re.compile(r"[A-Za-z][a-z]{0,13}(?:(?:[-_./:]+[A-Za-z]|[A-Z][a-z])[a-z]{0,13}){0,3}\d?")


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _URL_PASSWORD.search(value))


def _distinctive(value: str) -> bool:
    # Masking a plain word, a number or a path would garble ordinary text.
    if value.startswith(("./", "~/")) or re.fullmatch(r"(/[a-z0-9_.-]+)+", value):
        return False
    # An app password for mail is 16 letters.
    return len(value) >= 16 or (len(value) >= 8 and not value.isalpha() and not value.isdigit())


def _ordinary(name: str, value: str) -> bool:
    """Whether a variable holds a few plain words, under a name that need not mean a secret."""
    doubtful = name.upper().endswith(_DESCRIBES) or not _SURELY_A_KEY.search(name.upper())
    return doubtful and bool(_WORDS.fullmatch(value)) and not value.startswith(("sk-", "sk_"))


class Masker:
    def __init__(self, variables: Iterable[tuple[str, str]]) -> None:
        names: dict[str, str] = {}
        for name, value in variables:
            parts = _URL_PASSWORD.findall(value) + _WEBHOOK_TOKEN.findall(value)
            named = _SECRET_NAME.search(name) and not name.endswith(_NEVER_THE_SECRET)
            if named and not _ordinary(name, value.strip()):
                parts += value.split(",") if name.endswith("_KEYS") else [value]
            names.update({part.strip(): name for part in parts if _distinctive(part.strip())})
        self._longest_first = sorted(names.items(), key=lambda pair: -len(pair[0]))

    def mask(self, text: str) -> str:
        for value, name in self._longest_first:
            text = text.replace(value, f"[secret:{name}]")
        return text
