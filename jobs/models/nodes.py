from django.conf import settings
from django.db import models
from django.utils import timezone

from jobs.models.attempt import Attempt
from jobs.models.explained import Explained
from jobs.models.job import Job
from jobs.models.lease import Leased
from jobs.models.reasons import Reason, because
from jobs.models.why import Why


class NodeFault(Explained):
    """A failure that was a node's fault. It outlives its job and its pool."""

    class Source(models.TextChoices):
        CLUSTER = "cluster"
        JOB = "job"  # A log, or a test in the job's image. Its owner could have made it up.
        TEST = "test"

    cluster = models.ForeignKey("pools.Cluster", models.CASCADE, null=True, related_name="faults")
    pool = models.CharField(max_length=63)
    node = models.CharField(max_length=253)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    source = models.CharField(max_length=10, choices=Source)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="node_faults")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["at", "id"]

    def __str__(self) -> str:
        return f"{self.node}: {self.reason}"


class NodeTest(Leased):
    """A test of some of a pool's nodes: in pods of its own, or in those of the attempt that asked for it."""

    pool = models.ForeignKey("pools.Pool", models.CASCADE, related_name="node_tests")
    attempt = models.ForeignKey(Attempt, models.CASCADE, null=True, related_name="node_tests")
    nodes = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True, db_index=True)
    results = models.JSONField(default=dict)  # A result and a stored sentence, by node.

    class Meta:
        ordering = ["created_at", "id"]

    def __str__(self) -> str:
        return f"Test of {', '.join(self.nodes)}"

    @property
    def bad_nodes(self) -> dict[str, str]:
        """What is wrong with each."""
        return {
            node: detail for node, (result, detail) in self.results.items() if result in ("failed", "slow")
        }

    @property
    def outcome(self) -> Reason:
        """The worst of a finished test's results."""
        codes = {
            "failed": Why.NODE_TEST_FAILED,
            "slow": Why.NODE_TEST_FAILED,
            "untested": Why.NODE_UNTESTED,
            "passed": Why.NODES_PASSED,
        }
        node, (result, detail) = min(self.results.items(), key=lambda item: list(codes).index(item[1][0]))
        return because(codes[result], node=node, pool=self.pool.name, message=detail)
