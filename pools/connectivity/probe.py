"""One pool's probe pod."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.languages import gettext as _
from core.languages import in_every_language
from pools.affinity import away_from
from pools.connectivity.report import LIFETIME, Link
from pools.kube import ClusterError, KubeClient
from pools.models import Pool
from pools.pod_security import RESTRICTED

LABEL = "trainshed/probe"
FALLBACK_IMAGE = "busybox:stable"
START_SECONDS = 120
CALL_SECONDS = 30
RESOURCES = {"requests": {"cpu": "50m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}
HOPELESS = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
SCRIPT = ["sh", "-c", Path(__file__).with_suffix(".sh").read_text(), "probe.sh"]


@dataclass
class Probe:
    pool: Pool
    name: str
    owner: str
    port: int
    host_network: bool
    image: str = ""
    address: str = ""
    problem: str = ""

    @property
    def cluster(self) -> KubeClient:
        return KubeClient(self.pool, CALL_SECONDS)

    def start(self) -> None:
        """Wait until the pod listens, or there is a problem."""
        try:
            # This also clears away what an interrupted test left.
            self.cluster.delete_all("v1", "Pod", self.labels, grace_seconds=1)
            self.cluster.create(self._manifest())
            deadline = time.monotonic() + START_SECONDS
            while not (self.address or self.problem):
                time.sleep(0.5)
                self._look(late=time.monotonic() > deadline)
        except ClusterError as error:
            self.problem = error.message

    def call(self, target: "Probe") -> Link:
        ends = {"source": self.pool.name, "target": target.pool.name}
        if self.problem or target.problem:
            return Link(**ends, result="untested")
        command = [*SCRIPT, "call", target.address, str(target.port)]
        try:
            answer = self.cluster.run(self.name, "probe", command)[1].strip()
        except ClusterError as error:
            return Link(**ends, result="untested", detail=in_every_language(error.message))
        # Where pod ranges overlap, someone else may answer at that address.
        if answer == target.name:
            return Link(**ends, result="ok")
        detail = answer[-200:].replace("\0", "") or _("No answer.")
        return Link(**ends, result="failed", detail=f"{target.address}:{target.port}: {detail}")

    def remove(self) -> None:
        with suppress(ClusterError):
            self.cluster.delete("v1", "Pod", self.name, grace_seconds=1)

    def _look(self, late: bool) -> None:
        pod = self.cluster.get("v1", "Pod", self.name)
        if pod is None:
            self.problem = _("The probe pod was deleted.")
            return
        status = pod["status"]
        container: dict = next(iter(status.get("containerStatuses", [])), {})
        state = container.get("state", {})
        waiting, ended = state.get("waiting", {}), state.get("terminated")
        if container.get("ready") and status.get("podIP"):
            self.address = status["podIP"]
        elif waiting.get("reason") in HOPELESS:
            self.problem = _("The image %s cannot be pulled. Name one that can.") % self._image()
        elif ended:
            self.problem = _("The probe ended at once: %s") % ended.get("message", ended.get("reason", ""))
        elif late or status["phase"] == "Failed":
            causes = (part.get("message") for part in (waiting, status, *status.get("conditions", [])))
            self.problem = _("The probe pod did not start: %s") % next(filter(None, causes), status["phase"])

    def _image(self) -> str:
        return self.image or self.pool.tools_image or next(iter(self.pool.images), FALLBACK_IMAGE)

    @property
    def labels(self) -> dict[str, str]:
        return {LABEL: f"{self.owner}-{self.pool.pk}"}

    def _manifest(self) -> dict:
        container = {
            "name": "probe",
            "image": self._image(),
            "imagePullPolicy": self.pool.pull_policy or None,
            "command": [*SCRIPT, "listen", str(self.port), self.name],
            "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
            "resources": RESOURCES,
            "readinessProbe": {"tcpSocket": {"port": self.port}, "periodSeconds": 1, "timeoutSeconds": 5},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "securityContext": RESTRICTED,
        }
        spec = {
            "containers": [container],
            "restartPolicy": "Never",
            "activeDeadlineSeconds": int(LIFETIME.total_seconds()),
            "automountServiceAccountToken": False,
            "hostNetwork": self.host_network or self.pool.profile.settings.host_network,
            "nodeSelector": self.pool.selector,
            "affinity": away_from(self.pool.excluded_nodes),
            "tolerations": self.pool.all_tolerations,
            "imagePullSecrets": [{"name": name} for name in self.pool.pull_secrets],
        }
        metadata = {
            "name": self.name,
            "labels": self.labels,
            "annotations": self.pool.profile.settings.annotations,
        }
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
