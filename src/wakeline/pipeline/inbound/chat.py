"""The web chat: each person has one direct conversation with each agent, through its binding `web`."""

from dataclasses import dataclass, field
from functools import partial

from wakeline.common.timezones import find_zone
from wakeline.errors import Conflict, Refusal
from wakeline.i18n import msg
from wakeline.pipeline.inbound.facts import IncomingFact, checked
from wakeline.pipeline.inbound.filtering import FilterResults, write_filtered
from wakeline.pipeline.inbound.ingress import ingest
from wakeline.pipeline.outbox.files import store_file
from wakeline.store.store import Store
from wakeline.store.transaction import Tx
from wakeline.wire.content import Attachment, Voice
from wakeline.wire.facts import Author, Channel, Entry, Fact, Outcome
from wakeline.workspace.bindings.routing import Binding, routing_of
from wakeline.workspace.bindings.rules import BindingChange
from wakeline.workspace.bindings.updates import put_binding
from wakeline.workspace.identity.agents import get_agent
from wakeline.workspace.identity.callers import Caller
from wakeline.workspace.identity.vault import Vault

WEB = "web"
WEB_RULES = {"settle_ms": 0}


@dataclass(frozen=True)
class ChatMessage:
    text: str
    files: list[tuple[str, bytes]] = field(default_factory=list)
    """Each file's name and content."""
    conversation: str | None = None
    """The name of a separate conversation, or None for the person's default one."""
    id: str | None = None
    """An idempotency key: a second message with the same id changes nothing."""
    timezone: str | None = None


def chat_channel(user_id: str, conversation: str | None = None) -> str:
    """Returns the native channel id of a person's web chat conversation."""
    return f"{user_id}/{conversation}" if conversation else user_id


def web_binding(tx: Tx, vault: Vault, agent_uid: str) -> Binding:
    """Returns the agent's web chat binding, and creates it on first use."""
    agent = get_agent(tx, tx.workspace_id, agent_uid)
    if routing_of(tx).of_agent(agent.id, WEB) is None:
        put_binding(tx, vault, agent.uid, WEB, WEB, BindingChange.model_validate(WEB_RULES))
    binding = routing_of(tx).named(agent.uid, WEB)
    if binding.adapter != WEB:
        raise Conflict(
            msg("The agent's binding named {web} must use the {web} adapter for the web chat to work", web=WEB)
        )
    return binding


async def submit_message(store: Store, vault: Vault, caller: Caller, agent_uid: str, message: ChatMessage) -> Outcome:
    return await write_filtered(
        partial(store.write, caller.workspace_id, send_message, vault, caller, agent_uid, message), {}
    )


def send_message(
    tx: Tx,
    vault: Vault,
    caller: Caller,
    agent_uid: str,
    message: ChatMessage,
    filter_results: FilterResults | None = None,
) -> Outcome:
    binding = web_binding(tx, vault, agent_uid)
    channel = Channel(
        id=chat_channel(caller.id, message.conversation), kind="im_dm", reply_mode="channel", name=caller.name
    )
    entry = Entry(
        id=message.id or tx.new_id(),
        text=message.text,
        author=Author(id=caller.id, name=caller.name, trusted=True, timezone=find_zone(message.timezone)),
        attachments=[store_file(tx, binding.channel_id(channel.id), *file) for file in message.files],
    )
    entry.content = [Voice(file) for file in entry.attachments if _is_recording(file)]
    fact = Fact(kind="entry", source_event_id=f"{channel.id}/{entry.id}", channel=channel, entry=entry)
    [outcome] = ingest(tx, [IncomingFact(checked(fact), binding.config_id, binding.id, filter_results or {})])
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


def _is_recording(file: Attachment) -> bool:
    return file.name.lower().endswith(
        (".ogg", ".oga", ".opus", ".m4a", ".mp3", ".wav", ".flac", ".aac", ".amr", ".weba")
    )
