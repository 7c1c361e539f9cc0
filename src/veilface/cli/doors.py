"""`watch` and `events`."""

import typer

commands = typer.Typer()
