"""A third party's transport, and gateways as processes of their own that have it installed.

A message is a file in `$MAILBOX/in`, and removing the file acknowledges it.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from chimera import files, hookimpl
from chimera.transports import Incoming, Sender, Transport, access_settings
from server_kit import until


class Mailbox(Transport):
    name = "mailbox"

    def __init__(self, folder):
        self.folder = Path(folder)

    def missing(self, *, receiving):
        return []

    async def listen(self, inbox):
        inbox.connected()
        while True:
            for file in sorted((self.folder / "in").iterdir()):
                chat, text = json.loads(file.read_text())
                sender = Sender("ann")
                await inbox.deliver(Incoming(id=file.name, chat_id=chat, sender=sender, text=text))
                file.unlink()
            await asyncio.sleep(0.02)

    def parts(self, text):
        return [text]

    async def post(self, chat_id, part, *, reply_to="", buttons=()):
        files.append_record(self.folder / "out", {"chat": chat_id, "text": part})

    def put(self, id, chat, text):
        files.write_atomic(self.folder / "draft", json.dumps([chat, text]))
        (self.folder / "draft").replace(self.folder / "in" / id)

    def replies(self):
        return [(r["chat"], r["text"]) for r in files.read_records(self.folder / "out")]

    def install(self):
        """Lay the plugin out as an installed distribution, and return the settings that use it."""
        info = self.folder / "mailbox_transport-1.dist-info"
        for folder in (info, self.folder / "in"):
            folder.mkdir(parents=True)
        (info / "METADATA").write_text("Name: mailbox-transport\nVersion: 1\n")
        entry = "[chimera.plugins]\nmailbox = mailbox_transport [transports, settings]\n"
        (info / "entry_points.txt").write_text(entry)
        path = os.pathsep.join([str(self.folder), str(Path(__file__).parent)])
        return {"PYTHONPATH": path, "MAILBOX": str(self.folder), "CHIMERA_MAILBOX_ALLOW": "ann"}


@hookimpl
def chimera_transports():
    return [Mailbox(os.environ["MAILBOX"])]


@hookimpl
def chimera_settings():
    return list(access_settings("mailbox"))


class Served:
    """`chimera serve` on a free port."""

    def __init__(self, log, *flags, env=None):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "chimera", "serve", "--port", "0", *flags],
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def log(self):
        return self._log.read_text()

    async def address(self):
        def found():
            assert self.process.poll() is None, self.log
            return re.search(r"Listening on (\S+)\n", self.log)

        return (await until(found))[1]

    def kill(self):
        self.process.kill()
        self.process.wait()
