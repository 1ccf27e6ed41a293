import pytest

from chimera_solve._tally import Tally, objection, tally

NODE = "# tests {}\n# suites 0\n# pass 0\n# fail {}\n# cancelled 0\n# skipped {}\n# todo 0\n"
CARGO = "test result: ok. {} passed; 0 failed; {} ignored; 0 measured; 0 filtered out\n"


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("==== 1 failed, 2 passed, 3 skipped, 1 warning in 0.12s ====", (2, 1, 3)),
        ("\x1b[32m2 passed\x1b[0m in 61.00s (0:01:01)", (2, 0, 0)),
        ("no tests ran in 0.01s", (0, 0, 0)),
        ("Ran 3 tests in 0.001s\n\nOK (skipped=1)", (2, 0, 1)),
        ("Ran 3 tests in 0.001s\n\nFAILED (failures=1)", (2, 1, 0)),
        ("Ran 0 tests in 0.000s\n\nOK", (0, 0, 0)),
        (NODE.format(4, 1, 1), (2, 1, 1)),
        ("# Subtest: /a.test.js\nok 1 - /a.test.js\n" + NODE.format(1, 0, 0), (0, 0, 1)),
        (CARGO.format(2, 1) + CARGO.format(0, 0), (2, 0, 1)),
        ("Tests:       1 failed, 2 passed, 3 total", (2, 1, 0)),
        ("No tests found, exiting with code 0", (0, 0, 0)),
        ("  0 passing (1ms)\n  2 pending", (0, 0, 2)),
        ("?   \texample/a\t[no test files]\nok  \texample/b\t0.1s [no tests to run]", (0, 0, 0)),
        ("ok  \texample/b\t0.1s", (1, 0, 0)),
        ("3 examples, 0 failures, 1 pending", (2, 0, 1)),
    ],
)
def test_summaries(output, counts):
    found = tally(output)
    assert (found.passed, found.failed, found.skipped) == counts


@pytest.mark.parametrize("output", ["", "all good", "120 files in 0.3s", "Tests: 3 suites"])
def test_other_output_is_no_summary(output):
    assert tally(output) is None


def test_objections():
    assert objection(None, None) == objection(Tally(2), Tally(1, 1)) == ""
    assert "now skipped" in objection(Tally(1, 0, 1), Tally(1, 1))
    assert "reports failures" in objection(tally("1 failed in 0.1s"), None)
    assert objection(tally("1 failed in 0.1s\n1 passed in 0.2s"), None) == ""


@pytest.mark.parametrize(
    ("before", "now", "objects"),
    [
        ("1 failed, 2 passed in 0.1s", "2 passed in 0.1s", True),
        ("1 failed, 2 passed in 0.1s", "3 passed in 0.1s", False),
        ("2 passed, 1 error in 0.1s", "2 passed in 0.1s", False),
        ("SUBFAILED(i=1) a\n2 failed, 1 passed in 0.1s", "1 passed in 0.1s", False),
        ("1 failed in 0.1s", "1 passed, 2 subtests passed in 0.1s", False),
    ],
)
def test_failing_tests_may_not_vanish(before, now, objects):
    assert bool(objection(tally(now), tally(before))) is objects
