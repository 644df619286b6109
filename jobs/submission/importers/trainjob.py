"""Kubeflow's TrainJob. Its pods come from a runtime, which is another object and often not in the file."""

from django.utils.translation import gettext as _

from jobs.submission.importers.context import Context
from jobs.submission.importers.outline import Outline, Replicas, run_policy
from jobs.submission.importers.tree import YamlNode, refusal

TRAINER = "node"  # The name of the replicated job that trains, and of its container.
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
# By a runtime's policy, or by a word in its name. Those with no kind need what only their runtime sets up.
KINDS = {
    "xgboost": "",
    "flux": "",
    "deepspeed": "mpi",
    "mlx": "mpi",
    "mpi": "mpi",
    "jax": "jax",
    "torch": "pytorch",
}
CONTAINER_FIELDS = {name: name for name in ("image", "command", "args", "env")} | {
    "resources": "resourcesPerNode"
}


def train_job(document: YamlNode, context: Context) -> Outline:
    spec, notes = document.at("spec"), context.notes
    trainer, runtime = spec.at("trainer"), find_runtime(spec.at("runtimeRef"), context)
    policy, kind = runtime.at("spec", "mlPolicy"), kind_of(spec.at("runtimeRef"), runtime, context)
    counts = [notes.number(each.at("numNodes")) for each in (trainer, policy)]
    count = next(filter(None, counts), 1)
    template = pod_template(spec, runtime, context)
    outline = Outline(kind, [Replicas("worker", count, template)], run_policy(spec, context))
    outline.documents = [runtime] if runtime else []
    if kind == "pytorch":
        set_processes(outline, trainer.at("numProcPerNode"), template, context)
    elif kind == "mpi":
        set_slots(outline, trainer.at("numProcPerNode"), policy.at("mpi"), context)
    if spec.at("initializer").take():
        message = _(
            "initializer was left out: mount the data set and the model, or fetch them in the command."
        )
        notes.add(message, spec.at("initializer"))
    return outline


def find_runtime(reference: YamlNode, context: Context) -> YamlNode:
    name, kind = reference.at("name").word(), reference.at("kind").word() or "ClusterTrainingRuntime"
    if not name:
        raise refusal(
            reference.line, _("The job has no spec.%(key)s. Check the indentation."), key="runtimeRef"
        )
    reference.take()
    if (runtime := context.objects.get((kind.lower(), name))) is None:
        message = _(
            "The runtime “%(name)s” is not in this file, so its image, command and volumes are not known. "
            "Add it to the file, or enter what is missing."
        )
        context.notes.add(message, reference, name=name)
    return runtime or YamlNode()


def kind_of(reference: YamlNode, runtime: YamlNode, context: Context) -> str:
    name, policy = reference.at("name").word(), runtime.at("spec", "mlPolicy")
    known = [word for word in KINDS if word in policy.fields()]
    words = known or [word for word in KINDS if word in name.lower()]
    if words and not KINDS[words[0]]:
        raise refusal(reference.line, _("Trainshed has no kind of job for %(name)s."), name=words[0])
    kind = KINDS[words[0]] if words else "pytorch"
    if not known:
        message = _("The file does not say which framework its runtime starts; it was taken for %(kind)s.")
        context.notes.add(message, reference, kind=kind)
    return kind


def pod_template(spec: YamlNode, runtime: YamlNode, context: Context) -> YamlNode:
    """Return the runtime's training pod, with the job's patches and then its `trainer` laid over it."""
    jobs = runtime.at("spec", "template", "spec", "replicatedJobs").entries()
    labelled = [each for each in jobs if each.at("template", "metadata", "labels", STEP).word() == "trainer"]
    chosen = (labelled or [each for each in jobs if each.at("name").word() == TRAINER])[:1]
    for other in (each for each in jobs if each not in chosen and each.take()):
        message = _("The runtime's job “%(name)s” was left out: every instance runs like its trainer.")
        context.notes.add(message, other, name=other.at("name").word())
    names = {TRAINER, *(each.at("name").word() for each in chosen)}
    for patch in spec.at("runtimePatches").entries():
        patch.at("manager").take()
        patched = patch.at("trainingRuntimeSpec", "template", "spec", "replicatedJobs").entries()
        chosen += [each for each in patched if each.at("name").word() in names]

    trainer = spec.at("trainer")
    own = {name: trainer.at(key) for name, key in CONTAINER_FIELDS.items() if trainer.at(key)}
    container = YamlNode(own | {"name": YamlNode(TRAINER)}, trainer.line)
    template = YamlNode({"spec": YamlNode({"containers": YamlNode([container])})}, trainer.line)
    for each in reversed(chosen):
        template = overlaid(each.at("template", "spec", "template"), template)
    return template


def overlaid(base: YamlNode, patch: YamlNode) -> YamlNode:
    """Merge mappings by key, and lists of named things by name. Anything else is replaced."""
    if not (base and patch):
        return patch or base
    below, above = by_key(base), by_key(patch)
    if not (below and above) or type(base.value) is not type(patch.value):
        base.take()
        return patch
    merged = below | {key: overlaid(below.get(key, YamlNode()), node) for key, node in above.items()}
    return YamlNode(merged if isinstance(base.value, dict) else list(merged.values()), base.line, base.name)


def by_key(node: YamlNode) -> dict[str, YamlNode]:
    if isinstance(node.value, dict):
        return node.value
    named = [each for each in node.children() if isinstance(each.value, dict) and each.at("name")]
    keys = [(each.at("mountPath") or each.at("name")).word() for each in named]
    return dict(zip(keys, named, strict=True)) if len(named) == len(node.children()) else {}


def set_processes(outline: Outline, node: YamlNode, template: YamlNode, context: Context) -> None:
    if node.word() not in ("auto", "gpu", "cpu") and (processes := context.notes.number(node)):
        outline.job["env"] = {"PET_NPROC_PER_NODE": str(processes)}
        context.notes.add(_("%(name)s became the variable PET_NPROC_PER_NODE."), node, name=node.name)
        return
    sizes = [each.at("resources") for each in template.at("spec", "containers").entries()]
    asked = [name for size in sizes for key in ("requests", "limits") for name in size.at(key).fields()]
    if "cpu" in asked and not any("/" in name for name in asked):
        message = _(
            "Without GPUs, Kubeflow has torchrun start a process for each CPU. Here it starts one, unless "
            "you set PET_NPROC_PER_NODE."
        )
        context.notes.add(message, node)


def set_slots(outline: Outline, node: YamlNode, policy: YamlNode, context: Context) -> None:
    # A runtime's 1 stands for one slot per GPU, which is the default here too.
    of_runtime = context.notes.number(policy.at("numProcPerNode"))
    if slots := context.notes.number(node) or (of_runtime if of_runtime != 1 else None):
        outline.job |= {"slots": slots, "launcher_slots": slots}
    if policy and not policy.at("runLauncherAsNode").flag():
        outline.replicas[0].count += 1
        outline.job["launcher_slots"] = 0
        context.notes.add(_("The launcher counts as an instance. The review step shows the hostfile."))
