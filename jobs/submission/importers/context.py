"""The pool that a file is matched to, and the notes taken on the way."""

import re
import statistics
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from accounts.access import Role, workspaces_for
from accounts.models import User, Workspace
from jobs.planning import invalid
from jobs.submission.importers.notes import Notes
from jobs.submission.importers.tree import YamlNode
from jobs.submission.preflight.targets import find_workspace
from pools import capacity
from pools.access import pools_for
from pools.models import Pool
from pools.snapshot import PoolSnapshot

ASKS_FOR_CARDS = re.compile(r"/(gpu|ppu|npu|ascend)|--gpus|gres[= ]gpu|#SBATCH +(?-i:-G)", re.IGNORECASE)
USES_CARDS = re.compile(
    r"gpu|cuda|nccl|hccl|nvidia|nvcr|torchrun|torch\.distributed|deepspeed", re.IGNORECASE
)


@dataclass
class Context:
    pool: PoolSnapshot  # Nameless and bare where the user has none.
    workspace: str = ""
    notes: Notes = field(default_factory=Notes)
    cards_of_a_node: int = 0  # Of the pool's most common kind of node, where that is known.
    # The file's other documents, by kind and name.
    objects: dict[tuple[str, str], YamlNode] = field(default_factory=dict)


def choose_pool(user: User, text: str, pool: str, workspace: str, notes: Notes) -> Context:
    """Return the named pool, or else the cluster that best suits the file.

    The local pool is used only by name: a command written for a container could harm this machine.
    """
    offers = [(each, found) for each in usable_workspaces(user, workspace) for found in pools_for(user, each)]
    if pool:
        offers = [offer for offer in offers if offer[1].name == pool]
        if not offers:
            raise invalid("pool", _("You have no pool “%(pool)s”."), pool=pool)
    else:
        offers = [offer for offer in offers if not offer[1].local and not offer[1].closed]
    if not offers:
        notes.add(_("You have no open cluster pool, so none is chosen and no volume could be matched."))
        return Context(PoolSnapshot(name=""), workspace, notes)
    wants_cards = bool(ASKS_FOR_CARDS.search(text) or ("--exclusive" in text and USES_CARDS.search(text)))
    chosen_workspace, chosen = max(offers, key=lambda offer: suitability(offer[1], text, wants_cards))
    if not pool or (len(offers) > 1 and not workspace):
        message = _("Volumes and accelerators were matched to pool %(pool)s, in workspace %(workspace)s.")
        notes.add(message, pool=chosen.name, workspace=chosen_workspace.name)
    return Context(chosen.snapshot(chosen_workspace), chosen_workspace.name, notes, cards_of_a_node(chosen))


def cards_of_a_node(pool: Pool) -> int:
    counts = [node.total.accelerators for node in capacity.layout(pool) or () if node.obstacle != "tainted"]
    if known := list(filter(None, counts)):
        return max(statistics.multimode(known))
    return max(pool.flavors.values_list("accelerators", flat=True), default=0)


def usable_workspaces(user: User, name: str) -> list[Workspace]:
    own = [] if name else list(workspaces_for(user, Role.MEMBER))
    return own or [find_workspace(user, name)]


def suitability(pool: Pool, text: str, wants_cards: bool) -> tuple[bool, ...]:
    profile = pool.profile.settings
    named = bool(profile.accelerator) and profile.accelerator in text
    return named, bool(profile.accelerator) == wants_cards, pool.reachable, profile.vendor == "nvidia"
