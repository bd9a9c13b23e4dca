"""The config of one Matrix account."""

import re

from pydantic import Field, SecretStr, field_validator
from yarl import URL

from wakeline.adapters.api import AdapterConfig, msg


def server_of(user_id: str) -> str:
    return user_id.partition(":")[2].lower()


class MatrixConfig(AdapterConfig):
    homeserver: str = Field(description="The homeserver's address for clients, such as https://matrix.example.org")
    access_token: SecretStr = Field(description="The access token of a login that only Wakeline uses")
    inviters: tuple[str, ...] = Field(
        (), description="The user ids or server names whose invitations are accepted. If empty, the agent's own server"
    )
    trusted_homeservers: tuple[str, ...] = Field(
        (), description="Everyone on these servers, such as example.org, is trusted and may invite the agent"
    )

    @field_validator("homeserver")
    @classmethod
    def _is_a_url(cls, text: str) -> str:
        url = URL(text if "://" in text else f"https://{text}")
        if url.scheme not in ("http", "https") or not url.host or url.user or url.query_string or url.fragment:
            raise ValueError(msg("Give an address such as https://matrix.example.org"))
        return str(url).rstrip("/")

    @field_validator("access_token")
    @classmethod
    def _fits_in_a_header(cls, token: SecretStr) -> SecretStr:
        bare = token.get_secret_value().strip()
        if not re.fullmatch(r"[!-~]+", bare):
            raise ValueError(msg("An access token is one word of ASCII"))
        return SecretStr(bare)

    @field_validator("inviters", "trusted_homeservers")
    @classmethod
    def _are_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if any("://" in name for name in names):
            raise ValueError(msg("A server's name is what follows the colon in its user ids, such as example.org"))
        return tuple(name if name.startswith("@") else name.lower() for name in names)

    def why_unreachable(self, channel_id: str) -> str | None:
        return None if channel_id.startswith("!") else msg("A Matrix channel is a room's id, which starts with `!`")

    def trusts(self, user_id: str) -> bool:
        return server_of(user_id) in self.trusted_homeservers

    def accepts_invitation(self, inviter: str, own_id: str) -> bool:
        allowed = self.inviters or (server_of(own_id),)
        return inviter in allowed or server_of(inviter) in allowed or self.trusts(inviter)
