"""Writes the command and settings references from the code: `python docs/_generate.py`."""

import os
from collections import Counter
from pathlib import Path

import typer.core

from chimera import _catalogue, _options
from chimera._cli import main
from chimera.runtime import Runtime
from chimera.settings import Settings

NOTE = "<!-- Written by docs/_generate.py. -->"
COMMON = 3
"""A flag that this many commands share is described once."""


def walk():
    """Yield every first-party command and subcommand with its full name."""

    def beneath(name, command):
        yield name, command
        if isinstance(command, typer.core.TyperGroup):
            for child, found in command.commands.items():
                if not found.hidden:
                    yield from beneath(f"{name} {child}", found)

    for names in _catalogue.COMMANDS.values():
        for name in names:
            yield from beneath(name, main._as_command(name, main._load(name)))


def plain(text):
    return " ".join(str(text).split()).replace("<", "&lt;")


def spelling(parameter):
    if isinstance(parameter, typer.core.TyperArgument):
        return [parameter.name.upper()]
    return [*parameter.opts, *parameter.secondary_opts]


def shown(default):
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, tuple | list):
        default = ",".join(map(str, default))
    return "" if default in (None, "") else f"`{getattr(default, 'value', default)}`"


def entry(names, meaning, default):
    """Return the list item for one flag or setting."""
    line = f"- {names}: {plain(meaning)}".rstrip(": ")
    if default:
        line += f" Default: {default}."
    return line


def flag(parameter):
    names = ", ".join(f"`{name}`" for name in spelling(parameter))
    if parameter.required:
        names += " (required)"
    default = "" if parameter.default is False else shown(parameter.default)
    return entry(names, parameter.help or "", default)


def common_flags(every):
    """Return the entry of each flag that many commands take with one meaning, by its name."""
    options = [p for command in every for p in command.params if not p.hidden]
    counts = Counter((spelling(p)[0], flag(p)) for p in options if spelling(p)[0].startswith("-"))
    common = {}
    for (name, line), count in counts.most_common():
        if count >= COMMON:
            common.setdefault(name, line)
    return common


def commands():
    every = dict(walk())
    common = common_flags(every.values())
    lines = [NOTE, "# Commands", "", "`chimera COMMAND --help` prints the same."]
    lines += ["", "## Common flags", "", "Each command below lists those that it takes.", ""]
    lines += [common[name] for name in sorted(common)]
    for name, command in every.items():
        lines += ["", f"{'###' if ' ' in name else '##'} {name}", "", (command.help or "").strip()]
        own, shared = [], []
        for parameter in command.params:
            if parameter.hidden:
                continue
            if flag(parameter) in common.values():
                shared.append(f"`{spelling(parameter)[0]}`")
            else:
                own.append(flag(parameter))
        if shared:
            own.append("- Common flags: " + ", ".join(shared))
        if own:
            lines += ["", *own]
    return "\n".join(lines) + "\n"


def marks(setting):
    return "‡" * setting.harmless + "†" * setting.needs_restart


def settings():
    host = Runtime(Settings({"XDG_CONFIG_HOME": os.devnull}, cwd=Path(__file__).parent))._host
    groups = {_catalogue.CORE: {s.name: s for s in _options.SETTINGS}}
    for plugin, setting in host.call("settings", None, object):
        groups.setdefault(plugin.distribution, {})[setting.name] = setting
    lines = [
        NOTE,
        "# Settings",
        "",
        "[Set-up](../guides/setup.md#settings) says where they are read from. "
        "Those "
        "marked ‡ are also taken from a repository's untrusted `.env`. A change to "
        "one marked † applies only after a restart. Keys such as "
        "`OPENAI_API_KEY` and pools such as `CHIMERA_OPENAI_KEYS` are in "
        "[Models](../guides/models.md).",
    ]
    for distribution in sorted(groups, key=lambda name: (name != _catalogue.CORE, name)):
        lines += ["", f"## {distribution}", ""]
        lines += [
            entry(f"`{s.name}`{marks(s)}", s.help, shown(s.default))
            for s in groups[distribution].values()
        ]
    return "\n".join(lines) + "\n"


PAGES = {"reference/commands.md": commands, "reference/settings.md": settings}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (Path(__file__).parent / page).write_text(write())
