"""The groups that each paper's module adds its own commands to."""

import typer

reproduce = typer.Typer(help="Run a paper's experiments, beside its figures.", no_args_is_help=True)
attack = typer.Typer(
    help="Show how a paper's method breaks, on its own data.", no_args_is_help=True
)

commands = typer.Typer()
commands.add_typer(reproduce, name="reproduce", rich_help_panel="Papers")
commands.add_typer(attack, name="attack", rich_help_panel="Papers")
