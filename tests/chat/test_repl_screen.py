"""What the REPL's spinner says."""

from chimera.events import ToolFinished, ToolStarted
from chimera_commands._repl_screen import Screen


def test_the_spinner_says_thinking_only_once_every_call_is_over(monkeypatch):
    screen, labels = Screen(), []
    monkeypatch.setattr(screen, "_wait", labels.append)
    calls = [{"call_id": name, "tool": "read_file", "arguments": {}} for name in "ab"]
    for call in calls:
        screen(ToolStarted(**call))
    for call in calls:
        screen(ToolFinished(**call, status="ok", output=""))
    assert labels == ["Running", "Thinking"]
