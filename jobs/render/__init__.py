"""From a Plan to Kubernetes objects. Pure: the preview and the submission are the same call."""

from dataclasses import replace

from django.utils.translation import gettext as _

from jobs.findings import Invalid, error
from jobs.plan import Plan
from jobs.render import labels
from jobs.render.code import code_secret
from jobs.render.files import INSTANCE_VARIABLES, config_map
from jobs.render.objects import Manifest, manifest, object_name
from jobs.render.operators import instance_variables_script, plan_to_operator_job
from jobs.render.pods import instance_to_pod
from jobs.render.scheduling import gang_objects
from jobs.render.variables import secret_names

MASK = "(hidden)"
RBAC = "rbac.authorization.k8s.io"


def render(plan: Plan, pool: str, secrets: dict[str, str] | None = None) -> list[Manifest]:
    """One pool's objects, in the order of creation. Secrets are masked unless they are given."""
    if plan.launch.pools[pool].local:
        return []
    own_variables = {INSTANCE_VARIABLES: instance_variables_script(plan)} if plan.operator else {}
    support = [config_map(plan, pool, own_variables), *secret(plan, pool, secrets)]
    support += code_secret(plan, pool, secrets, MASK)
    if plan.operator:
        return [*support, plan_to_operator_job(plan)]
    pods = [instance_to_pod(plan, each) for each in plan.instances_in(pool)]
    return [*support, *service(plan, pool), *exec_rights(plan, pool), *gang_objects(plan, pool), *pods]


def standalone(plan: Plan) -> list[Manifest]:
    """For `kubectl apply`. No console opens a gate for these, or takes them for its own and removes them."""
    pool = plan.launch.pools[plan.leader.pool]
    if pool.local:
        raise Invalid([error("", _("A job of the local pool has no manifests."))])
    if plan.launch.cross_pool:
        raise Invalid(
            [error("", _("A cross-pool job needs the console to tell its instances where rank 0 is."))]
        )
    launch = plan.launch.model_copy(update={"installation": "exported"})
    return render(replace(plan, launch=launch, standalone=True), pool.name)


def secret(plan: Plan, pool: str, values: dict[str, str] | None) -> list[Manifest]:
    data = {name: MASK if values is None else values.get(name, "") for name in secret_names(plan, pool)}
    return [manifest(plan, pool, "v1", "Secret", stringData=data)] if data else []


def service(plan: Plan, pool: str) -> list[Manifest]:
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": labels.of_attempt(plan, pool)}
    return [manifest(plan, pool, "v1", "Service", spec=spec)] if plan.gated else []


def exec_rights(plan: Plan, pool: str) -> list[Manifest]:
    targets = [name for each in plan.instances_in(pool) for name in each.enters]
    if not targets:
        return []
    name, namespace = object_name(plan, pool), plan.launch.pools[pool].namespace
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
