"""Talking to an agent, and answering its questions."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from wakeline.errors import BadRequest, Conflict, NotFound
from wakeline.pipeline.inbound.approvers import is_approver
from wakeline.pipeline.inbound.chat import WEB, ChatMessage, chat_channel, submit_message
from wakeline.pipeline.tools.attachments import open_attachment
from wakeline.pipeline.tools.cards import answer_as_user, may_see_channel
from wakeline.pipeline.turns.states import agent_state
from wakeline.pipeline.turns.views import list_agents
from wakeline.server.api.downloads import download
from wakeline.server.console.rendering import HEADERS, View, url
from wakeline.server.console.sections import MAX_FILES, Redirect, Section, Visit
from wakeline.server.console.views.transcripts import read_transcript, turns_being_delivered
from wakeline.store.paging import Page
from wakeline.store.transaction import Reader, Tx
from wakeline.workspace.bindings.routing import Binding, Routing
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.users import admin_ids
from wakeline.workspace.mirror.records import entries_by_id
from wakeline.workspace.notifications.parties import find_parties
from wakeline.workspace.sessions.connections import Presence, pauses_of
from wakeline.workspace.sessions.queues import read_sessions
from wakeline.workspace.sessions.records import Place

section = Section(admins_only=False)


@section.page("/chat")
def choose_agent(reader: Reader, visit: Visit) -> View:
    return View("agents/choice", page=list_agents(reader, visit.workspace_id, visit.paging))


@section.page("/chat/{uid}")
def conversation(reader: Reader, visit: Visit, uid: str) -> View:
    agent = get_agent(reader, visit.workspace_id, uid)
    binding = Routing(reader, visit.workspace_id).of_agent(agent.id, WEB)
    view = View("chat", agent=agent, page=Page([], None), session=None)
    view.values["file_limits"] = MAX_FILES, reader.settings.max_attachment_bytes
    view.values["online"] = online = bool(Presence(reader, [agent.id]).live(agent.id))
    view.values["state"] = agent_state(online, pauses_of(reader, [agent.id]).get(agent.id))
    if binding and may_see_channel(reader, visit.caller, channel := binding.channel_id(chat_channel(visit.caller.id))):
        sessions = read_sessions(reader, [Place.conversation(agent.id, binding.id, channel, None).id])
        view.values["page"] = read_transcript(reader, visit.workspace_id, channel, visit.paging)
        view.values["session"] = session = next(iter(sessions), None)
        view.values["delivering"] = turns_being_delivered(reader, session.id) if session else []
        view.values["approvers"] = None if visit.caller.admin else _other_approvers(reader, binding, visit.caller.id)
    return view


def _other_approvers(reader: Reader, binding: Binding, user_id: str) -> list[str] | None:
    """The names of those who may allow a tool request, or None if this user may."""
    if is_approver(reader, binding, user_id):
        return None
    approvers = [it for it in binding.rules.approvers if is_approver(reader, binding, it)]
    parties = find_parties(reader, binding.workspace_id, [*admin_ids(reader, binding.workspace_id), *approvers])
    return sorted(party.name for party in parties.values())


# api/app.py lets this path have a body as large as an attachment.
@section.form("/chat/{uid}/files")
async def send(visit: Visit, uid: str) -> View | None:
    if not (visit.fields["text"].strip() or visit.files):
        raise BadRequest("Write a message or attach a file")
    message = ChatMessage(visit.fields["text"], visit.files, id=visit.submission, timezone=visit.fields["timezone"])
    outcome = await submit_message(visit.app.store, visit.app.vault, visit.caller, uid, message)
    lost = outcome.status in ("filtered", "ignored")
    return View("parts/refusal", refusal=Conflict(outcome.reason or outcome.status)) if lost else None


@section.form("/chat/{uid}/greeting")
async def greet(visit: Visit, uid: str) -> View | Redirect:
    """Sends a message from another page, and opens the chat."""
    return await send(visit, uid) or Redirect(url("chat", uid))


@section.form("/chat/{uid}/stop")
async def stop(visit: Visit, uid: str) -> None:
    """Stops the turn that the page showed as running. If it has already ended, no later turn is stopped."""
    if shown := visit.request.query_params.get("turn"):
        session = await visit.app.store.read(lambda reader: conversation(reader, visit, uid).values["session"])
        if session is None or session.running_turn_id != shown:
            return
    await submit_message(visit.app.store, visit.app.vault, visit.caller, uid, ChatMessage("/stop"))


@section.form("/questions/{uuid}")
def answer(tx: Tx, visit: Visit, uuid: str) -> View | None:
    outcome = answer_as_user(tx, visit.caller, uuid, visit.fields["value"], visit.fields.get("reason"))
    stale = outcome.status == "stale_action"
    return View("parts/refusal", refusal=Conflict(outcome.reason or outcome.status)) if stale else None


@section.download("/entries/{uuid}")
async def whole_text(visit: Visit, uuid: str) -> Response:
    def read(reader: Reader) -> str:
        entry = entries_by_id(reader, [uuid]).get(uuid)
        if entry is None or not may_see_channel(reader, visit.caller, entry.channel_id):
            raise NotFound("Message not found")
        return entry.full_text

    return PlainTextResponse(await visit.app.store.read(read), headers=HEADERS)


@section.download("/attachments/{uuid}/{index}")
async def attachment(visit: Visit, uuid: str, index: str) -> Response:
    if not (index.isdecimal() and len(index) < 4):
        raise NotFound("No such file")
    return download(await open_attachment(visit.app.adapters, visit.caller, uuid, int(index)))
