"""`chimera chat`."""

from chimera import chat
from chimera._cli.repl import converse

command = chat.command(
    converse, "Hold a conversation that is saved as a thread. The newest resumes; see /help."
)
