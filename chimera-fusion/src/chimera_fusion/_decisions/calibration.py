"""Maps from a model's raw probabilities to ones that match how often it is right."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from chimera import files, formats
from chimera.errors import UsageError
from chimera.runtime import Runtime

Labelled = Sequence[tuple[Mapping[str, float], str]]
"""Raw probabilities, each with the option that was right."""

LEAST_EXAMPLES = 20
_VERSION = 1
_FLOOR = 1e-6
_FOLDS = 5
# Pulls a map towards "no change", which keeps it finite when every answer was right.
_PULL = 0.25


@dataclass(frozen=True)
class Map:
    """Scales log probabilities by `slope`. `bias` favours "yes", which makes it Platt's map."""

    slope: float = 1.0
    bias: float = 0.0

    def apply(self, raw: Mapping[str, float]) -> dict[str, float]:
        logs = {
            option: self.slope * math.log(max(p, _FLOOR)) + self.bias * (option == "yes")
            for option, p in raw.items()
        }
        top = max(logs.values())
        weights = {option: math.exp(value - top) for option, value in logs.items()}
        total = sum(weights.values())
        return {option: weight / total for option, weight in weights.items()}


def fit(examples: Labelled) -> Map:
    """Return the map of least log loss. Only yes/no questions get a bias."""
    binary = all(set(raw) == {"yes", "no"} for raw, _ in examples)

    def loss(slope: float, bias: float) -> float:
        fitted = Map(slope, bias)
        misses = (-math.log(max(fitted.apply(raw)[label], 1e-300)) for raw, label in examples)
        return sum(misses) + _PULL * ((slope - 1) ** 2 + bias**2 / 4)

    def best_bias(slope: float) -> float:
        return _least(lambda bias: loss(slope, bias), -15, 15) if binary else 0.0

    slope = _least(lambda slope: loss(slope, best_bias(slope)), 0.01, 10)
    return Map(round(slope, 4), round(best_bias(slope), 4))


def _least(convex: Callable[[float], float], low: float, high: float) -> float:
    """Bisect on the slope of a convex function."""
    while high - low > 0.005:
        middle = (low + high) / 2
        low, high = (low, middle) if convex(middle) < convex(middle + 1e-4) else (middle, high)
    return (low + high) / 2


def brier(examples: Labelled) -> float:
    """Return the mean squared error of the probabilities, from 0 (perfect) to 2."""
    errors = ((p - (option == label)) ** 2 for raw, label in examples for option, p in raw.items())
    return sum(errors) / len(examples)


def held_out_brier(examples: Labelled) -> float:
    """Score each example by a map that was fitted without it."""
    mapped = []
    for fold in range(_FOLDS):
        fitted = fit([example for n, example in enumerate(examples) if n % _FOLDS != fold])
        mapped += [(fitted.apply(raw), label) for raw, label in examples[fold::_FOLDS]]
    return brier(mapped)


def load(runtime: Runtime, backend: str, model: str, use: str) -> Map | None:
    """Return the map for a model and a use, if one was fitted.

    A home that came with a repository has none, since a map could pass any answer.
    """
    if not runtime.settings.home_trusted:
        return None
    path = _path(runtime)
    entry = _read(path).get(f"{backend} {model} {use}")
    try:
        found = entry and Map(float(entry["slope"]), float(entry["bias"]))
    except (KeyError, TypeError, ValueError):
        raise _damaged(path) from None
    if found and not math.isfinite(found.slope + found.bias):
        raise _damaged(path)
    return found or None


def save(runtime: Runtime, backend: str, model: str, use: str, fitted: Map, examples: int) -> Path:
    path = runtime.home / _path(runtime).name
    with files.locked(path):
        maps = {**_read(path), f"{backend} {model} {use}": {**asdict(fitted), "examples": examples}}
        files.write_atomic(path, json.dumps({"version": _VERSION, "maps": maps}, indent=2) + "\n")
    return path


def _path(runtime: Runtime) -> Path:
    return runtime.settings.home / "calibration.json"


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    data = formats.parse_json(formats.read_text(path), path)
    if not isinstance(data, dict) or not isinstance(data.get("maps"), dict):
        raise _damaged(path)
    files.check_version(data.get("version"), _VERSION, path)
    return dict(data["maps"])


def _damaged(path: Path) -> UsageError:
    return UsageError(f"{path} is damaged. Delete it, and run `chimera decisions calibrate` again.")
