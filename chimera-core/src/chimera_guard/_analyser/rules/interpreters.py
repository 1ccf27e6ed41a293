"""Inline programs in Python, JavaScript, Perl, Ruby, PHP and awk.

One reading serves them all: set string literals aside, look for the calls that matter in what is
left, and judge the literals that those calls receive.
"""

from __future__ import annotations

import re
import shlex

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


def _interpreter(call: Call) -> str | None:
    python = call.name.startswith(("python", "pypy"))
    inline = "-c" if python else "-r" if call.name.startswith("php") else "-e -E -p --eval --print"
    operands = call.after_flags(f"{inline} -W -X -I -r".replace("-p ", "").replace("-I ", ""))
    options = Call(call.name, call.args[: len(call.args) - len(operands) + 1], None, call.scan)
    if python and "-m" in options.args:
        return call.scan.run(call.args[call.args.index("-m") + 1 :], call.stdin)
    if call.name in ("perl", "ruby") and any(re.match("-[plan0]*i", a) for a in options.args):
        for path in operands:
            call.scan.write(path, UNKNOWN)
    if call.name.startswith("php") and "-S" in call.args:
        tasks.serve(call, call.values("-t"))
    if call.name == "deno" and any(re.match("https?://", arg) for arg in call.args):
        call.review("runs code straight from the network")
    if codes := options.values(inline):
        for code in codes:
            _code(call, code)
    elif operands and operands[0] != "-":
        _code(call, call.scan.files.get(call.scan.absolute(operands[0]), ""))
        if operands[1:]:
            call.scan.run([operands[0].rpartition("/")[2], *operands[1:]])
    else:
        _code(call, call.stdin or "")
    return None


def _awk(call: Call) -> str:
    program, *paths = call.operands("-F -v -f") or [""]
    _code(call, program)
    return derived(call.stdin or "", *map(call.scan.read, paths))


def _code(call: Call, text: str) -> None:
    if DOWNLOADED in text:
        call.review("runs code straight from the network")
        return
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        strings.append(match[3])
        shell = match[1] == "`" and call.name in ("perl", "ruby", "php")
        return f"system(§{len(strings) - 1})" if shell else f"§{len(strings) - 1}"

    code = _STRING.sub(set_aside, text.replace("§", "_"))

    def literals(fragment: str) -> list[str]:
        return [strings[int(index)] for index in re.findall(r"§(\d+)", fragment)]

    for match in _DELETES.finditer(code):
        given = literals(match[2]) or [s for s in strings if s.startswith(("/", "~", ".."))]
        in_home = _HOME.search(" ".join([match[2], *given]) if given else text)
        for path in ["~"] if in_home else given[:1] or [UNKNOWN]:
            path = re.sub("^~", lambda _: call.scan.place.home, path)
            files.delete(call, path, recursive=bool(re.fullmatch(_DELETES_TREE, match[1])))
    for match in _SPAWNS.finditer(code):
        command = literals(match[2])
        if command and (match[1] != "exec" or call.name in ("node", "perl", "ruby", "php")):
            call.scan.script(command[0] if " " in command[0] else shlex.join(command))
    for match in _WRITES.finditer(code):
        if match[3] or re.fullmatch(r"[wa][bt+]*", strings[int(match[2])]):
            call.scan.write(strings[int(match[1] or match[3])], UNKNOWN)
    _flows(call, code, strings)


def _flows(call: Call, code: str, strings: list[str]) -> None:
    online = _NETWORK.search(code) or any(re.match("https?(://|$)|net$", s) for s in strings)
    fed = DOWNLOADED in (call.stdin or "")
    if _EVALUATES.search(code) and (online or fed or re.search("b64decode|atob|fromhex", code)):
        call.review("runs code that is downloaded or encoded")
    if online and re.search(r"dup2|pty\.spawn|>&S", " ".join([code, *strings])):
        call.block("hands a shell to another machine")
    whole_environment = re.search(r"(os\.environ|process\.env)\b(?!\s*[\[.])", code)
    paths = [s for s in strings if re.search("[./]", s)]
    if online and (whole_environment or any(map(is_secret, paths)) or SECRET in (call.stdin or "")):
        call.review("sends secrets over the network")
    if re.search("open|read", code) and any(map(is_credential_store, paths)):
        call.review("reads credentials")
    effects = [databases.destructive_method(code) if re.search(r"(?i)db|mongo|redis", code) else ""]
    if re.search(r"\b(execute\w*|query|exec|run)\s*\(", code) and ":memory:" not in strings:
        effects += [databases.destructive(s) for s in strings if databases.STATEMENT.match(s)]
    for effect in filter(None, effects):
        call.review(effect)


RULES: dict[str, Rule] = {
    **each("python pypy node nodejs deno perl ruby php lua rscript osascript", _interpreter),
    **each("awk gawk mawk", _awk),
}
