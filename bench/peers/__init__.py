"""The peers' side of each comparison. Those on PostgreSQL use the same server as Wakeline, with fsync on."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from bench import measures, work
from bench.installation import change, database
from bench.load import Requests, request
from bench.processes import ROOT, running, wait_for_port
from tests.support.postgres import free_port

_NCHAN_PORT = 8801


def baseline_per_s(postgres):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "bench.peers.intake_baseline:app", "--port", port, "--no-access-log"]
    with database(postgres) as url, running(command, env=os.environ | {"DATABASE_URL": url}):
        wait_for_port(port)
        for count in (measures.WARM_UP, measures.FACTS // 3):
            rate = Requests(request("/facts", body, {}) for body in work.facts(count, measures.CHANNELS)).send(port)
    return rate["per_s"]


def in_process(postgres, module, measure):
    """Runs one of a job queue's measures in a process of its own."""
    with database(postgres) as url:
        command = [sys.executable, "-m", f"bench.peers.{module}", measure]
        done = subprocess.run(
            command, cwd=ROOT, env=os.environ | {"DATABASE_URL": url}, stdout=subprocess.PIPE, check=True
        )
    return float(done.stdout)


def on_loopback_alone(gateway):
    """The figures of `wakeline` or of `hermes`."""
    own_network = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
    return json.loads(
        subprocess.check_output([*own_network, sys.executable, "-m", "bench.peers.hermes", gateway], cwd=ROOT)
    )


@contextmanager
def nchan():
    """A target for `fan_out`, whose event is as long as Wakeline's frame."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        with running(["/usr/sbin/nginx", "-p", folder, "-c", Path(__file__).with_name("nchan.conf")]) as master:
            wait_for_port(_NCHAN_PORT)
            worker = work.wait_until(Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text)
            event = json.dumps({"companyUuid": str(uuid.uuid4()), **change(str(uuid.uuid4()))}, separators=(",", ":"))
            yield SimpleNamespace(
                port=_NCHAN_PORT, pid=int(worker), subscribe="/sub", publish="/pub", event=event, header="X-Bench: 1"
            )
