"""What `doctor` says about governance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from chimera import inventory
from chimera.contracts import Diagnostic, Finding
from chimera.errors import UsageError
from chimera_guard import _options

if TYPE_CHECKING:
    from chimera.runtime import Runtime


class Governance(Diagnostic):
    name = "governance"

    def findings(self, runtime: Runtime) -> Sequence[Finding]:
        settings = runtime.settings
        reach = [settings[_options.REACH]]
        for label, setting in (("only", _options.TOOLS_ALLOW), ("never", _options.TOOLS_DENY)):
            if settings[setting]:
                reach.append(f"{label} {', '.join(settings[setting])}")
        return [Finding("reach", "; ".join(reach)), _policy(runtime), *_managed(runtime)]


def _managed(runtime: Runtime) -> Iterator[Finding]:
    rules = runtime.settings.managed
    if not rules.path:
        for stray in inventory.unread_managed_files():
            remedy = "Managed rules are read from managed.yaml alone."
            yield Finding("managed rules", f"{stray} is not read", "warning", remedy)
        return
    yield Finding("managed rules", f"from {rules.path}")
    for line in rules.summary:
        yield Finding("managed rule", line)
    for path in (rules.path, rules.path.parent):
        status = path.stat()
        if status.st_uid or status.st_mode & 0o022:
            remedy = "Let root own it, and nobody else write to it."
            yield Finding("managed rules", f"a user can change {path}", "warning", remedy)
    for name in inventory.overruled(runtime):
        yield Finding("managed rules", f"they overrule your {name}", "warning")


def _policy(runtime: Runtime) -> Finding:
    from chimera_guard._analyser import policy

    try:
        rules = policy.load(runtime.settings)
    except UsageError as error:
        return Finding("policy", str(error), "error", "No command runs until the file is mended.")
    if rules.ignored:
        detail = f"{rules.ignored} came with the repository, so its allow rules are ignored"
        return Finding("policy", detail, "warning", "Read it, then run `chimera trust`.")
    if not rules.sources:
        return Finding("policy", "built-in rules only")
    counts = f"{len(rules.allow)} allow, {len(rules.ask)} ask and {len(rules.deny)} deny rules"
    return Finding("policy", f"{counts} from {', '.join(map(str, rules.sources))}")
