"""How a command reaches the running server: through its data folder, or by URL and key."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar
from urllib.parse import quote

from wakeline.agent.daemon.settings import DEFAULT_URL
from wakeline.cli.files import read_text
from wakeline.cli.options import folded, option
from wakeline.common.data_folder import DataFolder, LocalAccess, default_data_folder
from wakeline.errors import BadRequest, Unauthorized, Unavailable

if TYPE_CHECKING:
    from wakeline.agent.client import Client

T = TypeVar("T")

_PANEL = "Server"


def v1(*segments: str) -> str:
    """Builds a path under `/api/v1`. Each name or uuid is escaped, so that it stays one segment."""
    parts = [folded(segment) or "" for segment in segments]
    if any(part in ("", ".", "..") or "/" in part for part in parts):
        raise BadRequest("A name or uuid cannot be empty, be only dots, or hold a slash")
    return "/".join(["/api/v1", *(quote(part, safe="", errors="replace") for part in parts)])


@dataclass
class AdminOptions:
    data: Annotated[Path | None, option("data", "The running server's data folder.", _PANEL, metavar="DIR")] = None
    url: Annotated[str | None, option("url", "A server elsewhere. It needs a key.", _PANEL, metavar="URL")] = None
    key_file: Annotated[
        Path | None, option("key-file", "Holds the key, instead of WAKELINE_API_KEY.", _PANEL, metavar="FILE")
    ] = None
    workspace: Annotated[
        str | None, option("workspace", "A workspace other than the oldest.", _PANEL, metavar="UUID")
    ] = None

    @property
    def folder(self) -> DataFolder:
        return DataFolder(self.data or default_data_folder())

    @cached_property
    def _key(self) -> str:
        return (read_text(self.key_file) if self.key_file else os.environ.get("WAKELINE_API_KEY", "")).strip()

    def run(self, work: Callable[["Client"], Awaitable[T]]) -> T:
        import asyncio

        async def connected() -> T:
            async with self.connect() as client:
                return await work(client)

        return asyncio.run(connected())

    def request(self, method: str, path: str, body: object = None, **params: str | None) -> Any:
        """For a command that makes one request. Returns the envelope's `data`."""
        return self.run(lambda client: client.request(method, path, json=body, params=params))

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Client"]:
        from wakeline.agent.client import Client, GatewayError

        local = self._local_access()
        key = self._key
        if not key and not local:
            raise self._no_access()
        try:
            async with Client(local.url if local else self.url or DEFAULT_URL, key) as client:
                # WAKELINE_API_KEY often holds an agent's key, which admin commands cannot use, so the local token
                # replaces it.
                if local and (not key or await _belongs_to_agent(client)):
                    workspace = quote(folded(self.workspace) or "", errors="replace")
                    yield client.with_token(f"{local.token}.{workspace}")
                    return
                await self._check_workspace(client)
                yield client
        except GatewayError as error:
            if error.code == "UNREACHABLE":
                raise Unavailable(f"{error.message}. Is it running? `wakeline up` starts one") from None
            if error.status == 401 and key:
                source = self.key_file or "WAKELINE_API_KEY"
                raise Unauthorized(f"The server does not accept the key in {source}") from None
            if error.status == 401:
                raise self._no_access() from None
            raise

    def _local_access(self) -> LocalAccess | None:
        """The data folder's URL and token, unless `--url` names another server, which must not get the token."""
        local = self.folder.read_local_access()
        return local if local and (self.url or local.url).strip().rstrip("/") == local.url else None

    def _no_access(self) -> Exception:
        if self.url:
            return Unauthorized("--url needs a key, in WAKELINE_API_KEY or with --key-file")
        return Unavailable(
            f"No server is running on {self.folder.path}. Start one with `wakeline up`,"
            " or name another with --data, or with --url and a key"
        )

    async def _check_workspace(self, client: "Client") -> None:
        wanted = folded(self.workspace)
        if wanted and wanted != (await client.request("GET", v1("me")))["company_uuid"]:
            raise BadRequest("The key belongs to another workspace than --workspace names")


async def _belongs_to_agent(client: "Client") -> bool:
    return bool((await client.request("GET", v1("me")))["type"] == "agent")
