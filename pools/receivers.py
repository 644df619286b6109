from typing import Any

from django.db.models.signals import post_delete
from django.dispatch import receiver

from pools.models import Grant, Storage


@receiver(post_delete, sender=Grant)
def withdraw_storage(instance: Grant, **_signal: Any) -> None:
    """Otherwise a later grant of the pool would quietly bring its storage back."""
    granted = Storage.workspaces.through.objects
    granted.filter(workspace=instance.workspace_id, storage__pool=instance.pool_id).delete()
