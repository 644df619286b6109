"""All of the wizard's forms: from a spec to inputs and back, and from findings to their fields."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

from django.http import QueryDict
from django.utils.translation import gettext as _

from accounts.models import User
from jobs.planning import KINDS, Finding, error
from jobs.planning.kinds.base import Kind, ReplicaRole
from jobs.web.wizard.fields import Choice, Several, Text
from jobs.web.wizard.job_form import JobForm
from jobs.web.wizard.section import Part, Section, add_row
from jobs.web.wizard.sweep_form import SWEEP, SweepForm
from jobs.web.wizard.task_form import MountForm, RoleForm, TaskForm
from jobs.web.wizard.variables import Variables

DEFAULT_KIND = "pytorch"
Places = dict[str, Section]  # The form for each path of the spec.


def values_of(spec: Mapping[str, Any], sweep: Mapping[str, Any] | None = None) -> QueryDict:
    """Return the inputs that `Draft.spec` reads back as `spec`, which may be incomplete."""
    values = QueryDict(mutable=True)
    start(JobForm(values))
    JobForm.fill(values, "", spec)
    start(SweepForm(values, SWEEP))
    SweepForm.fill(values, SWEEP, sweep or {})
    Variables.fill(values, "env", spec.get("env") or {})
    Variables.fill(values, "env", spec.get("secret_env") or {}, secret=True)
    for task in spec.get("tasks") or [{}]:
        add_task(values, task)
    return values


def add_task(values: QueryDict, task: Mapping[str, Any]) -> None:
    prefix = add_row(values, "tasks")
    start(TaskForm(values, prefix))
    TaskForm.fill(values, prefix, task)
    Variables.fill(values, f"{prefix}.env", task.get("env") or {})
    for mount in task.get("mounts") or []:
        MountForm.fill(values, add_row(values, f"{prefix}.mounts"), mount)
    for role, settings in (task.get("roles") or {}).items():
        RoleForm.fill(values, f"{prefix}.roles.{role}", settings)


def add_task_like_first(values: QueryDict) -> None:
    """Add a task that runs the first one's program.

    Sizes and storage belong to a pool, and are not copied.
    """
    first = next((form.part() for form in TaskForm.rows(values, "tasks")), {})
    add_task(values, {name: first.get(name) for name in ("image", "command", "code", "run_as_user")})


def start(form: Section) -> None:
    for name, field in form.fields.items():
        if field.initial:
            form.set(name, field.initial)


@dataclass(frozen=True)
class Remark:
    """A finding, with the input that it stands beside. That is unknown for one about the whole job."""

    message: str
    label: str = ""
    input_id: str = ""


class TaskDraft:
    def __init__(self, user: User, values: QueryDict, form: TaskForm, kind: Kind) -> None:
        self.form = form
        form.fields["command"].widget.attrs["placeholder"] = kind.sample_command
        self.images: list[str] = []
        self.has_storage = self.has_bucket = False
        self.variables = Variables(user, values, form.add_prefix("env"))
        self.mounts = MountForm.rows(values, form.add_prefix("mounts"))
        self.new_mount = MountForm(values, form.add_prefix("mounts.__key__"))
        self.roles: list[tuple[ReplicaRole, RoleForm]] = [
            (role, RoleForm(values, form.add_prefix(f"roles.{role.name}"))) for role in kind.roles
        ]

    @property
    def has_role_settings(self) -> bool:
        return any(form.part() for _role, form in self.roles)

    @property
    def has_role_errors(self) -> bool:
        return any(form.errors or form.warnings for _role, form in self.roles)

    @property
    def set_aside(self) -> list[tuple[str, str]]:
        """The inputs of other kinds' roles. They stay in the form, hidden, for a return to that kind."""
        others = {role.name for kind in KINDS.values() for role in kind.roles}
        others -= {role.name for role, _form in self.roles}
        names = (
            self.form.add_prefix(f"roles.{role}.{field}")
            for role in sorted(others)
            for field in RoleForm.base_fields
        )
        return [(name, value) for name in names if (value := self.form.data.get(name))]

    def follow_kind(self, kind: Kind) -> None:
        """Suit the count, and a command that nobody typed, to the kind. A replaced count comes back later."""
        form = self.form
        if form.text("command") in {each.default_command for each in KINDS.values()}:
            form.set("command", kind.default_command)
        if not kind.distributed:
            form.set("earlier_instances", form.text("earlier_instances") or form.text("instances"))
            form.set("instances", "1")
        elif earlier := form.text("earlier_instances"):
            form.set("earlier_instances", "")
            if form.text("instances") == "1":
                form.set("instances", earlier)

    def keep_choices(self) -> None:
        """Let a hidden task's lists post again what was chosen in them."""
        for form in (self.form, *self.mounts, *(form for _role, form in self.roles)):
            for name, field in form.fields.items():
                if isinstance(field, Choice):
                    form.offer(name, [] if isinstance(field, Several) else [("", "")])

    def part(self, path: str, places: Places) -> Part:
        mounts = [form for form in self.mounts if form.part()]
        places[path] = self.form
        places |= {f"{path}.mounts.{index}": form for index, form in enumerate(mounts)}
        places |= {f"{path}.roles.{role.name}": form for role, form in self.roles}
        places |= variable_places(f"{path}.env", self.variables)
        return self.form.part() | {
            "env": self.variables.read()[0],
            "mounts": [form.part() for form in mounts],
            "roles": {role.name: form.part() for role, form in self.roles if form.part()},
        }


