"""PyYAML, held to the types of JSON, the scalars of YAML 1.2, and limits of nesting and aliases."""

from __future__ import annotations

import json
import re
from typing import Any

import yaml

from chimera.errors import UsageError

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_MAX_ALIASED_VALUES = 100_000
_CHARACTERS_A_VALUE = 20
# What a faulty line may hold, and the remedy.
_HINTS = (
    (r"\t", "Indent with spaces, not tabs."),
    (r"[\u00a0\u2007\u202f\u3000]", "Replace its no-break or wide space with a plain one."),
    (r"^\s*```", "Remove the Markdown fence."),
    (r"[“”‘’]", "Use straight quotes."),
    (r'"[^"]*\\', "Put a value with backslashes in single quotes."),
    (r"[:-] +(\{\{|[*@`%!])|: [^'\"]*: ", "Put the value in quotes."),
    (r"^\s*(- )?[\w-]+:[^\s/]", "Put a space after the colon."),
)


class _Loader(_Base):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[Any, Any] = {}
    yaml_constructors = {
        tag: build
        for tag, build in _Base.yaml_constructors.items()
        if not str(tag).endswith(("binary", "omap", "pairs", "set", "timestamp"))
    }

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if not hasattr(node, "checked"):  # Merging repeats keys, so look only before it.
            node.checked = True  # type: ignore[attr-defined]
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in seen:
                        raise _problem(f"the key {key.value} appears twice", key.start_mark)
                    seen.add(key.value)
        super().flatten_mapping(node)


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"[-+]?(?:0|[1-9][0-9]{0,30})", list("-+0123456789")),
    ("float", r"[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?", list("-+.0123456789")),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(f"{_TAG}{_tag}", re.compile(f"^(?:{_pattern})$"), _first)
_Loader.add_constructor(f"{_TAG}int", lambda loader, node: int(loader.construct_scalar(node)))


class _AsWritten(_Loader):
    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        changed = isinstance(value, int | float) and json.dumps(value) != node.value
        return node.value if changed else value


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


def _measure(text: str, max_depth: int) -> None:
    """Refuse before anything is built: the C composer would overflow its stack, or the memory."""
    size, limit = 0, len(text) + _MAX_ALIASED_VALUES
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _CHARACTERS_A_VALUE
            size += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise _problem("an alias is nested in its own anchor", event.start_mark)
            size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        if len(opened) > max_depth:
            raise _problem(f"nested more than {max_depth} levels deep", event.start_mark)
        if size > limit:
            raise _problem("its aliases expand to too many values", event.start_mark)


def load(text: str, source: object, max_depth: int, as_written: bool) -> Any:
    try:
        _measure(text, max_depth)
        return yaml.load(text, _AsWritten if as_written else _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        hint = _hint(text, line, error)
        raise UsageError(f"{source}, line {line + 1}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, LookupError, OverflowError, RecursionError) as error:
        raise UsageError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def _hint(text: str, line: int, error: yaml.MarkedYAMLError) -> str:
    if type(error) is yaml.MarkedYAMLError:  # One of ours, which says it all.
        return ""
    lines = text.split("\n")
    # The parser often trips on the line after the slip.
    for suspect in reversed(lines[max(0, line - 1) : line + 1]):
        for pattern, remedy in _HINTS:
            if re.search(pattern, suspect[:500]):
                return f" {remedy}"
    return ""
