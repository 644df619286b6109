"""What the user may choose from: workspaces, federations and pools, and what each pool has."""

from collections.abc import Collection

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts.access import Role, is_site_admin, workspaces_for
from accounts.models import Workspace
from jobs.models import Job
from jobs.web.wizard.draft import Draft
from jobs.web.wizard.pool_offers import offer_from_pool
from jobs.web.wizard.task_form import TaskForm
from pools.access import federations_for, pools_for
from pools.models import Federation, Pool

RECENT_JOBS = 50
NARROW_THE_POOLS = {"workspace", "federation", "cross_pool"}


class Offers:
    """Gives a draft's fields their choices. `changed` names the inputs that the user has just changed."""

    def __init__(self, draft: Draft, changed: Collection[str] = ()) -> None:
        self.draft, self.user = draft, draft.user
        if "kind" in changed:
            draft.tasks[0].follow_kind(draft.kind)
        self.afresh = not NARROW_THE_POOLS.isdisjoint(changed)
        self.workspaces = {each.name: each for each in workspaces_for(self.user, Role.MEMBER)}
        self.workspace = self.choose_workspace()
        self.federations = list(federations_for(self.user, self.workspace).prefetch_related("pools"))
        self.recent = [spec["tasks"] for spec in self.own_jobs().values_list("spec", flat=True)[:RECENT_JOBS]]
        self.pools = self.usable_pools()
        self.take_pools_of_federation()
        self.chosen: list[Pool] = []
        for task in draft.tasks:
            moved = task.form.choose("pool", self.pool_choices(), self.afresh)
            pool = self.pools.get(task.form.text("pool"))
            moved = moved or task.form.add_prefix("pool") in changed
            offer_from_pool(draft, task, pool, self.workspace, afresh=moved and bool(changed))
            if pool:
                self.chosen.append(pool)
                task.images = self.images_in(pool)
        for task in draft.tasks:
            self.offer_other_pools(task.form)
        if draft.form.text("split") and not draft.cross_pool:
            self.choose_federation()
        for task in draft.all_tasks[len(draft.tasks) :]:
            task.keep_choices()
        limit = 100 if is_site_admin(self.user) else self.workspace.max_priority
        draft.form.fields["priority"].help_text = _("Higher starts first. Up to %(limit)d.") % {
            "limit": limit
        }

    def own_jobs(self) -> QuerySet[Job]:
        return Job.objects.filter(owner=self.user, workspace=self.workspace, delete_requested_at=None)

    def choose_workspace(self) -> Workspace:
        form = self.draft.form
        if not form.text("workspace"):
            latest = Job.objects.filter(owner=self.user).values_list("workspace__name", flat=True).first()
            form.set("workspace", latest if latest and latest in self.workspaces else "")
        form.set("workspace", form.text("workspace").lower())
        form.choose("workspace", [(name, name) for name in self.workspaces], afresh=False)
        return self.workspaces.get(form.text("workspace")) or next(iter(self.workspaces.values()))

    def usable_pools(self) -> dict[str, Pool]:
        pools = {pool.name: pool for pool in pools_for(self.user, self.workspace)}
        if not self.draft.cross_pool:
            return pools
        federation = self.choose_federation()
        return (
            {pool.name: pools[pool.name] for pool in federation.pools.all() if pool.name in pools}
            if federation
            else {}
        )

    def choose_federation(self) -> Federation | None:
        form = self.draft.form
        first_pool = self.draft.tasks[0].form.text("pool")
        likeliest_first = sorted(
            self.federations,
            key=lambda each: (not each.running, all(pool.name != first_pool for pool in each.pools.all())),
        )
        form.choose(
            "federation", [(each.name, federation_label(each)) for each in likeliest_first], self.afresh
        )
        return next((each for each in self.federations if each.name == form.text("federation")), None)

    def take_pools_of_federation(self) -> None:
        """Spell out the pools of a spec that names only its federation."""
        name, form = self.draft.form.text("federation"), self.draft.tasks[0].form
        federation = next((each for each in self.federations if each.name == name), None)
        if federation and not (self.draft.cross_pool or form.text("pool")):
            names = [
                pool.name for pool in federation.pools.all() if pool.name in self.pools and not pool.closed
            ]
            form.set("pool", names[0] if names else "")
            form.values.setlist(form.add_prefix("other_pools"), names[1:])

    def offer_other_pools(self, form: TaskForm) -> None:
        own, taken = self.pools.get(form.text("pool")), {pool.name for pool in self.chosen}
        others = {name: pool for name, pool in self.pools.items() if not (pool.local or name in taken)}
        others = {} if own and own.local else others
        # One that is gone stays, for pre-flight to explain, unless the user's own change has taken it away.
        ticked = [
            name
            for name in form.texts("other_pools")
            if name in others or not (self.afresh or name in self.pools)
        ]
        form.values.setlist(form.add_prefix("other_pools"), ticked)
        # The form posts them in this order, which is the order of preference.
        names = [name for name in (*ticked, *others) if name in others]
        form.offer("other_pools", [(name, pool_label(others[name])) for name in names])

    def pool_choices(self) -> list[tuple[str, str]]:
        """Return the pools to offer, the likeliest first: one that takes jobs, and was used last."""
        last_used = self.recent[0][0]["pool"] if self.recent else ""
        pools = sorted(
            (pool for pool in self.pools.values() if pool not in self.chosen),
            key=lambda pool: (pool.closed, not pool.reachable, pool.name != last_used, pool.local),
        )
        return [(pool.name, pool_label(pool)) for pool in pools]

    def images_in(self, pool: Pool) -> list[str]:
        used = [task.get("image") for tasks in self.recent for task in tasks if task["pool"] == pool.name]
        return [image for image in dict.fromkeys([*used, *pool.images]) if image]

    @property
    def has_unused_pool(self) -> bool:
        return len(self.draft.tasks) < len(self.pools)

    @property
    def may_split(self) -> bool:
        draft = self.draft
        has_choice = (
            draft.kind.runs_across_pools and self.federations and draft.tasks[0].form.texts("other_pools")
        )
        return not draft.cross_pool and bool(has_choice or draft.form.text("split"))

    @property
    def tools_tags(self) -> list[str]:
        return list(dict.fromkeys(tag for pool in self.chosen for tag in pool.tools_tags))

    @property
    def default_variables(self) -> list[str]:
        of_pools = [name for pool in self.chosen for name in pool.env | pool.secret_env]
        return sorted({*of_pools, *self.workspace.env, *self.workspace.secret_env})


def pool_label(pool: Pool) -> str:
    if pool.closed:
        return _("%(name)s (closed)") % {"name": pool.name}
    if not pool.reachable:
        return _("%(name)s (unreachable)") % {"name": pool.name}
    return _("%(name)s (this machine)") % {"name": pool.name} if pool.local else pool.name


def federation_label(federation: Federation) -> str:
    if not federation.running:
        return _("%(name)s (no healthy pool)") % {"name": federation.name}
    return _("%(name)s (degraded)") % {"name": federation.name} if federation.degraded else federation.name
