"""An action that is a `chimera …` command line. It runs as a child process, in `_child`."""

from __future__ import annotations

import asyncio
import json
import shlex
import socket
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from chimera import cli, posix
from chimera.contracts import Capability
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.governance import Answer, Question, fence
from chimera_automation import _approvals, _options, _runs

if TYPE_CHECKING:
    from chimera_automation._step import Result, Step

ORDERS = "automation.orders"
"""The key under which a child's runtime shares what its job told it, such as the run's id."""

_OPERATORS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
_RECEIPT = "tokens: "
_KEPT_BYTES = 200_000
_LONGEST_LINE = 1 << 25
_CLEAN_UP_SECONDS = 30


def arguments_of(action: str) -> list[str] | None:
    """Return the words after `chimera`, or None if the action is a task for the agent."""
    if action.split()[:1] != ["chimera"]:
        return None
    try:
        return shlex.split(action)[1:]
    except ValueError as error:
        raise UsageError(f"The action is not a command line: {str(error).lower()}.") from None


def check(arguments: list[str]) -> None:
    if not arguments:
        raise UsageError("The action names no command. Write one, as in `chimera kanban run`.")
    if operators := _OPERATORS & set(arguments):
        raise UsageError(
            f"No shell runs the action, so {min(operators)} would be an argument. "
            "Put shell commands in a workflow, and schedule `chimera workflow FILE`."
        )
    cli.check(arguments)


def resumes(arguments: list[str]) -> bool:
    """Say whether the command, started again, goes on from where it was interrupted."""
    return arguments[0] == "workflow" or arguments[:2] in (["kanban", "run"], ["project", "run"])


async def run(step: Step, arguments: list[str], data: str) -> Result:
    """Run the command with this worker's home, the run's budget and taint, and its approver."""
    from chimera_automation._step import Result

    runtime, settings = step.runtime, step.runtime.settings
    shared = {"CHIMERA_HOME": str(runtime.home), "NO_COLOR": "1"}
    if not settings.raw("CHIMERA_HOME") and "memory_search" in runtime.all(Capability):
        # Naming the home for the child must not hide the person's profile from it.
        shared["CHIMERA_MEMORY_PERSONAL"] = settings.raw("CHIMERA_MEMORY_PERSONAL") or "on"
    if url := settings[_options.DATABASE_URL]:
        shared[_options.DATABASE_URL.name] = url
    # `-` makes standard input the user's own words, which a webhook's body must never become.
    piped = fence(data).encode(errors="replace") if data and "-" not in arguments else b""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        child = await asyncio.create_subprocess_exec(
            # -P: a workspace's files must not be imported in place of Chimera's own.
            *(sys.executable, "-P", "-m", "chimera_automation._child", str(theirs.fileno())),
            cwd=runtime.workspace,
            env={**settings.environ, **shared},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            **posix.own_group(theirs.fileno()),
        )
        theirs.close()
        assert child.stdin and child.stdout and child.stderr
        reading = asyncio.gather(_tail(child.stdout), _tail(child.stderr))
        try:
            child.stdin.write(piped)
            child.stdin.close()
            await _converse(step, ours, arguments, data)
            await child.wait()
        finally:
            await _end(child)
        output, errors = await reading
    lines = errors.splitlines()
    if receipts := [line for line in lines if line.startswith(_RECEIPT)]:
        runtime.emit(Notice(receipts[-1]))  # This process made no call, so it prints none itself.
    step.memo["log"] = [settings.redact(line) for line in lines[-100:]]
    await _park_if_the_child_did(step)
    said = [line for line in lines if line.strip() and not line.startswith(_RECEIPT)]
    reason = ": ".join([f"exit code {child.returncode}", *said[-1:]])
    return Result(child.returncode == 0, output, cli.one_line(reason) if child.returncode else "")


async def _park_if_the_child_did(step: Step) -> None:
    """A workflow keeps its own question, on which the job that ran it then waits too."""
    child = _runs.child_id(step.job.run.id)
    if questions := await asyncio.to_thread(_approvals.pending, step.job.db, child):
        fields = {key: questions[0][key] for key in ("id", "step", "kind", "action", "reason")}
        await step.park(_approvals.Approval(**fields))


async def _converse(step: Step, link: socket.socket, arguments: list[str], data: str) -> None:
    """Give the child its orders, then answer its questions and count its spending."""
    reader, writer = await asyncio.open_connection(sock=link, limit=_LONGEST_LINE)
    orders = {
        "arguments": arguments,
        "run": step.job.run.id,
        "run_id": step.runtime.run_id,
        "max_usd": step.runtime.budget.left,
        "sources": step.runtime.ledger.sources,
        "data": data,
    }
    try:
        writer.write(f"{json.dumps(orders)}\n".encode())
        while (line := await reader.readline()).endswith(b"\n"):
            message = json.loads(line)
            if "usd" in message:
                step.job.spent_by_children += message["usd"]
                await step.save()
            elif "effect" in message:
                step.memo["effects"].append(message["effect"])
            else:
                question, answer = Question(**message["question"]), Answer.SILENCE
                with suppress(TimeoutError):
                    answer = await asyncio.wait_for(step.ask(question), question.timeout)
                writer.write(f"{message['number']} {answer.value}\n".encode())
    except ConnectionError:
        pass  # The child's exit code says why.
    finally:
        writer.close()


async def _tail(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(1 << 16):
        kept = (kept + chunk)[-_KEPT_BYTES:]
    return kept.decode(errors="replace").rstrip("\n")


async def _end(child: asyncio.subprocess.Process) -> None:
    """The closed link has asked it to stop. Give it time to put the workspace back."""
    with suppress(TimeoutError):
        await asyncio.wait_for(child.wait(), _CLEAN_UP_SECONDS)
    if child.returncode is None:
        child.kill()
        await child.wait()
