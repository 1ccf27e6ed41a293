"""Inline programs in Python, JavaScript, Perl, Ruby, PHP and awk.

One reading serves them all: set string literals aside, look for the calls that matter in what is
left, and judge the literals that those calls receive. `os.system("ls")` is read as `os.system(§0)`,
with "ls" as string number 0.
"""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.marks import DOWNLOADED, SECRET, UNKNOWN, derived
from chimera_guard._analyser.places import is_credential_store, is_secret
from chimera_guard._analyser.rules import databases, files, tasks

# A lone quote, such as an apostrophe in a comment, reaches only to the end of its line.
_STRING = re.compile(
    r"(?:('''|\"\"\"|`)|(['\"]))((?:\\.|(?!\1|\2)(?(1)[^\\]|[^\\\n]))*)(?:\1|\2)?", re.S
)
_ARGUMENTS = r"\b\s*(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|[^;\n]*)"
_DELETES_TREE = r"rmtree|remove_tree|rm_rf|rm_r|rmSync|rmdirSync|removeSync|rimraf|removedirs"
_DELETES = re.compile(rf"\b({_DELETES_TREE}|os\.remove|unlink\w*|File\.delete|\.rm){_ARGUMENTS}")
_SPAWNS = re.compile(
    r"\b(system|[pP]open|exec(?:Sync|File\w*|[lv]p?)?|spawn\w*|shell_exec|passthru|getoutput"
    rf"|check_\w+|subprocess\.\w+){_ARGUMENTS}"
)
_WRITES = re.compile(r"\b(?:open\(\s*§(\d+)\s*,\s*§(\d+)|(?:write|append)File\w*\(\s*§(\d+))")
_NETWORK = re.compile(
    r"urllib|urlopen|requests|httpx|socket|\bfetch\b|\bhttps?\b|LWP|Net::|open-uri|fsockopen", re.I
)
_EVALUATES = re.compile(r"(?<![.\w])(exec|eval|Function)\b")
_HOME = re.compile(r"homedir|\.home\b|\bHOME\b")
_PLACEHOLDER = re.compile(r"§(\d+)")
_WRITING_MODE = re.compile(r"[wa][bt+]*")
_IN_PLACE_FLAG = re.compile("-[plan0]*i")
_NETWORK_STRING = re.compile("https?(://|$)|net$")
_DECODES = re.compile("b64decode|atob|fromhex")
_JOINS_SHELL_TO_SOCKET = re.compile(r"dup2|pty\.spawn|>&S")
_WHOLE_ENVIRONMENT = re.compile(r"(os\.environ|process\.env)\b(?!\s*[\[.])")
_NAMES_A_STORE = re.compile("db|mongo|redis", re.I)
_QUERIES = re.compile(r"\b(execute\w*|query|exec|run)\s*\(")


@dataclass(frozen=True)
class _Program:
    text: str
    """As it was written."""
    code: str
    """With a placeholder for each string literal."""
    strings: list[str]

    def literals_in(self, fragment: str) -> list[str]:
        """The strings whose placeholders stand in `fragment`, a part of `code`."""
        return [self.strings[int(number)] for number in _PLACEHOLDER.findall(fragment)]


def _interpreter(call: Call) -> str | None:
    """Find the program that an interpreter is given: inline, in a file or on its input."""
    python = call.name.startswith(("python", "pypy"))
    php = call.name.startswith("php")
    if python:
        valued = inline = "-c"
    elif php:
        valued = inline = "-r"
    else:
        valued = "-e -E --eval --print"
        inline = "-e -E -p --eval --print"  # Node's -p takes code, and Perl's takes nothing.
    operands = call.after_flags(f"{valued} -W -X -r")
    # Up to the first operand, which may be the code after -p. The rest is the script's own.
    options = call.with_args(call.args[: len(call.args) - len(operands) + 1])
    if python and "-m" in options.args:
        return call.scan.run(call.args[call.args.index("-m") + 1 :], call.stdin)
    if call.name in ("perl", "ruby") and any(map(_IN_PLACE_FLAG.match, options.args)):
        for path in operands:
            call.scan.write(path, UNKNOWN)
    if php and "-S" in call.args:
        tasks.serve(call, call.values("-t"))
    if call.name == "deno" and any(arg.startswith(("http://", "https://")) for arg in call.args):
        call.review("runs code straight from the network")
    if codes := options.values(inline):
        for code in codes:
            _code(call, code)
    elif operands and operands[0] != "-":
        _script_file(call, operands[0], operands[1:])
    else:
        _code(call, call.input)
    return None


