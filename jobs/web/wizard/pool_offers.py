"""What a task may choose in its pool: sizes, card counts, storage and code sources."""

from typing import cast

from django import forms
from django.utils.translation import gettext as _

from accounts.models import Workspace
from jobs.admission.waiting import room
from jobs.files.tokens import usable_tokens
from jobs.planning import examples
from jobs.submission.preflight.rules import legal_card_counts
from jobs.web.pages.wording import describe_size
from jobs.web.wizard.draft import Draft, TaskDraft
from jobs.web.wizard.fields import Text
from jobs.web.wizard.task_form import CUSTOM_SIZE, TaskForm
from pools.flavors import heading
from pools.models import Pool
from pools.snapshot import PoolSnapshot


def offer_from_pool(
    draft: Draft, task: TaskDraft, pool: Pool | None, workspace: Workspace, afresh: bool
) -> None:
    """Give a task's fields the pool's choices.

    With `afresh` the task has just moved here, and gives up the flavors of its last pool.
    """
    snapshot = pool.snapshot(workspace) if pool else PoolSnapshot(name="")
    sizes = [snapshot.default_size, *snapshot.flavors.values()]
    free = room(pool, workspace, draft.user, sizes) if pool else [None]
    offer_sizes(draft, task, snapshot, dict(zip(["", *snapshot.flavors], free, strict=True)), afresh)
    offer_storage(task, snapshot)
    offer_code(task.form, snapshot, sorted(usable_tokens(draft.user, workspace)))
    if snapshot.local:
        cast(Text, task.form.fields["image"]).needed = False
        task.form.fields["image"].widget.attrs["placeholder"] = _("Not needed")
        task.form.fields["image"].help_text = _(
            "The local pool ignores the image and the user ID: the command runs on this machine."
        )
        task.form.fields["run_as_user"].help_text = ""
    task.form.fields["image"].widget.attrs["list"] = f"{task.form.prefix}-images"


def offer_sizes(
    draft: Draft, task: TaskDraft, pool: PoolSnapshot, free: dict[str, int | None], afresh: bool
) -> None:
    legal, unit = legal_card_counts(pool, 2 if has_several_instances(draft) else 1), pool.profile.unit
    flavors = [
        (name, size_label(name, describe_size(size, unit), free[name]))
        for name, size in pool.flavors.items()
        if not legal or size.accelerators in (0, *legal)
    ]
    default_free = free[""] if pool.default_size in pool.flavors.values() else None
    default = size_label(_("Default"), describe_size(pool.default_size, unit), default_free)
    custom = (CUSTOM_SIZE, _("Custom…"))
    task.form.choose("flavor", [("", default), *flavors, custom], afresh)
    role_forms = [form for _role, form in task.roles]
    for role_form in role_forms:
        role_form.choose("flavor", [("", _("As above")), *flavors, custom], afresh)
    for form in (task.form, *role_forms):
        form.fields["resources__accelerators"].label = heading(unit)
        if legal:
            form.fields["resources__accelerators"].widget = forms.Select({"data-advises": ""})
            form.offer("resources__accelerators", [("", "0"), *((str(count), str(count)) for count in legal)])
        if pool.profile.card_counts != pool.profile.distributed_card_counts:
            form.fields["instances"].widget.attrs["data-reshapes"] = ""


def has_several_instances(draft: Draft) -> bool:
    task = draft.tasks[0]
    workers = (form for role, form in task.roles if not role.leader and role.has_cards)
    one = task.form.text("instances") in ("", "1") and all(
        form.text("instances") in ("", "0") for form in workers
    )
    return len(draft.tasks) > 1 or not one


def size_label(name: str, size: str, free: int | None) -> str:
    label = _("%(name)s: %(size)s") if free is None else _("%(name)s: %(size)s (%(free)d free)")
    return label % {"name": name, "size": size, "free": free}


def offer_storage(task: TaskDraft, pool: PoolSnapshot) -> None:
    mountable = [
        each for each in pool.storage.values() if (each.type == "host" if pool.local else each.mountable)
    ]
    task.has_storage = bool(mountable)
    task.has_bucket = any(each.type == "bucket" for each in pool.storage.values())
    for mount in (*task.mounts, task.new_mount):
        mount.offer("storage", [("", _("Choose…")), *((each.name, each.name) for each in mountable)])
    nowhere = _("The console’s data folder") if pool.local else _("None")
    writable = [(each.name, each.name) for each in mountable if not each.read_only]
    task.form.offer("output__storage", [("", nowhere), *writable])
    task.form.offer("code__storage", [("", _("Choose…")), *((each.name, each.name) for each in mountable)])


def offer_code(form: TaskForm, pool: PoolSnapshot, tokens: list[str]) -> None:
    sources = [
        ("", _("None") if pool.local else _("None: it is in the image")),
        ("upload", _("Upload")),
        ("git", _("Git repository")),
        ("bucket", _("Bucket folder")),
        ("volume", _("Folder on a volume")),
        ("example", _("Example")),
    ]
    form.offer("code__source", sources)
    form.offer("code__token", [("", _("None: it is public")), *((name, name) for name in tokens)])
    form.choose("code__example", [(name, examples.title_of(name)) for name in examples.catalogue()], False)
