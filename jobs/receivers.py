"""What a change to a pool means for its jobs."""

from django.db.models import ProtectedError
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils.translation import gettext as _

from jobs.lifecycle.agenda import kick_admitter
from jobs.states import ACTIVE_STATES
from pools.models import Pool
from pools.signals import capacity_changed


@receiver(capacity_changed)
def admit_what_now_fits(**_signal: object) -> None:
    kick_admitter()


@receiver(pre_delete, sender=Pool)
def protect_pool_with_jobs(instance: Pool, **_signal: object) -> None:
    if instance.jobs.filter(state__in=ACTIVE_STATES).exists():
        raise ProtectedError(_("Jobs are still waiting or running in this pool. Stop them first."), set())
