from jobs.files.models import GitToken, Upload
from jobs.models.attempt import Attempt, Instance
from jobs.models.event import Event
from jobs.models.heartbeat import Heartbeat
from jobs.models.job import Job
from jobs.models.template import JobTemplate
from jobs.notifications.models import Channel, Notice, Subscription
from jobs.states import ACTIVE_STATES, FINAL_STATES, InstanceState, State

__all__ = [
    "ACTIVE_STATES",
    "FINAL_STATES",
    "Attempt",
    "Channel",
    "Event",
    "GitToken",
    "Heartbeat",
    "Instance",
    "InstanceState",
    "Job",
    "JobTemplate",
    "Notice",
    "State",
    "Subscription",
    "Upload",
]
