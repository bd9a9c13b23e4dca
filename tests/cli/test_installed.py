"""Wakeline outside its checkout. No registry is asked: its declared dependencies are linked in from this Python."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest

from tests.support import processes
from tests.support.libraries import link_requirements
from tests.support.needs import require

CHECKOUT = Path(__file__).parents[2]
OFFLINE = ("--quiet", "--no-index", "--no-deps", "--disable-pip-version-check")

pytestmark = pytest.mark.sqlite_only


def run(*command, cwd=None):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def from_wheel(source, into):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", into, source)


def from_git_url(source, into):
    git = (require(shutil.which("git"), "git"), "-c", "user.name=Test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *command, cwd=source)
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--no-build-isolation", "-w", into, f"git+{source.as_uri()}")


def install(build, folder):
    source, environment = folder / "source", folder / "venv"
    shutil.copytree(CHECKOUT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(CHECKOUT / name, source)
    build(source, folder / "dist")
    shutil.rmtree(source)
    venv.create(environment, symlinks=True)
    [wheel] = (folder / "dist").glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", environment / "bin" / "python", "install", *OFFLINE, wheel)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    [installed] = metadata.distributions(path=[str(site)])
    link_requirements(installed.requires, site)
    return environment / "bin" / "wakeline"


@pytest.mark.parametrize("build", [from_wheel, from_git_url])
async def test_up_and_send_give_a_reply(build, tmp_path, monkeypatch, up, wakeline, http):
    monkeypatch.setattr(processes, "WAKELINE", (install(build, tmp_path),))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    process = await up()
    assert await wakeline.out("send", "agent", "hello") == "hello\n"
    async with http.get(process.link) as page:
        assert (page.status, page.content_type) == (200, "text/html")
    assert (await wakeline.json("connect", "webhook"))["generated"]["secret"].startswith("whsec_")
