"""What the host expects of each kind of contribution, as tests to inherit.

    class TestWordCount(ToolConformance):
        name = "word_count"
        arguments = {"text": "one two"}

Each suite finds the contribution by `name` among the installed plugins, and uses it the way that
Chimera does. It needs the fixtures of `chimera.testing.fixtures`.
"""

from chimera.testing.conformance._platform import Platform, Post, RecordingInbox, until
from chimera.testing.conformance._suites import (
    CheckConformance,
    DecisionBackendConformance,
    ProviderConformance,
    SkillConformance,
    ToolConformance,
    VerifierConformance,
)
from chimera.testing.conformance._transports import TransportConformance

__all__ = [
    "CheckConformance",
    "DecisionBackendConformance",
    "Platform",
    "Post",
    "ProviderConformance",
    "RecordingInbox",
    "SkillConformance",
    "ToolConformance",
    "TransportConformance",
    "VerifierConformance",
    "until",
]
