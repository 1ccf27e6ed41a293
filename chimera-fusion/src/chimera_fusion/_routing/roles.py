"""Which models fill the panel, the judge's seat and the synthesizer's."""

from __future__ import annotations

from dataclasses import dataclass

from chimera.runtime import Runtime
from chimera_fusion import _settings

_SIZE = 3
_ALSO_ON_OPENROUTER = ("openrouter/openai/gpt-6-luna", "openrouter/google/gemini-3.5-flash-lite")
_FAMILIES = {"gpt": "openai", "claude": "anthropic", "gemini": "google", "glm": "zai"}


@dataclass(frozen=True)
class Roles:
    panel: tuple[str, ...]
    judge: str
    synthesizer: str

    @property
    def sampled(self) -> bool:
        """Whether the panel is several samples of one model."""
        return len(self.panel) > 1 and len(set(self.panel)) == 1


def configured_model(runtime: Runtime) -> str:
    """Return the default model, or "" if there is none."""
    return runtime.settings.raw("CHIMERA_DEFAULT_MODEL") or next(iter(runtime.keyed_models()), "")


def has_openrouter_key(runtime: Runtime) -> bool:
    return any(model.startswith("openrouter/") for model in runtime.keyed_models())


def is_local(model: str) -> bool:
    """Say whether the embedded runtime or Ollama runs a model."""
    return model.partition("/")[0] in ("local", "ollama", "ollama_chat")


def cast(runtime: Runtime, model: str = "") -> Roles:
    """Fill each role from its setting. `model` stands in for the default model."""
    settings = runtime.settings
    lead = model or configured_model(runtime)
    panel = settings[_settings.PANEL] or _reachable(runtime, lead)
    lead = lead or next(iter(panel), "")
    return Roles(
        panel * _SIZE if len(panel) == 1 else panel,
        settings[_settings.JUDGE] or lead,
        settings[_settings.SYNTHESIZER] or lead,
    )


def alone(model: str) -> Roles:
    """Give one model every role, whatever the settings say."""
    return Roles((model,) * _SIZE, model, model)


async def require(runtime: Runtime, model: str = "") -> Roles:
    """Like `cast`, but raise the core's error that names the choices when there is no model."""
    roles = cast(runtime, model)
    return roles if roles.panel else cast(runtime, await runtime.default_model())


def _reachable(runtime: Runtime, lead: str) -> tuple[str, ...]:
    cheap = [*runtime.keyed_models(), *(_ALSO_ON_OPENROUTER if has_openrouter_key(runtime) else ())]
    if runtime.settings.raw("CHIMERA_API_BASE"):
        # That account's key opens the user's own server, which has none of the maker's models.
        own = configured_model(runtime)
        account = own.partition("/")[0] if "/" in own else _maker(own)
        cheap = [model for model in cheap if model.partition("/")[0] != account]
    by_maker: dict[str, str] = {}
    for model in filter(None, [*cheap, lead]):
        by_maker.setdefault(_maker(model), model)
    return (lead,) if len(by_maker) == 1 else tuple(by_maker.values())[:_SIZE]


def _maker(model: str) -> str:
    name = model.rpartition("/")[2].lower()
    for family, maker in _FAMILIES.items():
        if name.startswith(family):
            return maker
    return "deepseek" if "deepseek" in name else model.split("/")[-2:][0]
