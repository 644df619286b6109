"""Why a job waits: stored as a code and numbers, and worded for whoever asks."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.template.defaultfilters import filesizeformat
from django.utils.text import get_text_list
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from jobs.admission.fit import Demand, Spaces, fits, pack
from pools.sizes import format_bytes, format_cpu

RESOURCES = ("accelerators", "cpu", "memory", "storage")
SENTENCES = {
    "not_granted": _("Pool %(pool)s is no longer granted to this workspace."),
    "unreachable": _("Pool %(pool)s cannot be reached."),
    "quota": _(
        "The workspace's quota in pool %(pool)s is full: %(held)d of %(quota)d cards are in use, "
        "and this job needs %(cards)d."
    ),
    "behind": _("Room in pool %(pool)s is being kept for a job that is ahead of this one."),
    "settling": _("Pool %(pool)s is placing another job's instances first."),
    "port": _("Port %(port)d is in use, and the job shares its network with others."),
    "no_nodes": _("Pool %(pool)s has no node that takes jobs."),
    "cpu": _(
        "In pool %(pool)s it needs %(count)d × %(need)s CPU; "
        "there is room for %(room)d, and the freest node has %(most)s."
    ),
    "memory": _(
        "In pool %(pool)s it needs %(count)d × %(need)s of memory; "
        "there is room for %(room)d, and the freest node has %(most)s."
    ),
    "storage": _(
        "In pool %(pool)s it needs %(count)d × %(need)s of ephemeral storage; "
        "there is room for %(room)d, and the freest node has %(most)s."
    ),
    "nodes": _("In pool %(pool)s it needs %(count)d nodes, one for each instance; %(room)d can take one."),
    "room": _(
        "In pool %(pool)s it needs room for %(count)d instances of its size; there is room for %(room)d."
    ),
}


@dataclass(frozen=True)
class Cause:
    code: str
    values: dict[str, Any]

    @property
    def sentence(self) -> str:
        return (
            cards_sentence(**self.values)
            if self.code == "accelerators"
            else SENTENCES[self.code] % self.values
        )


def no_room(pool: str, demand: Demand, spaces: Spaces) -> Cause:
    """Name the first resource that is short by itself, or else their combination."""
    if not spaces:
        return Cause("no_nodes", {"pool": pool})
    values = {"pool": pool, "count": demand.count, "room": demand.count - pack(demand, spaces)[1]}
    apart = sum(group.count for group in demand.groups if group.apart)
    if apart > len(spaces):
        return Cause("nodes", values | {"count": apart, "room": len(spaces)})
    for resource in RESOURCES:
        need = max(getattr(group.size, resource) for group in demand.groups)
        if need and not fits(demand.only(resource), spaces):
            free = [max(0, getattr(space.size, resource)) for space in spaces.values()]
            if resource == "accelerators":
                return cards_cause(pool, demand, need, free)
            if resource == "cpu":
                return Cause(resource, values | {"need": format_cpu(need), "most": format_cpu(max(free))})
            return Cause(resource, values | {"need": format_bytes(need), "most": filesizeformat(max(free))})
    return Cause("room", values)


def cards_cause(pool: str, demand: Demand, cards: int, free: list[int]) -> Cause:
    groups = [group for group in demand.groups if group.size.accelerators]
    values = {
        "pool": pool,
        "count": sum(group.count for group in groups),
        "cards": cards,
        "whole_nodes": groups[0].apart or 2 * cards > max(free) > 0,
        "free": [list(pair) for pair in sorted(Counter(filter(None, free)).items(), reverse=True)],
    }
    return Cause("accelerators", values)


def cards_sentence(pool: str, count: int, cards: int, whole_nodes: bool, free: list[list[int]]) -> str:
    amount = ngettext("%(cards)d free card", "%(cards)d free cards", cards) % {"cards": cards}
    if whole_nodes:
        need = ngettext("%(count)d node with %(amount)s", "%(count)d nodes with %(amount)s", count)
        have = [
            ngettext("%(nodes)d has %(cards)d", "%(nodes)d have %(cards)d", nodes) for _cards, nodes in free
        ]
    else:
        need = gettext("%(count)d × %(amount)s")
        have = [
            ngettext("%(nodes)d node has %(cards)d", "%(nodes)d nodes have %(cards)d", nodes)
            for _cards, nodes in free
        ]
    parts = [part % {"cards": pair[0], "nodes": pair[1]} for part, pair in zip(have, free, strict=True)]
    return gettext("In pool %(pool)s it needs %(need)s; %(have)s.") % {
        "pool": pool,
        "need": need % {"count": count, "amount": amount},
        "have": get_text_list(parts, gettext("and")) or gettext("none is free"),
    }
