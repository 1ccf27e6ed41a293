"""The core's own settings."""

from __future__ import annotations

from typing import cast, get_args

from chimera.models import Effort, Price
from chimera.settings import Setting, boolean, choice, count, items, number, url


def _prices(text: str) -> dict[str, Price]:
    prices = {}
    for item in items(text):
        model, _, figures = item.rpartition("=")
        rates = figures.split("/")
        if not model or len(rates) not in (2, 3):
            raise ValueError("use MODEL=INPUT/OUTPUT or MODEL=INPUT/OUTPUT/CACHED, per million")
        first, second, *cached = (number(rate.strip()) for rate in rates)
        prices[model.strip()] = Price(input=first, output=second, cached=next(iter(cached), None))
    return prices


def _effort(text: str) -> Effort:
    return cast(Effort, choice(*get_args(Effort))(text))


def _steps(text: str) -> int:
    if not (value := count(text)):
        raise ValueError("use 1 or more")
    return value


HOME = Setting("CHIMERA_HOME", str, ".chimera", "Where Chimera keeps its data.", needs_restart=True)
LOG_LEVEL = Setting(
    "CHIMERA_LOG_LEVEL",
    choice("DEBUG", "INFO", "WARNING", "ERROR"),
    "WARNING",
    "DEBUG, INFO, WARNING or ERROR. DEBUG shows tracebacks.",
    harmless=True,
    needs_restart=True,
)
PLUGINS_ALLOW: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_PLUGINS_ALLOW",
    items,
    (),
    "Load only these plugins or distributions.",
    needs_restart=True,
)
PLUGINS_DENY: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_PLUGINS_DENY",
    items,
    (),
    "Never load these plugins or distributions.",
    needs_restart=True,
)
DEFAULT_MODEL = Setting("CHIMERA_DEFAULT_MODEL", str, None, "The model to use without `--model`.")
FALLBACK_MODELS: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_FALLBACK_MODELS", items, (), "Models to try, in order, when a call fails."
)
API_BASE = Setting("CHIMERA_API_BASE", url, None, "The address of the default model's provider.")
API_BASE_OWNERS: Setting[tuple[str, ...]] = Setting(
    "CHIMERA_API_BASE_OWNERS", items, (), "Whose CHIMERA_API_BASE is at a host: PROVIDER@HOST,…"
)
EFFORT = Setting(
    "CHIMERA_EFFORT", _effort, None, f"How hard models reason: {', '.join(get_args(Effort))}."
)
MAX_RETRIES = Setting(
    "CHIMERA_MAX_RETRIES", count, 3, "Further tries of a call that failed in passing."
)
MAX_STEPS = Setting(
    "CHIMERA_MAX_STEPS",
    _steps,
    20,
    "The most model calls in a turn. Unset, `agent`, chat, the TUI and the app have 200.",
)
TIMEOUT = Setting("CHIMERA_TIMEOUT", number, 120.0, "Seconds of a model's silence to wait through.")
CACHE = Setting("CHIMERA_CACHE", boolean, False, "Reuse replies to identical calls without tools.")
PRICES = Setting(
    "CHIMERA_PRICES", _prices, None, "`MODEL=INPUT/OUTPUT[/CACHED]`, in dollars per million tokens."
)
CONTEXT_WINDOW = Setting(
    "CHIMERA_CONTEXT_WINDOW", count, None, "The context window to assume, in tokens.", harmless=True
)
DAILY_USD_CAP = Setting(
    "CHIMERA_DAILY_USD_CAP", number, None, "The most that all processes on one home spend in a day."
)
APPROVAL_TIMEOUT = Setting(
    "CHIMERA_APPROVAL_TIMEOUT", number, 120.0, "Seconds before an unanswered question is a refusal."
)

SETTINGS: list[Setting[object]] = [v for v in list(globals().values()) if isinstance(v, Setting)]
