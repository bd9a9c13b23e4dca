"""The config of one Slack app in one Slack workspace."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from wakeline.adapters.api import AdapterConfig, msg


class SlackConfig(AdapterConfig):
    unsent_secrets = ("signing_secret",)

    api_url: str = Field("https://slack.com/api", description="Slack's Web API, if not the usual one")
    bot_token: SecretStr = Field(min_length=1, description="The Bot User OAuth Token (xoxb-…)")
    app_token: SecretStr | None = Field(None, description="For Socket Mode: an app-level token (xapp-…)")
    signing_secret: SecretStr | None = Field(None, description="For the Events API: the app's Signing Secret")

    @model_validator(mode="after")
    def _check_transport(self) -> Self:
        if not (self.app_token or self.signing_secret):
            raise ValueError(msg("set `app_token` for Socket Mode, or `signing_secret` for the Events API"))
        return self
