"""Answering one request on a model that stays loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chimera.events import Progress, ReasoningDelta, TextDelta
from chimera.models import Completion, Message, Request, Usage
from chimera.providers import ProviderError
from chimera.thoughts import Sorter
from chimera_provider_local._architecture import CheckpointError
from chimera_provider_local._generate import Sampler, Token, generate
from chimera_provider_local._network import Network, Stop
from chimera_provider_local._protocol import files_shown, opening, render
from chimera_provider_local._reply import Reply
from chimera_provider_local._source import Source
from chimera_provider_local._store import prepare
from chimera_provider_local._text import Text
from chimera_provider_local._worker import Emit

# A small model can repeat itself until the window is full.
_DEFAULT_REPLY_TOKENS = 4096
_QUIET_PROMPT_TOKENS = 256
_MAX_LOADED = 2
_loaded: dict[tuple[Path, int], tuple[Network, Text]] = {}


def _load(folder: Path, threads: int, title: str, emit: Emit) -> tuple[Network, Text]:
    """Return the model in `folder`, keeping the most recently used ones in memory."""
    key = folder, threads
    if key in _loaded:
        _loaded[key] = _loaded.pop(key)
        return _loaded[key]
    if len(_loaded) == _MAX_LOADED:
        del _loaded[next(iter(_loaded))]
    emit(Progress(f"Loading {title}", 0, 1))
    try:
        _loaded[key] = Network(folder, threads), Text(folder)
    except MemoryError:
        raise
    except Exception as error:  # onnxruntime's errors share no base class
        raise CheckpointError(
            f"it did not load ({str(error)[:200]}); delete {folder} to convert it again"
        ) from error
    emit(Progress(f"Loading {title}", 1, 1))
    return _loaded[key]


@dataclass(frozen=True)
class Job:
    request: Request
    source: Source
    cache: Path
    context: int
    threads: int

    def run(self, emit: Emit, stop: Stop) -> Completion:
        """Prepare the model if need be, and stream the reply. One job may run at a time."""
        request = self.request
        folder = prepare(self.source, self.cache, emit)
        network, text = _load(folder, self.threads, self.source.title, emit)
        prompt = text.encode(
            render(request), thinking=bool(request.thinking), opening=opening(request)
        )
        limit = self._room(len(prompt), network.shape.window(self.context))
        cache = network.cache_for(prompt)
        cached = len(cache.tokens)
        fresh = prompt[cached:]

        def advance(done: int) -> None:
            if len(fresh) > _QUIET_PROMPT_TOKENS:
                emit(Progress("Reading the prompt", done, len(fresh)))

        rows = network.read(cache, fresh, stop, advance)
        sampler = Sampler(request.temperature or 0, text.top_p)
        answer = _Answer(request, text, emit)
        finish = answer.take(generate(network, cache, rows, limit, sampler, stop))
        usage = Usage(
            input_tokens=len(prompt), output_tokens=answer.tokens, cached_tokens=cached, usd=0.0
        )
        return Completion(answer.message(), finish=finish, usage=usage, logprobs=answer.logprobs)

    def _room(self, prompt: int, window: int) -> int:
        if prompt >= window:
            raise ProviderError(
                f"The prompt has {prompt:,} tokens, and the context window of "
                f"{self.request.model} is {window:,}. Shorten it, or see CHIMERA_LOCAL_CONTEXT.",
                "context",
            )
        return min(self.request.max_tokens or _DEFAULT_REPLY_TOKENS, window - prompt)


class _Answer:
    """Sorts generated tokens into reasoning, text and tool calls."""

    def __init__(self, request: Request, text: Text, emit: Emit) -> None:
        self._text, self._emit, self._candidates = text, emit, request.top_logprobs
        self._thoughts = Sorter(only_leading=True)
        self._is_answering = False
        self._reply = Reply(
            {tool.name for tool in request.tools}, files_shown(request), opening(request)
        )
        self.tokens = 0
        self.logprobs: list[dict[str, float]] = []

    def take(self, tokens: Iterator[Token]) -> Literal["stop", "length"]:
        """Consume tokens until the reply ends, and say why it did."""
        decode = self._text.decoder()
        finish: Literal["stop", "length"] = "length"
        for token in tokens:
            self.tokens += 1
            if token.id in self._text.ends:
                finish = "stop"
                break
            self._pass_on(self._thoughts.feed(decode(token.id)))
            if self._candidates and not self._thoughts.in_thought:
                self.logprobs.append(self._likeliest(token))
            if self._reply.over:
                finish = "stop"
                break
        self._pass_on(self._thoughts.close())
        self._show(self._reply.close(whole=finish == "stop"))
        return finish

    def message(self) -> Message:
        reply, reasoning = self._reply, self._thoughts.reasoning.strip()
        return Message("assistant", reply.text, tool_calls=tuple(reply.calls), reasoning=reasoning)

    def _pass_on(self, deltas: list[TextDelta | ReasoningDelta]) -> None:
        for delta in deltas:
            if isinstance(delta, ReasoningDelta):
                self._emit(delta)
            elif self._is_answering:
                self._show(self._reply.feed(delta.text))
            else:
                self._is_answering = True
                self._show(self._reply.feed(delta.text.lstrip("\n")))

    def _show(self, text: str) -> None:
        if text:
            self._emit(TextDelta(text))

    def _likeliest(self, token: Token) -> dict[str, float]:
        found: dict[str, float] = {}
        for candidate, logprob in token.likeliest(self._candidates):
            found.setdefault(self._text.spell(candidate), logprob)
        return found
