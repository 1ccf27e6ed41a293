"""A command's events and result as JSON on standard output."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Mapping
from typing import Any

from chimera.events import Event
from chimera.settings import Settings


class JsonLines:
    """A sink for `--stream-json`. Its `kind`s are those of the gateway's stream."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        self.write(event.to_dict())

    def write(self, record: Mapping[str, Any]) -> None:
        line = json.dumps(self._settings.redact_all(record), default=str)
        with self._lock:
            sys.stdout.write(f"{line}\n")
            sys.stdout.flush()
