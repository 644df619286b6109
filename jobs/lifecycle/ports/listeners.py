"""On a shared network, a port may be another job's or the machine's. Only an instance's own is reached."""

import asyncio
import os
import time
from contextlib import suppress

import psutil
from django.utils.translation import gettext as _

from jobs.lifecycle.drivers.local import instance_dir, is_running, read_number
from jobs.lifecycle.ports.endpoints import Endpoint, NotListening, Unavailable
from jobs.planning import KINDS
from jobs.planning.render.files import as_instance
from jobs.runtime import script
from pools.kube import AsyncKubeClient

TRUST_SECONDS = 5  # A page loads its files over many connections at once.
LOOPBACKS = {"127.0.0.1": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::1": "::1", "::": "::1"}

_checks: dict[str, tuple[float, asyncio.Task[str]]] = {}


async def own_address(endpoint: Endpoint) -> str:
    """Return the address at which the instance itself listens on the port. Raises `Unavailable`."""
    now = time.monotonic()
    for name, (began, _task) in list(_checks.items()):
        if now - began > TRUST_SECONDS:
            _checks.pop(name, None)
    _began, check = _checks.get(endpoint.name, (now, None))
    if check is None or check.get_loop() is not asyncio.get_running_loop() or _failed(check):
        check = asyncio.create_task(_check(endpoint))
        check.add_done_callback(_failed)  # Or asyncio would log an error that nobody waited for.
        _checks[endpoint.name] = now, check
    return await asyncio.shield(check)


def _failed(check: asyncio.Task[str]) -> bool:
    return check.done() and (check.cancelled() or check.exception() is not None)


async def _check(endpoint: Endpoint) -> str:
    if endpoint.target.pool.local:
        return await asyncio.to_thread(_on_this_machine, endpoint)
    target = endpoint.target
    argv = as_instance(*KINDS[endpoint.kind].as_run_user, "/bin/sh", "-c", script("listens.sh"), "sh")
    async with AsyncKubeClient(target.pool, namespace=target.namespace) as cluster:
        _code, output = await cluster.run(target.instance.name, target.container, [*argv, str(endpoint.port)])
    match output.split()[-1:]:
        case ["own"]:
            return "localhost"
        case ["other"]:
            message = _("Port %(port)s belongs to another program on the instance's node, not to this job.")
            raise Unavailable(message % {"port": endpoint.port})
    raise NotListening(endpoint.port)


def _on_this_machine(endpoint: Endpoint) -> str:
    instance = endpoint.target.instance
    folder = instance_dir(instance.attempt.job_id, instance.attempt.number, instance.rank)
    wrapper = read_number(folder / "pid") if is_running(folder) else None
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            # A program may leave the session, or overwrite its variables with a title.
            if os.getsid(pid) == wrapper or process.environ().get("TRAINSHED_STATE") == str(folder):
                for each in process.net_connections("tcp"):
                    listens = each.status == psutil.CONN_LISTEN and each.laddr.port == endpoint.port
                    if listens and each.laddr.ip in LOOPBACKS:
                        return LOOPBACKS[each.laddr.ip]
    raise NotListening(endpoint.port)
