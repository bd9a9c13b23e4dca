"""What a command is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from sqlalchemy import Select

from wakeline.pipeline.inbound.approvers import is_approver
from wakeline.pipeline.outbox.enqueue import Outgoing, destinations
from wakeline.pipeline.turns.events import COMMAND_PREFIX
from wakeline.wire.facts import Author
from wakeline.workspace.bindings.routing import Binding
from wakeline.workspace.mirror.channels import channels_by_id
from wakeline.workspace.sessions.queues import Queues
from wakeline.workspace.sessions.records import Session, Turn, Wake

_MAX_AT_ONCE = 500


class Command(Struct, frozen=True):
    name: str
    argument: str


@dataclass(frozen=True)
class Invocation:
    """A command, with the session in which it was sent."""

    command: Command
    queues: Queues
    session: Session
    wake: Wake
    binding: Binding
    text: str
    """The whole message."""
    sender: Author

    @property
    def sender_name(self) -> str:
        return self.sender.name or self.sender.id

    @property
    def mark(self) -> str:
        """What a command begins with at this provider."""
        return self.binding.capabilities.command_mark if self.binding.capabilities else "/"

    @cached_property
    def channel_kind(self) -> str | None:
        return next((it.kind for it in channels_by_id(self.queues.tx, [self.session.channel_id or ""]).values()), None)

    def by_approver(self) -> bool:
        return is_approver(self.queues.tx, self.binding, self.sender.id)

    def is_public(self) -> bool:
        """Whether anyone can read the command's answer."""
        [where] = destinations(self.queues.tx, [self.session])
        return bool(where and where.channel and where.channel.public)

    def carry(self, request: str) -> "CommandResult":
        """Queues the message as a turn, in which the agent sees only `request`: the message's end."""
        self.wake.data = {COMMAND_PREFIX: self.text.rstrip().removesuffix(request)}
        return CommandResult(None, self.queues.append(self.session.place(), self.wake).id, carries_message=True)

    def turns(self, query: Select[str]) -> list[Turn]:
        ids = [row.id for row in self.queues.tx.all(query.limit(_MAX_AT_ONCE))]
        found = self.queues.load_turns(ids)
        return [found[turn_id] for turn_id in ids]

    def running(self) -> Turn | None:
        turn_id = self.session.running_turn_id
        return self.queues.load_turns([turn_id])[turn_id] if turn_id else None


class CommandResult(Struct, frozen=True):
    reply: str | None
    turn_id: str | None = None
    carries_message: bool = False
    """Whether the command's message is itself the event of the turn `turn_id`, as in `/new TEXT`."""
    traced: bool = False
    """Whether the trace keeps the reply, because it says what the command changed."""
    notices: Sequence[Outgoing] = ()
    """Messages for other conversations."""
