"""The label keys by which a cluster's pods are recognised as ours."""

INSTALLATION = "trainshed.dev/installation"
POOL = "trainshed.dev/pool"
JOB = "trainshed.dev/job"
ATTEMPT = "trainshed.dev/attempt"
RANK = "trainshed.dev/rank"
