from collections.abc import Collection

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from accounts.models import Workspace
from pools import validators
from pools.models.pool import Pool
from pools.quota import Quota

MAX_WEIGHT = 1000


class Grant(models.Model):
    """Lets a workspace use a pool. CPU is in millicores and memory in bytes, and 0 of them is no limit."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="grants")
    workspace = models.ForeignKey(
        Workspace, models.CASCADE, related_name="grants", verbose_name=_("workspace")
    )
    card_quota = models.PositiveIntegerField(_("accelerator quota"), null=True, blank=True)
    cpu_quota = models.PositiveIntegerField(_("CPU quota"), default=0)
    memory_quota = models.PositiveBigIntegerField(_("memory quota"), default=0)
    member_card_limit = models.PositiveIntegerField(_("accelerators for each member"), null=True, blank=True)
    member_cpu_limit = models.PositiveIntegerField(_("CPU for each member"), default=0)
    member_memory_limit = models.PositiveBigIntegerField(_("memory for each member"), default=0)
    weight = models.PositiveSmallIntegerField(
        _("weight"), default=1, validators=[MinValueValidator(1), MaxValueValidator(MAX_WEIGHT)]
    )
    queue = models.CharField(_("queue"), max_length=63, blank=True, validators=[validators.object_name])
    namespace = models.CharField(_("namespace"), max_length=63, blank=True, validators=[validators.namespace])
    folder = models.CharField(_("folder"), max_length=200, blank=True, validators=[validators.folder])

    class Meta:
        ordering = ["workspace__name"]
        constraints = [models.UniqueConstraint(fields=["pool", "workspace"], name="one_grant_per_workspace")]

    def __str__(self) -> str:
        return f"{self.pool} for {self.workspace}"

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        parts = (part.strip() for part in self.folder.split("/"))
        self.folder = "/".join(part for part in parts if part not in ("", "."))
        self.namespace = self.namespace.strip().lower()
        super().clean_fields(exclude)

    def clean(self) -> None:
        given = [name for name in ("namespace", "folder") if getattr(self, name)]
        if given and self.pool.local:  # Its jobs run as the console's user, so nothing would confine them.
            raise ValidationError(dict.fromkeys(given, _("This does not apply to the pool of this machine.")))

    @property
    def quota(self) -> Quota:
        return Quota(self.card_quota, self.cpu_quota or None, self.memory_quota or None)

    @property
    def member_limit(self) -> Quota:
        return Quota(self.member_card_limit, self.member_cpu_limit or None, self.member_memory_limit or None)
