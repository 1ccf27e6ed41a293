"""A read-only IMAP server and an SMTP server on loopback, both with TLS and a login."""

import asyncio
import contextlib
import re
import socketserver
import ssl
import subprocess
import threading

from aiosmtpd.smtp import SMTP, AuthResult

USER, PASSWORD = "me@example.org", "app-password-1"


def certificate(folder):
    """Return a server's TLS context for 127.0.0.1, whose certificate is `folder / "cert"`."""
    names = "-subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
    command = f"openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert {names}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    return tls


class Imap(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.attach(secure=self.server.implicit)
            self.say("* OK ready")
            while line := self.read():
                self.server.commands.append(line)
                tag, verb, rest = re.match(r"(\S+) (?:UID )?(\w+) ?(.*)", line).groups()
                self.say(
                    f"{tag} {getattr(self, f'do_{verb}', lambda _: 'BAD no')(rest) or 'OK done'}"
                )
                if verb == "STARTTLS":
                    self.attach(secure=True)

    def attach(self, secure):
        if secure:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.lines = self.request.makefile("rb")

    def read(self):
        line = self.lines.readline().decode().rstrip()
        if literal := re.search(r"\{(\d+)\}$", line):
            self.say("+ go on")
            return line[: literal.start()] + self.lines.read(int(literal[1])).decode() + self.read()
        return line

    def say(self, text):
        self.request.sendall((text if isinstance(text, bytes) else text.encode()) + b"\r\n")

    def do_CAPABILITY(self, _):
        self.say("* CAPABILITY IMAP4rev1 STARTTLS")

    def do_STARTTLS(self, _):
        pass

    def do_LOGIN(self, rest):
        return None if rest.replace('"', "") == f"{USER} {PASSWORD}" else "NO wrong password"

    def do_LOGOUT(self, _):
        self.say("* BYE")

    def do_LIST(self, _):
        self.say('* LIST () "/" "Entw&APw-rfe"')

    def do_EXAMINE(self, rest):
        self.say(f"* {len(self.server.messages)} EXISTS")
        return "OK [READ-ONLY] done" if rest in ('"INBOX"', '"Entw&APw-rfe"') else "NO no folder"

    def do_SEARCH(self, rest):
        text = rest.partition("TEXT ")[2].strip('"').encode()
        found = [
            str(uid)
            for uid, (seen, data) in self.server.messages.items()
            if text in data and not (seen and "UNSEEN" in rest)
        ]
        self.say(" ".join(["* SEARCH", *found]))

    def do_FETCH(self, rest):
        size = int(re.search(r"BODY\.PEEK\[\]<0\.(\d+)>", rest)[1])
        for number, (uid, (seen, data)) in enumerate(self.server.messages.items(), 1):
            if str(uid) in rest.split()[0].split(","):
                flags, data = "\\Seen" * seen, data[:size]
                head = f"* {number} FETCH (UID {uid} FLAGS ({flags}) BODY[]<0> {{{len(data)}}}\r\n"
                self.say(head.encode() + data + b")")


@contextlib.contextmanager
def imap(tls, messages):
    """`messages` maps a UID to whether it was read, and its bytes."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Imap) as server:
        server.daemon_threads, server.implicit, server.commands = True, False, []
        server.tls, server.messages = tls, messages
        server.env = {
            "CHIMERA_IMAP_HOST": "127.0.0.1",
            "CHIMERA_IMAP_PORT": str(server.server_address[1]),
            "CHIMERA_EMAIL_USER": USER,
            "CHIMERA_EMAIL_PASSWORD": PASSWORD,
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Outbox:
    def __init__(self):
        self.sent = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.sent.append(envelope)
        return "250 OK"


def _authenticate(server, session, envelope, mechanism, given):
    return AuthResult(success=given == (USER.encode(), PASSWORD.encode()), handled=False)


@contextlib.contextmanager
def smtp(tls, *, implicit=False):
    """With `tls=None`, it offers no encryption."""
    loop, outbox = asyncio.new_event_loop(), Outbox()

    def protocol():
        options = {"auth_require_tls": False} if implicit or not tls else {"tls_context": tls}
        return SMTP(outbox, hostname="mail", authenticator=_authenticate, loop=loop, **options)

    listening = loop.create_server(protocol, "127.0.0.1", 0, ssl=tls if implicit else None)
    server = loop.run_until_complete(listening)
    outbox.env = {
        "CHIMERA_SMTP_HOST": "127.0.0.1",
        "CHIMERA_SMTP_PORT": str(server.sockets[0].getsockname()[1]),
        "CHIMERA_EMAIL_USER": USER,
        "CHIMERA_EMAIL_PASSWORD": PASSWORD,
    }
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield outbox
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.run_until_complete(asyncio.sleep(0.01))
        loop.close()
