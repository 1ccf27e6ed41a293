"""The copies of attached files, which last until their message has been answered."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from chimera import blocking
from chimera.conversation import Conversation
from chimera.errors import UsageError

_MAX_FILES = 10


class Uploads:
    def __init__(self) -> None:
        self._paths: list[Path] = []

    async def attach(self, chat: Conversation, name: str, content: bytes) -> None:
        folder = Path(tempfile.mkdtemp(prefix="incoming-", dir=chat.runtime.home))
        path = folder / _unused(name, {other.name for other in chat.attached})
        try:
            await blocking.in_thread(lambda: path.write_bytes(content))
            if len(chat.attached) >= _MAX_FILES:
                raise UsageError(f"A message can bring up to {_MAX_FILES} files.")
            chat.attach(path)
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), path.name)) from None
        finally:
            self._paths.append(path)

    def sweep(self, wanted: Collection[Path]) -> None:
        """Remove the copies that are not `wanted`."""
        for path in [path for path in self._paths if path not in wanted]:
            shutil.rmtree(path.parent, ignore_errors=True)
            self._paths.remove(path)


def _unused(name: str, taken: Collection[str]) -> str:
    """Number a second file of one name, which would else be told apart by its copy's path."""
    path, number = Path(name), 1
    while name in taken:
        number += 1
        name = f"{path.stem} ({number}){path.suffix}"
    return name
