"""Two real Kubernetes clusters and an S3 server on one Linux machine, without Docker."""
