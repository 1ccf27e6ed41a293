"""Programs whose effect is that of the command they are given."""

from __future__ import annotations

import re
import shlex

from chimera_guard._analyser.call import Call, Rule, each, first
from chimera_guard._analyser.marks import SECRET, UNKNOWN
from chimera_guard._analyser.places import Zone

# program: (flags that take a value, operands that come before the command)
_PREFIXES = {
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group", 0),
    "doas": ("-u -C", 0),
    "pkexec": ("--user", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-f -o", 0),
    "exec": ("-a", 0),
    "strace": ("-e -o -p -s", 0),
    "sshpass": ("-p -f", 0),
    "nsenter": ("-t", 0),
    "npx": ("-p --package", 0),
    "uvx": ("--from --with -p --python", 0),
    "systemd-run": ("-u -p --unit", 0),
    **dict.fromkeys(["chroot", "taskset", "chrt", "flock"], ("-w", 1)),
    **dict.fromkeys(["nohup", "setsid", "builtin", "busybox", "toybox", "unshare"], ("", 0)),
    **dict.fromkeys(["bunx", "caffeinate", "unbuffer", "fakeroot", "xvfb-run", "ltrace"], ("", 0)),
    **dict.fromkeys(["proxychains", "torsocks", "firejail", "valgrind", "coproc"], ("", 0)),
}
_CONTAINER_VALUED = (
    "-e --env -v --volume -p --publish -w --workdir -u --user --name --network --mount --env-file "
    "--entrypoint --platform -m --memory --cpus --gpus -l --label --restart --cap-add"
)
_HIDDEN_POWERSHELL = re.compile(r"\b(iex|invoke-expression)\b| -e(nc\w*)? ", re.I)
_WHOLE_VARIABLE = re.compile(r"\$\{?(?!HOME|PWD)(?P<name>\w+)\}?(?![\w/])")


def _prefix(call: Call) -> str:
    valued, skipped = _PREFIXES.get(call.name, ("", 0))
    if call.name in ("sudo", "doas", "pkexec"):
        call.warn("runs with raised privileges")
    command = call.after_flags(valued)[skipped:]
    if command[:1] == ["-c"] or (call.name == "sudo" and not command):
        return call.scan.script(" ".join(command[1:]) or call.input)
    return _with_variables(call, command)


def _with_variables(call: Call, command: list[str]) -> str:
    """Judge a command that may begin with `NAME=value` words."""
    with call.scan.subshell():
        while command and re.match(r"\w+=", command[0]):
            name, _, value = command.pop(0).partition("=")
            call.scan.variables[name] = value
        return call.scan.run(command, call.stdin)


def _env(call: Call) -> str:
    command = call.after_flags("-u -C -S --unset --chdir")
    options = call.before(command)
    with call.scan.subshell():
        for folder in options.values("-C --chdir"):
            call.scan.cwd = call.scan.absolute(folder)
        if split := options.values("-S --split-string"):
            return call.scan.script(" ".join([*split, shlex.join(command)]), call.stdin)
        if not command:  # It prints the environment.
            return UNKNOWN + SECRET
        return _with_variables(call, command)


def _command(call: Call) -> str:
    if call.args[:1] in (["-v"], ["-V"]):
        return " ".join(call.args[1:])
    return call.scan.run(call.after_flags(), call.stdin)


def _shell(call: Call) -> str:
    operands = call.after_flags("-o -O --rcfile")
    options = call.before(operands)
    with call.scan.subshell():
        if options.has("-c") and operands:
            arguments = {str(i): value for i, value in enumerate(operands[1:])}
            call.scan.variables |= arguments | {"@": " ".join(operands[2:]) or UNKNOWN}
            return call.scan.script(operands[0], call.stdin)
        if options.has("-n"):
            return ""
        if operands and not options.has("-s") and operands[0] != "/dev/stdin":
            return _source(call.with_args(operands))
        return call.scan.script(call.input)


def _source(call: Call) -> str:
    path = first(call.args)
    if path == "/dev/stdin":
        return call.scan.script(call.input)
    if path.startswith("/dev/fd/"):
        return call.scan.script(call.scan.read(path))
    call.scan.execute_file(path)
    return UNKNOWN


def _joined(call: Call) -> str:
    """Programs that join their arguments and give them to a shell."""
    return call.scan.script(" ".join(call.after_flags("-n --interval")), call.stdin)


def _given_by_flag(call: Call) -> None:
    """Programs that take a script after a flag, or else on their input."""
    for script in call.values("-c --command -a --args /c /C -Command") or [call.input]:
        with call.scan.subshell(remote=call.name == "ansible"):
            call.scan.script(script)
    if call.name == "ansible" and any("state=absent" in arg for arg in call.args):
        call.review("removes something from other machines")
    if call.name in ("powershell", "pwsh") and _HIDDEN_POWERSHELL.search(" " + " ".join(call.args)):
        call.review("runs code that cannot be read here")


def _on_other_machines(call: Call) -> None:
    with call.scan.subshell(remote=True):
        for arg in call.args:
            if " " in arg:
                call.scan.script(arg)


def _deferred(call: Call) -> None:
    """Commands that are stored now and run later."""
    for arg in call.operands("-t -s -S -n"):
        if " " not in arg:
            continue
        if call.name == "alias":
            call.scan.script(arg.partition("=")[2])
        else:
            call.scan.script(arg)


def _trap(call: Call) -> None:
    def resolve(variable: re.Match[str]) -> str:
        if variable["name"] in call.scan.variables:
            return variable[0]
        # A variable that is set only later is, by convention, the temporary folder to clear.
        return "/tmp/later"

    for arg in call.operands("-t -s -S -n"):
        if " " in arg:
            call.scan.script(_WHOLE_VARIABLE.sub(resolve, arg))


def _invoke_expression(call: Call) -> str:
    return call.scan.script(" ".join(call.args) or call.input)


def _xargs(call: Call) -> str:
    command = call.after_flags("-n -I -P -L -d -a -s -E -j --max-args --max-procs") or ["echo"]
    items = (call.input or UNKNOWN).split()
    if ":::" in command:  # GNU parallel takes its items after this.
        split = command.index(":::")
        command, items = command[:split], command[split + 1 :]
    hole = first(call.values("-I"), "{}")
    if not any(hole in word for word in command):
        return call.scan.run(command + items)
    output = ""
    for item in items:
        output += call.scan.run(call.scan.substitute(command, hole, item))
    return output


def container(call: Call, fresh: bool) -> str:
    """Judge `docker run` or `docker exec`: what is mounted, then the command inside."""
    rest = call.after_flags(_CONTAINER_VALUED)
    options = call.before(rest)
    mounts = [mount.partition(":")[0] for mount in options.values("-v --volume")]
    if options.has("--privileged") or any(
        call.scan.zone(path) is Zone.VITAL or path.endswith("docker.sock") for path in mounts
    ):
        call.review("gives a container control of this machine")
    with call.scan.subshell(remote=not fresh):
        return call.scan.run(rest[1:], call.stdin)


RULES: dict[str, Rule] = {
    **dict.fromkeys(_PREFIXES, _prefix),
    **each("sh bash zsh dash ksh ash fish csh tcsh", _shell),
    **each("source .", _source),
    **each("eval watch", _joined),
    **each("iex invoke-expression", _invoke_expression),
    **each("su runuser script at batch ansible powershell pwsh cmd", _given_by_flag),
    **each("alias tmux screen hyperfine", _deferred),
    **each("salt salt-call pssh parallel-ssh pdsh clush", _on_other_machines),
    **each("xargs parallel", _xargs),
    "trap": _trap,
    "env": _env,
    "command": _command,
}
