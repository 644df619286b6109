"""Clusters and their nodes as last seen, so that pages and admission never wait for a cluster."""

from django.db import models


class Cluster(models.Model):
    """The pools that reach one cluster at one address share this row, its nodes and its watch."""

    identity = models.CharField(max_length=64, unique=True)  # See pools.connection.identify.
    nodes_version = models.UUIDField(null=True)  # New at each change. None while the nodes are unknown.
    layout_version = models.UUIDField(null=True)  # New at each change but for jobs' pods that come and go.

    def __str__(self) -> str:
        return self.identity


class Node(models.Model):
    """Its amounts are by resource name: see pools.capacity.amounts."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="nodes")
    uid = models.CharField(max_length=64)
    name = models.CharField(max_length=253)
    labels = models.JSONField(default=dict)
    taints = models.JSONField(default=list)
    ready = models.BooleanField(default=True)
    cordoned = models.BooleanField(default=False)
    runtime = models.TextField(blank=True)  # Such as "containerd://1.7.24".
    allocatable = models.JSONField(default=dict)
    foreign_requests = models.JSONField(default=dict)  # Of pods that Trainshed did not start.
    system_requests = models.JSONField(default=dict)  # The part of those that never goes away.
    ours = models.JSONField(default=list)  # The job, attempt, pool and requests of each of our pods.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "uid"], name="one_node_per_uid")]

    def __str__(self) -> str:
        return self.name
