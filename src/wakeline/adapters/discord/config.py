"""The config of one Discord bot."""

import re
from typing import Annotated

from pydantic import ConfigDict, Field, SecretStr, StringConstraints, field_validator

from wakeline.adapters.api import AdapterConfig, msg


class DiscordConfig(AdapterConfig):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    api_url: str = Field("https://discord.com/api/v10", description="Discord's API, with its version")
    bot_token: SecretStr = Field(description="The token on the application's Bot page")
    public_key: str | None = Field(
        None,
        pattern="^[0-9a-fA-F]{64}$",
        description="The application's public key. Needed only with an Interactions Endpoint URL",
    )
    trusted_role_ids: tuple[Annotated[str, StringConstraints(pattern="^[0-9]+$")], ...] = Field(
        (), description="Members with one of these roles are trusted. A server's own id stands for all its members"
    )
    reply_in_threads: bool = Field(True, description="Open a thread to answer a message in a server's channel")

    @field_validator("bot_token")
    @classmethod
    def _fits_in_a_header(cls, token: SecretStr) -> SecretStr:
        bare = token.get_secret_value().strip().removeprefix("Bot ")
        if not re.fullmatch(r"[!-~]+", bare):
            raise ValueError(msg("A bot token has no spaces. Copy it again from the application's Bot page"))
        return SecretStr(bare)
