import resource
from functools import partial

import pytest

from bench.processes import cpu_seconds
from tests.faults.support import MIB, memory_mib
from tests.support.workspaces import add_workspace

MEMORY_CAP_MIB = 512
# Processor time, which a busy machine does not stretch.
TIME_CAP_S = 30


@pytest.fixture
async def process(spawn_server):
    """A server that the kernel holds to a cap on what it may use after its start. It must outlive the test."""
    started = await spawn_server()
    pid = started.process.pid
    memory, seconds = round(memory_mib(pid, "VmData") + MEMORY_CAP_MIB) * MIB, round(cpu_seconds(pid) + TIME_CAP_S)
    resource.prlimit(pid, resource.RLIMIT_DATA, (memory, memory))
    resource.prlimit(pid, resource.RLIMIT_CPU, (seconds, seconds))
    yield started
    assert started.process.returncode is None and "Traceback" not in started.log, started.log[-3000:]


@pytest.fixture
def new_workspace(process, store, http):
    """Puts `admin`, `agent` and `worker` on the capped server."""
    return partial(add_workspace, store, http, process.url)
