"""Lists every command. A new one is added here."""

import typer

from wakeline.cli import (
    audit,
    bindings,
    connect,
    daemon,
    doctor,
    identity,
    linked_accounts,
    login,
    maintenance,
    schedule,
    send,
    senders,
    serve,
    sign_in,
    trace,
    turn,
    turns_and_outbox,
    up,
    usage,
    workspace,
    worktrees,
)
from wakeline.cli.configuration import commands as configuration
from wakeline.cli.options import INSPECT, RUN, SET_UP
from wakeline.cli.service import commands as service


def add_commands(app: typer.Typer) -> None:
    for module in (up, serve, daemon, send, sign_in, login, connect, doctor, trace, usage, worktrees, maintenance):
        app.add_typer(module.app)
    app.add_typer(audit.app)
    app.add_typer(configuration.app)
    app.add_typer(turn.app, name="turn", rich_help_panel=RUN)
    app.add_typer(service.app, name="service", rich_help_panel=RUN)
    app.add_typer(workspace.app, name="workspace", rich_help_panel=SET_UP)
    app.add_typer(identity.agents, name="agent", rich_help_panel=SET_UP)
    app.add_typer(identity.users, name="user", rich_help_panel=SET_UP)
    app.add_typer(linked_accounts.app, name="link", rich_help_panel=SET_UP)
    app.add_typer(identity.keys, name="key", rich_help_panel=SET_UP)
    app.add_typer(bindings.app, name="binding", rich_help_panel=SET_UP)
    app.add_typer(senders.app, name="sender", rich_help_panel=SET_UP)
    app.add_typer(usage.budgets, name="budget", rich_help_panel=SET_UP)
    app.add_typer(schedule.app, name="schedule", rich_help_panel=SET_UP)
    app.add_typer(turns_and_outbox.turns, name="turns", rich_help_panel=INSPECT)
    app.add_typer(turns_and_outbox.outbox, name="outbox", rich_help_panel=INSPECT)
