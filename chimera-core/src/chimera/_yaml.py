"""PyYAML, held to the scalars of YAML 1.2 and to a nesting limit."""

from __future__ import annotations

import re
from typing import Any

import yaml

from chimera.errors import UsageError

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_MERGED_KEYS = 10_000


class _Loader(_Base):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[Any, Any] = {}

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        if not hasattr(node, "checked"):  # Merging repeats keys, so look only before it.
            node.checked = True  # type: ignore[attr-defined]
            seen = set()
            for key, _ in node.value:
                if isinstance(key, yaml.ScalarNode):
                    if key.value in seen:
                        raise _problem(f"the key {key.value} appears twice", key.start_mark)
                    seen.add(key.value)
        written = len(node.value)
        super().flatten_mapping(node)
        if len(node.value) > written + _MAX_MERGED_KEYS:
            raise _problem("its aliases expand to too many values", node.start_mark)


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"[-+]?(?:0|[1-9][0-9]{0,30})", list("-+0123456789")),
    ("float", r"[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?", list("-+.0123456789")),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), _first
    )


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)


def load(text: str, source: object, max_depth: int) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):  # The C composer would overflow its stack.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > max_depth:
                raise _problem(f"nested more than {max_depth} levels deep", event.start_mark)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabs = "\t" in "".join(text.split("\n")[line : line + 1])
        hint = " Indent with spaces, not tabs." if tabs else ""
        raise UsageError(f"{source}, line {line + 1}: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None
