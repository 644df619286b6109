"""Files on the console's disk go with the rows that they belong to."""

from functools import partial

from django.db import transaction
from django.db.models import Q
from django.db.models.signals import post_delete
from django.dispatch import receiver

from core.disk import remove_tree
from jobs.files.output import local_outputs
from jobs.models import Dependency, Job, Upload


@receiver(post_delete, sender=Upload)
def remove_upload_file(instance: Upload, **_signal: object) -> None:
    transaction.on_commit(partial(instance.path.unlink, missing_ok=True))


@receiver(post_delete, sender=Job)
def remove_output_of_job(instance: Job, **_signal: object) -> None:
    transaction.on_commit(partial(remove_local_output, instance.output_name))


@receiver(post_delete, sender=Dependency)
def remove_output_of_earlier_job(instance: Dependency, **_signal: object) -> None:
    if instance.folder:
        transaction.on_commit(partial(remove_local_output, instance.folder))


def remove_local_output(name: str) -> None:
    """Remove a local output folder unless a job still uses it. Output on a storage is never removed."""
    folder = local_outputs() / name
    writers, readers = (
        Job.objects.filter(Q(pk=name) | Q(spec__continues=name)),
        Dependency.objects.filter(folder=name),
    )
    if folder.exists() and not (writers.exists() or readers.exists()):
        remove_tree(folder)
