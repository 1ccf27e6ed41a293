"""Running a converted network, and keeping its attention caches between calls."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

from chimera_provider_local._architecture import Architecture

_ROOM_STEP = 512
_TOKENS_AT_ONCE = 256
_MAX_CACHES = 4
_MAX_SPARE_TOKENS = 8192
# A cache that loses no more than this to a new prompt is overwritten instead of copied.
_CHEAP_LOSS = 32


class Cancelled(Exception):
    """The caller no longer wants the result."""


class Stop:
    """A switch by which any thread ends a computation within one graph node."""

    def __init__(self) -> None:
        self.options = onnxruntime.RunOptions()

    def set(self) -> None:
        self.options.terminate = True

    def check(self) -> None:
        """Raise `Cancelled` once the switch is set."""
        if self.options.terminate:
            raise Cancelled


class Cache:
    """The attention keys and values of `tokens`. Shortening that list rewinds the cache."""

    def __init__(self, shape: Architecture) -> None:
        self.tokens: list[int] = []
        self.values = np.zeros(
            (2 * shape.layers, 1, shape.kv_heads, 0, shape.head_size), np.float32
        )

    def reserve(self, count: int) -> None:
        """Make room for `count` tokens in all."""
        if count > self.values.shape[3]:
            self._move(count)

    def fork(self, shape: Architecture, count: int) -> "Cache":
        """Return an independent cache of the first `count` tokens."""
        other = Cache(shape)
        other.tokens, other.values = self.tokens[:count], self.values
        other._move(count)
        return other

    def shared(self, tokens: Sequence[int]) -> int:
        """Return the length of the prefix that this cache has in common with `tokens`."""
        differences = (
            n for n, (a, b) in enumerate(zip(self.tokens, tokens, strict=False)) if a != b
        )
        return next(differences, min(len(self.tokens), len(tokens)))

    def _move(self, count: int) -> None:
        old, used = self.values, len(self.tokens)
        room = (count // _ROOM_STEP + 1) * _ROOM_STEP
        self.values = np.zeros((*old.shape[:3], room, old.shape[4]), np.float32)
        self.values[:, :, :, :used] = old[:, :, :, :used]


class Network:
    """A loaded network. One thread at a time may use it."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        self.shape = Architecture.read(folder)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.enable_mem_pattern = False
        # The converter has already chosen the fused operators.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Spinning threads would take the processor from the very checks the agent runs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.prepack.enable_parallel", "1")
        self._session = onnxruntime.InferenceSession(
            str(folder / "model.onnx"), options, providers=["CPUExecutionProvider"]
        )
        self._caches: list[Cache] = []

    def cache_for(self, prompt: Sequence[int]) -> Cache:
        """Return a cache that holds the longest known prefix of `prompt`, short of all of it.

        Several are kept, because a planner, a worker and a reviewer take turns.
        """
        known = prompt[:-1]
        cache = max(
            reversed(self._caches), key=lambda c: c.shared(known), default=Cache(self.shape)
        )
        shared = cache.shared(known)
        if len(cache.tokens) - shared > _CHEAP_LOSS:
            cache = cache.fork(self.shape, shared)
        del cache.tokens[shared:]
        spare = [other for other in self._caches if other is not cache][1 - _MAX_CACHES :]
        while len(spare) > 1 and sum(len(other.tokens) for other in spare) > _MAX_SPARE_TOKENS:
            del spare[0]
        self._caches = [*spare, cache]
        return cache

    def read(
        self, cache: Cache, tokens: Sequence[int], stop: Stop, advance: Callable[[int], None]
    ) -> NDArray[np.float32]:
        """Append any number of tokens to `cache`; return the logits of the last, as one row."""
        cache.reserve(len(cache.tokens) + len(tokens))
        for start in range(0, len(tokens), _TOKENS_AT_ONCE):
            advance(start)
            logits = self.step(cache, tokens[start : start + _TOKENS_AT_ONCE], 1, stop)
        advance(len(tokens))
        return logits

    def step(
        self, cache: Cache, tokens: Sequence[int], wanted: int, stop: Stop
    ) -> NDArray[np.float32]:
        """Append `tokens` to `cache` in one pass; return the logits of the last `wanted`."""
        total = len(cache.tokens) + len(tokens)
        cache.reserve(total)
        binding = self._session.io_binding()
        inputs = {
            "tokens": np.array([tokens], np.int64),
            "last": np.array([total - 1], np.int32),
            "total": np.array([total], np.int32),
            "first_wanted": np.array([len(tokens) - wanted], np.int64),
        }
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for n, values in enumerate(cache.values):
            # One buffer on both sides makes attention append in place.
            buffer = ("cpu", 0, np.float32, values.shape, values.ctypes.data)
            binding.bind_input(f"past.{n}", *buffer)
            binding.bind_output(f"present.{n}", *buffer)
        try:
            self._session.run_with_iobinding(binding, stop.options)
        except RuntimeError:
            stop.check()
            raise
        cache.tokens.extend(tokens)
        logits: NDArray[np.float32] = binding.get_outputs()[0].numpy()[0].copy()
        return logits
