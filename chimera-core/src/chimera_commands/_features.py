"""`chimera features`."""

from __future__ import annotations

import shutil
import textwrap
from dataclasses import asdict

from chimera import cli
from chimera.contracts import Outcome
from chimera.inventory import Entry, Inventory
from chimera.runtime import Runtime
from chimera_commands import _findings


def command(as_json: cli.Json = False) -> None:
    """Show every plugin and what it gives, and what each optional capability needs."""
    cli.execute(describe, as_json=as_json)


async def describe(runtime: Runtime) -> Outcome:
    installed = Inventory(runtime)
    sections = [_section(entry) for entry in installed.plugins if not entry.error]
    broken = [finding for finding in installed.findings if finding.subject == "plugin"]
    for title, findings in (("Broken", broken), ("Optional", installed.optional)):
        if findings:
            sections.append(f"{title}\n{textwrap.indent(_findings.table(findings), '  ')}")
    data = {
        "plugins": [asdict(entry) for entry in installed.plugins],
        "optional": [asdict(finding) for finding in installed.optional],
    }
    return Outcome(True, runtime.settings.redact("\n\n".join(sections)), data=data)


def _section(entry: Entry) -> str:
    lines = [f"{entry.name} ({entry.distribution} {entry.version.rpartition('!')[2]})"]
    for hook, names in entry.gives.items():
        lines += textwrap.wrap(
            ", ".join(names),
            max(60, shutil.get_terminal_size((100, 24)).columns),
            initial_indent=f"  {hook.replace('_', ' '):19}",
            subsequent_indent=" " * 21,
            break_on_hyphens=False,
            break_long_words=False,
        )
    return "\n".join(lines)
