"""The `trainshed` command. Nothing here imports Django until a server command runs."""

import click

from portal.cli import server


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trainshed")
def main() -> None:
    """Distributed training on Kubernetes."""


for command in server.COMMANDS:
    main.add_command(command)
