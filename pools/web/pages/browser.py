"""The folder browser: one folder of a granted bucket at a time, as the content of a dialog."""

from itertools import accumulate
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET

from accounts.access import Role, SignedInRequest, workspaces_for
from pools import access
from pools.buckets import BucketError, Folder, homes, locate

PAGE_SIZE = 200


@require_GET
def browse(request: SignedInRequest) -> HttpResponse:
    asked = {name: value.replace("\0", "") for name, value in request.GET.dict().items()}
    workspace = get_object_or_404(workspaces_for(request.user, Role.MEMBER), name=asked.get("workspace"))
    pool = get_object_or_404(access.pools_for(request.user, workspace), name=asked.get("pool"))
    buckets = homes(pool, workspace)
    context: dict[str, Any] = {"buckets": buckets}
    if address := asked.get("address", "").strip():
        try:
            folder = locate(address, pool, workspace)
            home = next(each for each in buckets if each.storage == folder.storage)
            context |= {"folder": folder, "trail": _trail(home, folder)}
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


def _trail(home: Folder, folder: Folder) -> list[tuple[str, str]]:
    """Return the name and the address of each folder from the workspace's topmost down to this one."""
    names = folder.prefix.removeprefix(home.prefix).split("/")[:-1]
    addresses = accumulate((f"{name}/" for name in names), initial=home.address)
    top = f"{home.storage.bucket}/{home.prefix}".rstrip("/")
    return list(zip([top, *names], addresses, strict=True))
