"""The manual's examples run, its links lead somewhere, and its references are current."""

import asyncio
import json
import re
import runpy
from pathlib import Path
from types import ModuleType

import pytest

from chimera._host import HOOKS
from chimera.agent import Agent
from chimera.contracts import Diagnostic, DocumentReader
from chimera.conversation import Conversation
from chimera.executor import Executor
from chimera.models import Request
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.testing import call, conformance, plugin
from chimera.tools.base import Tool
from chimera.transports import Inbox, Transport

CHECKOUT = Path(__file__).parents[2]
DOCS = CHECKOUT / "docs"
TUTORIAL = "tutorials/plugin-author.md"


def example(page, heading, language="python"):
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1]
    return re.search(f"```{language}\n(.*?)```", section, re.DOTALL)[1]


@pytest.fixture
async def running(model):
    """A runtime that has one example as a plugin."""
    made = []

    def make(heading, page="reference/hooks.md"):
        module = ModuleType("example")
        exec(example(page, heading), vars(module))
        settings = Settings({**Settings().environ, "CHIMERA_DEFAULT_MODEL": "scripted/model"})
        plugins = {"example": module, "scripted": plugin(providers=[model])}
        made.append(Runtime(settings, plugins=plugins))
        return made[-1]

    yield make
    for runtime in made:
        await runtime.__aexit__()


class Example:
    hook: str

    @pytest.fixture
    def runtime(self, running):
        return running(f"chimera_{self.hook}")


class TestTool(Example, conformance.ToolConformance):
    hook, name, arguments = "tools", "touch", {"path": "a"}


class TestSkill(Example, conformance.SkillConformance):
    hook, name, arguments = "skills", "headline", {"article": "Rain fell."}


class TestProvider(Example, conformance.ProviderConformance):
    hook, name, slug = "providers", "echo", "echo/any"


class TestVerifier(Example, conformance.VerifierConformance):
    hook, name, check, files = "verifiers", "json", "a.json", {"a.json": "{}"}


class TestDecisionBackend(Example, conformance.DecisionBackendConformance):
    hook, name = "decision_backends", "mentions"


class TestCheck(Example, conformance.CheckConformance):
    hook, name = "governance_checks", "migrations"
    stops = ("write_file", {"path": "migrations/1.sql", "content": ""})
    passes = ("write_file", {"path": "app.py", "content": ""})


async def test_the_tool_suite_catches_an_undeclared_write(running):
    runtime = running("chimera_tools")
    type(runtime.one(Tool, "touch")).effects = ()
    with pytest.raises(AssertionError, match="do not declare"):
        await TestTool().test_a_call_succeeds_and_its_changes_are_declared(runtime)


def test_every_hook_has_an_example():
    assert all(
        f"def chimera_{hook}(" in example("reference/hooks.md", f"chimera_{hook}") for hook in HOOKS
    )


async def test_turn_hook(running, model):
    model.add(call("write_file", path="a.py", content=""), "Done.", "Still done.")
    turn = await Agent(running("chimera_turn_hooks")).run("make a.py")
    assert [m.content for m in turn.messages[-2:]] == ["Add a line to CHANGELOG.md.", "Still done."]


async def test_own_hook(running):
    assert running("chimera_addhooks").call_hook("greetings", name="Ada") == ["Hello, Ada"]


async def test_tool_source(running, workspace):
    (workspace / "a.note").write_text("hello")
    executor = await Executor.create(running("chimera_tool_sources"))
    assert (await executor.call("note_a", {})).output == "hello"


async def test_transport(running):
    class Replying(Inbox):
        connected = press = warn = lambda self: None

        async def deliver(self, message):
            await transport.send(message.chat_id, message.text.upper())
            listening.cancel()

    transport = running("chimera_transports").one(Transport, "folder")
    assert transport.missing(receiving=True)
    transport.path.mkdir()
    (transport.path / "1.in").write_text("hello")
    listening = asyncio.ensure_future(transport.listen(Replying()))
    await asyncio.wait([listening])
    assert (transport.path / "replies").read_text() == "HELLO\n"


async def test_router(running, model):
    model.add("a long answer", "short")
    reply = await running("chimera_routers").complete(Request.of("hi"), router="shortest")
    assert reply.text == "short"


async def test_context_source(running, model):
    model.add("ok")
    await Agent(running("chimera_context_sources")).run("What is a SKU?")
    assert "stock number" in model.requests[0].messages[-1].content


async def test_capability(running, workspace):
    (workspace / "a.py").touch()
    outcome = await running("chimera_capabilities").invoke("count_files", {"glob": "*.py"})
    assert outcome.output == "1"


async def test_slash_command(running, workspace):
    conversation = await Conversation.open(running("chimera_slash_commands"))
    assert await conversation.handle("/where") == str(workspace)


async def test_listener(running, model):
    model.add("ok")
    runtime = running("chimera_listeners")
    await Agent(runtime).run("hi")
    assert json.loads((runtime.home / "steps.jsonl").read_text())["steps"] == 1


async def test_document_reader(running, workspace):
    (workspace / "a.slides").write_text("one\n---\ntwo")
    reader = running("chimera_document_readers").one(DocumentReader, "slides")
    assert reader.pages(workspace / "a.slides") == ["one", "two"]


async def test_spend_store(running, model, monkeypatch):
    monkeypatch.setenv("CHIMERA_DAILY_USD_CAP", "0.001")
    model.add("ok")
    runtime = running("chimera_spend_stores")
    await runtime.complete(Request.of("hi"))
    assert model.requests[0].max_tokens < 500
    assert [receipt.usd for receipt in runtime.spending.receipts()] == [0.00012]
    assert not (runtime.home / "usage.jsonl").exists()


async def test_thread_store(running, model):
    model.add("ok")
    runtime = running("chimera_thread_stores")
    await (await Conversation.open(runtime, "t")).send("hi")
    assert len((await Conversation.open(runtime, "t")).turns) == 1
    assert not (runtime.home / "sessions").exists()


async def test_diagnostic_and_setting(running):
    runtime = running("chimera_diagnostics")
    assert runtime.one(Diagnostic, "weather").findings(runtime)[0].state == "absent"
    assert running("chimera_settings")._host.settings()["CHIMERA_UNITS"].default == "metric"


async def test_the_tutorials_tool(running):
    executor = await Executor.create(running("A tool", TUTORIAL))
    assert (await executor.call("to_celsius", {"degrees": 212})).output == "100.0"


@pytest.mark.parametrize("page", ["reference/commands.md", "reference/settings.md"])
def test_a_reference_is_current(page):
    write = runpy.run_path(str(DOCS / "_generate.py"))["PAGES"][page]
    assert (DOCS / page).read_text() == write(), "run: python docs/_generate.py"


def test_links_lead_to_pages_and_headings_that_exist():
    broken = []
    for page in [*CHECKOUT.glob("*.md"), *DOCS.rglob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*\]\([^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
            target = page.parent / path if path else page
            text = target.read_text() if anchor and target.is_file() else ""
            headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in slugs):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_setting_that_the_manual_names_exists():
    known = Runtime()._host.settings().keys() | {"CHIMERA_HOOK_API", "CHIMERA_UNITS"}
    named = {
        name
        for page in [CHECKOUT / "README.md", *DOCS.rglob("*.md")]
        for name in re.findall(r"CHIMERA_[A-Z0-9_]*[A-Z0-9]\b", page.read_text())
    }
    assert {name for name in named - known if not re.search("_KEYS$|_TEST_", name)} == set()
