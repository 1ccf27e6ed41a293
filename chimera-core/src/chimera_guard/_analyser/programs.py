"""Finds the rule for a program."""

from __future__ import annotations

import re

from chimera_guard._analyser.call import Call, Rule
from chimera_guard._analyser.rules import (
    builtins,
    cloud,
    databases,
    files,
    git,
    interpreters,
    network,
    system,
    tasks,
    wrappers,
)

_TOPICS = (builtins, cloud, databases, files, git, interpreters, network, system, tasks, wrappers)
RULES: dict[str, Rule] = {name: rule for topic in _TOPICS for name, rule in topic.RULES.items()}

_VERSION_OR_EXTENSION = re.compile(r"[\d.]*$|\.\w+$")


def rule_for(name: str) -> Rule | None:
    """Find a program's rule. `python3.12`, `mkfs.ext4` and `kafka-topics.sh` go by their stems."""
    if name in RULES:
        return RULES[name]
    return RULES.get(_VERSION_OR_EXTENSION.sub("", name.lower(), count=1))


def judge(call: Call) -> str | None:
    """Report what `call` does, and return its output if that can be foreseen."""
    if call.args in (["--help"], ["--version"], ["-V"]):
        return None
    rule = rule_for(call.name) or tasks.unfamiliar
    return rule(call)
