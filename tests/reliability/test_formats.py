"""Every format that people write gives the same result however an editor saved it."""

import codecs
import json
from typing import NamedTuple

import pytest


class Format(NamedTuple):
    path: str
    text: str
    command: list
    shows: tuple = ("café",)
    """What the command prints or sends to the model only if it read the file rightly."""


def pretty(data):
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


# YAML 1.1 would read these three as True, False and 480.
PITFALLS = ("on", "no", "08:00")
SPEC = "".join(
    f"  - id: {id}\n    text: café {id}\n    check: absent\n    target: {id}zz\n" for id in PITFALLS
)
WORKFLOW = "".join(
    f"  - name: step{number}\n    uses: run\n    with:\n      prompt: {prompt}\n"
    for number, prompt in enumerate([*PITFALLS, "café"])
)
OPENAPI = """\
openapi: 3.0.0
info: {title: Shop, version: 1}
servers: [{url: "https://shop.example"}]
paths:
  /lamp:
    get:
      operationId: lamp
      summary: café
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [on, no, 08:00]}}
"""
TASKS = "".join(
    f"- id: t{n}\n  prompt: {p}\n  answer: ok\n" for n, p in enumerate([*PITFALLS, "café"])
)
ASKED = (*(f'"content": "{word}' for word in PITFALLS), "café")
FORMATS = {
    ".env": Format(".env", "# ours\nCHIMERA_FALLBACK_MODELS=openai/café\nOTHER=1\n", ["models"]),
    "agent.json": Format(".chimera/agent.json", pretty({"name": "café"}), ["agent", "hi"]),
    "AGENTS.md": Format("AGENTS.md", "# Rules\n\nIn the café.\n", ["agent", "hi"]),
    "mcp.json": Format(
        ".chimera/mcp.json", pretty({"mcpServers": {"a": {"command": "café"}}}), ["mcp", "list"]
    ),
    "policy": Format(
        ".chimera/policy.yaml",
        "deny:\n  - on\n  - no\n  - 08:00\n  - serve café\n",
        ["guard", "serve café"],
        ("BLOCK", "café"),
    ),
    "spec": Format(
        "spec.yaml",
        f"name: shop\nrequirements:\n{SPEC}",
        ["drift", "spec.yaml", "--json"],
        tuple(f'"id": "{word}"' for word in PITFALLS),
    ),
    "workflow": Format(
        "flow.yaml", f"name: w\nsteps:\n{WORKFLOW}", ["workflow", "flow.yaml"], ASKED
    ),
    "SKILL.md": Format(
        ".chimera/skills/no/SKILL.md",
        "---\nname: no\ndescription: Ask at the café.\n---\nAsk.\n",
        ["skills", "list"],
        ("\nno ", "café"),
    ),
    "OpenAPI": Format(
        "api.yaml", OPENAPI, ["agent", "read the lamp"], ('["on", "no", "08:00"]', "café")
    ),
    "tasks": Format("tasks.yaml", TASKS, ["bench", "--tasks", "tasks.yaml"], ASKED),
}
SAVES = {
    "Notepad": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "ANSI": lambda text: text.rstrip("\n").encode("cp1252"),
    "by hand": lambda text: (text.replace("\n", " \n") + "\n\n").encode(),
}
SLIPS = {
    "yaml": {
        "```yaml\n{}```\n": "Markdown fence",
        "{}\tx: 1\n": "tabs",
        "{}deep: " + "[" * 200: "line",
    },
    "json": {"```json\n{}```\n": "Markdown fence", "// note\n{}": "comments"},
}


@pytest.fixture
def read(chimera, server, workspace, monkeypatch):
    """Save a file, run its command, and return the exit code and all that came out."""
    server.otherwise = "ok"

    def read(format, data):
        if format.path == "api.yaml":
            monkeypatch.setenv("CHIMERA_OPENAPI", "api.yaml")
        path = workspace / format.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        server.requests.clear()
        result = chimera(*format.command)
        sent = json.dumps([request.body for request in server.requests], ensure_ascii=False)
        return result.exit_code, f"\n{result.stdout}{result.stderr}{sent}"

    return read


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_it_reads_the_same_however_it_was_saved(read, format):
    for name, save in SAVES.items():
        code, output = read(format, save(format.text))
        assert code == (format.command[0] == "guard"), (name, output)
        assert [text for text in format.shows if text not in output] == [], (name, output)


@pytest.mark.parametrize("name", [n for n, f in FORMATS.items() if f.path[-4:] in SLIPS])
def test_a_slip_is_named_with_its_file(read, name):
    format = FORMATS[name]
    for template, cause in SLIPS[format.path[-4:]].items():
        if (name, cause) == ("mcp.json", "comments"):  # Editors write them there.
            continue
        _, output = read(format, template.replace("{}", format.text).encode())
        assert format.path.rpartition("/")[2] in output and cause in output, output


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_an_oversized_file_is_refused(read, format):
    _, output = read(format, b"#" * 60_000_000)
    assert "larger than the limit" in output
