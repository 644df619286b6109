"""Where each kind of manifest keeps its pods and its settings. A new format is a function and a line."""

import re
from collections.abc import Callable

from django.utils.translation import gettext as _

from jobs.submission.importers.context import Context
from jobs.submission.importers.jobset import job_set
from jobs.submission.importers.outline import ROLES, Outline, Replicas, run_policy
from jobs.submission.importers.pods import note_pool_settings, note_restart_policy
from jobs.submission.importers.rayjob import ray_job
from jobs.submission.importers.trainjob import train_job
from jobs.submission.importers.tree import YamlNode, refusal

POD_GROUP = "kueue.x-k8s.io/pod-group-name"


def pod(document: YamlNode, context: Context) -> Outline:
    return Outline("single", [Replicas("main", 1, document)])


def pod_group(pods: list[YamlNode], context: Context) -> Outline:
    leader, first, *others = pods
    context.notes.add(_("The %(count)s pods of the group became one PyTorch job."), leader, count=len(pods))
    worker = first.at("spec").plain()
    for other in others:
        if other.take() and other.at("spec").plain() != worker:
            context.notes.add(_("This pod differs from the other workers, and now runs like them."), other)
    for name in ("name", "generateName"):
        first.at("metadata", name).take()
    return Outline("pytorch", [Replicas("master", 1, leader), Replicas("worker", len(pods) - 1, first)])


def batch_job(document: YamlNode, context: Context) -> Outline:
    spec, notes = document.at("spec"), context.notes
    at_once, in_all = notes.number(spec.at("parallelism")) or 1, notes.number(spec.at("completions"))
    count = min(at_once, in_all or at_once)
    if (in_all or 0) > count:
        notes.add(_("completions was left out: every instance runs once."), spec.at("completions"))
    indexed = spec.at("completionMode").word().lower() == "indexed"
    exports = {"JOB_COMPLETION_INDEX": "$TRAINSHED_RANK"} if indexed else {}
    kind, role = ("pytorch", "worker") if count > 1 else ("single", "main")
    if count > 1:
        message = _("Parallel pods became a PyTorch job, whose instances start and end together.")
        notes.add(message, spec.at("parallelism"))
    return Outline(kind, [Replicas(role, count, spec.at("template"))], run_policy(spec, context), exports)


def pytorch_job(document: YamlNode, context: Context) -> Outline:
    outline = operator_job("pytorch", document.at("spec"), "pytorchReplicaSpecs", context)
    spec = document.at("spec")
    for node in (spec.at("nprocPerNode"), spec.at("elasticPolicy", "nProcPerNode")):
        if node.word() not in ("auto", "gpu") and (processes := context.notes.number(node)):
            outline.job["env"] = {"PET_NPROC_PER_NODE": str(processes)}
            outline.exports["WORLD_SIZE"] = f"$((NNODES * {processes}))"
            context.notes.add(_("%(name)s became the variable PET_NPROC_PER_NODE."), node, name=node.name)
    if policy := spec.at("elasticPolicy"):
        elastic_policy(policy, outline, context)
    return outline


def elastic_policy(policy: YamlNode, outline: Outline, context: Context) -> None:
    least, counts = (
        context.notes.number(policy.at("minReplicas")),
        [e.count for e in outline.replicas if e.count],
    )
    policy.take()
    if least and len(counts) == 1 and least < counts[0]:
        outline.job["min_instances"] = least
        message = _(
            "elasticPolicy became min_instances: the job starts with %(least)s to %(most)s instances, "
            "and does not grow while it runs."
        )
        context.notes.add(message, policy, least=least, most=counts[0])
    else:
        context.notes.add(_("elasticPolicy was left out: the number of instances is fixed."), policy)


def tensorflow_job(document: YamlNode, context: Context) -> Outline:
    outline = operator_job("tensorflow", document.at("spec"), "tfReplicaSpecs", context)
    if document.at("spec", "successPolicy").word() != "AllWorkers":
        outline.job["success_policy"] = "leader"
    return outline


def mpi_job(document: YamlNode, context: Context) -> Outline:
    spec = document.at("spec")
    outline = operator_job("mpi", spec, "mpiReplicaSpecs", context)
    outline.job["slots"] = context.notes.number(spec.at("slotsPerWorker")) or 1
    if spec.at("runLauncherAsWorker").flag():
        outline.job["launcher_slots"] = outline.job["slots"]
    if (implementation := spec.at("mpiImplementation").word()).lower() not in ("", "openmpi"):
        message = _("The file is for %(name)s MPI, and Trainshed starts Open MPI only.")
        context.notes.add(message, spec.at("mpiImplementation"), name=implementation)
    return outline


