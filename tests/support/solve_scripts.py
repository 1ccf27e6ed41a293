"""A tiny project with a bug, and what a scripted model does to it."""

from chimera.events import Notice
from chimera.testing import Reply, call

BUGGY = "def add(a, b):\n    return a - b\n"
WRONG = "def add(a, b):\n    return a * b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TEST = """\
import unittest

from calc import add


class AddTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
PROJECT = {"calc.py": BUGGY, "test_calc.py": TEST}
UNITTEST = "python -S -m unittest"
GREP = "grep -F 'a + b' calc.py"
"""A check that needs no interpreter, for tests that are not about tests."""


def writes(files):
    """One attempt that writes these files and finishes."""
    calls = [call("write_file", path=path, content=text) for path, text in files.items()]
    return Reply(calls=calls), "Done."


def attempt(source):
    return writes({"calc.py": source})


def notices(events):
    return "\n".join(event.text for event in events if isinstance(event, Notice))


def prompt(request):
    return request.messages[1].content
