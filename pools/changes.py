"""Every change by an admin, from a page or the API: checked, saved, audited and announced.

Both functions raise ValidationError. Clusters and buckets are asked before the transaction begins.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Model, ProtectedError
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.models import User
from core.broadcasts import broadcast
from pools import audited, buckets, connection, rbac, rights
from pools.capacity import clusters
from pools.capacity.node_cache import NodeRow
from pools.kube import ClusterError
from pools.models import Federation, Flavor, Grant, Installation, Pool, Profile, Storage
from pools.models.pool import CredentialSource, Operator
from pools.models.storage import StorageType
from pools.namespaces import records
from pools.signals import broadcast_pools, capacity_changed

Item = Pool | Profile | Flavor | Grant | Storage | Federation
Values = dict[str, Any]

CREDENTIAL_FIELDS = {"credentials", "kubeconfig", "kubeconfig_file"}
LOCAL_SETTINGS = {
    *("description", "closed", "env", "secret_env", "max_retention_seconds", "idle_minutes"),
    *("max_run_seconds", "min_run_seconds", "preempts_by_priority"),
}
BUCKET_FIELDS = {
    *("type", "scheme", "bucket", "endpoint", "region", "addressing", "ca_certificate"),
    *("access_key", "secret_key", "session_token"),
}


def values_of(item: Model) -> Values:
    """Return a copy of every column, and the members of every many-to-many relation, by field name."""
    columns = {field.name: deepcopy(field.value_from_object(item)) for field in item._meta.concrete_fields}
    return columns | {field.name: set(field.value_from_object(item)) for field in item._meta.many_to_many}


def save(user: User, item: Item, loaded: Values | None = None, /, **relations: Iterable[Model]) -> None:
    """Create or update `item`, and set its many-to-many `relations`.

    Only what differs from `loaded` is written, so that another admin's change meanwhile stays. Those are the
    item's values before it was edited; the default is what is stored now.
    """
    adding = item._state.adding
    loaded = loaded or values_of(item if adding else _stored(item))
    item.full_clean()
    changed = _changed_settings(item, loaded)
    if "name" in changed and not adding and not isinstance(item, Profile):
        raise ValidationError({"name": _("Jobs refer to this name, so it cannot change.")})
    _refuse_built_in(item)
    if isinstance(item, Pool):
        _check_pool(item, changed, loaded)
    elif isinstance(item, Storage) and item.type == StorageType.BUCKET and changed & BUCKET_FIELDS:
        _check_bucket(item)
    elif isinstance(item, Grant) and (new_namespace := _new_namespace(item, changed)):
        records.verify(item.pool, new_namespace)
    cluster = _look_at(item) if isinstance(item, Pool) and changed & CREDENTIAL_FIELDS else None
    try:
        with transaction.atomic():
            if isinstance(item, Pool):  # A job may have been admitted while the cluster was asked.
                Installation.objects.select_for_update().first()  # Admission takes this lock too.
                _check_move(item, loaded)
            before = {} if adding else audited.settings_of(_stored(item, lock=True))
            _write(item, loaded, relations)
            if cluster and isinstance(item, Pool):
                clusters.join(item, *cluster)
            if isinstance(item, Profile):
                item.pools.update(updated_at=timezone.now())
            if isinstance(item, Grant) and _new_namespace(item, changed):
                transaction.on_commit(partial(_enter_namespace, item))  # Before waiting jobs hear of it.
            _announce(user, item, "create" if adding else "update", audited.changes(before, _stored(item)))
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
    namespaces = [item.namespace, *item.team_namespaces()] if isinstance(item, Pool) else []
    _announce(user, item, "delete")
    try:
        item.delete()
    except ProtectedError as error:
        raise ValidationError(str(error.args[0])) from error
    if isinstance(item, Pool):
        clusters.forget_unused()
        transaction.on_commit(partial(_leave_namespaces, item, namespaces))


def _check_pool(pool: Pool, changed: set[str], loaded: Values) -> None:
    if pool.local:
        if settings := sorted(changed - LOCAL_SETTINGS):
            raise ValidationError({settings[0]: _("This does not apply to the pool of this machine.")})
        return
    _check_move(pool, loaded)
    if pool.credentials != CredentialSource.UPLOAD:
        pool.kubeconfig = ""
    new_operator = "operator" in changed and pool.operator
    if changed & CREDENTIAL_FIELDS or (new_operator and pool.operator not in pool.add_ons):
        connection.verify(pool)
        _check_move(pool, loaded)
        if pool.pk and changed & CREDENTIAL_FIELDS:
            _check_rights(pool)
    if new_operator and pool.operator not in pool.add_ons:
        message = _("The check-up does not find %(operator)s in this cluster.")
        raise ValidationError({"operator": message % {"operator": Operator(pool.operator).label}})


def _check_move(pool: Pool, loaded: Values) -> None:
    if pool.pk and pool.namespace != loaded["namespace"]:
        _refuse_while_jobs_run(pool, {"namespace": _("The namespace cannot change while jobs run in it.")})
    if pool.pk and loaded["server"] not in ("", pool.server):
        message = _("These credentials lead to another server, and jobs still run on %(server)s.")
        _refuse_while_jobs_run(pool, message % {"server": loaded["server"]})


def _check_rights(pool: Pool) -> None:
    """Refuse credentials that could neither watch nor stop the pool's running jobs."""
    if not pool.allocations.filter(released_at=None).exists():
        return
    field = connection.FIELD_AT_FAULT[CredentialSource(pool.credentials)]
    for namespace in [pool.namespace, *_busy_namespaces(pool)]:
        try:
            lacking = rights.lacking(connection.for_page(pool), rbac.JOBS, namespace)
        except ClusterError as error:
            raise ValidationError({field: error.message}) from error
        if lacking:
            message = _(
                "Jobs run in namespace %(namespace)s, and these credentials lack rights there: %(rights)s."
            )
            raise ValidationError({field: message % {"namespace": namespace, "rights": lacking}})


