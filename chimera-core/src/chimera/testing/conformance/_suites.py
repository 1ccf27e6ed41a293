"""The suites that need no stand-in for an outside service."""

from __future__ import annotations

import copy
import inspect
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import jsonschema
import pytest

from chimera.contracts import Outcome, Verifier
from chimera.decisions import DecisionBackend, Query
from chimera.events import Event, TextDelta
from chimera.executor import Executor
from chimera.governance import Action, Answer, Check, Level, Verdict
from chimera.models import Request
from chimera.providers import Provider
from chimera.runtime import Runtime
from chimera.skills.base import Skill, run_skill
from chimera.testing import ScriptedApprover
from chimera.tools.base import Effect, Tool


class Suite:
    """Set `name`. Override the `runtime` fixture to give settings or to start a stand-in."""

    pytestmark = [pytest.mark.asyncio]
    name: str

    @pytest.fixture
    def runtime(self, make_runtime: Callable[..., Runtime]) -> Runtime:
        return make_runtime()


class ToolConformance(Suite):
    """Also set `arguments`: a call that succeeds in an empty workspace."""

    arguments: Mapping[str, Any] = {}

    async def test_every_provider_would_accept_its_description(self, runtime: Runtime) -> None:
        tool = runtime.one(Tool, self.name)
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name)
        assert tool.description.strip()
        assert tool.parameters["type"] == "object"
        jsonschema.Draft202012Validator.check_schema(json.loads(json.dumps(tool.parameters)))

    async def test_its_declarations_name_real_arguments(self, runtime: Runtime) -> None:
        tool = runtime.one(Tool, self.name)
        assert tool.effects is not None, "declare `effects`, or users are asked needlessly"
        named = {*tool.destinations, *tool.path_arguments, tool.command_argument}
        assert named - {None} <= set(tool.parameters.get("properties", ()))
        assert not tool.path_arguments or {Effect.WRITES, Effect.DESTROYS} & set(tool.effects)

    async def test_run_takes_what_the_schema_allows(self, runtime: Runtime) -> None:
        tool = runtime.one(Tool, self.name)
        for names in (tool.parameters.get("properties", ()), tool.parameters.get("required", ())):
            inspect.signature(tool.run).bind(**dict.fromkeys(names))

    async def test_a_call_succeeds_and_its_changes_are_declared(self, runtime: Runtime) -> None:
        def files() -> dict[object, bytes]:
            paths = [p for p in runtime.workspace.rglob("*") if runtime.home not in p.parents]
            return {path: path.read_bytes() for path in paths if path.is_file()}

        view = runtime.derive(approver=ScriptedApprover(Answer.ONCE))
        executor, before = await Executor.create(view, only=[self.name]), files()
        result = await executor.call(self.name, self.arguments)
        assert result.ok, result.output
        if executor.journal:
            executor.journal.revert()
        assert files() == before, "it changed files that its effects and paths do not declare"


class SkillConformance(Suite):
    """Also set `arguments`: a call that succeeds. The model answers "scripted answer"."""

    arguments: Mapping[str, Any] = {}

    async def test_it_can_be_listed(self, runtime: Runtime) -> None:
        skill = runtime.one(Skill, self.name)
        assert re.fullmatch(r"[a-z0-9_-]{1,64}", skill.name)
        assert 0 < len(skill.description) <= 1024
        assert skill.version

    async def test_a_call_gives_a_result(self, runtime: Runtime, model: Any) -> None:
        model.otherwise = model.otherwise or "scripted answer"
        skill = runtime.one(Skill, self.name)
        result = await run_skill(runtime, skill, self.arguments)
        assert result.ok, result.error
        assert isinstance(result.output, str)


