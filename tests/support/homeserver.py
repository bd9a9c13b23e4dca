"""A throwaway Synapse on loopback, which federates with nobody. `scripts/test` installs it into a venv of its own."""

import atexit
import base64
import json
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

from tests.support.needs import require
from tests.support.postgres import free_port, is_listening

NAME = "here.test"
_PYTHON = Path(sys.prefix) / "synapse" / "bin" / "python"
_UNLIMITED = {"per_second": 10_000, "burst_count": 10_000}


def _config(folder, port):
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
    return {
        "server_name": NAME,
        "listeners": [listener],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": f"{folder}/media",
        "signing_key": f"ed25519 a {base64.b64encode(secrets.token_bytes(32)).decode().rstrip('=')}",
        "macaroon_secret_key": secrets.token_hex(),
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": False,
        "presence": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        # Otherwise an identical sync gets its earlier answer again.
        "caches": {"sync_response_cache_duration": 0},
        **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation", "rc_joins_per_room"), _UNLIMITED),
        "rc_login": dict.fromkeys(("address", "account"), _UNLIMITED),
        "rc_joins": {"local": _UNLIMITED},
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _UNLIMITED),
    }


@cache
def homeserver():
    """Starts Synapse when it is first needed, and returns its URL. It lasts as long as this process."""
    require((_PYTHON.parents[1] / "installed").exists(), "Synapse")
    folder, port = Path(tempfile.mkdtemp(prefix="wakeline-synapse-")), free_port()
    (folder / "config.yaml").write_text(json.dumps(_config(folder, port)))
    with (folder / "log").open("w") as log:
        command = [_PYTHON, "-m", "synapse.app.homeserver", "-c", "config.yaml"]
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @atexit.register
    def stop():
        process.kill()
        process.wait()
        shutil.rmtree(folder)

    while not is_listening(port):
        assert process.poll() is None, f"Synapse did not start: {(folder / 'log').read_text()[-2000:]}"
        time.sleep(0.05)
    return f"http://127.0.0.1:{port}"
