"""Questions, as the editor's permission requests and forms. Anything but a yes refuses."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import acp
from acp import schema

from chimera.governance import Answer, Approver, Question
from chimera.text import one_line
from chimera.threads import Confirmation
from chimera_acp._calls import call_id, text_content
from chimera_acp._markdown import code_block, escaped
from chimera_acp._outbox import Outbox

_ONCE = schema.PermissionOption(option_id="once", name="Allow once", kind="allow_once")
_THREAD = schema.PermissionOption(
    option_id="thread", name="Allow for this thread", kind="allow_always"
)
_NO = schema.PermissionOption(option_id="no", name="Refuse", kind="reject_once")


class EditorApprover(Approver):
    def __init__(self, client: acp.Client, outbox: Outbox, *, has_forms: bool) -> None:
        self.takes_inquiries = has_forms
        self._client = client
        self._outbox = outbox

    async def ask(self, question: Question) -> Answer:
        outbox, answer = self._outbox, Answer.NO
        running = self._call_in(question)
        id = running or f"question-{os.urandom(6).hex()}"
        if not running:  # It is about a plan, or a sub-agent's call.
            title = one_line(question.action, 160)
            outbox.send(schema.ToolCallStart(tool_call_id=id, title=title, status="pending"))
        try:
            answer = await self._request(id, question)
            return answer
        finally:
            status: Any = "failed"
            if answer.approves:
                status = "in_progress" if running else "completed"
            outbox.send(schema.ToolCallProgress(tool_call_id=id, status=status))

    async def inquire(self, question: str, choices: Sequence[str] = ()) -> str | None:
        field = schema.ElicitationStringPropertySchema(title="Your answer")
        if choices:
            field.enum = list(choices)
        form = schema.ElicitationFormSessionMode(
            session_id=self._outbox.session_id,
            requested_schema=schema.ElicitationSchema(type="object", properties={"answer": field}),
        )
        await self._outbox.flush()
        try:
            reply = await self._client.create_elicitation(question, form)
        except (acp.RequestError, ConnectionError, ValueError):
            return None
        if isinstance(reply, schema.AcceptElicitationResponse) and reply.content:
            return str(reply.content.get("answer", "")) or None
        return None

    async def _request(self, id: str, question: Question) -> Answer:
        options = [_ONCE, _NO] if isinstance(question, Confirmation) else [_ONCE, _THREAD, _NO]
        if question.keep:
            name = f"Always allow in this project: {question.keep}"
            always = schema.PermissionOption(option_id="project", name=name, kind="allow_always")
            options.insert(-1, always)
        shown = f"{code_block(question.action)}\n\nAsking because: {escaped(question.reason)}"
        call = schema.ToolCallUpdate(
            tool_call_id=id,
            title=one_line(question.action, 160),
            status="pending",
            content=[text_content(shown)],
        )
        await self._outbox.flush()
        try:
            reply = await self._client.request_permission(self._outbox.session_id, call, options)
        except (acp.RequestError, ConnectionError, ValueError):
            return Answer.NOBODY
        for option in options:
            if getattr(reply.outcome, "option_id", None) == option.option_id:
                return Answer(option.option_id)
        return Answer.NO

    def _call_in(self, question: Question) -> str | None:
        """Return the id of the call that a question is about, if only one running call fits."""
        tool = question.action.partition("\n")[0]
        running = self._outbox.running.values()
        fitting = [item for item in running if item.data["tool"] == tool]
        return call_id(fitting[0]) if len(fitting) == 1 else None
