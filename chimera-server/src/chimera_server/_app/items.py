"""A thread's items, as the display folds them and as the page gets them.

The server keeps them, so a page that arrives in mid-turn gets the same as one that never left.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from chimera.conversation import Turn
from chimera.display import Display, Item
from chimera.settings import Settings
from chimera.text import one_line, printable
from chimera_server._app.diffs import files_of
from chimera_server._app.markdown import to_html

_SUBJECTS = ("command", "pattern", "path", "url", "task", "question")


class Items:
    """Give events to `display`. `revision` counts the changes."""

    def __init__(self, turns: Sequence[Turn] = ()) -> None:
        self.revision = 0
        self.shrunk = 0
        """The last revision at which items went away."""
        self._kept: dict[int, tuple[int, Item]] = {}
        self._draw: Callable[[Item], None] = self._keep
        self.redraw(turns)

    def redraw(self, turns: Sequence[Turn]) -> None:
        """Draw the stored thread again. Only an item that differs counts as changed."""
        drawn: dict[int, Item] = {}
        self._draw = lambda item: drawn.update({item.id: item})
        self.display = Display(lambda item, before: self._draw(item))
        self.display.replay(turns)
        self._draw = self._keep
        if len(drawn) < len(self._kept):
            self.revision += 1
            self.shrunk, self._kept = self.revision, {}
        for id, item in drawn.items():
            if id not in self._kept or self._kept[id][1] != item:
                self._keep(item)

    def since(self, revision: int) -> list[Item]:
        return [item for changed, item in self._kept.values() if changed > revision]

    def _keep(self, item: Item) -> None:
        self.revision += 1
        self._kept[item.id] = self.revision, item


def for_the_page(item: Item, settings: Settings) -> dict[str, Any]:
    """Flatten an item, with its Markdown as HTML and its diff as files."""
    fields = {name: value for name, value in vars(item).items() if name != "data"}
    # Masked first, as markup could break a secret up.
    sent: dict[str, Any] = settings.redact_all({**item.data, **fields})
    match item.type:
        case "request" if sent["verify"] is not None:
            sent["text"] = sent["text"].removeprefix("/solve ")
        case "reply":
            sent["html"] = to_html(sent["text"])
        case "plan":
            sent["html"] = to_html(sent["plan"])
        case "tool":
            sent["summary"] = _subject(sent)
            sent["files"] = files_of(sent.pop("diff", ""))
        case "attempt":
            sent["files"] = files_of(sent.pop("diff"))
        case "diff":
            sent["files"] = files_of(sent.pop("text"))
            sent["turn"] = sent.pop("of_turn", item.turn)
        case "fusion":
            for member in sent["members"]:
                member["html"] = to_html(member.get("text", ""))
    return sent


def _subject(call: dict[str, Any]) -> str:
    """Say what a call acts on. Its card has room for little else, and opens to show the rest."""
    arguments = dict(call["arguments"])
    for name in _SUBJECTS:
        if arguments.get(name):
            return one_line(arguments[name])
    return printable(call["text"].removeprefix(call["tool"]).strip())
