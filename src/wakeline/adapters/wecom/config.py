"""The config of one WeCom AI bot."""

from pydantic import Field, SecretStr

from wakeline.adapters.api import AdapterConfig


class WeComConfig(AdapterConfig):
    bot_id: str = Field(min_length=1, description="The AI bot's Bot ID")
    secret: SecretStr = Field(min_length=1, description="The Secret of its long connection")

    @property
    def socket_url(self) -> str:
        return self.api_url or "wss://openws.work.weixin.qq.com"
