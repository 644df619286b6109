"""Who may use a pool, and what is in use."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import User, Workspace
from pools import validators
from pools.models.pool import Pool


class Grant(models.Model):
    pool = models.ForeignKey(Pool, models.CASCADE, related_name="grants")
    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="grants", verbose_name=_("workspace")
    )
    card_quota = models.PositiveIntegerField(_("card quota"), null=True, blank=True)
    queue = models.CharField(_("queue"), max_length=63, blank=True, validators=[validators.object_name])

    class Meta:
        ordering = ["workspace__name"]
        constraints = [models.UniqueConstraint(fields=["pool", "workspace"], name="one_grant_per_workspace")]

    def __str__(self) -> str:
        return f"{self.pool} for {self.workspace}"


class Allocation(models.Model):
    """What an attempt holds in a pool, from admission until release. The row stays, as a record of use."""

    # Neither can be deleted while it has jobs that run, so only a released row loses them.
    pool = models.ForeignKey(Pool, models.SET_NULL, null=True, related_name="allocations")
    workspace = models.ForeignKey(Workspace, models.SET_NULL, null=True, related_name="allocations")
    owner = models.ForeignKey(User, models.SET_NULL, null=True, related_name="allocations")
    job_id = models.CharField(max_length=16)
    attempt = models.PositiveIntegerField()
    cards = models.PositiveIntegerField(default=0)
    placement = models.JSONField(default=dict)
    demand = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    released_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job_id", "attempt", "pool"], name="one_allocation")]

    def __str__(self) -> str:
        return f"{self.job_id}/{self.attempt} in {self.pool}"


class NodeView(models.Model):
    """A pool's nodes as last seen, so that pages and admission never wait for a cluster."""

    pool = models.OneToOneField(Pool, models.CASCADE, primary_key=True, related_name="node_view")
    nodes = models.JSONField()
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"nodes of {self.pool}"
