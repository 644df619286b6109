"""Operators, schedulers and what images need."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from pools import pull_secrets
from pools.checkup.check import Check
from pools.kube import Cluster
from pools.models import Pool
from pools.models.pool import Gang, Operator
from pools.profiles.schema import Profile


def operators(pool: Pool, profile: Profile, found: dict[str, str]) -> Iterator[Check]:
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
        message = _("AscendJob is meant for Ascend cards, and the pool's profile is for others.")
        yield Check(topic, "warning", message, _("Choose an Ascend profile."))


def schedulers(pool: Pool, cluster: Cluster, found: dict[str, str], queues: list[str]) -> Iterator[Check]:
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
    if (system := pool.queue_system) in found:
        kind = "Queue" if system == Gang.VOLCANO else "LocalQueue"
        yield from (_queue(kind, name, cluster.get(found[system], kind, name)) for name in queues)


def _queue(kind: str, name: str, queue: dict | None) -> Check:
    topic, names = _("Schedulers"), {"kind": kind, "name": name}
    mend = _("Create or open it, or name another queue in the pool's settings or its grants.")
    if queue is None:
        return Check(topic, "error", _("The %(kind)s “%(name)s” does not exist.") % names, mend)
    if queue.get("status", {}).get("state") in ("Closed", "Closing"):
        return Check(topic, "error", _("The %(kind)s “%(name)s” is closed.") % names, mend)
    return Check(topic, "ok", _("The %(kind)s “%(name)s” exists.") % names)


def images(pool: Pool, cluster: Cluster) -> Iterator[Check]:
    topic = _("Images")
    for name in pool.pull_secrets:
        if problem := pull_secrets.problem_with(cluster.get("v1", "Secret", name), name, pool):
            yield Check(topic, "error", problem, _("Create it again, or remove it, on the Images tab."))
        else:
            yield Check(topic, "ok", _("The pull secret “%s” is in place.") % name)
    if not pool.pull_secrets:
        yield Check(topic, "note", _("There is no pull secret, so nodes pull images without signing in."))
    if not pool.tools_image:
        message = _("No tools image is set. Fetching code, MPI and Slurm need one.")
        yield Check(topic, "warning", message, _("Push it to your registry and name it on the Images tab."))
