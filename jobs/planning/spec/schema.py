"""The fields of a job spec. What depends on a pool or a kind is checked in pre-flight."""

from itertools import product
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    TypeAdapter,
    model_validator,
)

from jobs.planning.spec import values as v
from pools.sizes import Size, parse_bytes, parse_cpu

FORMAT_VERSION = 1
MAX_ASSIGNMENTS = 16
Assignment = tuple[tuple[str, int], ...]  # Where an attempt runs: each task's pool and instances.


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def null_is_unset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {name: value for name, value in data.items() if value is not None}


class ShortForms:
    """Says in the API's schema that a part may also be written as one of these types, in replies too."""

    def __init__(self, *types: Any) -> None:
        self.types = types

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [handler(schema), *(TypeAdapter(each).json_schema() for each in self.types)]}


class Resources(Part):
    """What one instance gets. What is left out is not reserved."""

    cpu: v.Cpu = ""
    memory: v.Bytes = ""
    accelerators: Annotated[int, Field(ge=0, le=1024), v.Whole] = 0
    ephemeral_storage: v.Bytes = ""

    def size(self) -> Size:
        return Size(
            cpu=parse_cpu(self.cpu or "0"),
            memory=parse_bytes(self.memory or "0"),
            accelerators=self.accelerators,
            storage=parse_bytes(self.ephemeral_storage or "0"),
        )


class Sized(Part):
    resources: Resources | None = None
    flavor: v.Name = ""

    @model_validator(mode="after")
    def one_size(self) -> Self:
        if self.resources and self.flavor:
            raise ValueError(_("Give either a flavor or resources, not both."))
        return self


class RoleSettings(Sized):
    """What one role does differently from its task."""

    instances: Annotated[int, Field(ge=0, le=v.MAX_INSTANCES), v.Whole] | None = None
    command: v.Text = ""


class Location(Part):
    """A folder of a pool's storage."""

    storage: v.Name = Field(min_length=1)
    path: v.SubPath = ""


class Mount(Part):
    storage: v.Name = Field(min_length=1)
    sub_path: v.SubPath = ""
    path: v.MountPath
    read_only: bool = False


class Code(Part):
    """Where the code directory comes from. Each source reads its own fields."""

    source: Annotated[Literal["bucket", "git", "volume", "upload", "example"], v.Lower]
    address: v.Word = Field("", description="bucket: s3://, obs:// or oss://BUCKET/FOLDER. git: the URL.")
    ref: v.Word = Field("", description="git: a branch, tag or commit.")
    token: v.Word = Field("", description="git: the name of a stored token.")
    storage: v.Name = Field("", description="volume: the storage's name.")
    path: v.SubPath = Field("", description="volume: the folder in it.")
    upload: v.Word = Field("", description="upload: its ID.")
    example: v.Name = Field("", description="example: its name.")


class Task(Sized):
    """A job's part in one pool."""

    pool: v.Name = Field("", description="If it is left out, any pool of the job's federation will do.")
    other_pools: list[v.Name] = Field(
        [],
        max_length=MAX_ASSIGNMENTS - 1,
        description="It may run in these instead, if they have room first.",
    )
    instances: Annotated[int, Field(ge=1, le=v.MAX_INSTANCES), v.Whole] = 1
    image: v.Image = ""
    pull_policy: v.PullPolicy = ""
    command: v.Text = Field(min_length=1)
    run_as_user: v.UserId = 1000
    run_as_group: v.UserId | None = None
    groups: list[v.UserId] = Field([], max_length=64, description="Further group IDs, for shared disks.")
    env: v.Variables = {}
    roles: dict[v.Name, RoleSettings] = Field({}, max_length=8)
    code: Code | None = None
    mounts: list[Mount] = Field([], max_length=32)
    output: Location | None = Field(None, description="Given to the command as $OUTPUT_DIR.")
    log_path: v.Word = Field("", description="A bucket folder that gets a copy of each instance's log.")

    @model_validator(mode="before")
    @classmethod
    def list_of_pools(cls, data: Any) -> Any:
        pools = data.get("pool") if isinstance(data, dict) else None
        if pools and isinstance(pools, list) and not data.get("other_pools"):
            return data | {"pool": pools[0], "other_pools": pools[1:]}
        return data

    @model_validator(mode="after")
    def each_pool_once(self) -> Self:
        self.other_pools = [name for name in dict.fromkeys(self.other_pools) if name not in ("", self.pool)]
        return self

    @property
    def pools(self) -> list[str]:
        """Those that it may run in, by preference."""
        return [self.pool, *self.other_pools]

    @property
    def group_id(self) -> int:
        return self.run_as_user if self.run_as_group is None else self.run_as_group

    def own_command(self, role: str) -> str:
        return self.roles[role].command if role in self.roles else ""


