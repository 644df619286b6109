"""A resolved spec is all that one attempt is planned from, and a plan is what a kind makes of it."""

import hashlib
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from functools import cached_property
from typing import Literal

from django.utils.text import slugify
from pydantic import BaseModel

from jobs.planning.spec import JobSpec, Task
from pools.sizes import Size
from pools.snapshot import PoolSnapshot

CODE_DIR = "/home/ma-user/modelarts/user-job-dir"
JOB_KEY = "TRAINSHED_JOB_KEY"
DEFAULT_REPLACEMENTS = 3
JOB_ID_LETTERS = "abcdefghijkmnpqrstuvwxyz23456789"
JOB_ID_PATTERN = "[a-z0-9]{10}"
# Below the node ports and the ephemeral ports.
SHARED_PORTS = range(20000, 29500)


def new_job_id() -> str:
    return "".join(secrets.choice(JOB_ID_LETTERS) for _ in range(10))


def next_job_id(job_id: str) -> str:
    """Return an ID that follows from another, for a form whose own ID is used up."""
    digest = hashlib.sha256(job_id.encode()).digest()
    return "".join(JOB_ID_LETTERS[byte % len(JOB_ID_LETTERS)] for byte in digest[:10])


def preferred_port(job_id: str) -> int:
    """Return where the search for a free port starts. It follows from the ID, so the preview can show it."""
    return SHARED_PORTS[int.from_bytes(hashlib.sha256(job_id.encode()).digest()[:4]) % len(SHARED_PORTS)]


class Placement(BaseModel):
    """What admission gave an attempt in one pool."""

    port: int | None = None  # Where the network is shared. The same in all of the attempt's pools.
    devices: dict[int, list[str]] = {}  # The local pool's cards, by rank.
    arch: str = ""  # Set where the pool has several.
    avoid_nodes: list[str] = []  # Closed by an admin, at fault in an earlier attempt, or reserved.
    prefer_nodes: list[str] = []  # Those that it would fill up.


class Origin(BaseModel):
    """Where a task's code lies, beyond what its spec says."""

    storage: str = ""
    address: str = ""
    endpoint: str = ""
    region: str = ""
    addressing: str = ""
    bucket: str = ""
    key: str = ""  # A folder's prefix, or an upload's copy.
    digest: str = ""  # That copy's SHA-256.
    file: str = ""  # An upload on the console's own disk, for the local pool.
    streamed: bool = False  # The console sends the upload into each pod.
    temporary_keys: bool = False  # The bucket's keys come with a session token.
    ca_certificates: str = ""  # Private authorities to trust, as entries of a bundle.


class Input(BaseModel):
    """The output folder of a job that this one comes after."""

    job: str
    storage: str = ""  # Empty if it is among the local pool's own outputs.
    path: str


class ResolvedSpec(BaseModel):
    """Stored at admission, so that a later edit of a pool changes no running job. It holds no secrets."""

    job_id: str
    attempt: int = 1
    installation: str
    spec: JobSpec
    pools: dict[str, PoolSnapshot]
    workspace_env: dict[str, str] = {}
    workspace_secret_names: list[str] = []
    federation_network: Literal["pod", "host"] = "pod"
    placements: dict[str, Placement] = {}
    origins: dict[str, Origin] = {}  # By pool.
    inputs: dict[str, list[Input]] = {}  # By pool.
    local_outputs: str = ""  # Where the local pool keeps the output of jobs that name no storage for it.
    commits: dict[str, str] = {}  # By pool: the git commit that an earlier attempt ran.
    replaced: dict[int, list[datetime]] = {}  # By rank: when it got a new pod. The reconciler adds these.

    @property
    def name(self) -> str:
        """The stem of every object's name: a DNS label with room for `-scheduler-4095`."""
        slug = slugify(self.spec.name).replace("_", "-")[:24].strip("-")
        stem = slug if slug[:1].isalpha() else f"job-{slug}".rstrip("-")
        return f"{stem}-{self.job_id}-{self.attempt}"

    @property
    def replacements_made(self) -> int:
        return sum(map(len, self.replaced.values()))

    @property
    def cross_pool(self) -> bool:
        return len(self.spec.tasks) > 1

    @property
    def shares_network(self) -> bool:
        return any(self.host_network(name) or pool.local for name, pool in self.pools.items())

    def host_network(self, pool: str) -> bool:
        return self.pools[pool].profile.host_network or (
            self.cross_pool and self.federation_network == "host"
        )

    def placement(self, pool: str) -> Placement:
        return self.placements.get(pool) or Placement()

    def size(self, task: Task, role: str) -> Size:
        pool = self.pools[task.pool]
        for settings in (task.roles.get(role), task):
            if settings and settings.resources:
                return settings.resources.size()
            if settings and settings.flavor:
                return pool.flavors[settings.flavor]
        return pool.default_size


class Address(Enum):
    """A variable's value that is known only once the instances run."""

    LEADER = "the leader's IP address"
    OWN = "the instance's own IP address"


