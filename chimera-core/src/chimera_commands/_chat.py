"""`chimera chat` and `chimera assist`."""

from chimera.chat import command
from chimera_commands._repl import converse

chat = command(
    converse, "Hold a conversation that is saved as a thread. The newest resumes; see /help."
)
assist = command(
    converse,
    "Chat with the cascade, profile and memory on. Only --session keeps a thread.",
    assistant=True,
)
