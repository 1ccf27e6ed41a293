"""Calls that only POSIX has stay in `chimera.posix`."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# What solve injects into a check runs in the project's interpreter, which cannot import Chimera.
EXEMPT = re.compile(r"/chimera/posix\.py$|/chimera_tools_builtin/_sandboxes/|/_evidence/injected/")
POSIX_ONLY = re.compile(
    r"(fcntl|termios|tty|pty|resource|pwd|grp|syslog|signal)(\..*)?"
    r"|os\.(kill|killpg|fork\w*|(get|set)(e|re|res)?[ug]id|(get|set)(sid|pgid|pgrp)|[lf]?chown"
    r"|fchmod|mkfifo|mknod|pread|pwrite|uname|nice|wait[34]?|waitid|sysconf|statvfs|fdatasync|sync"
    r"|openpty|getloadavg|sched_\w+|posix_\w+|O_(NOFOLLOW|NONBLOCK|DIRECTORY|CLOEXEC|PATH))"
    r"|socket\.AF_UNIX|.*\.((add|remove)_(signal_handler|reader|writer)|\w+_unix_\w+)"
    r"|(start_new_session|pass_fds|preexec_fn|process_group)="
)


def posix_calls(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            owner = getattr(node.value, "id", "")
            names.append(f"{owner if owner in ('os', 'socket') else '_'}.{node.attr}")
        elif isinstance(node, ast.keyword):
            names.append(f"{node.arg}=")
    return list(filter(POSIX_ONLY.fullmatch, names))


@pytest.mark.parametrize(
    "source",
    [
        "import fcntl",
        "from signal import SIGKILL",
        "from os import killpg",
        "os.geteuid()",
        "get_running_loop().add_signal_handler(1, f)",
        "Popen(a, start_new_session=True)",
    ],
)
def test_the_rule_sees_each_way_to_make_such_a_call(source):
    assert len(posix_calls(source)) == 1


def test_only_the_seam_and_the_linux_sandboxes_make_them():
    sources = [p for p in CHECKOUT.glob("chimera-*/src/**/*.py") if not EXEMPT.search(p.as_posix())]
    found = {str(path.relative_to(CHECKOUT)): posix_calls(path.read_bytes()) for path in sources}
    assert len(found) > 100
    assert {path: calls for path, calls in found.items() if calls} == {}


def test_without_the_posix_modules_light_commands_work_and_the_rest_say_why(server):
    server.add("hello")
    program = (
        "import sys; sys.modules.update(fcntl=None, termios=None, resource=None, pwd=None)\n"
        "from chimera.cli import main; main(sys.argv[1:])"
    )

    def run(*arguments, typed=""):
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, input=typed, capture_output=True, text=True)

    assert run("run", "hi").stdout == "hello\n"
    assert "On Windows, run Chimera in WSL" in run("chat", typed="hi\n").stderr
