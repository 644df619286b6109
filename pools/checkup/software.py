"""Operators, schedulers and what images need."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from pools import pull_secrets
from pools.checkup.check import Check
from pools.kube import KubeClient
from pools.models import Pool
from pools.models.pool import Gang, Operator
from pools.profiles.schema import ProfileSettings
from pools.queues import Queue, priority_class_problem, read_queue


def operators(pool: Pool, profile: ProfileSettings, found: dict[str, str]) -> Iterator[Check]:
    topic = _("Operators")
    present = [str(operator.label) for operator in Operator if operator in found]
    if pool.operator and pool.operator not in found:
        message = (
            _("The pool submits as %s, which the cluster no longer has.") % Operator(pool.operator).label
        )
        yield Check(topic, "error", message, _("Install the operator, or go back to plain pods."))
    elif present:
        mend = "" if pool.operator else _("Jobs run as plain pods. The settings can switch to an operator.")
        yield Check(topic, "ok", _("Found: %s.") % ", ".join(present), mend)
    else:
        yield Check(topic, "note", _("None found, and none is needed: jobs run as plain pods."))
    if pool.operator == Operator.ASCENDJOB and profile.vendor != "ascend":
        message = _("AscendJob is meant for Ascend NPUs, and the pool's profile is for others.")
        yield Check(topic, "warning", message, _("Choose an Ascend profile."))


def schedulers(
    pool: Pool, cluster: KubeClient, found: dict[str, str], queues: list[str], asked: set[str]
) -> Iterator[Check]:
    """Check the queues that the pool uses. `asked` are the resources that its jobs may ask for."""
    topic = _("Schedulers")
    present = [str(gang.label) for gang in Gang if gang in found]
    if pool.gang and pool.gang not in found:
        message = _("The pool queues with %s, which the cluster does not have.") % Gang(pool.gang).label
        yield Check(topic, "error", message, _("Install it, or use Trainshed's own queue."))
    elif present:
        mend = (
            ""
            if pool.queue_system
            else _("Trainshed orders the jobs itself. The settings can hand that over.")
        )
        yield Check(topic, "ok", _("Found: %s.") % ", ".join(present), mend)
    else:
        yield Check(
            topic, "note", _("Neither Volcano nor Kueue was found: Trainshed orders the jobs itself.")
        )
    if pool.queue_system in found:
        for name in queues:
            yield check_queue(topic, read_queue(cluster, pool.queue_system, name), asked)


def check_queue(topic: str, queue: Queue, asked: set[str]) -> Check:
    if queue.problem:
        mend = _("Create or open it, or name another queue in the pool's settings or its grants.")
        return Check(topic, "error", queue.problem, mend)
    if uncovered := queue.uncovered(asked):
        mend = _("Add a quota for it to the ClusterQueue, or take it out of the pool's flavors.")
        return Check(topic, "warning", uncovered, mend)
    return Check(topic, "ok", _("The queue “%s” is open.") % queue.name)


def priorities(pool: Pool, cluster: KubeClient) -> Iterator[Check]:
    topic = _("Priorities")
    if pool.queue_system and not pool.priority_classes:
        message = (
            _("A job's priority has no effect: %s orders jobs by class.") % Gang(pool.queue_system).label
        )
        yield Check(topic, "note", message, _("Name priority classes in the pool's settings."))
    for name in pool.priority_classes if pool.queue_system else ():
        if problem := priority_class_problem(cluster, pool.queue_system, name):
            yield Check(topic, "error", problem, _("Create it, or remove it from the pool's settings."))
        else:
            yield Check(topic, "ok", _("The priority class “%s” exists.") % name)


def images(pool: Pool, cluster: KubeClient) -> Iterator[Check]:
    topic = _("Images")
    for name in pool.pull_secrets:
        if problem := pull_secrets.problem_with(cluster.get("v1", "Secret", name), name, pool.namespace):
            yield Check(topic, "error", problem, _("Create it again, or remove it, on the Images tab."))
        else:
            yield Check(topic, "ok", _("The pull secret “%s” is in place.") % name)
    if not pool.pull_secrets:
        yield Check(topic, "note", _("There is no pull secret, so nodes pull images without signing in."))
    if not pool.tools_image:
        message = _("No tools image is set. Fetching code, MPI and Slurm need one.")
        yield Check(topic, "warning", message, _("Push it to your registry and name it on the Images tab."))