Variables = dict[str, str | Address]


@dataclass(frozen=True)
class MountedFile:
    path: str
    text: str
    executable: bool = False


@dataclass(frozen=True)
class InstancePlan:
    name: str
    pool: str
    role: str
    index: int  # Within the role.
    rank: int  # Within the job.
    size: Size
    command: str
    leader: bool = False
    auxiliary: bool = False  # It serves the others and ends with them: success does not wait for it.
    replaceable: bool = False  # If it is lost, a new one may take its place.
    coordinates: bool = False  # It does not compute.
    as_root: bool = False  # The command starts as root, and changes to the run user itself.
    enters: tuple[str, ...] = ()  # The instances that it may exec into.
    env: Variables = field(default_factory=dict)
    node: str = ""  # The one that it must run on, in a node test.

    @property
    def processes(self) -> int:
        return self.size.accelerators or 1


@dataclass(frozen=True)
class Plan:
    resolved: ResolvedSpec
    instances: list[InstancePlan]
    port: int
    operator: str = ""  # The operator that makes the pods, if any.
    files: tuple[MountedFile, ...] = ()  # Mounted in every instance.
    control_files: dict[str, str] = field(default_factory=dict)  # For the wrapper's folder, by path.
    tools: tuple[str, ...] = ()  # Bundles that the tools image delivers to every instance.
    short_names: bool = False  # Instances find each other by their bare names.
    needs_addresses: bool = False  # The start barrier carries the kind's `address_script`.
    needs_key: bool = False  # Instances share a secret of the job's own,
    key_variable: str = JOB_KEY  # in this variable.
    leader_endpoint: str = ""  # A variable that every instance gets as the leader's ADDRESS:PORT.
    needs_account: bool = False  # The run user must be in /etc/passwd.
    standalone: bool = False  # It is to run without the console.
    finalizer: bool = True  # A deleted pod stays until the console has read its result.

    @property
    def name(self) -> str:
        return self.resolved.name

    @property
    def spec(self) -> JobSpec:
        return self.resolved.spec

    @property
    def leader(self) -> InstancePlan:
        return next((each for each in self.instances if each.leader), self.instances[0])

    @property
    def has_barrier(self) -> bool:
        # An operator may bring back a pod that was lost. The start barrier keeps that one from running.
        return len(self.instances) > 1 or bool(self.operator) or self.has_rank_table or self.tests_nodes

    @property
    def tests_nodes(self) -> bool:
        """Whether the commands wait for a node test."""
        local = any(pool.local for pool in self.resolved.pools.values())
        return self.spec.node_test and not (local or self.standalone)

    @property
    def time_limit_seconds(self) -> int | None:
        """The job's own, unless a pool's longest run time is shorter."""
        of_pools = (pool.max_run_seconds for pool in self.resolved.pools.values())
        return min(filter(None, (self.spec.time_limit_seconds, *of_pools)), default=None)

    @cached_property
    def takes_late_pods(self) -> bool:
        """Whether a pod can join later. A cluster's queue and a rank table count on the first ones."""
        return not (self.has_rank_table or any(pool.gang for pool in self.resolved.pools.values()))

    @cached_property
    def replacement_limit(self) -> int:
        """How many lost instances an attempt may replace."""
        if not (any(each.replaceable for each in self.instances) and self.takes_late_pods):
            return 0
        return DEFAULT_REPLACEMENTS if self.spec.replacements is None else self.spec.replacements

    @cached_property
    def has_rank_table(self) -> bool:
        """Whether the console writes HCCL's table of the job's NPUs, once every instance has its own."""
        pools = {each.pool for each in self.instances if each.size.accelerators}
        known = all(self.resolved.pools[name].profile.rank_table_annotation for name in pools)
        return bool(pools) and known and not self.standalone

    @cached_property
    def by_pool(self) -> dict[str, list[InstancePlan]]:
        return {pool: [each for each in self.instances if each.pool == pool] for pool in self.resolved.pools}

    @cached_property
    def roles_kept_apart(self) -> list[str]:
        """Those whose instances each need a node of their own. One that only coordinates may share."""
        computing = {each.role for each in self.instances if not each.coordinates}
        return sorted(computing) if self.spec.one_per_node else []

    def instances_in(self, pool: str) -> list[InstancePlan]:
        return self.by_pool[pool]

    def address(self, instance: InstancePlan) -> str:
        """Return the host at which the others in its pool reach an instance."""
        if self.resolved.pools[instance.pool].local or not self.has_barrier:
            return "127.0.0.1"
        return instance.name if self.operator else f"{instance.name}.{self.name}"

    def port_of(self, instance: InstancePlan) -> int:
        """Return an instance's port, for kinds in which all listen. On a shared network, each has its own."""
        return self.port + instance.rank if self.resolved.shares_network else self.port

    def retention_seconds(self, pool: str) -> int:
        retention = None if self.standalone else self.spec.retention
        return min(retention.seconds, self.resolved.pools[pool].max_retention_seconds) if retention else 0
