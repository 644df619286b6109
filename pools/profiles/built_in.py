from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from django.apps import apps as current_apps
from django.utils.translation import gettext, gettext_noop

if TYPE_CHECKING:
    from pools.models import Profile

HARDWARE = {
    "cpu": gettext_noop("CPU only"),
    "nvidia": gettext_noop("NVIDIA GPUs"),
    "ascend": gettext_noop("Ascend 910, Atlas 800 with 8 NPUs (module)"),
    "ascend-half": gettext_noop("Ascend 910, Atlas 800 with 4 NPUs (half)"),
    "ascend-card": gettext_noop("Ascend 910, a server with Atlas 300T cards (card)"),
    "ascend-vnpu": gettext_noop("Ascend 910 vNPU with 2 cores"),
    "ascend-910b": gettext_noop("Ascend 910B, Atlas 800T A2 with 8 NPUs"),
    "ascend-910b-16": gettext_noop("Ascend 910B, Atlas 200T A2 Box16 with 16 NPUs"),
    "ascend-a3": gettext_noop("Ascend A3, a server with 16 NPUs"),
    "ascend-a3-super-pod": gettext_noop("Ascend A3, Atlas 900 SuperPoD"),
    "ascend-1980": gettext_noop("Ascend NPUs in Huawei Cloud CCE or ModelArts Lite"),
    "ppu": gettext_noop("Alibaba Cloud PPUs"),
}
NETWORKS = {"roce": "RoCE", "ib": "InfiniBand"}


def profiles() -> Iterator[tuple[str, str, dict]]:
    """Yield the name, description and settings of each."""
    for name, entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items():
        yield name, HARDWARE[name], entry["settings"]
        for network, title in NETWORKS.items():
            settings = entry["settings"] | {"network": network} | entry["rdma"] | entry.get(network, {})
            yield f"{name}-{network}", f"{HARDWARE[name]} · {title}", settings


def description_of(profile: "Profile") -> str:
    """Return a profile's description, in the reader's language unless an admin wrote it."""
    if profile.built_in:
        for hardware in HARDWARE.values():
            if profile.description.startswith(hardware):
                return gettext(hardware) + profile.description.removeprefix(hardware)
    return profile.description


def install(apps: Any = current_apps, **_signal: Any) -> None:
    """Bring the built-in rows up to this release, after every migration. An admin's own rows stay."""
    try:
        stored = apps.get_model("pools", "Profile").objects
    except LookupError:
        return
    rows = {row.name.lower(): row for row in stored.all()}
    missing = []
    for name, description, data in profiles():
        row = rows.get(name)
        if row is None:
            missing.append(stored.model(name=name, description=description, data=data, built_in=True))
        elif row.built_in and (row.description, row.data) != (description, data):
            stored.filter(pk=row.pk).update(description=description, data=data)
    stored.bulk_create(missing)
