"""Asks a cluster what the pool's account may do."""

from collections import defaultdict
from collections.abc import Sequence

from core.threads import parallel_map
from pools import add_ons, rbac
from pools.kube import KubeClient, Refused
from pools.models import Pool
from pools.rbac import Rule


def for_jobs(pool: Pool) -> list[Rule]:
    """Return the rights in a namespace without which none of the pool's jobs can run there."""
    groups = {add_ons.api_group(name) for name in (pool.operator, pool.queue_system) if name}
    return [*rbac.JOBS, *(rule for rule in rbac.ADD_ONS if rule.group in groups)]


def user_name(cluster: KubeClient) -> str | None:
    """Return who the cluster takes the account for. Before Kubernetes 1.28, it does not say."""
    try:
        review = cluster.create({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
    except Refused:
        return None
    return review["status"]["userInfo"]["username"]


def lacking(cluster: KubeClient, rules: Sequence[Rule], namespace: str) -> str:
    """Return the rights that are missing, such as “pods (get, list)”, or an empty string."""

    def allowed(right: tuple[str, str, str]) -> bool:
        group, verb, (resource, _slash, subresource) = right[0], right[1], right[2].partition("/")
        asked = {"group": group, "verb": verb, "resource": resource, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": asked | {"namespace": namespace}},
        }
        return cluster.create(review)["status"]["allowed"]

    rights = [(rule.group, *pair) for rule in rules for pair in rule.pairs()]
    verbs = defaultdict(list)
    for (_group, verb, resource), granted in zip(rights, parallel_map(allowed, rights), strict=True):
        if not granted:
            verbs[resource].append(verb)
    return "; ".join(f"{resource} ({', '.join(missing)})" for resource, missing in verbs.items())
