"""The kinds of turn."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from chimera.agent import Agent
from chimera.capabilities import MEMORY_SUGGEST, SOLVE, Changes, Signature, SolveArguments
from chimera.contracts import Capability, Router
from chimera.errors import BudgetError, ChimeraError, UnreadableError, UsageError
from chimera.events import MessageAdded, Notice, Report, TurnFinished
from chimera.executor import Executor
from chimera.images import image_url
from chimera.models import Message, Request
from chimera.prompts import ATTACHED, system_prompt
from chimera.spending import dollars
from chimera_conversation._engine import context, shortcuts, taking
from chimera_conversation._engine.recorder import Recorder

if TYPE_CHECKING:
    from chimera.runtime import Runtime
    from chimera_conversation._engine.engine import Engine

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_PLANNING = """\
For now, only plan: change nothing. Look at what you need, then answer with a short numbered plan \
that names the files to change and how the result will be checked."""


def check_attachment(runtime: Runtime, path: Path) -> Literal["image", "document"]:
    if path.suffix.lower() in PICTURES:
        image_url(str(path))
        return "image"
    runtime.one(Capability, "answer_from_documents")
    return "document"


async def message(
    chat: Engine, text: str, images: Sequence[str], documents: Sequence[Path], data: str
) -> TurnFinished:
    attached, chat.conversation.attached = chat.conversation.attached, []
    attached += [p for p in shortcuts.mentioned(chat, text) if p.suffix.lower() in PICTURES]
    images = [*images, *(image_url(str(p)) for p in attached if p.suffix.lower() in PICTURES)]
    documents = [*documents, *(p for p in attached if p.suffix.lower() not in PICTURES)]
    if documents and (images or data):
        raise UsageError(
            "An answer from documents is verified against them alone. Send the rest apart."
        )
    if documents:
        try:
            return await _from_documents(chat, text, documents)
        except UnreadableError as error:
            readable = [path for path in attached if path.absolute() != error.path]
            chat.conversation.attached += readable
            raise
    return await agent(chat, "chat", text, images, data, [path.name for path in attached])


async def agent(
    chat: Engine,
    kind: str,
    text: str,
    images: Sequence[str] = (),
    data: str = "",
    attached: Sequence[str] = (),
) -> TurnFinished:
    options = chat.options

    async def work(runtime: Runtime, recorder: Recorder) -> TurnFinished:
        role, tools = options.role, options.tools
        if kind != "chat":
            specs = (await Executor.create(runtime, only=tools)).specs()
            role, tools = f"{role}\n\n{_PLANNING}".strip(), [s.name for s in specs if s.read_only]
        earlier = await context.history(
            chat.thread, runtime, options.model, text + data, compact=options.compact
        )
        files = [p for p in shortcuts.mentioned(chat, text) if p.suffix.lower() not in PICTURES]
        if brought := await shortcuts.bring(chat, runtime, files):
            recorder.message(brought)
            earlier = [*earlier, brought]
        recorder.following = True
        finished = await Agent(
            runtime,
            model=options.model,
            router=options.router,
            max_steps=options.max_steps,
            role=role,
            tools=tools,
            stream=options.stream,
        ).run(text, history=earlier, images=images, data=data)
        if options.suggest and runtime.memory and finished.steps:
            await _suggest(runtime, finished.request)
        return finished

    return await taking.take(chat, kind, text, work, attached=attached)


async def _suggest(runtime: Runtime, text: str) -> None:
    if "memory_suggest" not in runtime.all(Capability):
        return
    try:
        facts = (await MEMORY_SUGGEST.invoke(runtime, {"text": text})).data["facts"]
    except BudgetError:
        return
    except ChimeraError as error:
        runtime.emit(Notice(f"Could not suggest memories: {error}", "warning"))
        return
    for fact in facts:
        line = f"Worth remembering? {fact} (keep it with /remember)"
        runtime.emit(Report("suggestion", line, {"fact": fact}))


async def _from_documents(chat: Engine, text: str, paths: Sequence[Path]) -> TurnFinished:
    chat.conversation.runtime.one(Capability, "answer_from_documents")

    async def work(runtime: Runtime, recorder: Recorder) -> TurnFinished:
        runtime.ledger.requests.append(runtime.settings.redact(text))
        runtime.ledger.taint("attached documents")
        recorder.message(Message("user", f"{text}{ATTACHED}{', '.join(p.name for p in paths)}]"))
        earlier = await context.history(
            chat.thread, runtime, chat.options.model, text, compact=chat.options.compact
        )
        arguments = {
            "question": text,
            "documents": [str(path.absolute()) for path in paths],
            "system": system_prompt(runtime, chat.options.role),
            "model": chat.options.model,
            "history": [message.to_dict() for message in earlier],
        }
        try:
            outcome = await runtime.invoke("answer_from_documents", arguments)
        except UnreadableError as error:
            by_name = str(error).replace(str(error.path), error.path.name)
            raise UnreadableError(by_name, error.path) from None
        return await _answered(runtime, recorder, text, outcome.output, outcome.reason)

    return await taking.take(chat, "documents", text, work, attached=[path.name for path in paths])


async def task(chat: Engine, text: str) -> TurnFinished:
    router = chat.conversation.runtime.one(Router, "fusion-full").name

    async def work(runtime: Runtime, recorder: Recorder) -> TurnFinished:
        runtime.ledger.requests.append(runtime.settings.redact(text))
        recorder.message(Message("user", text))
        request = Request.of(text, system=system_prompt(runtime, chat.options.role))
        reply = await runtime.complete(request, router=router, stream=chat.options.stream)
        return await _answered(runtime, recorder, text, reply.text, reply.shortfall)

    return await taking.take(chat, "task", text, work)


async def capability(
    chat: Engine, name: str, arguments: Mapping[str, Any], request: str
) -> TurnFinished:
    chat.conversation.runtime.check(name, arguments)

    async def work(runtime: Runtime, recorder: Recorder) -> TurnFinished:
        recorder.message(Message("user", request))
        outcome = await Signature(name, dict, Changes).invoke(runtime, dict(arguments))
        journal = _journal_of(outcome.data)
        return await _answered(runtime, recorder, request, outcome.output, outcome.reason, journal)

    return await taking.take(chat, "chat", request, work)


async def solve(chat: Engine, text: str, verify: str) -> TurnFinished:
    options = chat.options
    arguments = SolveArguments(task=text, verify=verify, model=options.model)
    chat.conversation.runtime.check("solve", arguments)

    async def work(runtime: Runtime, recorder: Recorder) -> TurnFinished:
        left = runtime.budget.left
        lines = [
            f"Solving: {runtime.settings.redact(text)}",
            f"Check: {runtime.settings.redact(verify) or 'none (add --verify COMMAND)'}",
            f"Ceiling: {'none (set one with --max-usd)' if left is None else dollars(left)}",
        ]
        runtime.emit(Notice("\n".join(lines)))
        recorder.message(Message("user", text))
        if runtime.ledger.tainted:  # Then `solve` cannot know that these are the user's own words.
            runtime.ledger.requests.append(runtime.settings.redact(text))
        arguments["fuse"], arguments["remember"] = options.router == "fusion", runtime.memory
        outcome = await SOLVE.invoke(runtime, arguments)
        if diff := outcome.data.get("diff"):
            runtime.emit(Report("diff", diff))
        runtime.emit(Report("solve", data={k: v for k, v in outcome.data.items() if k != "diff"}))
        journal = _journal_of(outcome.data)
        note = "" if outcome.ok else "The task was not solved."
        return await _answered(runtime, recorder, text, outcome.output, note, journal)

    return await taking.take(chat, "solve", text, work, verify=verify)


def _journal_of(data: Changes) -> str | None:
    """A capability that knows nothing of `Changes` may lack the key, or use it for other data."""
    if "journal" in data and isinstance(data["journal"], str):
        return data["journal"]
    return None


async def _answered(
    runtime: Runtime,
    recorder: Recorder,
    request: str,
    text: str,
    note: str,
    journal: str | None = None,
) -> TurnFinished:
    """End a turn whose answer did not come from the agent loop, as the loop would have."""
    request, text = runtime.settings.redact(request), runtime.settings.redact(text)
    recorder.message(reply := Message("assistant", text))
    if unseen := text.removeprefix(recorder.last_shown.strip()).strip():
        runtime.emit(MessageAdded(Message("assistant", unseen)))
    finished = TurnFinished(
        request=request,
        text=text,
        note=note,
        messages=(Message("user", request), reply),
        tainted=runtime.ledger.tainted,
        journal=journal,
    )
    await runtime.record(finished)
    return finished
