"""Finding the Markdown files of commands and agents."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from chimera import formats
from chimera.errors import UsageError
from chimera.text import one_line

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_FOLDERS = (".agents", ".claude")
_MAX_BYTES = 200_000
_MAX_FILES = 500


class Document(NamedTuple):
    path: Path
    root: Path
    """The `commands` or `agents` folder that holds it."""
    is_own: bool
    """It is the user's, and did not come with a project."""
    head: Mapping[str, Any]
    body: str

    def field(self, key: str) -> str:
        """Return a key of the front matter as text. YAML takes "[file]" for a list."""
        value = self.head.get(key) or ""
        if isinstance(value, list):
            return " ".join(f"[{item}]" for item in value)
        return str(value).strip()

    def summary(self, length: int) -> str:
        first_line = self.body.partition("\n")[0].lstrip("# ")
        return one_line(self.field("description") or first_line, length)

    def text(self, runtime: Runtime) -> str:
        """Return the body, with Claude Code's names for folders filled in."""
        plugin = runtime.settings.raw("CLAUDE_PLUGIN_ROOT") or str(self.root.parent)
        text = self.body.replace("${CLAUDE_PLUGIN_ROOT}", plugin)
        return text.replace("${CLAUDE_PROJECT_DIR}", str(runtime.workspace))


def find(
    runtime: Runtime, kind: Literal["commands", "agents"], problems: list[str]
) -> Iterator[Document]:
    """Yield the home's, the project's, then the user's. Each faulty one adds to `problems`."""
    settings = runtime.settings
    # Each root, and the folder that its links may not leave if it came with a repository.
    roots: list[tuple[Path, Path | None]] = []
    roots += [(runtime.project / folder / kind, runtime.project) for folder in _FOLDERS]
    if runtime.scope is None:  # Other people's chats get nothing of the owner's.
        user = settings.user_folder
        roots += [(user / folder / kind, None) for folder in _FOLDERS]
        if (home := settings.home / kind).is_dir():
            roots.insert(0, (home, None if settings.home_trusted else settings.cwd))
    seen = set()
    for root, within in roots:
        for path in islice(_files(root), _MAX_FILES):
            real = Path(os.path.realpath(path))
            if real in seen:
                continue
            seen.add(real)
            try:
                if within and not _is_markdown_in(real, within):
                    raise UsageError(f"{path} links outside the workspace's Markdown files.")
                status = real.stat()
                head, body = _read(real, (status.st_ctime_ns, status.st_size))
            except (UsageError, OSError) as error:
                problems.append(str(error))
                continue
            yield Document(path, root, within is None, head, body)


def _is_markdown_in(real: Path, folder: Path) -> bool:
    return real.is_relative_to(folder) and real.suffix.lower() == ".md"


def _files(root: Path) -> Iterator[Path]:
    for parent, children, names in os.walk(root):
        children[:] = sorted(name for name in children if not name.startswith("."))
        for name in sorted(names):
            lower = name.lower()
            if lower.endswith(".md") and lower != "readme.md" and not name.startswith("."):
                yield Path(parent, name)


@lru_cache(maxsize=4 * _MAX_FILES)
def _read(path: Path, stamp: tuple[int, int]) -> tuple[dict[str, Any], str]:
    if not path.is_file():
        raise UsageError(f"{path} is not a regular file.")
    head, body = formats.front_matter(formats.read_text(path, limit=_MAX_BYTES))
    if not body or "\0" in body:
        raise UsageError(f"{path} holds no instructions.")
    if re.match(r"---[ \t]*\n[\w-]+:", body):  # Its limits on tools would be read as prose.
        raise UsageError(f"{path}: its front matter must end with a line of ---.")
    return head, body
