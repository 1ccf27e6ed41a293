"""Everything that a program can rely on, as one signature for each name.

    python tests/support/public_surface.py

writes it to tests/compatibility/surface.txt, and refuses if that would break the last one.
A signature is a list of words: `a` is required, `b=` is optional, and those after `*` go by name.
"""

import dataclasses
import enum
import importlib
import inspect
import os
import pkgutil
import re
import runpy
import sys
from pathlib import Path
from unittest.mock import Mock

import typer.core

import chimera
from chimera.contracts import Capability
from chimera.runtime import Runtime
from chimera.settings import Settings
from chimera.tools.base import Tool
from chimera.transports import Transport
from chimera_server import _routes

CHECKOUT = Path(__file__).parents[2]
SNAPSHOT = CHECKOUT / "tests/compatibility/surface.txt"
PLUGIN_MODULES = ["chimera_lab.tasks"]


def signature(function):
    words = ["async"] * inspect.iscoroutinefunction(function)
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind >= parameter.VAR_POSITIONAL and "*" not in words:
            words.append("*")
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            words.append("...=" if parameter.kind is parameter.VAR_POSITIONAL else "**=")
        elif parameter.name not in ("self", "cls"):
            words.append(parameter.name + "=" * (parameter.default is not parameter.empty))
    return words


def of_class(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("chimera")]
    constructed = any("__init__" in vars(base) for base in ours)
    yield name, signature(kind.__init__) if constructed else []
    if inspect.isabstract(kind):
        yield f"{name} subclass", ["*", *sorted(kind.__abstractmethods__)]
    if issubclass(kind, enum.Enum):
        yield from ((f"{name}.{member.name}", []) for member in kind)
    fields = {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else ()
    for base in ours:
        if base is kind or "._" in base.__module__:
            source = inspect.getsource(base)
            assigned = re.findall(r"^        self\.(\w+)(?:: .*)? = ", source, re.MULTILINE)
            for member in {*vars(base), *inspect.get_annotations(base), *assigned} - {*fields}:
                if not member.startswith("_"):
                    value = getattr(kind, member, None)
                    routine = inspect.isfunction(value) or inspect.ismethod(value)
                    yield f"{name}.{member}", signature(value) if routine else []


def of_python():
    found = (module.name for module in pkgutil.walk_packages(chimera.__path__, "chimera."))
    for name in ["chimera", *(name for name in found if "._" not in name), *PLUGIN_MODULES]:
        module = importlib.import_module(name)
        own = r"^(?:(?:async )?def |class )?([A-Za-z]\w*)(?:[(:]| =)"
        defined = re.findall(own, inspect.getsource(module), re.MULTILINE)
        for member in getattr(module, "__all__", {*defined} & {*vars(module)}):
            value = getattr(module, member)
            if inspect.isclass(value) and value.__module__.startswith("chimera"):
                yield from of_class(f"{name}.{member}", value)
            else:
                yield f"{name}.{member}", signature(value) if inspect.isfunction(value) else []


def of_commands():
    for name, command in runpy.run_path(str(CHECKOUT / "docs/_generate.py"))["walk"]():
        arguments, options = [], []
        for parameter in (p for p in command.params if not p.hidden):
            optional = "=" * (not parameter.required)
            if isinstance(parameter, typer.core.TyperArgument):
                arguments.append(parameter.name.upper() + optional)
            else:
                options += [flag + optional for flag in parameter.opts + parameter.secondary_opts]
        yield f"command {name}", [*arguments, "*", *options]


def bare_runtime():
    return Runtime(Settings({"XDG_CONFIG_HOME": os.devnull}, cwd=SNAPSHOT.parent))


def of_plugins():
    runtime = bare_runtime()
    for name in runtime._host.settings():
        yield f"setting {name}", []
    for label, contract in (("tool", Tool), ("capability", Capability)):
        for name, found in runtime.all(contract).items():
            if name == "browser":  # It is there only where Chromium is.
                continue
            required = found.parameters.get("required", ())
            names = found.parameters.get("properties", {})
            yield f"{label} {name}", ["*", *(key + "=" * (key not in required) for key in names)]


def of_routes():
    runtime = bare_runtime()
    inboxes = [Mock(transport=transport) for transport in runtime.all(Transport).values()]
    for route in _routes.application(Mock(runtime=runtime), inboxes).routes:
        yield from ((f"route {method} {route.path}", []) for method in route.methods - {"HEAD"})


def current():
    return dict(sorted([*of_python(), *of_commands(), *of_plugins(), *of_routes()]))


def released():
    lines = (line.partition(":") for line in SNAPSHOT.read_text().splitlines())
    return {name: words.split() for name, _, words in lines}


def compatible(old, new):
    """Say whether every call that fitted `old` fits `new`."""

    def parts(words):
        names = [word.rstrip("=") for word in words]
        ordered = names[: names.index("*")] if "*" in names else names
        return ordered, {*names} - {"*"}, {word for word in words if word[-1] not in "=*"}

    (old_order, old_names, old_needed), (order, names, needed) = parts(old), parts(new)
    return order[: len(old_order)] == old_order and old_names <= names and needed <= old_needed


def breaks(before, after):
    return [
        f"{name}: {' '.join(old)} → {' '.join(after[name]) if name in after else 'gone'}"
        for name, old in before.items()
        if name not in after or not compatible(old, after[name])
    ]


if __name__ == "__main__":
    now = current()
    if SNAPSHOT.exists() and (broken := breaks(released(), now)):
        sys.exit("\n".join(["These would break programs:", *broken]))
    SNAPSHOT.write_text("".join(f"{' '.join([name + ':', *now[name]])}\n" for name in now))
