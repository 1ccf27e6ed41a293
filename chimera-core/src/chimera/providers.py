"""The contract between the gateway and whatever runs a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from chimera.errors import ChimeraError
from chimera.events import Progress, ReasoningDelta, TextDelta
from chimera.hookspecs import Contribution
from chimera.models import Completion, ModelInfo, Price, Request, Usage

Chunk = TextDelta | ReasoningDelta | Progress | Usage | Completion

Failure = Literal["transient", "rate_limit", "key", "context", "model", "request"]


class ProviderError(ChimeraError):
    """A call failed. `kind` decides what the gateway tries next.

    "transient" and "rate_limit" are retried, "rate_limit" and "key" move to the pool's next
    key, and every kind moves on to the fallback models. `billed` says that the provider may have
    worked on the request, although nothing of use came back.
    """

    status = 0
    """The HTTP status behind it, if `chimera.http.failure` was given one."""

    def __init__(
        self,
        message: str,
        kind: Failure = "request",
        *,
        retry_after: float | None = None,
        billed: bool = False,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after
        self.billed = billed


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Where and as whom to make one call."""

    api_key: str | None = field(default=None, repr=False)
    api_base: str | None = None
    timeout: float = 120.0
    """The longest silence to wait through, in seconds."""


@dataclass(frozen=True)
class Offer:
    """A model that needs no key, for a user who has configured nothing."""

    model: str
    note: str
    ready: bool = True
    """False while it still needs a download."""


@dataclass(frozen=True)
class MediaRequest:
    """One call for a picture, speech or a transcript."""

    kind: Literal["image", "speech", "transcript"]
    prompt: str
    """For a transcript, the recording's file name."""
    _: KW_ONLY
    model: str
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further fields for the provider, such as a size or a voice."""
    audio: bytes = b""
    seconds: float | None = None
    """The recording's length, as its sender gave it."""
    max_tokens: int | None = None
    """The longest reply that is paid for. A model that takes such a limit must be given it."""


@dataclass(frozen=True)
class Media:
    """What a `MediaRequest` gave."""

    content: bytes
    """A transcript is UTF-8."""
    usage: Usage | None = None
    seconds: float | None = None
    """How much of a recording the provider bills."""


class Provider(Contribution, ABC):
    """Runs models. Only the gateway calls it, and the gateway owns retries, keys and money."""

    hook = "providers"
    priority: int = 0
    """Of the providers that serve a slug, the highest is used."""

    @abstractmethod
    def serves(self, model: str) -> bool: ...

    @abstractmethod
    def stream(self, request: Request, endpoint: Endpoint) -> AsyncIterator[Chunk]:
        """Yield the reply as it comes and then one `Completion`, or raise `ProviderError`.

        A `Usage` on the way is a high estimate of the output so far, with what is not streamed.
        It counts if the `Completion` has no usage, or never comes.
        """

    async def info(self, model: str) -> ModelInfo:
        """Return what the provider knows; settings and the price table fill in the rest."""
        return ModelInfo()

    async def info_at(self, model: str, endpoint: Endpoint) -> ModelInfo:
        """Override this in place of `info` to ask the provider's server."""
        return await self.info(model)

    def account(self, model: str) -> str | None:
        """Name whose keys the model takes, if its prefix does not: "x" means `X_API_KEY`."""
        return None

    def address(self, model: str) -> str:
        """Say where the model's calls go if the user has set no address, or "" if unknown."""
        return ""

    async def quote(self, model: str, endpoint: Endpoint) -> Price | None:
        """Look up a price. It is asked only when a ceiling needs one that nothing else gave."""
        return None

    async def offers(self) -> Sequence[Offer]:
        """List the models that would work right now with no key."""
        return ()

    def generates(self, request: MediaRequest) -> bool:
        """Say whether `generate` can make this picture, speech or transcript."""
        return False

    async def generate(self, request: MediaRequest, endpoint: Endpoint) -> Media:
        """Make a picture, speech or a transcript, or raise `ProviderError`."""
        raise ProviderError(f"{self.name} makes no {request.kind}", "model")

    def warm_up(self) -> None:
        """Load what a first call would wait for. It runs on a thread, while the person types."""

    async def close(self) -> None:
        """Release connections. The gateway calls this once, at the end."""
