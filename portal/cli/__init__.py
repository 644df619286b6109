"""The `trainshed` command. Nothing here imports Django until a server command runs."""

import click

from portal.cli import client, server


class Sections(click.Group):
    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in {"Use a console": client.COMMANDS, "Run a console": server.COMMANDS}.items():
            with formatter.section(title):
                formatter.write_dl([(str(each.name), each.get_short_help_str(100)) for each in commands])


@click.group(
    cls=Sections,
    commands=[*client.COMMANDS, *server.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="trainshed")
def main() -> None:
    """Distributed training on Kubernetes."""
