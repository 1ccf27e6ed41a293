"""Running one shell hook, outside the sandbox, and reading its answer."""

from __future__ import annotations

import asyncio
import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

from chimera import formats, posix, trust
from chimera.events import Notice
from chimera.text import one_line

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_tools_builtin._custom.hook_files import Hook

_BLOCKING_EXIT = 2
_MAX_BYTES = 1_000_000
_MAX_CHARACTERS = 10_000
_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")


@dataclass
class Reply:
    """What a hook wants. Nothing in it can allow a call."""

    block: str = ""
    """Why the call, the prompt or the turn's end is refused."""
    ask: str = ""
    """Why the person should be asked about the call."""
    context: str = ""
    halt: str = ""
    """Why the whole turn should end."""


async def run(runtime: Runtime, hook: Hook, payload: Mapping[str, Any]) -> Reply:
    """A hook that fails or takes too long is reported, and blocks nothing, as in Claude Code."""
    if hook.text is not None and not trust.is_approved(runtime, hook.file, hook.text):
        _warn(runtime, hook, "did not run, because a script of its file has changed")
        return Reply()
    # Files, not pipes: a hook may ignore its input, or leave a child running.
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        given.write(json.dumps(payload, default=str).encode())
        given.seek(0)
        try:
            code = await _exit_code(runtime, hook, given, out, err)
        except TimeoutError:
            _warn(runtime, hook, f"was stopped after {hook.seconds:g} s")
            return Reply()
        output, errors = _text(runtime, out), _text(runtime, err)[:_MAX_CHARACTERS]
    if code == _BLOCKING_EXIT:
        return Reply(block=errors or "it gave no reason")
    if code:
        _warn(runtime, hook, f"failed with exit code {code}: {one_line(errors, 300)}")
        return Reply()
    with suppress(ValueError, RecursionError):
        if isinstance(answer := json.loads(output), dict):
            return _reply(runtime, answer)
    if hook.event in _OUTPUT_IS_CONTEXT:
        return Reply(context=output[:_MAX_CHARACTERS])
    return Reply()


async def _exit_code(
    runtime: Runtime, hook: Hook, given: IO[bytes], out: IO[bytes], err: IO[bytes]
) -> int:
    folders = {"CLAUDE_PROJECT_DIR": runtime.project, "CLAUDE_PLUGIN_ROOT": hook.plugin_root}
    process = await asyncio.create_subprocess_exec(
        shutil.which("bash") or "sh",
        "-c",
        hook.command,
        stdin=given,
        stdout=out,
        stderr=err,
        cwd=runtime.workspace,
        env={**runtime.settings.environ, **{name: str(path) for name, path in folders.items()}},
        **posix.own_group(),
    )
    try:
        return await asyncio.wait_for(process.wait(), hook.seconds)
    finally:
        if process.returncode is None:
            posix.end_group(process.pid, force=True)
            await process.wait()


def _text(runtime: Runtime, file: IO[bytes]) -> str:
    file.seek(0)
    return runtime.settings.redact(formats.decode(file.read(_MAX_BYTES))).strip()


def _reply(runtime: Runtime, answer: dict[str, Any]) -> Reply:
    if isinstance(specific := answer.get("hookSpecificOutput"), dict):
        answer = answer | specific

    def text(key: str) -> str:
        return str(answer.get(key) or "")[:_MAX_CHARACTERS]

    if shown := text("systemMessage"):
        runtime.emit(Notice(shown))
    reason = text("permissionDecisionReason") or text("reason") or shown or "it gave no reason"
    reply = Reply(context=text("additionalContext"))
    if text("decision") == "block" or text("permissionDecision") == "deny":
        reply.block = reason
    elif text("permissionDecision") == "ask":
        reply.ask = reason
    elif answer.get("updatedInput"):
        # Running the call unchanged would skip whatever the change was meant to prevent.
        reply.block = f"it wants this input instead: {json.dumps(answer['updatedInput'])[:2000]}"
    if answer.get("continue") is False:
        reply.halt = text("stopReason") or reason
    return reply


def _warn(runtime: Runtime, hook: Hook, what: str) -> None:
    command = one_line(runtime.settings.redact(hook.command), 80)
    runtime.emit(Notice(f"The {hook.event} hook `{command}` {what}".rstrip(": .") + ".", "warning"))
