"""What a change to a pool means for its jobs."""

from django.db.models import ProtectedError
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.utils.translation import gettext as _

from jobs import checkup
from jobs.models import ACTIVE_STATES
from jobs.models.work_queue import enqueue_admission
from pools.checkup.steps import Step
from pools.kube import KubeClient
from pools.models import Pool
from pools.signals import capacity_changed, checkup_started


@receiver(capacity_changed)
def admit_what_now_fits(**_signal: object) -> None:
    enqueue_admission()


@receiver(checkup_started)
def add_steps_to_checkup(pool: Pool, cluster: KubeClient, **_signal: object) -> list[Step]:
    return checkup.steps(pool, cluster)


@receiver(pre_delete, sender=Pool)
def protect_pool_with_jobs(instance: Pool, **_signal: object) -> None:
    if instance.jobs.filter(state__in=ACTIVE_STATES).exists():
        raise ProtectedError(_("Jobs are still waiting or running in this pool. Stop them first."), set())
