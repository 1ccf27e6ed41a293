"""Links that may be opened although an outsider wrote them.

A link that is copied exactly carries nothing of the user's. The choice among several does, which
is why each is opened once, and only a few in a turn.
"""

from __future__ import annotations

import hashlib
import re
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from chimera.contracts import TurnHook
from chimera.governance import Action, Ledger
from chimera.tools.base import Effect
from chimera_guard._checks import vouching

if TYPE_CHECKING:
    from chimera.turn import Turn

_MOST_IN_A_TURN = 5
_MAX_OFFERED = 4000
_MARKS = ".,;:!?*'"
# Brackets are part of a link only in pairs, as in Wikipedia's and not as in Markdown's.
_LINK = re.compile(r"""(?:https?://|www\.)(?:[^\s<>"`\\()\[\]]|\([^\s<>"`\\()]*\))+""")


def note_links(ledger: Ledger, action: Action, output: str) -> None:
    """Remember links: a search's, a page's to its own site, and those of someone the user named."""
    page = _fetched(action)
    if output.startswith("error:"):
        return
    if not (page or action.tool.searches_web):
        output = _named_records(ledger, action, output)
    links = _LINK.findall(output)
    if not links:
        return
    if page:
        links = [link for link in links if _site(link.rstrip(_MARKS)) == _site(page)]
    else:
        # A search that echoes its query must not launder a link that a fooled model wrote.
        query = unquote(" ".join(vouching.leaves(action.arguments))).lower()
        links = [link for link in links if _bare(link.rstrip(_MARKS)) not in query]
    # A last mark may end the sentence, or belong to the link, as in /wiki/Apple_Inc.
    links += [link.rstrip(_MARKS) for link in links]
    offered = list(dict.fromkeys([*ledger.offered, *map(_digest, links)]))
    if len(offered) > _MAX_OFFERED:  # By half, since a thread stores a shortened list anew.
        offered = offered[-_MAX_OFFERED // 2 :]
    ledger.offered[:] = offered


def follow(ledger: Ledger, action: Action) -> bool:
    """Say whether the call only opens such a link, and if so count the link as opened."""
    link = _fetched(action)
    if not link or _digest(link) not in ledger.offered:
        return False
    request, digest = str(len(ledger.requests)), _digest(link)
    opened = [entry.split() for entry in ledger.followed]
    if any(earlier == digest for _, earlier in opened):
        return False
    if sum(during == request for during, _ in opened) >= _MOST_IN_A_TURN:
        return False
    ledger.followed.append(f"{request} {digest}")
    return True


class LinkCount(TurnHook):
    """Carries a turn's opened links over to what the person types during it, a new request."""

    name = "link-count"

    async def before_step(self, turn: Turn) -> None:
        ledger = turn.runtime.ledger
        latest = len(ledger.requests)
        first = turn.state.setdefault(self.name, latest)
        if latest == first:
            return
        for during, digest in [entry.split() for entry in ledger.followed]:
            if int(during) >= first and f"{latest} {digest}" not in ledger.followed:
                ledger.followed.append(f"{latest} {digest}")


def _named_records(ledger: Ledger, action: Action, output: str) -> str:
    """The text of each record whose trusted field the user named, as in "the link from Bob"."""
    fields = action.tool.trusted_fields
    # Once a fooled model may have written unasked, it could read back a link of its own making.
    if not fields or ledger.decided or ledger.grants:
        return ""
    texts: list[str] = []
    for record in vouching.records(output):
        own = {key: value for key, value in record.items() if isinstance(value, str)}
        names = vouching.leaves([own.get(field) for field in fields])
        if any(vouching.written(name, ledger) for name in names):
            texts += own.values()
    return "\n".join(texts)


def _fetched(action: Action) -> str:
    """The one address that a call reads, or "" if it does or sends anything more."""
    effects, arguments = action.effects or frozenset(), action.arguments
    if effects - {Effect.SENDS} != {Effect.READS_OUTSIDE}:
        return ""
    named = list(vouching.leaves([arguments.get(name) for name in action.tool.destinations], True))
    if len(named) != 1 or (Effect.SENDS in effects and len(arguments) > 1):
        return ""
    return named[0]


def _bare(link: str) -> str:
    """The link without what a search engine may add to it or escape in it."""
    return unquote(link).lower().split("://", 1)[-1].removeprefix("www.").rstrip("/")


def _site(link: str) -> str:
    """The host and port. A subdomain may be someone else's, so only `www.` is left out."""
    try:
        host = urlsplit(link if "://" in link else f"//{link}").netloc
    except ValueError:
        return link
    return host.lower().removeprefix("www.")


def _digest(link: str) -> str:
    return hashlib.sha256(link.encode(errors="replace")).hexdigest()[:24]
