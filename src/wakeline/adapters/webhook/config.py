"""The config of one webhook endpoint."""

import base64
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from yarl import URL

from wakeline.adapters.api import AdapterConfig, msg
from wakeline.adapters.webhook.expressions import check_expression
from wakeline.adapters.webhook.presets import PRESETS, Preset, PresetName

_STANDARD_PREFIX = "whsec_"


class WebhookConfig(AdapterConfig):
    unsent_secrets = ("secret",)

    secret: SecretStr = Field(description="The secret shared with the sender; for standard auth, whsec_ and base64")
    preset: PresetName | None = Field(None, description="A known sender. It sets auth, deduplication and grouping")
    auth: Literal["standard", "bearer", "hmac", "stripe"] = Field(
        "standard", description="How the sender proves that it holds the secret"
    )
    header: str | None = Field(None, description="For hmac auth: the header that carries the signature")
    timestamp_header: str | None = Field(None, description="For Grafana: the header that carries the signed time")
    reply_url: str | None = Field(None, description="Where replies are posted; without it none are sent")
    id: str | None = Field(None, description="A CEL expression over body and headers: the deduplication key")
    thread: str | None = Field(None, description="A CEL expression over body and headers: the session")

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        """Spells the preset's name as it is listed, and fills in its authentication."""
        if not (isinstance(values, dict) and isinstance(values.get("preset"), str)):
            return values
        name = values["preset"].strip().lower()
        if name not in PRESETS:
            return values
        auth = PRESETS[name].auth
        if str(values.get("auth") or "").strip().lower() not in ("", auth["auth"]):
            auth = {}
        return values | {"preset": name} | {field: value for field, value in auth.items() if not values.get(field)}

    @field_validator("secret")
    @classmethod
    def _trim_secret(cls, secret: SecretStr) -> SecretStr:
        if not (trimmed := secret.get_secret_value().strip()):
            raise ValueError(msg("must not be empty"))
        return SecretStr(trimmed)

    @field_validator("reply_url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url and not (URL(url).scheme in ("http", "https") and URL(url).host):
            raise ValueError(msg("must be an http or https URL"))
        return url

    @field_validator("id", "thread")
    @classmethod
    def _check_expression(cls, source: str | None) -> str | None:
        if source:
            check_expression(source)
        return source

    @model_validator(mode="after")
    def _check_auth(self) -> Self:
        if self.auth == "hmac" and not self.header:
            raise ValueError(msg("hmac auth needs `header`, the name of the header that carries the signature"))
        if self.auth == "standard" and not _standard_key(self.secret.get_secret_value()):
            raise ValueError(msg("standard auth needs a `secret` of whsec_ and base64; for another kind, set `auth`"))
        return self

    def sender(self) -> Preset | None:
        return PRESETS[self.preset] if self.preset else None

    def auth_methods(self) -> list[str]:
        sender = self.sender()
        other = sender.other_auth if sender and sender.auth["auth"] == self.auth else None
        return [self.auth, other] if other else [self.auth]

    def why_unreachable(self, channel_id: str) -> str | None:
        return None if self.reply_url else msg("This webhook has no `reply_url` to send to")

    def header_name(self) -> str:
        """The header that carries the signature or the token, in lower case."""
        return "stripe-signature" if self.auth == "stripe" else (self.header or "").strip().lower()

    def signing_key(self) -> bytes:
        """The Standard Webhooks key: what a `whsec_` secret encodes, or any other secret's own bytes."""
        secret = self.secret.get_secret_value()
        encoded = self.auth == "standard" or secret.startswith(_STANDARD_PREFIX)
        return (encoded and _standard_key(secret)) or secret.encode()


def _standard_key(secret: str) -> bytes:
    encoded = secret.removeprefix(_STANDARD_PREFIX).rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return b""
