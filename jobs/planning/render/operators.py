"""The same plan as one PyTorchJob or AscendJob, whose operator makes the pods."""

import re
import shlex
from itertools import groupby

from jobs.planning.plan import InstancePlan, Plan, Variables
from jobs.planning.render import labels
from jobs.planning.render.ascend import group_annotations
from jobs.planning.render.objects import Manifest, filled, manifest
from jobs.planning.render.pods import pod_template
from jobs.planning.render.queues import kueue_labels, priority_class
from jobs.planning.render.variables import plain_variables

RESOURCES = {
    "pytorchjob": ("kubeflow.org/v1", "PyTorchJob"),
    "ascendjob": ("mindxdl.gitee.com/v1", "AscendJob"),
}
# An operator appends its own values for these, which would win, so the wrapper sets them again.
SET_BY_OPERATORS = re.compile(
    r"(PET|MS|CM|MASTER)_\w+|(LOCAL_)?(RANK|WORLD_SIZE)|NPU_POD|PYTHONUNBUFFERED", re.ASCII
)


def by_role(plan: Plan) -> list[list[InstancePlan]]:
    return [list(replicas) for _, replicas in groupby(plan.instances, key=lambda each: each.role)]


def shared_variables(plan: Plan, replicas: list[InstancePlan]) -> Variables:
    first, last = (plain_variables(plan, each) for each in (replicas[0], replicas[-1]))
    return {name: value for name, value in first.items() if last.get(name) == value}


def instance_variables_script(plan: Plan) -> str:
    """Return the script that sets what a role's template cannot carry, such as the rank."""
    of_roles, of_instances = {}, {}
    for replicas in by_role(plan):
        shared = shared_variables(plan, replicas)
        overridden = {name: value for name, value in shared.items() if SET_BY_OPERATORS.fullmatch(name)}
        of_roles[f"{plan.name}-{replicas[0].role}-*"] = overridden
        for each in replicas:
            variables = plain_variables(plan, each).items()
            of_instances[each.name] = {name: value for name, value in variables if name not in shared}
    # The Ascend operator makes it a list, which launchers read as a number.
    lines = ["unset LOCAL_RANK"] if plan.spec.kind == "pytorch" and plan.operator == "ascendjob" else []
    return "\n".join([*lines, *_exports_by_pod(of_roles), *_exports_by_pod(of_instances), ""])


def _exports_by_pod(by_pattern: dict[str, Variables]) -> list[str]:
    lines = ["case $KUBERNETES_POD_NAME in"]
    for pattern, variables in by_pattern.items():
        # An operator's value for the pod's own address is the same as ours.
        words = [f"{name}={shlex.quote(text)}" for name, text in variables.items() if isinstance(text, str)]
        lines += [f"{pattern}) export {' '.join(words)} ;;"] if words else []
    return [*lines, "esac"]


def replica_specs(plan: Plan) -> Manifest:
    specs = {}
    for replicas in by_role(plan):
        template = pod_template(plan, replicas[0], shared_variables(plan, replicas))
        del template["spec"]["restartPolicy"]
        # On the host's network a declared port takes the node's. Kubeflow declares one for every role anyway.
        if replicas[0].leader or plan.operator == "pytorchjob":
            port = {"name": f"{plan.operator}-port", "containerPort": plan.port}
            template["spec"]["containers"][0]["ports"] = [port]
        role = replicas[0].role.capitalize()
        specs[role] = {"replicas": len(replicas), "restartPolicy": "Never", "template": template}
    return specs


def master_service(plan: Plan) -> list[Manifest]:
    """Return the Service that Kubeflow's workers look up before they start, and give up on after 200 s.

    The operator's own is headless, so it resolves only once the Master has pulled its image. The operator
    takes this one for its own, and it resolves at once.
    """
    if plan.operator != "pytorchjob" or plan.standalone or len(plan.instances) == 1:
        return []
    marks = {
        "operator-name": "pytorchjob-controller",
        "job-name": plan.name,
        "replica-type": "master",
        "replica-index": "0",
    }
    selector = {f"training.kubeflow.org/{name}": value for name, value in marks.items()}
    spec = {"selector": selector, "ports": [{"name": "pytorchjob-port", "port": plan.port}]}
    service = manifest(plan, plan.leader.pool, "v1", "Service", "-master-0", spec=spec)
    service["metadata"]["labels"] |= selector
    return [service]


def plan_to_operator_job(plan: Plan) -> Manifest:
    pool = plan.resolved.pools[plan.leader.pool]
    # Trainshed removes the pods itself, once it has their logs.
    run_policy: Manifest = {"cleanPodPolicy": "None"}
    if pool.gang == "volcano":
        run_policy["schedulingPolicy"] = filled(
            minAvailable=len(plan.instances), queue=pool.queue, priorityClass=priority_class(plan, pool.name)
        )
    if plan.operator == "ascendjob":
        job_labels = {"framework": plan.spec.kind}
        spec = {
            **filled(schedulerName=pool.scheduler_name),
            "runPolicy": run_policy,
            "successPolicy": "AllWorkers" if plan.spec.success_policy == "all" else "",
            "replicaSpecs": replica_specs(plan),
        }
    else:
        job_labels = kueue_labels(plan, pool.name)
        spec = {"runPolicy": run_policy, "pytorchReplicaSpecs": replica_specs(plan)}
    job = manifest(plan, pool.name, *RESOURCES[plan.operator], spec=spec)
    job["metadata"]["labels"] = pool.profile.labels | job_labels | labels.of_attempt(plan, pool.name)
    if plan.operator == "ascendjob":
        job["metadata"] |= filled(annotations=group_annotations(plan, pool.name))
    return job
