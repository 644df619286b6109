"""The folder browser: one folder of a granted bucket at a time, as the content of a dialog."""

from itertools import accumulate
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET

from accounts.access import Role, SignedInRequest, workspaces_for
from pools import access
from pools.buckets import BucketError, Folder, locate
from pools.models.storage import StorageType

PAGE_SIZE = 200


@require_GET
def browse(request: SignedInRequest) -> HttpResponse:
    asked = {name: value.replace("\0", "") for name, value in request.GET.dict().items()}
    workspace = get_object_or_404(workspaces_for(request.user, Role.MEMBER), name=asked.get("workspace"))
    pool = get_object_or_404(access.pools_for(request.user, workspace), name=asked.get("pool"))
    buckets = pool.storage.filter(type=StorageType.BUCKET, workspaces=workspace)
    context: dict[str, Any] = {"buckets": buckets}
    if address := asked.get("address", "").strip():
        try:
            folder = locate(address, pool, workspace)
            context |= {"folder": folder, "trail": _trail(folder)}
            listing = folder.bucket().list(folder.prefix, asked.get("cursor", ""), PAGE_SIZE)
        except BucketError as error:
            context["problem"] = error.message
        else:
            inside = [
                (prefix.removeprefix(folder.prefix), folder.storage.location + prefix)
                for prefix in listing.folders
            ]
            context |= {"listing": listing, "folders": inside}
    return render(request, "pools/parts/folder.html", context)


def _trail(folder: Folder) -> list[tuple[str, str]]:
    """The name and the address of the bucket, and of each folder down to this one."""
    names = folder.prefix.split("/")[:-1]
    addresses = accumulate((f"{name}/" for name in names), initial=folder.storage.location)
    return list(zip([folder.storage.bucket, *names], addresses, strict=True))
