"""Every table of jobs, with the states and reasons that their rows hold."""

from jobs.models.accounting import CapacityChange, IdleTime
from jobs.models.attempt import Attempt, Instance
from jobs.models.dependency import Dependency
from jobs.models.event import Event
from jobs.models.files import GitToken, Upload
from jobs.models.health import Heartbeat, WatcherLease
from jobs.models.job import DeletedJob, Job, LogForm
from jobs.models.nodes import NodeFault, NodeTest
from jobs.models.notifications import Channel, EventType, Notice, Subscription
from jobs.models.ports import AppUse, PortSession
from jobs.models.reasons import Reason, because
from jobs.models.states import (
    ACTIVE_STATES,
    ENDED_INSTANCE_STATES,
    FINAL_STATES,
    InstanceState,
    Phase,
    State,
    Step,
)
from jobs.models.sweep import Sweep, Trial
from jobs.models.template import JobTemplate
from jobs.models.tracking import Label, Metric, Parameter
from jobs.models.usage import UsageSummary
from jobs.models.why import HELD, NEVER_RAN, Category, Why
