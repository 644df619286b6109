"""Runs a node test: in the pods of the attempt that asked for it, or in pods of its own."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from core.languages import gettext as _
from core.languages import in_every_language
from jobs.lifecycle.nodes.faults import record_fault
from jobs.lifecycle.nodes.own_pods import test_in_own_pods
from jobs.lifecycle.nodes.tester import Place, Tester
from jobs.logs.masking import Masker
from jobs.models import Attempt, NodeFault, NodeTest, Why, because
from jobs.models.lease import Lease, is_leased
from jobs.models.secrets import secrets_given
from jobs.models.work_queue import enqueue, keeping, send
from jobs.nodes.rounds import Result
from jobs.planning import ResolvedSpec, make_plan
from pools.kube import ClusterError, KubeClient
from pools.models import Pool
from pools.signals import broadcast_pools

TERM = timedelta(seconds=30)


def run(test_id: int) -> None:
    row = NodeTest.objects.filter(pk=test_id, finished_at=None)
    test, lease = row.select_related("pool__profile").first(), Lease(row, TERM)
    if test is None or _waits_for_another(test) or not lease.take():
        return
    with keeping(lease):
        try:
            results = _test_in_attempt(test.pool, test.attempt) if test.attempt else test_in_own_pods(test)
        except ClusterError as error:
            results = dict.fromkeys(test.nodes, Result("untested", error.message))
    missed = Result("untested", _("It is not ready."))
    found = {node: results.get(node, missed) for node in test.nodes}
    test.results = {node: (each.result, in_every_language(each.detail)) for node, each in found.items()}
    with transaction.atomic():
        if not row.update(results=test.results, finished_at=timezone.now()):
            return
        if test.attempt:
            enqueue(test.attempt.job_id)
        else:
            for node, detail in test.bad_nodes.items():
                why = because(Why.NODE_TEST_FAILED, node=node, pool=test.pool.name, message=detail)
                record_fault(test.pool.name, node, NodeFault.Source.TEST, why)
        broadcast_pools([test.pool])


def resend_unfinished() -> None:
    """Start the tests that had to wait their turn, and those whose worker died."""
    for pk in NodeTest.objects.filter(finished_at=None).exclude(is_leased()).values_list("pk", flat=True):
        send("test_nodes", str(pk))


def _waits_for_another(test: NodeTest) -> bool:
    # Two tests on one node would slow each other.
    earlier = NodeTest.objects.filter(pool=test.pool, attempt=None, finished_at=None, pk__lt=test.pk)
    return not test.attempt and earlier.exists()


def _test_in_attempt(pool: Pool, attempt: Attempt) -> dict[str, Result]:
    plan = make_plan(ResolvedSpec.model_validate(attempt.resolved))
    rows = attempt.instances.filter(pool=pool.name).exclude(node="")
    by_size = sorted(rows, key=lambda each: plan.instances[each.rank].size.accelerators)
    places = {each.node: Place(plan.instances[each.rank], each.address) for each in by_size}
    cluster = KubeClient(pool, namespace=plan.resolved.pools[pool.name].namespace)
    return Tester(cluster, plan, places, Masker(secrets_given(attempt))).judge()
