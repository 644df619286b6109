"""Every change by an admin, from a page or the API: checked, saved whole, audited and announced.

Both functions raise ValidationError. Clusters and buckets are asked before the transaction begins.
"""

from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Model, ProtectedError
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.hints import hint
from accounts.models import User
from pools import buckets, connection
from pools.capacity import sources
from pools.models import Federation, Flavor, Grant, Pool, Profile, Storage
from pools.models.pool import CredentialSource, Operator
from pools.models.storage import StorageType
from pools.signals import capacity_changed, hint_pools

Item = Pool | Profile | Flavor | Grant | Storage | Federation

CREDENTIAL_FIELDS = {"credentials", "kubeconfig", "kubeconfig_file"}
NODE_VIEW_FIELDS = CREDENTIAL_FIELDS | {"profile", "node_selector", "tolerations"}
LOCAL_SETTINGS = {"description", "closed", "env", "secret_env", "max_retention_seconds"}
BUCKET_FIELDS = {"type", "bucket", "endpoint", "region", "addressing", "access_key", "secret_key"}


def save(user: User, item: Item, **relations: Iterable[Model]) -> None:
    """Create or update `item`, and set its many-to-many `relations`."""
    adding = item._state.adding
    item.full_clean()
    changed = _changed_fields(item)
    if "name" in changed and not adding and not isinstance(item, Profile):
        raise ValidationError({"name": _("Jobs refer to this name, so it cannot change.")})
    _refuse_built_in(item)
    if isinstance(item, Pool):
        _check_pool(item, changed)
    elif isinstance(item, Storage) and item.type == StorageType.BUCKET and changed & BUCKET_FIELDS:
        _check_bucket(item)
    surveyed = item if isinstance(item, Pool) and not item.local and changed & NODE_VIEW_FIELDS else None
    view = connection.first_view(surveyed) if surveyed and surveyed.reachable else None
    try:
        with transaction.atomic():
            item.save()
            for name, related in relations.items():
                if set(related) != set(getattr(item, name).all()):
                    getattr(item, name).set(related)
                    changed.add(name)
            if surveyed:
                sources.store(surveyed, view)
            if isinstance(item, Profile):
                item.pools.update(updated_at=timezone.now())
            _announce(
                user, item, "create" if adding else "update", "" if adding else ", ".join(sorted(changed))
            )
    except IntegrityError as error:
        raise ValidationError(_("This was just saved by another request. Reload the page.")) from error


@transaction.atomic
def delete(user: User, item: Item) -> None:
    _refuse_built_in(item)
    if isinstance(item, Pool):
        if item.local:
            raise ValidationError(_("The pool of this machine cannot be deleted. Close it instead."))
        _refuse_while_jobs_run(
            item, _("Jobs are running in this pool. Close it, and stop them or let them end.")
        )
    elif isinstance(item, Profile) and (pools := ", ".join(map(str, item.pools.all()))):
        raise ValidationError(_("These pools use the profile: %(pools)s.") % {"pools": pools})
    _announce(user, item, "delete")
    try:
        item.delete()
    except ProtectedError as error:
        raise ValidationError(str(error.args[0])) from error


def _check_pool(pool: Pool, changed: set[str]) -> None:
    if pool.local:
        if settings := sorted(changed - LOCAL_SETTINGS):
            raise ValidationError({settings[0]: _("This does not apply to the pool of this machine.")})
        return
    if "namespace" in changed and pool.pk:
        _refuse_while_jobs_run(pool, {"namespace": _("The namespace cannot change while jobs run in it.")})
    if pool.credentials != CredentialSource.UPLOAD:
        pool.kubeconfig = ""
    new_operator = "operator" in changed and pool.operator
    if changed & CREDENTIAL_FIELDS or (new_operator and pool.operator not in pool.add_ons):
        server = pool.server
        connection.verify(pool)
        if server and pool.server != server:
            message = _("These credentials lead to another server, and jobs still run on %(server)s.")
            _refuse_while_jobs_run(pool, message % {"server": server})
    if new_operator and pool.operator not in pool.add_ons:
        message = _("The check-up does not find %(operator)s in this cluster.")
        raise ValidationError({"operator": message % {"operator": Operator(pool.operator).label}})


def _check_bucket(storage: Storage) -> None:
    try:
        buckets.Bucket(storage).check_keys()
    except buckets.BucketError as error:
        raise ValidationError({error.field: error.message}) from error


def _refuse_while_jobs_run(pool: Pool, message: str | dict[str, str]) -> None:
    if pool.allocations.filter(released_at=None).exists():
        raise ValidationError(message)


def _refuse_built_in(item: Item) -> None:
    if isinstance(item, Profile) and item.built_in:
        raise ValidationError(_("A built-in profile cannot be changed. Make a copy of it."))


def _changed_fields(item: Item) -> set[str]:
    fields = [field for field in item._meta.concrete_fields if field.editable or field.name == "kubeconfig"]
    stored = type(item).objects.filter(pk=item.pk).first()
    return {f.name for f in fields if not stored or f.value_from_object(item) != f.value_from_object(stored)}


def _announce(user: User, item: Item, verb: str, detail: str = "") -> None:
    pool = item if isinstance(item, Pool) else getattr(item, "pool", None)
    target = f"{pool}/{item}" if isinstance(item, Flavor | Storage) else item
    workspace = item.workspace if isinstance(item, Grant) else None
    audit.record(user, f"{item._meta.model_name}.{verb}", target, workspace, detail)
    hint_pools([pool] if pool else [])
    if isinstance(item, Federation):
        hint(item.hint_group)
    transaction.on_commit(lambda: capacity_changed.send(sender=type(item)), robust=True)
