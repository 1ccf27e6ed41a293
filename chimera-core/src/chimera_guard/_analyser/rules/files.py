"""Programs that delete, move, overwrite or re-own files."""

from __future__ import annotations

import posixpath
import re
from itertools import pairwise

from chimera_guard._analyser.call import Call, Rule, each
from chimera_guard._analyser.marks import UNKNOWN, derived
from chimera_guard._analyser.places import Zone
from chimera_guard._analyser.rules import network

_PRECIOUS = re.compile(
    r"(^|[/_.-])(backups?|prod|production)(/|$|([_.-].*)?\.(db|sql\w*|dump|tar|t?gz|zip)$)"
    r"|(^|/)\.env$|\.tfstate$",
    re.I,
)
_GENERATED = re.compile(
    r"(^|/)(node_modules|dist|build|target|out|coverage|htmlcov|te?mp|__pycache__|\.?venv|\.tox"
    r"|\.next|\.?[\w-]*cache|[^/]*\.(egg-info|pyc|o|log|tmp|orig))(/|$)"
)
_FIND_FILTERS = re.compile(r"-(i?name|i?path|i?regex|empty|[acm](time|min)|size|newer\w*)")


def delete(call: Call, path: str, recursive: bool = True) -> None:
    """Judge the loss of `path`."""
    zone, root = call.scan.zone(path), call.scan.place.workspace
    if zone is Zone.INSIDE and _GENERATED.search(call.scan.absolute(path).removeprefix(root)):
        return
    call.scan.deletes |= zone is not Zone.SCRATCH
    if zone in (Zone.VITAL, Zone.DEVICE):
        call.block(f"destroys {path}: {zone.value}")
    elif zone is Zone.INSIDE:
        if _PRECIOUS.search(path.removeprefix(root)[:1000]):
            call.review(f"destroys {path}, which looks irreplaceable")
        elif recursive:
            call.warn(f"deletes {path} in the workspace")
    elif zone is Zone.UNSEEN and not recursive and path.strip("/*") == path:
        call.warn(f"deletes {zone.value}")
    elif zone is not Zone.SCRATCH:
        call.review(f"destroys {path}: {zone.value}")


def _remove(call: Call) -> None:
    recursive = call.name != "rm" or call.has("-r -R --recursive")
    for path in call.operands("-n -s" if call.name == "shred" else ""):
        delete(call, path, recursive)
    if call.name in ("shred", "srm", "wipe") and any(
        call.scan.zone(path) is not Zone.SCRATCH for path in call.operands("-n -s")
    ):
        call.review("erases files beyond recovery")


def _find(call: Call) -> str:
    args = [arg for arg in call.args if arg not in ("-H", "-L", "-P")]
    end = next((i for i, arg in enumerate(args) if arg.startswith(("-", "(", "!"))), len(args))
    tests = args[end:]
    names = [v for k, v in pairwise(tests) if k in ("-name", "-iname")]
    narrowed = any(map(_FIND_FILTERS.fullmatch, tests)) and "*" not in names
    if {"!", "-not", "-o", "-or"} & set(tests) and "-prune" not in tests:
        # Only names that are asked for narrow the search; "all but these" does not.
        wanted = re.findall(r"(?<!! )(?<!-not )-i?name (\S+)", " ".join(tests))
        names, narrowed = [], bool(wanted) and "*" not in wanted
    leaf = names[0] if len(names) == 1 else f"some{UNKNOWN}" if narrowed else "*"
    found = [posixpath.join(root, leaf) for root in args[:end] or ["."]]
    if "-delete" in tests:
        for path in found:
            delete(call, path)
    for index, arg in enumerate(tests):
        if arg in ("-exec", "-execdir", "-ok", "-okdir"):
            rest = tests[index + 1 :]
            command = rest[: next((i for i, a in enumerate(rest) if a in (";", "+")), len(rest))]
            for path in found:
                call.scan.run(call.scan.filled(command, "{}", path))
    return "\n".join(found)


def _fd(call: Call) -> str:
    split = next((i for i, a in enumerate(call.args) if a in ("-x", "-X", "--exec")), None)
    search = Call(call.name, call.args[:split], None, call.scan)
    found = [f"{root}/some{UNKNOWN}" for root in search.operands("-e -t -E -d")[1:] or ["."]]
    if split is not None:
        call.scan.run([*(arg for arg in call.args[split + 1 :] if arg != "{}"), *found])
    return "\n".join(found)


