"""A console with many finished jobs behind it. One job really runs, and PostgreSQL copies its rows."""

from collections.abc import Iterable

import psycopg

from benchmarks.consoles import wait_for_release
from tests.harness.cluster import Cluster
from tests.harness.console import Console

WORKSPACES, USERS, POOLS = 20, 200, 4
PASSWORD = "a password for benchmarks"
# The last workspace and the last pool have no jobs: a filter that finds nothing has the most to read.
PEOPLE = f"""
from django.contrib.auth.hashers import make_password
from accounts.models import Membership, Role, User, Workspace
from pools.models import Grant, Pool

password = make_password("{PASSWORD}")
teams = [Workspace.objects.create(name=f"team-{{n}}") for n in range({WORKSPACES + 1})]
for n in range({USERS}):
    user = User.objects.create(username=f"user-{{n}}", password=password)
    Membership.objects.create(user=user, workspace=teams[n % {WORKSPACES}], role=Role.MEMBER)
Grant.objects.bulk_create(Grant(pool=pool, workspace=team) for team in teams for pool in Pool.objects.all())
"""
PICKS = f"""
CREATE TEMPORARY TABLE picks AS
SELECT n, 'x' || lpad(to_hex(n), 9, '0') AS job, now() - n * interval '5 minutes' AS at,
    (ARRAY['llama', 'qwen', 'bert', 'resnet', 'whisper', 'vit', 'glm'])[1 + n %% 7] || '-'
        || (ARRAY['sft', 'pretrain', 'eval', 'dpo', 'lora'])[1 + n %% 5] || '-' || n AS name,
    (ARRAY['pytorch', 'pytorch', 'pytorch', 'single', 'mpi', 'slurm'])[1 + abs(hashint4(n)) %% 6] AS kind,
    (ARRAY['succeeded', 'succeeded', 'succeeded', 'failed', 'stopped'])[1 + abs(hashint4(-n)) %% 5] AS state,
    m.user_id, m.workspace_id, p.id AS pool_id
FROM generate_series(1, %s) n
JOIN accounts_user u ON u.username = 'user-' || n %% {USERS}
JOIN accounts_membership m ON m.user_id = u.id
JOIN pools_pool p ON p.name = 'pool-' || abs(hashint4(n + 7)) %% {POOLS}
"""
OWN_ID = "'id', model.id + 1000 * n"
OWNERS = "'owner_id', user_id, 'workspace_id', picks.workspace_id"
# The model has only just ended. With its chores, the copies would keep the worker busy for hours.
NOTHING_DUE = "'metrics_due_at', NULL, 'archive_due_at', NULL, 'log_form', 'packed'"
CHANGES = {  # By table: the columns in which a copy differs.
    "jobs_job": "'id', job, 'name', picks.name, 'kind', picks.kind, 'state', picks.state, "
    f"{OWNERS}, 'created_at', at, 'started_at', at, 'finished_at', at + '1 hour', {NOTHING_DUE}",
    "jobs_job_pools": f"{OWN_ID}, 'job_id', job, 'pool_id', picks.pool_id",
    "jobs_attempt": f"{OWN_ID}, 'job_id', job, 'state', picks.state",
    "jobs_instance": f"{OWN_ID}, 'attempt_id', model.attempt_id + 1000 * n, 'state', picks.state",
    "jobs_event": f"{OWN_ID}, 'job_id', job",
    "pools_allocation": f"{OWN_ID}, 'attempt_id', model.attempt_id + 1000 * n, 'pool_id', picks.pool_id, "
    f"{OWNERS}, 'cards', 8, 'created_at', at, 'released_at', at + '1 hour', "
    "'job_key', job, 'queued_at', at, 'used_since', at",
}


def add_history(console: Console, cluster: Cluster, jobs: int, tables: Iterable[str] = CHANGES) -> None:
    """Fill a new console with past jobs: one every five minutes, by each user in turn."""
    task = {"pool": "local", "command": "echo done"}
    job_id = console.submit({"name": "model", "kind": "single", "tasks": [task]})
    wait_for_release(console, job_id)
    for number in range(POOLS + 1):
        console.post("pools/", {"name": f"pool-{number}", "kubeconfig": cluster.kubeconfig})
    console.shell(PEOPLE)
    with psycopg.connect(console.env["DATABASE_URL"], autocommit=True) as database:
        database.execute(PICKS, [jobs - 1])
        for table in tables:
            database.execute(
                f"INSERT INTO {table} SELECT copy.* FROM picks, {table} model, "
                f"jsonb_populate_record(model, jsonb_build_object({CHANGES[table]})) copy ORDER BY n DESC"
            )
        database.execute("VACUUM ANALYZE")  # As autovacuum would have, over the months.
