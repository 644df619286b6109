"""Since when an attempt has printed nothing, counting only time in which somebody was listening."""

from jobs import logs
from jobs.lifecycle.decide import Facts
from jobs.logs.stalls import LOGS_STALLED
from jobs.models import Heartbeat, Job
from jobs.watcher.health import WATCHER_STARTED


def measure_silence(job: Job, facts: Facts) -> None:
    attempt = facts.attempt
    if not (facts.plan.spec.silence and attempt.started_at):
        return
    facts.last_output = logs.last_output(attempt)
    # A node's clock may run ahead of ours.
    facts.silent_since = min(max([attempt.started_at, *facts.last_output.values()]), facts.clock.now)
    if job.hung_since is None:
        deaf = Heartbeat.objects.filter(name__in=(WATCHER_STARTED, LOGS_STALLED)).values_list("at", flat=True)
        returns = job.events.filter(reason_code="pool_back").values_list("at", flat=True)
        facts.silent_since = max([facts.silent_since, *deaf, *returns])
