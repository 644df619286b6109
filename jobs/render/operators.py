"""The same plan as one PyTorchJob or AscendJob, whose operator makes the pods."""

import shlex
from itertools import groupby

from jobs.plan import InstancePlan, Plan, Variables
from jobs.render import labels
from jobs.render.objects import Manifest, filled, manifest
from jobs.render.pods import pod_template
from jobs.render.scheduling import KUEUE_QUEUE, min_available
from jobs.render.variables import plain_variables

RESOURCES = {
    "pytorchjob": ("kubeflow.org/v1", "PyTorchJob"),
    "ascendjob": ("mindxdl.gitee.com/v1", "AscendJob"),
}


def by_role(plan: Plan) -> list[list[InstancePlan]]:
    return [list(replicas) for _, replicas in groupby(plan.instances, key=lambda each: each.role)]


def shared_variables(plan: Plan, replicas: list[InstancePlan]) -> Variables:
    first, last = (plain_variables(plan, each) for each in (replicas[0], replicas[-1]))
    return {name: value for name, value in first.items() if last.get(name) == value}


def instance_variables_script(plan: Plan) -> str:
    """Replicas share one template, so what differs among them (the rank) is set by the wrapper."""
    lines = ["case $KUBERNETES_POD_NAME in"]
    for replicas in by_role(plan):
        shared = shared_variables(plan, replicas)
        for each in replicas:
            variables = plain_variables(plan, each).items()
            own = [f"{name}={shlex.quote(str(value))}" for name, value in variables if name not in shared]
            if own:
                lines.append(f"{each.name}) export {' '.join(own)} ;;")
    return "\n".join([*lines, "esac\n"])


def replica_specs(plan: Plan) -> Manifest:
    specs = {}
    for replicas in by_role(plan):
        template = pod_template(plan, replicas[0], shared_variables(plan, replicas))
        del template["spec"]["restartPolicy"]
        template["spec"]["containers"][0]["ports"] = [
            {"name": f"{plan.operator}-port", "containerPort": plan.port}
        ]
        role = replicas[0].role.capitalize()
        specs[role] = {"replicas": len(replicas), "restartPolicy": "Never", "template": template}
    return specs


def plan_to_operator_job(plan: Plan) -> Manifest:
    pool = plan.launch.pools[plan.leader.pool]
    # Trainshed removes the pods itself, once it has their logs.
    run_policy: Manifest = {"cleanPodPolicy": "None"}
    gang = {"minAvailable": min_available(plan, pool.name), "queue": pool.queue}
    if plan.operator == "ascendjob":
        job_labels = {"framework": plan.spec.kind}
        spec = {
            "schedulerName": pool.scheduler_name,
            "runPolicy": run_policy | {"schedulingPolicy": gang},
            "successPolicy": "AllWorkers" if plan.spec.success_policy == "all" else "",
            "replicaSpecs": replica_specs(plan),
        }
    else:
        job_labels = filled(**{KUEUE_QUEUE: pool.gang == "kueue" and pool.queue})
        spec = {
            "nprocPerNode": str(plan.leader.size.accelerators or 1),
            "runPolicy": run_policy | filled(schedulingPolicy=pool.gang == "volcano" and gang),
            "pytorchReplicaSpecs": replica_specs(plan),
        }
    job = manifest(plan, pool.name, *RESOURCES[plan.operator], spec=spec)
    job["metadata"]["labels"] = pool.profile.labels | job_labels | labels.of_attempt(plan, pool.name)
    return job
