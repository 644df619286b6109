"""The secret values that an attempt's instances are given."""

from django.utils.crypto import salted_hmac

from jobs.models import Attempt, Job
from jobs.planning.plan import JOB_KEY


def secrets_given(attempt: Attempt) -> set[str]:
    """Return every secret value that the attempt's programs could print."""
    layers = [*(attempt.secrets or {}).values(), attempt.job.secrets]
    return {job_key(attempt.job), *(value for layer in layers for value in layer.values())}


def job_key(job: Job) -> str:
    return salted_hmac(JOB_KEY, job.pk, algorithm="sha256").hexdigest()
