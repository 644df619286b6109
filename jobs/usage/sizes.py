"""The size that an ended attempt's peaks suggest for each of its roles."""

import math
from collections.abc import Iterator
from typing import Any

from django.utils.translation import gettext as _

from jobs.models import Attempt, State, Why
from jobs.planning import Plan
from jobs.usage.findings import THROTTLED_SHARE
from pools import flavors
from pools.sizes import GIB, MIB, format_bytes, format_cpu

HEADROOM = 1.25
FEWEST_SECONDS = 10


def suggest_sizes(attempt: Attempt, plan: Plan, peaks: dict[str, dict]) -> Iterator[dict[str, Any]]:
    """Yield a size for each role. A peak that a limit cut off shows only that the limit was too low."""
    killed = {(each.pool, each.role) for each in attempt.instances.filter(reason_code=Why.OOM)}
    killed_inside = (attempt.diagnosed or {}).get("code") == Why.PROCESS_KILLED
    sizes = {(each.pool, each.role): each.size for each in plan.instances}
    for (pool, role), size in sizes.items():
        peak = peaks.get(f"{pool} {role}", {})
        if not {"cpu_cores", "memory_bytes"} <= peak.keys() or peak["seconds"] < FEWEST_SECONDS:
            continue
        limits = plan.resolved.pools[pool].limits.of(size)
        cpu = _rounded_up(1000 * HEADROOM * peak["cpu_cores"], 100, 1000)
        memory = _rounded_up(HEADROOM * peak["memory_bytes"], 128 * MIB, GIB)
        notes = []
        if peak["throttled"] >= THROTTLED_SHARE:
            cpu = max(cpu, 2 * limits.cpu)
            notes.append(_("It was throttled, so how much CPU it could use is not known."))
        if (pool, role) in killed or killed_inside:
            memory = max(memory, 2 * limits.memory)
            notes.append(_("It ran out of memory, so how much it needs is not known."))
        elif attempt.state != State.SUCCEEDED:
            notes.append(_("It did not run to its end, and may need more later."))
        found = {"pool": pool, "role": role, "cpu": format_cpu(cpu), "memory": format_bytes(memory)}
        words = _(
            "Role %(role)s in %(pool)s peaked at %(cores)s CPU and %(used)s. Try %(cpu)s CPU and %(memory)s."
        )
        used = {"cores": f"{peak['cpu_cores']:.2f}", "used": flavors.amount(int(peak["memory_bytes"]))}
        yield found | {"sentence": " ".join([words % (found | used), *notes])}


def _rounded_up(amount: float, small_step: int, step: int) -> int:
    step = step if amount > step else small_step
    return max(1, math.ceil(amount / step)) * step
