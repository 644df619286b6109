"""A container's requests and limits as one size, with its accelerators counted in the pool's."""

import re
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from jobs.importers.context import Context
from jobs.importers.tree import Node, take_all

AMOUNTS = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "ephemeral_storage"}
ACCELERATOR = re.compile(r"[^/]+/([gnpt]pu|dcu|mlu|gaudi|neuron|(mig-|ascend\d|gpu\.)[\w.-]+)", re.IGNORECASE)
EXPONENT = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?[eE]\+?[0-9]{1,2}")


def container_to_resources(container: Node, context: Context) -> dict[str, Any]:
    requests, limits = (container.at("resources", key).fields() for key in ("requests", "limits"))
    size: dict[str, Any] = {}
    for name, node in (requests | limits).items():
        is_card = name == context.pool.profile.accelerator or ACCELERATOR.fullmatch(name)
        if name in AMOUNTS and node and not context.notes.unfilled(node):
            amount = node.word()
            size[AMOUNTS[name]] = f"{Decimal(amount):f}" if EXPONENT.fullmatch(amount) else amount
            if name not in limits or requests.get(name, node).word() != amount:
                message = _("%(name)s is %(amount)s, as both the request and the limit.")
                context.notes.add(message, node, name=name, amount=amount)
        elif is_card and "accelerators" not in size:
            if count := context.notes.number(node):
                size["accelerators"] = count
                note_other_cards(name, node, context)
        elif name in context.pool.profile.extra_resources:
            context.notes.add(_("%(name)s is provided by the pool."), node, name=name)
        elif node and name not in AMOUNTS:
            context.notes.add(_("%(name)s was left out: the pool does not offer it."), node, name=name)
        take_all([node, requests.get(name, node)])
    return size


def note_other_cards(asked: str, node: Node, context: Context) -> None:
    pool, offered = context.pool, context.pool.profile.accelerator
    if offered and offered != asked:
        message = _("%(asked)s became the pool's %(offered)s. The image must suit that hardware.")
        context.notes.add(message, node, asked=asked, offered=offered)
    elif not offered and pool.name and not pool.local:
        message = _("Pool %(pool)s has no accelerators. Choose another, or set the cards to 0.")
        context.notes.add(message, node, pool=pool.name)
