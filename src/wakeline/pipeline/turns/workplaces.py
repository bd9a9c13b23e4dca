"""Works out where a session's turns are to run, and passes a turn to the daemon that has that directory."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from wakeline.common.clock import SECOND, millis
from wakeline.common.inline_text import as_code
from wakeline.errors import Conflict
from wakeline.i18n import join_messages, msg
from wakeline.store.dialects import among
from wakeline.store.schema.bindings import bindings
from wakeline.store.schema.turns import connections
from wakeline.store.transaction import Reader, Tx
from wakeline.wire.facts import Channel
from wakeline.wire.workplace import ANY_REPOSITORY, Workplace
from wakeline.workspace.bindings.routing import routing_of
from wakeline.workspace.identity.callers import DELEGATION
from wakeline.workspace.identity.names import fold
from wakeline.workspace.mirror.channels import MirroredChannel, channels_by_id
from wakeline.workspace.sessions.connections import Presence
from wakeline.workspace.sessions.queues import Queues, read_sessions
from wakeline.workspace.sessions.records import Session, Turn

_WAIT_FOR_RECONNECT = 2 * SECOND
_MAX_NAME_LENGTH = 200


def workplace_of(tx: Tx, session: Session, home: MirroredChannel | None) -> Workplace:
    """`home` is the session's own channel."""
    binding = routing_of(tx).by_id.get(session.binding_id or "")
    return _workplace(session, home, binding.rules.directories if binding else {})


def read_workplaces(reader: Reader, session_ids: list[str]) -> dict[str, Workplace]:
    sessions = read_sessions(reader, session_ids)
    homes = channels_by_id(reader, {it.channel_id for it in sessions if it.channel_id})
    binding_ids = list({it.binding_id for it in sessions if it.binding_id})
    found = reader.all(select(*bindings.c["id", "rules"]).where(among(bindings.c.id, "ids")), ids=binding_ids)
    directories = {row.id: row.rules.get("directories", {}) for row in found}
    return {
        it.id: _workplace(it, homes.get(it.channel_id or ""), directories.get(it.binding_id, {})) for it in sessions
    }


def _workplace(session: Session, home: MirroredChannel | None, directories: Mapping[str, str]) -> Workplace:
    if home is None:
        return Workplace(cwd=session.cwd, own_checkout=session.subject_type in ("task", DELEGATION))
    repository = fold(home.route_text(Channel.REPOSITORY) or "")
    mapped = {fold(key): name for key, name in directories.items()}
    return Workplace(
        cwd=session.cwd or (mapped and (mapped.get(fold(home.native_id)) or mapped.get(repository))) or None,
        repository=repository or None,
        fallback_cwd=mapped.get("*"),
        clone_url=home.route_text(Channel.CLONE_URL),
        head_ref=home.route_text(Channel.HEAD_REF),
        own_checkout=home.kind in ("im_group", "issue"),
    )


def require_best_daemon(queues: Queues, session: Session, turn: Turn, wanted: Workplace, connection_id: str) -> None:
    """Refuses a claim if another of the agent's daemons is better placed, and leaves the session to that one."""
    if not (wanted.cwd or wanted.repository or wanted.fallback_cwd):
        return
    tx = queues.tx
    recent = connections.c.seen_at > tx.now - millis(tx.settings.lease_s)
    of_agent = (connections.c.workspace_id == tx.workspace_id) & (connections.c.agent_id == session.agent_id)
    fits = {row.id: _fit(row, wanted) for row in tx.all(select(connections).where(of_agent, recent))}
    own = fits.get(connection_id, 0)
    better = [other for other in sorted(fits, key=fits.__getitem__, reverse=True) if fits[other] > own]
    # A daemon that has run the session holds its conversation and its work, so it keeps it if it can serve it at all.
    if not better or (own and session.connection_id == connection_id):
        return
    live = Presence(tx, [session.agent_id]).live(session.agent_id)
    if chosen := next((other for other in better if other in live), None):
        session.connection_id, session.next_turn_id = chosen, None
    elif own:
        return
    else:  # That daemon was here a moment ago, so it or the gateway is probably restarting.
        turn.not_before, session.next_turn_id = tx.now + _WAIT_FOR_RECONNECT, None
        queues.changed(turn)
    queues.touch(session)
    raise Conflict("Another daemon has this session's directory")


def _fit(connection: Any, wanted: Workplace) -> int:
    """How well a daemon serves the workplace. 0 means that it has no directory for it."""
    repositories = connection.repositories or ()
    if not wanted.cwd and wanted.repository in repositories:
        return 2
    if name := wanted.cwd_name(repositories):
        return fold(name) in map(fold, connection.cwd_names)
    return ANY_REPOSITORY in repositories


def missing_directory_notice(tx: Tx, session: Session) -> str:
    """Tells the asker how it is mended. It names no path, since the conversation may be public."""
    wanted = read_workplaces(tx, [session.id])[session.id]
    if name := wanted.cwd_name(()):
        return msg(
            "I ran nothing, because I have no directory named {name}. Whoever runs my daemon can add it with `--cwd`, "
            "or you can pick another with `!cwd`. Then send `!retry`.",
            name=as_code(name, _MAX_NAME_LENGTH),
        )
    problem = msg(
        "I ran nothing, because I have no clone of {repository}.",
        repository=as_code(wanted.repository or "", _MAX_NAME_LENGTH),
    )
    mend = msg(
        "Whoever runs my daemon can name one with `--cwd NAME=DIR`, or let me clone it with `--clone-into DIR` and "
        "git credentials that can read it. An admin can also map it in the binding's `directories`. Then send `!retry`."
    )
    return join_messages(" ", [problem, mend])