def ascend_job(document: YamlNode, context: Context) -> Outline:
    label, spec = document.at("metadata", "labels", "framework"), document.at("spec")
    roles = {name.lower() for name in spec.at("replicaSpecs").fields()}
    by_leader = next((kind for kind, own in ROLES.items() if next(iter(own)) in roles), "")
    kind = label.word().lower() or by_leader
    if kind not in ("pytorch", "tensorflow", "mindspore"):
        raise refusal(
            label.line, _("An AscendJob needs the label framework: pytorch, tensorflow or mindspore.")
        )
    outline = operator_job(kind, spec, "replicaSpecs", context)
    if kind == "pytorch":
        outline.exports["WORLD_SIZE"] = "$((NNODES * NPROC_PER_NODE))"
    if spec.at("successPolicy").word() != "AllWorkers":
        outline.job["success_policy"] = "any"
    return outline


def operator_job(kind: str, spec: YamlNode, key: str, context: Context) -> Outline:
    replicas = []
    for name, node in spec.at(key).fields().items():
        note_restart_policy(node, context)
        if not (role := find_role(name, kind)):
            message = _("A %(kind)s job has no role %(name)s. Its roles are %(roles)s.")
            raise refusal(node.line, message, kind=kind, name=name[:100], roles=", ".join(ROLES[kind]))
        replicas.append(read_replicas(role, node, context))
    if not replicas:
        raise refusal(spec.line, _("The job has no spec.%(key)s. Check the indentation."), key=key)
    policy = spec.at("runPolicy")
    gang = policy.at("schedulingPolicy")
    note_pool_settings(context, spec.at("schedulerName"), gang.at("queue"))
    note_gang_size(gang.at("minAvailable"), replicas, context)
    return Outline(kind, replicas, run_policy(spec, context) | run_policy(policy, context))


def volcano_job(document: YamlNode, context: Context) -> Outline:
    spec = document.at("spec")
    tasks = spec.at("tasks").entries()
    if not tasks:
        raise refusal(spec.line, _("The job has no spec.%(key)s. Check the indentation."), key="tasks")
    kind = volcano_kind(spec)
    replicas = [read_replicas(volcano_role(each, kind or "pytorch", tasks), each, context) for each in tasks]
    if not kind:
        kind = "single" if sum(each.count for each in replicas) == 1 else "pytorch"
    context.notes.add(_("A Volcano Job does not name its framework; it was taken for %(kind)s."), kind=kind)
    if spec.at("plugins").take():
        message = _(
            "Volcano's plugins were left out, and with them /etc/volcano, VC_* variables and SSH keys."
        )
        context.notes.add(message, spec.at("plugins"))
    note_pool_settings(context, spec.at("schedulerName"), spec.at("queue"))
    note_gang_size(spec.at("minAvailable"), replicas, context)
    return Outline(kind, replicas, run_policy(spec, context, retries="maxRetry"))


def volcano_kind(spec: YamlNode) -> str:
    text, several = spec.at("tasks").all_text().lower(), len(spec.at("tasks").entries()) > 1
    signs = [
        *((kind, kind in spec.at("plugins").fields()) for kind in ROLES),
        ("mpi", several and re.search(r"\bmpi(run|exec)\b", text)),
        ("tensorflow", any(task.at("name").plain() == "ps" for task in spec.at("tasks").entries())),
        # Ascend's samples have a variable that names it.
        *((kind, f"framework\n{kind}" in text) for kind in ROLES),
    ]
    return next((kind for kind, found in signs if found), "")


def volcano_role(task: YamlNode, kind: str, tasks: list[YamlNode]) -> str:
    named = find_role(task.at("name").word(), kind)
    leads = len(tasks) > 1 and task is tasks[0] and task.at("replicas").plain() in ("1", None)
    return named or (next(iter(ROLES[kind])) if leads else "worker")


def find_role(name: str, kind: str) -> str:
    return next((role for role, others in ROLES[kind].items() if name.strip().lower() in (role, *others)), "")


def read_replicas(role: str, node: YamlNode, context: Context) -> Replicas:
    count = context.notes.number(node.at("replicas"))
    return Replicas(role, 1 if count is None else count, node.at("template"))


def note_gang_size(node: YamlNode, replicas: list[Replicas], context: Context) -> None:
    least = context.notes.number(node)
    if least and least < sum(each.count for each in replicas):
        context.notes.add(_("minAvailable was left out: a job starts when all its instances can."), node)


Format = Callable[[YamlNode, Context], Outline]
FORMATS: dict[str, Format] = {
    "Pod": pod,
    "Job": batch_job,
    "Volcano Job": volcano_job,
    "PyTorchJob": pytorch_job,
    "TFJob": tensorflow_job,
    "MPIJob": mpi_job,
    "AscendJob": ascend_job,
    "TrainJob": train_job,
    "RayJob": ray_job,
    "JobSet": job_set,
}


def format_of(document: YamlNode) -> Format | None:
    kind = document.at("kind").word().lower()
    if kind == "job" and ("volcano" in document.at("apiVersion").word() or document.at("spec", "tasks")):
        return volcano_job
    return next((convert for name, convert in FORMATS.items() if name.lower() == kind), None)
