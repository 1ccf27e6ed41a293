"""Programs that only print, read or filter. They matter for what they pass along."""

from __future__ import annotations

import base64
import re

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.expansion import unescape
from chimera_guard._analyser.marks import SECRET, UNKNOWN, derived


def _echo(call: Call) -> str:
    text = " ".join(arg for arg in call.args if not re.fullmatch("-[neE]+", arg))
    return unescape(text) + "\n"


def _printf(call: Call) -> str:
    template, *values = call.after_flags("-v") or [""]
    for name in call.values("-v"):
        call.scan.variables[name] = derived(*call.args)
    text = re.sub(r"%[-\d.]*[a-z]", lambda _: values.pop(0) if values else "", template)
    return unescape(text) + "\n".join(values)


def _cd(call: Call) -> str:
    target = next(iter(call.operands()), call.scan.place.home)
    lost = target == "-" or call.name == "popd" or target.startswith(UNKNOWN)
    call.scan.cwd = UNKNOWN if lost else call.scan.absolute(target)
    return ""


def _read(call: Call) -> str:
    for name in call.operands("-d -p -n -t -u"):
        call.scan.variables[name] = (call.stdin or UNKNOWN).strip()
    return ""


def _cat(call: Call) -> str:
    paths = call.operands() or ["-"]
    return "".join([(call.stdin or "") if p == "-" else call.scan.read(p) for p in paths])


def _filter(call: Call) -> str:
    return derived(_cat(call))


def _select(call: Call) -> str:
    """Filters that drop or reorder lines leave a list of paths a list of those paths."""
    paths = call.operands("-n -c -e -f -A -B -C -m -g -t -k --include --exclude --glob")
    if "grep" in call.name or call.name in ("rg", "ag"):
        listing = call.has("-l -L --files --files-with-matches")
        if (
            not listing
            and paths[1:]
            and re.search("(?i)secret|passw|api.?key|token|private key|AKIA", paths[0])
        ):
            return derived(SECRET, *map(call.scan.read, paths[1:]))
        paths = paths if call.has("-e -f") else paths[1:]
        if listing:
            return "\n".join(f"{path}/{UNKNOWN}" for path in paths or ["."])
    return derived(*map(call.scan.read, paths)) if paths else call.stdin or UNKNOWN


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
    return "" if call.name in ("ssh-agent", "dircolors") or setup & set(call.args) else None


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
    **each("head tail sort uniq grep egrep fgrep rg ag tac", _select),
    **each("less more bat cut tr rev xxd od hexdump strings base32 nl jq yq diff", _filter),
    **each("gzip gunzip zcat bzip2 xz zstd paste fold", _filter),
    **each("man info help type whatis whereis tldr apropos stat file du df wc", lambda call: None),
    **each("test mkdir rmdir pytest tox ps pgrep lsof tree", lambda call: None),
    **each("pyenv rbenv nodenv fnm direnv ssh-agent dircolors opam zoxide", _environment_setup),
}
