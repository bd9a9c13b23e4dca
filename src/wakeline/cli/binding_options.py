"""The options that describe a binding: its provider account and its rules."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from wakeline.cli.files import read_text
from wakeline.cli.options import folded, named, option
from wakeline.errors import BadRequest


def _account(name: str, help: str, metavar: str) -> Any:
    return option(name, help, "Provider account", metavar=metavar)


def _rule(name: str, help: str, metavar: str | None = None) -> Any:
    return option(name, help, "Rules", metavar=metavar)


@dataclass
class ConfigOptions:
    given: Annotated[
        list[str] | None, _account("set", "A field of the config; empty takes it away. Repeatable.", "FIELD=VALUE")
    ] = None
    from_files: Annotated[
        list[str] | None, _account("set-file", "A field from a file, or from stdin with -. Repeatable.", "FIELD=FILE")
    ] = None
    from_variables: Annotated[
        list[str] | None, _account("set-env", "A field from the environment. Repeatable.", "FIELD=VARIABLE")
    ] = None
    config_file: Annotated[Path | None, _account("config-file", "Fields as a JSON object; - is stdin.", "FILE")] = None

    def values(self) -> dict[str, Any]:
        """The config fields that the options give. A value of None unsets its field."""
        values = _read_object(self.config_file) if self.config_file else {}
        for field, value in _pairs("set", self.given):
            values[field] = value or None
        for field, path in _pairs("set-file", self.from_files):
            values[field] = _not_empty(field, read_text(Path(path)))
        for field, variable in _pairs("set-env", self.from_variables):
            values[field] = _not_empty(field, os.environ.get(variable, ""))
        return values


@dataclass
class RuleOptions:
    cel: Annotated[str | None, _rule("filter", "Only facts that pass it get in; empty lifts it.", "CEL")] = None
    group_message_policy: Annotated[
        str | None, _rule("group-message-policy", "For unaddressed messages: record_only, ignore or may_intervene.")
    ] = None
    sender_policy: Annotated[str | None, _rule("sender-policy", "Who wakes it: trusted, approved or anyone.")] = None
    session_scope: Annotated[str | None, _rule("session-scope", "A session is a thread or a channel.")] = None
    settle_ms: Annotated[int | None, _rule("settle-ms", "How long to wait for the rest of a burst.")] = None
    pace: Annotated[str | None, _rule("pace", "auto sums up a storm in digests; off gives each event a turn.")] = None
    max_age: Annotated[float | None, _rule("max-age", "Seconds after which a chat turn is not run unasked.")] = None
    deliver_to: Annotated[
        str | None, _rule("deliver-to", "Send replies there instead; empty lifts it.", "BINDING:CHANNEL")
    ] = None
    approvers: Annotated[str | None, _rule("approvers", "The senders who may allow a tool request.", "ID,ID")] = None
    timezone: Annotated[str | None, _rule("timezone", "For senders whose zone is unknown; empty lifts it.", "ZONE")] = (
        None
    )
    board_access: Annotated[
        bool | None, option("board-access", "Whether its turns may change the board.", "Rules", off="no-board-access")
    ] = None
    streaming: Annotated[
        bool | None, option("streaming", "Whether a reply is shown while it is written.", "Rules", off="no-streaming")
    ] = None
    enabled: Annotated[bool | None, option("enabled", "Whether it takes facts.", "Rules", off="disabled")] = None

    def body(self) -> dict[str, Any]:
        body = named(**vars(self))
        if self.cel is not None:
            body["filters"] = {"cel": body.pop("cel")}
        if self.approvers is not None:
            body["approvers"] = self.approvers.replace(",", " ").split()
        if self.deliver_to is not None:
            body["deliver_to"] = delivery_target(self.deliver_to)
        return body


def delivery_target(typed: str) -> dict[str, str] | None:
    binding, _, channel = typed.strip().partition(":")
    if binding and not channel:
        raise BadRequest("--deliver-to takes BINDING:CHANNEL, such as slack:C0123456789")
    return {"binding": binding, "channel_id": channel} if channel else None


def _field_name(typed: str) -> str:
    return (folded(typed) or "").replace("-", "_")


def _pairs(name: str, pairs: list[str] | None) -> Iterator[tuple[str, str]]:
    for pair in pairs or ():
        field, equals, value = pair.partition("=")
        field = _field_name(field)
        if not (field and equals):
            # The error does not quote the argument, which may be a secret.
            raise BadRequest(f"--{name} takes a field's name and then =")
        yield field, value.strip()


def _not_empty(field: str, value: str) -> str:
    if not value.strip():
        raise BadRequest(f"The file or variable given for `{field}` is empty or not set")
    return value.strip()


def _read_object(path: Path) -> dict[str, Any]:
    if not (text := read_text(path)).strip():
        raise BadRequest("--config-file is empty")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"--config-file is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise BadRequest("--config-file must hold one JSON object")
    return {_field_name(field): value for field, value in values.items()}
