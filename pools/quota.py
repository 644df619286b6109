"""What counts against a quota, and the most that may."""

from typing import NamedTuple


class Charge(NamedTuple):
    """CPU is in millicores, and memory in bytes."""

    cards: int = 0
    cpu: int = 0
    memory: int = 0

    def plus(self, other: "Charge") -> "Charge":
        return Charge(self.cards + other.cards, self.cpu + other.cpu, self.memory + other.memory)


class Quota(NamedTuple):
    """None sets no limit."""

    cards: int | None = None
    cpu: int | None = None
    memory: int | None = None

    def applies_to(self, asked: Charge) -> bool:
        return any(more and limit is not None for limit, more in zip(self, asked, strict=True))

    def exceeded(self, held: Charge, asked: Charge) -> str:
        """Return the first resource of which `asked` would go past the quota, or an empty string."""
        for name, limit, have, more in zip(self._fields, self, held, asked, strict=True):
            if more and limit is not None and have + more > limit:
                return name
        return ""
