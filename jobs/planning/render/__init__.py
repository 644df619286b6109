"""From a plan to Kubernetes objects. It is pure, so the preview and the driver make the same call."""

from collections.abc import Iterable
from dataclasses import replace
from ipaddress import ip_network

from django.utils.translation import gettext as _

from jobs.planning.findings import invalid
from jobs.planning.plan import Plan
from jobs.planning.render import labels
from jobs.planning.render.ascend import rank_table_objects
from jobs.planning.render.code import code_secret
from jobs.planning.render.files import INSTANCE_VARIABLES, config_map
from jobs.planning.render.objects import MASK, Manifest, manifest, object_name
from jobs.planning.render.operators import instance_variables_script, master_service, plan_to_operator_job
from jobs.planning.render.pods import instance_to_pod
from jobs.planning.render.queues import volcano_group
from jobs.planning.render.variables import secret_names

RBAC = "rbac.authorization.k8s.io"
NETWORK_POLICIES = ("networking.k8s.io/v1", "NetworkPolicy")


def render(plan: Plan, pool: str, secrets: dict[str, str] | None = None) -> list[Manifest]:
    """Return one pool's objects, in the order of creation. Secrets are masked unless they are given."""
    if plan.resolved.pools[pool].local:
        return []
    own_variables = {INSTANCE_VARIABLES: instance_variables_script(plan)} if plan.operator else {}
    support = [config_map(plan, pool, own_variables), *secret(plan, pool, secrets)]
    support += code_secret(plan, pool, secrets)
    support += rank_table_objects(plan, pool)
    support += network_policy(plan, pool)
    if plan.operator:
        return [*support, *master_service(plan), *volcano_group(plan, pool), plan_to_operator_job(plan)]
    pods = [instance_to_pod(plan, each) for each in plan.instances_in(pool)]
    return [*support, *service(plan, pool), *exec_rights(plan, pool), *volcano_group(plan, pool), *pods]


def standalone(plan: Plan) -> list[Manifest]:
    """Render the job for `kubectl apply`. These objects need no console, and none takes them for its own."""
    pool = plan.resolved.pools[plan.leader.pool]
    if pool.local:
        raise invalid("", _("A job of the local pool has no manifests."))
    if plan.resolved.cross_pool:
        raise invalid("", _("A cross-pool job needs the console to tell its instances where rank 0 is."))
    resolved = plan.resolved.model_copy(update={"installation": "exported"})
    return render(replace(plan, resolved=resolved, standalone=True, finalizer=False), pool.name)


def secret(plan: Plan, pool: str, values: dict[str, str] | None) -> list[Manifest]:
    data = {name: MASK if values is None else values[name] for name in secret_names(plan, pool)}
    return [manifest(plan, pool, "v1", "Secret", stringData=data)] if data else []


def service(plan: Plan, pool: str) -> list[Manifest]:
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels.of_attempt(plan, pool)}
    return [manifest(plan, pool, "v1", "Service", spec=spec)] if plan.has_barrier else []


def exec_rights(plan: Plan, pool: str) -> list[Manifest]:
    targets = [name for each in plan.instances_in(pool) for name in each.enters]
    if not targets:
        return []
    name, namespace = object_name(plan, pool), plan.resolved.pools[pool].namespace
    rules = [
        {"apiGroups": [""], "resources": [resource], "verbs": verbs, "resourceNames": targets}
        for resource, verbs in (("pods", ["get"]), ("pods/exec", ["get", "create"]))
    ]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    }
    return [
        manifest(plan, pool, "v1", "ServiceAccount"),
        manifest(plan, pool, f"{RBAC}/v1", "Role", rules=rules),
        manifest(plan, pool, f"{RBAC}/v1", "RoleBinding", "", **binding),
    ]


def network_policy(plan: Plan, pool: str, addresses: Iterable[str] = ()) -> list[Manifest]:
    """Return the policy that admits only the attempt's own instances.

    `addresses` are those of the instances in other clusters, which no label can select.
    """
    if plan.resolved.host_network(pool):  # No policy applies to such a pod.
        return []
    own = labels.of_attempt(plan, pool)
    of_any_pool = {"matchLabels": {name: value for name, value in own.items() if name != labels.POOL}}
    peers: list[Manifest] = [
        {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
            "podSelector": of_any_pool,
        }
        for name in sorted({each.namespace for each in plan.resolved.pools.values()})
    ]
    peers += [{"ipBlock": {"cidr": str(ip_network(address))}} for address in sorted(set(addresses))]
    spec = {"podSelector": {"matchLabels": own}, "policyTypes": ["Ingress"], "ingress": [{"from": peers}]}
    return [manifest(plan, pool, *NETWORK_POLICIES, spec=spec)]
