"""The config of one GitHub user or App."""

import re
from contextlib import suppress
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from wakeline.adapters.api import AdapterConfig, Permanent, msg
from wakeline.adapters.github.conversations import Conversation

_RULE = re.compile(r"[a-z0-9_]+(\.[^:\s]+)?(:.+)?")
_PEM = re.compile(r"(-----BEGIN [A-Z ]+-----)([^-]+)(-----END [A-Z ]+-----)")


class GitHubConfig(AdapterConfig):
    unsent_secrets = ("webhook_secret",)

    api_url: str = Field("https://api.github.com", description="For Enterprise Server: https://HOST/api/v3")
    webhook_secret: SecretStr = Field(min_length=1, description="The secret entered in the webhook's settings")
    token: SecretStr | None = Field(None, description="A personal access token of the account that replies")
    app_id: str | None = Field(None, coerce_numbers_to_str=True, description="For a GitHub App: its App ID")
    private_key: SecretStr | None = Field(
        None,
        description="For a GitHub App: its private key, in PEM",
        json_schema_extra={"contentMediaType": "application/x-pem-file"},
    )
    mention: str | None = Field(None, description="A name to answer to after @, besides the account's own")
    wake_on: tuple[str, ...] = Field(
        (), description="What wakes without a mention, such as push, issues.opened or workflow_run.completed:failure"
    )

    def why_unreachable(self, channel_id: str) -> str | None:
        try:
            Conversation.at(channel_id, None, None)
        except Permanent as error:
            return str(error)
        return None

    @field_validator("private_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
        from cryptography.hazmat.primitives.serialization import load_pem_private_key

        # A key pasted into one line has lost its line ends, or has them written out.
        if parts := _PEM.search(key.get_secret_value().replace("\\n", "\n")):
            pem = "\n".join([parts[1], *parts[2].split(), parts[3]])
            with suppress(ValueError, TypeError):
                if isinstance(load_pem_private_key(pem.encode(), None), RSAPrivateKey):
                    return SecretStr(pem)
        raise ValueError(msg("must be the whole content of the .pem file that GitHub generated"))

    @field_validator("wake_on", mode="before")
    @classmethod
    def _null_is_no_rule(cls, rules: object) -> object:
        return rules or ()

    @field_validator("wake_on")
    @classmethod
    def _check_rules(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            if not _RULE.fullmatch(rule.lower()):
                raise ValueError(
                    msg("{rule} is not `event`, `event.action` or `event.action:result`", rule=f"{rule!r}")
                )
        return tuple(rule.lower() for rule in rules)

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.app_id) != bool(self.private_key) or bool(self.token) == bool(self.app_id):
            raise ValueError(msg("set either `token`, or both `app_id` and `private_key`"))
        return self
