"""The work that Wakeline and its peers are given."""

import base64
import hmac
import json
import random
import secrets
import socket
import statistics
import time
import uuid

WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a secret for the benchmark only!").decode()
FILTER = "signal.kind == 'entry' && !signal.entry.text.contains('mute')"

_WORDS = ["deploy", "the", "staging", "build", "failed", "again", "please", "check", "ログ", "why", "and", "report"]


def words():
    return " ".join(random.choices(_WORDS, k=random.randint(4, 24)))


def fact(channel, *, text=None, addressed=True):
    """Ids are random, as the least convenient providers' are."""
    return {
        "kind": "entry",
        "source_event_id": str(uuid.uuid4()),
        "channel": {"id": f"c{channel}", "kind": "im_group", "reply_mode": "entry"},
        "entry": {
            "id": secrets.token_hex(8),
            "text": text or words(),
            "addressed": addressed,
            "author": {"id": f"u{random.randrange(50)}", "name": "Sam", "trusted": True},
        },
    }


def facts(count, channels, **fields):
    return [json.dumps(fact(random.randrange(channels), **fields)).encode() for _ in range(count)]


def signature_headers(body):
    delivery, sent_at = f"msg_{secrets.token_hex(12)}", str(int(time.time()))
    key = base64.b64decode(WEBHOOK_SECRET.removeprefix("whsec_"))
    mac = base64.b64encode(hmac.digest(key, f"{delivery}.{sent_at}.".encode() + body, "sha256")).decode()
    return {"webhook-id": delivery, "webhook-timestamp": sent_at, "webhook-signature": f"v1,{mac}"}


def report_start(port):
    """Called by a handler, in another process. The monotonic clock is the machine's."""
    started = time.monotonic_ns()
    with socket.socket(type=socket.SOCK_DGRAM) as reporter:
        reporter.sendto(b"%d" % started, ("127.0.0.1", port))


def median_start_ms(submit, count=150):
    """The time from `submit(port)` to the `report_start(port)` that it causes, with the system at rest."""
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        waits = []
        for _ in range(count):
            submitted = time.monotonic_ns()
            submit(listener.getsockname()[1])
            waits.append((int(listener.recv(64)) - submitted) / 1e6)
            time.sleep(0.02)
    return statistics.median(waits[10:])


def wait_until(condition, timeout_s=900, pause_s=0.02):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(condition)
        time.sleep(pause_s)
    return found
