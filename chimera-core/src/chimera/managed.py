"""An administrator's rules, which a user's or a project's settings can tighten but not loosen."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from chimera.errors import UsageError


@dataclass(frozen=True)
class Names:
    """Which names may be used, as lower-case patterns. With no `allow`, all but the denied."""

    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()

    def permits(self, *spellings: str) -> bool:
        """Judge one thing, which may go by several names."""
        if _matches(spellings, self.deny):
            return False
        return self.allow is None or _matches(spellings, self.allow)


def _matches(names: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for name in names for pattern in patterns)


@dataclass(frozen=True, kw_only=True)
class Managed:
    """The rules in force, as `Settings.managed`. With no `path` there are none."""

    path: Path | None = None
    models: Names = Names()
    tools: Names = Names()
    plugins: Names = Names()
    required_plugins: Sequence[str] = ()
    policy: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The "allow", "ask" and "deny" rules for commands."""
    own_allow_rules: bool = True
    """Whether the allow rules of a user's or a project's policy count."""
    network: bool = True
    """Whether a command may be given the network."""
    daily_usd: float | None = None
    run_usd: float | None = None
    steps: int | None = None
    fixed: Mapping[str, str] = field(default_factory=dict)
    """Variables whose value is the administrator's alone. An empty one stays unset."""
    bounds: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    """For a variable that users may tighten: what becomes of their value."""
    summary: Sequence[str] = ()
    """The rules as written, a line for each."""

    def value(self, name: str, own: str) -> str | None:
        """Return what a variable is instead of the user's `own` value, or None if that stands."""
        if name in self.fixed:
            return self.fixed[name]
        if name in self.bounds and (bounded := self.bounds[name](own)) != own:
            return bounded
        return None

    def require_model(self, model: str, account: str) -> None:
        """Raise `UsageError` if a model may not be called, however its slug is spelt."""
        bare = model.partition("/")[2] or model
        # Allowing a bare name does not allow it at every provider. Denying it does deny it there.
        if self.models.permits(model, f"{account}/{bare}") and not _matches(
            [bare], self.models.deny
        ):
            return
        message = f"{model} is not allowed by the managed rules in {self.path}."
        if self.models.allow:
            message += f" They allow {', '.join(self.models.allow)}."
        raise UsageError(message)
