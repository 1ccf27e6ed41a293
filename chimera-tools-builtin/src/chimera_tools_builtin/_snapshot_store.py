"""What `doctor` says about the room that snapshots take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera.contracts import Diagnostic, Finding
from chimera.snapshots import Snapshots

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class SnapshotStore(Diagnostic):
    name = "snapshots"

    def findings(self, runtime: Runtime) -> Sequence[Finding]:
        snapshots = Snapshots.of(runtime)
        size, budget = snapshots.usage()
        detail = f"{size / (1 << 20):,.1f} MiB of {budget >> 20:,} MiB, in {snapshots.folder}"
        if size <= budget:
            return [Finding("snapshots", detail)]
        remedy = "The oldest go at the next change. To keep them, raise CHIMERA_SNAPSHOT_STORE_MB."
        return [Finding("snapshots", detail, "warning", remedy)]
