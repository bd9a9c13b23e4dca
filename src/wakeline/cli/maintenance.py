"""Backing up, restoring and moving an installation."""

import typer

app = typer.Typer()
