"""The `trainshed` command with the server's commands added. Django is loaded only when one of those runs."""

from portal.cli import server
from trainshed.cli import SECTIONS, make_command

main = make_command("trainshed", SECTIONS | {"Run a console": server.COMMANDS})
