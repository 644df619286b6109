"""Where a pool's workspaces are not isolated from others, as far as the settings show."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from django.utils.translation import gettext as _

from pools.models import Grant, Pool, Storage
from pools.models.storage import StorageType

ESCAPING_CAPABILITIES = {"ALL", "DAC_READ_SEARCH", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO"}


class Reach(NamedTuple):
    """What one workspace can get at through one storage."""

    grant: Grant
    storage: Storage
    path: PurePosixPath

    def overlaps(self, other: "Reach") -> bool:
        return self.path.is_relative_to(other.path) or other.path.is_relative_to(self.path)


def of_profile(pool: Pool) -> list[str]:
    """Return what lets any of the pool's jobs get past namespaces and folders."""
    profile = pool.profile.settings
    capabilities = {name.upper().removeprefix("CAP_") for name in profile.capabilities}
    escaping = ", ".join(sorted(capabilities & ESCAPING_CAPABILITIES))
    gaps = [
        (bool(escaping), _("With %s from its profile, a job can get out of its mounts.") % escaping),
        (profile.privileged, _("Its profile is privileged, so a job can reach everything on its node.")),
        (profile.host_network, _("Jobs use the host's network, where any pod can reach their ports.")),
        (profile.host_ipc, _("Jobs on one node share its shared memory.")),
        (
            any(not mount.read_only for mount in profile.host_mounts),
            _("Its profile gives every job the same writable host folders."),
        ),
    ]
    return [sentence for applies, sentence in gaps if applies]


def of_grants(pool: Pool) -> dict[int, list[str]]:
    """Return what each workspace shares with others, in this pool or another, by the ID of its grant."""
    grants = list(Grant.objects.exclude(pool__driver="local").select_related("pool", "workspace"))
    by_volume = _reaches(grants)
    return {
        grant.pk: [*_shared_namespace(grant, grants), *_shared_files(grant, by_volume)]
        for grant in grants
        if grant.pool_id == pool.pk
    }


def _shared_namespace(grant: Grant, grants: list[Grant]) -> Iterator[str]:
    def place(each: Grant) -> tuple[str, str]:
        return each.pool.server, each.namespace or each.pool.namespace

    if names := _others(grant, [each for each in grants if place(each) == place(grant)]):
        yield _("It shares its namespace with %(workspaces)s.") % {"workspaces": names}


def _shared_files(grant: Grant, by_volume: dict[tuple, list[Reach]]) -> Iterator[str]:
    for reaches in by_volume.values():
        for own in (each for each in reaches if each.grant == grant and not each.storage.common):
            if names := _others(grant, [each.grant for each in reaches if each.overlaps(own)]):
                message = _("Its files on “%(storage)s” can be reached by %(workspaces)s.")
                if own.storage.type == StorageType.PVC:
                    message = _(
                        "Its files on “%(storage)s” can be reached by %(workspaces)s, "
                        "unless their claim leads to another volume."
                    )
                yield message % {"storage": own.storage.name, "workspaces": names}


def _others(grant: Grant, grants: list[Grant]) -> str:
    return ", ".join(sorted({each.workspace.name for each in grants} - {grant.workspace.name}))


def _reaches(grants: list[Grant]) -> dict[tuple, list[Reach]]:
    granted = {(grant.pool_id, grant.workspace_id): grant for grant in grants}
    found = defaultdict(list)
    keys = ("access_key", "secret_key", "session_token")
    for storage in Storage.objects.defer(*keys).prefetch_related("workspaces"):
        for workspace in storage.workspaces.all():
            if grant := granted.get((storage.pool_id, workspace.pk)):
                path = PurePosixPath(storage.path or "/", storage.folder_for(grant.folder))
                found[_volume(storage, grant.pool)].append(Reach(grant, storage, path))
    return found


def _volume(storage: Storage, pool: Pool) -> tuple[str, ...]:
    places = {
        "pvc": (pool.server, storage.claim),
        "nfs": (storage.server.lower(),),
        "host": (pool.server,),
        "bucket": (storage.endpoint, storage.bucket),
    }
    return storage.type, *places[storage.type]
