"""A workflow's run."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from chimera import cli, formats
from chimera.contracts import Capability
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.governance import fence
from chimera_automation import _actions, _agent_task, _values, _workflow_file
from chimera_automation._job import Job
from chimera_automation._step import Repeat, Result, Step, verdict
from chimera_automation._values import Value
from chimera_automation._workflow_file import StepSpec, Workflow


class _Known:
    """What references stand for. A step that was skipped has empty values."""

    def __init__(self, inputs: Mapping[str, str | None], body: Value) -> None:
        self._inputs, self._body = inputs, body
        self.results: dict[str, Result] = {}

    def __getitem__(self, name: str) -> Value:
        if name == _workflow_file.BODY:
            return self._body
        if name.startswith("inputs."):
            return Value(self._inputs[name.removeprefix("inputs.")] or "")
        owner, is_data, keys = name.partition(".data.")
        owner, _, field = (owner, "", "data") if is_data else name.rpartition(".")
        if not (result := self.results.get(owner)):
            return Value("")
        found: Any = getattr(result, field)
        for key in keys.split(".") if is_data else ():
            if not isinstance(found, dict) or key not in found:
                raise UsageError(f"{owner} gave no value {keys}.")
            found = found[key]
        return Value(found if isinstance(found, str) else json.dumps(found), tuple(result.sources))


def drive(job: Job) -> Result:
    """A failure fails the workflow, unless the next step to run `recovers` from it."""
    workflow = Workflow.model_validate(job.run.spec["workflow"])
    body = Value(job.run.spec.get("body", ""), tuple(job.run.spec.get("sources", ())))
    known = _Known(workflow.inputs, body)
    last, failures = Result(True), list[str]()
    for spec in workflow.steps:
        if spec.when != "always" and last.ok != (spec.when == "prev_succeeded"):
            job.runtime.emit(Notice(f"- {spec.name}: skipped ({spec.when} does not hold)"))
            continue
        last = known.results[f"steps.{spec.name}"] = _repeat(job, spec, known)
        known.results["prev"] = last
        if not last.ok:
            failures.append(f"step {spec.name} failed: {last.reason}")
        elif spec.recovers:
            failures.pop()
    return Result(not failures, last.output, "; ".join(failures))


def _repeat(job: Job, spec: StepSpec, known: _Known) -> Result:
    repeat = Repeat.ALWAYS if spec.idempotent else _actions.repeat_of(spec.uses)
    shown = "".join(f"\n  {key}: {value}".rstrip() for key, value in spec.arguments.items())
    for number in range(1, spec.repeat + 1):
        name = spec.name if spec.repeat == 1 else f"{spec.name} ({number} of {spec.repeat})"
        result = job.step(name, partial(_work, spec, known), repeat, spec.uses + shown)
        said = result.explained().reason if verdict(result.data) else cli.one_line(result.reason)
        line = ": ".join(filter(None, (name, said)))
        job.runtime.emit(result.notice(line))
        # With `until: success` the first success ends it, and without that the first failure.
        if result.ok == (spec.until == "success"):
            break
    return result


async def _work(spec: StepSpec, known: _Known, step: Step) -> Result:
    ledger = step.runtime.ledger
    for name in _values.references(spec.arguments):
        for source in known[name].sources:
            ledger.taint(source)

    def plain(name: str) -> str:
        return known[name].text

    def for_a_model(name: str) -> str:
        return fence(plain(name)) if known[name].sources else plain(name)

    def trusted(name: str) -> str:
        return "" if known[name].sources else plain(name)

    variables: dict[str, str] = {}
    arguments = {
        key: _values.bind(given, plain, variables)
        if key in _workflow_file.COMMAND_KEYS and isinstance(given, str)
        else _values.fill(given, plain if spec.uses == "send" else for_a_model)
        for key, given in spec.arguments.items()
    }
    step.runtime = step.runtime.derive(shell_env={**step.runtime.shell_env, **variables})
    words = "\n".join(str(_values.fill(given, trusted)) for given in spec.arguments.values())
    if spec.uses not in _workflow_file.BUILT_IN:
        shape = step.runtime.one(Capability, spec.uses).parameters
        arguments = _workflow_file.as_meant(arguments, shape)
        return await _actions.invoke(step, spec.uses, arguments, owners_words=words)
    arguments = formats.validate(_workflow_file.BUILT_IN[spec.uses], arguments, "with").model_dump()
    if spec.uses == "shell":
        return await _actions.shell(step, arguments)
    if spec.uses == "run":
        return await _actions.prompt(step, arguments.pop("prompt"), **arguments)
    if spec.uses == "agent":
        return await _agent_task.run(
            step, **arguments, owners_words=words if ledger.tainted else ""
        )
    destination = _values.references([spec.arguments["platform"], spec.arguments["chat_id"]])
    by_owner = not any(known[name].sources for name in destination)
    return await _actions.send(step, arguments, by_owner=by_owner)
