"""The gateway's settings. Each is read from the environment variable `WAKELINE_<NAME>`."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from wakeline.common.data_folder import default_data_folder
from wakeline.errors import BadRequest

MIB = 1 << 20


def _listed(given: object) -> object:
    return given.replace(",", " ").split() if isinstance(given, str) else given


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WAKELINE_", frozen=True, allow_inf_nan=False)

    data: Path = Field(default_factory=default_data_folder, description="The data folder")
    host: str = Field("127.0.0.1", description="The address to listen on")
    port: int = Field(8470, ge=0, le=65535, description="The port to listen on; 0 takes a free one")
    public_url: str | None = Field(None, pattern=r"^https?://\S+$", description="Where providers and people reach it")
    database_url: SecretStr | None = Field(None, description="PostgreSQL, instead of SQLite in the data folder")
    redis_url: SecretStr | None = Field(None, description="Redis, to carry events between instances at once")
    secret_key: SecretStr | None = Field(None, description="The key for stored secrets, instead of `secret.key`")
    metrics_token: SecretStr | None = Field(None, description="The bearer token for `/metrics`")
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_listed)] = Field(
        [], description="Addresses or networks whose `X-Forwarded-For` is believed, separated by commas"
    )
    private_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_listed)] = Field(
        [], description="Loopback or private networks that every workspace may call, separated by commas"
    )
    drain_delay_s: NonNegativeFloat = Field(0, description="How long it goes on serving, unready, after SIGTERM")

    oidc_issuer: str | None = Field(None, description="The OpenID Connect provider's URL. It turns single sign-on on")
    oidc_client_id: str | None = Field(None, description="Wakeline's client id at that provider")
    oidc_client_secret: SecretStr | None = Field(None, description="The client's secret, unless it is a public client")
    oidc_domains: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = Field(
        [], description="The email domains that may sign in, separated by commas; `*` is all"
    )
    oidc_admin_group: str | None = Field(None, description="The provider's group whose members are the admins")

    lease_s: PositiveFloat = Field(90, description="How long a claim lasts without renewal")
    heartbeat_s: PositiveFloat = Field(30, description="The time between a stream's heartbeats")
    poll_s: PositiveFloat = Field(0.25, description="How often PostgreSQL is asked what other instances did")
    turn_timeout_s: PositiveFloat = Field(3600, description="The longest that one attempt at a turn may run")
    turn_attempts: PositiveInt = Field(3, description="Attempts before a turn is dead")
    turn_backoff_s: PositiveFloat = Field(2, description="The wait before a turn's second attempt; it then grows")
    offline_notice_s: PositiveFloat = Field(10, description="How long a message waits for a daemon before a notice")
    ambient_quiet_s: PositiveFloat = Field(15, description="The quiet that ends a burst under `may_intervene`")
    outbox_backoff_s: PositiveFloat = Field(1, description="The wait before a reply's second try; it then doubles")
    outbox_retry_s: PositiveFloat = Field(86_400, description="How long a reply is tried before it has failed")
    outbox_lease_s: PositiveFloat = Field(60, description="How long one provider call may take")
    link_lease_s: PositiveFloat = Field(20, description="How soon another instance takes over a long connection")

    max_body_bytes: PositiveInt = Field(MIB, description="The largest request body")
    max_large_body_bytes: PositiveInt = Field(25 * MIB, description="The largest event from GitHub")
    max_reply_bytes: PositiveInt = Field(16 * MIB, description="The largest result of a turn, its reply included")
    max_attachment_bytes: PositiveInt = Field(50 * MIB, description="The largest file")
    max_streams_per_caller: PositiveInt = Field(100, description="Open streams for one user or agent")
    max_stream_backlog_bytes: PositiveInt = Field(MIB, description="How far a reader may lag before it is dropped")
    max_waiting_writes: PositiveInt = Field(20_000, description="One workspace's writes that may wait at once")
    max_pending_turns: PositiveInt = Field(1_000_000, description="Pending turns for one agent")
    max_held_senders: PositiveInt = Field(100, description="Senders awaiting approval on one binding")
    max_held_messages: PositiveInt = Field(5, description="Messages kept for one such sender")
    max_triggers_per_session: PositiveInt = Field(20, description="Schedules and callbacks in one session")
    max_callback_calls_per_s: PositiveInt = Field(50, description="Calls to one standing callback")
    max_bot_turns: PositiveInt = Field(10, description="Consecutive turns in a session caused by bots or agents")

    keep_held_days: PositiveFloat = Field(7, description="How long a held message waits for approval")
    keep_events_days: PositiveFloat = Field(7, description="How far back a stream can resume")
    keep_dedupe_days: PositiveFloat = Field(30, description="How long deduplication keys and tombstones are kept")
    keep_history_days: PositiveFloat = Field(90, description="How long entries and finished work are kept")
    keep_audit_days: PositiveFloat = Field(365, description="How long the audit log is kept")
    keep_connections_days: PositiveFloat = Field(7, description="How long a daemon that has gone is remembered")
    keep_idle_receipts: PositiveInt = Field(1000, description="Facts that changed nothing, kept for one binding")
    retention_interval_s: PositiveFloat = Field(600, description="The time between two sweeps for expired rows")

    @field_validator("oidc_issuer")
    @classmethod
    def _safe_issuer(cls, issuer: str | None) -> str | None:
        if issuer is None:
            return None
        from wakeline.common.hosts import is_https_or_loopback  # It loads yarl, which many commands do not need.

        if not is_https_or_loopback(issuer) or "@" in issuer:
            raise ValueError("it must begin with https://, and hold no user or password")
        return issuer

    @field_validator("oidc_client_id", "oidc_domains")
    @classmethod
    def _needed_with_issuer(cls, value: object, info: ValidationInfo) -> object:
        if info.data.get("oidc_issuer") and not value:
            raise ValueError("it is needed with WAKELINE_OIDC_ISSUER")
        return value

    @field_validator("oidc_domains")
    @classmethod
    def _plain_domains(cls, domains: list[str]) -> list[str]:
        plain = [domain.lower().removeprefix("@") for domain in domains]
        if not all(re.fullmatch(r"\*|[a-z0-9][a-z0-9.-]*", domain) for domain in plain):
            raise ValueError("list whole domains such as example.com, each subdomain too, or give `*` for all")
        return plain

    @model_validator(mode="before")
    @classmethod
    def _trimmed(cls, given: dict[str, object]) -> dict[str, object]:
        """Strips values, since env files often have CRLF line ends. A blank value counts as unset."""
        trimmed = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
        return {name: value for name, value in trimmed.items() if value != ""}


def load_settings(**given: object) -> Settings:
    """The environment's settings, overridden by those of `given` that are not None."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        problems = (f"WAKELINE_{str(problem['loc'][0]).upper()}: {problem['msg']}" for problem in error.errors())
        raise BadRequest("; ".join(problems)) from None
