"""From a spec to instances and manifests, without the database or a cluster."""

from jobs.planning.findings import Finding, Invalid, error, invalid, require, warning
from jobs.planning.kinds import KINDS, make_plan
from jobs.planning.plan import InstancePlan, Plan, ResolvedSpec
from jobs.planning.spec import JobSpec, Task
