"""Makes a sweep's trials, which are ordinary jobs."""

from collections.abc import Sequence

from jobs.models import Sweep, Trial, Why, because
from jobs.planning import JobSpec, Plan
from jobs.planning.plan import new_job_id
from jobs.submission.creation import BATCH, create_jobs
from jobs.sweeps.search import Point
from pools.models import Pool

LONGEST_STEM = 190


def create_trials(
    sweep: Sweep, plan: Plan, pools: list[Pool], points: Sequence[Point], made: int = 0
) -> None:
    """Store a held job for each point. `made` counts the sweep's earlier trials."""
    base = JobSpec.model_validate(sweep.spec | {"secret_env": sweep.secrets})
    trials = [
        Trial(sweep=sweep, job_id=new_job_id(), number=number, parameters=point)
        for number, point in enumerate(points, made + 1)
    ]
    specs = {
        str(each.job_id): base.model_copy(
            update={
                "name": f"{base.name[:LONGEST_STEM]}-{each.number}",
                "parameters": base.parameters | each.parameters,
            }
        )
        for each in trials
    }
    create_jobs(sweep.owner, sweep.workspace, plan, pools, specs, held=because(Why.AWAITS_SWEEP))
    Trial.objects.bulk_create(trials, BATCH)
