"""The skills that return code. They write no file and run nothing."""

from __future__ import annotations

import re
import warnings
from typing import Any

from chimera.errors import UsageError
from chimera.skills.base import SkillResult
from chimera.skills.llm_skill import LLMSkill

_ONLY_CODE = "Reply with the whole code in one fenced block, and nothing else."
_BLOCK = r"(?ms)^(`{3,})[ \t]*([\w+#-]*)[^\n`]*\n(.*?)^\1[ \t]*$"
_LANGUAGE = "The programming language."


def arguments(*required: str, **described: str) -> dict[str, Any]:
    properties = {name: {"type": "string", "description": text} for name, text in described.items()}
    shape = {"type": "object", "properties": properties, "additionalProperties": False}
    return shape | {"required": list(required)}


class _CodeSkill(LLMSkill):
    version = "1.0.0"
    effects = ()

    def _code(self, task: str, language: str, **parts: str) -> SkillResult:
        """Ask for code. Python that does not parse is a failure, with the code as its output."""
        needed = self.parameters["required"][0]
        if not parts[needed].strip():
            raise UsageError(f"{self.name}: {needed} is empty.")
        sections = {"language": language, **parts}
        user = "\n\n".join(f"{name.title()}:\n{text}" for name, text in sections.items() if text)
        reply = self.ask(system=f"{task} {_ONLY_CODE}", user=user)
        blocks = [(block[2], block[3]) for block in re.finditer(_BLOCK, reply)]
        tag, code = max(blocks, key=lambda block: len(block[1]), default=("", reply))
        code = code.strip("\n")
        if not code.strip():
            return SkillResult(False, error="the model returned no code")
        is_python = re.fullmatch(r"py(thon)?[ \d.]*", (language or tag).lower())
        fault = _python_fault(code) if is_python else None
        return SkillResult(fault is None, code, fault)


class CompleteCode(_CodeSkill):
    name = "complete_code"
    description = "Complete an unfinished snippet."
    parameters = arguments(
        "code", code="The unfinished code.", language=_LANGUAGE, instructions="What it should do."
    )

    def run(self, code: str, language: str = "", instructions: str = "") -> SkillResult:
        task = "Complete the code. Keep what is there, and follow its style."
        return self._code(task, language, instructions=instructions, code=code)


class FixCode(_CodeSkill):
    name = "fix_code"
    description = "Fix a faulty snippet."
    parameters = arguments(
        "code", code="The faulty code.", error="What goes wrong.", language=_LANGUAGE
    )

    def run(self, code: str, error: str = "", language: str = "") -> SkillResult:
        task = "Fix the cause of the fault with the smallest change. Keep everything else."
        return self._code(task, language, error=error, code=code)


class GenerateScript(_CodeSkill):
    name = "generate_script"
    description = "Generate a standalone script."
    parameters = arguments(
        "description", description="What it should do.", language="Python, unless given."
    )

    def run(self, description: str, language: str = "python") -> SkillResult:
        task = (
            "Write a script that runs as it is, with only the standard library where that will "
            "do. It reports errors on standard error, and then exits with a failure."
        )
        return self._code(task, language, description=description)


def _python_fault(code: str) -> str | None:
    import ast
    import textwrap

    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(textwrap.dedent(code))
    except (SyntaxError, ValueError, RecursionError) as error:
        return f"the model's code is not valid Python: {error}"
    return None
