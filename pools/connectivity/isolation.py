"""Finds out whether a cluster enforces NetworkPolicies. Its API server accepts them either way."""

import secrets
import time
from contextlib import suppress
from datetime import timedelta

from core.threads import parallel_map
from pools.background_test import BackgroundTest
from pools.connectivity.probe import Probe
from pools.installation import installation_id
from pools.kube import ClusterError
from pools.models import Pool

POLICIES = ("networking.k8s.io/v1", "NetworkPolicy")
PORT = 20_000
TRIES, PAUSE_SECONDS = 4, 3  # A network plugin takes a moment to act on a change.


class Isolation(BackgroundTest):
    column = "isolation"
    good_for = dict.fromkeys(("enforced", "not_enforced"), timedelta(days=1))


def probe(pool: Pool) -> None:
    """Have one pod call another: without a policy, with one that admits nobody, and without again."""
    run, owner = secrets.token_hex(4), installation_id()
    caller, target = (
        Probe(pool, f"trainshed-probe-{run}-{end}", f"{owner}-{end}", PORT, host_network=False)
        for end in ("caller", "target")
    )
    try:
        parallel_map(Probe.start, [caller, target])
        Isolation.store(pool, *_compare(caller, target, f"trainshed-probe-{owner}-{pool.pk}"))
    except ClusterError as error:
        Isolation.store(pool, "untested", error.message)
    finally:
        parallel_map(Probe.remove, [caller, target])


def _compare(caller: Probe, target: Probe, name: str) -> tuple[str, str]:
    cluster = target.cluster
    cluster.delete(*POLICIES, name)  # An interrupted test may have left it.
    if (link := caller.call(target)).result != "ok":
        return "untested", caller.problem or target.problem or link.detail
    spec = {"podSelector": {"matchLabels": target.labels}, "policyTypes": ["Ingress"]}
    cluster.create({"apiVersion": POLICIES[0], "kind": POLICIES[1], "metadata": {"name": name}, "spec": spec})
    try:
        results = _call_until("failed", caller, target)
    finally:
        with suppress(ClusterError):
            cluster.delete(*POLICIES, name)
    if set(results) == {"ok"}:
        return "not_enforced", ""
    if "failed" in results and "ok" in _call_until("ok", caller, target):
        return "enforced", ""
    return "untested", ""


def _call_until(wanted: str, caller: Probe, target: Probe) -> list[str]:
    results: list[str] = []
    while len(results) < TRIES and wanted not in results:
        time.sleep(PAUSE_SECONDS)
        results.append(caller.call(target).result)
    return results
