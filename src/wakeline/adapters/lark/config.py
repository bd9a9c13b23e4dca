"""The config of one Lark or Feishu custom app."""

from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from wakeline.adapters.api import AdapterConfig, msg

_APIS = {"lark": "https://open.larksuite.com", "feishu": "https://open.feishu.cn"}


class LarkConfig(AdapterConfig):
    unsent_secrets = ("encrypt_key", "verification_token")

    app_id: str = Field(min_length=1, description="The App ID, which starts with cli_")
    app_secret: SecretStr = Field(min_length=1, description="The App Secret")
    domain: Literal["lark", "feishu"] = Field(description="Where the app was made: lark or feishu")
    transport: Literal["socket", "webhook"] = Field(
        "socket", description="How events arrive: socket (the long connection) needs no public address"
    )
    encrypt_key: SecretStr | None = Field(None, description="For the webhook: the Encrypt Key")
    verification_token: SecretStr | None = Field(None, description="For the webhook: the Verification Token")
    api_url: str = Field("", description="The API, if not the domain's usual one")

    @model_validator(mode="after")
    def _webhook_has_a_secret(self) -> Self:
        if self.transport == "webhook" and not (self.encrypt_key or self.verification_token):
            raise ValueError(msg("The webhook transport needs encrypt_key, verification_token or both"))
        return self

    @property
    def base_url(self) -> str:
        return self.api_url.rstrip("/") or _APIS[self.domain]
