"""What every bundled provider does around a call: adapt the request, and tidy the reply."""

from __future__ import annotations

import asyncio
import json
from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from chimera.events import ReasoningDelta, TextDelta
from chimera.models import Completion, Message, ModelInfo, Price, Request, Usage
from chimera.prices import account_of
from chimera.providers import Chunk, Endpoint, Provider, ProviderError
from chimera.settings import Settings
from chimera.thoughts import Sorter
from chimera_providers import _catalogue, _refusals, _settings, _text_calls
from chimera_providers._dialect import Dialect
from chimera_providers._errors import HttpError
from chimera_providers._history import UNREAD
from chimera_providers._reader import Reader, well_formed

_MAX_ADAPTATIONS = 24  # A server names one bad schema at a time.
_CHARACTERS_PER_TOKEN = 3
_UNSEEN_REASONING = 8192


class AdaptingProvider(Provider):
    """Sends a refused request once more for each thing that the server objects to.

    A refusal costs nothing, so these tries share the gateway's one reservation.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lessons = _refusals.Lessons(settings)
        self._catalogue = _catalogue.Catalogue(settings)

    @abstractmethod
    def _body(self, request: Request, dialect: Dialect) -> bytes: ...

    @abstractmethod
    def _reader(self, request: Request, dialect: Dialect) -> Reader: ...

    @abstractmethod
    def _send(
        self, body: bytes, model: str, dialect: Dialect, endpoint: Endpoint
    ) -> AsyncGenerator[list[Any]]:
        """Yield the server's events, as many at a time as have arrived."""

    def _pinned(self, model: str, dialect: Dialect) -> Dialect:
        """Apply what no lesson and no refusal may change."""
        return dialect

    async def info_at(self, model: str, endpoint: Endpoint) -> ModelInfo:
        if entry := await self._listed(model, endpoint):
            return _catalogue.info(model, entry)
        return await self.info(model)

    async def quote(self, model: str, endpoint: Endpoint) -> Price | None:
        if account_of(model) != "openrouter":  # No other catalogue has prices.
            return None
        return _catalogue.info(model, await self._catalogue.entry(model, endpoint)).price

    async def _listed(self, model: str, endpoint: Endpoint) -> _catalogue.Entry:
        can_ask = endpoint.api_key or endpoint.api_base
        if can_ask and self._settings[_settings.CATALOGUE]:
            return await self._catalogue.entry(model, endpoint)
        return {}

    async def stream(self, request: Request, endpoint: Endpoint) -> AsyncGenerator[Chunk]:
        model, address = request.model, endpoint.api_base
        listed = _catalogue.abilities(await self._listed(model, endpoint))
        dialect = self._pinned(model, self._lessons.dialect(model, address, listed))
        if dialect.silence and not self._settings.origin("CHIMERA_TIMEOUT"):
            endpoint = replace(endpoint, timeout=max(endpoint.timeout, dialect.silence))
        changes: _refusals.Change = {}
        sent, refusals = [self._written(request, dialect)], set()
        while True:
            reader, sorter = self._reader(request, dialect), Sorter(dialect.starts_in_thought)
            events = self._send(sent[-1], model, dialect, endpoint)
            try:
                async with aclosing(_read(events, reader, sorter, endpoint.timeout)) as deltas:
                    async for delta in deltas:
                        yield delta
                break
            except HttpError as error:
                # A schema has two remedies, so only there may the same objection come again.
                is_repeated = str(error) in refusals and "plain_schemas" not in changes
                if error.billed or is_repeated or len(sent) > _MAX_ADAPTATIONS:
                    raise
                refusals.add(str(error))
                dialect, change = self._adapted(error, request, dialect, sent)
                changes |= change
        completion = _billed_completion(reader)
        # The usage may have been cut off, and with it all word of any hidden reasoning.
        reasons = dialect.reasons_unasked or dialect.effort(request) not in (None, "none")
        if not completion.usage and (reasons or not reader.saw_done):
            unseen = request.max_tokens or _UNSEEN_REASONING
            yield Usage(output_tokens=completion.message.tokens + unseen)
        for delta in _rest(sorter, completion.message):
            yield delta
        if sorter.found_lone_end:
            changes["starts_in_thought"] = True
        self._lessons.learn(model, address, changes)
        yield _tidied(completion, reader, sorter, request)

    def _adapted(
        self, error: HttpError, request: Request, dialect: Dialect, sent: list[bytes]
    ) -> tuple[Dialect, _refusals.Change]:
        """Add to `sent` the first remedy that makes a new request, or else raise the error."""
        for change in _refusals.remedies(error, request, dialect):
            adapted = self._pinned(request.model, dialect._replace(**change))
            if (body := self._written(request, adapted)) not in sent:
                sent.append(body)
                return adapted, change
        raise error

    def _written(self, request: Request, dialect: Dialect) -> bytes:
        if request.schema and not dialect.structured_output:
            asked = f"Answer with only JSON that fits this schema: {json.dumps(request.schema)}"
            messages = [*request.messages, Message("user", asked)]
            request = replace(request, messages=messages, schema=None)
        return self._body(request, dialect)


