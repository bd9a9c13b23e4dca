"""The MCP tools that a turn token is offered, built from their declarations in `pipeline/tools`."""

import asyncio
import base64

from pydantic import BaseModel

from wakeline.errors import TooLarge
from wakeline.pipeline.tools.attachments import OpenedFile
from wakeline.pipeline.tools.catalogue import all_tools
from wakeline.pipeline.tools.declaration import TurnTool
from wakeline.server.api.services import Services
from wakeline.server.mcp.tool import Image, Tool
from wakeline.wire.images import MAX_INLINE_IMAGE_BYTES, SIGNATURE_LENGTH, image_type
from wakeline.workspace.identity.callers import Caller

# A larger file would crowd a model's context.
_MAX_INLINE_KIB = 256


def _mcp_tool(tool: TurnTool) -> Tool:
    if tool.result is not OpenedFile:
        return Tool(tool.name, tool.description, tool.arguments, tool.run, tool.effect)

    async def run(services: Services, caller: Caller, arguments: BaseModel) -> object:
        file: OpenedFile = await tool.run(services, caller, arguments)
        with file.content:
            media_type = image_type(file.content.read(SIGNATURE_LENGTH))
            file.content.seek(0)
            if file.size > (MAX_INLINE_IMAGE_BYTES if media_type else _MAX_INLINE_KIB << 10):
                method, path = (tool.route or f"POST /tools/{tool.name}").format_map(dict(arguments)).split(" ", 1)
                request = f"{method} /api/v1/turn{path}"
                raise TooLarge(f"The file is too large for a tool's result; {request} with the turn token")
            content = await asyncio.to_thread(file.content.read)
        if media_type:
            return Image(file.name, media_type, content)
        about = {"name": file.name, "content_type": file.content_type}
        try:
            return about | {"text": content.decode()}
        except UnicodeDecodeError:
            return about | {"base64": base64.b64encode(content).decode()}

    description = (
        f"{tool.description} An image is returned as one. Another file of up to {_MAX_INLINE_KIB} KiB is returned as"
        " `text` or `base64`."
    )
    return Tool(tool.name, description, tool.arguments, run, tool.effect)


TOOLS = [_mcp_tool(tool) for tool in all_tools().values() if tool.mcp]
