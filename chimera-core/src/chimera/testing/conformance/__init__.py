"""What the host expects of each kind of contribution, as tests to inherit.

    class TestWordCount(ToolConformance):
        name = "word_count"
        arguments = {"text": "one two"}

Each suite finds the contribution by `name` among the installed plugins, and uses it the way that
Chimera does. It needs the fixtures of `chimera.testing.fixtures`.
"""

from chimera.testing.conformance._suites import (
    CheckConformance,
    DecisionBackendConformance,
    ProviderConformance,
    SkillConformance,
    ToolConformance,
    VerifierConformance,
)

__all__ = [
    "CheckConformance",
    "DecisionBackendConformance",
    "ProviderConformance",
    "SkillConformance",
    "ToolConformance",
    "VerifierConformance",
]
