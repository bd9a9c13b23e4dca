"""The adapter API: everything that an adapter may import from Wakeline."""

from typing import TYPE_CHECKING

from wakeline.adapters.api.adapter import Account, Adapter, AdapterConfig, Capabilities
from wakeline.adapters.api.context import Context, Deferred, EntryRef, Link
from wakeline.adapters.api.drafts import Draft, Drafter, DraftExpired, DraftStopped, MessageDrafter
from wakeline.adapters.api.history import ThreadHistory
from wakeline.adapters.api.outbound import (
    Card,
    CredentialsRefused,
    File,
    Operation,
    Option,
    Permanent,
    PlaceGone,
    Progress,
    ProviderError,
    Retryable,
    Send,
    Sent,
    Step,
    UnknownOutcome,
    WindowClosed,
    safe_to_repeat,
)
from wakeline.adapters.api.pagination import SHORTEST_PAUSE_S, Pager
from wakeline.adapters.api.payloads import shaped
from wakeline.adapters.api.pull_requests import FailedCheck, HostedRepository, NewPullRequest, PullRequest, PullRequests
from wakeline.adapters.api.setup import Way
from wakeline.adapters.api.text import (
    Dialect,
    converted,
    emoji_character,
    emoji_name,
    images_as_links,
    keep_visible,
    outside_code,
    to_html,
    utf16_length,
)
from wakeline.adapters.api.tokens import TokenCache
from wakeline.adapters.api.webhook import DoorRequest, DoorResponse, Handler, same_secret
from wakeline.common import markdown as commonmark
from wakeline.common.chat_text import Marks, as_chat_text
from wakeline.common.expressions.lanes import Lane as CelLane
from wakeline.common.expressions.program import EvaluationError as CelError
from wakeline.common.expressions.program import OverBudget as CelOverBudget
from wakeline.common.expressions.program import Program as CelProgram
from wakeline.common.hosts import is_loopback
from wakeline.common.inline_text import one_line
from wakeline.errors import BadRequest, Forbidden, Unauthorized
from wakeline.i18n import join_messages, msg
from wakeline.wire.content import (
    AttachedFile,
    CodeLocation,
    Embed,
    Forward,
    Part,
    Placeholder,
    Quote,
    Subject,
    Table,
    Text,
    Voice,
)
from wakeline.wire.content_text import full_text
from wakeline.wire.facts import (
    CARD_ID_PREFIX,
    MAX_ID_LENGTH,
    Action,
    Attachment,
    Author,
    Channel,
    Entry,
    Fact,
    Incident,
    IncidentState,
    Outcome,
    Reaction,
)
from wakeline.wire.json import nested_deeper_than
from wakeline.wire.json import parse as parse_json
from wakeline.wire.text import body_as_text

if TYPE_CHECKING:
    from wakeline.adapters.api.http import Response, call, fetch_file, is_provider_url
    from wakeline.adapters.api.response_limits import AnswerTooLarge, parse_frame
    from wakeline.adapters.api.sockets import messages, open_socket, stored_patiently
    from wakeline.common.http_client import failure_cause, tls_context
else:

    def __getattr__(name: str) -> object:
        """Loads the network's helpers on first use, so that a gateway that calls no provider starts without aiohttp."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from wakeline.adapters.api import http, response_limits, sockets
        from wakeline.common import http_client

        return next(getattr(it, name) for it in (http, response_limits, sockets, http_client) if hasattr(it, name))


__all__ = [
    "CARD_ID_PREFIX",
    "MAX_ID_LENGTH",
    "SHORTEST_PAUSE_S",
    "Account",
    "Action",
    "Adapter",
    "AdapterConfig",
    "AnswerTooLarge",
    "AttachedFile",
    "Attachment",
    "Author",
    "BadRequest",
    "Capabilities",
    "Card",
    "CelError",
    "CelLane",
    "CelOverBudget",
    "CelProgram",
    "Channel",
    "CodeLocation",
    "Context",
    "CredentialsRefused",
    "Deferred",
    "Dialect",
    "DoorRequest",
    "DoorResponse",
    "Draft",
    "DraftExpired",
    "DraftStopped",
    "Drafter",
    "Embed",
    "Entry",
    "EntryRef",
    "Fact",
    "FailedCheck",
    "File",
    "Forbidden",
    "Forward",
    "Handler",
    "HostedRepository",
    "Incident",
    "IncidentState",
    "Link",
    "Marks",
    "MessageDrafter",
    "NewPullRequest",
    "Operation",
    "Option",
    "Outcome",
    "Pager",
    "Part",
    "Permanent",
    "PlaceGone",
    "Placeholder",
    "Progress",
    "ProviderError",
    "PullRequest",
    "PullRequests",
    "Quote",
    "Reaction",
    "Response",
    "Retryable",
    "Send",
    "Sent",
    "Step",
    "Subject",
    "Table",
    "Text",
    "ThreadHistory",
    "TokenCache",
    "Unauthorized",
    "UnknownOutcome",
    "Voice",
    "Way",
    "WindowClosed",
    "as_chat_text",
    "body_as_text",
    "call",
    "commonmark",
    "converted",
    "emoji_character",
    "emoji_name",
    "failure_cause",
    "fetch_file",
    "full_text",
    "images_as_links",
    "is_loopback",
    "is_provider_url",
    "join_messages",
    "keep_visible",
    "messages",
    "msg",
    "nested_deeper_than",
    "one_line",
    "open_socket",
    "outside_code",
    "parse_frame",
    "parse_json",
    "safe_to_repeat",
    "same_secret",
    "shaped",
    "stored_patiently",
    "tls_context",
    "to_html",
    "utf16_length",
]
