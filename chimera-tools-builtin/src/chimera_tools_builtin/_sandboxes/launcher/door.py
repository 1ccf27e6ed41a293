"""Usage: door.py DESCRIPTOR COMMAND...

Runs inside a sandbox, and hands Chimera sockets of the sandbox's own network. It first sends that
network's name. Each byte that it then gets is an address family, or 0 to begin the command.
"""

import os
import signal
import socket
import sys


def network_name() -> str:
    """Name this process's network. Only Linux has more than one."""
    return os.readlink("/proc/self/ns/net") if sys.platform == "linux" else "the machine's"


def serve(chimera: socket.socket) -> None:
    """Answer until a 0 comes, or Chimera hangs up."""
    while family := int.from_bytes(chimera.recv(1)):
        try:
            with socket.socket(family) as made:
                socket.send_fds(chimera, [b"."], [made.fileno()])
        except OSError:
            chimera.send(b".")


def main(descriptor: int, argv: list[str]) -> None:
    with socket.socket(fileno=descriptor) as chimera:
        chimera.send(network_name().encode())
        serve(chimera)
        # It goes on in an orphan, so that the command has no child that it did not start.
        if os.fork() == 0:
            try:
                if os.fork() == 0:
                    os.closerange(0, 3)
                    serve(chimera)
            finally:
                os._exit(0)
        os.wait()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
