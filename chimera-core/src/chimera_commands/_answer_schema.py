"""`agent --schema`: an answer as JSON that fits a schema."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import jsonschema
import referencing
from jsonschema.exceptions import best_match
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from chimera import formats
from chimera.errors import BudgetError, UsageError
from chimera.events import Notice, TurnFinished
from chimera.models import Message, Request
from chimera.runtime import Runtime
from chimera.text import one_line

_MAX_BYTES = 200_000
_REPAIRS = 2


class Misfit(ValueError):
    """An answer is not JSON that fits."""


class AnswerSchema:
    def __init__(self, path: Path) -> None:
        schema = formats.parse_json(formats.read_text(path, limit=_MAX_BYTES), path)
        if not isinstance(schema, dict):
            raise UsageError(f'{path} must hold a JSON Schema, such as {{"type": "object"}}.')
        kind: Any = jsonschema.Draft202012Validator
        registry: Any = referencing.Registry()  # An empty one, so that no `$ref` is fetched.
        try:
            if isinstance(schema.get("$schema"), str):
                kind = jsonschema.validators.validator_for(schema, kind)
            json.dumps(schema, allow_nan=False)
            kind.check_schema(schema)
            root = DRAFT202012.detect(schema).create_resource(schema)
            _follow_references(root, registry.resolver_with_root(root))
        except jsonschema.SchemaError as error:
            problem = f"{error.json_path}: {one_line(error.message)}"
            raise UsageError(f"{path} is not a valid JSON Schema. At {problem}") from None
        except Unresolvable as error:
            raise UsageError(f"{path}: the $ref {error.ref} is not in the file.") from None
        except (ValueError, OverflowError, RecursionError) as error:
            raise UsageError(f"{path} has a number or pattern that is unusable: {error}.") from None
        if not schema.keys() & kind.VALIDATORS.keys():
            raise UsageError(f'{path} would accept any answer. A JSON Schema has a "type".')
        self._schema = schema
        self._validator = kind(schema, registry=registry, format_checker=kind.FORMAT_CHECKER)
        self.instruction = (
            "Your final answer is read by a program. Write it as JSON alone, fitting this "
            f"JSON Schema:\n{json.dumps(schema, ensure_ascii=False)}"
        )

    async def answer(self, runtime: Runtime, turn: TurnFinished, model: str) -> Any:
        """Return the turn's answer, parsed. The model may mend it twice; then `Misfit` rises."""
        text = turn.text
        messages = [Message("system", self.instruction), Message("user", turn.request)]
        for repair in range(1, _REPAIRS + 1):
            try:
                return self._parse(text)
            except Misfit as misfit:
                runtime.emit(Notice(f"The answer does not fit the schema ({misfit}). Asking anew."))
                again = f"That does not fit: {misfit}. Give the same answer as JSON that fits."
            messages += [Message("assistant", text or "(nothing)"), Message("user", again)]
            # Providers enforce only some schemas, and refuse others, so that is the last resort.
            enforced = repair == _REPAIRS and self._schema.get("type") == "object"
            schema = self._schema if enforced else None
            request = Request(list(messages), model=model, schema=schema, stage="schema")
            try:
                text = (await runtime.complete(request)).text
            except BudgetError as error:
                raise Misfit(str(error).rstrip(".")) from None
        return self._parse(text)

    def _parse(self, text: str) -> Any:
        value = _json_in(text)
        try:
            error = best_match(self._validator.iter_errors(value))
        except (OverflowError, RecursionError):
            raise Misfit("a number is too large, or it or the schema nests too deeply") from None
        if error:
            raise Misfit(f"{error.json_path}: {one_line(error.message)}")
        return value


def _json_in(text: str) -> Any:
    """Read the whole text as JSON, or else what is inside its Markdown fence."""
    fenced = text.partition("```")[2].partition("\n")[2].rpartition("```")[0]
    for candidate in (text, fenced):
        try:
            value = json.loads(candidate)
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError):
            continue
        return value
    raise Misfit("it is not JSON")


def _follow_references(resource: Any, resolver: Any) -> None:
    """Raise `Unresolvable` now, before any work is paid for."""
    resolver = resolver.in_subresource(resource)
    if isinstance(resource.contents, dict) and "$ref" in resource.contents:
        resolver.lookup(resource.contents["$ref"])
    for inner in resource.subresources():
        _follow_references(inner, resolver)
