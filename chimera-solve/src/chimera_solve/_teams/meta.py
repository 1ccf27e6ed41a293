"""Having a model design an agent: a name, tools that exist, and a role prompt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chimera import formats
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice, Progress
from chimera.executor import Executor
from chimera.models import Message, Request
from chimera_solve._teams import saved
from chimera_solve._teams.saved import Design

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_DESIGNER = """\
You design a specialised agent for a kind of task. Do not do the task. Reply with one JSON object:
{"name": "<short-name>", "tools": ["<tool>"], "role": "You are ... <its job, method and limits>"}
Give it the fewest tools that its job needs, from this list only:"""


async def meta(
    runtime: Runtime,
    task: str,
    *,
    model: str = "",
    max_usd: float | None = None,
    fuse: bool = False,
    name: str = "",
    save: bool = False,
    force: bool = False,
) -> Outcome:
    runtime = runtime.derive(max_usd=max_usd)
    if name:
        saved.check_name(name)
        if save and not force and name in saved.names(runtime):
            raise UsageError(f"An agent named {name} is saved already. --force replaces it.")
    if save and runtime.ledger.tainted:
        reason = "This job has read untrusted text, so it may not save a standing prompt."
        return Outcome(False, reason=reason)
    design, fault = await _design(runtime, runtime.settings.redact(task), model, fuse)
    if design is None:
        return Outcome(False, reason=f"The model gave no usable design: {fault}. Try another.")
    design.name = name or design.name
    if save:
        design = saved.save(runtime, design, replace=force)
        runtime.emit(Notice(f"Saved. Use it: chimera agent --as {design.name} TASK", "success"))
    else:
        runtime.emit(Notice("Not saved. --save keeps a design."))
    return Outcome(True, str(design), data={**design.model_dump(), "saved": save})


async def _design(runtime: Runtime, task: str, model: str, fuse: bool) -> tuple[Design | None, str]:
    """Ask, and once more if the design is faulty. Tools that still do not exist are left out."""
    tools = {spec.name: spec.description for spec in (await Executor.create(runtime)).specs()}
    listing = [f"- {name}: {text.partition('. ')[0][:120]}" for name, text in tools.items()]
    messages = [
        Message("system", "\n".join([_DESIGNER, *listing])),
        Message("user", f"Design an agent for this task: {task}"),
    ]
    design, fault = None, ""
    for _ in range(2):
        runtime.emit(Progress("Designing"))
        request = Request(tuple(messages), model=model, stage="design")
        reply = await runtime.complete(request, router="fusion" if fuse else None)
        try:
            design = _read(runtime.settings.redact(reply.text))
        except ValueError as error:
            fault = str(error)
        else:
            if not (unknown := _without(design.tools, list(tools))):
                return design, ""
            fault = f"these tools do not exist: {', '.join(unknown)}"
        messages += [reply.message, Message("user", f"Not usable: {fault}. Send the JSON again.")]
    if design:
        unknown = _without(design.tools, list(tools))
        runtime.emit(Notice(f"Left out {', '.join(unknown)}: no such tool.", "warning"))
        design.tools = _without(design.tools, unknown)
    return design, fault


def _without(names: Sequence[str], others: Sequence[str]) -> list[str]:
    return [name for name in names if name not in others]


def _read(reply: str) -> Design:
    if not (data := formats.json_object(reply, "role")):
        raise ValueError("the reply holds no JSON object with name, tools and role")
    name, role, tools = (data.get(key) for key in ("name", "role", "tools"))
    if not (isinstance(name, str) and isinstance(role, str) and 0 < len(role.strip()) <= 20_000):
        raise ValueError("name and role must be text")
    if not isinstance(tools, list) or not all(isinstance(tool, str) for tool in tools):
        raise ValueError("tools must be a list of names")
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    slug = "-".join(words)[:48] or "agent"
    return Design(name=slug, role=role.strip(), tools=list(dict.fromkeys(tools)))