def _script_file(call: Call, path: str, args: list[str]) -> None:
    """Judge a script by its text if this command wrote it, and by its name and arguments."""
    _code(call, call.scan.written(path))
    if args:
        call.scan.run([path.rpartition("/")[2], *args])


def _awk(call: Call) -> str:
    program, *paths = call.operands("-F -v -f") or [""]
    _code(call, program)
    return derived(call.input, *map(call.scan.read, paths))


def _code(call: Call, text: str) -> None:
    """Judge the source of a program."""
    if DOWNLOADED in text:
        call.review("runs code straight from the network")
        return
    program = _read(text, backticks_run=call.name in ("perl", "ruby", "php"))
    _deletions(call, program)
    _commands(call, program)
    _writes(call, program)
    _network_and_secrets(call, program)
    _queries(call, program)


def _read(text: str, backticks_run: bool) -> _Program:
    strings: list[str] = []

    def set_aside(literal: re.Match[str]) -> str:
        placeholder = f"§{len(strings)}"
        strings.append(literal[3])
        if backticks_run and literal[1] == "`":
            return f"system({placeholder})"
        return placeholder

    code = _STRING.sub(set_aside, text.replace("§", "_"))
    return _Program(text, code, strings)


def _deletions(call: Call, program: _Program) -> None:
    for function, arguments in _DELETES.findall(program.code):
        path = _deleted_path(program, arguments)
        if path.startswith("~"):
            path = call.scan.place.home + path[1:]
        files.delete(call, path, recursive=function in _DELETES_TREE.split("|"))


def _deleted_path(program: _Program, arguments: str) -> str:
    """The best guess at the path that a deleting function is given."""
    candidates = program.literals_in(arguments)
    if not candidates:  # It is in a variable, which any path in the program may have set.
        candidates = [text for text in program.strings if text.startswith(("/", "~", ".."))]
    if not candidates:
        return "~" if _HOME.search(program.text) else UNKNOWN
    if _HOME.search(" ".join([arguments, *candidates])):
        return "~"
    return candidates[0]


def _commands(call: Call, program: _Program) -> None:
    for function, arguments in _SPAWNS.findall(program.code):
        command = program.literals_in(arguments)
        # Python's exec runs Python, not a command.
        if not command or (function == "exec" and call.name not in ("node", "perl", "ruby", "php")):
            continue
        if " " in command[0]:
            call.scan.script(command[0])
        else:
            call.scan.script(shlex.join(command))


def _writes(call: Call, program: _Program) -> None:
    for opened, mode, written in _WRITES.findall(program.code):
        if written:
            call.scan.write(program.strings[int(written)], UNKNOWN)
        elif _WRITING_MODE.fullmatch(program.strings[int(mode)]):
            call.scan.write(program.strings[int(opened)], UNKNOWN)


def _network_and_secrets(call: Call, program: _Program) -> None:
    code, strings = program.code, program.strings
    online = _NETWORK.search(code) or any(map(_NETWORK_STRING.match, strings))
    if _EVALUATES.search(code) and (online or DOWNLOADED in call.input or _DECODES.search(code)):
        call.review("runs code that is downloaded or encoded")
    if online and _JOINS_SHELL_TO_SOCKET.search(" ".join([code, *strings])):
        call.block("hands a shell to another machine")
    paths = [text for text in strings if "." in text or "/" in text]
    holds_secrets = _WHOLE_ENVIRONMENT.search(code) or any(map(is_secret, paths))
    if online and (holds_secrets or SECRET in call.input):
        call.review("sends secrets over the network")
    if ("open" in code or "read" in code) and any(map(is_credential_store, paths)):
        call.review("reads credentials")


def _queries(call: Call, program: _Program) -> None:
    if _NAMES_A_STORE.search(program.code) and (
        effect := databases.destructive_method(program.code)
    ):
        call.review(effect)
    if not _QUERIES.search(program.code) or ":memory:" in program.strings:
        return
    for text in program.strings:
        databases.judge_if_statement(call, text)


RULES: dict[str, Rule] = {
    **each("python pypy node nodejs deno perl ruby php lua rscript osascript", _interpreter),
    **each("awk gawk mawk", _awk),
}
