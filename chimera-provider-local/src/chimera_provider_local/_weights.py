"""Reading a checkpoint's tensors, and quantising them for integer matrix products.

A product `x @ W.T` is computed as `(x @ H) @ (W @ H).T` with an orthogonal block-Hadamard
`H`. The rotation spreads outliers, so that one scale per row is accurate for weights and
activations alike, and plain integer kernels can do the work.
"""

import math
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from chimera_provider_local._architecture import CheckpointError

# Seven bits: with eight, the 16-bit sums of x86 processors without VNNI saturate.
_WEIGHT_LIMIT = 63
_ROTATION_BLOCK = 64
_ROWS_AT_ONCE = 256


class Checkpoint:
    """The tensors in a folder's safetensors files, read one at a time."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, Path] = {}
        for path in weight_files(folder):
            try:
                with safe_open(path, framework="np") as file:
                    self._files.update(dict.fromkeys(file.keys(), path))
            except (SafetensorError, OSError) as error:
                raise CheckpointError(f"{path} is damaged ({error}); fetch it again") from error
        if not self._files:
            raise CheckpointError("it has no model*.safetensors; GGUF and .bin are not supported")

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def read(self, name: str, *shape: int) -> NDArray[Any]:
        """Return a tensor in its stored type, having checked that it has `shape`."""
        if name not in self._files:
            raise CheckpointError(f"its weights lack {name}; is a safetensors file missing?")
        with safe_open(self._files[name], framework="np") as file:
            stored = file.get_slice(name).get_dtype()
            if stored not in ("BF16", "F16", "F32"):
                raise CheckpointError(f"{name} is stored as {stored}; name the original checkpoint")
            tensor: NDArray[Any] = file.get_tensor(name)
        if tensor.shape != shape:
            raise CheckpointError(f"{name} has shape {tensor.shape}, but config.json says {shape}")
        return tensor


def weight_files(folder: Path) -> list[Path]:
    """Return the files of `folder` that hold weights."""
    return sorted(folder.glob("model*.safetensors"))


def rotation(width: int) -> NDArray[np.float32]:
    """Return the orthogonal block by which rows of `width` numbers are rotated."""
    block = np.ones((1, 1))
    while len(block) < math.gcd(width, _ROTATION_BLOCK):
        block = np.kron(block, [[1, 1], [1, -1]]) / math.sqrt(2)
    # Fixed random signs keep a constant row from collapsing into one large number.
    signs = np.random.default_rng(0).choice([-1, 1], size=(len(block), 1))
    return np.asarray(signs * block, dtype=np.float32)


def quantise(weight: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Rotate an (outputs, inputs) matrix; return it as (inputs, outputs) integers and scales."""
    outputs, inputs = weight.shape
    block = rotation(inputs)
    integers = np.empty((inputs, outputs), np.int8)
    scales = np.empty(outputs, np.float32)
    for start in range(0, outputs, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part = (weight[rows].astype(np.float32).reshape(-1, len(block)) @ block).reshape(-1, inputs)
        scales[rows] = np.maximum(np.abs(part).max(axis=1), 1e-20) / _WEIGHT_LIMIT
        part /= scales[rows, None]
        integers[:, rows] = np.rint(part, out=part).astype(np.int8).T
    return integers, scales
