"""A turn of `chimera agent` at 100,000 facts against 1,000, as whole commands.

    python benchmarks/memory_search.py [--rounds 9] [--peer PATH/TO/chimera]

Facts are sentences over a vocabulary with Zipf's frequencies, so the commonest word is in more
than half of them. Rounds alternate between the sizes. `--peer` measures `memory search` instead,
ours and chimera-agent's. The stored vectors are random, which costs a search the same and saves
encoding them. Queries go through the real model. The turn's model is a stand-in.
"""

import argparse
import asyncio
import itertools
import os
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from chimera import search
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import ScriptedServer
from chimera_memory._facts import Facts
from chimera_memory._memory import Memory
from chimera_memory._recall import recall

SIZES = (1_000, 100_000)
VOCABULARY = 20_000


def corpus() -> tuple[list[str], dict[str, str]]:
    """Return the facts, and queries that range from the easiest to the hardest for an index."""
    chance = random.Random(0)
    syllables = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
    words = chance.sample(["".join(p) for p in itertools.product(syllables, repeat=3)], VOCABULARY)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    facts = []
    for number in range(max(SIZES)):
        subject, *rest = chance.choices(words, cum_weights=weights, k=9)
        facts.append(f"{subject} {number} depends on {' '.join(rest)}")
    queries = {
        "one fact's words": " ".join(facts[500].split()[-4:]),
        "a word in every fact": "depends",
        "the five commonest words": " ".join(words[:5]),
    }
    return facts, queries


def copy_rows(home: Path, texts: list[str]) -> None:
    """Store facts like the first, with their words but no triples: `add` would take minutes."""
    with closing(sqlite3.connect(home / "memory.db")) as database, database:
        _, scope, _, *rest = database.execute("SELECT * FROM facts").fetchone()
        rows = [(number, scope, text, *rest) for number, text in enumerate(texts, 2)]
        database.executemany(f"INSERT INTO facts VALUES ({','.join('?' * len(rows[0]))})", rows)
        terms = ((row[0], " ".join(search.terms(row[2]))) for row in rows)
        database.executemany("INSERT INTO facts_index (rowid, terms) VALUES (?, ?)", terms)
        database.execute("INSERT INTO unencoded SELECT id, scope FROM facts WHERE id > 1")


def fill_ours(home: Path, texts: list[str]) -> None:
    async def fill() -> None:
        async with Runtime(Settings({"CHIMERA_HOME": str(home)}, home.parent)) as runtime:
            facts = Facts(runtime)
            facts.add(texts[0])
            copy_rows(home, texts[1:])
            chance = np.random.default_rng(0)
            while waiting := facts.vectors.waiting(1000):
                facts.vectors.put({n: chance.standard_normal(384, np.float32) for n in waiting})
            for label, query in corpus()[1].items():
                work = partial(recall, Memory(runtime), query, 40)
                seconds = min(timeit.repeat(work, timer=time.process_time, number=1, repeat=9))
                print(f"Recall alone, {len(texts):,} facts, {label}: {seconds * 1000:.1f} ms")

    asyncio.run(fill())


def fill_peer(program: str, home: Path, texts: list[str]) -> None:
    """Let it store one fact, and copy that row for the rest: its `add` takes a second each."""
    run(program, home, ["memory", "add", texts[0]], {})
    with closing(sqlite3.connect(home / "memory.db")) as database, database:
        _, kind, _, *rest = database.execute("SELECT * FROM memories").fetchone()
        rows = [(f"{n:032x}", kind, text, *rest) for n, text in enumerate(texts[1:])]
        database.executemany(f"INSERT INTO memories VALUES ({','.join('?' * len(rows[0]))})", rows)


def run(program: str, home: Path, words: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Return the wall-clock and CPU seconds of a command, which must print a result."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [program, *words],
        env={**os.environ, **env, "CHIMERA_HOME": str(home), "CHIMERA_CATALOGUE": "off"},
        cwd=home.with_name("workspace"),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.stdout.strip(), f"{program} printed nothing for {words}"
    assert b"by words only" not in done.stderr, done.stderr
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(
    name: str,
    program: str,
    command: list[str],
    fill: Callable[[Path, list[str]], None],
    rounds: int,
) -> None:
    facts, queries = corpus()
    with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
        server.otherwise = "ok"
        Path(folder, "workspace").mkdir()
        homes = [Path(folder, str(size)) for size in SIZES]
        for home, size in zip(homes, SIZES, strict=True):
            fill(home, facts[:size])
        for label, query in queries.items():
            once = partial(run, program, words=[*command, query], env=dict(server.env))
            runs = [[once(home) for home in homes] for _ in range(rounds)]
            figures = []
            for index, clock in enumerate(("wall", "CPU")):
                small, large = (statistics.median(r[at][index] for r in runs) for at in (0, 1))
                figures.append(f"{clock} {small:.3f} s → {large:.3f} s = {large / small:.2f}×")
            print(f"{name} {' '.join(command)}, {label}: {'; '.join(figures)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--peer", help="chimera-agent's `chimera` program")
    options = parser.parse_args()
    command = ["memory", "search"] if options.peer else ["agent"]
    measure(
        "Chimera",
        str(Path(sys.executable).with_name("chimera")),
        command,
        fill_ours,
        options.rounds,
    )
    if options.peer:
        measure(
            "chimera-agent", options.peer, command, partial(fill_peer, options.peer), options.rounds
        )


if __name__ == "__main__":
    main()
