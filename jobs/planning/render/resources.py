"""A container's requests and limits."""

from jobs.planning.render.objects import Manifest, filled
from pools.capacity import amounts
from pools.profiles.schema import ProfileSettings
from pools.sizes import Size, format_bytes, format_cpu
from pools.snapshot import PoolSnapshot

LEAST_INIT_LIMITS = Size(cpu=1000, memory=512 * 1024**2)


def training_resources(size: Size, pool: PoolSnapshot) -> Manifest:
    return _resources(pool.limits.requests_of(size), pool.limits.of(size), pool.profile)


def total_resources(sizes: list[Size], pool: PoolSnapshot) -> Manifest:
    """Return the requests and the limits of several instances together."""
    each = [training_resources(size, pool) for size in sizes]
    return {part: _summed([resources.get(part, {}) for resources in each]) for part in ("requests", "limits")}


def init_resources(size: Size, pool: PoolSnapshot) -> Manifest:
    """Request what the training container does. That costs nothing: a pod is charged the larger of both."""
    cpu, memory, *_others = pool.limits.of(size).amounts
    limits = Size(cpu and max(cpu, LEAST_INIT_LIMITS.cpu), memory and max(memory, LEAST_INIT_LIMITS.memory))
    requests = Size(*pool.limits.requests_of(size).amounts[:2])
    # A LimitRange that allows the training container's limits may not allow higher ones.
    return _resources(requests, Size(cpu, memory) if pool.limits.requests != Size() else limits, pool.profile)


def _resources(requested: Size, limited: Size, profile: ProfileSettings) -> Manifest:
    limits = _quantities(limited, profile)
    # Kubernetes takes a limit for the request, unless the request is spelled out.
    return filled(requests=dict.fromkeys(limits, "0") | _quantities(requested, profile), limits=limits)


def _quantities(size: Size, profile: ProfileSettings) -> dict[str, str]:
    quantities = filled(
        cpu=size.cpu and format_cpu(size.cpu),
        memory=size.memory and format_bytes(size.memory),
        **{"ephemeral-storage": size.storage and format_bytes(size.storage)},
    )
    if size.accelerators:
        quantities |= {profile.accelerator: str(size.accelerators), **profile.extra_resources}
    return quantities


def _summed(parts: list[dict[str, str]]) -> dict[str, str]:
    summed = {name: 0 for part in parts for name in part} | amounts.total(map(amounts.parse, parts))
    return {name: f"{amount}m" if name == amounts.CPU else str(amount) for name, amount in summed.items()}
