"""What a command or plugin works with: settings, plugins, the gateway and the event stream."""

from __future__ import annotations

import asyncio
import copy
import logging
import os
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from chimera import _options, _schema, files
from chimera._gateway.accounts import Accounts
from chimera._host import Host
from chimera._observing import observed
from chimera.contracts import Capability, Listener, Outcome, Router, Work
from chimera.errors import UsageError
from chimera.events import Event, Notice, Recorded
from chimera.governance import Approver, Ledger
from chimera.hookspecs import Contribution
from chimera.models import Completion, Effort, ModelInfo, Receipt, Request
from chimera.prices import account_of
from chimera.settings import Settings
from chimera.spending import Budget, SpendStore

if TYPE_CHECKING:
    from chimera._gateway.gateway import Gateway
    from chimera.providers import Offer

_C = TypeVar("_C", bound=Contribution)
_T = TypeVar("_T")

Sink = Callable[[Event], None]

_log = logging.getLogger(__name__)


class Runtime:
    """One piece of work's view of the host. Use the first as `async with Runtime() as runtime`.

    `plugins` adds objects with hook implementations to the installed plugins. `derive` gives a
    view for a sub-task, which shares the plugins and connections.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        workspace: Path | str = ".",
        plugins: Mapping[str, object] | None = None,
    ) -> None:
        self.settings = settings or Settings()
        self.workspace = _folder(self.settings.cwd / Path(workspace).expanduser())
        self.project = self.workspace
        """The folder whose servers and hooks apply. A view that works in a copy keeps it."""
        self.reads_repository = False
        """The file tools may also read the git repository around the workspace."""
        self.budget = Budget()
        self.approver = Approver()
        self.ledger = Ledger()
        self.write_region: Sequence[str] = ()
        self.shell_env: Mapping[str, str] = {}
        """Variables that every shell command gets."""
        self.shell_readable: Sequence[Path] = ()
        """Folders outside the workspace that shell commands must be able to read."""
        self.effort: Effort | None = None
        """How hard models reason, where a request does not say. None means `CHIMERA_EFFORT`."""
        self.command = ""
        self.run_id = os.urandom(6).hex()
        """Joins the receipts, audit lines, thread and snapshots of one command, turn or job."""
        self._run_budget = Budget(self.settings.managed.run_usd)
        self.thread: str | None = None
        self.scope: str | None = None
        """Whose memory and history apply, such as one chat's. None is the owner's own."""
        self.chat: str | None = None
        """The platform's chat in which this work answers, as PLATFORM:ID."""
        self.time_zone = ""
        """The person's own, such as Europe/Berlin, if a context source has found it."""
        self.memory = True
        """False when the user asked that nothing be recalled or remembered."""
        self.steering: deque[str] = deque()
        """What the person typed during a turn. The agent takes it before its next step."""
        self._sinks: Sequence[Sink] = ()
        self._host = Host(self.settings, plugins or {})
        self._contributions: dict[type, Any] = {}
        self._shared: dict[str, Any] = {}
        self._cleanup = AsyncExitStack()

    def derive(
        self,
        *,
        workspace: Path | None = None,
        max_usd: float | None = None,
        sink: Sink | None = None,
        quiet: bool = False,
        **attributes: Any,
    ) -> Self:
        """Return a view with its own `budget` inside this one's, and any other attributes changed.

        `sink` also receives the view's events; with `quiet`, this runtime's sinks do not. It may
        be called on a worker thread.
        """
        view = copy.copy(self)
        view.workspace = _folder(workspace) if workspace else self.workspace
        view.budget = Budget(max_usd, parent=self.budget)
        if quiet:
            view._sinks = ()
        if sink:
            view._sinks = (*view._sinks, sink)
        view._contributions = {}
        for name, value in attributes.items():
            if name.startswith("_") or name not in vars(self):
                raise TypeError(f"a runtime has no attribute {name}")
            setattr(view, name, value)
        return view

    @contextmanager
    def new_run(self, run_id: str = "") -> Iterator[Self]:
        """Give a view for work that is a run of its own, such as one request to a server."""
        view = self.derive(run_id=run_id or os.urandom(6).hex())
        view._run_budget = Budget(self.settings.managed.run_usd)
        with observed(view, Work("run", view.command)):
            yield view

    @property
    def home(self) -> Path:
        """The home, created on first use so that git ignores it."""
        return self.shared("home", lambda: _home(self.settings.home))

    def refresh_settings(self) -> None:
        """Take up any change to the `.env` files, for every view. Call it before a turn or a run.

        It emits a warning for each change that cannot apply, and raises if a file is unusable.
        """
        for warning in self.settings._reload(self._host.settings):
            self.emit(Notice(warning, "warning"))

    def all(self, contract: type[_C]) -> Mapping[str, _C]:
        """Return what the plugins give for a contract, such as `Tool`, by name."""
        if contract not in self._contributions:
            self._contributions[contract] = self._host.collect(contract, self)
        found: Mapping[str, _C] = self._contributions[contract]
        return found

    def one(self, contract: type[_C], name: str) -> _C:
        """Return one of `all`, or raise an error that says what to install or what was meant."""
        found = self.all(contract)
        if name not in found:
            raise self._host.missing(contract.hook, name, sorted(found))
        return found[name]

    def distributions(self, hook: str) -> set[str]:
        """Name those that may give something on a hook, such as "tools". It imports none."""
        return {plugin.distribution for plugin in self._host.plugins if plugin.may_implement(hook)}

    def call_hook(self, name: str, /, **arguments: Any) -> Any:
        """Call a hook that a plugin declared, as pluggy does: `call_hook("forecast", city=…)`.

        Return the results other than None, or the first if the hook is marked `firstresult`.
        """
        return self._host.results(name.removeprefix("chimera_"), arguments)

    async def invoke(self, capability: str, arguments: Mapping[str, Any]) -> Outcome:
        """Run another plugin's capability by name."""
        return await self.one(Capability, capability).run(self, self.check(capability, arguments))

    def check(self, capability: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the arguments as `invoke` would pass them on, or raise as it would."""
        try:
            return _schema.conform(arguments, self.one(Capability, capability).parameters)
        except ValueError as error:
            raise UsageError(f"{capability}: {error}") from None

    def emit(self, event: Event) -> None:
        """Show an event on whatever surface is watching."""
        for sink in self._sinks:
            sink(event)

    async def record(self, event: Recorded) -> list[Listener]:
        """Show an event, and hand it to every listener. Return the listeners that failed."""
        self.emit(event)
        failed = []
        for listener in self.all(Listener).values():
            try:
                await listener.on_event(self, event)
            except Exception as error:
                self._warn_of(listener, error)
                failed.append(listener)
        return failed

    def _warn_of(self, failed: Contribution, error: Exception) -> None:
        """Show a plugin's bug as a warning that names it, since the work goes on without it."""
        _log.debug("%s failed among the %s", failed.name, failed.hook, exc_info=error)
        self.emit(Notice(f"{failed.name} failed: {error}", "warning"))

    async def complete(
        self, request: Request, *, router: str | None = None, stream: bool = False
    ) -> Completion:
        """Call a model through the gateway, or several through a router.

        With `stream`, the reply is emitted as it comes. Raises a `ChimeraError` if none answers.
        """
        effort = request.effort or self.effort or self.settings[_options.EFFORT]
        if effort != request.effort:
            request = replace(request, effort=effort)
        if router:
            return await self.one(Router, router).complete(self, request, stream=stream)
        return await self._gateway.complete(self, request, stream)

    async def generate(
        self,
        kind: Literal["image", "speech"],
        prompt: str,
        *,
        model: str,
        options: Mapping[str, Any] | None = None,
    ) -> bytes:
        """Make a picture or speech through the gateway, under the same ceilings and receipts."""
        from chimera._gateway import media
        from chimera.providers import MediaRequest

        request = MediaRequest(kind, prompt, model=model, options=options or {})
        return await media.generate(self._gateway, self, request)

    async def transcribe(
        self, audio: bytes, name: str, *, model: str, seconds: float | None = None
    ) -> str:
        """Write down a recording, as `generate` would. Its file `name` tells its format."""
        from chimera._gateway import media
        from chimera.providers import MediaRequest

        request = MediaRequest("transcript", name, model=model, audio=audio, seconds=seconds)
        return (await media.generate(self._gateway, self, request)).decode()

    def has_key(self, model: str) -> bool:
        """Say whether the user has set a key for this model's provider. It does no I/O."""
        return Accounts(self.settings).key_name(account_of(model)) is not None

    async def default_model(self) -> str:
        """Return the default model's slug, or raise `MissingError` naming the choices."""
        return await self._gateway.default_model()

    async def offers(self) -> Sequence[Offer]:
        """Return the models that need no key: a running server's first, the embedded one last."""
        return await self._gateway.offers()

    async def note(self, stage: str, model: str, detail: Mapping[str, Any]) -> None:
        """Add a line to the receipts that is no call, but says how the calls before it ended."""
        receipt = Receipt(
            model=model,
            usd=0.0,
            outcome="note",
            command=self.command,
            stage=stage,
            thread=self.thread,
            run_id=self.run_id,
            detail=self.settings.redact_all(detail),
        )
        await asyncio.to_thread(self.spending.settle, None, receipt)

    def keyed_models(self) -> list[str]:
        """Return a cheap tool-calling model of each provider that the user has a key for."""
        return self._gateway.accounts.keyed_models()

    async def model_info(self, model: str = "") -> ModelInfo:
        return await self._gateway.info(model or await self.default_model())

    @property
    def spending(self) -> SpendStore:
        """Where the receipts are."""
        return self._gateway.store

    def shared(
        self,
        key: str,
        create: Callable[[], _T],
        close: Callable[[_T], Awaitable[object]] | None = None,
    ) -> _T:
        """Return the one object that all views share under `key`; `close` gets it at the end."""
        if key not in self._shared:
            self._shared[key] = create()
            if close:
                self._cleanup.push_async_callback(close, self._shared[key])
        value: _T = self._shared[key]
        return value

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()
        self._shared.clear()

    @property
    def _gateway(self) -> Gateway:
        from chimera._gateway.gateway import Gateway

        return self.shared("gateway", lambda: Gateway(self), Gateway.close)


def _folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot use {path} as a folder: {error.strerror}.") from None
    return path.resolve()


def _home(path: Path) -> Path:
    if not (_folder(path) / ".gitignore").exists():
        files.write_atomic(path / ".gitignore", "*\n", mode=0o666)
    return path
