"""No line or commit of the person's is lost, whatever the agent does and whenever it is killed.

The stories are seeded. CHIMERA_TEST_STORIES=200 tells more of them.
"""

import os
import subprocess
import sys

import pytest

import interleaving
from chimera import shell
from commands_beside import MECHANISMS

STORIES = int(os.environ.get("CHIMERA_TEST_STORIES", 2))


@pytest.mark.parametrize(("number", "mechanism"), list(enumerate(MECHANISMS)), ids=list(MECHANISMS))
def test_a_revert_takes_back_the_attempt_and_nothing_else(number, mechanism, make_runtime):
    driver, reasons = shell.status(make_runtime(env=MECHANISMS[mechanism]))
    if driver is None and mechanism != "comparison":
        pytest.skip(f"cannot work here: {reasons}")
    command = [sys.executable, interleaving.__file__, mechanism, str(1000 * number), str(STORIES)]
    told = subprocess.run(command, capture_output=True, text=True)
    assert told.returncode == 0, told.stderr
