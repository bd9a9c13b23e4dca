"""Using the console without a browser."""

from http.cookies import SimpleCookie

from tests.support.api import Api
from wakeline.workspace.identity.links import sign_in_link


def link_for(server, workspace_id, user_id):
    return server.services.store.write(workspace_id, sign_in_link, server.url, user_id)


class Visitor:
    """Keeps cookies, and sends the headers that a browser on the console's own pages would."""

    def __init__(self, http, url):
        self.api, self.cookies = Api(http, url), {}
        self.headers = {"Sec-Fetch-Site": "same-origin"}

    @classmethod
    def with_key(cls, client):
        """Signed in by the client's key, and not by a cookie."""
        visitor = cls(client.http, client.url)
        visitor.api = client
        return visitor

    async def open(self, path):
        return await self._call("GET", path)

    async def text(self, path):
        answer = await self.open(path)
        assert answer.status == 200, (path, answer.status, answer.text)
        return answer.text

    async def submit(self, path, **fields):
        return await self._call("POST", path, data=fields)

    async def _call(self, method, path, **options):
        cookie = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        answer = await self.api.call(method, path, headers=self.headers | {"Cookie": cookie}, **options)
        for header in answer.headers.getall("Set-Cookie", ()):
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(header).items()}
        return answer
