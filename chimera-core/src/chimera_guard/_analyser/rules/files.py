"""Programs that delete, move, overwrite or re-own files."""

from __future__ import annotations

import posixpath
import re
from itertools import pairwise

from chimera_guard._analyser.call import Call, Rule, each, take_until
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
_WANTED_NAME = re.compile(r"(?<!! )(?<!-not )-i?name (\S+)")
# A file name that stands for some of a folder's files, where `*` stands for all.
_SOME = f"some{UNKNOWN}"
# chmod's own modes may begin with a dash, as `-x` does, so its flags are listed.
_PERMISSION_FLAG = re.compile("-[Rvfch]+|--.*")
_SETUID_MODE = re.compile(r"[ugoa]*[+=][rwx]*s[rwx]*|0?[4-7]\d{3}")
_PRIVATE_MODE = re.compile(r"0?[467]00|go-\w+|u?\+x")


def delete(call: Call, path: str, recursive: bool = True) -> None:
    """Judge the loss of `path`."""
    zone, root = call.scan.zone(path), call.scan.place.workspace
    if zone is Zone.INSIDE and _GENERATED.search(call.scan.absolute(path).removeprefix(root)):
        return
    if zone is Zone.SCRATCH:
        return
    call.scan.deletes = True
    if zone in (Zone.VITAL, Zone.DEVICE):
        call.block(f"destroys {path}: {zone.value}")
    elif zone is Zone.INSIDE:
        if _PRECIOUS.search(path.removeprefix(root)[:1000]):
            call.review(f"destroys {path}, which looks irreplaceable")
        elif recursive:
            call.warn(f"deletes {path} in the workspace")
    elif zone is Zone.UNSEEN and not recursive and path.strip("/*") == path:
        call.warn(f"deletes {zone.value}")
    else:
        call.review(f"destroys {path}: {zone.value}")


def _remove(call: Call) -> None:
    recursive = call.name != "rm" or call.has("-r -R --recursive")
    valued = "-n -s" if call.name == "shred" else ""
    for path in call.operands(valued):
        delete(call, path, recursive)


def _shred(call: Call) -> None:
    _remove(call)
    if any(call.scan.zone(path) is not Zone.SCRATCH for path in call.operands("-n -s")):
        call.review("erases files beyond recovery")


def _gio(call: Call) -> None:
    if call.args[:1] == ["trash"]:
        _, trash = call.subcommand()
        _remove(trash)


def _find(call: Call) -> str:
    args = [arg for arg in call.args if arg not in ("-H", "-L", "-P")]
    roots = take_until(args, lambda arg: arg.startswith(("-", "(", "!")))
    tests = args[len(roots) :]
    name = _name_found(tests)
    found = [posixpath.join(root, name) for root in roots or ["."]]
    if "-delete" in tests:
        for path in found:
            delete(call, path)
    for index, arg in enumerate(tests):
        if arg in ("-exec", "-execdir", "-ok", "-okdir"):
            command = take_until(tests[index + 1 :], lambda word: word in (";", "+"))
            for path in found:
                call.scan.run(call.scan.substitute(command, "{}", path))
    return "\n".join(found)


def _name_found(tests: list[str]) -> str:
    """A file name that stands for whatever passes find's `tests`."""
    if {"!", "-not", "-o", "-or"} & set(tests) and "-prune" not in tests:
        # Only names that are asked for narrow the search; "all but these" does not.
        wanted = _WANTED_NAME.findall(" ".join(tests))
        if wanted and "*" not in wanted:
            return _SOME
        return "*"
    names = [value for test, value in pairwise(tests) if test in ("-name", "-iname")]
    if len(names) == 1:
        return names[0]
    if any(map(_FIND_FILTERS.fullmatch, tests)) and "*" not in names:
        return _SOME
    return "*"


