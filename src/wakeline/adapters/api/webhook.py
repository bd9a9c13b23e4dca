"""Webhook handlers, with their requests and responses. Entry point: `wakeline.signals_gateway.webhook_handler`."""

import hmac
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar
from urllib.parse import parse_qsl

from wakeline.adapters.api.adapter import Adapter
from wakeline.wire import json


@dataclass(frozen=True, kw_only=True)
class DoorRequest:
    kind: str
    headers: dict[str, str]
    """Header names are in lower case."""
    query: dict[str, str]
    body: bytes

    def json(self) -> Any:
        """Raises `BadRequest` for a body that is not JSON."""
        return json.parse(self.body)

    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace")))


@dataclass(frozen=True)
class DoorResponse:
    status: int = 200
    body: bytes = b""
    content_type: str = "text/plain; charset=utf-8"

    @classmethod
    def of_json(cls, value: object) -> "DoorResponse":
        return cls(200, json.encode(value), "application/json")


def same_secret(given: str, expected: str) -> bool:
    """Compares in constant time, whatever characters were given. An empty secret matches nothing."""
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


AdapterT = TypeVar("AdapterT", bound=Adapter[Any])


class Handler(ABC, Generic[AdapterT]):
    """Authenticates what arrives at `/webhooks/v1/{handler_id}/{instance_id}/{kind}` and ingests its facts."""

    adapter_id: ClassVar[str]
    kinds: ClassVar[frozenset[str]]
    large_bodies: ClassVar[bool] = False
    """The provider sends more than the usual limit, so `WAKELINE_MAX_LARGE_BODY_BYTES` applies."""

    @abstractmethod
    async def handle(self, adapter: AdapterT, request: DoorRequest) -> DoorResponse:
        """Raises `Unauthorized` or `Forbidden` for a bad signature and `BadRequest` for a bad payload.

        Their messages are sent to the caller and kept in the trace, so they quote nothing of the request.
        """

    async def handshake(self, adapter: AdapterT, request: DoorRequest) -> DoorResponse:
        """Answers a GET, with which some providers check a webhook's address. It raises as `handle` does."""
        return DoorResponse(405, b"Method not allowed")
