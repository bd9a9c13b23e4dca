"""Receives events over DingTalk's Stream connection, a WebSocket."""

from contextlib import suppress
from functools import partial

import aiohttp

from wakeline.adapters.api import BadRequest, Link, messages, open_socket, parse_frame, shaped, stored_patiently
from wakeline.adapters.dingtalk.client import compact
from wakeline.adapters.dingtalk.inbound import Inbound
from wakeline.adapters.dingtalk.payloads import Frame

_PING_EVERY_S = 30


async def listen(http: aiohttp.ClientSession, url: str, inbound: Inbound, link: Link) -> None:
    async with open_socket(http, url, heartbeat=_PING_EVERY_S) as socket:
        link.alive()
        async for data in messages(socket, link):
            try:
                frame = shaped(parse_frame(data), Frame)
            except BadRequest:
                continue
            if frame.headers.topic == "disconnect":
                return
            answer = frame.data if frame.headers.topic == "ping" else await _ingest(inbound, frame)
            headers = {"messageId": frame.headers.message_id, "contentType": "application/json"}
            await socket.send_json({"code": 200, "message": "OK", "headers": headers, "data": answer})


async def _ingest(inbound: Inbound, frame: Frame) -> str:
    response = None
    with suppress(BadRequest):  # A malformed event is acknowledged, since a copy would be malformed too.
        response = await stored_patiently(partial(inbound.ingest, frame.headers.topic, parse_frame(frame.data)))
    return compact({"response": response})
