"""Wakeline as shipped: the real CLI, its public routes, default logging, every commit synced."""

import http.client
import json
import secrets
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench import work
from bench.load import Requests, request
from bench.processes import running, wait_for_port
from tests.support.postgres import free_port
from tests.support.processes import WAKELINE, environment


class Server:
    """Also a target for `fan_out`."""

    subscribe = "/api/events"
    publish = "/api/events"

    def __init__(self, installation, port, pid):
        self.installation, self.port, self.pid = installation, port, pid
        self.url = f"http://127.0.0.1:{port}"
        self.authorization = {"Authorization": f"Bearer {installation.key}"}
        self.header = f"Authorization: Bearer {installation.key}"
        self.event = json.dumps(change(str(uuid.uuid4())))
        self._http = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self._used_at = 0

    def fetch(self, method, path, body=None, headers=None):
        # The server closes a connection that has been idle for long.
        if time.monotonic() - self._used_at > 30:
            self._http.close()
        self._used_at = time.monotonic()
        payload = None if body is None else json.dumps(body).encode()
        self._http.request(
            method, path, payload, {"Content-Type": "application/json", **(headers or self.authorization)}
        )
        response = self._http.getresponse()
        return response, response.read()

    def call(self, method, path, body=None):
        response, answer = self.fetch(method, path, body)
        assert response.status == 200, answer
        return json.loads(answer)["data"]

    def add_agent(self, adapter="web", uid=None, **rules):
        """A new agent with one binding, named `in`."""
        uid = uid or f"agent-{secrets.token_hex(4)}"
        key = self.call("POST", "/api/v1/agents", {"uid": uid})["api_key"]
        binding = self.call("PUT", f"/api/v1/agents/{uid}/signal-bindings/{adapter}/in", rules)["signal_binding"]
        return Agent(self, uid, key, binding)


class Agent:
    def __init__(self, server, uid, key, binding):
        self.server, self.uid, self.key, self.binding = server, uid, key, binding
        self.facts_path = f"/api/v1/agents/{uid}/signals/in"

    def requests(self, bodies):
        return Requests(request(self.facts_path, body, self.server.authorization) for body in bodies)

    def state(self):
        agents = self.server.call("GET", "/api/v1/agents?limit=500")["agents"]
        return next(agent for agent in agents if agent["uid"] == self.uid)

    def wait_until_done(self, pause_s=0.05):
        work.wait_until(lambda: not any(map(self.state().get, ("pending_turns", "running_turns"))), pause_s=pause_s)

    def has(self, status):
        return bool(self.server.call("GET", f"/api/v1/turns?agent={self.uid}&status={status}&limit=1")["turns"])

    @contextmanager
    def daemon(self, handler, concurrency=64):
        options = ["--url", self.server.url, "--concurrency", concurrency]
        command = [*WAKELINE, "daemon", *options, "--handler", f"bench.handlers:{handler}"]
        with running(command, self.server.installation.log, environment(api_key=self.key)) as process:
            work.wait_until(lambda: self.state()["online"])
            yield process


class Installation(ExitStack):
    """A data folder, a database and a workspace. `postgres` is None for SQLite."""

    def __init__(self, postgres=None):
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="wakeline-bench-")))
        self.log = self.enter_context((folder / "log").open("ab"))
        self.settings = {"data": folder / "data", "max_streams_per_caller": 20_000}
        if postgres:
            self.settings["database_url"] = self.enter_context(database(postgres))
        made = json.loads(self.cli("workspace", "create", "Bench", "--json"))
        self.key, self.workspace_id = made["apiKey"], made["companyUuid"]

    def cli(self, *arguments):
        return subprocess.run(
            [*WAKELINE, *arguments], env=environment(**self.settings), stdout=subprocess.PIPE, check=True
        ).stdout

    @contextmanager
    def serve(self, **settings):
        port = free_port()
        with running(
            [*WAKELINE, "serve", "--port", port], self.log, environment(**self.settings | settings)
        ) as process:
            wait_for_port(port)
            server = Server(self, port, process.pid)
            server.call("GET", "/readyz")
            yield server


@contextmanager
def fresh_server(postgres=None):
    with Installation(postgres) as installation, installation.serve() as server:
        yield server


@contextmanager
def database(postgres):
    name = f"bench_{secrets.token_hex(4)}"
    postgres.execute(f"CREATE DATABASE {name}")
    try:
        yield postgres.url(name)
    finally:
        postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


def change(project):
    return {"projectUuid": project, "entityType": "task", "entityUuid": str(uuid.uuid4()), "action": "updated"}
