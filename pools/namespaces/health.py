"""Whether the pool's account can work in a grant's namespace. Nothing here uses the database."""

from http import HTTPStatus
from typing import Literal

from core.languages import gettext as _
from pools import rbac, rights
from pools.kube import KubeClient, Refused

TRIAL = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "trainshed-check-"}}
Existence = Literal["active", "terminating", "missing", "unknown"]


def existence(cluster: KubeClient) -> Existence:
    try:
        found = cluster.get("v1", "Namespace", cluster.namespace)
    except Refused:
        return "unknown"
    if found is None:
        return "missing"
    return "terminating" if "deletionTimestamp" in found["metadata"] else "active"


def probe(cluster: KubeClient) -> None:
    """Raise `Refused` if the account has lost its Role. A list of pods would pass by the ClusterRole."""
    for kind in ("Pod", "ConfigMap"):
        cluster.get("v1", kind, rbac.ACCOUNT)


def describe(namespace: str, found: Existence) -> str:
    """Return what is wrong with a namespace that the account cannot use."""
    messages = {
        "active": _("The pool's account has no rights in the namespace %(namespace)s."),
        "terminating": _("The namespace %(namespace)s is being deleted."),
        "missing": _("The namespace %(namespace)s does not exist."),
        "unknown": _(
            "The namespace %(namespace)s does not exist, or the pool's account has no rights there."
        ),
    }
    return messages[found] % {"namespace": namespace}


def problem(cluster: KubeClient) -> str:
    """Return why no job can start there, or an empty string. It takes three small requests."""
    found = existence(cluster)
    if found in ("missing", "terminating"):
        return describe(cluster.namespace, found)
    try:
        probe(cluster)
    except Refused as refusal:
        if refusal.status != HTTPStatus.FORBIDDEN:
            raise
        return describe(cluster.namespace, found)
    return ""


def closer_problem(cluster: KubeClient) -> str:
    """Return the same, having also asked about each right that jobs need."""
    if found := problem(cluster):
        return found
    if lacking := rights.lacking(cluster, rights.for_jobs(cluster.pool), cluster.namespace):
        message = _("The pool's account lacks rights in the namespace %(namespace)s: %(rights)s.")
        return message % {"namespace": cluster.namespace, "rights": lacking}
    try:  # An account whose rights are cluster-wide has them in a missing namespace too.
        cluster.create(TRIAL, dry_run=True)
    except Refused as refusal:
        if refusal.status == HTTPStatus.NOT_FOUND:
            return describe(cluster.namespace, "missing")
    return ""
