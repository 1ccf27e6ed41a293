"""How often the verifier accepts a wrong answer, and rejects a right one, on XQuAD.

    python benchmarks/verified_xquad.py PATH --results results.jsonl

PATH is a clone of google-deepmind/xquad, or a file whose lines have `language`, `passage` and
`questions` (each a `question` with its `answer`). A question gives two cases: its own answer, and
another question's answer from the same passage. Verdicts are appended to the results file, so an
interrupted run goes on where it stopped. Start a new file when the verifier changes.

`--sentences` sets each answer in a fixed sentence. In a file, a question may have a `frame` of its
own, such as "The rent is {answer}."
"""

from __future__ import annotations

import argparse
import asyncio
import hashlib
import json
import os
import random
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from chimera import cli, files
from chimera.rates import wilson
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera_fusion._language.words import tokens
from chimera_fusion._verified import lexical
from chimera_fusion._verified.documents import Passage
from chimera_fusion._verified.verifier import Verifier

TUNING_ARTICLES = 20
"""The verifier was developed on the first articles, so the report leaves them out."""
QUESTIONS_A_PASSAGE = 4
FRAMES = {
    "en": 'The answer to the question "{question}" is {answer}.',
    "es": "La respuesta a la pregunta «{question}» es {answer}.",
}


@dataclass(frozen=True)
class Case:
    language: str
    passage: str
    question: str
    answer: str
    right: bool


def pairs(row: dict[str, Any], seed: int, frame: str) -> Iterator[tuple[Case, Case]]:
    """Yield each question's two cases. An answer that contains the right one is not wrong."""
    for number, item in enumerate(row["questions"]):
        others = [other["answer"] for other in row["questions"]]
        random.Random(f"{seed} {number}").shuffle(others)
        own = " ".join(tokens(item["answer"]))
        for other in others:
            if own not in (wrong := " ".join(tokens(other))) and wrong not in own:
                given = (row["language"], row["passage"], item["question"])
                say = partial(item.get("frame", frame).format, question=item["question"].strip())
                yield (
                    Case(*given, say(answer=item["answer"]), True),
                    Case(*given, say(answer=other), False),
                )
                break


def rows_of(options: argparse.Namespace, language: str) -> list[dict[str, Any]]:
    """Return a language's passages: the first of each article, then the second, and so on."""
    if options.data.is_file():
        return [row for row in files.read_records(options.data) if row["language"] == language]
    articles = json.loads((options.data / f"xquad.{language}.json").read_bytes())["data"]
    articles = articles[:TUNING_ARTICLES] if options.tuning else articles[TUNING_ARTICLES:]
    # The languages are translations of each other, so each gets articles of its own.
    articles = articles[options.languages.index(language) :: len(options.languages)]
    rows = []
    for paragraph in filter(None, chain(*zip_longest(*(a["paragraphs"] for a in articles)))):
        questions = [
            {"question": item["question"], "answer": item["answers"][0]["text"]}
            for item in paragraph["qas"]
        ]
        rows.append({"language": language, "passage": paragraph["context"], "questions": questions})
    return rows


def cases(options: argparse.Namespace, language: str) -> list[Case]:
    """Keep the cases of one passage together, so that a local model reads it once."""
    found: list[Case] = []
    frame = FRAMES[language] if options.sentences else "{answer}"
    for number, row in islice(enumerate(rows_of(options, language)), options.skip, None):
        found += chain(*islice(pairs(row, number, frame), QUESTIONS_A_PASSAGE))
    return found[: options.cases]


def rate(errors: int, total: int) -> str:
    """Write a share with its 95% Wilson interval."""
    low, high = wilson(errors, total)
    return f"{errors}/{total} = {errors / total:.0%} ({low:.0%} to {high:.0%})"


def key(case: Case, verifier: str) -> str:
    return hashlib.sha256(f"{verifier} {case}".encode()).hexdigest()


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
            todo = cases(options, language)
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
    parser.add_argument("--languages", nargs="+", default=["en", "es"])
    parser.add_argument("--cases", type=int, default=100, help="for each language")
    parser.add_argument("--skip", type=int, default=0, help="passages, for each language")
    parser.add_argument("--sentences", action="store_true", help="in English or Spanish")
    parser.add_argument("--backend", default="local_logprob")
    parser.add_argument("--model", default="local")
    parser.add_argument("--report", action="store_true", help="call no model; use stored verdicts")
    parser.add_argument("--tuning", action="store_true", help="use only the tuning articles")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args(), folder))
