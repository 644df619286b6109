"""All that differs between running in a Kubernetes pool and on the console's own machine."""

from jobs.lifecycle.drivers.base import Driver
from jobs.lifecycle.drivers.kubernetes import KubernetesDriver
from jobs.lifecycle.drivers.local import LocalDriver
from pools.models import Pool

DRIVERS: dict[str, type[Driver]] = {"kubernetes": KubernetesDriver, "local": LocalDriver}


def driver_of(pool: Pool) -> type[Driver]:
    return DRIVERS[pool.driver]