class Retention(Part):
    """Keep the containers after the command ends, to look around in them."""

    when: Annotated[Literal["always", "on_failure"], v.Lower] = "on_failure"
    seconds: v.Seconds = 3600


class Retries(Part):
    limit: Annotated[int, Field(ge=0, le=100), v.Whole] = 0
    on_user_error: bool = Field(False, description="Also retry when the program itself failed.")
    backoff_seconds: Annotated[int, Field(ge=0, le=3600), v.Whole] = 10


class Silence(Part):
    """A job counts as hung when it has printed nothing and written no file for this long."""

    seconds: v.Seconds
    restart: bool = False


class After(Part):
    """A job to wait for. `ID` and `ID:ended` are short for it."""

    job: v.Name = Field(min_length=1)
    when: Annotated[Literal["succeeded", "failed", "ended"], v.Lower] = "succeeded"

    @property
    def short(self) -> str:
        return self.job if self.when == "succeeded" else f"{self.job}:{self.when}"


def spelt_out(after: Any) -> Any:
    if not isinstance(after, str | int):
        return after
    job, colon, when = str(after).partition(":")
    return {"job": job, "when": when if colon else None}


class JobSpec(Part):
    name: v.Word = Field(min_length=1, max_length=200)
    description: v.Text = Field("", max_length=4000)
    kind: v.Name = Field(min_length=1)
    workspace: v.Name = ""
    federation: v.Name = ""
    labels: v.Labels = Field({}, description="To find the job by. A value may be empty.")
    parameters: v.Parameters = Field({}, description="Variables that the job list and comparisons show.")
    env: v.Variables = {}
    secret_env: v.Secrets = Field({}, description="Values are taken once, and read back as null.")
    tasks: list[Task] = Field(min_length=1, max_length=32)
    split: bool = Field(False, description="If none of the task's pools has room, several may share it.")
    priority: Annotated[int, Field(ge=-100, le=100), v.Whole] = 0
    preemptible: bool = Field(False, description="It may run beyond the quota, and gives way to others.")
    port: Annotated[int, Field(ge=1024, le=65535), v.Whole] | None = None
    ports: dict[v.PortName, v.Port] = Field({}, max_length=16, description="To open in a browser, by name.")
    idle_seconds: v.Seconds | None = Field(
        None, description="A notebook, code-server or TensorBoard stops when idle for so long. Default: 3600."
    )
    success_policy: Annotated[Literal["all", "leader", "any"], v.Lower] = "all"
    one_per_node: bool = False
    slots: Annotated[int, Field(ge=1, le=1024), v.Whole] | None = Field(
        None, description="MPI: per instance."
    )
    launcher_slots: Annotated[int, Field(ge=0, le=1024), v.Whole] | None = Field(
        None, description="MPI: the launcher's own. With 0 it only runs mpirun."
    )
    min_instances: Annotated[int, Field(ge=1, le=v.MAX_INSTANCES), v.Whole] | None = Field(
        None, description="PyTorch: it may start with so few. The task's `instances` is then the most."
    )
    min_available: Annotated[int, Field(ge=1, le=v.MAX_INSTANCES), v.Whole] | None = None
    stop_grace_seconds: Annotated[int, Field(ge=1, le=3600), v.Whole] = 60
    start_deadline_seconds: v.Seconds = 1800
    time_limit_seconds: v.Seconds | None = None
    retention: Retention | None = None
    retries: Retries = Retries()
    replacements: Annotated[int, Field(ge=0, le=100), v.Whole] | None = Field(
        None, description="Ray: how many lost workers an attempt replaces. Default: 3."
    )
    silence: Silence | None = None
    node_test: bool = Field(False, description="Test the job's nodes before its command starts.")
    continues: v.Name = Field("", description="The ID of the job whose output folder this one uses.")
    after: list[Annotated[After, BeforeValidator(spelt_out), ShortForms(str)]] = Field(
        [], max_length=32, description="The job waits for all of these, and gets their output folders."
    )
    curves: list[v.Word] = Field([], max_length=16, description="Further log keys to plot.")

    @property
    def parameter_variables(self) -> dict[str, str]:
        return {name: v.as_text(value) for name, value in self.parameters.items()}

    @property
    def has_choice(self) -> bool:
        """Whether admission chooses among several pools."""
        return any(task.other_pools for task in self.tasks)

    def assignments(self) -> list[Assignment]:
        """Return the ways to run it without a split, by preference."""
        return list(product(*([(pool, task.instances) for pool in task.pools] for task in self.tasks)))

    def assigned(self, assignment: Assignment) -> "JobSpec":
        """Return the spec with no choice left. A split task becomes one task in each pool."""
        originals = self.tasks * len(assignment) if len(self.tasks) == 1 else self.tasks
        tasks = [
            task.model_copy(update={"pool": pool, "other_pools": [], "instances": count})
            for task, (pool, count) in zip(originals, assignment, strict=True)
        ]
        return self.model_copy(update={"tasks": tasks, "split": False})

    def without_secrets(self) -> "JobSpec":
        return self.model_copy(update={"secret_env": dict.fromkeys(self.secret_env)})

    def with_instances(self, count: int) -> "JobSpec":
        """Return an elastic job's spec at one of its sizes."""
        return self.model_copy(update={"tasks": [self.tasks[0].model_copy(update={"instances": count})]})

    def stored(self) -> dict[str, Any]:
        """Return the spec as saved, shown and exported: without defaults, but for two that users look for."""
        data = self.without_secrets().model_dump(mode="json", exclude_defaults=True)
        for task, saved in zip(self.tasks, data["tasks"], strict=True):
            saved.update(instances=task.instances, run_as_user=task.run_as_user)
        return data | ({"after": [each.short for each in self.after]} if self.after else {})

    def task_in(self, pool: str) -> Task:
        return next(task for task in self.tasks if pool in task.pools)

    def pools_sharing_commit(self, pool: str) -> list[str]:
        """Return the pools whose tasks name the same repository and ref as this one's, in their order."""
        refs = {
            name: (task.code.address.rstrip("/").removesuffix(".git"), task.code.ref)
            for task in self.tasks
            if task.code and task.code.source == "git"
            for name in task.pools
        }
        return [name for name, ref in refs.items() if ref == refs.get(pool)]

    def field_of(self, task: Task, name: str) -> str:
        """Return the path of a task's field, for findings."""
        return f"tasks.{self.tasks.index(task)}.{name}"

    def command_field(self, task: Task, role: str) -> str:
        return self.field_of(task, f"roles.{role}.command" if task.own_command(role) else "command")

    def commands_of(self, task: Task) -> dict[str, str]:
        """Return the task's command and those of its roles, by field."""
        own = {self.command_field(task, name): r.command for name, r in task.roles.items() if r.command}
        return {self.field_of(task, "command"): task.command} | own
