"""Limits on what an editor sends, since the protocol's library has none."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress
from typing import Any

MAX_BYTES = 50_000_000


class Messages(asyncio.StreamReader):
    """Passes on the lines of a reader that was made with the limit `MAX_BYTES`."""

    def __init__(self, source: asyncio.StreamReader) -> None:
        super().__init__()
        self._source = source
        self.met_too_long_a_line = False

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        try:
            line = await self._source.readuntil(separator)
        except asyncio.LimitOverrunError:
            self.met_too_long_a_line = True
            return b""  # The end of input. The library would print an exception's traceback.
        with suppress(ValueError, RecursionError):
            json.loads(line, parse_constant=int)  # `int` refuses NaN and Infinity.
            return line
        # The library answers this with a parse error. Too deep a nesting would end it instead.
        return line if line.isspace() else b"?\n"
