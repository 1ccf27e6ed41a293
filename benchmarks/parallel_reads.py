"""How long a turn takes whose one reply has four reads, each of which waits for a second.

python benchmarks/parallel_reads.py
"""

import asyncio
import tempfile
import time
from pathlib import Path

from chimera import Agent, Runtime, tool
from chimera.settings import Settings
from chimera.testing import Reply, ScriptedServer, call
from harness import environment

READS = 4
ROUNDS = 5


@tool(effects=())
def slow_read(name: str) -> str:
    """Read a record."""
    time.sleep(1)
    return name


async def one_turn(runtime: Runtime, server: ScriptedServer) -> float:
    reads = [call("slow_read", name=str(number)) for number in range(READS)]
    server.add(Reply(calls=reads), "Done.")
    started = time.perf_counter()
    turn = await Agent(runtime, tools=[slow_read]).run("Read them.")
    seconds = time.perf_counter() - started
    if [finished.output for finished in turn.calls] != [str(n) for n in range(READS)]:
        raise SystemExit("A read did not run.")
    return seconds


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        settings = Settings(environment(server, Path(folder)), cwd=Path(folder))
        async with Runtime(settings, workspace=Path(folder)) as runtime:
            seconds = sorted([await one_turn(runtime, server) for _ in range(ROUNDS)])
    median = seconds[ROUNDS // 2]
    print(f"{READS} reads of 1 s: {median:.2f} s, {median / READS:.2f}x one after the other")


if __name__ == "__main__":
    asyncio.run(main())
