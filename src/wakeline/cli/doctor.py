"""`wakeline doctor`: finds what is wrong with a set-up, and says how to fix it."""

import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

import typer

from wakeline.cli.admin import AdminOptions, v1
from wakeline.cli.bindings import BINDINGS, binding_path
from wakeline.cli.identity import AGENTS
from wakeline.cli.options import SET_UP, AsJson, DatabaseUrl, expand
from wakeline.cli.output import Row, one_line, print_json
from wakeline.cli.schedule import SCHEDULES
from wakeline.cli.senders import SENDERS
from wakeline.cli.turns_and_outbox import OUTBOX, TURNS
from wakeline.common.clock import elapsed_text
from wakeline.common.data_folder import DataFolder
from wakeline.errors import Refusal

if TYPE_CHECKING:
    from wakeline.agent.client import Client

app = typer.Typer()

_LOW_DISK_BYTES = 200 << 20
_CHECKS_AT_ONCE = 8
_MAX_COUNTED = 100
_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}
_LEVELS: dict[str, Literal["ok", "warning", "problem"]] = {"warn": "warning", "bad": "problem"}
_BACKLOGS = [
    (SENDERS, "held", "Senders awaiting approval", "sender"),
    (TURNS, "dead", "Turns that were given up", "turns"),
    (OUTBOX, "failed", "Replies that were not delivered", "outbox"),
]


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    message: str


@app.command(rich_help_panel=SET_UP)
@expand
def doctor(server: AdminOptions, database_url: DatabaseUrl = None, as_json: AsJson = False) -> None:
    """Say what is wrong and how to mend it. Exits with 1 on a problem."""
    findings = [] if server.url else list(_folder_findings(server.folder))
    if database_url or not server.url:
        findings += _database_findings(server.folder, database_url)
    try:
        findings += server.run(_examine)
    except Refusal as refusal:
        findings.append(Finding("problem", "server", refusal.message))
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            level = typer.style(f"{finding.level:<8}", fg=_COLOURS[finding.level])
            typer.echo(f"{level} {one_line(finding.subject)}: {one_line(finding.message)}")
    if any(finding.level == "problem" for finding in findings):
        raise typer.Exit(1)


def _folder_findings(folder: DataFolder) -> Iterator[Finding]:
    try:
        mode, free = folder.path.stat().st_mode, shutil.disk_usage(folder.path).free
    except OSError:
        return
    if exposure := _exposure(folder, mode):
        yield Finding("problem", "data folder", f"Other users can {exposure}. Run `chmod 700 {folder.path}`")
    if free < _LOW_DISK_BYTES:
        yield Finding(
            "problem", "data folder", f"Only {free >> 20} MiB is free. A full disk makes the server refuse events"
        )


def _exposure(folder: DataFolder, folder_mode: int) -> str | None:
    """What other users can do to Wakeline's files. That they can list the names does no harm."""
    entering = (stat.S_IRWXG if folder_mode & stat.S_IXGRP else 0) | (stat.S_IRWXO if folder_mode & stat.S_IXOTH else 0)
    if folder_mode & entering & 0o022 and not folder_mode & stat.S_ISVTX:
        return "replace its files"
    for file in folder.files():
        with suppress(OSError):
            if file.stat().st_mode & entering & 0o066:
                return f"open {file.name}"
    return None


def _database_findings(folder: DataFolder, database_url: str | None) -> Iterator[Finding]:
    """Reads the database itself, since a badly damaged one keeps the server from starting."""
    from wakeline.server.ops.integrity import describe_damage, find_damage
    from wakeline.store.dialects import Postgres, Sqlite

    try:
        if database_url or folder.database.is_file():
            if damage := find_damage(Postgres(database_url) if database_url else Sqlite(folder.database)):
                yield Finding("problem", "database", describe_damage(damage))
        elif folder.read_local_access():
            yield Finding("warning", "database", "It was not checked for damage. Give the server's --database-url")
    except Refusal as refusal:
        yield Finding("problem", "database", refusal.message)
    except OSError as error:
        yield Finding("problem", "database", f"Cannot open {folder.database}: {error.strerror}")


