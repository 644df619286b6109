"""Reads why an operator has not made all of an attempt's pods."""

import re
from datetime import datetime, timedelta

from django.utils import timezone

from core.languages import gettext as _
from jobs.lifecycle.drivers.events import latest_event
from jobs.lifecycle.drivers.pod_status import condition, message_of
from jobs.planning.render.objects import merged
from pools.kube import KubeClient

REACTION_TIME = timedelta(seconds=15)
REFUSAL = re.compile(r"is forbidden|is invalid|denied (the )?request")
# Volcano refuses a pod until its group is there, which is a moment after the operator's resource.
TOO_EARLY = "failed to get PodGroup"


def pod_error(cluster: KubeClient, resource: dict) -> str:
    """Return the latest error that the operator met in making a pod. Kubeflow's sets no condition for it."""
    return message_of(latest_event(cluster, resource, reason="FailedCreatePod")).removeprefix(
        "Error creating: "
    )


def is_refusal(error: str) -> bool:
    return bool(REFUSAL.search(error)) and TOO_EARLY not in error


def makes_pods(resource: dict) -> bool:
    """Return whether the operator has got as far as the pods, which it does only after its own PodGroup."""
    return bool((resource.get("status") or {}).get("replicaStatuses"))


def owned_by(resource: dict, manifest: dict) -> dict:
    """Return the manifest as the resource's own. An operator hears only of changes to such objects."""
    owner = {name: resource[name] for name in ("apiVersion", "kind")}
    owner |= {name: resource["metadata"][name] for name in ("name", "uid")} | {"controller": True}
    return merged(manifest, {"metadata": {"ownerReferences": [owner]}})


def why_no_pods(resource: dict) -> str:
    """Return what the operator says, once it has had time to make the pods."""
    if timezone.now() - datetime.fromisoformat(resource["metadata"]["creationTimestamp"]) < REACTION_TIME:
        return ""
    if said := condition(resource, "Suspended") or condition(resource, "Created"):
        if not said.get("reason", "").endswith("JobCreated"):
            return message_of(said)
        return (
            _("The operator has seen the %s, but has not made its pods. Its log may say why.")
            % resource["kind"]
        )
    message = _(
        "The operator has not taken up the %s. It may not be running, or may not watch this namespace."
    )
    return message % resource["kind"]
