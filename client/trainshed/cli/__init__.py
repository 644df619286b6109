"""The `trainshed` command."""

import logging
from typing import Any

import click

from trainshed.cli import changes, completion, entering, experiments, files, listing, submit
from trainshed.cli.buckets import bucket
from trainshed.cli.curves import curves
from trainshed.cli.follow import logs, wait
from trainshed.cli.login import login, logout
from trainshed.cli.nodes import nodes
from trainshed.cli.output import Failure, Notices
from trainshed.cli.queue import queue, requeue
from trainshed.cli.run import run
from trainshed.cli.stacks import stacks
from trainshed.cli.top import top
from trainshed.cli.usage import usage
from trainshed.errors import TrainshedError

Sections = dict[str, list[click.Command]]
SECTIONS: Sections = {
    "Set up": [login, logout, completion.completion],
    "Start jobs": [run, submit.submit, submit.clone, submit.sweep],
    "Follow them": [listing.list_jobs, listing.status, logs, wait, curves, top, stacks],
    "Compare them": [experiments.compare, experiments.sweeps, entering.tensorboard],
    "Reach into them": [files.ls, files.cp, entering.exec_command, entering.port_forward, entering.notebook],
    "Change them": [changes.stop, changes.delete, changes.label, requeue],
    "Pools": [listing.pools, queue, usage, nodes, bucket],
}


class Trainshed(click.Group):
    sections: Sections

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([(str(each.name), each.get_short_help_str(100)) for each in commands])

    def invoke(self, context: click.Context) -> Any:
        logger, notices = logging.getLogger("trainshed"), Notices()
        logger.setLevel(logging.INFO)
        logger.addHandler(notices)
        try:
            return super().invoke(context)
        except TrainshedError as error:
            raise Failure(errors=error.errors) from error
        finally:
            logger.removeHandler(notices)


def make_command(package: str, sections: Sections) -> click.Command:
    group = Trainshed(
        "trainshed",
        commands=[command for commands in sections.values() for command in commands],
        context_settings={"help_option_names": ["-h", "--help"]},
        help="Distributed training on Kubernetes.",
    )
    group.sections = sections
    return click.version_option(package_name=package)(group)


main = make_command("trainshed-client", SECTIONS)
