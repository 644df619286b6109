"""Flavors as the wizard offers them, and as a pool's nodes suggest them."""

from collections import defaultdict
from dataclasses import astuple, dataclass, replace

from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from pools.capacity import PoolNode, amounts
from pools.capacity.amounts import PODS
from pools.capacity.packing import count_fitting, requests_of
from pools.capacity.usage import Usage, usage
from pools.models import Flavor, Pool
from pools.models.pool import Gang
from pools.profiles.schema import UNITS
from pools.sizes import GIB, MIB, Size

CPU_ONLY_SHARES = (8, 4, 2, 1)


@dataclass(frozen=True)
class Offer:
    flavor: Flavor
    free: int | None  # Instances that would start now; None where the nodes are unknown.
    fits: bool  # Whether any node could ever hold one.

    @property
    def summary(self) -> str:
        return describe(self.flavor.size, self.flavor.pool.unit)

    @property
    def price(self) -> str:
        """With two decimals, or more if it has them. Empty if it has no price."""
        price = self.flavor.price
        return "" if price is None else f"{price:,.4f}".removesuffix("0").removesuffix("0")


def offers(pool: Pool, now: Usage | None = None) -> list[Offer]:
    now = now or usage(pool)
    profile = pool.profile.settings
    when_empty = [amounts.less(node.allocatable, node.system_requests) | {PODS: 1} for node in now.nodes]

    def ever_fits(size: Size) -> bool:
        return not when_empty or count_fitting(requests_of(size, profile), when_empty) > 0

    return [Offer(flavor, now.room_for(flavor.size), ever_fits(flavor.size)) for flavor in pool.flavors.all()]


def heading(unit: str) -> str:
    return capfirst(_("%(unit)ss") % {"unit": unit})


def describe(size: Size, unit: str) -> str:
    """Return what an instance gets, such as “8 GPUs · 60 CPU · 480 GiB”."""
    cards = ngettext("%(count)s %(unit)s", "%(count)s %(unit)ss", size.accelerators)
    parts = [
        size.accelerators and cards % {"count": size.accelerators, "unit": unit},
        size.cpu and _("%s CPU") % cores(size.cpu),
        size.memory and amount(size.memory),
        size.storage and _("%s disk") % amount(size.storage),
    ]
    return " · ".join(part for part in parts if part) or _("No reservation")


def cores(millicores: int) -> str:
    return f"{millicores / 1000:.3f}".rstrip("0").rstrip(".")


def amount(size: int) -> str:
    scale, unit = (GIB, "GiB") if abs(size) >= GIB or not size else (MIB, "MiB")
    return f"{size / scale:.1f}".removesuffix(".0") + f"\N{NO-BREAK SPACE}{unit}"


def suggestions(pool: Pool, nodes: list[PoolNode]) -> list[Flavor]:
    """Return unsaved flavors that divide each kind of node evenly, less what its system pods take."""
    profile = pool.profile.settings
    legal = {*profile.card_counts, *profile.distributed_card_counts}
    rooms = _rooms(nodes)
    sizes: list[Size] = []
    for room in [room for room in rooms if room.accelerators] or rooms:
        if cards := room.accelerators:
            counts = legal if profile.card_counts else {cards, *(2**n for n in range(cards.bit_length()))}
            sizes += [_share(room, count, cards, count) for count in sorted(counts) if count <= cards]
        else:
            sizes += [_share(room, 1, parts, 0) for parts in CPU_ONLY_SHARES]
    if Gang.KUEUE in pool.add_ons:  # It admits only what a ClusterQueue covers, and few cover storage.
        sizes = [replace(size, storage=0) for size in sizes]
    existing = list(pool.flavors.all())
    names = {flavor.name.lower() for flavor in existing}
    found = []
    for size in dict.fromkeys(sizes):
        name = _name(size, UNITS.get(profile.vendor, "acc").lower())
        if size.cpu and size.memory and name not in names and all(size != each.size for each in existing):
            names.add(name)
            found.append(Flavor(pool=pool, name=name, **vars(size)))
    return found


def _rooms(nodes: list[PoolNode]) -> list[Size]:
    """Return what each kind of node has for jobs.

    Like nodes differ by a few megabytes, so the smallest counts.
    """
    kinds = defaultdict(list)
    for node in nodes:
        if node.obstacle != "tainted":
            kind = (node.total.accelerators, round(node.total.cpu / 1000), node.total.memory.bit_length())
            kinds[kind].append(astuple(node.total - node.system))
    return [Size(*(max(0, min(each)) for each in zip(*kinds[kind], strict=True))) for kind in sorted(kinds)]


def _share(room: Size, parts: int, whole: int, cards: int) -> Size:
    cpu, memory, storage = (have * parts // whole for have in (room.cpu, room.memory, room.storage))
    return Size(
        cpu=cpu - cpu % (1000 if cpu >= 4000 else 50),
        memory=memory - memory % (GIB if memory >= 8 * GIB else GIB // 2 if memory >= GIB else 128 * MIB),
        accelerators=cards,
        storage=storage - storage % GIB,
    )


def _name(size: Size, unit: str) -> str:
    cards = f"{size.accelerators}{unit}-" if size.accelerators else ""
    return f"{cards}{cores(size.cpu)}cpu-{size.memory / GIB:g}gi"
