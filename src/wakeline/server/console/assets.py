"""Serves scripts, styles and the icon. Their URLs contain a hash of all the files, so they can be cached forever."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Response

from wakeline.errors import NotFound

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


@cache
def _assets() -> dict[str, bytes]:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}


@cache
def _version() -> str:
    return hashlib.sha256(b"".join(_assets().values())).hexdigest()[:12]


def asset_url(name: str) -> str:
    return f"/static/{_version()}/{name}"


@router.get("/static/{version}/{name:path}")
async def asset(version: str, name: str) -> Response:
    if name not in _assets():
        raise NotFound("No such file")
    keep = "public, max-age=31536000, immutable" if version == _version() else "no-store"
    headers = {"Cache-Control": keep, "X-Content-Type-Options": "nosniff"}
    return Response(_assets()[name], headers=headers, media_type=_TYPES[Path(name).suffix])
