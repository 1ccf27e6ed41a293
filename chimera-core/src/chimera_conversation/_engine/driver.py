"""What `chimera.conversation` asks of its driver."""

from chimera_conversation._engine.conversation import Engine as Conversation
from chimera_conversation._engine.deleting import delete_thread
from chimera_conversation._engine.turn import StoredTurn

__all__ = ["Conversation", "StoredTurn", "delete_thread"]
