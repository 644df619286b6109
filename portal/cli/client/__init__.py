"""The commands that talk to a console over its REST API."""

from portal.cli.client.follow import logs
from portal.cli.client.listing import list_jobs, pools, status, stop
from portal.cli.client.login import login, logout
from portal.cli.client.submit import submit

COMMANDS = [login, logout, submit, list_jobs, status, logs, stop, pools]