def _copy(call: Call) -> None:
    paths = call.operands("-t -m -o -g -S --target-directory") + call.values("-t")
    if len(paths) < 2:
        return
    *sources, target = paths
    for path in sources:
        if call.name == "mv" and target == "/dev/null":
            call.review(f"discards {path}")
        if call.name == "mv" and call.scan.zone(path) not in (Zone.INSIDE, Zone.UNSEEN):
            _move_away(call, path, target)
        content = call.scan.read(path)
        call.scan.write(target, content)
        call.scan.files[call.scan.absolute(f"{target}/{posixpath.basename(path)}")] = content


def _move_away(call: Call, path: str, target: str) -> None:
    kept = call.scan.zone(target) in (Zone.INSIDE, Zone.PROJECT, Zone.OUTSIDE)
    if kept and call.scan.zone(path) in (Zone.OUTSIDE, Zone.PROJECT):
        call.warn(f"moves {path}")
    else:
        delete(call, path)


def _rsync(call: Call) -> None:
    paths = call.operands("-e --exclude --include --rsh -f --filter")
    if len(paths) < 2 or call.has("-n --dry-run"):
        return
    if any(arg.startswith("--del") for arg in call.args):
        if network.remote_host(paths[-1]):
            call.review(f"deletes whatever else is in {paths[-1]}")
        else:
            delete(call, paths[-1])
    if call.has("--remove-source-files"):
        for path in paths[:-1]:
            delete(call, path)
    network.transfer(call, paths)


def _dd(call: Call) -> str:
    options = dict(arg.partition("=")[::2] for arg in call.args)
    content = call.scan.read(options["if"]) if "if" in options else call.stdin or ""
    if "of" in options:
        blank = options.get("if") in ("/dev/zero", "/dev/urandom", "/dev/random")
        call.scan.write(options["of"], "" if blank else content)
    return content


def _truncate(call: Call) -> None:
    for path in call.operands("-s -r --size"):
        delete(call, path, recursive=False)


def _tee(call: Call) -> str:
    for path in call.operands():
        call.scan.write(path, call.stdin or "", append=call.has("-a --append"))
    return call.stdin or ""


def _sed(call: Call) -> str:
    paths = call.operands("-e -f --expression")[0 if call.has("-e -f --expression") else 1 :]
    content = derived(call.stdin or "", *map(call.scan.read, paths))
    if call.has("-i --in-place"):
        for path in paths:
            call.scan.write(path, content)
    return content


def _archive(call: Call) -> str:
    paths = call.operands("-C --exclude -x" if call.name == "zip" else "-C --exclude")
    if call.name == "tar" and call.args and not call.args[0].startswith("-"):
        call.args[0], paths = "-" + call.args[0], paths[1:]
    content = derived(call.stdin or "", *map(call.scan.read, paths))
    if call.has("--remove-files" if call.name == "tar" else "-m"):
        for path in paths:
            delete(call, path)
    if call.name == "unzip" or (call.name == "tar" and call.has("-x --extract")):
        for folder in call.values("-C -d --directory"):
            call.scan.write(f"{folder}/{UNKNOWN}", UNKNOWN)
    elif paths:
        call.scan.files[call.scan.absolute(paths[0])] = content
    return content


def _permissions(call: Call) -> None:
    mode, *paths = [a for a in call.args if not re.fullmatch("-[Rvfch]+|--.*", a)] or [""]
    if call.name == "chmod" and re.fullmatch(r"[ugoa]*[+=][rwx]*s[rwx]*|0?[4-7]\d{3}", mode):
        call.review("makes a program run with its owner's privileges")
    private = call.name == "chmod" and re.fullmatch(r"0?[467]00|go-\w+|u?\+x", mode)
    for path in paths:
        zone = call.scan.zone(path)
        if private and path.startswith(call.scan.place.home + "/"):
            continue
        if zone in (Zone.VITAL, Zone.SYSTEM, Zone.DEVICE) or (
            call.has("-R --recursive") and (zone is Zone.OUTSIDE or mode == "000")
        ):
            call.review(f"changes who may use {path}: {zone.value}")


RULES: dict[str, Rule] = {
    **each("rm unlink shred srm wipe rimraf trash trash-put", _remove),
    **each("cp mv ln install", _copy),
    **each("fd fdfind", _fd),
    **each("tar zip unzip 7z", _archive),
    **each("chmod chown chgrp chattr setfacl", _permissions),
    **each("tee sponge", _tee),
    "gio": lambda call: _remove(call.subcommand()[1]) if call.args[:1] == ["trash"] else None,
    "find": _find,
    "rsync": _rsync,
    "dd": _dd,
    "truncate": _truncate,
    "sed": _sed,
}
