"""Reading how many tests ran from a test runner's output."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_COUNT = re.compile(r"(\d+) ([a-z]+)")
_WORDS = {
    "passed": ("passed", "passing", "xpassed"),
    "failed": ("failed", "failing", "error", "errors"),
    "skipped": ("skipped", "ignored", "pending", "todo", "xfailed", "deselected"),
}
# Summaries that spell their counts as "3 passed, 1 failed".
_SPELT = re.compile(
    r"^[= ]*(?:no tests ran|\d+ [a-z]+(?:, \d+ [a-z ]+)*) in [\d.]+ ?s.*"  # pytest
    r"|^test result: \w+\. \d+ passed.*"  # cargo
    r"|^ *Tests:? +\d+ [a-z]+.*"  # jest, vitest
    r"|^ +\d+ passing \(.*(?:\n +\d+ (?:pending|failing))*",  # mocha
    re.M,
)
_ABOUT_TESTS = re.compile(
    r"no tests ran|\d (pass|x?fail|xpass|skipped|deselected|errors? in|warnings? in)"
)
# Summaries that give a total, and what it includes.
_TOTALLED = [
    re.compile(pattern, re.M)
    for pattern in (
        r"^Ran (?P<total>\d+) tests? in .*\s+(?:OK|NO TESTS RAN|(?P<broke>FAILED))"  # unittest
        r"(?:.*skipped=(?P<skipped>\d+))?(?:.*expected failures=(?P<excused>\d+))?",
        r"^[#ℹ] tests (?P<total>\d+)\n(?:.*\n){1,2}?[#ℹ] fail (?P<failed>\d+)\n"  # node --test
        r".*\n[#ℹ] skipped (?P<skipped>\d+)\n[#ℹ] todo (?P<excused>\d+)",
        r"^(?P<total>\d+) examples?, (?P<failed>\d+) failures?"  # rspec
        r"(?:, (?P<skipped>\d+) pending)?",
        r"Tests run: (?P<total>\d+), Failures: (?P<failed>\d+), "  # JUnit
        r"Errors: \d+, Skipped: (?P<skipped>\d+)$",
    )
]
# Node counts a file that ran no test, or exited early, as one test that passed.
_HOLLOW = re.compile(r"^# Subtest: (\S+\.[cm]?[jt]s)\nok \d+ - \1$|^✔ \S+\.[cm]?[jt]s \(", re.M)
_COUNTED_TWICE = re.compile(r'\d errors?\b|SUBFAIL|" hook\b|hookFailed|_FailedTest|exitCode: \d')
_GO = re.compile(r"^(ok|FAIL|\?) *\t\S+.*", re.M)
_NOTHING = re.compile(
    r"^(?:No tests? (?:files )?(?:were )?(?:found|executed)|.*\] No tests to run\.)", re.M
)


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    ends_failing: bool = False
    """The last summary reports failures. An earlier one may be a test's own output."""
    exact: bool = field(default=False, compare=False)
    """Each test is counted once: there is one summary, and no failure of a hook or a subtest."""

    @property
    def ran(self) -> int:
        return self.passed + self.failed


def tally(output: str) -> Tally | None:
    """Add up every summary in `output`. None if no known test runner printed one."""
    text = _COLOUR.sub("", output).replace("\r\n", "\n")
    found = [(m.start(), _spelt(m[0])) for m in _SPELT.finditer(text) if _ABOUT_TESTS.search(m[0])]
    found += [(m.start(), _totalled(m)) for pattern in _TOTALLED for m in pattern.finditer(text)]
    found += [(match.start(), _go(match)) for match in _GO.finditer(text)]
    found += [(match.start(), Tally()) for match in _NOTHING.finditer(text)]
    if not found:
        return None
    hollow = len(_HOLLOW.findall(text))
    parts = [part for _, part in sorted(found, key=lambda item: item[0])]
    counts = (sum(getattr(part, name) for part in parts) for name in _WORDS)
    passed, failed, skipped = counts
    exact = len(parts) == 1 and not _COUNTED_TWICE.search(text)
    return Tally(max(0, passed - hollow), failed, skipped + hollow, parts[-1].failed > 0, exact)


def objection(now: Tally | None, before: Tally | None, *, always_prints: bool = True) -> str:
    """Say why a check that exited with 0 has not passed, or return ""."""
    if now is None:
        return (
            "the test run ended before its summary"
            if always_prints and before and before.ran
            else ""
        )
    if now.ends_failing:
        return "the check exited with 0, but its summary reports failures"
    if not now.ran:
        return "no tests ran"
    if before and now.skipped > before.skipped and now.ran < before.ran:
        return f"{now.skipped - before.skipped} test(s) that ran before are now skipped"
    if before and before.exact and before.failed and now.ran < before.ran:
        gone = before.ran - now.ran
        return f"{gone} test(s) that ran before are gone, which only --allow-test-changes accepts"
    return ""


def _spelt(line: str) -> Tally:
    counts = _COUNT.findall(line)
    passed, failed, skipped = (
        sum(int(number) for number, word in counts if word in words) for words in _WORDS.values()
    )
    return Tally(passed, failed, skipped)


def _totalled(match: re.Match[str]) -> Tally:
    groups = match.groupdict()
    failed = 1 if groups.get("broke") else int(groups.get("failed") or 0)
    skipped = int(groups.get("skipped") or 0) + int(groups.get("excused") or 0)
    return Tally(max(0, int(groups["total"]) - failed - skipped), failed, skipped)


def _go(match: re.Match[str]) -> Tally:
    if match[1] == "?" or "[no tests to run]" in match[0]:
        return Tally()
    return Tally(passed=1) if match[1] == "ok" else Tally(failed=1)
