"""Programs that only print, read or filter. They matter for what they pass along."""

from __future__ import annotations

import base64
import re

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.expansion import unescape
from chimera_guard._analyser.marks import SECRET, UNKNOWN, derived

_SEARCH_FOR_SECRETS = re.compile("secret|passw|api.?key|token|private key|AKIA", re.I)
_LINE_FILTER_VALUED = "-n -c -e -f -A -B -C -m -g -t -k --include --exclude --glob"


def _echo(call: Call) -> str:
    text = " ".join(arg for arg in call.args if not re.fullmatch("-[neE]+", arg))
    return unescape(text) + "\n"


def _printf(call: Call) -> str:
    template, *values = call.after_flags("-v") or [""]
    for name in call.values("-v"):
        call.scan.variables[name] = derived(*call.args)
    unused = iter(values)
    text = re.sub(r"%[-\d.]*[a-z]", lambda _: next(unused, ""), template)
    return unescape(text) + "\n".join(unused)


def _cd(call: Call) -> str:
    target = call.first_operand(default=call.scan.place.home)
    if target == "-" or call.name == "popd" or target.startswith(UNKNOWN):
        call.scan.cwd = UNKNOWN
    else:
        call.scan.cwd = call.scan.absolute(target)
    return ""


def _read(call: Call) -> str:
    for name in call.operands("-d -p -n -t -u"):
        call.scan.variables[name] = (call.stdin or UNKNOWN).strip()
    return ""


def _cat(call: Call) -> str:
    output = ""
    for path in call.operands() or ["-"]:
        if path == "-":
            output += call.input
        else:
            output += call.scan.read(path)
    return output


def _filter(call: Call) -> str:
    return derived(_cat(call))


def _select(call: Call) -> str:
    return _some_lines(call, call.operands(_LINE_FILTER_VALUED))


def _search(call: Call) -> str:
    operands = call.operands(_LINE_FILTER_VALUED)
    paths = operands[1:]
    lists_files = call.has("-l -L --files --files-with-matches")
    if paths and not lists_files and _SEARCH_FOR_SECRETS.search(operands[0]):
        return derived(SECRET, *map(call.scan.read, paths))
    if call.has("-e -f"):  # A flag gives the pattern, so every operand is a path.
        paths = operands
    if lists_files:
        return "\n".join(f"{path}/{UNKNOWN}" for path in paths or ["."])
    return _some_lines(call, paths)


def _some_lines(call: Call, paths: list[str]) -> str:
    """The output of a filter that drops or reorders lines: piped paths stay those paths."""
    if paths:
        return derived(*map(call.scan.read, paths))
    return call.input or UNKNOWN


def _base64(call: Call) -> str:
    text = _cat(call)
    if call.has("-d -D --decode"):
        try:
            return base64.b64decode(text).decode()
        except ValueError:
            pass
    return derived(text)


def _list(call: Call) -> str:
    paths = call.operands() or ["."]
    return "\n".join(path if "*" in path else f"{path}/*" for path in paths)


def _environment_setup(call: Call) -> str | None:
    """`eval "$(pyenv init -)"` and its kin only set variables."""
    setup = {"init", "env", "shellenv", "hook", "export", "activate", "shell.bash", "docker-env"}
    if call.name in ("ssh-agent", "dircolors") or setup & set(call.args):
        return ""
    return None


RULES: dict[str, Rule] = {
    "echo": _echo,
    "printf": _printf,
    "read": _read,
    "cat": _cat,
    "base64": _base64,
    "ls": _list,
    "pwd": lambda call: call.scan.cwd,
    "mktemp": lambda call: "/tmp/tmp.XXXXXX",
    **each("which realpath readlink", lambda call: " ".join(call.operands())),
    **each("date whoami hostname uname nproc seq id basename", lambda call: "1"),
    **each("printenv set", lambda call: UNKNOWN + SECRET),
    **each(": true false", lambda call: ""),
    **each("cd pushd popd", _cd),
    **each("head tail sort uniq tac", _select),
    **each("grep egrep fgrep rg ag", _search),
    **each("less more bat cut tr rev xxd od hexdump strings base32 nl jq yq diff", _filter),
    **each("gzip gunzip zcat bzip2 xz zstd paste fold", _filter),
    **each("man info help type whatis whereis tldr apropos stat file du df wc", lambda call: None),
    **each("test mkdir rmdir pytest tox ps pgrep lsof tree", lambda call: None),
    **each("pyenv rbenv nodenv fnm direnv ssh-agent dircolors opam zoxide", _environment_setup),
}
