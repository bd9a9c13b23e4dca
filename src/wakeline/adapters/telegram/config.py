"""The config of one Telegram bot."""

import hmac
import re
from typing import Literal

from pydantic import Field, SecretStr, field_validator

from wakeline.adapters.api import AdapterConfig, msg

TELEGRAMS_API = "https://api.telegram.org"


class TelegramConfig(AdapterConfig):
    api_url: str = Field(TELEGRAMS_API, description="The Bot API, if you run your own server")
    bot_token: SecretStr = Field(description="The token from @BotFather")
    transport: Literal["polling", "webhook"] = Field(
        "polling", description="How updates arrive. Only `webhook` needs a public https address"
    )
    files_url: str | None = Field(
        None, description="With your own Bot API server: a web server that serves its working directory"
    )

    @field_validator("bot_token")
    @classmethod
    def _fits_in_a_path(cls, token: SecretStr) -> SecretStr:
        bare = token.get_secret_value().strip()
        if not re.fullmatch(r"[0-9]+:[\w-]+", bare, re.ASCII):
            raise ValueError(msg("A bot token is digits, a colon and then letters, as @BotFather shows it"))
        return SecretStr(bare)

    def id_scope(self) -> str:
        """The bot's id, since each bot numbers its chats' messages from 1. A renewed token keeps the same id."""
        return self.bot_token.get_secret_value().partition(":")[0]

    @property
    def webhook_secret(self) -> str:
        """Derived from the token, so that every instance agrees on it and nobody has to configure it."""
        return hmac.new(self.bot_token.get_secret_value().encode(), b"wakeline webhook", "sha256").hexdigest()
