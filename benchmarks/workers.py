"""Four workers against one, on PostgreSQL, with a model that takes 1 s a call.

    python benchmarks/workers.py [postgresql://user@host/empty_database] [--jobs 24] [--rounds 3]

Each worker is a process with a home of its own, and takes one job at a time. A job is a workflow
of three model calls. The clock runs from queueing the first job until the last has ended, with
the workers already started. Without an address, it starts a throwaway PostgreSQL of its own.
"""

import argparse
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer
from chimera_automation import _database, _presence, _runs

STEPS = [{"name": str(n), "uses": "run", "with": {"prompt": "Say ok."}} for n in range(3)]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 1800
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("The workers did not finish.")
        time.sleep(0.1)


def run_jobs(runtime: Runtime, count: int) -> float:
    db, batch = _database.of(runtime), os.urandom(4).hex()
    started = time.monotonic()
    for number in range(count):
        _runs.create(
            db,
            "workflow",
            f"{batch}-{number}",
            title=batch,
            workspace=str(runtime.workspace),
            spec={"workflow": {"name": batch, "steps": STEPS}},
            state=_runs.State.NEW,
        )
    unfinished = "title = ? AND state NOT IN ('done', 'failed') LIMIT 1"
    wait_until(lambda: not _runs.select(db, unfinished, batch))
    if failed := _runs.select(db, "title = ? AND state = 'failed'", batch):
        sys.exit(f"A job failed: {failed[0].reason}")
    return time.monotonic() - started


def measure(env: dict[str, str], workers: int, jobs: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = {**env, "XDG_CONFIG_HOME": folder, "XDG_STATE_HOME": folder}
        runtime = Runtime(Settings(env, Path(folder)))
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", "chimera", "worker", "--jobs", "1"],
                cwd=folder,
                env={**env, "CHIMERA_HOME": f"home{number}"},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            for number in range(workers)
        ]
        try:
            wait_until(lambda: len(_presence.workers(runtime)) >= workers)
            run_jobs(runtime, workers)  # So that each has loaded what a job needs.
            return run_jobs(runtime, jobs)
        finally:
            for process in processes:
                process.terminate()
            for process in processes:
                process.wait()


@contextmanager
def database(given: str | None) -> Iterator[str]:
    if given:
        yield given
        return
    module = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/postgres_cluster.py"))
    with module["PostgresCluster"]() as cluster:
        yield cluster.database()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", help="the value for CHIMERA_DATABASE_URL")
    parser.add_argument("--jobs", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ratios = []
    with database(options.url) as url, ScriptedServer(otherwise=Reply("ok", delay=1.0)) as server:
        env = {name: v for name, v in os.environ.items() if not name.startswith("CHIMERA_")}
        env |= {**server.env, "CHIMERA_DATABASE_URL": url}
        for _ in range(options.rounds):
            one, four = (measure(env, workers, options.jobs) for workers in (1, 4))
            ratios.append(one / four)
            print(
                f"1 worker: {one:.1f} s   4 workers: {four:.1f} s   {one / four:.2f}×", flush=True
            )
    print(f"median: {statistics.median(ratios):.2f}× (target: at least 3.5×)")


if __name__ == "__main__":
    main()
