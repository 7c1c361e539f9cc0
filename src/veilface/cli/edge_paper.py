"""The edge paper's commands."""

import typer

commands = typer.Typer()
