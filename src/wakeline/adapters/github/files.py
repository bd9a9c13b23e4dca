"""Finds the files that were uploaded into a comment, and downloads them."""

import html
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import unquote

import aiohttp
from yarl import URL

from wakeline.adapters.api import Attachment, Permanent, Placeholder, fetch_file
from wakeline.adapters.github.client import Client

_GITHUB_API_HOST = "api.github.com"
# An upload's URL redirects to one of these.
_FILE_DOMAINS = ("github.com", "githubusercontent.com", "github-production-user-asset-6210df.s3.amazonaws.com")
_UPLOAD_PATH = (
    r"/(?:user-attachments|storage/user/\d+|[\w-]+/\.?[\w-][\w.-]*)/(?:assets|files)/(?:\d+/)?\w(?:[\w%.+~-]*\w)?"
)
_OLD_UPLOAD = r"https://user-images\.githubusercontent\.com/[\w%.+~/-]*\w"
_IMAGE = re.compile(r"""!\[[^\[\]]*\]\(<?([^\s()<>]+)|<img\b[^<>]*?\bsrc=["']?([^\s"'<>]+)""")
_LINK_IN_HTML = re.compile(r'(?:src|href)="([^"]+)"')


class Files:
    def __init__(self, client: Client, http: aiohttp.ClientSession, api_url: str) -> None:
        self._client = client
        self._http = http
        self._api_url = api_url
        api = URL(api_url)
        is_github_com = api.host == _GITHUB_API_HOST
        self._domains = _FILE_DOMAINS if is_github_com else ()
        site = "https://github.com" if is_github_com else f"{api.scheme}://{api.raw_authority}"
        self._upload = re.compile(re.escape(site) + _UPLOAD_PATH + (f"|{_OLD_UPLOAD}" if is_github_com else ""))

    def attachments(self, markdown: str, post_path: str | None) -> list[Attachment]:
        """`post_path` is the REST path of the comment, if it has one."""
        urls = dict.fromkeys(self._upload.findall(markdown))
        return [
            Attachment(name=unquote(url.rpartition("/")[2]), ref=f"{url} {post_path or ''}".strip()) for url in urls
        ]

    def images_elsewhere(self, markdown: str) -> list[Placeholder]:
        urls = dict.fromkeys(in_markdown or in_html for in_markdown, in_html in _IMAGE.findall(markdown))
        return [Placeholder(f"the image at {url}") for url in urls if not self._upload.match(url)]

    async def download(self, ref: str) -> AsyncIterator[bytes]:
        """Sends no credentials to the file's URL: a commenter could name an upload in another private repository."""
        url, _, post_path = ref.partition(" ")
        if post_path:
            with suppress(Permanent):
                url = await self._signed(url, post_path)
        async for chunk in fetch_file(self._http, url, domains=self._domains, api_url=self._api_url):
            yield chunk

    async def _signed(self, url: str, post_path: str) -> str:
        """In a comment's HTML, GitHub gives each image and video a URL that works for five minutes without a login."""
        post = await self._client.read(post_path, accept="application/vnd.github.html+json")
        upload_id = url.rpartition("/")[2]
        links = map(html.unescape, _LINK_IN_HTML.findall(post.json().get("body_html") or ""))
        return next((link for link in links if upload_id in link.partition("?")[0] and "jwt=" in link), url)
