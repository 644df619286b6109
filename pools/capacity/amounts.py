"""Amounts by Kubernetes resource name. CPU is in millicores, and what is not named is zero."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from kubernetes.utils import parse_quantity

from pools.profiles.schema import ProfileSettings
from pools.sizes import Size

Amounts = dict[str, int]
CPU, MEMORY, STORAGE, PODS = "cpu", "memory", "ephemeral-storage", "pods"


def parse(quantities: Mapping[str, str]) -> Amounts:
    found = ((name, _number(text, 1000 if name == CPU else 1)) for name, text in quantities.items())
    return {name: amount for name, amount in found if amount}


def extras(profile: ProfileSettings) -> Amounts:
    """Return what an instance with cards asks for besides. A dry run reports a malformed quantity."""
    try:
        return parse(profile.extra_resources)
    except ValueError:
        return {}


def total(parts: Iterable[Amounts]) -> Amounts:
    summed: Counter[str] = Counter()
    for part in parts:
        summed.update(part)
    return dict(summed)


def largest(*parts: Amounts) -> Amounts:
    return {name: max(each.get(name, 0) for each in parts) for part in parts for name in part}


def least(one: Amounts, other: Amounts) -> Amounts:
    return {name: min(amount, other.get(name, 0)) for name, amount in one.items()}


def less(have: Amounts, taken: Amounts, times: int = 1) -> Amounts:
    return have | {name: have.get(name, 0) - amount * times for name, amount in taken.items()}


def room_for(have: Amounts, need: Amounts, at_most: int) -> int:
    """Return how many times `need` fits into `have`."""
    for name, amount in need.items():
        if (times := have.get(name, 0) // amount) < at_most:
            if times <= 0:
                return 0
            at_most = times
    return max(0, at_most)


def from_size(size: Size, accelerator: str) -> Amounts:
    named = zip((CPU, MEMORY, accelerator, STORAGE), size.amounts, strict=True)
    return {name: amount for name, amount in named if amount}


def to_size(amounts: Amounts, accelerator: str) -> Size:
    return Size(*(amounts.get(name, 0) for name in (CPU, MEMORY, accelerator, STORAGE)))


@lru_cache(maxsize=4096)
def _number(quantity: str, scale: int) -> int:
    return math.ceil(parse_quantity(quantity) * scale)
