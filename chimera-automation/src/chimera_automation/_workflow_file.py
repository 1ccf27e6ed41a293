"""Reading a workflow, and checking the whole of it before anything runs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from chimera import formats
from chimera.contracts import Capability
from chimera.errors import ChimeraError, MissingError, UsageError, did_you_mean
from chimera.events import Notice
from chimera.tools.base import Tool
from chimera_automation import _values

if TYPE_CHECKING:
    from chimera.runtime import Runtime

COMMAND_KEYS = ("command", "verify")
"""The arguments that a shell will read."""
BODY = "webhook.body"
"""The value that holds the delivery which started the run, and is empty if none did."""

_FIELDS = ("output", "ok", "reason")

_Text = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]
_OrEmpty = BeforeValidator(lambda value: {} if value is None else value)
_SCALARS: Mapping[str, type] = {"boolean": bool, "integer": int, "number": float}
_Words = Annotated[_Text, Field(pattern=r"\S")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Run(_Strict):
    prompt: _Words
    model: str = ""
    system: str = ""


class Agent(_Strict):
    task: _Words
    model: str = ""
    max_steps: int | None = Field(None, ge=1)


class Shell(_Strict):
    command: _Words
    timeout: float = Field(600, gt=0, le=3600)
    network: bool = True


class Send(_Strict):
    platform: _Words
    chat_id: _Words
    text: _Text


BUILT_IN: Mapping[str, type[_Strict]] = {"run": Run, "agent": Agent, "shell": Shell, "send": Send}


class StepSpec(_Strict):
    name: _Text = Field(min_length=1, max_length=100)
    uses: str
    arguments: Annotated[dict[str, Any], _OrEmpty] = Field({}, alias="with")
    when: Literal["always", "prev_succeeded", "prev_failed"] = "always"
    repeat: int = Field(1, ge=1, le=1000)
    until: Literal["success"] | None = None
    idempotent: bool = False

    @property
    def recovers(self) -> bool:
        """Whether its success makes up for the failure before it: only a verified one does."""
        return self.when == "prev_failed" and bool(self.arguments.get("verify"))

    @property
    def needs_default_model(self) -> bool:
        asks = self.uses in ("run", "agent", "solve", "crew", "lifecycle")
        return asks and not self.arguments.get("model")


class Workflow(_Strict):
    name: _Text = Field(min_length=1, max_length=100)
    description: _Text = ""
    inputs: Annotated[dict[str, _Text | None], _OrEmpty] = {}
    """Defaults, by name. An input without one must be given."""
    steps: list[StepSpec] = Field(min_length=1, max_length=1000)


def load(runtime: Runtime, path: Path, given: Mapping[str, str]) -> Workflow:
    """Return the workflow with its inputs settled, or raise for its first mistake."""
    parsed = formats.parse_yaml(formats.read_text(path), path, as_written=True)
    workflow = formats.validate(Workflow, parsed, path)
    for name in given:
        if name not in workflow.inputs:
            raise UsageError(f"{path} has no input {name}.{did_you_mean(name, workflow.inputs)}")
    workflow.inputs = {**workflow.inputs, **given}
    for name, value in workflow.inputs.items():
        if value is None:
            raise UsageError(f"{path} needs the input {name}. Give --input {name}=VALUE.")
    known = {f"inputs.{name}": value or "" for name, value in workflow.inputs.items()}
    known[BODY] = "1"
    names: set[str] = set()
    for step in workflow.steps:
        try:
            if step.name in names:
                raise UsageError("an earlier step has this name.")
            if step.when == "prev_failed" and not names:
                raise UsageError("no step comes before it, so `when: prev_failed` never holds.")
            _check(runtime, step, known)
        except ChimeraError as error:
            raise type(error)(f"{path}, step {step.name}: {error}") from None
        if step.until and "repeat" not in step.model_fields_set:
            text = f"{path}, step {step.name}: `until` does nothing without `repeat: N`."
            runtime.emit(Notice(text, "warning"))
        names.add(step.name)
        for owner in (f"steps.{step.name}", "prev"):
            known |= {f"{owner}.{field}": "1" for field in _FIELDS}
    return workflow


def as_meant(value: Any, shape: Any) -> Any:
    """Read YAML's scalars by a schema: `verify: true` is a command, and `plan: no` is false."""
    if not isinstance(shape, Mapping):
        return value
    if isinstance(value, dict):
        properties = shape.get("properties", {})
        return {key: as_meant(item, properties.get(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [as_meant(item, shape.get("items")) for item in value]
    kind = str(shape.get("type"))
    if kind == "string" and isinstance(value, int | float):
        return json.dumps(value)
    if kind in _SCALARS and isinstance(value, str):
        with suppress(ValueError):
            return TypeAdapter(_SCALARS[kind]).validate_python(value)
    return value


def _check(runtime: Runtime, step: StepSpec, known: Mapping[str, str]) -> None:
    def sample(name: str) -> str:
        owner, is_data, _ = name.partition(".data.")
        if name not in known and not (is_data and f"{owner}.output" in known):
            hint = did_you_mean(name, known) or " Use inputs.NAME or steps.NAME.output."
            raise UsageError(f"nothing before it gives the value {name}.{hint}")
        return known.get(name, "1")

    _values.check_closed(step.arguments)
    arguments = _values.fill(step.arguments, sample)
    for key in COMMAND_KEYS:
        if isinstance(command := step.arguments.get(key), str):
            _values.bind(command, sample, {})
    if step.uses in BUILT_IN:
        formats.validate(BUILT_IN[step.uses], arguments, "with")
    elif step.uses not in runtime.all(Capability):
        _explain_unknown(runtime, step.uses)
    elif step.uses in ("worker", "approvals_answer"):
        raise UsageError(f"{step.uses} cannot be a step.")
    else:
        runtime.check(step.uses, as_meant(arguments, runtime.one(Capability, step.uses).parameters))
    if step.uses == "shell":
        runtime.one(Tool, "run_shell")
    if step.uses == "send" and "send_message" not in runtime.all(Tool):
        raise MissingError(
            "Sending needs the send_message tool: install chimera-server and a transport, "
            "and set the platform's token."
        )


def _explain_unknown(runtime: Runtime, uses: str) -> None:
    try:
        runtime.one(Capability, uses)
    except UsageError:
        known = [*BUILT_IN, *runtime.all(Capability)]
        hint = did_you_mean(uses, known) or f" Use one of {', '.join(known)}."
        raise UsageError(f"there is no capability {uses}.{hint}") from None
