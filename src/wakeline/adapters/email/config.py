"""The config of one mailbox."""

from typing import Literal, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from yarl import URL

from wakeline.adapters.api import AdapterConfig, msg
from wakeline.adapters.email.headers import is_address

NO_AUTHSERV_ID = "none"
NEEDED_FOR = {
    "password": ("password",),
    "google": ("client_id", "client_secret", "refresh_token"),
    "microsoft": ("tenant_id", "client_id", "client_secret"),
}


class EmailConfig(AdapterConfig):
    api_url: str = Field("", description="The OAuth token endpoint, if not the usual one")
    address: str = Field(description="The agent's own email address")
    imap_url: str = Field(description="The IMAP server, as imaps://HOST, or imap://HOST for STARTTLS")
    smtp_url: str = Field(description="The SMTP server, as smtps://HOST, or smtp://HOST for STARTTLS")
    authserv_id: str = Field(
        min_length=1,
        description="The first word of the Authentication-Results header that your server adds, such as mx.google.com",
    )
    trusted_domains: tuple[str, ...] = Field((), description="Everyone with an address in these domains is trusted")
    auth: Literal["password", "google", "microsoft"] = Field(
        "password", description="How to sign in: with a password, or by OAuth at Google or Microsoft"
    )
    username: str | None = Field(None, description="The name to sign in with, if not the address")
    password: SecretStr | None = Field(None, description="The mailbox's password, or an app password")
    tenant_id: str | None = Field(None, pattern=r"^[\w.-]+$", description="For Microsoft 365: the directory's id")
    client_id: str | None = Field(None, description="For OAuth: the client's id")
    client_secret: SecretStr | None = Field(None, description="For OAuth: the client's secret")
    refresh_token: SecretStr | None = Field(None, description="For OAuth at Google: the mailbox's refresh token")

    @field_validator("address")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        if not is_address(address.lower()):
            raise ValueError(msg("Give an address alone, such as agent@example.com"))
        return address.lower()

    @field_validator("imap_url", "smtp_url")
    @classmethod
    def _names_a_server(cls, text: str, info: ValidationInfo) -> str:
        scheme, url = (info.field_name or "").removesuffix("_url"), URL(text)
        if url.scheme not in (scheme, f"{scheme}s") or not url.host or url.origin() != url.with_path(""):
            raise ValueError(msg("Give {scheme}s://HOST or {scheme}://HOST, with a port if needed", scheme=scheme))
        return str(url.origin())

    @field_validator("trusted_domains")
    @classmethod
    def _are_domains(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        domains = tuple(domain.lower().removeprefix("@") for domain in given)
        if not all(is_address(f"anyone@{domain}") for domain in domains):
            raise ValueError(msg("Give whole domains, such as example.com"))
        return domains

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if missing := [f"`{name}`" for name in NEEDED_FOR[self.auth] if not getattr(self, name)]:
            raise ValueError(msg("To sign in this way, also give {names}", names=", ".join(missing)))
        return self

    def id_scope(self) -> str:
        """Another mailbox needs a position of its own."""
        return self.address

    def why_unreachable(self, channel_id: str) -> str | None:
        return None if is_address(channel_id) else msg("An email channel is one address, in lower case")
