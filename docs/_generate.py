"""Writes the command and settings references from the code: `python docs/_generate.py`."""

import os
from pathlib import Path

import typer.core

from chimera import _catalogue, _options
from chimera._cli import main
from chimera.runtime import Runtime
from chimera.settings import Settings

NOTE = "<!-- Written by docs/_generate.py. -->"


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


def cell(text):
    return " ".join(str(text).split()).replace("|", "\\|").replace("<", "&lt;")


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


def commands():
    lines = [NOTE, "# Commands", "", "`chimera COMMAND --help` prints the same."]
    for name, command in walk():
        lines += ["", f"{'###' if ' ' in name else '##'} {name}", "", (command.help or "").strip()]
        rows = [
            f"| `{'`, `'.join(spelling(p))}` | {cell(p.help or '')} | "
            f"{'required' if p.required else '' if p.default is False else shown(p.default)} |"
            for p in command.params
            if not p.hidden
        ]
        if rows:
            lines += ["", "| | | Default |", "|---|---|---|", *rows]
    return "\n".join(lines) + "\n"


def marks(setting):
    return " *" * setting.harmless + " †" * setting.needs_restart


def settings():
    host = Runtime(Settings({"XDG_CONFIG_HOME": os.devnull}, cwd=Path(__file__).parent))._host
    groups = {_catalogue.CORE: {s.name: s for s in _options.SETTINGS}}
    for plugin, setting in host.call("settings", None, object):
        groups.setdefault(plugin.distribution, {})[setting.name] = setting
    lines = [
        NOTE,
        "# Settings",
        "",
        "[Getting started](../guides/setup.md#settings) says where they are read from. "
        "Those "
        "marked * are also taken from a repository's untrusted `.env`. A change to "
        "one marked † applies only after a restart. Keys such as "
        "`OPENAI_API_KEY` and pools such as `CHIMERA_OPENAI_KEYS` are in "
        "[Models](../guides/models.md).",
    ]
    for distribution in sorted(groups, key=lambda name: (name != _catalogue.CORE, name)):
        lines += ["", f"## {distribution}", "", "| Setting | | Default |", "|---|---|---|"]
        lines += [
            f"| `{s.name}`{marks(s)} | {cell(s.help)} | {shown(s.default)} |"
            for s in groups[distribution].values()
        ]
    return "\n".join(lines) + "\n"


PAGES = {"reference/commands.md": commands, "reference/settings.md": settings}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (Path(__file__).parent / page).write_text(write())