async def _examine(client: "Client") -> list[Finding]:
    import asyncio

    await client.request("GET", "/readyz")
    findings = [Finding("ok", "server", f"Ready at {client.url}")]
    if sso := (await client.request("POST", v1("sso", "check")))["check"]:
        findings += _sso_findings(sso)
    agents, bindings = await AGENTS.fetch(client), await BINDINGS.fetch(client)
    findings += map(_agent_finding, reversed(agents))
    if not agents:
        findings.append(Finding("problem", "agents", AGENTS.empty))

    slots = asyncio.Semaphore(_CHECKS_AT_ONCE)

    async def examine(binding: Row) -> list[Finding]:
        subject = f"binding {binding['agent_uid']}/{binding['name']}"
        if binding["state"]["name"] == "disabled":
            fix = f"wakeline binding change {binding['agent_uid']} {binding['name']} --enabled"
            return [Finding("warning", subject, f"It is disabled. `{fix}` turns it on")]
        async with slots:
            check = (await client.request("POST", binding_path(binding["agent_uid"], binding["name"], "check")))[
                "check"
            ]
        found = [Finding("problem", subject, problem) for problem in _binding_problems(binding, check)]
        found = found or [Finding("ok", subject, check["account"] or "Ready")]
        return found + [Finding("warning", subject, warning) for warning in check["warnings"]]

    for found in await asyncio.gather(*map(examine, reversed(bindings))):
        findings += found
    active = await SCHEDULES.fetch(client, status="active")
    findings += (_schedule_finding(it) for it in reversed(active) if it["state"]["tone"] == "bad")
    for listing, status, what, command in _BACKLOGS:
        if count := len(await listing.fetch(client, _MAX_COUNTED, status=status)):
            number = f"{count} or more" if count == _MAX_COUNTED else count
            findings.append(Finding("warning", what, f"{number}. See `wakeline {command} list --status {status}`"))
    return findings


def _sso_findings(check: Row) -> Iterator[Finding]:
    subject = "single sign-on"
    if check["error"]:
        yield Finding("problem", subject, f"{check['error']}. Meanwhile, `wakeline sign-in-link` prints a way in")
    else:
        yield Finding(
            "ok", subject, f"{check['issuer']} answers. It must allow the redirect to {check['redirect_uri']}"
        )
    yield from (Finding("warning", subject, warning) for warning in check["warnings"])


def _in_words(state: Row) -> str:
    return f"{state['summary']}: {state['cause'].rstrip('.')}" if state["cause"] else str(state["summary"])


def _agent_finding(agent: Row) -> Finding:
    state, uid = agent["state"], agent["uid"]
    by_itself = "It resumes by itself once that is mended; restarting its daemon tries at once"
    fix = {
        "online": None,
        "offline": f"Start `wakeline daemon` with its key, which `wakeline key add --agent {uid}` issues",
        "paused": f"`wakeline agent resume {uid}` ends the pause",
    }.get(state["name"], by_itself)
    since = agent["pause"] and f"Paused since {agent['pause']['since']}"
    waiting, tone = f"Turns waiting: {agent['pending_turns']}", state["tone"]
    if queue := agent.get("queue"):
        waiting += f", the oldest for {elapsed_text(queue['age_s'])}"
        if state["name"] == "online":
            tone, fix = queue["state"]["tone"], f"{_in_words(queue['state'])}. {queue['state']['advice']}"
    sentences = _in_words(state), since, waiting, fix
    return Finding(_LEVELS.get(tone, "ok"), f"agent {uid}", ". ".join(filter(None, sentences)))


def _schedule_finding(schedule: Row) -> Finding:
    state = schedule["state"]
    return Finding("problem", f"schedule {schedule['uuid']}", f"{_in_words(state)}. {state['advice']}")


def _binding_problems(binding: Row, check: Row) -> Iterator[str]:
    agent, name, state = binding["agent_uid"], binding["name"], binding["state"]
    replace = f"`wakeline connect {binding['adapter']} --agent {agent} --name {name}` replaces the config"
    fixes = {
        "credentials_refused": f"{replace}, and `wakeline binding resume {agent} {name}` tries the same one again",
        "cannot_deliver": f"`wakeline binding change {agent} {name} --deliver-to BINDING:CHANNEL` changes the target",
        "degraded": state["advice"],
    }
    if check["error"]:
        yield f"{check['error'].rstrip('.')}. {replace}"
    if state["name"] in fixes and not (check["error"] and state["name"] == "degraded"):
        yield f"{_in_words(state)}. {fixes[state['name']]}"
    yield from check["problems"]
    if binding["filter_error"]:
        fix = f"wakeline binding change {agent} {name} --filter CEL"
        yield f"A CEL expression failed: {binding['filter_error']}. A filter is changed with `{fix}`"