def _busy_namespaces(pool: Pool) -> list[str]:
    """Return the grants' namespaces that may have jobs. One that is broken already must not block a mend."""
    busy = pool.allocations.filter(released_at=None).exclude(workspace=None).values("workspace")
    idle = pool.grants.exclude(namespace__in=pool.grants.filter(workspace__in=busy).values("namespace"))
    working = pool.namespaces.filter(problem="").exclude(name__in=idle.values("namespace"))
    return [each.name for each in working]


def _look_at(pool: Pool) -> tuple[str, list[NodeRow] | None]:
    try:
        return connection.identify(pool), connection.first_view(pool)
    except ClusterError as error:
        raise ValidationError(error.message) from error


def _new_namespace(grant: Grant, changed: set[str]) -> str:
    return grant.namespace if "namespace" in changed and grant.namespace != grant.pool.namespace else ""


def _enter_namespace(grant: Grant) -> None:
    with suppress(ClusterError):  # Its monitor does the same.
        records.refresh(grant.pool, grant.namespace)


def _leave_namespaces(pool: Pool, names: list[str]) -> None:
    for name in names if pool.reachable else ():
        records.leave(connection.for_page(pool, name))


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


def _stored(item: Item, lock: bool = False) -> Item:
    rows = type(item).objects.filter(pk=item.pk).order_by("pk")
    if (stored := (rows.select_for_update(no_key=True) if lock else rows).first()) is None:
        raise ValidationError(_("This was just deleted by another request."))
    return stored


def _changed_columns(item: Item, loaded: Values) -> set[str]:
    fields = item._meta.concrete_fields
    return {f.name for f in fields if item._state.adding or f.value_from_object(item) != loaded[f.name]}


def _changed_settings(item: Item, loaded: Values) -> set[str]:
    return _changed_columns(item, loaded) & {field.name for field in audited.setting_fields(item)}


def _write(item: Item, loaded: Values, relations: dict[str, Iterable[Model]]) -> None:
    stamps = {"updated_at"} & loaded.keys()
    item.save(update_fields=None if item._state.adding else _changed_columns(item, loaded) | stamps)
    for name, related in relations.items():
        wanted = set(related)
        getattr(item, name).remove(*loaded[name] - wanted)
        getattr(item, name).add(*wanted - loaded[name])


def _announce(user: User, item: Item, verb: str, changes: Sequence[audit.Change] = ()) -> None:
    pool = item if isinstance(item, Pool) else getattr(item, "pool", None)
    workspace = item.workspace if isinstance(item, Grant) else None
    target = f"{pool}/{workspace or item}" if isinstance(item, Flavor | Storage | Grant) else item
    if changes or verb != "update":
        audit.record(user, f"{item._meta.model_name}.{verb}", target, workspace, changes=changes)
    broadcast_pools([pool] if pool else [])
    if isinstance(item, Federation):
        broadcast(item.broadcast_group)
    transaction.on_commit(lambda: capacity_changed.send(sender=type(item)), robust=True)
