from channels.db import database_sync_to_async

from accounts.web.sockets import UserSocket
from jobs.models.access import may_enter, visible_jobs


class EnteringSocket(UserSocket):
    """A socket for those who may enter the containers of the job in its address."""

    @database_sync_to_async
    def allowed(self) -> bool:
        job = visible_jobs(self.user).select_related("workspace").filter(pk=self.route["job_id"]).first()
        if job:
            self.job = job
        return job is not None and may_enter(self.user, job)
