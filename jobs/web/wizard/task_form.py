"""The fields of a task, of one of its roles and of one of its mounts."""

from collections.abc import Mapping
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from jobs.web.wizard.fields import CODE, Area, Choice, Flag, Hidden, Number, Numbers, Several, Text
from jobs.web.wizard.section import Part, Section
from pools.models.pool import PullPolicy

CUSTOM_SIZE = "*"  # No flavor can have this name.
CODE_FIELDS = {
    "upload": ("upload",),
    "git": ("address", "ref", "token"),
    "bucket": ("folder",),
    "volume": ("storage", "path"),
    "example": ("example",),
}


class SizedForm(Section):
    flavor = Choice(_("Size of an instance"), data_advises="")
    resources__accelerators = Number(_("Accelerators"), placeholder=0, data_advises="")
    resources__cpu = Text(_("CPU cores"), placeholder=_("Any"), data_advises="")
    resources__memory = Text(_("Memory"), placeholder=_("Any, or 16Gi"), data_advises="")
    resources__ephemeral_storage = Text(_("Local disk"), placeholder=_("Any, or 100Gi"), data_advises="")

    @classmethod
    def fill(cls, values: QueryDict, prefix: str, part: Mapping[str, Any]) -> None:
        custom = part.get("resources") is not None
        super().fill(values, prefix, {**part, "flavor": CUSTOM_SIZE} if custom else part)

    def part(self) -> Part:
        part = super().part()
        resources = part.pop("resources", {})
        if part.get("flavor") == CUSTOM_SIZE:
            del part["flavor"]
            part["resources"] = resources
        return part

    def field_at(self, path: str) -> str:
        custom = self.text("flavor") == CUSTOM_SIZE
        if path == "resources" or (path.startswith("resources.") and not custom):
            return "flavor"
        return super().field_at(path)


class RoleForm(SizedForm):
    main_field = "instances"

    instances = Number(_("Its own count"), placeholder=_("Automatic"), data_advises="")
    flavor = Choice(_("Its own size"), data_advises="")
    command = Area(_("Its own command"), rows=1, placeholder=_("As above"), **CODE)


class MountForm(Section):
    main_field = "storage"

    storage = Choice(_("Storage"))
    sub_path = Text(_("Subfolder"), placeholder=_("All of it"), **CODE)
    path = Text(_("Mount at"), placeholder="/mnt/data", **CODE)
    read_only = Flag(_("Read-only"))


class TaskForm(SizedForm):
    main_field = "pool"

    pool = Choice(_("Pool"), needed=True, data_reshapes="")
    other_pools = Several(
        _("Or in one of these pools"),
        _("The job starts wherever it has room first. Its image, size and storage must suit each."),
        data_reshapes="",
    )
    instances = Number(_("Instances"), initial="1", data_advises="")
    earlier_instances = Hidden()
    image = Text(_("Image"), needed=True, placeholder="registry.example/team/train:1.4", **CODE)
    command = Area(_("Start command"), needed=True, rows=5, data_advises="", **CODE)

    code__source = Choice(_("Code directory"))
    code__upload = Hidden(_("Upload"))
    code__address = Text(_("Repository URL"), placeholder="https://git.example/team/model.git", **CODE)
    code__ref = Text(_("Branch, tag or commit"), placeholder=_("The default branch"), **CODE)
    code__token = Choice(_("Access token"))
    code__folder = Text(_("Bucket folder"), placeholder="s3://bucket/code/", **CODE)
    code__storage = Choice(_("Storage"))
    code__path = Text(_("Subfolder"), placeholder=_("All of it"), **CODE)
    code__example = Choice(_("Example"))

    output__storage = Choice(_("Output storage"))
    output__path = Text(
        _("Output folder"), _("The job gets a folder of its own in it, as $OUTPUT_DIR."), **CODE
    )
    log_path = Text(
        _("Log path"),
        _("An empty bucket folder, which gets a copy of each instance’s log."),
        placeholder="s3://bucket/logs/",
        **CODE,
    )

    run_as_user = Number(_("Run-user ID"), _("0 is root."), initial="1000", placeholder=1000)
    run_as_group = Number(_("Group ID"), placeholder=_("Automatic"))
    groups = Numbers(_("More group IDs"), _("For shared disks."), placeholder="2000, 2001")
    pull_policy = Choice(_("Pull the image"), choices=[("", _("As the pool says")), *PullPolicy.choices[1:]])

    folds = {
        "storage": ("output__storage", "output__path", "log_path"),
        "container": ("run_as_group", "groups", "pull_policy"),
    }

    @classmethod
    def fill(cls, values: QueryDict, prefix: str, part: Mapping[str, Any]) -> None:
        # A git URL and a bucket folder share a field of the spec, but each has an input of its own.
        code = dict(part.get("code") or {})
        if code.get("source") == "bucket":
            code["folder"] = code.pop("address", None)
        super().fill(values, prefix, {**part, "code": code})

    def part(self) -> Part:
        part = super().part()
        part.pop("earlier_instances", None)
        typed = part.pop("code", {})
        if source := typed.get("source"):
            code = {name: typed[name] for name in CODE_FIELDS.get(source, ()) if name in typed}
            if "folder" in code:
                code["address"] = code.pop("folder")
            part["code"] = {"source": source, **code}
        return part

    def field_at(self, path: str) -> str:
        if path == "code" or path.startswith("code."):
            own = CODE_FIELDS.get(self.text("code__source"), ())
            name = path.removeprefix("code.")
            return "code__" + (name if name in own or name == "source" else next(iter(own), "source"))
        return super().field_at(path)
