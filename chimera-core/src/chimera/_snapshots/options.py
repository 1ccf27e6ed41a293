"""The settings that limit snapshots."""

from __future__ import annotations

from chimera.settings import Setting, Settings, count

FILE_MB = Setting(
    "CHIMERA_SNAPSHOT_FILE_MB", count, 512, "The largest file that can be restored, in MiB."
)
TOTAL_MB = Setting(
    "CHIMERA_SNAPSHOT_TOTAL_MB", count, 4096, "How much of a workspace can be restored, in MiB."
)
STORE_MB = Setting(
    "CHIMERA_SNAPSHOT_STORE_MB", count, 8192, "The room for snapshots, in MiB. The oldest go first."
)
ALL: tuple[Setting[object], ...] = (FILE_MB, TOTAL_MB, STORE_MB)


def limits(settings: Settings) -> dict[str, int]:
    """The user's limits, as the keywords of `Snapshots`."""
    return {
        "max_file_bytes": settings[FILE_MB] << 20,
        "max_total_bytes": settings[TOTAL_MB] << 20,
        "max_store_bytes": settings[STORE_MB] << 20,
    }
