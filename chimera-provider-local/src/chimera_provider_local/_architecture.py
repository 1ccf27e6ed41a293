"""What a checkpoint's `config.json` says about its network, and whether we can run it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SUPPORTED = ("llama", "mistral", "qwen2", "qwen3", "smollm3")
_MAX_JSON_BYTES = 20_000_000
_MAX_POSITIONS = 131_072


class CheckpointError(Exception):
    """A checkpoint cannot be used. The message gives the cause and the remedy."""


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in one of a checkpoint's files, or `{}` if there is no file."""
    if not path.is_file():
        return {}
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise CheckpointError(f"{path.name} is over the limit of {_MAX_JSON_BYTES:,} bytes")
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise CheckpointError(f"{path.name} is not valid JSON ({error})") from error
    if not isinstance(value, dict):
        raise CheckpointError(f"{path.name} does not hold a JSON object")
    return value


@dataclass(frozen=True)
class Architecture:
    """The shape of a decoder of the Llama family."""

    layers: int
    hidden: int
    intermediate: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    positions: int
    epsilon: float
    rotary_layers: tuple[bool, ...]
    frequencies: NDArray[np.float64]

    def window(self, wanted: int | None) -> int:
        """Return the context window: `wanted`, unless the model's own is smaller."""
        return min(wanted or self.positions, self.positions)

    @property
    def converted_bytes(self) -> int:
        """Roughly the size on disk after conversion."""
        layer = 2 * (self.heads + self.kv_heads) * self.head_size + 3 * self.intermediate
        return self.hidden * (self.layers * layer + 3 * self.vocabulary)

    @classmethod
    def read(cls, folder: Path) -> "Architecture":
        """Read `folder/config.json`, refusing what the runtime would compute wrongly."""
        config = read_json(folder / "config.json")
        if not config:
            raise CheckpointError("it has no config.json; name a transformers checkpoint")
        _refuse_unsupported(config)
        try:
            return cls._from_config(config)
        except KeyError as error:
            raise CheckpointError(f"config.json lacks {error}") from error
        except (TypeError, ValueError, ArithmeticError, AttributeError) as error:
            raise CheckpointError(f"config.json has an invalid value ({error})") from error

    @classmethod
    def _from_config(cls, config: dict[str, Any]) -> "Architecture":
        layers, heads = int(config["num_hidden_layers"]), int(config["num_attention_heads"])
        if not 0 < layers <= 1000:
            raise ValueError("num_hidden_layers must be between 1 and 1000")
        head_size = int(config.get("head_dim") or config["hidden_size"] // heads)
        if head_size % 16 or not 0 < head_size <= 1024:
            raise ValueError(f"the head size, {head_size}, must be a multiple of 16 up to 1024")
        positions = min(int(config["max_position_embeddings"]), _MAX_POSITIONS)
        if config.get("sliding_window") and config.get("use_sliding_window", True):
            # Within one window, sliding attention is full attention.
            positions = min(positions, int(config["sliding_window"]))
        return cls(
            layers=layers,
            hidden=int(config["hidden_size"]),
            intermediate=int(config["intermediate_size"]),
            heads=heads,
            kv_heads=int(config.get("num_key_value_heads") or heads),
            head_size=head_size,
            vocabulary=int(config["vocab_size"]),
            positions=positions,
            epsilon=float(config.get("rms_norm_eps", 1e-6)),
            rotary_layers=_rotary_layers(config, layers),
            frequencies=_frequencies(config, head_size),
        )


def _refuse_unsupported(config: dict[str, Any]) -> None:
    kind = config.get("model_type")
    if kind not in SUPPORTED:
        raise CheckpointError(
            f"its architecture, {kind}, is not supported; choose one of {', '.join(SUPPORTED)}, "
            "or serve it with Ollama or LM Studio"
        )
    if config.get("quantization_config"):
        raise CheckpointError("it is already quantised; name the original checkpoint")
    if config.get("hidden_act", "silu") != "silu":
        raise CheckpointError(f"its activation, {config['hidden_act']}, is not supported")


def _rotary_layers(config: dict[str, Any], layers: int) -> tuple[bool, ...]:
    if config["model_type"] != "smollm3":
        return (True,) * layers
    interval = config.get("no_rope_layer_interval", 4)
    # Despite the key's name, 1 marks a layer that does rotate.
    flags = config.get("no_rope_layers") or [(n + 1) % interval for n in range(layers)]
    if len(flags) < layers:
        raise ValueError("no_rope_layers is shorter than num_hidden_layers")
    return tuple(bool(flag) for flag in flags[:layers])


def _frequencies(config: dict[str, Any], head_size: int) -> NDArray[np.float64]:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    theta = float(rope.get("rope_theta") or config.get("rope_theta", 10_000))
    plain: NDArray[np.float64] = theta ** (-np.arange(0, head_size, 2) / head_size)
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind == "default":
        return plain
    if kind == "linear":
        return plain / float(rope["factor"])
    if kind == "llama3":
        turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1)
        return np.asarray(plain * (kept + (1 - kept) / rope["factor"]))
    raise CheckpointError(f"its RoPE scaling, {kind}, is not supported; use linear, llama3 or none")
