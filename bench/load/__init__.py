"""Load generators, in C so that they leave the cores to the server. They reach only loopback."""

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

_BUILT = tempfile.TemporaryDirectory(prefix="wakeline-load-")


@cache
def _program(name):
    program = Path(_BUILT.name, name)
    subprocess.run(["cc", "-O2", "-o", program, Path(__file__).with_name(f"{name}.c")], check=True)
    return program


def _run(name, *arguments):
    done = subprocess.run([_program(name), *map(str, arguments)], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def request(path, body, headers):
    lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", "Content-Type: application/json"]
    lines += [f"{name}: {value}" for name, value in {**headers, "Content-Length": len(body)}.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body


class Requests:
    """Written out beforehand, so that making them is not timed."""

    def __init__(self, requests):
        self._file = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._file.writelines(each + b"\0" for each in requests)
        self._file.flush()

    def send(self, port, clients=64):
        with self._file:
            return _run("httpload", port, clients, self._file.name)


def fan_out(target, streams, events, publishers):
    """`target` has `port`, `pid`, `subscribe`, `publish`, `event` and `header`. No publishers means one at a time."""
    paths = (target.subscribe, target.publish, target.event, target.header)
    return _run("sseload", target.port, *paths, streams, events, publishers, target.pid)
