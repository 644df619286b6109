"""Files on the console's disk go with the rows that they belong to."""

from functools import partial

from django.db import transaction
from django.db.models import Q
from django.db.models.signals import post_delete
from django.dispatch import receiver

from core.disk import remove_tree
from jobs.files.output import local_outputs
from jobs.models import Job, Upload


@receiver(post_delete, sender=Upload)
def remove_upload_file(instance: Upload, **_signal: object) -> None:
    transaction.on_commit(partial(instance.path.unlink, missing_ok=True))


@receiver(post_delete, sender=Job)
def remove_local_output(instance: Job, **_signal: object) -> None:
    """Remove a local output folder with the last job that shares it. Output on a storage is never removed."""
    name = instance.spec.get("continues") or instance.pk
    folder = local_outputs() / name
    if folder.exists() and not Job.objects.filter(Q(pk=name) | Q(spec__continues=name)).exists():
        transaction.on_commit(partial(remove_tree, folder))
