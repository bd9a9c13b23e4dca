"""The config of one DingTalk app with a robot."""

from pydantic import Field, SecretStr

from wakeline.adapters.api import AdapterConfig


class DingTalkConfig(AdapterConfig):
    client_id: str = Field(min_length=1, description="The app's Client ID, formerly AppKey")
    client_secret: SecretStr = Field(min_length=1, description="The app's Client Secret, formerly AppSecret")

    @property
    def base_url(self) -> str:
        return self.api_url.rstrip("/") or "https://api.dingtalk.com"

    @property
    def older_api_url(self) -> str:
        """Uploads exist only in DingTalk's older API, which has a host of its own."""
        return self.api_url.rstrip("/") or "https://oapi.dingtalk.com"
