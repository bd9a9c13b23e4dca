import os

import pytest

from tests.agent.daemon.coder import coder
from tests.agent.daemon.desk import desk, proxy, remote_desk
from tests.agent.daemon.repositories import team, widgets

__all__ = ["coder", "desk", "proxy", "remote_desk", "team", "widgets"]


@pytest.fixture
def refusing_bubblewrap(tmp_path_factory):
    """A PATH on which `bwrap` fails as it does where user namespaces are forbidden."""
    program = tmp_path_factory.mktemp("programs") / "bwrap"
    program.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
    program.chmod(0o755)
    return f"{program.parent}:{os.defpath}"


@pytest.fixture(params=["bubblewrap", "landlock"])
def means(request, monkeypatch, refusing_bubblewrap):
    """What contains a daemon that the test starts."""
    monkeypatch.setenv("PATH", os.defpath if request.param == "bubblewrap" else refusing_bubblewrap)
    return request.param
