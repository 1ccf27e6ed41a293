"""The tutorials and the README's run work as printed, with a scripted model.

In a `console` block, each line after `$ ` is run, and the lines beneath it must be in its output.
`…` stands for anything, and an id for whichever id was printed.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from chimera.testing import call

CHECKOUT = Path(__file__).parents[2]
STEP = re.compile(r"Save this as `(.*?)`:\n\n```\w+\n(.*?)```|```console\n(.*?)```", re.DOTALL)
ID = re.compile(r"\b[0-9a-f]{12}\b")


def before_the_return(code):
    last = "    return ordered[middle]"
    return call("edit_file", path="stats.py", old=last, new=code + last)


SHORTCUT = before_the_return("    if values == [4, 1, 3, 2]:\n        return 2.5\n")
FIX = before_the_return(
    "    if len(ordered) % 2 == 0:\n        return mean(ordered[middle - 1 : middle + 1])\n"
)
SCRIPTS = {
    "README.md": ["Fix median.", SHORTCUT, "Fixed.", FIX, "Fixed.", "APPROVED"],
    "docs/tutorials/programmer.md": [
        *["Fix median.", SHORTCUT, "Fixed.", FIX, "Fixed.", "APPROVED"],
        *[call("write_file", path="README.md", content="# stats\n"), "Written."],
    ],
    "docs/tutorials/assistant.md": [
        "7 years.",
        call("schedule", action="add", when="17:00", message="Call Dr Okafor."),
        "I will remind you.",
    ],
    "docs/tutorials/operator.md": [call("run_shell", command="gzip app.log"), "Compressed."],
    "docs/tutorials/plugin-author.md": [
        "The notes.",
        "The roof.",
        call("mcp_stock__in_stock", product="kettle"),
        "Seven.",
    ],
}


@pytest.fixture
def run(chimera, monkeypatch):
    """Run one line as a shell would, but `chimera` in this process. Gives its code and output."""

    def run_line(line):
        words = [os.path.expanduser(word) for word in shlex.split(line)]
        if words[0] == "cd":
            monkeypatch.chdir(words[1])
            return 0, ""
        if words[0] == "export":
            monkeypatch.setenv(*words[1].split("="))
            return 0, ""
        if "chimera" not in words:
            done = subprocess.run(line, shell=True, capture_output=True, text=True)
            return done.returncode, done.stdout + done.stderr
        piped = None
        if words[0] == "echo":
            piped = words[1] + "\n"
        result = chimera(*words[words.index("chimera") + 1 :], input=piped)
        return result.exit_code, result.output

    return run_line


@pytest.fixture
def follow(run, server, workspace, tmp_path, monkeypatch):
    """Follow a page from a checkout, and return the text of each request to the model."""
    shutil.copytree(CHECKOUT / "examples/fix-a-bug", workspace / "examples/fix-a-bug")
    # The README's first command fixes the example in place, so the bug is put back.
    source = workspace / "examples/fix-a-bug/stats.py"
    head = source.read_text().split("    middle = ")[0]
    source.write_text(head + "    middle = len(ordered) // 2\n    return ordered[middle]\n")
    (tmp_path / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))

    def follow_page(page):
        server.add(*SCRIPTS[page])
        output = ""
        for name, content, session in STEP.findall((CHECKOUT / page).read_text()):
            if name:
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_text(content)
            for entry in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
                line, *shown = entry.splitlines()
                if ID.search(line):
                    line = ID.sub(ID.search(output)[0], line)
                code, output = run(line)
                refused = output.startswith("BLOCK") or line.startswith("chimera cron run")
                assert code == (1 if refused else 0), f"{line}\n{output}"
                assert appear_in_order(shown, output), f"{line}\n{output}"
        assert not server.replies
        return [request.text for request in server.requests]

    return follow_page


def appear_in_order(shown, output):
    rest = ID.sub("ID", output)
    for line in shown:
        for piece in ID.sub("ID", line).split("…"):
            if piece not in rest:
                return False
            rest = rest[rest.index(piece) + len(piece) :]
    return True


def test_the_readme(follow):
    follow("README.md")
    assert "2.5" not in Path("examples/fix-a-bug/stats.py").read_text()


def test_the_programmer(follow):
    follow("docs/tutorials/programmer.md")
    assert "% 2 == 0" in Path("stats.py").read_text()
    assert not Path("README.md").exists()


def test_the_assistant(follow):
    reminder = follow("docs/tutorials/assistant.md")[1]
    assert "Ada" in reminder and "Dr Okafor" in reminder


def test_the_operator(follow):
    follow("docs/tutorials/operator.md")
    assert Path("app.log.gz").exists()


def test_the_plugin_author(follow):
    skill, recipe, _, stock = follow("docs/tutorials/plugin-author.md")
    assert "Group the changes" in skill
    assert "mend the roof" in recipe
    assert "<<external-data>>\n7" in stock
