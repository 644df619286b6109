import pytest

from tests.jobs.lifecycle.runs import Run, task


@pytest.mark.database
def test_a_releases_use_is_reported_by_job_and_without_a_cost(old):
    Run(
        old,
        task("local", "sleep 1; exit 1"),
        retries={"limit": 1, "on_user_error": True, "backoff_seconds": 0},
    ).released()
    old.stop()

    old.upgrade()
    month = old.api.get("jobs/").json()["results"][0]["created_at"][:7]
    total = old.api.get(f"usage/?since={month}").json()["total"]
    assert [total[name] for name in ("jobs", "waits", "cost", "idle_share")] == [1, 2, None, None]
    assert total["unpriced_instance_hours"] == total["job_hours"] > 0
