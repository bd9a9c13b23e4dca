"""The mirrored channels and their entries."""

from wakeline.server.console.rendering import View
from wakeline.server.console.sections import Section, Visit
from wakeline.server.console.views.transcripts import read_transcript
from wakeline.store.transaction import Reader
from wakeline.workspace.bindings.routing import Routing
from wakeline.workspace.mirror.views import channel_title, get_channel, list_channels

section = Section(admins_only=True)


@section.page("/channels")
def all_channels(reader: Reader, visit: Visit) -> View:
    page, routing = list_channels(reader, visit.workspace_id, visit.paging), Routing(reader, visit.workspace_id)
    return View("channels/list", page=page, by_config=routing.by_config)


@section.page("/channels/{uuid}")
def one_channel(reader: Reader, visit: Visit, uuid: str) -> View:
    channel, routing = get_channel(reader, visit.workspace_id, uuid), Routing(reader, visit.workspace_id)
    return View(
        "channels/one",
        channel=channel,
        title=channel_title(routing, channel),
        page=read_transcript(reader, visit.workspace_id, channel.id, visit.paging),
        bindings=[it for it in routing.by_id.values() if it.channel_id(channel.native_id) == channel.id],
    )
