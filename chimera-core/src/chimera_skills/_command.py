"""`chimera skills`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from chimera import cli, formats
from chimera.contracts import Outcome
from chimera.errors import UsageError
from chimera.events import Notice
from chimera.runtime import Runtime
from chimera.skills.base import Skill, run_skill
from chimera_skills._folders import Folder
from chimera_skills._library import Library, signature
from chimera_skills._tool import instructions

command = typer.Typer(help="List, show and run skills.")

_Name = Annotated[str, typer.Argument(help="The skill, as `skills list` names it.")]


@command.callback(invoke_without_command=True)
def _default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_skills()


@command.command("list")
def list_skills(workspace: cli.Workspace = Path(), as_json: cli.Json = False) -> None:
    """List the skills of plugins, the home, the workspace and ~/.agents/skills."""

    async def main(runtime: Runtime) -> Outcome:
        library = Library(runtime)
        for problem in library.problems:
            runtime.emit(Notice(f"A skill is skipped. {problem}", "warning"))
        found = [_summary(skill) for _, skill in sorted(library.skills.items())]
        rows = [(s["name"], s["origin"], cli.one_line(s["description"], 90)) for s in found]
        table = cli.table([("NAME", "FROM", "DESCRIPTION"), *rows])
        empty = (
            f"There are no skills. Put a folder with a SKILL.md in {runtime.settings.home}/skills."
        )
        data = {"skills": found, "problems": library.problems}
        return Outcome(True, table if rows else empty, data=data)

    cli.execute(main, workspace=workspace, as_json=as_json)


@command.command()
def show(name: _Name, workspace: cli.Workspace = Path(), as_json: cli.Json = False) -> None:
    """Show a skill's description, and its arguments or instructions."""

    async def main(runtime: Runtime) -> Outcome:
        skill = Library(runtime).one(name)
        data = _summary(skill)
        if isinstance(skill, Folder):
            data |= {"body": skill.body(), "files": skill.files()}
            detail = instructions(runtime, skill)
        else:
            shapes = skill.parameters.get("properties", {})
            detail = cli.table([(n, shape.get("description", "")) for n, shape in shapes.items()])
        title = f"{name}{signature(skill)} {skill.version}".strip()
        text = f"{title} ({data.get('path', 'plugin')})\n{skill.description}\n\n{detail}"
        return Outcome(True, text.strip(), data=data)

    cli.execute(main, workspace=workspace, as_json=as_json)


@command.command()
def run(
    name: _Name,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            help="NAME=VALUE, NAME=@FILE or NAME=- (standard input); for a SKILL.md, the task."
        ),
    ] = None,
    workspace: cli.Workspace = Path(),
    model: cli.Model = "",
    max_usd: cli.MaxUsd = None,
    as_json: cli.Json = False,
) -> None:
    """Run a plugin's skill, or have the agent follow a SKILL.md."""
    words = arguments or []
    piped = cli.piped_input() if any(word.partition("=")[2] == "-" for word in words) else ""

    async def main(runtime: Runtime) -> Outcome:
        from chimera.agent import Agent
        from chimera.skills.llm_skill import LLMSkill

        skill = Library(runtime).one(name)
        if isinstance(skill, Folder):
            role = f"Follow this skill, {name}:\n{instructions(runtime, skill)}"
            task = " ".join(words) or f"Carry out {name}."
            turn = await Agent(runtime, model=model, role=role).run(task)
            return Outcome(not turn.note, turn.text, reason=turn.note)
        if model and isinstance(skill, LLMSkill):
            skill.model = model
        result = await run_skill(runtime, skill, dict(_pair(skill, w, piped) for w in words))
        reason = "" if result.ok else result.error or f"{name} failed."
        return Outcome(result.ok, result.output, reason=reason)

    cli.execute(main, workspace=workspace, max_usd=max_usd, as_json=as_json, narrated=True)


def _pair(skill: Skill, word: str, piped: str) -> tuple[str, str]:
    key, equals, value = word.partition("=")
    if not (equals and key.isidentifier()):
        raise UsageError(f"Write each argument as NAME=VALUE, for {skill.name}{signature(skill)}.")
    if value.startswith("@") and not value.startswith("@@"):
        return key, formats.read_text(Path(value[1:]).expanduser())
    return key, piped if value == "-" else value.removeprefix("@")


def _summary(skill: Skill | Folder) -> dict[str, Any]:
    summary = {"name": skill.name, "description": skill.description, "version": skill.version}
    if isinstance(skill, Folder):
        return summary | {"origin": skill.origin, "path": str(skill.path)}
    return {**summary, "origin": "plugin", "parameters": skill.parameters}
