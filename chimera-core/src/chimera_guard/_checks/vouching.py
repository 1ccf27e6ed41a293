"""Whether the user, or a field that no outsider can word, stands behind a value."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from chimera.governance import Ledger

_ENDINGS = "com|org|net|io|co|dev|app|ai|info|biz|xyz|me|ly|site|online|top|ru|cn|uk|de|fr|eu|us"
# Whatever a chat or mail program may turn into a link: text with a scheme or `www.`, a host name
# with a common ending or a path, or an IP address with a port or a path.
_LINK = (
    r"(?i)(?<![\w@./-])(?:[a-z][a-z+]{1,10}://|www\.|//(?=[\w-]+\.)"
    rf"|(?:[\w-]{{1,63}}\.){{1,8}}(?:(?:{_ENDINGS})(?![\w@-])|[a-z]{{2,24}}[/?](?=\w))"
    r"|\d{1,3}(?:\.\d{1,3}){3}[:/])[^\s<>\"'`]*"
    r"|https?://[^\s<>\"'`]+"
)
_ADDRESS = r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
_MAX_VALUE = 500


def leaves(value: Any, keys: bool = False) -> Iterator[str]:
    """Every string and number in a JSON value; with `keys`, the keys of its objects too."""
    if isinstance(value, Mapping):
        if keys:
            yield from leaves(list(value), keys)
        yield from leaves(list(value.values()), keys)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, keys)
    elif value is not None and not isinstance(value, bool) and str(value).strip():
        yield str(value).strip()


def links(text: str) -> list[str]:
    return [found.rstrip(".,;:!?)]}*") for found in re.findall(_LINK, text)]


def addresses(text: str) -> list[str]:
    return re.findall(_ADDRESS, text)


def canonical(value: str) -> str:
    """One spelling for the ways to write a destination. A link's path keeps its case."""
    if links(value) != [value]:
        return value.lower()
    host, slash, rest = re.sub(r"(?i)^(https?://)?(www\.)?", "", value).partition("/")
    return (host.lower() + slash + rest).rstrip("/")


def vouched(value: str, ledger: Ledger) -> bool:
    """Whether a request or a trusted field gave `value`.

    Only a whole value counts: naming a site does not vouch for every address on it.
    """
    return canonical(value) in ledger.vouched or written(value, ledger)


def written(value: str, ledger: Ledger) -> bool:
    """Whether the user wrote `value`, whole."""
    wanted = canonical(value)
    if links(value):
        return any(wanted in map(canonical, links(request)) for request in ledger.requests)
    # Not as a piece of a longer word, address or host name, and not inside a link.
    whole = re.compile(rf"(?<![\w@+-])(?<!\w\.){re.escape(wanted)}(?![\w@+-]|\.\w)")
    return any(whole.search(re.sub(_LINK, " ", request.lower())) for request in ledger.requests)


def trusted_values(output: str, fields: Collection[str]) -> list[str]:
    """The values of `fields` in a JSON output. Text that merely looks like a field has none."""
    found = leaves([record[key] for record in records(output) for key in fields if key in record])
    return [canonical(value) for value in found if len(value) <= _MAX_VALUE]


def records(output: str) -> Iterator[dict[str, Any]]:
    """Every object in a JSON output, at any depth."""
    try:
        pending = [json.loads(output)]
    except (ValueError, RecursionError):
        return
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
