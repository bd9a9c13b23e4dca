"""The Matrix adapter class: capabilities, set-up guide, config check and downloads."""

from collections.abc import AsyncIterator

from wakeline.adapters.api import (
    Account,
    Adapter,
    Attachment,
    Capabilities,
    Channel,
    Context,
    Draft,
    Drafter,
    Entry,
    Fact,
    Link,
    MessageDrafter,
    Permanent,
    Send,
    Sent,
    ThreadHistory,
    msg,
)
from wakeline.adapters.matrix.client import Client, path
from wakeline.adapters.matrix.config import MatrixConfig
from wakeline.adapters.matrix.connection import Connection
from wakeline.adapters.matrix.decryption import decrypt
from wakeline.adapters.matrix.extra import Extra
from wakeline.adapters.matrix.files import decrypt_file
from wakeline.adapters.matrix.inbound import Inbound
from wakeline.adapters.matrix.outbound import TEXT_LIMIT, Outbound, measure
from wakeline.adapters.matrix.payloads import Identity, Json, object_at, text_at
from wakeline.adapters.matrix.rooms import Rooms

# After a burst of ten, Synapse lets an account send one event every 5 s.
_DRAFT_INTERVAL_S = 6


class MatrixAdapter(Adapter[MatrixConfig]):
    config_model = MatrixConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry", "edit", "removal", "reaction", "attachment", "thread", "trust"}),
        outbound=frozenset({"post", "reply", "edit", "delete", "react", "file", "typing"}),
        text_limit=TEXT_LIMIT,
        recovery="idempotency_key",
        idempotency_window_s=24 * 3600,
        drafts=True,
        command_mark="!",
        may_be_public=True,
        reads=frozenset({"thread", "entry"}),
        sends_on_connection=True,
    )

    def __init__(self, config: MatrixConfig, context: Context) -> None:
        super().__init__(config, context)
        self._client = client = Client(config, context)
        rooms = Rooms(client, context)
        self._extra = Extra(client, rooms, context)
        self._inbound = Inbound(config, client, rooms, context)
        self._outbound = Outbound(client, rooms, self._extra)
        self._connection = Connection(config, client, rooms, self._extra, self._inbound, context)

    @classmethod
    def setup_guide(cls, agent_name: str) -> str:
        return msg(
            "1. Register an account for {name} on your homeserver. Do not sign in to it with a chat app.\n"
            "2. Log in once, and copy `access_token` from the answer:\n\n```\n{command}\n```\n\n"
            "3. If you are on another homeserver than the agent, put your user id in `inviters`.",
            name=agent_name,
            command="curl https://HOMESERVER/_matrix/client/v3/login -d '"
            '{"type": "m.login.password", "identifier": {"type": "m.id.user", "user": "NAME"},'
            ' "password": "PASSWORD"}\'',
        )

    def next_steps(self) -> str:
        return msg("Start a direct chat with the account, or invite it to a room and mention it there.")

    async def check(self) -> Account:
        me = await self._client.get(path("account", "whoami"), Identity)
        try:
            problems = await (await self._extra.encryption()).device.problems()
        except Permanent as error:
            problems = [str(error)]
        if "matrix.org" in self.config.trusted_homeservers:
            problems.append(msg("Anyone can get an account at matrix.org. Take it out of `trusted_homeservers`"))
        return Account(me.user_id, tuple(problems))

    def measure(self, markdown: str) -> int:
        return measure(markdown)

    def drafter(self, draft: Draft) -> Drafter:
        return MessageDrafter(self, interval_s=_DRAFT_INTERVAL_S, account_interval_s=_DRAFT_INTERVAL_S)

    async def send(self, send: Send) -> Sent:
        return await self._outbound.send(send)

    async def read_entry(self, channel: Channel, entry_id: str) -> Entry | None:
        return await self._inbound.read_entry(channel.id, entry_id)

    async def read_thread(self, channel: Channel, thread_id: str, limit: int) -> ThreadHistory:
        return await self._inbound.read_thread(channel.id, thread_id, limit)

    async def resolve(self, payload: Json) -> list[Fact]:
        return await self._inbound.resolve(payload)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        """The `ref` names the event, which is read again, so that a file's key is stored nowhere."""
        room_id, _, event_id = attachment.ref.rpartition(" ")
        event = await self._inbound.event(room_id, event_id)
        if not (event and event.content):
            raise Permanent("The file's message has been removed")
        event, _ = await decrypt(self.context, room_id, event)
        content = object_at(event.content, "m.new_content") if event.related("m.replace") else event.content
        secret = object_at(content, "file")
        chunks = self._client.download(text_at(secret or content, "url"))
        async for chunk in decrypt_file(chunks, secret) if secret else chunks:
            yield chunk

    @property
    def listens(self) -> bool:
        return True

    async def listen(self, link: Link) -> None:
        await self._connection.listen(link)