class Draft:
    def __init__(self, user: User, values: QueryDict) -> None:
        self.user, self.values = user, values
        if not values.getlist("tasks"):
            add_task(values, {})
        values.setdefault("kind", DEFAULT_KIND)
        self.form, self.sweep = JobForm(values), SweepForm(values, SWEEP)
        self.kind = KINDS.get(self.form.text("kind"), KINDS[DEFAULT_KIND])
        self.cross_pool = bool(self.form.text("cross_pool"))
        self.variables = Variables(user, values, "env", takes_secrets=True)
        # While cross-pool training is off, the later tasks stay in the form, hidden.
        self.all_tasks = [TaskDraft(user, values, form, self.kind) for form in TaskForm.rows(values, "tasks")]
        self.tasks = self.all_tasks if self.cross_pool else self.all_tasks[:1]
        self.places: Places = {}
        self.warnings: list[Remark] = []
        self.unplaced_errors: list[Remark] = []

    def spec(self) -> Part:
        """Return the data for pre-flight, which does all the validating."""
        plain, secret = self.variables.read()
        self.places = {"": self.form, SWEEP: self.sweep}
        self.places |= variable_places("env", self.variables) | variable_places("secret_env", self.variables)
        tasks = [task.part(f"tasks.{index}", self.places) for index, task in enumerate(self.tasks)]
        return self.form.part() | {"env": plain, "secret_env": secret, "tasks": tasks}

    def show(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            place = self.place_of(finding.field)
            if place:
                place[0].show(place[1], finding)
            if not finding.blocks:
                self.warnings.append(remark(*place, finding.message) if place else Remark(finding.message))
            elif not place:
                self.unplaced_errors.append(Remark(finding.message))
        if self.errors:
            self.show_gaps()

    def show_of_sweep(self, findings: Iterable[Finding]) -> None:
        """Show a sweep's findings, whose paths start with `spec` where they are about the job."""
        self.show(map(as_in_wizard, findings))

    def show_gaps(self) -> None:
        """Mark the missing images now, since pre-flight stops at its first failing stage."""
        for form in (task.form for task in self.tasks):
            if cast(Text, form.fields["image"]).needed and not form.text("image"):
                form.show("image", error("", _("This field is required.")))

    def place_of(self, path: str) -> tuple[Section, str] | None:
        steps = path.split(".")
        for cut in range(len(steps), -1, -1):
            if form := self.places.get(".".join(steps[:cut])):
                rest = steps[cut:]
                if not rest and form is not self.form:
                    return form, form.main_field
                names = (form.field_at(".".join(rest[:end])) for end in range(len(rest), 0, -1))
                return next(((form, name) for name in names if name), None)
        return None

    def forms(self) -> Iterator[Section]:
        yield from (self.form, self.sweep)
        for task in self.tasks:
            yield from (task.form, *task.mounts, *(form for _role, form in task.roles))
            yield from (*task.variables.rows, task.variables.paste)
        yield from (*self.variables.rows, self.variables.paste)

    @property
    def errors(self) -> list[Remark]:
        """Pre-flight's, and those that only the form can have, such as a variable listed twice."""
        return self.unplaced_errors + [
            remark(form, name, str(form.errors[name][0]))
            for form in self.forms()
            for name in form.fields
            if name in form.errors
        ]


def as_in_wizard(finding: Finding) -> Finding:
    top, _dot, rest = finding.field.partition(".")
    if top == "spec":
        return replace(finding, field=rest)
    # All parameters share one input.
    name = rest.partition(".")[0] if top == "parameters" else ""
    message = finding.message if name in finding.message else f"{name}: {finding.message}"
    return replace(finding, field=f"{SWEEP}.{finding.field}", message=message)


def variable_places(path: str, variables: Variables) -> Places:
    return {f"{path}.{row.text('name')}": row for row in reversed(variables.rows)}


def remark(form: Section, name: str, message: str) -> Remark:
    return Remark(message, str(form[name].label), form[name].auto_id)
