"""What every turn needs of snapshots, although most have no use for the rest."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from chimera._entry_points import driver
from chimera.settings import Setting, count

if TYPE_CHECKING:
    from chimera.runtime import Runtime

FILE_MB = Setting(
    "CHIMERA_SNAPSHOT_FILE_MB", count, 512, "The largest file that can be restored, in MiB."
)
TOTAL_MB = Setting(
    "CHIMERA_SNAPSHOT_TOTAL_MB", count, 4096, "How much of a workspace can be restored, in MiB."
)
STORE_MB = Setting(
    "CHIMERA_SNAPSHOT_STORE_MB", count, 8192, "The room for snapshots, in MiB. The oldest go first."
)
SETTINGS: Sequence[Setting[object]] = (FILE_MB, TOTAL_MB, STORE_MB)


def attempts_file(workspace: Path, home: Path) -> Path:
    """Where a workspace's unsettled attempts are listed. It exists only while there are some."""
    folder = platformdirs.user_state_path("chimera").resolve() / "snapshots"
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not os.access(nearest, os.W_OK):
        folder = home.resolve() / "snapshots"
    key = hashlib.sha256(os.fsencode(workspace.resolve())).hexdigest()[:20]
    return folder / f"attempt-{key}.json"


def revert_killed_attempts(runtime: Runtime) -> None:
    """No turn may build on what a killed solve left. If there is none, the driver is not loaded."""
    if os.path.exists(attempts_file(runtime.workspace, runtime.settings.home)):
        driver("snapshots").revert_killed_attempts(runtime)