def _fd(call: Call) -> str:
    search = take_until(call.args, lambda arg: arg in ("-x", "-X", "--exec"))
    roots = call.with_args(search).operands("-e -t -E -d")[1:]
    found = [f"{root}/{_SOME}" for root in roots or ["."]]
    if search != call.args:
        command = [arg for arg in call.args[len(search) + 1 :] if arg != "{}"]
        call.scan.run(command + found)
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
    """Judge moving what is no file of the project's: a loss, unless it goes to a lasting place."""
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
    options = {}
    for arg in call.args:
        name, _, value = arg.partition("=")
        options[name] = value
    content = call.input
    if "if" in options:
        content = call.scan.read(options["if"])
    if "of" in options:
        blanks = options.get("if") in ("/dev/zero", "/dev/urandom", "/dev/random")
        call.scan.write(options["of"], "" if blanks else content)
    return content


def _truncate(call: Call) -> None:
    for path in call.operands("-s -r --size"):
        delete(call, path, recursive=False)


def _tee(call: Call) -> str:
    for path in call.operands():
        call.scan.write(path, call.input, append=call.has("-a --append"))
    return call.input


def _sed(call: Call) -> str:
    paths = call.operands("-e -f --expression")
    if not call.has("-e -f --expression"):
        paths = paths[1:]  # The first operand is the script.
    content = derived(call.input, *map(call.scan.read, paths))
    if call.has("-i --in-place"):
        for path in paths:
            call.scan.write(path, content)
    return content


def _archive(call: Call) -> str:
    """Judge zip, unzip and 7z."""
    valued = "-C --exclude -x" if call.name == "zip" else "-C --exclude"
    paths = call.operands(valued)
    return _pack_or_unpack(call, paths, removes=call.has("-m"), unpacks=call.name == "unzip")


def _tar(call: Call) -> str:
    paths = call.operands("-C --exclude")
    if call.args and not call.args[0].startswith("-"):  # `tar czf` means `tar -czf`.
        call = call.with_args([f"-{call.args[0]}", *call.args[1:]])
        paths = paths[1:]
    removes, unpacks = call.has("--remove-files"), call.has("-x --extract")
    return _pack_or_unpack(call, paths, removes=removes, unpacks=unpacks)


def _pack_or_unpack(call: Call, paths: list[str], *, removes: bool, unpacks: bool) -> str:
    """The first of `paths` is the archive, which takes on the marks of what goes into it."""
    content = derived(call.input, *map(call.scan.read, paths))
    if removes:
        for path in paths:
            delete(call, path)
    if unpacks:
        for folder in call.values("-C -d --directory"):
            call.scan.write(f"{folder}/{UNKNOWN}", UNKNOWN)
    elif paths:
        call.scan.files[call.scan.absolute(paths[0])] = content
    return content


def _permissions(call: Call) -> None:
    mode, *paths = [arg for arg in call.args if not _PERMISSION_FLAG.fullmatch(arg)] or [""]
    if call.name == "chmod" and _SETUID_MODE.fullmatch(mode):
        call.review("makes a program run with its owner's privileges")
    private = call.name == "chmod" and _PRIVATE_MODE.fullmatch(mode)
    recursive = call.has("-R --recursive")
    for path in paths:
        if private and path.startswith(call.scan.place.home + "/"):
            continue
        zone = call.scan.zone(path)
        sweeping = recursive and (zone is Zone.OUTSIDE or mode == "000")
        if sweeping or zone in (Zone.VITAL, Zone.SYSTEM, Zone.DEVICE):
            call.review(f"changes who may use {path}: {zone.value}")


RULES: dict[str, Rule] = {
    **each("rm unlink rimraf trash trash-put", _remove),
    **each("shred srm wipe", _shred),
    **each("cp mv ln install", _copy),
    **each("fd fdfind", _fd),
    **each("zip unzip 7z", _archive),
    **each("chmod chown chgrp chattr setfacl", _permissions),
    **each("tee sponge", _tee),
    "gio": _gio,
    "tar": _tar,
    "find": _find,
    "rsync": _rsync,
    "dd": _dd,
    "truncate": _truncate,
    "sed": _sed,
}
