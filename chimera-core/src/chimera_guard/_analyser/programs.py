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


def rule_for(name: str) -> Rule | None:
    """`python3.12`, `mkfs.ext4` and `kafka-topics.sh` go by their stems."""
    return RULES.get(name) or RULES.get(re.sub(r"[\d.]*$|\.\w+$", "", name.lower(), count=1))


def judge(call: Call) -> str | None:
    if call.args in (["--help"], ["--version"], ["-V"]):
        return None
    return (rule_for(call.name) or tasks.unfamiliar)(call)
