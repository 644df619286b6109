"""Tell the job list and a job's page when to refresh."""

from channels.db import database_sync_to_async

from accounts.access import workspaces_for
from accounts.web.sockets import ChangeSocket
from jobs.models.access import visible_jobs


class JobListSocket(ChangeSocket):
    @database_sync_to_async
    def allowed(self) -> bool:
        # A broadcast says only that something changed, but even that is not for a former member.
        current = {f"jobs.{pk}" for pk in workspaces_for(self.user).values_list("pk", flat=True)}
        self.workspace_groups: set[str] = getattr(self, "workspace_groups", current)
        return self.workspace_groups <= current

    def broadcast_groups(self) -> set[str]:
        return self.workspace_groups


class JobSocket(ChangeSocket):
    @database_sync_to_async
    def allowed(self) -> bool:
        return visible_jobs(self.user).filter(pk=self.route["job_id"]).exists()

    def broadcast_groups(self) -> list[str]:
        return [f"job.{self.route['job_id']}"]
