"""The small model that turns a text into a vector of its meaning, and its download."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from chimera.events import Event, Notice, Progress
from chimera_memory import _options

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from chimera.runtime import Runtime

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
# Stored vectors come from these very weights. Other weights need a new format version.
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_WEIGHTS = "onnx/model_quantized.onnx"
_MAX_TOKENS = 256
_RETRY_SECONDS = 600
_REACH_SECONDS = 5

_log = logging.getLogger(__name__)


class Encoder:
    def __init__(self, weights: str, vocabulary: str) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A sentence is too little work to share out.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(vocabulary)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def encode(self, text: str) -> NDArray[np.float32] | None:
        """Return a vector of length 1, or None for a script that the model cannot read."""
        import numpy as np

        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        if not _readable(tokens.tokens[1:-1]):
            return None
        ids = np.array([tokens.ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), dtype=np.float32)


def _readable(tokens: Sequence[str]) -> bool:
    """The model knows the Latin script. To it, any two texts in another one look alike."""
    known = [token for token in tokens if token.isascii() and token != "[UNK]"]
    return 2 * len(known) > len(tokens)


class _Loader:
    """Loads the model once for a runtime. After a failure it waits before it tries again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._encoder: Encoder | None = None
        self._next_try = 0.0

    def load(self, emit: Callable[[Event], None]) -> Encoder | None:
        with self._lock:
            if self._encoder is None and time.monotonic() >= self._next_try:
                try:
                    self._encoder = Encoder(_fetch(_WEIGHTS, emit), _fetch("tokenizer.json", emit))
                except Exception as error:  # The hub's and onnxruntime's share no base class.
                    _log.debug("cannot load %s", REPOSITORY, exc_info=True)
                    self._next_try = time.monotonic() + _RETRY_SECONDS
                    emit(Notice(_failure(error), "warning"))
            return self._encoder


def load(runtime: Runtime) -> Encoder | None:
    """Return the model, downloading it if need be. None if it is off or cannot be had."""
    if not runtime.settings[_options.MEANING]:
        return None
    return runtime.shared("memory.encoder", _Loader).load(runtime.emit)


def _failure(error: Exception) -> str:
    reason = str(error).strip().partition("\n")[0][:300] or type(error).__name__
    return (
        f"Memory is searched by words only: cannot get {REPOSITORY} ({reason}). "
        f"{_options.MEANING.name}=off stops the attempts."
    )


def _fetch(name: str, emit: Callable[[Event], None]) -> str:
    from huggingface_hub import (
        get_hf_file_metadata,
        hf_hub_download,
        hf_hub_url,
        try_to_load_from_cache,
    )

    cached = try_to_load_from_cache(REPOSITORY, name, revision=_REVISION)
    if isinstance(cached, str):
        return cached
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    # With no network this fails at once, where the download would retry for half a minute.
    get_hf_file_metadata(hf_hub_url(REPOSITORY, name, revision=_REVISION), timeout=_REACH_SECONDS)
    label = "Downloading the model for recall by meaning (23 MB, once)"
    report = emit if name == _WEIGHTS else lambda event: None
    return str(
        hf_hub_download(REPOSITORY, name, revision=_REVISION, tqdm_class=_bar(label, report))
    )


def _bar(label: str, emit: Callable[[Event], None]) -> Any:
    """Return a tqdm class that draws nothing, and emits `Progress` instead."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "disable": True})
            self.update(0)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if self.total:
                emit(Progress(label, min(self.n, self.total), self.total))

        def update_transfer(self, n: float = 0) -> None:
            """With this method and the next, the Xet client draws one bar instead of two."""

        def set_transfer_postfix_str(self, *args: Any, **kwargs: Any) -> None:
            pass

    return Bar
