import signal

import pytest


@pytest.fixture
def ends_a_runaway():
    """Each case takes a fraction of a second of CPU, and minutes if its limit is taken away."""

    def stop(*_):
        pytest.fail("it ran away")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, 20)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, before)
