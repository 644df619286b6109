from django.dispatch import Signal

# Sent from a worker, after commit, with `job` and `event`: "failed", "hung" or "finished".
# "failed" and "finished" wait for the logs, so a receiver can read the cause from them.
job_event = Signal()
