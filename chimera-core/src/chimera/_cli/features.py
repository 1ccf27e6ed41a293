"""`chimera features`."""

from __future__ import annotations

import shutil
import textwrap
from dataclasses import asdict

from chimera import cli
from chimera._cli.inventory import Entry, Inventory, is_optional, rows
from chimera.contracts import Outcome
from chimera.runtime import Runtime


def command(as_json: cli.Json = False) -> None:
    """Show every plugin and what it gives, and what each optional capability needs."""

    async def main(runtime: Runtime) -> Outcome:
        inventory = Inventory.take(runtime)
        broken = [finding for finding in inventory.findings if finding.subject == "plugin"]
        optional = [finding for finding in inventory.findings if is_optional(finding)]
        sections = [_describe(entry) for entry in inventory.plugins if not entry.error]
        for title, findings in (("Broken", broken), ("Optional", optional)):
            if findings:
                sections.append(f"{title}\n{textwrap.indent(cli.table(rows(findings)), '  ')}")
        data = {
            "plugins": [asdict(entry) for entry in inventory.plugins],
            "optional": [asdict(finding) for finding in optional],
        }
        return Outcome(True, runtime.settings.redact("\n\n".join(sections)), data=data)

    cli.execute(main, as_json=as_json)


def _describe(entry: Entry) -> str:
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
