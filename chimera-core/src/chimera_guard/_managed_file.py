"""Reading managed.yaml into `Managed`. The core loads this driver only if there is such a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from packaging.utils import canonicalize_name
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from chimera.managed import Managed, Names
from chimera_guard._rules_file import Rules, Text, load

_VERSION = 1
_REACHES = ("read_only", "workspace", "workspace_shell")  # The strictest first.
_SANDBOXES = ("auto", "bubblewrap", "landlock", "seatbelt")
_IsSecret = Callable[[str, str], bool]
"""Given a variable's name and value, says whether the summary must hide the value."""


def _as_names(given: object) -> object:
    """Names may also be separated by commas, as in the settings that these rules bound."""
    if isinstance(given, str):
        return [name for name in given.split(",") if name.strip()]
    return given or []


_Names = Annotated[list[Text], BeforeValidator(_as_names)]
_Usd = Annotated[
    float,
    BeforeValidator(lambda given: str(given).removeprefix("$")),
    Field(ge=0, allow_inf_nan=False),
]
_Variable = Annotated[str, StringConstraints(pattern=r"^[A-Z_][A-Z0-9_]*$")]
_Value = Annotated[str, BeforeValidator(lambda given: given or "")]


class _Section(BaseModel, extra="forbid"):
    def gives(self, key: str) -> bool:
        return key in self.model_fields_set


class _Lists(_Section):
    allow: _Names = []
    deny: _Names = []

    def names(self, spelt: Callable[[str], str] = str.lower) -> Names:
        deny = [spelt(name) for name in self.deny]
        if not self.gives("allow"):
            return Names(deny=deny)
        return Names([spelt(name) for name in self.allow], deny)


class _Plugins(_Lists):
    require: _Names = []


class _Sandbox(_Section):
    required: bool = False
    network: bool = True
    hide: _Names = []
    read: _Names = []
    write: _Names = []
    env: _Names = []
    hosts: _Names = []


class _Policy(_Section):
    allow: Rules = []
    ask: Rules = []
    deny: Rules = []
    own_allow_rules: bool = True


class _Ceilings(_Section):
    daily_usd: _Usd | None = None
    run_usd: _Usd | None = None
    steps: Annotated[int, Field(ge=1)] | None = None


class _File(_Section):
    version: int | None = None
    models: _Lists = _Lists()
    plugins: _Plugins = _Plugins()
    tools: _Lists = _Lists()
    reach: Literal["read_only", "workspace", "workspace_shell"] = "workspace_shell"
    sandbox: _Sandbox = _Sandbox()
    policy: _Policy = _Policy()
    ceilings: _Ceilings = _Ceilings()
    settings: dict[_Variable, _Value] = {}


def read(path: Path, is_secret: _IsSecret) -> Managed:
    rules = load(path, _File, _VERSION)
    return Managed(
        path=path,
        models=rules.models.names(),
        tools=rules.tools.names(),
        plugins=rules.plugins.names(canonicalize_name),
        required_plugins=[canonicalize_name(name) for name in rules.plugins.require],
        policy=rules.policy.model_dump(include={"allow", "ask", "deny"}),
        own_allow_rules=rules.policy.own_allow_rules,
        network=rules.sandbox.network,
        daily_usd=rules.ceilings.daily_usd,
        run_usd=rules.ceilings.run_usd,
        steps=rules.ceilings.steps,
        fixed=_implied(rules) | rules.settings,
        bounds=_bounds(rules),
        summary=list(_lines(rules.model_dump(exclude_unset=True, exclude={"version"}), is_secret)),
    )


def _implied(rules: _File) -> dict[str, str]:
    """The variables that must be fixed, because a user could get round a rule with them."""
    fixed, sandbox = {}, rules.sandbox
    if _needs_sandbox(sandbox):
        fixed["CHIMERA_HOST_EXEC"] = "deny"
    if not sandbox.network:
        fixed["CHIMERA_SANDBOX_NETWORK"] = "off"
    for key in ("read", "write", "env", "hosts"):
        if _needs_sandbox(sandbox) or sandbox.gives(key):
            fixed[f"CHIMERA_SANDBOX_{key.upper()}"] = ",".join(getattr(sandbox, key))
    if rules.ceilings.daily_usd is not None or rules.ceilings.run_usd is not None:
        fixed["CHIMERA_PRICES"] = ""
    for name in rules.settings:
        for ending in ("_API_BASE", "_BASE_URL"):
            if name.endswith(ending) and not name.startswith("CHIMERA_"):
                # These outrank a provider's other ways to name its address.
                fixed["CHIMERA_API_BASE"] = fixed[f"{name.removesuffix(ending)}_API_BASE"] = ""
    return fixed


def _needs_sandbox(sandbox: _Sandbox) -> bool:
    return sandbox.required or not sandbox.network or bool(sandbox.hide)


def _bounds(rules: _File) -> dict[str, Callable[[str], str]]:
    bounds: dict[str, Callable[[str], str]] = {}
    if rules.gives("reach"):
        strict_enough = _REACHES[: _REACHES.index(rules.reach) + 1]
        bounds["CHIMERA_REACH"] = partial(_one_of, strict_enough, rules.reach)
    if _needs_sandbox(rules.sandbox):
        bounds["CHIMERA_SANDBOX"] = partial(_one_of, _SANDBOXES, "auto")
    if hidden := rules.sandbox.hide:
        bounds["CHIMERA_SANDBOX_HIDE"] = lambda own: ",".join([*hidden, own.strip("[]")])
    return bounds


def _one_of(allowed: Sequence[str], otherwise: str, own: str) -> str:
    return own if own.lower() in allowed else otherwise


def _lines(written: dict[str, Any], is_secret: _IsSecret, prefix: str = "") -> Iterator[str]:
    for key, value in written.items():
        if isinstance(value, dict):
            yield from _lines(value, is_secret, f"{key}.")
        elif isinstance(value, list):
            yield f"{prefix}{key}: {', '.join(value) or 'none'}"
        elif isinstance(value, bool):
            yield f"{prefix}{key}: {str(value).lower()}"
        elif is_secret(key, str(value)):
            yield f"{prefix}{key}: (hidden)"
        else:
            yield f"{prefix}{key}: {value}"
