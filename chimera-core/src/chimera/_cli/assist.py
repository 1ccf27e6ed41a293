"""`chimera assist`."""

from chimera import chat
from chimera._cli.repl import converse

command = chat.command(
    converse,
    "Chat with the cascade, profile and memory on. Only --session keeps a thread.",
    assistant=True,
)