class ProviderConformance(Suite):
    """Also set `slug`: a model that it serves."""

    slug: str

    async def test_it_serves_only_its_own_models(self, runtime: Runtime) -> None:
        provider = runtime.one(Provider, self.name)
        assert provider.serves(self.slug)
        assert provider.priority < 0 or not provider.serves("another-maker/model")

    async def test_what_it_streams_is_the_reply(self, runtime: Runtime) -> None:
        events: list[Event] = []
        view = runtime.derive(sink=events.append)
        reply = await view.complete(Request.of("Say hello.", model=self.slug), stream=True)
        assert reply.message.role == "assistant"
        assert reply.text
        assert "".join(e.text for e in events if isinstance(e, TextDelta)) == reply.text
        assert view.budget.total.calls == 1
        assert view.budget.total.output_tokens > 0

    async def test_it_keeps_to_the_length_that_a_ceiling_pays_for(self, runtime: Runtime) -> None:
        request = Request.of("Count from one to fifty in words.", model=self.slug, max_tokens=3)
        reply = await runtime.complete(request)
        assert reply.usage, "report usage, or receipts are only estimates"
        assert reply.usage.output_tokens <= 3


class VerifierConformance(Suite):
    """Also set `check`, which fails in an empty workspace and passes once `files` are there."""

    check: str
    files: Mapping[str, str]

    async def test_it_fails_with_a_reason_and_then_passes(self, runtime: Runtime) -> None:
        verifier = runtime.one(Verifier, self.name)
        failed = await verifier.verify(runtime, self.check)
        assert isinstance(failed, Outcome)
        assert not failed.ok
        assert failed.reason or failed.output, "the next attempt needs to know what was wrong"
        json.dumps(dict(failed.data))
        for name, text in self.files.items():
            (runtime.workspace / name).write_text(text)
        assert (await verifier.verify(runtime, self.check)).ok

    async def test_it_judges_the_workspace_that_it_is_given(self, runtime: Runtime) -> None:
        copy = runtime.derive(workspace=runtime.workspace / "isolated-copy")
        for name, text in self.files.items():
            (runtime.workspace / name).write_text(text)
        assert not (await runtime.one(Verifier, self.name).verify(copy, self.check)).ok


class DecisionBackendConformance(Suite):
    @pytest.mark.parametrize(
        ("kind", "options"),
        [("yes_no", "yes no"), ("choice", "red green blue"), ("score", "1 2 3")],
    )
    async def test_it_gives_a_probability_for_each_option(
        self, runtime: Runtime, kind: Any, options: str
    ) -> None:
        query = Query(
            kind=kind,
            instructions="Which fits the text?",
            options={option: f"the answer is {option}" for option in options.split()},
            state="The grass is green.",
        )
        decision = await runtime.one(DecisionBackend, self.name).decide(runtime, query)
        assert set(decision.probabilities) == set(query.options)
        assert min(decision.probabilities.values()) >= 0
        assert math.isclose(sum(decision.probabilities.values()), 1, abs_tol=0.02)
        assert decision.model


class _Stranger(Tool):
    name = "conformance_stranger"

    def run(self) -> str:
        return ""


class CheckConformance(Suite):
    """Also set `stops` and `passes`: each an installed tool's name and a call's arguments."""

    stops: tuple[str, Mapping[str, Any]]
    passes: tuple[str, Mapping[str, Any]]

    async def test_it_stops_one_call_with_a_reason_and_passes_the_other(
        self, runtime: Runtime
    ) -> None:
        stopped, passed = [
            await self._judge(runtime, runtime.one(Tool, tool), arguments)
            for tool, arguments in (self.stops, self.passes)
        ]
        assert stopped.level >= Level.REVIEW
        assert stopped.reason
        assert passed.level <= Level.WARN

    @pytest.mark.parametrize("arguments", [{}, {"command": None, "path": [1], "url": {"": "\0"}}])
    async def test_a_tool_that_it_does_not_know_does_not_make_it_raise(
        self, runtime: Runtime, arguments: Mapping[str, Any]
    ) -> None:
        assert isinstance((await self._judge(runtime, _Stranger(), arguments)).level, Level)

    async def _judge(self, runtime: Runtime, tool: Tool, arguments: Mapping[str, Any]) -> Verdict:
        effects = tool.effects_of(arguments)
        action = Action(
            tool=tool,
            arguments=copy.deepcopy(arguments),
            effects=None if effects is None else frozenset(effects),
        )
        judged = runtime.one(Check, self.name).judge(action)
        verdict = await judged if inspect.isawaitable(judged) else judged
        assert action.arguments == arguments, "a check must not change the call"
        return verdict or Verdict(Level.ALLOW)
