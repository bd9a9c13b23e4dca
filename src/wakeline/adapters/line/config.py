"""The config of one Messaging API channel."""

from pydantic import Field, SecretStr

from wakeline.adapters.api import AdapterConfig

_LINES_API = "https://api.line.me"


class LineConfig(AdapterConfig):
    unsent_secrets = ("channel_secret",)

    api_url: str = Field(_LINES_API, description="The provider's API, if not the usual one")
    channel_secret: SecretStr = Field(min_length=1, description="The channel secret, from Basic settings")
    channel_access_token: SecretStr = Field(
        min_length=1, description="The long-lived channel access token, from the Messaging API tab"
    )

    @property
    def files_url(self) -> str:
        """LINE serves files from a host of their own. Another API is taken to serve them itself."""
        api_url = self.api_url.rstrip("/")
        return "https://api-data.line.me" if api_url == _LINES_API else api_url
