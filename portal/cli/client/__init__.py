"""The commands that talk to a console over its REST API."""

from portal.cli.client.buckets import bucket
from portal.cli.client.curves import curves
from portal.cli.client.follow import logs
from portal.cli.client.listing import list_jobs, pools, status, stop
from portal.cli.client.login import login, logout
from portal.cli.client.nodes import nodes
from portal.cli.client.queue import queue, requeue
from portal.cli.client.stacks import stacks
from portal.cli.client.submit import submit
from portal.cli.client.top import top
from portal.cli.client.usage import usage

COMMANDS = [
    login,
    logout,
    submit,
    list_jobs,
    status,
    logs,
    curves,
    top,
    stacks,
    stop,
    requeue,
    queue,
    pools,
    usage,
    nodes,
    bucket,
]
