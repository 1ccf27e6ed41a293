"""What `doctor` says about governance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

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
        return [Finding("reach", "; ".join(reach)), _policy(runtime)]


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
