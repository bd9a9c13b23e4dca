"""An adapter for Pager, a made-up service that posts direct messages to a webhook and takes replies by HTTP."""

import hmac

from pydantic import BaseModel, Field, SecretStr, ValidationError

from wakeline.adapters.api import (
    MAX_ID_LENGTH,
    Adapter,
    AdapterConfig,
    Author,
    BadRequest,
    Capabilities,
    Channel,
    DoorRequest,
    DoorResponse,
    Entry,
    Fact,
    Handler,
    Send,
    Sent,
    Unauthorized,
    call,
    same_secret,
)


class PagerConfig(AdapterConfig):
    api_url: str = Field("https://pager.example", description="Pager's API")
    token: SecretStr = Field(description="The API token")
    signing_secret: SecretStr = Field(min_length=1, description="The secret with which Pager signs its webhooks")


class PagerAdapter(Adapter[PagerConfig]):
    config_model = PagerConfig
    capabilities = Capabilities(
        inbound=frozenset({"entry"}),
        outbound=frozenset({"post"}),
        text_limit=500,
        recovery="idempotency_key",
    )

    async def send(self, send: Send) -> Sent:
        response = await call(
            self.context.http,
            "POST",
            f"{self.config.api_url}/messages",
            headers={"Authorization": f"Bearer {self.config.token.get_secret_value()}", "Idempotency-Key": send.key},
            json={"to": send.channel_id, "text": send.text},
        )
        if not response.ok:
            raise response.failure()
        return Sent(entry_id=response.json().get("id"))


class Page(BaseModel):
    id: str = Field(min_length=1, max_length=MAX_ID_LENGTH)
    sender: str = Field(min_length=1, max_length=MAX_ID_LENGTH)
    text: str


class PagerHandler(Handler[PagerAdapter]):
    adapter_id = "pager"
    kinds = frozenset({"events"})

    async def handle(self, adapter: PagerAdapter, request: DoorRequest) -> DoorResponse:
        secret = adapter.config.signing_secret.get_secret_value().encode()
        expected = hmac.new(secret, request.body, "sha256").hexdigest()
        if not same_secret(request.headers.get("pager-signature", ""), expected):
            raise Unauthorized("The signature is wrong")
        try:
            page = Page.model_validate(request.json())
        except ValidationError:
            raise BadRequest("A page needs `id`, `sender` and `text`") from None
        fact = Fact(
            kind="entry",
            source_event_id=page.id,
            channel=Channel(id=page.sender, kind="im_dm", reply_mode="channel"),
            entry=Entry(id=page.id, text=page.text, author=Author(id=page.sender)),
        )
        await adapter.context.ingest([fact])
        return DoorResponse(204)
