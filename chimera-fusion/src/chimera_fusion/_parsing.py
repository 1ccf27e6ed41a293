"""Reading JSON that a model wrote."""

from __future__ import annotations

import json
import re
from itertools import islice
from typing import Any

_MAX_TRIES = 50


def json_object(reply: str) -> dict[str, Any]:
    """Return the first JSON object in a reply, whatever prose or fences surround it, or {}."""
    for opening in islice(re.finditer(r'\{\s*"', reply), _MAX_TRIES):
        try:
            return dict(json.JSONDecoder(strict=False).raw_decode(reply, opening.start())[0])
        except (ValueError, RecursionError):
            continue
    return {}
