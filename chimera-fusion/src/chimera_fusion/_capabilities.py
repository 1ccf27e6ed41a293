"""The jobs that other plugins reach by name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from chimera import formats
from chimera.contracts import Capability, Outcome
from chimera.errors import UsageError
from chimera.models import Message, Request
from chimera.runtime import Runtime

_TEXT = {"type": "string"}
_WORDS = {"type": "string", "pattern": r"\S"}
_MAX_DOCUMENTS = 100


def _schema(required: list[str], **properties: Mapping[str, Any]) -> dict[str, Any]:
    shape = {"type": "object", "properties": properties, "additionalProperties": False}
    return {**shape, "required": required}


class Fuse(Capability):
    name = "fuse"
    description = "Ask a panel of models, and fuse their answers into one."
    parameters = _schema(
        ["prompt"], prompt=_WORDS, full={"type": "boolean"}, system=_TEXT, model=_TEXT
    )

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_fusion._routing import roles
        from chimera_fusion._routing.round import Round

        request = Request.of(arguments["prompt"], system=arguments.get("system", ""))
        model = arguments.get("model")
        cast = roles.alone(model) if model else await roles.require(runtime)
        fusion = Round(runtime, request, cast, full=arguments.get("full", False))
        reply = await fusion.run(stream=True)
        data = {**fusion.trace(), "model": reply.model}
        return Outcome(not reply.shortfall, reply.text, reason=reply.shortfall, data=data)


class Decide(Capability):
    name = "decide"
    description = "Answer a yes/no, choice or score question about a text, with probabilities."
    parameters = _schema(
        ["question"],
        question=_WORDS,
        state=_TEXT,
        kind={"type": "string", "enum": ["yes_no", "choice", "score"]},
        options={"type": ["array", "object"]},
        backend=_TEXT,
        model=_TEXT,
    )

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_fusion._decisions.asking import Choice
        from chimera_fusion._decisions.questions import Question

        given = dict(arguments)
        choice = Choice.active(runtime, given.pop("backend", ""), given.pop("model", ""))
        query = formats.validate(Question, given, self.name).query
        answer = await choice.ask(runtime, query, query.kind)
        return Outcome(True, str(answer), data=answer.to_dict())


class AnswerFromDocuments(Capability):
    name = "answer_from_documents"
    description = "Answer a question from documents, and check the answer against them."
    parameters = _schema(
        ["question", "documents"],
        question=_WORDS,
        documents={"type": "array", "items": _WORDS, "minItems": 1, "maxItems": _MAX_DOCUMENTS},
        model=_TEXT,
        system=_TEXT,
        history={"type": "array", "items": {"type": "object"}},
    )

    async def run(self, runtime: Runtime, arguments: Mapping[str, Any]) -> Outcome:
        from chimera_fusion._verified.answering import Answering

        try:
            earlier = [Message.from_dict(message) for message in arguments.get("history", ())]
        except (TypeError, AttributeError):
            raise UsageError(f"{self.name}: history must hold stored messages.") from None
        # This turn has no tools, and some servers refuse calls in a request that offers none.
        spoken = (m for m in earlier if m.role in ("user", "assistant") and m.content)
        answering = Answering(
            runtime,
            arguments["question"],
            arguments.get("model", ""),
            arguments.get("system", ""),
            [replace(message, tool_calls=()) for message in spoken],
        )
        paths = (runtime.workspace / Path(name) for name in arguments["documents"])
        return await answering.run(list(dict.fromkeys(paths)))
