"""Instance sizes, and the Kubernetes quantities in which people write them."""

import math
import operator
import re
from dataclasses import dataclass
from decimal import Decimal

from django.utils.translation import gettext as _

MIB, GIB = 1024**2, 1024**3
BINARY_UNITS = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTP", start=1)}
DECIMAL_UNITS = {letter: 1000**power for power, letter in enumerate("kMGTP", start=1)}
BYTE_UNITS = {"": 1} | {unit.lower(): scale for unit, scale in (BINARY_UNITS | DECIMAL_UNITS).items()}
NUMBER = r"(\d{1,18}(?:\.\d{0,9})?|\.\d{1,9})"
SMALLEST_AMOUNT = 4 * 1024**2
LARGEST_AMOUNT = 1024**6
MOST_MILLICORES = 10**9


@dataclass(frozen=True)
class Size:
    """CPU in millicores, memory and ephemeral storage in bytes. Zero asks for nothing."""

    cpu: int = 0
    memory: int = 0
    accelerators: int = 0
    storage: int = 0

    def __sub__(self, other: "Size") -> "Size":
        return Size(*map(operator.sub, self.amounts, other.amounts))

    def __mul__(self, count: int) -> "Size":
        return Size(self.cpu * count, self.memory * count, self.accelerators * count, self.storage * count)

    @property
    def amounts(self) -> tuple[int, int, int, int]:
        return self.cpu, self.memory, self.accelerators, self.storage


def parse_cpu(text: str) -> int:
    """Read `2`, `0.5` or `500m` as millicores."""
    match = re.fullmatch(NUMBER + r"\s*(m?)", text.strip())
    millicores = math.ceil(Decimal(match[1]) * (1 if match[2] else 1000)) if match else None
    if millicores is None or millicores > MOST_MILLICORES:
        raise ValueError(_("Write CPU as cores or millicores, such as 4, 0.5 or 500m."))
    return millicores


def parse_bytes(text: str) -> int:
    """Read `16Gi`, `500G` or `16 gib` as bytes."""
    match = re.fullmatch(NUMBER + r"\s*((?:[kmgtp]i?)?)b?", text.strip().lower())
    amount = math.ceil(Decimal(match[1]) * BYTE_UNITS[match[2]]) if match else None
    if amount is None or amount > LARGEST_AMOUNT:
        raise ValueError(_("Write an amount with its unit, such as 512Mi or 16Gi."))
    if 0 < amount < SMALLEST_AMOUNT:
        raise ValueError(_("That is only %(bytes)d bytes. Add a unit, as in 16Gi.") % {"bytes": amount})
    return amount


def format_cpu(millicores: int) -> str:
    return f"{millicores}m" if millicores % 1000 else str(millicores // 1000)


def format_bytes(amount: int) -> str:
    """Return the shortest exact Kubernetes quantity."""
    units = BINARY_UNITS | DECIMAL_UNITS
    exact = [f"{amount // scale}{unit}" for unit, scale in units.items() if amount % scale == 0]
    return min([str(amount), *exact], key=len)
