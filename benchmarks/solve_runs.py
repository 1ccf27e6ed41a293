"""What the benchmarks that run `solve` on a real model share."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from chimera.runtime import Runtime
from chimera.settings import Settings

# Without memory, no task can learn from an earlier one.
PLUGINS = "chimera-solve,chimera-tools-builtin,chimera-provider-local"


@asynccontextmanager
async def fresh_runtime(**settings: str) -> AsyncIterator[Runtime]:
    """A runtime with an empty home, whose commands find this Python first."""
    with tempfile.TemporaryDirectory() as home:
        environ = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CHIMERA_HOME": home,
            "CHIMERA_PLUGINS_ALLOW": PLUGINS,
            **settings,
        }
        async with Runtime(Settings(environ)) as runtime:
            yield runtime


def tokens(rows: Sequence[dict[str, Any]], attempt: int) -> str:
    """Say how many tokens all the tasks had used by the end of an attempt."""
    counts = (row["attempts"][attempt]["tokens_so_far"] for row in rows)
    return "{:,} tokens in, {:,} out".format(*map(sum, zip(*counts, strict=True)))
