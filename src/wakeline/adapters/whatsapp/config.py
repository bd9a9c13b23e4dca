"""The config of one business phone number."""

from pydantic import Field, SecretStr, field_validator

from wakeline.adapters.api import AdapterConfig, msg


class WhatsAppConfig(AdapterConfig):
    # Not `app_secret`: every call carries a signature made with it.
    unsent_secrets = ("verify_token",)

    api_url: str = Field("https://graph.facebook.com/v26.0", description="The Graph API, with its version")
    phone_number_id: str = Field(description="The phone number ID from API Setup, which is not the number itself")
    access_token: SecretStr = Field(min_length=1, description="A system user's token that never expires")
    app_secret: SecretStr = Field(min_length=1, description="The app secret, from App settings > Basic")
    verify_token: SecretStr = Field(min_length=1, description="Any secret text. Enter the same beside the callback URL")

    @field_validator("phone_number_id")
    @classmethod
    def _is_an_id(cls, given: str) -> str:
        if not (given.isascii() and given.isdecimal()):
            raise ValueError(msg("A phone number ID has only digits, and is not the number itself"))
        return given
