"""The pet's needs, and how time and care change them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from chimera.errors import ChimeraError


@dataclass(frozen=True)
class Pet:
    name: str
    seen: float
    """When the levels were last brought up to date, in seconds since the epoch."""
    fullness: float = 70
    happiness: float = 70
    energy: float = 70

    @property
    def mood(self) -> str:
        needs = {"hungry": self.fullness, "tired": self.energy, "lonely": self.happiness}
        worst = min(needs, key=needs.__getitem__)
        if needs[worst] < 25:
            return worst
        return "happy" if self.happiness >= 70 else "content"

    def at(self, now: float) -> Pet:
        """Left alone, it grows hungry and lonely, and dozes."""
        hours = max(0, now - self.seen) / 3600  # A clock that was set back changes nothing.
        return replace(self._changed(-4 * hours, -2 * hours, 3 * hours), seen=now)

    def fed(self) -> Pet:
        return self._changed(30, 5, 0)

    def played(self) -> Pet:
        if self.energy < 20:
            raise ChimeraError(f"{self.name} is too tired to play. Try `chimera pet rest`.")
        return self._changed(-10, 25, -20)

    def rested(self) -> Pet:
        return self._changed(-5, 0, 40)

    def _changed(self, fullness: float, happiness: float, energy: float) -> Pet:
        def level(value: float) -> float:
            return min(100, max(0, value))

        return replace(
            self,
            fullness=level(self.fullness + fullness),
            happiness=level(self.happiness + happiness),
            energy=level(self.energy + energy),
        )
