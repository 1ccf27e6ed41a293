"""The task files and the spec in the manual work as shown."""

import re
from pathlib import Path

import pytest

from chimera.testing import call
from lab_scripts import result_of

DOCS = Path(__file__).parents[2] / "docs/guides"


def saved(page, language, number, name):
    blocks = re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    Path(name).write_text(blocks[number])
    return name


def test_questions(chimera, server):
    server.add("ANSWER: 6", "ANSWER: Kiev", "ANSWER: Kyiv")
    found = result_of(
        chimera, "skillcard-bench", "--tasks", saved("benches.md", "yaml", 0, "t.yml")
    )
    assert (found["cards_accuracy"], found["hit_rate"]) == (1, 0.5)


@pytest.mark.parametrize("block", [("yaml", 1, "t.yaml"), ("python", 0, "t.py")])
def test_stateful_tasks(chimera, server, block):
    server.add(call("edit_file", path="app.ini", old="8080", new="9090"), "Done.")
    found = result_of(chimera, "sandbox-bench", "--tasks", saved("benches.md", *block))
    assert found["clean_pass_rate"] == 1


def test_the_spec(chimera):
    found = result_of(chimera, "drift", saved("drift.md", "yaml", 0, "s.yaml"), "--no-check")
    assert len(found["requirements"]) == 3
