"""`node`, `authority`, and the group `cluster`."""

import typer

from veilface.cli.cluster import founding, operating, running

_group = typer.Typer(help="Set up and operate separate nodes.", no_args_is_help=True)
for part in (running.local, founding.commands, operating.commands):
    _group.add_typer(part)

commands = typer.Typer()
commands.add_typer(_group, name="cluster", rich_help_panel="Cluster")
commands.add_typer(running.servers)
