"""What `doctor` says about unattended work."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chimera.contracts import Diagnostic, Finding
from chimera.errors import ChimeraError
from chimera_automation import _approvals, _cron, _database, _presence

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Automation(Diagnostic):
    name = "automation"

    def findings(self, runtime: Runtime) -> list[Finding]:
        if not _database.exists(runtime):
            return []
        db = _database.of(runtime)
        try:
            jobs = sum(job.enabled for job in _cron.jobs(db))
            workers, parked = len(_presence.workers(runtime)), len(_approvals.pending(db))
        except ChimeraError as error:
            return [Finding("jobs", str(error), "error", "Start the database, or unset it.")]
        detail = f"in {'PostgreSQL' if db.url else 'SQLite'}; cron jobs: {jobs}, workers: {workers}"
        found = [Finding("jobs", detail)]
        if jobs and not workers:
            found = [Finding("jobs", detail, "warning", "Start `chimera worker`.")]
        if parked:
            remedy = "See `chimera approvals`."
            found.append(Finding("approvals", f"parked jobs: {parked}", "warning", remedy))
        return found
