"""A real OpenID Connect provider: npm's `oidc-provider`."""

import json
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.needs import require
from tests.support.processes import Process

NODE_MODULES = Path(sys.prefix) / "npm/node_modules"
CLIENT_SECRET = "a made-up:secret+for/tests%"


class IdentityProvider:
    def __init__(self, folder):
        self.file = folder / "provider.json"
        self.config = {"accounts": {}, "client": {"client_id": "wakeline", "client_secret": CLIENT_SECRET}}
        script = Path(__file__).with_suffix(".mjs")
        self.process = Process(folder / "provider.log", [script, NODE_MODULES, self.file], {}, program=["node"])

    def change(self, **config):
        self.config |= config
        self.file.write_text(json.dumps(self.config))

    def register(self, redirect_uri, **client):
        self.change(client=self.config["client"] | {"redirect_uris": [redirect_uri]} | client)

    def set_account(self, subject, email=None, **claims):
        claims = {"email": email or f"{subject}@example.com", "email_verified": True, "name": subject.title()} | claims
        self.change(accounts=self.config["accounts"] | {subject: claims})


@asynccontextmanager
async def run_identity_provider(folder):
    require(shutil.which("node") and (NODE_MODULES / "oidc-provider").exists(), "oidc-provider")
    provider = IdentityProvider(folder)
    await provider.process.start()
    try:
        provider.issuer = (await provider.process.wait_for(r"listening on (\S+)"))[1]
        yield provider
    finally:
        await provider.process.stop()
