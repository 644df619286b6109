from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from django.apps import apps as current_apps

NETWORKS = {"roce": "RoCE", "ib": "InfiniBand"}


def profiles() -> Iterator[tuple[str, str, dict]]:
    """The name, description and settings of each."""
    for name, entry in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes()).items():
        yield name, entry["description"], entry["settings"]
        for network, title in NETWORKS.items():
            settings = entry["settings"] | {"network": network} | entry["rdma"] | entry.get(network, {})
            yield f"{name}-{network}", f"{entry['description']}, {title}", settings


def install(apps: Any = current_apps, **_signal: Any) -> None:
    """After every migration, bring the built-in rows up to this release. An admin's own rows stay."""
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
