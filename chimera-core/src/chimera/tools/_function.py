"""`@tool`, which makes a tool of a plain function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any, overload

from chimera.tools.base import Effect, Tool, ToolResult


class FunctionTool(Tool):
    """A function as a tool. Calling it directly still calls the function, ungoverned."""

    def __init__(self, function: Callable[..., Any]) -> None:
        import pydantic

        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                raise TypeError(f"{self.name}: a model can only pass {parameter.name} by name")
        described: Any = function  # pydantic takes a function here, though its types say not.
        self.parameters = pydantic.TypeAdapter(described).json_schema()
        self._function = function
        # It turns JSON into what the annotations ask for, such as a date or a dataclass.
        self._converting = pydantic.validate_call(function)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def run(self, /, **arguments: Any) -> Any:
        return _as_result(self._converting(**arguments))


class _AsyncFunctionTool(FunctionTool):
    async def run(self, /, **arguments: Any) -> Any:
        return _as_result(await self._converting(**arguments))


def _as_result(value: object) -> str | ToolResult:
    import pydantic_core

    if isinstance(value, str | ToolResult):
        return value
    if value is None:
        return "done"
    return ToolResult(data=pydantic_core.to_jsonable_python(value, fallback=str))


@overload
def tool(function: Callable[..., Any], /) -> FunctionTool: ...
@overload
def tool(
    *,
    effects: Collection[Effect] | None = None,
    destinations: Sequence[str] = (),
    path_arguments: Sequence[str] = (),
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    effects: Collection[Effect] | None = None,
    destinations: Sequence[str] = (),
    path_arguments: Sequence[str] = (),
) -> Any:
    """Make a tool of a function, plain or async: `@tool`, or `@tool(effects=())`.

    The name, the description and the schema come from its name, docstring and signature. The
    keywords tell governance what it does, as the attributes of `Tool` with those names do.
    """

    def build(function: Callable[..., Any]) -> FunctionTool:
        # A decorator's plain wrapper may hand on the coroutine of the function inside it.
        is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function))))
        kind = _AsyncFunctionTool if is_async else FunctionTool
        built = kind(function)
        built.effects = effects
        built.destinations = destinations
        built.path_arguments = path_arguments
        return built

    return build(function) if function else build
