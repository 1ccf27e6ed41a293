"""The items of a screen, and the two things that happen to one: it is added, or changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from chimera.display import Item
from chimera.events import Progress


class Sheet:
    """Numbers the items, and hands each new or changed one to `draw`."""

    def __init__(self, draw: Callable[[Item, Item | None], None]) -> None:
        self.turn = -1
        self.progress: Progress | None = None
        self.open: dict[str, Item] = {}
        """By type, the items that later events add to."""
        self._draw = draw
        self._count = 0

    def add(
        self, type: str, text: str, level: str = "info", status: str = "done", /, **data: Any
    ) -> Item:
        item = Item(self._count, self.turn, type, text, level, status, data)
        self._count += 1
        self.progress = None
        self._draw(item, None)
        return item

    def add_open(self, type: str, text: str, status: str = "done", /, **data: Any) -> None:
        self.open[type] = self.add(type, text, "info", status, **data)

    def change(self, item: Item, data: Mapping[str, Any] | None = None, **fields: Any) -> Item:
        changed = replace(item, data={**item.data, **(data or {})}, **fields)
        if self.open.get(item.type) is item:
            self.open[item.type] = changed
        self.progress = None
        self._draw(changed, item)
        return changed
