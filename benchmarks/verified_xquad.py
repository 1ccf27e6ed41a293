"""How often the verifier accepts a wrong answer, and rejects a right one, on XQuAD.

    python benchmarks/verified_xquad.py xquad.jsonl --results results.jsonl

Each line of the data has `language`, `passage` and `questions` (each a `question` with its
`answer`). A question gives two cases: its own answer, and another question's answer from the same
passage. Verdicts are appended to the results file, so an interrupted run goes on where it stopped.
"""

from __future__ import annotations

import argparse
import asyncio
import hashlib
import os
import random
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from chimera import cli, files
from chimera.rates import wilson
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera_fusion._language.words import tokens
from chimera_fusion._verified import lexical, second_look
from chimera_fusion._verified.documents import Passage
from chimera_fusion._verified.verifier import Verifier, support_query

TUNING_PASSAGES = (1, 3, 5)
"""The prompt was chosen on these passages of each language, so the report leaves them out."""


@dataclass(frozen=True)
class Case:
    language: str
    passage: str
    question: str
    answer: str
    right: bool


def pairs(row: dict[str, Any], seed: int) -> Iterator[tuple[Case, Case]]:
    """Yield each question's two cases. An answer that contains the right one is not wrong."""
    for number, item in enumerate(row["questions"]):
        others = [other["answer"] for other in row["questions"]]
        random.Random(f"{seed} {number}").shuffle(others)
        own = " ".join(tokens(item["answer"]))
        for other in others:
            if own not in (wrong := " ".join(tokens(other))) and wrong not in own:
                given = (row["language"], row["passage"], item["question"])
                yield Case(*given, item["answer"], True), Case(*given, other, False)
                break


def cases(data: Path, language: str, count: int, tuning: bool) -> list[Case]:
    """Take questions from each passage in turn, and return them grouped by passage."""
    rows = [row for row in files.read_records(data) if row["language"] == language]
    kept = [pairs(row, n) for n, row in enumerate(rows) if (n in TUNING_PASSAGES) == tuning]
    taken = [pair for pair in chain(*zip_longest(*kept)) if pair][: count // 2]
    return sorted(chain(*taken), key=lambda case: case.passage)


def rate(errors: int, total: int) -> str:
    """Write a share with its 95% Wilson interval."""
    low, high = wilson(errors, total)
    return f"{errors}/{total} = {errors / total:.0%} ({low:.0%} to {high:.0%})"


def key(case: Case, verifier: str) -> str:
    """Name a verdict by all that decides it, so that a reworded prompt is measured again."""
    query = support_query(case.question, case.answer, [case.passage])
    return hashlib.sha256(f"{verifier} {query} {second_look.INSTRUCTION}".encode()).hexdigest()


async def judged(
    runtime: Runtime, todo: list[Case], options: argparse.Namespace
) -> dict[Case, bool]:
    """Say whether each case was accepted. With `--report`, only those that were judged before."""
    done = {record["key"]: record for record in files.read_records(options.results)}
    accepted = {}
    for case in todo:
        name = key(case, f"{options.backend} {options.model}")
        if name not in done:
            if options.report:
                continue
            passages = [Passage("xquad", 1, case.passage)]
            found = await Verifier(runtime).judge(case.question, case.answer, passages)
            if found.verdict == "unverified":
                raise SystemExit(found.reason)
            done[name] = {"verdict": found.verdict, "probability": found.probability}
            files.append_record(options.results, {"key": name, **asdict(case), **done[name]})
        accepted[case] = done[name]["verdict"] != "unsupported"
    return accepted


async def main(options: argparse.Namespace, home: str) -> None:
    chosen = {"CHIMERA_DECISION_BACKEND": options.backend, "CHIMERA_DECISION_MODEL": options.model}
    rows = [["language", "verifier", "wrongly accepted", "wrongly rejected"]]
    async with Runtime(Settings({**os.environ, **chosen, "CHIMERA_HOME": home})) as runtime:
        for language in options.languages:
            todo = cases(options.data, language, options.cases, options.tuning)
            verdicts = {
                options.model: await judged(runtime, todo, options),
                "lexical": {
                    c: not lexical.objection(c.question, c.answer, [c.passage]) for c in todo
                },
            }
            for name, accepted in verdicts.items():
                rates = []
                for right in (False, True):
                    given = [accepted[c] for c in todo if c.right == right and c in accepted]
                    rates.append(rate(given.count(not right), len(given)) if given else "-")
                rows.append([language, name, *rates])
    print(cli.table(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, default=Path("xquad-results.jsonl"))
    parser.add_argument("--languages", nargs="+", default=["en", "es", "de", "zh", "ru"])
    parser.add_argument("--cases", type=int, default=100, help="for each language")
    parser.add_argument("--backend", default="local_logprob")
    parser.add_argument("--model", default="local")
    parser.add_argument("--report", action="store_true", help="call no model; use stored verdicts")
    parser.add_argument("--tuning", action="store_true", help="use only the tuning passages")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), folder))
