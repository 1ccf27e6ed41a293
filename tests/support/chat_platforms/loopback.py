"""Keeps a client library from falling back on its platform's real address.

Run as a script, this is `chimera` under the same guard.
"""

import socket

_look_up = socket.getaddrinfo
refused = []


def getaddrinfo(host, *arguments, **options):
    """Every real address begins as a name, and here no name but loopback's resolves."""
    if host not in ("127.0.0.1", b"127.0.0.1"):
        refused.append(host)
        raise socket.gaierror(f"{host!r} is off loopback")
    return _look_up(host, *arguments, **options)


if __name__ == "__main__":
    from chimera._cli.main import main

    socket.getaddrinfo = getaddrinfo
    main()
