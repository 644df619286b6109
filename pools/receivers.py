from typing import Any

from django.db.models.signals import post_delete, post_save
from django.dispatch import receiver

from pools.models import Grant, Namespace, Storage


@receiver(post_delete, sender=Grant)
def withdraw_storage(instance: Grant, **_signal: Any) -> None:
    """Withdraw a pool's storage with its grant, or a later grant would quietly bring it back."""
    granted = Storage.workspaces.through.objects
    granted.filter(workspace=instance.workspace_id, storage__pool=instance.pool_id).delete()


@receiver(post_save, sender=Grant)
def note_namespace(instance: Grant, **_signal: Any) -> None:
    """Have the namespace watched. The row is locked, or the search for orphans could just be deleting it."""
    if instance.namespace:
        Namespace.objects.update_or_create(pool_id=instance.pool_id, name=instance.namespace)
