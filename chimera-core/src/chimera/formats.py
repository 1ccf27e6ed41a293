"""Reading the files that people write, however their editor saved them.

Reading a file raises `UsageError` with the file, the place and the cause.
"""

from __future__ import annotations

import codecs
import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from chimera.errors import UsageError, did_you_mean

if TYPE_CHECKING:
    from pydantic import BaseModel

_Model = TypeVar("_Model", bound="BaseModel")

_MAX_BYTES = 2_000_000
_MAX_DEPTH = 100
# Given every encoding that it knows, the library takes short texts for rare ones.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255"),
    *("cp1256", "cp866", "cp874", "koi8_r", "latin_1", "iso8859_2", "iso8859_15"),
    *("cp932", "shift_jis", "euc_jp", "gb18030", "big5", "cp949"),
]
_WITH_NUL = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_ABOUT_AS_COHERENT = 0.1
_STRING = r'(?P<string>"(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = _STRING + r"|//.*|/\*(?s:.*?)(?:\*/|\Z)"
_TRAILING_COMMA = _STRING + r"|,(?=\s*+[\]}])"
_FRONT_MATTER = r"(?sm)\s*(?:<!--.*?-->\s*)?---[ \t]*\n(.*?)^[ \t]*---[ \t]*$(.*)"
# A value goes on through indented lines, a list's items, comments and blank lines.
_LOOSE_PAIR = r"(?m)^([\w-]+)[ \t]*:[ \t]*(?:[>|][-+]?$)?(.*(?:\n(?:[ \t#].*|- .*|$))*)"


def encoding_of(data: bytes) -> str:
    """Name the encoding that `data` is most likely in. In doubt, that is Windows-1252.

    UTF-16 and UTF-32 come with their byte order, so a BOM decodes as U+FEFF and encodes back.
    """
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return "utf-8"
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_WITH_NUL if b"\0" in data else _ENCODINGS)
    best = matches.best()
    if best is None:
        return "utf-8" if b"\0" in data or data.startswith(codecs.BOM_UTF8) else "cp1252"
    if best.encoding in ("utf_16", "utf_32"):
        return best.encoding.replace("_", "-") + ("-le" if data[0] == 0xFF else "-be")
    # A few accents fit many encodings, and the library breaks the tie by name. This is commonest.
    for match in matches:
        tied = match.chaos <= best.chaos and match.coherence >= best.coherence - _ABOUT_AS_COHERENT
        if tied and "cp1252" in match.could_be_from_charset:
            return "cp1252"
    return codecs.lookup(best.encoding).name


def decode(data: bytes) -> str:
    """Decode text in any common encoding, drop its BOM, and end every line with LF."""
    text = data.decode(encoding_of(data), errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def json_object(reply: str, *keys: str) -> dict[str, Any]:
    """Return the first JSON object in a model's reply that has these keys, or {}."""
    decoder = json.JSONDecoder(strict=False)
    for opening in islice(re.finditer(r'\{\s*"', reply), 50):
        with suppress(ValueError, RecursionError):
            found: dict[str, Any] = decoder.raw_decode(reply, opening.start())[0]
            if all(key in found for key in keys):
                return found
    return {}


def read_bytes(path: Path, *, limit: int = _MAX_BYTES) -> bytes:
    """Read a file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit:,} bytes.")
    return data


def read_text(path: Path, *, limit: int = _MAX_BYTES) -> str:
    """Read and `decode` a file of at most `limit` bytes."""
    return decode(read_bytes(path, limit=limit))


def parse_json(text: str, source: object, *, comments: bool = False) -> Any:
    """Parse JSON, refusing repeated keys and deep nesting.

    With `comments`, it may have comments and trailing commas, as editors' settings do.
    """
    if comments:
        # Blanks keep each error's line and column. JSON5 would read "C:\\Users" as "C:Users".
        text = re.sub(_TRAILING_COMMA, _blanked, re.sub(_COMMENT, _blanked, text))

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise UsageError(f"{source}: the key {key} appears twice. Remove one.")
            mapping[key] = value
        return mapping

    try:
        data = json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        hint = "JSON has straight double quotes, no comments and no trailing commas."
        if comments:
            hint = "Check its straight double quotes, commas and brackets."
        if text.startswith("```", error.pos):
            hint = "Remove the Markdown fence."
        elif "escape" in error.msg:
            hint = "Write each backslash twice, or use / in paths."
        raise UsageError(
            f"{source}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). "
            + hint
        ) from None
    except (RecursionError, ValueError):
        raise UsageError(f"{source} has too deep a nesting or too long a number.") from None
    _check_size(data, source, len(text))
    return data


def _blanked(found: re.Match[str]) -> str:
    return found["string"] or re.sub(r".", " ", found[0])


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Split Markdown into its front matter, with the keys in lower case, and its body."""
    if not (found := re.match(_FRONT_MATTER, text)):
        return {}, text.strip()
    try:
        head = parse_yaml(found[1], "front matter")
    except UsageError:
        head = None
    if not isinstance(head, dict):
        # Other agents forgive an unquoted colon or bracket, so published files have them.
        head = {}
        for key, value in re.findall(_LOOSE_PAIR, found[1]):
            head[key] = " ".join(re.sub(r"[ \t]#[ \t].*|\n#.*", "", value).split()).strip("\"'“”‘’")
    return {str(key).lower(): value for key, value in head.items()}, found[2].strip()


def parse_yaml(text: str, source: object, *, as_written: bool = False) -> Any:
    """Parse YAML in which `on`, `no`, `08:00` and dates stay text, and aliases cannot explode.

    With `as_written`, so does a number or boolean that would print differently: `3.10`, `+1555`.
    """
    from chimera import _yaml

    data = _yaml.load(text, source, _MAX_DEPTH, as_written)
    _check_size(data, source, len(text))
    return data


def _check_size(data: Any, source: object, length: int) -> None:
    level, values = [data], 0
    for _ in range(_MAX_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        values += sum(map(len, containers))
        if values > length + 100_000:
            raise UsageError(f"{source}: its aliases expand to too many values.")
        level = [v for item in containers for v in (item.values() if type(item) is dict else item)]
        if not level:
            return
    raise UsageError(f"{source} is nested more than {_MAX_DEPTH} levels deep.")


def validate(model: type[_Model], data: Any, source: object) -> _Model:
    """Build a pydantic model. With `extra="forbid"`, an unknown key names the nearest known one."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as failure:
        # A misspelt key also makes the real one missing; the misspelling is the cause.
        error = min(failure.errors(), key=lambda item: item["type"] != "extra_forbidden")
    place = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in error["loc"])
    place = place.lstrip(".")
    if error["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        shapes = [schema, *schema.get("$defs", {}).values()]
        known = {key for shape in shapes for key in shape.get("properties", ())}
        word = str(error["loc"][-1])
        raise UsageError(f"{source}: unknown key {place}.{did_you_mean(word, known - {word})}")
    cause = error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] == "model_type":
        cause = "expected keys with values"
    elif error["input"] is None and error["type"].endswith("_type"):
        cause = "it is empty. Give it a value"
    stop = "" if cause.endswith("?") else "."
    raise UsageError(f"{source}: {place + ': ' if place else ''}{cause}{stop}")
