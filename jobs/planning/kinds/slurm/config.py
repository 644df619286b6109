"""The files from which node.sh starts a Slurm cluster for one job."""

import re
import shlex

from jobs.planning.kinds.slurm.directives import ARRAY_INDEX
from jobs.planning.kinds.slurm.submission import SCRIPT, Submission
from jobs.planning.plan import Plan

FOLDER = "/usr/config/slurm"
JOB_ID = 1  # The cluster is new, and this is its first job.
PATTERN = re.compile(r"%([0-9]{0,2})([%AJNabjnstux])")
FIXED = """\
ClusterName=trainshed
SlurmUser=root
StateSaveLocation=/run/trainshed/slurm/state
SlurmdSpoolDir=/run/trainshed/slurm/spool
SlurmctldPidFile=/run/trainshed/slurm/slurmctld.pid
SlurmdPidFile=/run/trainshed/slurm/slurmd.pid
TaskProlog=/run/trainshed/slurm/prolog
AuthInfo=socket=/run/trainshed/slurm/munge.socket
# Kubernetes confines each node already.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0
GresTypes=gpu
MpiDefault=none
MailProg=/bin/sh
JobRequeue=0
MinJobAge=86400
ReturnToService=2
MessageTimeout=60
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


def slurm_conf(plan: Plan, submission: Submission) -> str:
    master, *workers = plan.instances
    cards = workers[0].size.accelerators
    ports = f"[{plan.port + 1}-{plan.port + len(workers)}]" if plan.resolved.shares_network else plan.port + 1
    gres = f" Gres=gpu:{cards}" if cards else ""
    node = f"CPUs={submission.cpus} RealMemory={submission.megabytes}{gres}"
    return (
        # "localhost" stands for whatever the host is called: on a host network, that is not the pod's name.
        f"SlurmctldHost=localhost({master.name})\n"
        f"SlurmctldPort={plan.port}\n"
        f"KillWait={plan.spec.stop_grace_seconds}\n"
        f"NodeName={plan.name}-worker-[0-{len(workers) - 1}] Port={ports} {node}\n{FIXED}"
    )


def job_settings(plan: Plan, submission: Submission) -> str:
    """Return what node.sh needs to know of this job, as shell."""
    master, *workers = plan.instances
    task, options = plan.spec.tasks[0], submission.options
    on_ascend = plan.resolved.pools[task.pool].profile.vendor == "ascend"
    values = {
        "uid": task.run_as_user,
        "gid": task.group_id,
        "groups": " ".join(map(str, task.groups)),
        "master": master.name,
        "worker_stem": f"{plan.name}-worker-",
        "workers": len(workers),
        "grace": plan.spec.stop_grace_seconds,
        "cards": workers[0].size.accelerators,
        "card_flags": "no_gpu_env" if on_ascend else "nvidia_gpu_env",
        "folder": options.get("chdir", "."),
        "open_mode": options.get("open-mode", "truncate"),
    }
    pattern = options.get("output", "slurm-%j.out")
    index = plan.spec.parameter_variables.get(ARRAY_INDEX, "0")
    output = file_name(pattern, options["job-name"], workers[0].name, index)
    errors = file_name(options.get("error", pattern), options["job-name"], workers[0].name, index)
    return (
        "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
        + f"name_files() {{ output={output} errors={errors}; }}\n"
        + f'submit() {{ as_user {submission.line} "$@" {SCRIPT}; }}\n'
    )


def file_name(pattern: str, job_name: str, host: str, index: str = "0") -> str:
    """Return the file that an --output pattern means, as a shell word: only the pod knows the user's name."""
    if "\\" in pattern:
        return shlex.quote(pattern.replace("\\", ""))
    numbers = {"j": JOB_ID, "J": JOB_ID, "A": JOB_ID, "a": index, "b": index[-1:], "n": 0, "t": 0}
    texts = {"%": "%", "x": job_name, "N": host, "s": "batch", "u": "\0"}

    def value(match: re.Match[str]) -> str:
        width, letter = min(int(match[1] or 0), 10), match[2]
        return texts[letter] if letter in texts else str(numbers[letter]).zfill(width)

    return '"$USER"'.join(map(shlex.quote, PATTERN.sub(value, pattern).split("\0")))
