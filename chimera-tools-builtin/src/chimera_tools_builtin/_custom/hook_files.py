"""Reading shell hooks in Claude Code's format."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from chimera import formats, trust
from chimera.errors import UsageError
from chimera.settings import number
from chimera_tools_builtin import _options
from chimera_tools_builtin._custom import tool_names

if TYPE_CHECKING:
    from chimera.runtime import Runtime

_TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
_EVENTS = (*_TOOL_EVENTS, "SessionStart", "UserPromptSubmit", "Stop", "SubagentStop")
_PLUGIN_FILE = re.compile(r"\$\{?CLAUDE_PLUGIN_ROOT\}?\"?/([\w./-]+)")
_PLAIN_NAMES = re.compile(r"[\w|, -]+")
_MAX_HOOKS = 100
_USUAL_SECONDS = 60.0
_MOST_SECONDS = 600.0


class Hook(NamedTuple):
    event: str
    command: str
    matcher: str
    condition: str
    """Its `if`, such as "Bash(git push:*)"."""
    seconds: float
    plugin_root: Path
    file: Path
    text: str | None
    """The text of its file, if that needs the approval of `chimera trust`."""

    def matches(self, subject: str) -> bool:
        """Say whether it is for this tool, or for `SessionStart`, this kind of start."""
        if not self.matcher or self.event not in (*_TOOL_EVENTS, "SessionStart"):
            return True
        names = tool_names.names_of(subject)
        if _PLAIN_NAMES.fullmatch(self.matcher):  # These fit whole: "Write" is not "TodoWrite".
            wanted = re.split(r"[|, ]+", self.matcher.lower())
            return any(name.lower() in wanted for name in names)
        return any(re.search(self.matcher, name) for name in names)

    def admits(self, tool: str, given: Mapping[str, Any]) -> bool:
        """Say whether a call may meet its `if`. In doubt it does, and the script decides."""
        if not self.condition:
            return True
        name, _, pattern = self.condition.removesuffix(")").partition("(")
        subject = str(given.get("command") or given.get("file_path") or given.get("url") or "")
        pattern = pattern.removesuffix(":*").removesuffix(" *").replace("**/", "*")
        return name in tool_names.names_of(tool) and fnmatchcase(subject, f"*{pattern}*")


def load(runtime: Runtime, problems: list[str]) -> list[Hook]:
    """Return the hooks that may run. Each file or hook that may not adds to `problems`."""
    if not runtime.settings[_options.SHELL_HOOKS]:
        return []
    in_project = [runtime.project / name for name in trust.HOOK_FILES]
    found: dict[tuple[str, ...], Hook] = {}
    for path in dict.fromkeys([runtime.settings.home / "hooks.json", *in_project]):
        if not os.path.isfile(path):
            continue
        try:
            hooks = _of_file(runtime, path, path in in_project, problems)
        except UsageError as error:
            problems.append(str(error))
            continue
        for hook in hooks:
            found.setdefault((hook.event, hook.matcher, hook.condition, hook.command), hook)
    return list(found.values())


def _of_file(runtime: Runtime, path: Path, in_project: bool, problems: list[str]) -> list[Hook]:
    text = formats.read_text(path)
    document = formats.parse_json(text.strip() or "{}", path, comments=True)
    if not isinstance(document, dict) or document.keys() & set(_EVENTS):
        raise UsageError(f'{path}: hooks go under a key, as in {{"hooks": {{"Stop": […]}}}}.')
    if not document.get("hooks") or document.get("disableAllHooks"):
        return []
    hooks = []
    for event, matcher, given in _entries(path, document["hooks"]):
        try:
            hooks.append(_hook(runtime, event, matcher, given, path, text if in_project else None))
        except UsageError as error:
            if (problem := f"{path}: a {event} hook does not run. {error}") not in problems:
                problems.append(problem)
    if len(hooks) > _MAX_HOOKS:
        raise UsageError(f"{path} has more than the limit of {_MAX_HOOKS} hooks.")
    if in_project:
        is_trusted = trust.is_approved(runtime, path, text)
    else:
        is_trusted = runtime.settings.home_trusted and trust.is_own(runtime, path)
    if hooks and not is_trusted:
        raise UsageError(
            f"The hooks of {path} do not run: it is not approved as it now is. "
            "Read it, then run `chimera trust`."
        )
    return hooks


def _entries(path: Path, events: Any) -> Iterator[tuple[str, str, dict[str, Any]]]:
    shape = '[{"matcher": "Bash", "hooks": [{"type": "command", "command": "…"}]}]'
    if not isinstance(events, dict):
        raise UsageError(f'{path}: "hooks" must have a key for each event, such as PreToolUse.')
    for event, groups in events.items():
        listed: list[Any] = groups if isinstance(groups, list) else [None]
        for group in listed:
            match group:
                case {"hooks": list(hooks)} if all(isinstance(hook, dict) for hook in hooks):
                    matcher = group.get("matcher") or ""
                    if not isinstance(matcher, str):
                        raise UsageError(f'{path}: a matcher is text, such as "Edit|Write".')
                    yield from ((event, matcher, hook) for hook in hooks)
                case _:
                    raise UsageError(f"{path}: {event} must look like {shape}.")


def _hook(
    runtime: Runtime, event: str, matcher: str, given: dict[str, Any], path: Path, text: str | None
) -> Hook:
    if event not in _EVENTS:
        raise UsageError(f"Chimera has only these events: {', '.join(_EVENTS)}.")
    if given.get("type", "command") != "command":
        raise UsageError(f"Its type is {given['type']}, and Chimera runs only commands.")
    root = Path(runtime.settings.raw("CLAUDE_PLUGIN_ROOT") or runtime.project / ".claude")
    command = _command(given, runtime.project, root)
    try:
        seconds = number(str(given.get("timeout") or _USUAL_SECONDS))
    except ValueError:
        raise UsageError("Its `timeout` must be a number of seconds.") from None
    try:
        re.compile(matcher.lstrip("*"))
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"Its matcher is no regular expression: {error}.") from None
    return Hook(
        event=event,
        command=command,
        matcher=matcher.lstrip("*"),
        condition=str(given.get("if") or ""),
        seconds=min(seconds, _MOST_SECONDS),
        plugin_root=root,
        file=path,
        text=text,
    )


def _command(given: dict[str, Any], project: Path, root: Path) -> str:
    """Return a hook's line for the shell. With `args`, no word of it is the shell's to read."""
    command, arguments = given.get("command"), given.get("args")
    if not (isinstance(command, str) and command.strip()):
        raise UsageError("It needs a `command`.")
    if not isinstance(arguments, list | None):
        raise UsageError("Its `args` must be a list.")
    words = [command, *map(str, arguments or ())]
    if "\0" in "".join(words):
        raise UsageError("Its `command` has a NUL character.")
    # Python exits with 2 for a missing script, which would block every call.
    for name in _PLUGIN_FILE.findall(" ".join(words)):
        if not (root / name).exists():
            raise UsageError(
                f"It is part of a Claude Code plugin, and {root} has no {name}. "
                "Set CLAUDE_PLUGIN_ROOT to the plugin's folder."
            )
    if arguments is None:
        return command
    for name, folder in (("${CLAUDE_PROJECT_DIR}", project), ("${CLAUDE_PLUGIN_ROOT}", root)):
        words = [word.replace(name, str(folder)) for word in words]
    return shlex.join(words)
