"""A board entity's version over HTTP: `ETag` in an answer, `If-Match` in a request."""

import re
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Request

from wakeline.errors import BadRequest
from wakeline.server.api.envelope import Ok, ok
from wakeline.workspace.board.versions import UNCHECKED, BaseVersion
from wakeline.workspace.board.views import Comment, Entity, Project

# People leave the quotes out, and a proxy that compresses an answer marks its tag as weak or appends the encoding.
_TAG = re.compile(r"""(?:W/)?["']?([0-9]{1,18})(?:-(?:gzip|br|zstd|deflate))?["']?""", re.IGNORECASE)
_DOCUMENTED = Header(alias="If-Match", description="The `ETag` or `version` that the change was made from")


Versioned = TypeVar("Versioned", bound=Entity | Project | Comment)


def tagged(entity: Versioned) -> Ok[Versioned]:
    response = ok(entity)
    response.headers["ETag"] = f'"{entity.version}"'
    return response


async def _basis(request: Request, first: Annotated[str | None, _DOCUMENTED] = None) -> BaseVersion:
    tags = [tag.strip() for line in request.headers.getlist("if-match") for tag in line.split(",")]
    if first is None or "*" in tags:
        return UNCHECKED
    found = [_TAG.fullmatch(tag) for tag in tags if tag]
    if not (found and all(found)):
        raise BadRequest('`If-Match` must be the `ETag` or the `version` that you read, such as "3"')
    return BaseVersion(tuple(int(match[1]) for match in found if match))


IfMatch = Annotated[BaseVersion, Depends(_basis)]
