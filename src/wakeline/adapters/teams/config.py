"""The config of one Azure bot, and the hosts that it may call."""

from typing import Any, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from yarl import URL

from wakeline.adapters.api import AdapterConfig, is_provider_url, msg

_CONNECTOR = "https://smba.trafficmanager.net/teams"
_GUID = r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"


class TeamsConfig(AdapterConfig):
    app_id: str = Field(pattern=_GUID, description="The bot's Microsoft App ID")
    app_secret: SecretStr = Field(min_length=1, description="The value of one of the app's client secrets")
    tenant_id: str = Field(pattern=_GUID, description="Your directory (tenant) ID. Its full members are trusted")
    multi_tenant: bool = Field(False, description="Whether the Azure bot is of the older Multi Tenant type")
    graph_resources: tuple[str, ...] = Field(
        (), description="What to follow through Graph, such as /teams/TEAM/channels/CHANNEL/messages"
    )
    client_state: SecretStr | None = Field(
        None, max_length=128, description="A random secret that Graph repeats in each notification"
    )
    api_url: str = Field(_CONNECTOR, description="A stand-in for all of Microsoft's services: bot, login and Graph")

    @field_validator("app_id", "tenant_id")
    @classmethod
    def _lower_case(cls, guid: str) -> str:
        return guid.lower()

    @field_validator("api_url")
    @classmethod
    def _without_final_slash(cls, url: str) -> str:
        return url.rstrip("/") or _CONNECTOR

    @field_validator("graph_resources", mode="before")
    @classmethod
    def _from_one_line(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _graph_has_its_secret(self) -> Self:
        if self.graph_resources and not self.client_state:
            raise ValueError(msg("graph_resources needs client_state: set it to a long random string"))
        return self

    @property
    def _talks_to_microsoft(self) -> bool:
        return URL(self.api_url).host == URL(_CONNECTOR).host

    def _base(self, microsoft_url: str) -> str:
        return microsoft_url if self._talks_to_microsoft else self.api_url

    @property
    def login_url(self) -> str:
        return self._base("https://login.microsoftonline.com")

    @property
    def openid_url(self) -> str:
        return self._base("https://login.botframework.com") + "/v1/.well-known/openidconfiguration"

    @property
    def graph_url(self) -> str:
        return self._base("https://graph.microsoft.com") + "/v1.0"

    def domains(self, *microsoft_domains: str) -> tuple[str, ...]:
        """The domains that may be called besides `api_url`. There are none if `api_url` is not Microsoft's."""
        return microsoft_domains if self._talks_to_microsoft else ()

    @property
    def bot_domains(self) -> tuple[str, ...]:
        # Anyone can get a name under trafficmanager.net, so the connector is admitted only as `api_url` itself.
        return self.domains("botframework.com", "teams.microsoft.com", "asm.skype.com")

    def is_bot_service(self, url: str) -> bool:
        return is_provider_url(url, domains=self.bot_domains, api_url=self.api_url)
