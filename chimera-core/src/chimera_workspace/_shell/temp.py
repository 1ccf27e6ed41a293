"""The folder that commands get as `$TMPDIR`: one for each workspace, while Chimera runs."""

from __future__ import annotations

import atexit
import shutil
import tempfile
import threading
from pathlib import Path

_temps: dict[Path, Path] = {}
_temps_lock = threading.Lock()


def temp_for(workspace: Path) -> Path:
    with _temps_lock:
        for gone in [known for known in _temps if not known.exists()]:
            shutil.rmtree(_temps.pop(gone), ignore_errors=True)
        if workspace not in _temps or not _temps[workspace].is_dir():
            _temps[workspace] = Path(tempfile.mkdtemp(prefix="chimera-")).resolve()
        return _temps[workspace]


@atexit.register
def _remove_temps() -> None:
    for folder in _temps.values():
        shutil.rmtree(folder, ignore_errors=True)
