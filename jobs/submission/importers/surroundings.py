"""Names what an imported command takes from the cluster that it was written for, and does not find here."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from django.utils.translation import gettext as _

from jobs.planning import KINDS, shell
from jobs.submission.importers.context import Context

# Set by the shell, by nearly every image, by Trainshed or by a launcher.
GIVEN = re.compile(
    r"HOME|USER|U?ID|EUID|PPID|(OLD)?PWD|HOSTNAME|SHELL|IFS|RANDOM|SECONDS|LINENO|REPLY|OPT(ARG|IND)|FUNCNAME"
    r"|PIPESTATUS|OSTYPE|EPOCH\w+|BASH\w*|(\w*_|C|PYTHON|MAN)?PATH|LD_PRELOAD|OUTPUT_DIR|CUDA_VISIBLE_DEVICES"
    r"|(TRAINSHED|KUBERNETES|OMPI|PMIX?|PET)_\w+|(LOCAL_)?(RANK|WORLD_SIZE)|_"
)
FROM_SLURM = re.compile(
    r"SLURMD_NODENAME|SLURM_(JOB_?ID|JOB_(NAME|NODELIST|NUM_NODES|CPUS_PER_NODE|PARTITION|USER|[UG]ID|GPUS)"
    r"|NODELIST|NNODES|NTASKS\w*|NPROCS|TASKS_PER_NODE|(PROC|LOCAL|NODE)ID|CPUS_(ON_NODE|PER_TASK)|GPUS\w*"
    r"|MEM_PER_\w+|SUBMIT_(DIR|HOST)|STEP\w+|CLUSTER_NAME|LAUNCH_NODE_IPADDR|TASK_PID|GTIDS)"
)
# A controller's, which also count inside quotes: a shell that srun or mpirun starts expands them.
OF_A_CONTROLLER = re.compile(r"\$\{?((?:SLURM|PBS|LSB|VC|VK)_\w++)(?!:?[-=+])")
SETS = re.compile(r"\b(\w++)(?:\[[^]\n]{0,100}+\])?[+:]?=|\b(?:for|select|getopts \S++|printf -v) ++(\w++)")
READS_INTO = {"read", "mapfile", "readarray", "declare", "local"}
CONTROLLER_FILES = re.compile(
    r"/etc/volcano\b[\w./-]*|/opt/kube\b[\w./-]*|/etc/mpi/(?!(?:hostfile|kubexec\.sh|discover_hosts\.sh)\b)[\w./-]+"
)
ABSOLUTE_PATH = re.compile(r"""(?:^|(?<=[\s="']))/([A-Za-z][\w.-]*+)[\w./-]*+""")
IN_EVERY_IMAGE = {"bin", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "tmp", "usr", "var"}
MODULES = {"module", "ml", "spack", "conda", "mamba", "micromamba", "source", "."}
NEED_SSH = {"ssh", "scp", "pdsh", "sshd", "horovodrun"}
# fmt: off
ABSENT = {
    "singularity", "apptainer", "enroot", "docker", "podman", "shifter", "sacct", "sacctmgr", "sstat", "seff",
    "dcgmi", "kubectl",
}
# fmt: on


def note_surroundings(command: str, kind: str, variables: set[str], context: Context) -> None:
    """Note what the command takes from its old cluster.

    `variables` are the job's own. Line numbers are given only for a batch script, whose lines are those of
    the file.
    """
    script = shell.parse(command)
    code = re.sub(r"(?m)(^|(?<=\s))#.*", lambda comment: " " * len(comment[0]), command)
    if script.problem:
        context.notes.add(_("The command could not be read as shell, so what it relies on is not known."))
    given = {*variables, *context.pool.env, *context.pool.secret_names, *context.pool.profile.env}
    found = [
        *unset_variables(script, code, kind, given),
        *missing_programs(script, kind),
        *missing_files(code, kind),
    ]
    for position, sentence in found:
        context.notes.add(sentence, shell.line_at(command, position) if kind == "slurm" else 0)


def unset_variables(script: shell.Script, code: str, kind: str, given: set[str]) -> Iterator[tuple[int, str]]:
    given = given | {name for names in SETS.findall(code) for name in names}
    given |= {word.value for each in script.commands if each.program in READS_INTO for word in each.words}
    given |= {each.name for each in script.expansions if each.optional}
    reads = [(each.start, each.name) for each in script.expansions]
    reads += [(found.start(), found[1]) for found in OF_A_CONTROLLER.finditer(code)]
    for position, name in reads:
        of_the_kind = any(fnmatchcase(name, pattern) for pattern in KINDS[kind].variables)
        is_set = name in given or of_the_kind or GIVEN.fullmatch(name)
        if name.isidentifier() and not is_set and not (kind == "slurm" and FROM_SLURM.fullmatch(name)):
            message = _(
                "The command reads $%(name)s, which is not set here. Add it, unless the image sets it."
            )
            yield position, message % {"name": name[:100]}


def missing_programs(script: shell.Script, kind: str) -> Iterator[tuple[int, str]]:
    for command in script.commands:
        launched = command.call if command.program in ("srun", "mpirun", "mpiexec") else command.call[:1]
        for word in launched:
            if word.basename in NEED_SSH:
                message = _(
                    "%(name)s needs SSH between the instances, and there is none. Use mpirun or srun."
                )
            elif word.basename in ABSENT:
                message = _("%(name)s is not provided here. Take it out.")
            elif kind == "slurm" and word.basename in MODULES and word is launched[0]:
                message = _(
                    "This relies on the old cluster's modules or files. Check that the image has them."
                )
            elif kind == "slurm" and re.match(r"(--mpi=)?pmix", word.value):
                message = _("This Slurm has no PMIx. Write --mpi=pmi2.")
            elif word.basename == "sbatch":
                message = _("A job that sbatch submits from here ends with this one. Submit it by itself.")
            else:
                continue
            yield word.start, message % {"name": word.basename}


def missing_files(code: str, kind: str) -> Iterator[tuple[int, str]]:
    for found in CONTROLLER_FILES.finditer(code):
        message = _(
            "%(path)s came from the file's controller, and is not here. MPI jobs have /etc/mpi/hostfile."
        )
        yield found.start(), message % {"path": found[0][:200]}
    # A manifest keeps its image, and its volumes have notes of their own.
    for found in ABSOLUTE_PATH.finditer(code) if kind == "slurm" else ():
        if found[1] not in IN_EVERY_IMAGE:
            message = _("The script uses /%(folder)s. Mount it, unless the image has it.")
            yield found.start(), message % {"folder": found[1][:100]}
