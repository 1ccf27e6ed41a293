"""Copied into an isolated copy as `sitecustomize.py`, so that editable installs import the copy.

It runs in the project's interpreter, which may be older than Chimera's.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location


def _moved(path: str) -> str:
    original, copy = os.environ["CHIMERA_ISOLATED_FROM"], os.environ["CHIMERA_ISOLATED_IN"]
    real = os.path.realpath(path)
    if not os.path.isabs(path) or "site-packages" in real:
        return path
    twin = copy + real[len(original) :]
    return twin if (real + os.sep).startswith(original + os.sep) else path


class _Redirect:
    """Asks the import hooks that editable installs append, and moves their answers."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path) if hasattr(finder, "find_spec") else None
            if spec is not None:
                moved = spec.origin and _moved(spec.origin)
                return spec if moved == spec.origin else spec_from_file_location(name, moved)
        return None


if __name__ == "sitecustomize":
    sys.path[:] = [_moved(entry) for entry in sys.path]
    sys.meta_path.insert(sys.meta_path.index(PathFinder) + 1, _Redirect)
    _others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    _shadowed = PathFinder.find_spec(__name__, _others)
    if _shadowed and _shadowed.loader:
        _shadowed.loader.exec_module(module_from_spec(_shadowed))
