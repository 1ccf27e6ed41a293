"""What `chimera.conversation` asks of its driver."""

from chimera_conversation._engine.conversation import Engine
from chimera_conversation._engine.deleting import delete_thread
from chimera_conversation._engine.turn import StoredTurn

__all__ = ["Engine", "StoredTurn", "delete_thread"]
