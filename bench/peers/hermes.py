"""Runs `wakeline up` or hermes-agent against one fake model, and prints what was measured as JSON.

Start it in a network namespace of its own, so that neither can reach anything but the model.
"""

import fcntl
import hmac
import http.client
import json
import os
import queue
import re
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from bench.processes import ROOT
from bench.work import wait_until
from tests.support.processes import WAKELINE

PORT, MODEL_PORT, SECRET = 8811, 8812, "a-secret-for-the-benchmark-only"
_MARK = re.compile(rb"call-[0-9a-f]{32}")
_CALLS, _IN_FLIGHT = 20, 20
_SETTLE_S, _RECOVERY_S = 10, 30
_SIOCSIFFLAGS, _UP_AND_LOOPBACK = 0x8914, 0x9


class Model(BaseHTTPRequestHandler):
    """An OpenAI-compatible API that notes when each webhook's mark reaches it."""

    arrivals = queue.SimpleQueue()
    may_answer = threading.Event()

    def do_GET(self):
        self._send("application/json", json.dumps({"object": "list", "data": [{"id": "m", "object": "model"}]}))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        for mark in set(_MARK.findall(body)):
            self.arrivals.put((mark.decode(), time.monotonic()))
        self.may_answer.wait()
        said, answer = {"role": "assistant", "content": "Done."}, {"id": "1", "model": "m", "created": 0}
        if json.loads(body).get("stream"):
            chunk = answer | {"choices": [{"index": 0, "delta": said, "finish_reason": "stop"}]}
            self._send("text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")
        else:
            choices = [{"index": 0, "message": said, "finish_reason": "stop"}]
            self._send("application/json", json.dumps(answer | {"choices": choices}))

    def _send(self, content_type, text):
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def set_up_hermes(home):
    model = {"provider": "custom", "default": "m", "api_key": "x", "context_length": 128_000}
    route = {"secret": SECRET, "prompt": "{text}", "deliver": "log"}
    door = {"host": "127.0.0.1", "port": PORT, "rate_limit": 100_000, "routes": {"r": route}}
    config = {
        "model": model | {"base_url": f"http://127.0.0.1:{MODEL_PORT}/v1"},
        "platforms": {"webhook": {"enabled": True, "extra": door}},
    }
    (home / "config.yaml").write_text(json.dumps(config))
    program = Path(sys.prefix) / "hermes/bin/hermes"
    return (
        [program, "gateway", "run", "--replace"],
        {"HERMES_HOME": home, "HERMES_ALLOW_ROOT_GATEWAY": 1},
        "/webhooks/r",
    )


def set_up_wakeline(home):
    command = [*WAKELINE, "up", "--port", PORT, "--handler", "bench.handlers:call_model"]
    variables = {"MODEL_URL": f"http://127.0.0.1:{MODEL_PORT}/v1/chat/completions"}
    config = {"auth": "hmac", "header": "X-Hub-Signature-256", "secret": SECRET, "thread": "body.text"}
    binding = {"adapter": "webhook", "config": config, "pace": "off"}
    (home / "hook.toml").write_text(f"agents.agent.bindings.hook = {json.dumps(binding, separators=(',', '='))}")
    with started(command, variables, home):
        wait_until(lambda: "listening on" in (home / "log").read_text())
        apply = [*WAKELINE, "apply", home / "hook.toml", "--json"]
        changes = json.loads(subprocess.check_output(apply, env={"HOME": str(home)}))
    return command, variables, urlsplit(changes[-1]["webhook_urls"]["events"]).path


@contextmanager
def started(command, variables, home):
    environment = {name: str(value) for name, value in {"HOME": home, "PATH": os.defpath, **variables}.items()}
    with (home / "log").open("ab") as log:
        process = subprocess.Popen(list(map(str, command)), cwd=ROOT, env=environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


def call(door):
    """Returns the mark of a webhook that was accepted, or None."""
    mark = f"call-{uuid.uuid4().hex}"
    body = json.dumps({"text": mark}).encode()
    signature = "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
    headers = {"Content-Type": "application/json", "X-GitHub-Delivery": mark, "X-Hub-Signature-256": signature}
    connection = http.client.HTTPConnection("127.0.0.1", PORT, timeout=60)
    try:
        connection.request("POST", door, body, headers)
        return mark if connection.getresponse().status < 300 else None
    except ConnectionError:
        return None
    finally:
        connection.close()


def arrival_of(mark):
    while (arrival := Model.arrivals.get(timeout=120))[0] != mark:
        pass
    return arrival[1]


def family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(it for children in lists for child in children.read_text().split() for it in family(int(child)))]


def pss_mib(pid):
    rollups = (Path(f"/proc/{it}/smaps_rollup").read_text() for it in family(pid))
    return sum(int(found[1]) for text in rollups if (found := re.search(r"Pss: +(\d+)", text))) / 1024


def measure(set_up, home):
    command, variables, door = set_up(home)
    Model.may_answer.set()
    with started(command, variables, home):  # The first start compiles and creates things.
        arrival_of(wait_until(lambda: call(door), 120))
    began = time.monotonic()
    with started(command, variables, home) as process:
        mark = wait_until(lambda: call(door), 120, 0.005)
        figures = {"start_s": time.monotonic() - began}
        arrival_of(mark)
        time.sleep(_SETTLE_S)
        figures["mib"], waits = pss_mib(process.pid), []
        for _ in range(_CALLS):
            began = time.monotonic()
            waits.append(arrival_of(call(door)) - began)
            time.sleep(0.5)
        Model.may_answer.clear()
        in_flight = {call(door) for _ in range(_IN_FLIGHT)}
        time.sleep(2)
        for pid in family(process.pid):
            os.kill(pid, signal.SIGKILL)
    while not Model.arrivals.empty():
        Model.arrivals.get()
    Model.may_answer.set()
    with started(command, variables, home), suppress(queue.Empty):
        while in_flight:
            in_flight.discard(Model.arrivals.get(timeout=_RECOVERY_S)[0])
    return figures | {"model_ms": statistics.median(waits) * 1000, "answered": _IN_FLIGHT - len(in_flight)}


if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_AND_LOOPBACK))
    ThreadingHTTPServer.request_queue_size = 128
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", MODEL_PORT), Model).serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="wakeline-bench-") as folder:
        print(json.dumps(measure({"hermes": set_up_hermes, "wakeline": set_up_wakeline}[sys.argv[1]], Path(folder))))