async def _read(
    events: AsyncGenerator[list[Any]], reader: Reader, sorter: Sorter, timeout: float
) -> AsyncGenerator[Chunk]:
    """Yield what there is to show. Only what the model writes puts off the timeout."""
    clock = asyncio.get_running_loop().time
    progressed, size, answered = clock(), 0, False
    try:
        while True:
            async with asyncio.timeout_at(progressed + timeout if timeout else None):
                arrived = await anext(events, None)
            if arrived is None:
                return
            answered = True
            for event in arrived:
                for delta in reader.add(event):
                    for shown in _sorted(delta, sorter):
                        yield shown
            if reader.size > size:
                progressed, size = clock(), reader.size
                yield Usage(output_tokens=size // _CHARACTERS_PER_TOKEN)
    except TimeoutError:
        if reader.ended:  # The reply is whole, and the server only failed to hang up.
            return
        silence = f"the model was silent for too long (CHIMERA_TIMEOUT is {timeout:g} s)"
        raise ProviderError(silence, "transient", billed=True) from None
    except ProviderError as error:
        error.billed |= (
            reader.began or bool(reader.size) or (answered and error.kind == "transient")
        )
        raise
    finally:
        await events.aclose()


def _sorted(delta: TextDelta | ReasoningDelta, sorter: Sorter) -> list[TextDelta | ReasoningDelta]:
    if isinstance(delta, TextDelta):
        return sorter.feed(delta.text)
    sorter.starts_in_thought = False  # The server takes the reasoning out itself.
    return [delta]


def _billed_completion(reader: Reader) -> Completion:
    try:
        return reader.completion()
    except ProviderError as error:
        error.billed = True
        raise


def _rest(sorter: Sorter, message: Message) -> list[TextDelta | ReasoningDelta]:
    """Return what was held back, or all the text of a reply that came in no deltas."""
    deltas = [] if sorter.was_fed else sorter.feed(message.content)
    return deltas + sorter.close(has_other_reasoning=bool(message.reasoning))


def _tidied(completion: Completion, reader: Reader, sorter: Sorter, request: Request) -> Completion:
    message = completion.message
    if sorter.found_thought:
        reasoning = message.reasoning + well_formed(sorter.reasoning).strip()
        message = replace(message, content=well_formed(sorter.answer), reasoning=reasoning)
    if request.tools and not message.tool_calls and completion.finish == "stop":
        asked = (request.messages[-1].tool_call_id or "").startswith(UNREAD)
        message = _text_calls.recovered(message, request.tools, asked)
        if reader.announced_calls and not message.tool_calls:  # The server could not read it.
            message = replace(message, tool_calls=(_text_calls.unread("unnamed", ""),))
    if message is completion.message:
        return completion
    return replace(completion, message=message)
