"""The label keys by which a cluster's pods are recognised as ours."""

INSTALLATION = "trainshed/installation"
POOL = "trainshed/pool"
JOB = "trainshed/job"
ATTEMPT = "trainshed/attempt"
RANK = "trainshed/rank"
